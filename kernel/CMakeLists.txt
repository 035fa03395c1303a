set(sources
  budget.c device.c entry.S frame.c hart.c ipc.c kernel.ld loan.c main.c object.c process.c random.c sched.c
  shared/pt.c space.c syscalls.c thread.c tlb.c trap.c verify.c)
list(TRANSFORM sources PREPEND kernel/)

foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  set(images ${RVBOX_KERNEL_IMAGE_DIR}/rv${xlen})

  # Every image takes what it needs from this set: the shared ABI, common helpers and the user library.
  kernel_objects(library SOURCES
    runtime/abi/elf.c runtime/abi/plan.c runtime/abi/ranges.c runtime/abi/startup.c runtime/abi/trap.c
    kernel/shared/board.c kernel/shared/format.c kernel/shared/string.c kernel/shared/wire.c
    kernel/user/launch.c kernel/user/print.c kernel/user/start.S)

  kernel_objects(release SOURCES ${sources} FLAGS -flto)
  kernel_link(${images}/kernel.elf OBJECTS release)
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
