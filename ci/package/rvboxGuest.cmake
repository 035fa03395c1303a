# rvbox_add_guest(NAME (SOURCES file... | ELF file) [OBJECT]
#                 [INCLUDE_DIRECTORIES dir...] [COMPILE_OPTIONS flag...] [LINK_OPTIONS flag...]
#                 [OPTIONS word...])
#
# Cross-compiles the SOURCES into NAME.elf, or takes a finished ELF file, and translates it with
# `rvbox compile OPTIONS` into NAME.rvbox in the current binary folder. The target NAME has the two paths in its
# properties RVBOX_ELF and RVBOX_ARTIFACT. With OBJECT, NAME is instead a static library that holds the artifact,
# and a target that links it can include "NAME.h". A finished ELF file may take libraries from its own folder and
# from the project's.
cmake_policy(VERSION 3.25)

set(RVBOX_GUEST_CC riscv64-linux-gnu-gcc CACHE STRING "C compiler for guests")
set(RVBOX_GUEST_CXX riscv64-linux-gnu-g++ CACHE STRING "C++ compiler for guests")

# Works on the arg_ variables of its caller.
function(_rvbox_cross_compile name elf)
  set(includes ${arg_INCLUDE_DIRECTORIES})
  list(TRANSFORM includes PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/$]")
  list(TRANSFORM includes PREPEND -I)
  set(linker ${RVBOX_GUEST_CC})
  set(objects)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}.dir")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    list(LENGTH objects index)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.dir/${index}-${stem}.o")
    set(compiler ${RVBOX_GUEST_CC})
    if(source MATCHES "\\.(cc|cpp|cxx)$")
      set(compiler ${RVBOX_GUEST_CXX})
      set(linker ${RVBOX_GUEST_CXX})
    elseif(source MATCHES "\\.(h|hh|hpp)$")
      continue()
    endif()
    # The guest header is installed beside the host's, and those must not hide the cross toolchain's.
    add_custom_command(OUTPUT "${object}"
      COMMAND ${compiler} -O2 ${includes} -idirafter "${rvbox_INCLUDE_DIR}" ${arg_COMPILE_OPTIONS}
              -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Compiling ${stem} for RISC-V" VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  add_custom_command(OUTPUT "${elf}" COMMAND ${linker} -static ${objects} ${arg_LINK_OPTIONS} -o "${elf}"
    DEPENDS ${objects} COMMENT "Linking ${name}.elf" VERBATIM)
endfunction()

function(rvbox_add_guest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg OBJECT ELF "SOURCES;INCLUDE_DIRECTORIES;COMPILE_OPTIONS;LINK_OPTIONS;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR (arg_SOURCES AND arg_ELF) OR NOT (arg_SOURCES OR arg_ELF))
    message(FATAL_ERROR "rvbox_add_guest(${name}) takes either SOURCES or ELF; see ${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  endif()
  if(arg_ELF)
    cmake_path(ABSOLUTE_PATH arg_ELF OUTPUT_VARIABLE elf)
    cmake_path(GET elf PARENT_PATH elf_folder)
    list(APPEND arg_OPTIONS --library-dir "${elf_folder}" --library-dir "${CMAKE_BINARY_DIR}"
                            --library-dir "${CMAKE_SOURCE_DIR}")
  else()
    set(elf "${CMAKE_CURRENT_BINARY_DIR}/${name}.elf")
    _rvbox_cross_compile(${name} "${elf}")
  endif()

  set(outputs "${CMAKE_CURRENT_BINARY_DIR}/${name}.rvbox")
  if(arg_OBJECT)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.dir")
    file(MAKE_DIRECTORY "${folder}")
    set(outputs "${folder}/${name}.o" "${folder}/${name}.h")
    list(PREPEND arg_OPTIONS --emit obj)
  endif()
  list(GET outputs 0 output)
  add_custom_command(OUTPUT ${outputs}
    COMMAND rvbox::command compile ${arg_OPTIONS} --depfile "${output}.d" -o "${output}" "${elf}"
    DEPENDS "${elf}" "$<TARGET_FILE_DIR:rvbox::command>/rvbox-aot" DEPFILE "${output}.d"
    COMMENT "Translating ${name}" VERBATIM)

  if(arg_OBJECT)
    add_library(${name} STATIC ${outputs})
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
    list(GET languages 0 language)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${language})
    target_include_directories(${name} INTERFACE "${folder}")
  else()
    add_custom_target(${name} ALL DEPENDS "${output}")
    set_target_properties(${name} PROPERTIES RVBOX_ARTIFACT "${output}")
  endif()
  set_target_properties(${name} PROPERTIES RVBOX_ELF "${elf}")
endfunction()
