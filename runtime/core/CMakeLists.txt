add_library(rvbox_core STATIC
  artifact.c code.c decoded.c dispatch.c error.c fault.c file.c hart.c helpers.c host_cpu.c interpreter.c load.c
  mapping.c pages.c platform_${CMAKE_SYSTEM_PROCESSOR}.S sandbox.c symbols.c text.c unit.c)
target_link_libraries(rvbox_core PUBLIC rvbox_abi rvbox_isa zstd)
