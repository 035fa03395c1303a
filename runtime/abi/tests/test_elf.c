#include "abi/tests/make_elf.h"
#include "abi/tests/seeded.h"
#include "abi/tests/unit.h"

enum { RX = PERM_R | PERM_X, RW = PERM_R | PERM_W, PT_TLS = 7, PT_STACK = 0x6474e551 };

static uint8_t file[TEST_ELF_SIZE];
static struct elf_program elf;

static void reads_both_classes(void **state)
{
    (void)state;
    const struct test_header headers[] = {
        { TEST_PT_LOAD, RW, 0x21000, 0x3000, 0x1000, 0x20, 0x1000 },
        { TEST_PT_LOAD, RX, 0x10000, 0x800, 0, 0x800, 0 },
        { TEST_PT_LOAD, RW, 0x10000, 0, 0, 0, 0 },
        { PT_TLS, PERM_R, 0x21000, 0x40, 0x1000, 0x10, 8 },
        { TEST_PT_INTERP, PERM_R, 0, 4, 0x700, 4, 1 },
        { PT_STACK, PERM_ALL, 0, 0, 0, 0, 16 },
    };
    for (int is_64bit = 0; is_64bit < 2; is_64bit++) {
        make_elf(file, is_64bit, true, 0x10100, headers, COUNT(headers));
        assert_int_equal(elf_parse(file, sizeof file, &elf), ELF_OK);
        assert_true(elf.is_64bit == is_64bit && elf.is_dyn && elf.wants_exec_stack && elf.phdr_loaded);
        assert_true(elf.entry == 0x10100 && elf.phdr_vaddr == 0x10040 && elf.phdr_count == COUNT(headers));
        assert_true(elf.load_count == 2 && elf.load[0].vaddr == 0x10000 && elf.load[0].perms == RX);
        const struct elf_segment *data = &elf.load[1];
        assert_true(data->memsz == 0x3000 && data->offset == 0x1000 && data->filesz == 0x20 &&
                    data->perms == RW);
        assert_true(elf.tls.memsz == 0x40 && elf.tls.align == 8 && elf.interp.offset == 0x700 &&
                    !elf.dynamic.memsz);
    }
}

