rvbox_rows_test(isa-integer integer.S MODES translated precise baseline interpreted)
rvbox_rows_test(isa-float float.S SOME_INTERPRETED) # hosts have no mode that rounds ties away from zero
rvbox_rows_test(isa-float-no-csrs float.S FLAGS -DNO_CSRS MODES translated)
rvbox_rows_test(isa-extensions extensions.S COMPILER ${RVBOX_GUEST_CLANG} FLAGS -march=rv64gc_zba_zbb_zbs)
