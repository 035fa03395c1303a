#include "aot/link/link.h"

#include "aot/list.h"
#include "aot/lower/lower.h"
#include "aot/target/assembly.h"
#include "aot/target/backend.h"
#include "cache/cache.h"
#include "core/unit_hash.h"
#include "elf/object.h"
#include "support/output.h"

#include <fcntl.h>
#include <llvm-c/BitWriter.h>
#include <llvm/Config/llvm-config.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* In instructions. LLVM takes about as long to set up as to compile 50. */
enum { TYPICAL_SIZE = 1200, MAX_SIZE = 6000 };

static uint64_t shape_hash(const struct function *f)
{
    uint64_t hash = 0;
    FOR_EACH (n, f->nodes) {
        uint8_t shape[] = { n->insn.op, n->insn.rd, n->insn.rs1, n->insn.rs2 };
        hash = unit_hash_code(hash, shape, sizeof shape);
    }
    return hash;
}

struct partition *partitions_draw(struct function *functions, bool as_one)
{
    struct partition *partitions = NULL, open = { .functions = functions };
    FOR_EACH (f, functions) {
        open.count++;
        open.size += arrlen(f->nodes);
        if (as_one || (shape_hash(f) % TYPICAL_SIZE >= arrlenu(f->nodes) && open.size < MAX_SIZE)) continue;
        arrput(partitions, open);
        open = (struct partition){ .functions = f + 1 };
    }
    if (open.count || !partitions) arrput(partitions, open);
    return partitions;
}

/* The module is all that the object depends on, but for the CPU and for how the mask is applied. */
static char *cache_path(const struct module *mod)
{
    const struct translate_options *options = mod->job->options;
    struct sha256_ctx hash;
    sha256_init(&hash);
    const char *const texts[] = { options->cpu, options->cpu_features ?: "", LLVM_VERSION_STRING };
    for (size_t k = 0; k < sizeof texts / sizeof *texts; k++)
        sha256_update(&hash, strlen(texts[k]) + 1, (const uint8_t *)texts[k]);
    sha256_update(&hash, sizeof options->memory_size, (const uint8_t *)&options->memory_size);
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(mod->ir);
    sha256_update(&hash, LLVMGetBufferSize(bitcode), (const uint8_t *)LLVMGetBufferStart(bitcode));
    LLVMDisposeMemoryBuffer(bitcode);

    uint8_t digest[SHA256_DIGEST_SIZE];
    char name[2 * sizeof digest + 1] = "", *path;
    sha256_digest(&hash, sizeof digest, digest);
    base16_encode_update(name, sizeof digest, digest);
    return asprintf(&path, "%s/%s.part", options->partition_cache, name) < 0 ? NULL : path;
}

/* An entry is an object and its checksum. */
static bool cache_load(const char *path, struct buffer *out)
{
    struct stat info;
    int fd = cache_open_trusted(AT_FDCWD, path, O_NOFOLLOW, &info);
    if (fd < 0) return false;
    uint64_t checksum;
    bool good = info.st_size > (off_t)sizeof checksum;
    struct buffer object = { good ? malloc(info.st_size) : NULL, info.st_size - sizeof checksum };
    good = object.bytes && read(fd, object.bytes, info.st_size) == info.st_size;
    if (good) memcpy(&checksum, object.bytes + object.size, sizeof checksum);
    good = good && checksum == XXH3_64bits(object.bytes, object.size);
    if (good) futimens(fd, NULL); /* the least recently used are pruned */
    close(fd);
    if (good)
        *out = object;
    else
        free(object.bytes);
    return good;
}

static void cache_store(const char *path, struct buffer object)
{
    uint64_t checksum = XXH3_64bits(object.bytes, object.size);
    uint8_t *entry = malloc(object.size + sizeof checksum);
    if (!entry) return;
    memcpy(mempcpy(entry, object.bytes, object.size), &checksum, sizeof checksum);
    replace_file(AT_FDCWD, path, entry, object.size + sizeof checksum, CACHE_FILE_MODE);
    free(entry);
}

