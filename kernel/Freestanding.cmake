# Functions that build freestanding RISC-V code with clang and lld, beside the host's own toolchain.
# Each reads the variable `xlen`, 32 or 64. Paths are relative to the top of the source tree.

find_program(RVBOX_KERNEL_CC clang-22 REQUIRED)
find_program(RVBOX_KERNEL_LD ld.lld-22 REQUIRED)
find_program(RVBOX_LIBGCC_CC riscv64-unknown-elf-gcc REQUIRED)

set(RVBOX_KERNEL_WIDTHS 64 32)
set(kernel_abi_64 -march=rv64imac_zicsr_zifencei -mabi=lp64)
set(kernel_abi_32 -march=rv32imac_zicsr_zifencei -mabi=ilp32)
foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  string(REPLACE _zicsr_zifencei "" multilib "${kernel_abi_${xlen}}")
  execute_process(COMMAND ${RVBOX_LIBGCC_CC} ${multilib} -print-libgcc-file-name
                  OUTPUT_VARIABLE kernel_libgcc_${xlen} OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

# rvbox-boot looks for its images at this path from its own folder, in the build tree as when installed.
set(RVBOX_KERNEL_INSTALL_DIR ${CMAKE_INSTALL_DATADIR}/rvbox/kernel)
file(RELATIVE_PATH RVBOX_KERNEL_IMAGES ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/rvbox/kernel)
cmake_path(ABSOLUTE_PATH RVBOX_KERNEL_IMAGES BASE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} NORMALIZE
           OUTPUT_VARIABLE RVBOX_KERNEL_IMAGE_DIR)

set(kernel_includes -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/runtime)
set(kernel_flags -std=gnu17 -O2 -g -ffreestanding -nostdlibinc -mcmodel=medany -ffunction-sections -fdata-sections
                 -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= ${RVBOX_WARNINGS} ${kernel_includes})

# Every command below runs as part of one target for its folder, which this makes. It follows the targets named.
function(kernel_target name)
  get_directory_property(outputs KERNEL_OUTPUTS)
  add_custom_target(${name} ALL DEPENDS ${outputs})
  if(ARGN)
    add_dependencies(${name} ${ARGN})
  endif()
endfunction()

function(kernel_command output)
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  file(RELATIVE_PATH name ${PROJECT_BINARY_DIR} ${output})
  add_custom_command(OUTPUT ${output} ${ARGN} COMMENT "Building ${name}" VERBATIM)
  set_property(DIRECTORY APPEND PROPERTY KERNEL_OUTPUTS ${output})
endfunction()

# kernel_objects(VARIABLE SOURCES file... [FLAGS flag...]): compiles, and sets VARIABLE to the objects. A linker
# script among the sources is preprocessed.
function(kernel_objects variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  set(objects)
  foreach(source IN LISTS arg_SOURCES)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/objects/rv${xlen}/${variable}/${source})
    set(action -E -P -x assembler-with-cpp)
    if(NOT source MATCHES "\\.ld$")
      string(APPEND object .o)
      set(action -c)
    endif()
    kernel_command(${object}
      COMMAND ${RVBOX_KERNEL_CC} --target=riscv${xlen}-unknown-elf ${kernel_abi_${xlen}} ${kernel_flags} ${arg_FLAGS}
              -MMD -MF ${object}.d ${action} ${PROJECT_SOURCE_DIR}/${source} -o ${object}
      DEPENDS ${PROJECT_SOURCE_DIR}/${source} DEPFILE ${object}.d)
    list(APPEND objects ${object})
  endforeach()
  set(${variable} ${objects} PARENT_SCOPE)
  set_property(GLOBAL PROPERTY kernel_${variable}_${xlen} ${objects})
endfunction()

# kernel_link(OUTPUT OBJECTS set... [FLAGS flag...]): links sets that kernel_objects() made, in any folder, with what
# they need of the user library.
function(kernel_link output)
  kernel_link_command(command ${output} ${ARGN})
  kernel_command(${output} COMMAND ${command} DEPENDS ${command_inputs})
endfunction()

function(kernel_link_command variable output)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "OBJECTS;FLAGS")
  set(objects)
  foreach(name IN LISTS arg_OBJECTS)
    get_property(more GLOBAL PROPERTY kernel_${name}_${xlen})
    list(APPEND objects ${more})
  endforeach()
  get_property(library GLOBAL PROPERTY kernel_library_${xlen})
  set(${variable}_inputs ${objects} ${library} PARENT_SCOPE)
  list(TRANSFORM objects PREPEND --script= REGEX "\\.ld$")
  set(${variable} ${RVBOX_KERNEL_LD} --gc-sections ${arg_FLAGS} ${objects} --start-lib ${library} --end-lib
      ${kernel_libgcc_${xlen}} -o ${output} PARENT_SCOPE)
endfunction()

# kernel_program(NAME source...): builds rv32/NAME.elf or rv64/NAME.elf in the current binary folder.
function(kernel_program name)
  kernel_objects(${name} SOURCES ${ARGN})
  kernel_link(${CMAKE_CURRENT_BINARY_DIR}/rv${xlen}/${name}.elf OBJECTS ${name})
endfunction()
