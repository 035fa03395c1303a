/* Any bytes as a guest's code, with all system calls of a plugin. An input is a few calls, each of eight
 * arguments and some instructions. Afterwards a reset must leave no trace of them. */
#include "exercise.h"

#include <elf.h>

enum {
    CODE = 0x10000,
    CODE_SIZE = 0x2000,
    MEMORY = 4 << 20,
    REGISTERS = 8,
    MAX_CALLS = 8,
    STACK_SIZE = 16 << 10
};

/* One writable and executable segment of zeroes. */
static rvbox_module *blank_module(uint32_t page_size)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } file = { { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                 .e_type = ET_EXEC,
                 .e_machine = EM_RISCV,
                 .e_flags = EF_RISCV_FLOAT_ABI_DOUBLE,
                 .e_phoff = sizeof file.header,
                 .e_phentsize = sizeof file.segment,
                 .e_phnum = 1 },
               { .p_type = PT_LOAD,
                 .p_flags = PF_R | PF_W | PF_X,
                 .p_vaddr = CODE,
                 .p_filesz = sizeof file,
                 .p_memsz = CODE_SIZE } };
    rvbox_module *module;
    require(!rvbox_module_from_parts(
        &(rvbox_module_parts){ &file, sizeof file, MEMORY, .page_size = page_size }, &module));
    return module;
}

static uint64_t digest(rvbox_instance *instance)
{
    uint64_t hash = 0;
    rvbox_mapping m = { 0 };
    while (rvbox_find_mapping(rvbox_instance_sandbox(instance), m.address + m.length, &m)) {
        rvbox_span span = { 0 };
        hash = hash * 31 + m.address + m.length + m.flags;
        require(!m.flags || !rvbox_borrow(instance, m.address, m.length, RVBOX_READ, &span));
        for (size_t at = 0; at < span.length; at += RVBOX_PAGE_SIZE) {
            static const uint8_t zeroes[RVBOX_PAGE_SIZE];
            if (!memcmp(span.bytes + at, zeroes, sizeof zeroes)) continue;
            for (size_t k = 0; k < sizeof zeroes; k += sizeof hash)
                hash = hash * 31 + *(uint64_t *)(span.bytes + at + k);
        }
    }
    return hash;
}

struct subject {
    rvbox_instance *instance;
    uint64_t clean;
};

static struct subject subject_new(uint32_t page_size)
{
    rvbox_module *module = blank_module(page_size);
    rvbox_config config = { .system = rvbox_linux_system(),
                            .timeout_ns = FUZZ_TIMEOUT_NS,
                            .memory_limit = 128 << 10,
                            .stack_size = STACK_SIZE,
                            .max_mappings = 64 };
    rvbox_instance *first = NULL, *instance = NULL;
    rvbox_snapshot *snapshot = NULL;
    require(!rvbox_instance_new(module, &config, &first) && !rvbox_snapshot_new(first, 0, &snapshot) &&
            !rvbox_instance_take(snapshot, &instance));
    rvbox_instance_free(first);
    rvbox_snapshot_free(snapshot);
    rvbox_module_free(module);
    return (struct subject){ instance, digest(instance) };
}

/* Two bytes give the kinds of value that matter to a system call. */
static int64_t argument(uint8_t kind, uint8_t n)
{
    switch (kind % 8) {
    case 0: return n;
    case 1: return 256 + n;
    case 2: return -n;
    case 3: return n * RVBOX_PAGE_SIZE;
    case 4: return MEMORY - n * RVBOX_PAGE_SIZE;
    case 5: return CODE + n;
    case 6: return MEMORY - n;
    default: return (int64_t)((UINT64_C(1) << n % 64) - kind / 8);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t epilogue[] = { 0x00000073 /* ecall */, 0x00008067 /* ret */ };
    static struct subject subjects[2];
    if (!size--) return 0;
    struct subject *subject = &subjects[*data % 2];
    if (!subject->instance) *subject = subject_new(*data % 2 ? 16 << 10 : 0);
    data++;
    rvbox_instance *instance = subject->instance;
    for (int call = 0; call < MAX_CALLS && size > 2 * REGISTERS; call++) {
        rvbox_value args[REGISTERS];
        for (int k = 0; k < REGISTERS; k++, data += 2, size -= 2)
            args[k] = rvbox_int(argument(data[0], data[1]));
        size_t length = *data++ & -2;
        if (length > --size) length = size & -2;
        rvbox_copy_to(instance, CODE, data, length);
        rvbox_copy_to(instance, CODE + length, epilogue, sizeof epilogue);
        rvbox_sandbox_flush_code(rvbox_instance_sandbox(instance));
        call_and_report(instance, CODE, args, REGISTERS);
        data += length, size -= length;
    }
    require(
        !rvbox_sandbox_lacks_baseline(rvbox_instance_sandbox(instance))); /* none has failed verification */
    require(!rvbox_instance_reset(instance) && digest(instance) == subject->clean);
    return 0;
}
