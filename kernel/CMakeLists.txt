set(sources
  budget.c device.c entry.S frame.c hart.c ipc.c kernel.ld loan.c main.c object.c process.c random.c sched.c
  shared/pt.c space.c syscalls.c thread.c tlb.c trap.c units.c verify.c)
list(TRANSFORM sources PREPEND kernel/)

foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  set(images ${RVBOX_KERNEL_IMAGE_DIR}/rv${xlen})

  # Every image takes what it needs from the user library, which includes the shared ABI and common helpers.
  kernel_objects(library SOURCES
    runtime/abi/elf.c runtime/abi/plan.c runtime/abi/ranges.c runtime/abi/startup.c runtime/abi/trap.c
    kernel/shared/board.c kernel/shared/format.c kernel/shared/string.c
    kernel/user/launch.c kernel/user/port.c kernel/user/print.c kernel/user/start.S kernel/user/virtio.c)
  kernel_command(${images}/libuser.a COMMAND ${CMAKE_COMMAND} -E rm -f ${images}/libuser.a
                 COMMAND ${CMAKE_AR} rcsD ${images}/libuser.a ${library} DEPENDS ${library})

  kernel_objects(release SOURCES ${sources} FLAGS -flto)
  # The threshold puts all of an IPC round trip in one function.
  kernel_link(${images}/kernel.elf OBJECTS release FLAGS -mllvm -inline-threshold=1500)
  kernel_objects(checked SOURCES ${sources} kernel/audit.c FLAGS -DKERNEL_CHECKED)
  kernel_link(${images}/kernel-checked.elf OBJECTS checked)

  # A debugger's breakpoints go by address alone, so these two keep away from where guests are linked.
  set(init_base 0x1f000000)
  set(console_base 0x1e000000)
  foreach(program init console)
    kernel_objects(${program} SOURCES kernel/init/${program}.c)
    kernel_link(${images}/${program}.elf OBJECTS ${program} FLAGS --image-base=${${program}_base})
  endforeach()
endforeach()
kernel_target(kernel)

# The SDK. The libraries are installed with the images.
set(headers ${RVBOX_KERNEL_INSTALL_DIR}/include)
install(DIRECTORY user DESTINATION ${headers}/kernel COMPONENT kernel FILES_MATCHING PATTERN *.h)
install(FILES shared/block.h shared/bundle.h shared/format.h shared/layout.h shared/string.h shared/syscall.h shared/wire.h
        DESTINATION ${headers}/kernel/shared COMPONENT kernel)
install(FILES ../runtime/abi/page.h ../runtime/abi/trap.h DESTINATION ${headers}/abi COMPONENT kernel)
install(FILES rvboxKernel.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/rvbox COMPONENT kernel)
