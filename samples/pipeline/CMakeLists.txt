# A project that builds a guest once and ships it as an artifact for each kind of server.
cmake_minimum_required(VERSION 3.25)
project(pipeline LANGUAGES C)

find_package(rvbox REQUIRED)

rvbox_add_guest(wordcount SOURCES wordcount.c OPTIONS --memory 64m)
get_target_property(elf wordcount RVBOX_ELF)
rvbox_add_guest(wordcount-aarch64 ELF ${elf} OPTIONS --memory 64m --target aarch64)
add_dependencies(wordcount-aarch64 wordcount)

enable_testing()
add_test(NAME counts
  COMMAND rvbox::command exec --timeout 10 --dir ${PROJECT_SOURCE_DIR}:/in:ro
          $<TARGET_PROPERTY:wordcount,RVBOX_ARTIFACT> /in/input.txt)
set_tests_properties(counts PROPERTIES PASS_REGULAR_EXPRESSION "^2 lines, 9 words\n$")
