# rvbox_public_library(TARGET NAME (WHOLE archive | ROOT symbol) ARCHIVES archive...)
#
# Links and installs libNAME.so and libNAME.a from internal archives: all of one, or what one symbol needs. Both
# define only the public names, so the static one is linked into a single object whose other names are local.
function(rvbox_public_library target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "WHOLE;ROOT" ARCHIVES)
  if(arg_WHOLE)
    set(inputs -Wl,--whole-archive $<TARGET_FILE:${arg_WHOLE}> -Wl,--no-whole-archive)
  else()
    set(inputs -Wl,--undefined=${arg_ROOT})
  endif()
  foreach(archive IN LISTS arg_ARCHIVES)
    list(APPEND inputs $<TARGET_FILE:${archive}>)
  endforeach()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${inputs} -o ${object}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${object}
    DEPENDS ${arg_WHOLE} ${arg_ARCHIVES} COMMENT "Linking ${name}.o" VERBATIM)

  add_library(${target}_twin STATIC ${object})
  add_library(${target} SHARED ${object})
  add_dependencies(${target} ${target}_twin)
  set_target_properties(${target} ${target}_twin PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} INSTALL_RPATH $ORIGIN
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  # Signal handlers and a thread point into the library, so it must stay loaded.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions,-z,nodelete,-z,now,--gc-sections)
  install(TARGETS ${target} ${target}_twin
          LIBRARY COMPONENT runtime NAMELINK_COMPONENT dev ARCHIVE COMPONENT dev)
endfunction()
