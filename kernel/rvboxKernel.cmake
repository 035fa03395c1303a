# Builds programs for rvbox's kernel with clang and lld, beside the host's own toolchain, and boots them as tests.
# The includer sets rvbox_KERNEL_DIR, which holds rvXLEN/libuser.a, and rvbox_KERNEL_INCLUDE_DIRS.
cmake_policy(VERSION 3.25)

set(RVBOX_RV32_FIRMWARE "" CACHE FILEPATH "OpenSBI's fw_dynamic.bin for RV32, if `rvbox boot` finds none")

# The functions whose names start with an underscore read the variable `xlen`, 32 or 64.

macro(_rvbox_kernel_toolchain)
  find_program(RVBOX_KERNEL_CC clang-22 REQUIRED)
  find_program(RVBOX_KERNEL_LD ld.lld-22 REQUIRED)
  find_program(RVBOX_LIBGCC_CC riscv64-unknown-elf-gcc REQUIRED)
  set(abi_64 lp64)
  set(abi_32 ilp32)
endmacro()

# Adds the rule for one object. A linker script is preprocessed.
function(_rvbox_kernel_compile object source)
  _rvbox_kernel_toolchain()
  set(action -c)
  if(source MATCHES "\\.ld$")
    set(action -E -P -x assembler-with-cpp)
  endif()
  list(TRANSFORM rvbox_KERNEL_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  cmake_path(GET object PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${object}"
    COMMAND ${RVBOX_KERNEL_CC} --target=riscv${xlen}-unknown-elf -march=rv${xlen}imac_zicsr_zifencei -mabi=${abi_${xlen}}
            -O2 -g -ffreestanding -nostdlibinc -mcmodel=medany -ffunction-sections -fdata-sections ${includes} ${ARGN}
            -MMD -MF "${object}.d" ${action} "${source}" -o "${object}"
    DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Compiling ${source} for RV${xlen}" VERBATIM)
endfunction()

# Sets `command` to one that links its arguments with the user library, and `library` to that library.
function(_rvbox_kernel_link_command output)
  _rvbox_kernel_toolchain()
  execute_process(COMMAND ${RVBOX_LIBGCC_CC} -march=rv${xlen}imac -mabi=${abi_${xlen}} -print-libgcc-file-name
                  OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  set(library "${rvbox_KERNEL_DIR}/rv${xlen}/libuser.a")
  set(library "${library}" PARENT_SCOPE)
  set(command ${RVBOX_KERNEL_LD} --gc-sections ${ARGN} "${library}" "${libgcc}" -o "${output}" PARENT_SCOPE)
endfunction()

# rvbox_add_kernel_program(NAME SOURCES file... [WIDTHS 64|32...]
#                          [INCLUDE_DIRECTORIES dir...] [COMPILE_OPTIONS flag...] [LINK_OPTIONS flag...])
#
# Adds the target NAME, which builds rv64/NAME.elf and rv32/NAME.elf in the current binary folder from C and assembly.
function(rvbox_add_kernel_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;WIDTHS;INCLUDE_DIRECTORIES;COMPILE_OPTIONS;LINK_OPTIONS")
  if(NOT arg_WIDTHS)
    set(arg_WIDTHS 64 32)
  endif()
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES OR NOT "${arg_WIDTHS};" MATCHES "^(64;|32;)+$")
    message(FATAL_ERROR "rvbox_add_kernel_program(${name}) takes SOURCES, and WIDTHS of 64 or 32")
  endif()
  list(FILTER arg_SOURCES EXCLUDE REGEX "\\.h$")
  list(TRANSFORM arg_INCLUDE_DIRECTORIES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/$]")
  list(TRANSFORM arg_INCLUDE_DIRECTORIES PREPEND -I)
  set(programs)
  foreach(xlen IN LISTS arg_WIDTHS)
    set(objects)
    foreach(source IN LISTS arg_SOURCES)
      cmake_path(ABSOLUTE_PATH source)
      cmake_path(GET source STEM stem)
      list(LENGTH objects index)
      set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.dir/rv${xlen}/${index}-${stem}.o")
      _rvbox_kernel_compile("${object}" "${source}" ${arg_INCLUDE_DIRECTORIES} ${arg_COMPILE_OPTIONS})
      list(APPEND objects "${object}")
    endforeach()
    set(program "${CMAKE_CURRENT_BINARY_DIR}/rv${xlen}/${name}.elf")
    _rvbox_kernel_link_command("${program}" ${objects} ${arg_LINK_OPTIONS})
    add_custom_command(OUTPUT "${program}" COMMAND ${command} DEPENDS ${objects} "${library}"
                       COMMENT "Linking rv${xlen}/${name}.elf" VERBATIM)
    list(APPEND programs "${program}")
  endforeach()
  add_custom_target(${name} ALL DEPENDS ${programs})
  set_target_properties(${name} PROPERTIES RVBOX_WIDTHS "${arg_WIDTHS}")
endfunction()

# rvbox_add_boot_test(NAME PROGRAM target [SERVER target] [OPTIONS word...] [ARGS word...] [EXPECT regex])
#
# Adds the CTest case NAME-rvXLEN for each width of the program, which runs `rvbox boot OPTIONS PROGRAM ARGS`. It
# passes if the status is 0 and the output matches EXPECT. An RV32 case is skipped if there is no firmware for it.
function(rvbox_add_boot_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM;SERVER;EXPECT" "OPTIONS;ARGS")
  if(arg_UNPARSED_ARGUMENTS OR NOT TARGET "${arg_PROGRAM}" OR (arg_SERVER AND NOT TARGET "${arg_SERVER}"))
    message(FATAL_ERROR "rvbox_add_boot_test(${name}): PROGRAM and SERVER name targets of rvbox_add_kernel_program()")
  endif()
  string(REPLACE ";" "\\;" arg_EXPECT "${arg_EXPECT}") # CTest would take the parts as alternatives
  get_target_property(widths ${arg_PROGRAM} RVBOX_WIDTHS)
  foreach(xlen IN LISTS widths)
    set(options ${arg_OPTIONS})
    if(arg_SERVER)
      list(APPEND options --server "$<TARGET_PROPERTY:${arg_SERVER},BINARY_DIR>/rv${xlen}/${arg_SERVER}.elf")
    endif()
    if(RVBOX_RV${xlen}_FIRMWARE)
      list(PREPEND options --firmware "${RVBOX_RV${xlen}_FIRMWARE}")
    endif()
    # CTest ignores the status of a case that has a pattern to pass by, so the shell puts a failure in the output.
    add_test(NAME ${name}-rv${xlen}
      COMMAND sh -c [["$@" || echo "rvbox boot ended with status $?"]] sh $<TARGET_FILE:rvbox::command> boot ${options}
              "$<TARGET_PROPERTY:${arg_PROGRAM},BINARY_DIR>/rv${xlen}/${arg_PROGRAM}.elf" ${arg_ARGS})
    set_tests_properties(${name}-rv${xlen} PROPERTIES PASS_REGULAR_EXPRESSION "${arg_EXPECT}"
      FAIL_REGULAR_EXPRESSION "rvbox boot ended with status" SKIP_REGULAR_EXPRESSION "rvbox: found no RV32 firmware")
  endforeach()
endfunction()
