# A toolchain file for an AArch64 host. RVBOX_ARM64_ROOT in the environment may name a folder of unpacked arm64
# packages, for libraries that are not installed.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)

if(DEFINED ENV{RVBOX_ARM64_ROOT})
  set(libraries $ENV{RVBOX_ARM64_ROOT}/usr/lib/aarch64-linux-gnu)
  set(CMAKE_C_FLAGS_INIT "-isystem $ENV{RVBOX_ARM64_ROOT}/usr/include")
  set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${libraries} -Wl,-rpath-link,${libraries}")
  set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
  list(APPEND CMAKE_CROSSCOMPILING_EMULATOR -E LD_LIBRARY_PATH=${libraries})
endif()
