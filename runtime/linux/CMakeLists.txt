find_package(Threads REQUIRED)

# The part that serves plugins is all that embedders get.
add_library(rvbox_linux_plugin STATIC memory.c plugin.c plugin_system.c)
target_link_libraries(rvbox_linux_plugin PUBLIC rvbox_core)
rvbox_public_library(rvbox_linux_shared rvbox-linux rvbox_linux_plugin)
target_link_libraries(rvbox_linux_shared PUBLIC rvbox_shared)

add_library(rvbox_linux STATIC
  call.c exec.c family.c fds.c fork.c frames.c handover.c hints.c host.c host_call.S images.c io.c mappings.c
  own_files.c paths.c plugin_files.c poll.c process.c robust.c run.c signals.c sockets.c strace.c system.c threads.c
  view.c)
target_link_libraries(rvbox_linux PUBLIC rvbox_linux_plugin Threads::Threads PRIVATE rvbox_abi)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
