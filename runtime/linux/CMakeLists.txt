find_package(Threads REQUIRED)

add_library(rvbox_linux STATIC
  call.c exec.c family.c fds.c fork.c frames.c handover.c hints.c host.c host_call.S images.c io.c mappings.c
  memory.c own_files.c paths.c plugin.c plugin_files.c plugin_system.c poll.c process.c run.c signals.c sockets.c strace.c system.c threads.c
  view.c)
target_link_libraries(rvbox_linux PUBLIC rvbox_core Threads::Threads PRIVATE rvbox_abi)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()

# For embedders, only the part that serves plugins.
rvbox_public_library(rvbox_linux_shared rvbox-linux ROOT rvbox_linux_system ARCHIVES rvbox_linux rvbox_abi)
target_link_libraries(rvbox_linux_shared PUBLIC rvbox_shared)
