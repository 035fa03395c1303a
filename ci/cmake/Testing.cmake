# Functions for the tests/ folders.

set(RVBOX_GUEST_CC riscv64-linux-gnu-gcc CACHE STRING "C compiler for test guests")
set(RVBOX_GUEST_CXX riscv64-linux-gnu-g++ CACHE STRING "C++ compiler for test guests")
set(RVBOX_GUEST_CLANG clang-22 --target=riscv64-linux-gnu -march=rv64gc -fuse-ld=lld)

# rvbox_guest(NAME SOURCES file... [BARE] [DYNAMIC] [STRIP] [COMPILER word...] [FLAGS flag...] [LIBS flag...]
#             [DEPENDS file...])
#
# Cross-compiles NAME.elf into the current binary folder, as part of the target guest-NAME and of `all`.
# The default is `-O2 -static` with glibc. BARE links no libc; such a guest defines _start, or includes
# "bare.h" from ci/guest and defines main. FLAGS come after the defaults, so they override them.
function(rvbox_guest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BARE;DYNAMIC;STRIP" "" "SOURCES;COMPILER;FLAGS;LIBS;DEPENDS")
  set(elf ${CMAKE_CURRENT_BINARY_DIR}/${name}.elf)
  set(flags -O2 -Wall -Wextra ${werror} -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/runtime -I${PROJECT_SOURCE_DIR}/runtime/include
            -I${PROJECT_SOURCE_DIR}/ci/guest)
  if(NOT arg_COMPILER AND arg_SOURCES MATCHES "\\.(cc|cpp)(;|$)")
    set(arg_COMPILER ${RVBOX_GUEST_CXX})
  elseif(NOT arg_COMPILER)
    set(arg_COMPILER ${RVBOX_GUEST_CC})
  endif()
  if(NOT arg_DYNAMIC)
    list(APPEND flags -static)
  endif()
  if(arg_BARE)
    list(APPEND flags -nostdlib -ffreestanding -fno-stack-protector)
    list(APPEND arg_LIBS -lgcc)
  endif()
  if(arg_STRIP)
    list(APPEND flags -s)
  endif()
  list(TRANSFORM arg_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
  add_custom_command(
    OUTPUT ${elf}
    COMMAND ${arg_COMPILER} ${flags} ${arg_FLAGS} -MMD -MF ${elf}.d ${arg_SOURCES} ${arg_LIBS} -o ${elf}
    DEPENDS ${arg_SOURCES} ${arg_DEPENDS}
    DEPFILE ${elf}.d
    COMMENT "Building guest ${name}.elf"
    VERBATIM)
  add_custom_target(guest-${name} ALL DEPENDS ${elf})
endfunction()

# rvbox_cmocka_test(NAME SOURCES file... [LIBS target...] [GUESTS name...] [ARGS word...])
#
# Adds the CTest case NAME and its program, the target test-NAME. It runs in the current binary folder, where
# the GUESTS lie.
function(rvbox_cmocka_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBS;GUESTS;ARGS")
  add_executable(test-${name} ${arg_SOURCES})
  set_target_properties(test-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(test-${name} PRIVATE ${arg_LIBS} cmocka)
  foreach(guest IN LISTS arg_GUESTS)
    add_dependencies(test-${name} guest-${guest})
  endforeach()
  add_test(NAME ${name} COMMAND test-${name} ${arg_ARGS})
endfunction()

# rvbox_script_test(NAME SCRIPT [MODES mode...] [ARGS word...])
#
# Adds the CTest case NAME-MODE, which runs `SCRIPT MODE ARGS...` in the current binary folder, for each mode of
# load_guest in ci/lib.sh. The default modes are translated, baseline and interpreted.
function(rvbox_script_test name script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "MODES;ARGS")
  if(NOT arg_MODES)
    set(arg_MODES translated baseline interpreted)
  endif()
  cmake_path(ABSOLUTE_PATH script)
  foreach(mode IN LISTS arg_MODES)
    add_test(NAME ${name}-${mode} COMMAND ${script} ${mode} ${arg_ARGS})
    set_tests_properties(${name}-${mode} PROPERTIES ENVIRONMENT "RVBOX_BUILD_DIR=${PROJECT_BINARY_DIR};JOBS=1" LABELS guests)
  endforeach()
endfunction()

# rvbox_rows_test(NAME TABLE [SOME_INTERPRETED] [MODES mode...] [COMPILER word...] [FLAGS flag...])
#
# Builds a table of rows (see ci/guest/rows.inc) into a stripped guest and runs them.
function(rvbox_rows_test name table)
  cmake_parse_arguments(PARSE_ARGV 2 arg "SOME_INTERPRETED" "" "MODES;COMPILER;FLAGS")
  rvbox_guest(${name} BARE STRIP SOURCES ${PROJECT_SOURCE_DIR}/ci/guest/rows.c ${table}
              COMPILER ${arg_COMPILER} FLAGS ${arg_FLAGS})
  rvbox_script_test(${name} ${PROJECT_SOURCE_DIR}/ci/guest/run-rows MODES ${arg_MODES} ARGS ${name}.elf)
  if(arg_SOME_INTERPRETED)
    set_property(TEST ${name}-translated APPEND PROPERTY ENVIRONMENT SOME_INTERPRETED=1)
  endif()
endfunction()

# rvbox_command_test(NAME SCRIPT [word...])
#
# Adds the CTest case NAME, which runs a script against the built commands. Status 77 skips it.
function(rvbox_command_test name script)
  cmake_path(ABSOLUTE_PATH script)
  add_test(NAME ${name} COMMAND ${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT RVBOX_BUILD_DIR=${PROJECT_BINARY_DIR} LABELS command SKIP_RETURN_CODE 77)
endfunction()
