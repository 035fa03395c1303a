# Functions that build the kernel, its bootstrap and their tests, on top of those that are installed for users.
# Each reads the variable `xlen`, 32 or 64. Paths are relative to the top of the source tree.
include(${CMAKE_CURRENT_LIST_DIR}/rvboxKernel.cmake)

set(RVBOX_KERNEL_WIDTHS 64 32 CACHE STRING "The register widths that the kernel is built for")
set(RVBOX_KERNEL_FLAGS "" CACHE STRING "More compiler flags for the kernel")

# rvbox-boot looks for its images at this path from its own folder, in the build tree as when installed.
set(RVBOX_KERNEL_INSTALL_DIR ${CMAKE_INSTALL_DATADIR}/rvbox/kernel)
file(RELATIVE_PATH RVBOX_KERNEL_IMAGES ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/rvbox/kernel)
cmake_path(ABSOLUTE_PATH RVBOX_KERNEL_IMAGES BASE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} NORMALIZE
           OUTPUT_VARIABLE RVBOX_KERNEL_IMAGE_DIR)

set(rvbox_KERNEL_DIR ${RVBOX_KERNEL_IMAGE_DIR})
set(rvbox_KERNEL_INCLUDE_DIRS ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime)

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

# kernel_objects(VARIABLE SOURCES file... [FLAGS flag...]): compiles, and sets VARIABLE to the objects.
function(kernel_objects variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  set(objects)
  foreach(source IN LISTS arg_SOURCES)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/objects/rv${xlen}/${variable}/${source})
    if(NOT source MATCHES "\\.ld$")
      string(APPEND object .o)
    endif()
    _rvbox_kernel_compile(${object} ${PROJECT_SOURCE_DIR}/${source}
                          -std=gnu17 -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= ${RVBOX_WARNINGS}
                          ${RVBOX_KERNEL_FLAGS} ${arg_FLAGS})
    set_property(DIRECTORY APPEND PROPERTY KERNEL_OUTPUTS ${object})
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
  list(TRANSFORM objects PREPEND --script= REGEX "\\.ld$" OUTPUT_VARIABLE inputs)
  _rvbox_kernel_link_command(${output} ${arg_FLAGS} ${inputs})
  set(${variable} ${command} PARENT_SCOPE)
  set(${variable}_inputs ${objects} ${library} PARENT_SCOPE)
endfunction()
