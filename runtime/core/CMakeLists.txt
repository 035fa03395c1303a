include(PublicLibrary.cmake)

add_library(rvbox_core STATIC
  artifact.c code.c decoded.c dispatch.c error.c fault.c file.c hart.c helpers.c host_cpu.c interpreter.c load.c
  mapping.c origins.c pages.c platform_${CMAKE_SYSTEM_PROCESSOR}.S sandbox.c symbols.c text.c unit.c
  plugin/arguments.c plugin/backtrace.c plugin/call.c plugin/ecall.c plugin/frozen.c plugin/handles.c plugin/image.c
  plugin/instance.c plugin/memory.c plugin/module.c plugin/names.c plugin/pagemap.c plugin/run.c plugin/snapshot.c
  plugin/start.c plugin/trap.c plugin/watchdog.c)
target_link_libraries(rvbox_core PUBLIC rvbox_abi rvbox_isa zstd)
set_source_files_properties(unit.c PROPERTIES COMPILE_DEFINITIONS
  "VERSION=\"${PROJECT_VERSION}\";VERSION_MINOR=${PROJECT_VERSION_MINOR}")

option(RVBOX_CHECKED "Make guest memory unreadable while an RVBOX_CHECK runs" OFF)
target_compile_definitions(rvbox_core PUBLIC $<$<BOOL:${RVBOX_CHECKED}>:RVBOX_CHECKED>)

# A guest may race on its own memory.
set_source_files_properties(interpreter.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
# <sys/platform/x86.h> of glibc 2.36 shifts a signed 1 by 31.
set_source_files_properties(host_cpu.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift)

rvbox_public_library(rvbox_shared rvbox rvbox_core rvbox_isa rvbox_abi)
target_link_libraries(rvbox_shared PRIVATE zstd)
target_include_directories(rvbox_shared INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

add_library(rvbox_testing STATIC testing/testing.c)
set_target_properties(rvbox_testing PROPERTIES OUTPUT_NAME rvbox-testing)
install(TARGETS rvbox_testing COMPONENT dev)
install(FILES rvbox.h rvbox_guest.h rvbox_system.h rvbox_testing.h TYPE INCLUDE COMPONENT dev)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
