/* The state at the entry point, without a C library to hide it. The status names the first thing amiss. */
#include <elf.h>
#include <stdbool.h>

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
static volatile char initialised[3] = { 1, 2, 3 }, zeroed[5000];

__asm__(".globl _start\n_start:\n.option push\n.option norelax\nlla gp, __global_pointer$\n.option pop\n"
        "mv a1, sp\ncall check_entry\nli a7, 94\necall");

int check_entry(long a0, const uint64_t *sp);

static uint64_t auxiliary(const uint64_t *sp, uint64_t type)
{
    for (sp += sp[0] + 2; *sp++;) continue;
    while (sp[0] && sp[0] != type) sp += 2;
    return sp[1];
}

int check_entry(long a0, const uint64_t *sp)
{
    bool all_zero = true;
    for (unsigned i = 0; i < sizeof zeroed; i++) all_zero &= !zeroed[i];
    const uint64_t *random = (const uint64_t *)auxiliary(sp, AT_RANDOM);
    const bool right[] = {
        a0 == 0,
        (uintptr_t)sp % 16 == 0,
        auxiliary(sp, AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff,
        auxiliary(sp, AT_PHNUM) == __ehdr_start.e_phnum,
        auxiliary(sp, AT_PAGESZ) == 4096,
        auxiliary(sp, AT_HWCAP) == 0x112d,
        random && random[0] && random[1],
        all_zero && initialised[2] == 3,
    };
    for (unsigned i = 0; i < sizeof right; i++)
        if (!right[i]) return (int)i + 1;
    return 0;
}
