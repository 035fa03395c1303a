# What `cmake --install` and the Debian packages hold. Each component is the package rvbox-COMPONENT.
include(CMakePackageConfigHelpers)

install(TARGETS rvbox rvbox-riscv64 COMPONENT runtime)
# systemd would register a file in lib/binfmt.d at the next boot, so this one waits for the user to link it there.
install(CODE "set(BINDIR ${CMAKE_INSTALL_BINDIR})
              cmake_path(ABSOLUTE_PATH BINDIR BASE_DIRECTORY \${CMAKE_INSTALL_PREFIX})
              configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/binfmt.conf.in\" \"${CMAKE_CURRENT_BINARY_DIR}/rvbox-riscv64.conf\" @ONLY)"
        COMPONENT runtime)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rvbox-riscv64.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/rvbox/binfmt.d
        COMPONENT runtime)
install(FILES ${PROJECT_SOURCE_DIR}/docs/rvbox.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT runtime)
install(FILES completion.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME rvbox
        COMPONENT runtime)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC COMPONENT runtime PATTERN rvbox.1 EXCLUDE)

if(TARGET rvbox-aot)
  install(TARGETS rvbox-aot COMPONENT compiler)
endif()

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rvbox)
configure_package_config_file(rvboxConfig.cmake.in rvboxConfig.cmake INSTALL_DESTINATION ${config_dir}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_DATADIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(rvboxConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rvboxConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/rvboxConfigVersion.cmake
              rvboxGuest.cmake
        DESTINATION ${config_dir} COMPONENT dev)

# The prefix is found from the file's own place, so an installed tree can be moved.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(rvbox.pc.in rvbox.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rvbox.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT dev)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rvbox project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "ahead-of-time translator and sandbox for RV64 programs")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The rvbox and rvbox-riscv64 commands, and librvbox. They run artifacts, and need no LLVM.")
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The translator, behind `rvbox compile` and a fast `rvbox run`.")
set(CPACK_DEBIAN_DEV_DESCRIPTION "Headers, and files for CMake and pkg-config.")
set(CPACK_DEBIAN_KERNEL_DESCRIPTION "The RISC-V kernel behind `rvbox boot`, and its SDK.")
set(same_runtime "rvbox-runtime (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS rvbox-compiler)
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "${same_runtime}, lld-22")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "${same_runtime}")
set(CPACK_DEBIAN_DEV_PACKAGE_RECOMMENDS "rvbox-compiler, gcc-riscv64-linux-gnu, libc6-dev-riscv64-cross")
set(CPACK_DEBIAN_KERNEL_PACKAGE_DEPENDS "${same_runtime}, qemu-system-misc")
set(CPACK_DEBIAN_KERNEL_PACKAGE_SUGGESTS "rvbox-dev, clang-22, lld-22, gcc-riscv64-unknown-elf")

get_cmake_property(components COMPONENTS)
foreach(component IN LISTS components)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/rvbox-${component}
          RENAME copyright COMPONENT ${component})
endforeach()
include(CPack)

if(BUILD_TESTING AND TARGET rvbox-aot)
  rvbox_command_test(install tests/install)
endif()
