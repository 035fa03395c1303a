# Guests run through the command line, translated and interpreted.

rvbox_rows_test(control control.S SOME_INTERPRETED)

set(sizes 64k 1m 4g 1t)
set(size_bits 16 20 32 40)
foreach(size bits IN ZIP_LISTS sizes size_bits)
  rvbox_guest(traps-${size} BARE SOURCES ${PROJECT_SOURCE_DIR}/ci/guest/rows.c traps.S
              FLAGS "-DSIZE=(1<<${bits})" -Wl,-Ttext-segment=0x1000)
  rvbox_script_test(traps-${size} ${PROJECT_SOURCE_DIR}/ci/guest/run-rows ARGS traps-${size}.elf --memory ${size})
  rvbox_script_test(deadline-${size} deadline ARGS endless.elf --memory ${size})
endforeach()
rvbox_guest(endless BARE SOURCES endless.c FLAGS -Wl,-Ttext-segment=0x1000)

set(compiled_guests)
macro(compiled_guest name)
  rvbox_guest(compiled-${name} BARE STRIP SOURCES compiled.c ${ARGN})
  list(APPEND compiled_guests compiled-${name}.elf)
endmacro()
compiled_guest(pic FLAGS -fPIC)
compiled_guest(no-pic FLAGS -fno-pic)
compiled_guest(O0 FLAGS -O0)
compiled_guest(save-restore FLAGS -Os -msave-restore -fno-pic)
compiled_guest(pie DYNAMIC FLAGS -fPIE -DSTATIC_PIE -pie -Wl,--no-dynamic-linker)
compiled_guest(lld COMPILER ${RVBOX_GUEST_CLANG} FLAGS -fno-pic)
compiled_guest(lld-pie DYNAMIC COMPILER ${RVBOX_GUEST_CLANG} FLAGS -Os -msave-restore -fPIE -DSTATIC_PIE -static-pie)
compiled_guest(lld-bitmanip COMPILER ${RVBOX_GUEST_CLANG} FLAGS -march=rv64gc_zba_zbb_zbs)
rvbox_script_test(compiled compiled ARGS ${compiled_guests})

rvbox_guest(hosted STRIP SOURCES hosted.cc)
rvbox_script_test(hosted hosted ARGS hosted.elf)

rvbox_guest(rewriting BARE SOURCES rewriting.c FLAGS -fno-pic)
rvbox_guest(rewriting-rwx BARE SOURCES rewriting.c FLAGS -fno-pic -Wl,-N,--no-warn-rwx-segments)
rvbox_script_test(rewriting rewriting ARGS rewriting.elf rewriting-rwx.elf)

rvbox_script_test(enormous enormous MODES translated)

rvbox_script_test(attributes attributes)

rvbox_guest(rv32 BARE SOURCES foreign.S COMPILER riscv64-unknown-elf-gcc FLAGS -march=rv32imac -mabi=ilp32)
rvbox_script_test(bad-inputs bad-inputs ARGS compiled-no-pic.elf rv32.elf)

rvbox_guest(routines BARE SOURCES routines.c routines-shim.S FLAGS -fno-pic -fno-tree-loop-distribute-patterns LIBS -lc)
rvbox_script_test(routines routines MODES translated ARGS routines.elf)

rvbox_guest(shortcuts SOURCES shortcuts.c LIBS -lm)
rvbox_script_test(shortcuts shortcuts MODES translated ARGS shortcuts.elf)

set(profiled -fno-omit-frame-pointer -fasynchronous-unwind-tables)
rvbox_guest(interrupted-gcc SOURCES interrupted.cc FLAGS ${profiled})
rvbox_guest(interrupted-clang SOURCES interrupted.cc COMPILER ${RVBOX_GUEST_CLANG} --driver-mode=g++
            FLAGS ${profiled} -Wno-vla-cxx-extension)
foreach(compiler gcc clang)
  rvbox_script_test(interrupted-${compiler} interrupted ARGS interrupted-${compiler}.elf)
endforeach()

rvbox_command_test(timer ${PROJECT_SOURCE_DIR}/ci/suites/timer signals compiled)
set_property(TEST timer APPEND PROPERTY ENVIRONMENT CONFORMANCE_ONLY=gcc-O2-fp)
