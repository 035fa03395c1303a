# rvbox_public_library(TARGET NAME WHOLE archive... NEEDED archive...)
#
# Links and installs libNAME.so and libNAME.a from all of some internal archives, and what they need of others.
# Both define only the public names, so the static one is linked into a single object whose other names are local.
function(rvbox_public_library target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "WHOLE;NEEDED")
  set(inputs -Wl,--whole-archive ${arg_WHOLE} -Wl,--no-whole-archive ${arg_NEEDED})
  list(TRANSFORM inputs REPLACE "^rvbox_.*" "$<TARGET_FILE:\\0>")
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${inputs} -o ${object}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${object}
    DEPENDS ${arg_WHOLE} ${arg_NEEDED} COMMENT "Linking ${name}.o" VERBATIM)

  add_library(${target}_twin STATIC ${object})
  add_library(${target} SHARED ${object})
  add_dependencies(${target} ${target}_twin)
  set_target_properties(${target} ${target}_twin PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
  # The soname is that of the oldest release whose hosts still run unchanged.
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0.1 INSTALL_RPATH $ORIGIN)
  # Signal handlers and a thread point into the library, so it must stay loaded.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions,-z,nodelete,-z,now,--gc-sections)
  install(TARGETS ${target} ${target}_twin
          LIBRARY COMPONENT runtime NAMELINK_COMPONENT dev ARCHIVE COMPONENT dev)
endfunction()
