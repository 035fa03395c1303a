# What rvbox, rvbox-aot and rvbox-boot share.
add_library(rvbox_command STATIC cache.c cache_files.c cpus.c guest.c memory_file.c message.c options.c programs.c
  quantity.c)
target_link_libraries(rvbox_command PUBLIC rvbox_core)

add_executable(rvbox
  cache_command.c call.c grants.c helper.c inspect.c listing.c main.c native_symbols.c outline.c report.c run.c shipped.c
  thread.c tiering.c units.c)
target_link_libraries(rvbox PRIVATE rvbox_command rvbox_linux)
# gdb must find these in a stripped program too.
target_link_options(rvbox PRIVATE LINKER:--export-dynamic-symbol=__jit_debug_*)

# Loading shared libraries would be a fifth of a short run. Sanitizers need them.
include(CMakeDependentOption)
cmake_dependent_option(RVBOX_STATIC "Link the rvbox command statically" ON "NOT CMAKE_C_FLAGS MATCHES sanitize" OFF)
if(RVBOX_STATIC)
  target_link_options(rvbox PRIVATE -static-pie)
endif()

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
