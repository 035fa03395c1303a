add_library(rvbox_package STATIC artifact_writer.c bundle.c compile.c object.c progress.c strip.c translation.c)
target_link_libraries(rvbox_package PUBLIC rvbox_command rvbox_translator nettle)

add_executable(rvbox-aot ../main.c)
target_link_libraries(rvbox-aot PRIVATE rvbox_package)
# The build id names this translator's folder in the cache.
target_link_options(rvbox-aot PRIVATE LINKER:--build-id=sha1)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
