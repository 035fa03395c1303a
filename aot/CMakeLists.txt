find_program(RVBOX_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(what includedir libdir bindir)
  execute_process(COMMAND ${RVBOX_LLVM_CONFIG} --${what} OUTPUT_VARIABLE llvm_${what}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

add_library(rvbox_translator STATIC
  assembly.c backend.c callees.c confine.c discover.c explore.c flags.c graph.c guess.c hottest.c lanes.c link.c list.c
  loops.c lower.c lower_calls.c lower_lanes.c lower_steps.c lower_wide.c models.c models_copy.c module.c narrow.c
  ordering.c partition.c paths.c program.c reductions.c register_set.c registers.c residence.c routines.c split.c survey.c translate.c unit_writer.c
  widen.c words.c words_float.c words_memory.c package/output.c)
target_include_directories(rvbox_translator SYSTEM PUBLIC ${llvm_includedir})
target_compile_definitions(rvbox_translator PRIVATE LLD_PATH="${llvm_bindir}/ld.lld")
target_link_libraries(rvbox_translator PUBLIC rvbox_command ${llvm_libdir}/libLLVM-22.so nettle libstb.a)

add_subdirectory(package)
