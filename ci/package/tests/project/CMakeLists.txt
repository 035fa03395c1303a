cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)
find_package(rvbox 0.1 REQUIRED)

set(bare INCLUDE_DIRECTORIES . COMPILE_OPTIONS -ffreestanding -fno-stack-protector LINK_OPTIONS -nostdlib)
rvbox_add_guest(shipped SOURCES guest.c ${bare} OPTIONS --memory 1m)
rvbox_add_guest(linked SOURCES plugin.c ${bare} -Wl,-e0 OBJECT)
rvbox_add_guest(finished ELF vendor/bin/app)

add_executable(host host.c)
target_link_libraries(host PRIVATE linked rvbox::linux)
