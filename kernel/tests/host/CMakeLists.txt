include_directories(${PROJECT_SOURCE_DIR})

foreach(xlen IN LISTS RVBOX_KERNEL_WIDTHS)
  rvbox_cmocka_test(kernel-host-rv${xlen}-paging SOURCES test_paging.c ../../space.c ../../shared/pt.c)
  target_compile_definitions(test-kernel-host-rv${xlen}-paging PRIVATE XLEN=${xlen} STEP_PAGES=4)
endforeach()

rvbox_cmocka_test(kernel-host-placement SOURCES test_placement.c ../../../bootstrap/stub/placement.c LIBS rvbox_abi)
target_compile_definitions(test-kernel-host-placement PRIVATE XLEN=64)
rvbox_cmocka_test(kernel-host-chacha SOURCES test_chacha.c LIBS nettle)
rvbox_cmocka_test(kernel-host-format SOURCES test_format.c ../../shared/format.c)
