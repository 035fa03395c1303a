add_library(rvbox_waiver OBJECT waiver.c)
target_link_libraries(rvbox_waiver PUBLIC rvbox_core)
target_link_options(rvbox_waiver INTERFACE LINKER:--wrap=rule_break)

foreach(host x86_64 aarch64)
  add_custom_command(OUTPUT ${host}.o
    COMMAND clang-22 --target=${host}-linux-gnu -I${PROJECT_SOURCE_DIR}/runtime -c ${CMAKE_CURRENT_SOURCE_DIR}/${host}.S -o ${host}.o
    DEPENDS ${host}.S unit.inc ../../core/native.h ../../core/baseline.h VERBATIM)
endforeach()
add_custom_target(hand-made-units DEPENDS x86_64.o aarch64.o)
rvbox_cmocka_test(verify-rules SOURCES rules.c LIBS rvbox_waiver)
add_dependencies(test-verify-rules hand-made-units)

add_executable(fuzz-units fuzz.c forgery.c)
target_link_libraries(fuzz-units PRIVATE rvbox_waiver)

add_executable(forge-artifact forge.c forgery.c)
target_link_libraries(forge-artifact PRIVATE rvbox_embed)

if(RVBOX_COMPILER)
  rvbox_command_test(verify-commands commands ${PROJECT_BINARY_DIR}/runtime/cli/tests/greeter.elf)
  rvbox_command_test(verify-fuzz briefly)
endif()
