# Guests. Each is also translated, if the translator is built.
function(plugin_guest name)
  rvbox_guest(${name} ${ARGN})
  if(RVBOX_COMPILER)
    add_custom_command(OUTPUT ${name}.rvbox COMMAND rvbox compile -j1 ${name}.elf -o ${name}.rvbox
                       DEPENDS rvbox-aot ${CMAKE_CURRENT_BINARY_DIR}/${name}.elf VERBATIM)
    add_custom_target(artifact-${name} ALL DEPENDS ${name}.rvbox)
    add_dependencies(artifact-${name} guest-${name} rvbox)
  endif()
endfunction()

plugin_guest(plugin-bare BARE SOURCES guests/bare.c FLAGS -Wl,-e0)
plugin_guest(plugin-hosted STRIP SOURCES guests/hosted.cc FLAGS -ffunction-sections -fdata-sections -Wl,--gc-sections)
plugin_guest(plugin-shared BARE DYNAMIC STRIP SOURCES guests/small.c FLAGS -shared -fPIC)

add_library(rvbox_test_support STATIC support.c)
target_link_libraries(rvbox_test_support PUBLIC rvbox_linux_plugin cmocka)
add_executable(test-plugins test_plugins.c calls.c host.c limits.c objects.c snapshots.c traps.c)
target_link_libraries(test-plugins PRIVATE rvbox_testing rvbox_test_support m)

add_executable(test-sandbox test_sandbox.c harts.c mappings.c)
target_link_libraries(test-sandbox PRIVATE rvbox_test_support)

set(modes interpreted baseline)
if(RVBOX_COMPILER)
  list(APPEND modes translated)
endif()
foreach(mode IN LISTS modes)
  add_test(NAME plugins-${mode} COMMAND test-plugins ${mode})
  add_test(NAME sandbox-${mode} COMMAND test-sandbox ${mode})
endforeach()

rvbox_command_test(library library)
if(RVBOX_COMPILER)
  rvbox_command_test(call call plugin-bare.elf plugin-bare.rvbox plugin-hosted.elf plugin-hosted.rvbox)
  rvbox_command_test(samples samples)
  rvbox_command_test(sanitize-address sanitize address)
  rvbox_command_test(sanitize-thread sanitize thread)
  rvbox_command_test(fuzz fuzz/briefly)
endif()

# It links the shared libraries, as a host would.
add_executable(bench-embedding bench.c)
target_link_libraries(bench-embedding PRIVATE rvbox_linux_shared)

if(RVBOX_FUZZ)
  foreach(target elf artifact guest)
    add_executable(fuzz-${target} fuzz/${target}.c)
    target_link_libraries(fuzz-${target} PRIVATE rvbox_linux_plugin)
    target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
