# A plugin with no C library, and a host that calls it:  cmake -B build && cmake --build build
#                                                        build/host build/primes.rvbox
cmake_minimum_required(VERSION 3.25)
project(plugin LANGUAGES C)

find_package(rvbox REQUIRED)

rvbox_add_guest(primes SOURCES primes.c COMPILE_OPTIONS -ffreestanding LINK_OPTIONS -nostdlib -Wl,-e0 -s)

add_executable(host host.c)
target_link_libraries(host PRIVATE rvbox::rvbox)