static void names_each_bad_header(void **state)
{
    (void)state;
    static const struct {
        unsigned offset, value;
        enum elf_error error;
        const char *text;
    } cases[] = {
        { 1, 'X', ELF_ERR_NOT_ELF, "not an ELF" },
        { 4, 3, ELF_ERR_CLASS, "class" },
        { 5, 2, ELF_ERR_BIG_ENDIAN, "big-endian" },
        { 16, 1, ELF_ERR_RELOCATABLE, "relocatable" },
        { 16, 4, ELF_ERR_TYPE, "neither" },
        { 18, 62, ELF_ERR_MACHINE, "x86-64" },
        { 18, 183, ELF_ERR_MACHINE, "AArch64" },
        { 39, 0xff, ELF_ERR_TRUNCATED, "truncated" },
        { 48, 8, ELF_ERR_RVE, "RVE" },
        { 48, 6, ELF_ERR_QUAD_FLOAT, "quad" },
        { 54, 32, ELF_ERR_HEADER_SIZE, "size" },
        { 56, 0, ELF_ERR_NO_SEGMENTS, "no loadable" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        make_elf(file, true, false, 0, &(struct test_header){ TEST_PT_LOAD, RX, 0x10000, 8, 0, 8, 0 }, 1);
        file[cases[i].offset] = cases[i].value;
        assert_int_equal(elf_parse(file, sizeof file, &elf), cases[i].error);
        assert_non_null(strstr(elf_error_text(cases[i].error, &elf), cases[i].text));
    }
}

static void names_each_bad_segment(void **state)
{
    (void)state;
    static const struct {
        struct test_header header;
        enum elf_error error;
    } cases[] = {
        { { TEST_PT_LOAD, RW, 0x10008, 8, TEST_ELF_SIZE - 8, 8, 0 }, ELF_OK },
        { { TEST_PT_LOAD, RW, 0x10008, 8, UINT64_MAX, 0, 0 }, ELF_OK },
        { { TEST_PT_LOAD, RW, 0x10007, 8, 0, 0, 0 }, ELF_ERR_SEGMENTS_OVERLAP },
        { { TEST_PT_LOAD, RW, 0x20000, 8, TEST_ELF_SIZE - 7, 8, 0 }, ELF_ERR_SEGMENT_TRUNCATED },
        { { TEST_PT_LOAD, RW, 0x20000, 8, UINT64_MAX, 8, 0 }, ELF_ERR_SEGMENT_TRUNCATED },
        { { TEST_PT_LOAD, RW, 0x20000, 8, 0, 9, 0 }, ELF_ERR_SEGMENT_SIZE },
        { { TEST_PT_LOAD, RW, 0x20000, 8, 0, 8, 3 }, ELF_ERR_SEGMENT_ALIGN },
        { { TEST_PT_LOAD, RW, UINT64_MAX - 3, 8, 0, 0, 0 }, ELF_ERR_SEGMENT_WRAPS },
        { { TEST_PT_INTERP, PERM_R, 0, 3, 0, 3, 0 }, ELF_ERR_INTERP },
    };
    for (int is_64bit = 0; is_64bit < 2; is_64bit++)
        for (size_t i = 0; i < COUNT(cases); i++) {
            const struct test_header headers[] = { { TEST_PT_LOAD, RX, 0x10000, 8, 0, 8, 0 },
                                                   cases[i].header };
            make_elf(file, is_64bit, false, 0, headers, 2);
            assert_int_equal(elf_parse(file, sizeof file, &elf), cases[i].error);
        }

    struct test_header many[ELF_MAX_SEGMENTS + 1];
    for (size_t i = 0; i < COUNT(many); i++)
        many[i] = (struct test_header){ TEST_PT_LOAD, RW, 8 * i, 8, 0, 0, 0 };
    for (unsigned count = ELF_MAX_SEGMENTS; count <= COUNT(many); count++) {
        make_elf(file, true, false, 0, many, count);
        assert_int_equal(elf_parse(file, sizeof file, &elf),
                         count > ELF_MAX_SEGMENTS ? ELF_ERR_TOO_MANY_SEGMENTS : ELF_OK);
    }
}

/* The file ends at an inaccessible page, so a read past it is a crash. */
static void keeps_its_promises_on_damaged_files(void **state)
{
    (void)state;
    enum { SIZE = 1 << 16, HEADERS_END = 64 + 2 * 56 };
    uint8_t *end =
        (uint8_t *)mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + SIZE;
    assert_int_equal(mprotect(end, SIZE, PROT_NONE), 0);
    const struct test_header headers[] = { { TEST_PT_LOAD, RX, 0x10000, 200, 0, 200, 0 },
                                           { TEST_PT_LOAD, RW, 0x10100, 99, 200, 20, 0 } };
    uint64_t random = 1;
    unsigned accepted = 0;
    for (int round = 0; round < 100000; round++) {
        make_elf(file, round & 1, false, 0, headers, 2);
        for (int i = 0; i < 3; i++)
            file[seeded_below(&random, HEADERS_END)] =
                seeded_below(&random, 2) ? 0xff : seeded_below(&random, 8);
        size_t len = seeded_below(&random, 400);
        if (elf_parse(memcpy(end - len, file, len), len, &elf)) continue;
        accepted++;
        for (const struct elf_segment *s = elf.load; s < elf.load + elf.load_count; s++) {
            assert_true(s->filesz <= s->memsz && s->offset <= len && s->filesz <= len - s->offset);
            assert_true(s->vaddr + s->memsz > s->vaddr &&
                        (s == elf.load || s[-1].vaddr + s[-1].memsz <= s->vaddr));
        }
    }
    assert_true(accepted > 1000);
}

UNIT_MAIN(cmocka_unit_test(reads_both_classes), cmocka_unit_test(names_each_bad_header),
          cmocka_unit_test(names_each_bad_segment), cmocka_unit_test(keeps_its_promises_on_damaged_files))
