#include "cli/report.h"

#include "abi/trap.h"
#include "cache/units.h"
#include "elf/symbols.h"
#include "support/memory_file.h"
#include "support/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The symbols are read from a copy, since the guest may be able to change the file. */
static void describe_pc(const rvbox_linux_image *image, uint64_t pc, char *to, size_t size)
{
    void *copy = mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return;
    struct symbols symbols = symbols_open(memcpy(copy, image->bytes, image->size), image->size);
    struct symbol symbol;
    uint64_t address = pc - image->bias;
    if (symbols_at(&symbols, address, &symbol))
        snprintf(to, size, " in %.256s+0x%" PRIx64 " (%.512s)", symbol.name, address - symbol.address,
                 image->path);
    else if (image->bias)
        snprintf(to, size, " (%.512s+0x%" PRIx64 ")", image->path, address);
    else
        snprintf(to, size, " (%.512s)", image->path);
    munmap(copy, image->size);
}

static void report_trap(const rvbox_linux_result *result)
{
    const rvbox_hart_fault *fault = &result->fault;
    char kind[256], place[1024] = "";
    rvbox_fault_describe(fault, kind, sizeof kind);
    if (result->image) describe_pc(result->image, fault->pc, place, sizeof place);
    say("trap: %s at address 0x%" PRIx64 ", pc 0x%" PRIx64 "%s", kind, fault->address, fault->pc, place);
}

static void report_hint(const rvbox_linux_result *result)
{
    if (result->needs_precise)
        say("the guest's fault handler changed its registers, which needs --precise");
    else if (result->end == RVBOX_LINUX_TRAPPED && result->fault.kind == TRAP_STACK_OVERFLOW)
        say("if the recursion is not endless, raise --stack");
    else if (result->out_of_memory)
        say("the guest ran out of address space; raise --memory");
    else if (result->lacked_proc)
        say("the guest could not start a program; mount /proc");
    else if (result->refused_path && result->refused_write)
        say("the guest could not write to %s; grant its folder with --dir, without :ro",
            result->refused_path);
    else if (result->refused_path)
        say("the guest was refused %s; grant its folder with --dir, or all with --host",
            result->refused_path);
    else if (result->refused_host)
        say("the guest was refused the network, a host program or another process; --host grants them");
}

void report_end(const rvbox_linux_result *result)
{
    if (result->end == RVBOX_LINUX_TRAPPED) report_trap(result);
    if (result->is_child && !result->needs_precise) return; /* its parent decides what is a failure */
    if (result->end == RVBOX_LINUX_TIMED_OUT)
        say("timeout: the guest was still running at --timeout");
    else if (result->end != RVBOX_LINUX_EXITED || result->status)
        report_hint(result);
}

void report_stats(uint64_t run_ns, uint64_t interpreter_ns)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    char text[512];
    int length = snprintf(text, sizeof text,
                          "run time: %.6f s\n"
                          "interpreter time: %.6f s\n"
                          "interpreter share: %.2f %%\n"
                          "baseline instructions: %" PRIu64 "\n"
                          "units from the cache: %u\n"
                          "units translated: %u\n"
                          "failed translations: %u\n"
                          "peak memory: %ld KiB\n",
                          (double)run_ns / 1e9, (double)interpreter_ns / 1e9,
                          100.0 * (double)interpreter_ns / (double)run_ns, rvbox_baseline_instructions(),
                          unit_counts.cached, unit_counts.translated, unit_counts.failed, usage.ru_maxrss);
    write_all(STDERR_FILENO, text, length);
}
