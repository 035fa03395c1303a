rvbox_guest(jit SOURCES jit.c FLAGS -D_GNU_SOURCE)
rvbox_script_test(jit jit ARGS ${CMAKE_CURRENT_BINARY_DIR}/jit.elf MODES baseline interpreted)
