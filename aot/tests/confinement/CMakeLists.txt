rvbox_cmocka_test(linking SOURCES linking.c LIBS rvbox_translator)

rvbox_guest(failing BARE SOURCES failing.S)
rvbox_cmocka_test(failures SOURCES failures.c LIBS rvbox_translator -Wl,--wrap=assembly_rewrite GUESTS failing)

# Here, since it needs LLVM.
rvbox_cmocka_test(verify-decoders SOURCES decoders.c LIBS rvbox_translator)
