#include "cache/tiering.h"

#include "cache/samples.h"
#include "cache/units.h"
#include "support/quantity.h"
#include "support/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

/* Work is done once baseline code has lost as much time as the work costs. Optimised code would have won
 * about 110 µs for each sample, and these are the translator's costs in that unit. */
enum {
    INSTRUCTIONS_PER_SAMPLE = 2,
    SAMPLES_TO_START = 640,
    SURVEYED_BYTES_PER_SAMPLE = 8192,
    BYTES_PER_INSTRUCTION = 3,
};

/* A translator ends with the run, which is taken to last as long again as it has so far. */
enum { INSTRUCTIONS_PER_MS = 18, PAUSE_NS = 1000000000 };

enum { MAX_DONE = 4096, MAX_IMAGES = 1024 };

/* A file without a whole unit. It is never freed, and the job reads it without the lock: `guest` and `key`
 * never change, nor `rounds` meanwhile.
 */
struct image {
    struct elf_file guest;
    struct cache_key key;
    uint64_t bias, start,
        end; /* start == end once nothing is left to do, or another file has taken its place */
    unsigned rounds, done_count;
    struct samples samples;
    uint64_t done[MAX_DONE]; /* where the functions of the rounds so far start */
};

struct job {
    struct image *image; /* NULL while there is no job */
    struct translation translation;
    bool has_ended, is_whole;
    rvbox_unit *unit;
};

/* The lock guards all of this. It is taken before the sandbox's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_ended = PTHREAD_COND_INITIALIZER;
static struct image *images[MAX_IMAGES];
static size_t image_count;
static struct job job;
static pid_t process; /* the child of a vfork shares all of this, and must leave it alone */
static uint64_t started_ns, paused_until_ns;

static bool is_live(const struct image *image) { return image->start != image->end; }

static void note_round(struct image *image, const rvbox_unit *unit)
{
    rvbox_unit_function *functions = calloc(rvbox_unit_info_of(unit).entries + 1, sizeof *functions);
    size_t count = functions ? rvbox_unit_functions(unit, functions) : 0;
    for (size_t i = 0; i < count && image->done_count < MAX_DONE; i++)
        image->done[image->done_count++] = functions[i].address;
    free(functions);
    image->rounds++;
}

/* ---- The job ---- */

