# A server that decodes each uploaded picture in a fresh instance of stb_image (Debian: libstb-dev).
#   cmake -B build && cmake --build build && build/server build/picture.rvbox 8080 4
#   curl --data-binary @photo.jpg 127.0.0.1:8080
cmake_minimum_required(VERSION 3.25)
project(server LANGUAGES C)

find_package(rvbox REQUIRED)
find_package(Threads REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

rvbox_add_guest(picture SOURCES picture.c INCLUDE_DIRECTORIES ${STB_INCLUDE_DIR} LINK_OPTIONS -lm)

add_executable(server server.c)
target_compile_definitions(server PRIVATE _GNU_SOURCE)
target_link_libraries(server PRIVATE rvbox::rvbox rvbox::linux Threads::Threads)
