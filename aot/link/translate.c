/* ELF -> functions -> partitions, on all cores -> lld -> unit. */
#include "aot/link/translate.h"
#include "aot/discover/hottest.h"
#include "aot/link/link.h"
#include "aot/list.h"
#include "aot/target/backend.h"
#include "support/error.h"

#include <pthread.h>
#include <stdlib.h>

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

static rvbox_status compile_all(const struct job *job, struct partition *partitions)
{
    struct work work = { .job = job, .lock = PTHREAD_MUTEX_INITIALIZER };
    FOR_EACH (p, partitions) {
        arrput(work.waiting, p);
        work.total += p->size;
    }
    qsort(work.waiting, arrlenu(work.waiting), sizeof *work.waiting, by_size);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
    pthread_t *threads = NULL, thread;
    while (arrlen(threads) < job->options->jobs && arrlen(threads) < arrlen(partitions) &&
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

rvbox_status translate(const uint8_t *elf, size_t size, const struct translate_options *options,
                       struct buffer *out)
{
    struct program program;
    struct job job = { .options = options, .program = &program };
    rvbox_status st = program_open(elf, size, &program);
    if (st) return st;
    program.precise = options->features & RVBOX_UNIT_PRECISE;
    backend_describe(&job);
    job.functions = discover_functions(&program, options->samples, options->sample_count);
    if (options->samples) keep_hottest(job.functions, options);

    struct partition *partitions = partitions_draw(job.functions, options->emit != EMIT_UNIT);
    struct buffer linked = { 0 };
    if ((st = compile_all(&job, partitions))) goto done;
    FOR_EACH (f, job.functions)
        if (f->failure && options->left_out) options->left_out(options->user, f->entry, f->failure);
    if (options->emit != EMIT_UNIT) {
        *out = partitions->output;
        partitions->output.bytes = NULL;
    } else if (!(st = link_partitions(&job, partitions, &linked))) {
        st = unit_write(&job, partitions, linked, out);
    }
done:
    free(linked.bytes);
    FOR_EACH (p, partitions) {
        free(p->output.bytes);
        bindings_free(&p->bindings);
    }
    arrfree(partitions);
    FOR_EACH (f, job.functions) function_free(f);
    arrfree(job.functions);
    program_close(&program);
    return st;
}
