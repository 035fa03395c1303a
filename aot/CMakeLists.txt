find_program(RVBOX_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(what includedir libdir bindir)
  execute_process(COMMAND ${RVBOX_LLVM_CONFIG} --${what} OUTPUT_VARIABLE llvm_${what}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(GLOB stages CONFIGURE_DEPENDS discover/*.c analyze/*.c lower/*.c target/*.c link/*.c)
add_library(rvbox_translator STATIC list.c ${stages})
target_include_directories(rvbox_translator PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(rvbox_translator SYSTEM PUBLIC ${llvm_includedir})
target_compile_definitions(rvbox_translator PRIVATE LLD_PATH="${llvm_bindir}/ld.lld")
target_link_libraries(rvbox_translator PUBLIC rvbox_cache ${llvm_libdir}/libLLVM-22.so nettle libstb.a)

file(GLOB artifacts CONFIGURE_DEPENDS cli/*.c)
list(FILTER artifacts EXCLUDE REGEX /main.c)
add_library(rvbox_artifacts STATIC ${artifacts})
target_link_libraries(rvbox_artifacts PUBLIC rvbox_translator)

add_executable(rvbox-aot cli/main.c)
target_link_libraries(rvbox-aot PRIVATE rvbox_artifacts)
# The build id names this translator's folder in the cache.
target_link_options(rvbox-aot PRIVATE LINKER:--build-id=sha1)

if(BUILD_TESTING)
  add_subdirectory(cli/tests)
endif()
