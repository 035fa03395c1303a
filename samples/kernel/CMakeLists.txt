# Programs for rvbox's kernel. Copy this folder to start your own; it builds against an installed rvbox:
#   cmake -S . -B build && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(shout LANGUAGES C)
if(PROJECT_IS_TOP_LEVEL)
  find_package(rvbox REQUIRED COMPONENTS kernel)
endif()

foreach(name bare client server)
  rvbox_add_kernel_program(${name} SOURCES ${name}.c COMPILE_OPTIONS -Wall -Wextra)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  rvbox_add_boot_test(bare PROGRAM bare ARGS one two EXPECT "^one two\n$")
  rvbox_add_boot_test(shout PROGRAM client SERVER server OPTIONS --smp 2 --timeout 60 ARGS "Hello, world" again
                      EXPECT "^call 1 changed 9 letters: HELLO, WORLD\ncall 2 changed 5 letters: AGAIN\n$")
endif()
