find_package(Threads REQUIRED)

add_library(rvbox_linux STATIC
  call.c exec.c family.c fds.c fork.c frames.c handover.c hints.c host.c host_call.S images.c io.c mappings.c
  memory.c own_files.c paths.c plugin.c poll.c process.c run.c signals.c sockets.c strace.c system.c threads.c
  view.c)
set_target_properties(rvbox_linux PROPERTIES OUTPUT_NAME rvbox-linux)
target_link_libraries(rvbox_linux PUBLIC rvbox_core Threads::Threads PRIVATE rvbox_abi)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
