set(samples ${PROJECT_BINARY_DIR}/samples/kernel)

rvbox_guest(two-homes SOURCES guest.c)
rvbox_guest(two-homes-dynamic DYNAMIC SOURCES guest.c)
rvbox_guest(throw SOURCES throw.cc)
rvbox_guest(two-homes-bare BARE SOURCES ${PROJECT_SOURCE_DIR}/samples/kernel/bare.c)
rvbox_guest(two-homes-pie BARE DYNAMIC SOURCES ${PROJECT_SOURCE_DIR}/samples/kernel/bare.c
            FLAGS -fPIE -static-pie -Wl,--no-dynamic-linker)

rvbox_command_test(boot-rv64-command command ${samples})
rvbox_command_test(boot-rv64-two-homes two-homes)
foreach(program bzip2 fp lua)
  rvbox_command_test(boot-rv64-two-homes-${program} two-homes ${program})
endforeach()
foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  rvbox_command_test(boot-rv${xlen}-samples samples ${xlen} ${samples})
endforeach()
