include(${PROJECT_SOURCE_DIR}/ci/cmake/PublicLibrary.cmake)
find_package(Threads REQUIRED)

# layer(NAME [EXCEPT file...] [ADD file...] [USES library...]): the archive rvbox_NAME, from the C files of a folder.
# A program or a public library gets only the members that it refers to.
function(layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT;ADD;USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX /tests/)
  list(REMOVE_ITEM sources ${arg_EXCEPT})
  add_library(rvbox_${name} STATIC ${sources} ${arg_ADD})
  target_link_libraries(rvbox_${name} PUBLIC ${arg_USES})
endfunction()

# The part of the Linux layer that serves plugins is all that embedders get.
set(for_plugins linux/memory/mmap.c linux/syscall/dispatch.c linux/syscall/plugin.c linux/syscall/strace.c)
add_library(rvbox_linux_plugin STATIC ${for_plugins})
target_link_libraries(rvbox_linux_plugin PUBLIC rvbox_embed)

layer(abi) # freestanding: the kernel and its bootstrap compile these same sources
layer(isa)
layer(support)
layer(elf USES rvbox_support rvbox_isa rvbox_abi)
# The core calls the baseline compiler, which calls the verifier, so they are one archive.
set(baseline buffer.c operations.c region.c stretch.c ${CMAKE_SYSTEM_PROCESSOR}.c)
list(TRANSFORM baseline PREPEND baseline/)
file(GLOB verify CONFIGURE_DEPENDS verify/*.c)
layer(core ADD core/platform_${CMAKE_SYSTEM_PROCESSOR}.S ${baseline} ${verify} USES rvbox_elf zstd)
layer(embed EXCEPT embed/testing.c USES rvbox_core)
layer(linux EXCEPT ${for_plugins} ADD linux/syscall/host_call.S USES rvbox_linux_plugin Threads::Threads)
layer(debug USES rvbox_core)
layer(cache USES rvbox_debug)

set_source_files_properties(core/unit.c PROPERTIES COMPILE_DEFINITIONS
  "VERSION=\"${PROJECT_VERSION}\";VERSION_MINOR=${PROJECT_VERSION_MINOR}")
# The rows of its list leave out what they do not use.
set_source_files_properties(verify/aarch64.c PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
# A guest may race on its own memory.
set_source_files_properties(core/interpreter.c core/vector_memory.c baseline/buffer.c baseline/region.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
# <sys/platform/x86.h> of glibc 2.36 shifts a signed 1 by 31.
set_source_files_properties(support/host_cpu.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift)

option(RVBOX_CHECKED "Make guest memory unreadable while an RVBOX_CHECK runs" OFF)
target_compile_definitions(rvbox_core PUBLIC $<$<BOOL:${RVBOX_CHECKED}>:RVBOX_CHECKED>)

# ---- The libraries ----

rvbox_public_library(rvbox_shared rvbox WHOLE rvbox_embed rvbox_core NEEDED rvbox_elf rvbox_support rvbox_isa rvbox_abi)
target_link_libraries(rvbox_shared PRIVATE zstd)
rvbox_public_library(rvbox_linux_shared rvbox-linux WHOLE rvbox_linux_plugin NEEDED rvbox_support)
target_link_libraries(rvbox_linux_shared PUBLIC rvbox_shared)

add_library(rvbox_testing STATIC embed/testing.c)
set_target_properties(rvbox_testing PROPERTIES OUTPUT_NAME rvbox-testing)
install(TARGETS rvbox_testing COMPONENT dev)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT dev)

# ---- The commands ----

layer(cli EXCEPT cli/main.c cli/riscv64.c USES rvbox_cache rvbox_linux)
add_executable(rvbox cli/main.c)
add_executable(rvbox-riscv64 cli/riscv64.c)

# Loading shared libraries would be a fifth of a short run, and a chroot has none. Sanitizers need them.
include(CMakeDependentOption)
cmake_dependent_option(RVBOX_STATIC "Link rvbox and rvbox-riscv64 statically" ON "NOT CMAKE_C_FLAGS MATCHES sanitize" OFF)
foreach(command rvbox rvbox-riscv64)
  target_link_libraries(${command} PRIVATE rvbox_cli)
  # gdb must find these in a stripped program too.
  target_link_options(${command} PRIVATE LINKER:--export-dynamic-symbol=__jit_debug_* $<$<BOOL:${RVBOX_STATIC}>:-static-pie>)
endforeach()

if(BUILD_TESTING)
  rvbox_cmocka_test(isa-table SOURCES isa/tests/table_test.c LIBS rvbox_isa)
  foreach(tests abi/tests isa/tests/rows isa/tests/rva23 verify/tests baseline/tests embed/tests linux/tests cli/tests)
    add_subdirectory(${tests})
  endforeach()
endif()
