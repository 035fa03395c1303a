set(cases by_name.c children.c files.c fuzz.c grants.c host.c main.c memory.c proc.c robust.c signals.c threads.c)
list(TRANSFORM cases PREPEND guests/)
rvbox_guest(linux-cases SOURCES ${cases} DEPENDS guests/cases.h)
rvbox_guest(linux-entry BARE SOURCES guests/entry.c)
rvbox_guest(linux-entry-pie BARE DYNAMIC SOURCES guests/entry.c FLAGS -fpie -pie -Wl,--no-dynamic-linker)
add_executable(failing-close failing_close.c)
set_target_properties(failing-close PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
rvbox_script_test(linux-static static.sh MODES translated precise baseline interpreted)

foreach(answer 1 2 3)
  rvbox_guest(liblinux-${answer} BARE DYNAMIC SOURCES guests/library.c
              FLAGS -shared -fpic -DANSWER=${answer} -Wl,-soname,liblinux-${answer}.elf)
endforeach()
rvbox_guest(linux-dynamic DYNAMIC SOURCES guests/dynamic.c LIBS liblinux-1.elf [[-Wl,-rpath,$ORIGIN]]
            DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/liblinux-1.elf)
add_dependencies(guest-linux-dynamic guest-liblinux-1)
add_custom_command(
  OUTPUT linux-goroutines.elf
  COMMAND ${CMAKE_COMMAND} -E env GOOS=linux GOARCH=riscv64 GOCACHE=${PROJECT_BINARY_DIR}/go-cache
          go build -o linux-goroutines.elf ${CMAKE_CURRENT_SOURCE_DIR}/guests/goroutines.go
  DEPENDS guests/goroutines.go
  VERBATIM)
add_custom_target(guest-linux-goroutines ALL DEPENDS linux-goroutines.elf)
rvbox_script_test(linux-dynamic dynamic.sh)

rvbox_command_test(linux-emulator emulator.sh)
rvbox_command_test(linux-riscv64 riscv64.sh)
rvbox_command_test(linux-fuzz fuzz.sh)
rvbox_cmocka_test(linux-plugin SOURCES plugin_test.c LIBS rvbox_linux)

add_executable(calls-page calls_page.c)
set_target_properties(calls-page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(calls-page PRIVATE rvbox_linux)
set(page ${PROJECT_SOURCE_DIR}/docs/system-calls.md)
add_custom_target(system-calls-page COMMAND calls-page > ${page})
add_test(NAME linux-calls-page COMMAND sh -c [["$0" | diff "$1" -]] $<TARGET_FILE:calls-page> ${page})
