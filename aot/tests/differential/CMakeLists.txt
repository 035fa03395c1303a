rvbox_guest(differential-reference SOURCES reference/guest.c FLAGS -mno-relax -Wl,-Ttext-segment=0x40000000)
rvbox_guest(differential-library BARE SOURCES reference/library.S LIBS -lc
            FLAGS -T ${CMAKE_CURRENT_SOURCE_DIR}/reference/library.ld -Wl,--build-id=none DEPENDS reference/library.ld)

add_executable(rvbox-differential arrays.c assembler.c calls.c compare.c control.c generator.c idioms.c inputs.c
               instructions.c library.c main.c output.c qemu.c sandbox.c)
target_link_libraries(rvbox-differential PRIVATE rvbox_core)
target_compile_definitions(rvbox-differential PRIVATE
  RVBOX_COMMAND="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rvbox"
  LIBRARY_GUEST="${CMAKE_CURRENT_BINARY_DIR}/differential-library.elf"
  REFERENCE_GUEST="${CMAKE_CURRENT_BINARY_DIR}/differential-reference.elf")
add_dependencies(rvbox-differential guest-differential-library guest-differential-reference)

add_test(NAME differential COMMAND rvbox-differential)
