add_executable(rvbox-aot
  ../main.c artifact_writer.c bundle.c compile.c object.c output.c progress.c strip.c translation.c)
target_link_libraries(rvbox-aot PRIVATE rvbox_command rvbox_translator nettle)
# The build id names this translator's folder in the cache.
target_link_options(rvbox-aot PRIVATE LINKER:--build-id=sha1)
