/* Runs a table written with rows.inc.
 *   GUEST          checks every row that has a result, and prints those that fail
 *   GUEST traps    lists the rows that trap, as signal|address|pc|kind|code
 *   GUEST NUMBER   runs one of those */
#include "bare.h"

struct result {
    uint64_t value, flags;
};

enum { CONSTANT, LOADED, CALLED, VARIANTS };

struct value_row {
    uint64_t operands[3], frm;
    struct result want;
    const char *code;
    struct result (*variants[VARIANTS])(const struct value_row *);
};

struct trap_row {
    const char *code, *kind;
    uint64_t signal, address, pc;
    void (*run)(void);
};

#define LINKER_SYMBOL __attribute__((weak, visibility("hidden")))
extern const struct value_row __start_value_rows[] LINKER_SYMBOL, __stop_value_rows[] LINKER_SYMBOL;
extern const struct trap_row __start_trap_rows[] LINKER_SYMBOL, __stop_trap_rows[] LINKER_SYMBOL;

static void print_field(const char *before, uint64_t value)
{
    print(before);
    print_hex(value);
}

static struct result run_variant(const struct value_row *row, int variant)
{
#ifdef NO_CSRS
    return (struct result){ row->variants[variant](row).value, row->want.flags };
#else
    __asm__ volatile("fscsr %0" : : "r"(variant == CALLED ? row->frm << 5 : 0x3f) : "memory");
    struct result got = row->variants[variant](row);
    if (variant == CALLED) __asm__ volatile("frflags %0" : "=r"(got.flags) : : "memory");
    return got;
#endif
}

static bool check_variant(const struct value_row *row, int variant)
{
    struct result got = run_variant(row, variant);
    if (got.value == row->want.value && got.flags == row->want.flags) return true;
    print(row->code);
    for (int i = 0; i < 3; i++) print_field(i ? ", " : " on ", row->operands[i]);
    print_field(", frm ", row->frm);
    print(variant == CONSTANT ? " (constants)"
          : variant == LOADED ? " (loaded)"
                              : " (loaded, fcsr in the caller)");
    print_field(": got ", got.value);
    print_field(" flags ", got.flags);
    print_field(", want ", row->want.value);
    print_field(" flags ", row->want.flags);
    print("\n");
    return false;
}

static bool check_values(void)
{
    bool good = true;
    for (const struct value_row *row = __start_value_rows; row < __stop_value_rows; row++)
        for (int variant = 0; variant < VARIANTS; variant++)
            if (row->variants[variant] && !check_variant(row, variant)) good = false;
    print_field("checked 0x", __stop_value_rows - __start_value_rows);
    print("\n");
    return good;
}

static void list_traps(void)
{
    for (const struct trap_row *row = __start_trap_rows; row < __stop_trap_rows; row++) {
        print_field("0x", row->signal);
        print_field("|", row->address);
        print_field("|", row->pc);
        print("|");
        print(row->kind);
        print("|");
        print(row->code);
        print("\n");
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) return !check_values();
    if (same_text(argv[1], "traps")) {
        list_traps();
        return 0;
    }
    size_t number = 0;
    for (const char *digit = argv[1]; *digit; digit++) number = number * 10 + *digit - '0';
    __start_trap_rows[number].run();
    return 0;
}
