foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  set(images ${RVBOX_KERNEL_IMAGE_DIR}/rv${xlen})

  set(sources fdt.c loader.ld machine.c main.c start.S)
  list(TRANSFORM sources PREPEND bootstrap/loader/)
  kernel_objects(loader SOURCES ${sources} kernel/shared/pt.c)
  kernel_link(${images}/loader.elf OBJECTS loader)

  set(sources entry.S load.c memory.c placement.c serve.c signals.c streams.c stub.ld threads.c time.c)
  list(TRANSFORM sources PREPEND bootstrap/stub/)
  kernel_objects(stub SOURCES ${sources})
  kernel_link(${images}/stub.bin OBJECTS stub FLAGS --oformat=binary)
endforeach()
kernel_target(bootstrap kernel)

add_executable(rvbox-boot boot/main.c boot/pack.c boot/qemu.c boot/relay.c stub/placement.c)
target_include_directories(rvbox-boot PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(rvbox-boot PRIVATE XLEN=64 KERNEL_IMAGES="${RVBOX_KERNEL_IMAGES}")
target_link_libraries(rvbox-boot PRIVATE rvbox_elf)
add_dependencies(rvbox-boot bootstrap)

install(TARGETS rvbox-boot COMPONENT kernel)
install(DIRECTORY ${RVBOX_KERNEL_IMAGE_DIR}/ DESTINATION ${RVBOX_KERNEL_INSTALL_DIR} COMPONENT kernel)
