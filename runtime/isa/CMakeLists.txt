add_library(rvbox_isa STATIC compressed.c decode.c disassemble.c extensions.c softfloat.c)
