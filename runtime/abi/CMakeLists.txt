# Freestanding: the kernel and its bootstrap compile these same sources.
add_library(rvbox_abi STATIC elf.c plan.c ranges.c startup.c trap.c)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
