rvbox_cmocka_test(confinement SOURCES confinement.c LIBS rvbox_translator)
rvbox_cmocka_test(linking SOURCES linking.c LIBS rvbox_translator)

rvbox_guest(failing BARE SOURCES failing.S)
rvbox_cmocka_test(failures SOURCES failures.c LIBS rvbox_translator -Wl,--wrap=confine_check GUESTS failing)

set(guests ${PROJECT_BINARY_DIR}/aot/tests/guests)
rvbox_script_test(prefixes prefixes MODES translated ARGS ${guests}/routines.elf ${guests}/compiled-pie.elf
                  ${PROJECT_BINARY_DIR}/runtime/isa/tests/rows/isa-integer.elf)
