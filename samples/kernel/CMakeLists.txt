# Builds rv64/NAME.elf and rv32/NAME.elf in this folder's place in the build tree.
foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  foreach(name bare client server)
    kernel_program(${name} samples/kernel/${name}.c)
  endforeach()
endforeach()
kernel_target(kernel-samples kernel)
