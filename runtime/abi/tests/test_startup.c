#include "abi/startup.h"
#include "abi/tests/unit.h"

#include <elf.h>

enum { TOP = 0x70000000 };

static uint8_t buffer[1024];

static const void *at(uint64_t address)
{
    assert_in_range(address, TOP - sizeof buffer, TOP - 1);
    return buffer + sizeof buffer - (TOP - address);
}

static uint64_t pop(uint64_t *sp, unsigned word_size)
{
    uint64_t value = 0;
    memcpy(&value, at(*sp), word_size);
    *sp += word_size;
    return value;
}

static void reads_back_as_linux_lays_it_out(void **state)
{
    (void)state;
    for (unsigned word_size = 4; word_size <= 8; word_size += 4) {
        const struct startup startup = {
            .hwcap = 0x112d,
            .is_64bit = word_size == 8,
            .argv = (const char *[]){ "guest", "", NULL },
            .envp = (const char *[]){ "A=b", NULL },
            .execfn = "/bin/guest",
            .page_size = 16384,
            .entry = 0x10100,
            .phdr = 0x10040,
            .phdr_count = 7,
            .base = 0x5000000,
            .random = "fifteen letters",
        };
        struct startup_stack stack;
        uint64_t size = startup_size(&startup);
        memset(buffer, 0xee, sizeof buffer);
        assert_false(startup_write(&startup, buffer, size - 1, TOP, &stack));
        assert_true(startup_write(&startup, buffer, sizeof buffer, TOP, &stack));
        assert_true(stack.sp == TOP - size && stack.sp % 16 == 0 && buffer[sizeof buffer - size - 1] == 0xee);

        uint64_t sp = stack.sp;
        assert_int_equal(pop(&sp, word_size), 2);
        assert_string_equal(at(pop(&sp, word_size)), "guest");
        assert_string_equal(at(pop(&sp, word_size)), "");
        assert_int_equal(pop(&sp, word_size), 0);
        assert_string_equal(at(pop(&sp, word_size)), "A=b");
        assert_int_equal(pop(&sp, word_size), 0);
        assert_int_equal(sp, stack.auxv);

        uint64_t auxv[AT_EXECFN + 1] = { 0 };
        for (uint64_t key; (key = pop(&sp, word_size));) auxv[key] = pop(&sp, word_size);
        assert_int_equal(sp + word_size, stack.auxv + stack.auxv_bytes);
        assert_true(auxv[AT_HWCAP] == 0x112d && auxv[AT_PAGESZ] == 16384 && auxv[AT_ENTRY] == 0x10100);
        assert_true(auxv[AT_PHDR] == 0x10040 && auxv[AT_PHNUM] == 7 && auxv[AT_BASE] == 0x5000000);
        assert_int_equal(auxv[AT_PHENT], word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
        assert_string_equal(at(auxv[AT_RANDOM]), "fifteen letters");
        assert_string_equal(at(auxv[AT_EXECFN]), "/bin/guest");
    }
}

UNIT_MAIN(cmocka_unit_test(reads_back_as_linux_lays_it_out))
