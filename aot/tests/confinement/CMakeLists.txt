rvbox_cmocka_test(confinement SOURCES confinement.c LIBS rvbox_translator)
rvbox_cmocka_test(linking SOURCES linking.c LIBS rvbox_translator)

set(guests ${PROJECT_BINARY_DIR}/aot/tests/guests)
rvbox_script_test(prefixes prefixes MODES translated ARGS ${guests}/routines.elf ${guests}/compiled-pie.elf
                  ${PROJECT_BINARY_DIR}/runtime/isa/tests/rows/isa-integer.elf)
