rvbox_guest(rva23-random SOURCES random.c state.S COMPILER ${RVBOX_GUEST_CLANG})
rvbox_command_test(rva23-random against-qemu)

rvbox_guest(rva23-compiled SOURCES compiled.c COMPILER ${RVBOX_GUEST_CLANG} FLAGS -O3 -march=rva23u64 -fno-math-errno LIBS -lm)
rvbox_script_test(rva23-compiled compiled)