/* Of all the runs that share a cache, one at a time translates a file, so none repeats another's work. */
static void *run_job(void *unused)
{
    const struct image *image = job.image;
    int turn = samples_open(&image->key);
    rvbox_unit *unit = units_find_whole(&image->guest, &image->key);
    bool is_whole = unit || !job.translation.samples;
    bool has_turn = !unit && (!flock(turn, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK);
    if (has_turn && !is_whole) unit = units_find_round(&image->guest, &image->key, image->rounds);
    if (has_turn && !unit) unit = units_translate(&image->guest, &job.translation);
    flock(turn, LOCK_UN); /* a forked child may hold the descriptor too */
    close(turn);

    pthread_mutex_lock(&lock);
    if (!unit && has_turn && !job.translation.subprocess.cancelled) job.image->end = job.image->start;
    if (!unit) paused_until_ns = monotonic_ns() + PAUSE_NS;
    job.unit = unit;
    job.is_whole = is_whole;
    job.has_ended = true;
    pthread_cond_broadcast(&job_ended);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void finish_job(rvbox_sandbox *box)
{
    struct image *image = job.image;
    if (job.unit && is_live(image)) {
        if (!units_attach(box, job.unit, &image->guest, image->bias) || job.is_whole)
            image->end = image->start;
        else
            note_round(image, job.unit);
    }
    rvbox_unit_free(job.unit);
    job = (struct job){ 0 };
}

static const char *list_addresses(char *text, const uint64_t *addresses, size_t count)
{
    char *end = text;
    *end = 0;
    for (size_t i = 0; i < count; i++) end += sprintf(end, "%" PRIx64 ",", addresses[i]);
    return text;
}

static uint64_t code_size(const struct elf_file *guest)
{
    uint64_t size = 0;
    for (uint32_t k = 0; k < guest->elf.load_count; k++)
        if (guest->elf.load[k].perms & PERM_X) size += guest->elf.load[k].filesz;
    return size;
}

static void start_job_if_due(struct image *image)
{
    enum { WIDTH = sizeof "0123456789abcdef," };
    static char samples[SAMPLE_WINDOW * WIDTH], done[MAX_DONE * WIDTH];
    uint64_t count = image->samples.count, size = code_size(&image->guest), now = monotonic_ns();
    /* The first round waits for what it costs to start one, and each later one for twice as many samples. */
    uint64_t overhead = SAMPLES_TO_START + size / SURVEYED_BYTES_PER_SAMPLE;
    uint64_t affordable = (now - started_ns) / 1000000 * INSTRUCTIONS_PER_MS;
    if (image->rounds >= MAX_HOT_UNITS || count >> image->rounds < overhead || now < paused_until_ns ||
        affordable < 2 * overhead * INSTRUCTIONS_PER_SAMPLE)
        return;

    job = (struct job){ image, .translation.is_background = true };
    uint64_t whole = size / BYTES_PER_INSTRUCTION;
    if (count * INSTRUCTIONS_PER_SAMPLE < whole || affordable < whole) {
        uint64_t window = count < SAMPLE_WINDOW ? count : SAMPLE_WINDOW;
        job.translation.samples = list_addresses(samples, image->samples.latest, window);
        job.translation.done = list_addresses(done, image->done, image->done_count);
        /* The latest samples stand for the later half of all. */
        job.translation.worth = (count / 2 > window ? count / 2 : window) * INSTRUCTIONS_PER_SAMPLE;
        job.translation.budget = affordable;
    }
    if (!thread_start(run_job, NULL)) job.image = NULL;
}

/* ---- The guest's threads ---- */

static void on_sample(void *box, uint64_t pc)
{
    if (getpid() != process || pthread_mutex_trylock(&lock)) return;
    if (job.has_ended) finish_job(box);
    for (size_t i = 0; i < image_count; i++) {
        struct image *image = images[i];
        if (pc >= image->start && pc < image->end &&
            samples_add(&image->samples, &image->key, pc - image->bias) && !job.image)
            start_job_if_due(image);
    }
    pthread_mutex_unlock(&lock);
}

/* A file that is mapped again keeps its record. NULL if there is no room. */
static struct image *image_for(const struct elf_file *guest, const struct cache_key *key, int fd)
{
    for (size_t i = 0; i < image_count; i++)
        if (!is_live(images[i]) && images[i] != job.image &&
            !strcmp(images[i]->key.whole.text, key->whole.text))
            return images[i];
    struct image *image = image_count < MAX_IMAGES ? malloc(sizeof *image) : NULL;
    char *path = image ? strdup(guest->path) : NULL;
    const void *bytes =
        fd < 0 || !path ? guest->bytes : mmap(NULL, guest->size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (!path || bytes == MAP_FAILED) {
        free(image);
        free(path);
        return NULL;
    }
    memset(image, 0, offsetof(struct image, samples.latest));
    image->guest = *guest;
    image->guest.path = path;
    image->guest.bytes = bytes;
    image->key = *key;
    return images[image_count++] = image;
}

void tiering_add(rvbox_sandbox *box, const struct elf_file *guest, int fd, uint64_t bias)
{
    if (!process && units_have_compiler())
        process = getpid(), started_ns = monotonic_ns(), rvbox_sandbox_profile(box, on_sample, box);
    struct cache_key key = units_key(guest);
    rvbox_unit *whole = units_find_whole(guest, &key);
    if (whole) units_attach(box, whole, guest, bias);
    rvbox_unit_free(whole);
    rvbox_unit *hot[MAX_HOT_UNITS];
    uint32_t hot_count = whole ? 0 : units_find_hot(guest, &key, hot);
    for (uint32_t i = 0; i < hot_count; i++) units_attach(box, hot[i], guest, bias);

    const struct elf_segment *last = &guest->elf.load[guest->elf.load_count - 1];
    uint64_t start = guest->elf.load[0].vaddr + bias, end = last->vaddr + last->memsz + bias;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < image_count; i++)
        if (spans_overlap(start, end, images[i]->start, images[i]->end)) images[i]->end = images[i]->start;
    struct image *image = whole || !process ? NULL : image_for(guest, &key, fd);
    if (image) {
        image->bias = bias;
        image->start = start;
        image->end = end;
        image->rounds = image->done_count = 0;
    }
    for (uint32_t i = 0; i < hot_count; i++) {
        if (image) note_round(image, hot[i]);
        rvbox_unit_free(hot[i]);
    }
    pthread_mutex_unlock(&lock);
}

void tiering_interrupt(void)
{
    pthread_mutex_lock(&lock);
    paused_until_ns = monotonic_ns() + PAUSE_NS;
    subprocess_cancel(&job.translation.subprocess);
    while (job.image && !job.has_ended) pthread_cond_wait(&job_ended, &lock);
    pthread_mutex_unlock(&lock);
}

void tiering_before_fork(void) { pthread_mutex_lock(&lock); }

void tiering_after_fork(bool in_child)
{
    if (in_child) {
        job_ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
        if (!job.has_ended) job = (struct job){ 0 };
        if (process) process = getpid(), started_ns = monotonic_ns();
    }
    pthread_mutex_unlock(&lock);
}
