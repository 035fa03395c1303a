/* ELF -> functions -> partitions, on all cores -> lld -> unit -> the verifier. */
#include "aot/link/translate.h"
#include "aot/link/link.h"
#include "aot/list.h"
#include "aot/target/backend.h"
#include "support/error.h"
#include "verify/verify.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { WORKER_STACK_SIZE = 256 << 20 }; /* LLVM recurses along a function */

struct work {
    const struct job *job;
    pthread_mutex_t lock;
    struct partition **waiting; /* the largest last */
    uint64_t done, total;
    rvbox_status status;
    char *error;
};

static void *worker(void *argument)
{
    struct work *work = argument;
    LLVMTargetMachineRef machine = backend_new(work->job);
    pthread_mutex_lock(&work->lock);
    while (!work->status && arrlen(work->waiting)) {
        struct partition *partition = arrpop(work->waiting);
        pthread_mutex_unlock(&work->lock);
        rvbox_status st = partition_compile(work->job, &machine, partition);
        pthread_mutex_lock(&work->lock);
        if (st && !work->status) {
            work->status = st;
            work->error = strdup(rvbox_last_error());
        }
        work->done += partition->size;
        if (work->job->options->progress) work->job->options->progress(work->done, work->total);
    }
    pthread_mutex_unlock(&work->lock);
    LLVMDisposeTargetMachine(machine);
    return NULL;
}

static int by_size(const void *a, const void *b)
{
    uint64_t x = (*(struct partition *const *)a)->size, y = (*(struct partition *const *)b)->size;
    return (x > y) - (x < y);
}

/* Compiles those that have no output. */
static rvbox_status compile_all(const struct job *job, struct partition *partitions)
{
    struct work work = { .job = job, .lock = PTHREAD_MUTEX_INITIALIZER };
    FOR_EACH (p, partitions) {
        if (p->output.bytes) continue;
        arrput(work.waiting, p);
        work.total += p->size;
    }
    if (!work.waiting) return RVBOX_OK;
    qsort(work.waiting, arrlenu(work.waiting), sizeof *work.waiting, by_size);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
    ptrdiff_t count = arrlen(work.waiting);
    pthread_t *threads = NULL, thread;
    while (arrlen(threads) < job->options->jobs && arrlen(threads) < count &&
           !pthread_create(&thread, &attributes, worker, &work))
        arrput(threads, thread);
    if (!threads) worker(&work);
    FOR_EACH (t, threads) pthread_join(*t, NULL);
    pthread_attr_destroy(&attributes);
    if (work.status) rvbox_fail(work.status, "%s", work.error);
    free(work.error);
    arrfree(threads);
    arrfree(work.waiting);
    return work.status;
}

/* Gives each function that the verifier refuses a failure, and takes away its partition's output. */
static rvbox_status leave_out_refused(const struct job *job, struct partition *partitions, struct buffer unit,
                                      bool *is_verified)
{
    struct verify_code code;
    struct verify_scratch scratch = { 0 };
    rvbox_status st = verify_tables(unit.bytes, unit.size, &code);
    *is_verified = true;
    for (uint32_t k = 0; !st && k < code.function_count; k++) {
        if (!(st = verify_function(&code, k, &scratch))) continue;
        struct function *f = function_at(job->functions, job->program->origin + code.functions[k].guest);
        if (st != RVBOX_ERR_FORMAT || f->failure) break;
        f->failure = strdup(rvbox_last_error());
        FOR_EACH (p, partitions) {
            if (f < p->functions || f >= p->functions + p->count) continue;
            free(p->output.bytes);
            p->output.bytes = NULL;
        }
        *is_verified = false;
        st = RVBOX_OK;
    }
    free(scratch.memory);
    return st;
}

static rvbox_status make_unit(const struct job *job, struct partition *partitions, struct buffer *out)
{
    for (;;) {
        struct buffer linked = { 0 }, unit = { 0 };
        bool is_verified = false;
        rvbox_status st = compile_all(job, partitions) ?: link_partitions(job, partitions, &linked) ?: unit_write(job, partitions, linked, &unit) ?: leave_out_refused(job, partitions, unit, &is_verified);
        free(linked.bytes);
        if (!st && is_verified) return *out = unit, RVBOX_OK;
        free(unit.bytes);
        if (st) return st;
    }
}

rvbox_status translate(const uint8_t *elf, size_t size, const struct translate_options *options,
                       struct buffer *out)
{
    struct program program;
    struct job job = { .options = options, .program = &program };
    rvbox_status st = program_open(elf, size, &program);
    if (st) return st;
    program.precise = options->features & RVBOX_UNIT_PRECISE;
    backend_describe(&job);
    job.functions = discover_functions(&program, options->samples);
    if (options->samples) keep_hottest(job.functions, options);

    struct partition *partitions = partitions_draw(job.functions, options->emit != EMIT_UNIT);
    if (options->emit == EMIT_UNIT) {
        st = make_unit(&job, partitions, out);
    } else if (!(st = compile_all(&job, partitions))) {
        *out = partitions->output;
        partitions->output.bytes = NULL;
    }
    FOR_EACH (f, job.functions)
        if (!st && f->failure && options->left_out) options->left_out(options->user, f->entry, f->failure);
    FOR_EACH (p, partitions) {
        free(p->output.bytes);
        arrfree(p->osr_entries);
    }
    arrfree(partitions);
    FOR_EACH (f, job.functions) function_free(f);
    arrfree(job.functions);
    program_close(&program);
    return st;
}
