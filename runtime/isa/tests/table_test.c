/* The instruction table, the decoder and the disassembler. The expected words are the GNU assembler's. */
#include "isa/disassemble.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void no_two_rows_overlap(void **state)
{
    (void)state;
    for (int a = OP_illegal + 1; a < OP_COUNT; a++) {
        assert_int_equal(encodings[a].match & ~encodings[a].mask, 0);
        for (int b = a + 1; b < OP_COUNT; b++)
            if (!((encodings[a].match ^ encodings[b].match) & encodings[a].mask & encodings[b].mask))
                fail_msg("%s and %s overlap", encodings[a].name, encodings[b].name);
    }
}

static void each_row_decodes_as_itself(void **state)
{
    (void)state;
    for (int op = OP_illegal + 1; op < OP_COUNT; op++) {
        bool is_csr = encodings[op].properties & ACCESSES_CSR;
        assert_int_equal(decode(encodings[op].match | (is_csr ? CSR_FCSR << 20 : 0)).op, op);
    }
}

/* The interpreter has a two-byte handler only for these. */
static void compressed_forms_have_few_formats(void **state)
{
    (void)state;
    for (uint32_t half = 0; half <= UINT16_MAX; half++) {
        if (insn_length(half) != 2) continue;
        struct insn i = decode(half | 0xdead0000);
        assert_int_equal(i.length, 2);
        assert_true(insn_has(i, COMPRESSIBLE));
        assert_int_equal(i.op == OP_illegal, !expand_compressed(half));
    }
}

static void disassembles(void **state)
{
    (void)state;
    static const struct {
        uint32_t word;
        const char *text;
    } cases[] = {
        { 0x0808, "addi a0,sp,16" },
        { 0x800e8e1b, "addiw t3,t4,-2048" },
        { 0x74fd, "lui s1,0xfffff" },
        { 0x60a2, "ld ra,8(sp)" },
        { 0xfe5d8fa3, "sb t0,-1(s11)" },
        { 0x004780e7, "jalr ra,4(a5)" },
        { 0xfeb50ce3, "beq a0,a1,0xff8" },
        { 0x0200006f, "jal zero,0x1020" },
        { 0x967d, "srai a2,a2,63" },
        { 0x06b6252f, "amoadd.w.aqrl a0,a1,(a2)" },
        { 0x1404332f, "lr.d.aq t1,(s0)" },
        { 0x0310000f, "fence rw,w" },
        { 0x8330000f, "fence.tso" },
        { 0x0000100f, "fence.i" },
        { 0x00102573, "csrrs a0,0x1,zero" },
        { 0x0021d073, "csrrwi zero,0x2,3" },
        { 0x9a25f543, "fmadd.d fa0,fa1,ft2,fs3" },
        { 0xc0001553, "fcvt.w.s a0,ft0,rtz" },
        { 0xac22, "fsd fs0,24(sp)" },
        { 0x20c5c53b, "sh2add.uw a0,a1,a2" },
        { 0x6b8fdf13, "rev8 t5,t6" },
    };
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        char text[DISASSEMBLY_SIZE];
        disassemble(decode(cases[k].word), 0x1000, text);
        assert_string_equal(text, cases[k].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_two_rows_overlap),
        cmocka_unit_test(each_row_decodes_as_itself),
        cmocka_unit_test(compressed_forms_have_few_formats),
        cmocka_unit_test(disassembles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
