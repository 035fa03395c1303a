set(cli_guests ${PROJECT_BINARY_DIR}/runtime/cli/tests)
rvbox_guest(debug BARE SOURCES ${PROJECT_SOURCE_DIR}/runtime/cli/tests/greeter.c FLAGS -g3)

rvbox_command_test(artifacts artifacts ${cli_guests}/greeter.elf ${cli_guests}/farewell.elf debug.elf)
rvbox_command_test(libraries libraries)
rvbox_cmocka_test(formats SOURCES test_formats.c LIBS rvbox_artifacts GUESTS debug)
