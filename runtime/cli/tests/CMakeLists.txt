rvbox_guest(greeter BARE SOURCES greeter.c)
rvbox_guest(farewell BARE SOURCES greeter.c FLAGS [[-DGREETING="adieu"]])
rvbox_guest(large-greeter BARE SOURCES greeter.c FLAGS [[-DPADDING="1000000"]])
rvbox_guest(steps BARE SOURCES steps.c)

foreach(script options grants cache mounts inspect native-symbols overwritten)
  rvbox_command_test(cli-${script} ${script} greeter.elf farewell.elf steps.elf)
endforeach()
rvbox_command_test(cli-tiering tiering greeter.elf large-greeter.elf steps.elf)

rvbox_cmocka_test(quantity SOURCES test_quantity.c LIBS rvbox_support)
