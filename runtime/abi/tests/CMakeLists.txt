foreach(part elf plan ranges startup)
  rvbox_cmocka_test(abi-${part} SOURCES test_${part}.c LIBS rvbox_abi)
endforeach()
