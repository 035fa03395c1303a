# What rvbox and rvbox-aot share.
add_library(rvbox_command STATIC cache.c cache_files.c cpus.c guest.c memory_file.c message.c options.c quantity.c)
target_compile_definitions(rvbox_command PUBLIC RVBOX_VERSION="${PROJECT_VERSION}")
target_link_libraries(rvbox_command PUBLIC rvbox_core)

add_executable(rvbox
  cache_command.c grants.c helper.c inspect.c listing.c main.c outline.c programs.c report.c run.c shipped.c
  tiering.c units.c)
target_link_libraries(rvbox PRIVATE rvbox_command rvbox_linux)