/* A function that failed to compile becomes a stub that takes a side exit, so that its callers still link. */
static void add_function(struct module *mod, const struct function *f)
{
    const struct job *job = mod->job;
    struct function stub = { .entry = f->entry };
    if (f->failure) arrput(stub.nodes, exit_node(END_SIDE_EXIT, f->entry));
    /* Before AVX2, which comes with FMA, LLVM shifts vectors by a conversion that raises flags. */
    struct analysis_options options = { job->hot, job->program->precise, .vectorize = job->has_fma };
    struct analysis analysis = analyze(f->failure ? &stub : f, job->functions, options);
    lower_function(mod, &analysis, f->ignores);
    analysis_free(&analysis);
    arrfree(stub.nodes);
}

/* Names each symbol by its value, so that they agree between objects, and defines those that are addresses.
 */
static bool bind_symbol(char *name, uint64_t *value, const void *values)
{
    if ((*name != SYMBOL_ADDRESS && *name != SYMBOL_FUNCTION) || strlen(name) != SYMBOL_NAME_SIZE - 1)
        return false;
    *value = ((const uint64_t *)values)[strtoul(name + 1, NULL, 16)];
    snprintf(name + 1, SYMBOL_NAME_SIZE - 1, "%08x", (unsigned)*value);
    return *name == SYMBOL_ADDRESS;
}

/* The object is LLVM's own work, so it is trusted. */
static void bind(const struct module *mod, const struct partition *partition)
{
    const struct job *job = mod->job;
    struct buffer object = partition->output;
    object_bind_symbols(object, bind_symbol, mod->symbol_values);
    object_replace_relocations(object, job->host->unsigned_relocation, job->host->signed_relocation);
    struct section rows;
    if (!section_find(object.bytes, object.size, LINES_SECTION, &rows)) return;
    for (size_t at = 4; at < rows.size; at += 8) {
        uint32_t row;
        memcpy(&row, rows.bytes + at, sizeof row);
        uint64_t pc = row >> 2 ? mod->lines[(row >> 2) - 1] : partition->functions->entry;
        row = line_pack(pc - job->program->origin, row & 3);
        memcpy((uint8_t *)rows.bytes + at, &row, sizeof row);
    }
}

struct task {
    const struct job *job;
    LLVMTargetMachineRef machine;
    struct partition *partition;
};

static rvbox_status run_task(void *argument)
{
    const struct task *task = argument;
    const struct job *job = task->job;
    struct partition *partition = task->partition;
    struct module mod = module_new(job, task->machine);
    for (size_t k = 0; k < partition->count; k++) add_function(&mod, &partition->functions[k]);
    module_finish(&mod);
    rvbox_status st = RVBOX_OK;
    char *path = job->options->partition_cache && job->options->emit == EMIT_UNIT ? cache_path(&mod) : NULL;
    if (!path || !cache_load(path, &partition->output)) {
        st = backend_compile(&mod, task->machine, &partition->output);
        if (path && !st) cache_store(path, partition->output);
    }
    free(path);
    if (!st && job->options->emit == EMIT_UNIT) bind(&mod, partition);
    arrfree(partition->osr_entries);
    partition->osr_entries = mod.osr_entries;
    module_free(&mod);
    return st;
}

static rvbox_status compile(const struct job *job, LLVMTargetMachineRef *machine, struct partition *partition)
{
    bool crashed = false;
    rvbox_status st = backend_guard(run_task, &(struct task){ job, *machine, partition }, &crashed);
    if (crashed) *machine = backend_new(job);
    return st;
}

rvbox_status partition_compile(const struct job *job, LLVMTargetMachineRef *machine,
                               struct partition *partition)
{
    if (!compile(job, machine, partition)) return RVBOX_OK;
    for (struct function *f = partition->functions; f < partition->functions + partition->count; f++) {
        struct partition alone = { .functions = f, .count = 1 };
        if (partition->count == 1 || compile(job, machine, &alone)) f->failure = strdup(rvbox_last_error());
        free(alone.output.bytes);
        arrfree(alone.osr_entries);
    }
    return compile(job, machine, partition);
}
