add_library(rvbox_isa STATIC compressed.c decode.c disassemble.c extensions.c softfloat.c)

if(BUILD_TESTING)
  rvbox_cmocka_test(isa-table SOURCES tests/table_test.c LIBS rvbox_isa)
endif()
