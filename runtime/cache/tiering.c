#include "cache/tiering.h"

#include "cache/units.h"
#include "support/message.h"
#include "support/programs.h"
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

#define MS UINT64_C(1000000)

enum {
    TICK_NS = MS / 2,
    IDLE_TICK_NS = 64 * MS, /* the tick grows to this while the interpreter is not found running */
    MISSES_PER_DOUBLING = 64,
    HOT_SAMPLES = 40, /* start a round; a program that ends sooner never pays for a translator */
    WHOLE_AFTER_NS = 200 * MS,
    PAUSE_NS = 1000 * MS,
    WINDOW = 1024, /* a round goes by this many of the latest samples */
    MAX_DONE = 4096,
    MAX_IMAGES = 1024,
};

/* A file without a whole unit. It is never freed, so jobs may read its first two fields without the lock. */
struct image {
    struct elf_file guest;
    struct cache_key key;
    uint64_t bias, start, end; /* start == end once it is native, or another file has taken its place */
    uint64_t heat;             /* samples, ever */
    uint64_t next_round_heat;
    unsigned rounds, empty_rounds, done_count;
    bool has_failed;
    uint64_t samples[WINDOW]; /* a ring of link addresses */
    uint64_t done[MAX_DONE];  /* where the functions of the rounds so far start */
};

struct job {
    struct image *image; /* NULL while there is no such job */
    bool is_hot;         /* the image had a round when the job began */
    struct translation translation;
};

/* The lock guards all of this. It is taken before the sandbox's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_ended = PTHREAD_COND_INITIALIZER;
static rvbox_sandbox *box;
static struct image *images[MAX_IMAGES];
static size_t image_count;
static struct job hot_job, whole_job;
static bool is_watching;
/* The share of recent ticks spent in the interpreter. While it is high, translation takes every core. */
static double interpreted_share;
static uint64_t hot_after_ns, whole_after_ns;

static bool is_live(const struct image *image) { return image->start != image->end; }

/* ---- Jobs ---- */

/* A round that finds nothing new shows code that no round will help, so the next one needs more samples. */
static void note_round(struct image *image, const rvbox_unit *unit)
{
    rvbox_unit_function *functions = calloc(rvbox_unit_info_of(unit).entries + 1, sizeof *functions);
    size_t count = functions ? rvbox_unit_functions(unit, functions) : 0;
    for (size_t i = 0; i < count && image->done_count < MAX_DONE; i++)
        image->done[image->done_count++] = functions[i].address;
    free(functions);
    image->rounds++;
    image->empty_rounds += !count;
    image->next_round_heat = image->heat + ((uint64_t)HOT_SAMPLES / 2 << image->empty_rounds);
}

static void end_job(struct job *job, rvbox_unit *unit, bool is_whole, bool has_failed)
{
    pthread_mutex_lock(&lock);
    struct image *image = job->image;
    if (unit && is_live(image)) {
        has_failed = !units_attach(box, unit, &image->guest, image->bias);
        if (is_whole)
            image->end = image->start;
        else
            note_round(image, unit);
    }
    if (is_whole && unit && hot_job.image == image && job != &hot_job)
        subprocess_cancel(&hot_job.translation.subprocess);
    image->has_failed |= has_failed && !job->translation.subprocess.cancelled;
    job->image = NULL;
    pthread_cond_broadcast(&job_ended);
    pthread_mutex_unlock(&lock);
    rvbox_unit_free(unit);
}

/* Whether to translate the whole file now. Of all the runs that share a cache, only the one that locks its
 * folder, left open in `*folder`, does so. With no cache to keep the result, only a hot file is worth it. */
static bool take_turn(const struct job *job, int *folder)
{
    *folder = units_open_cache(true);
    if (*folder < 0 || faccessat(*folder, ".", W_OK, 0)) return job->is_hot;
    return !flock(*folder, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    const struct image *image = job->image;
    int folder = -1;
    rvbox_unit *unit = units_find_whole(&image->guest, &image->key); /* another run may have made it */
    bool is_whole = unit || job == &whole_job;
    bool translates = !unit && (job == &hot_job || take_turn(job, &folder));
    if (translates) unit = units_translate(&image->guest, &job->translation);
    flock(folder, LOCK_UN); /* a forked child may hold the descriptor too */
    close(folder);
    end_job(job, unit, is_whole, translates && !unit);
    return NULL;
}

static void start_job(struct job *job, struct image *image, const char *samples, const char *done)
{
    job->translation = (struct translation){ .samples = samples,
                                             .done = done,
                                             .is_quiet = true,
                                             .spares_a_core = !samples || interpreted_share < 0.5 };
    job->is_hot = image->rounds;
    job->image = image;
    if (!thread_start(run_job, job)) job->image = NULL;
}

static const char *list_addresses(char *text, const uint64_t *addresses, size_t count)
{
    char *end = text;
    *end = 0;
    for (size_t i = 0; i < count; i++) end += sprintf(end, "%" PRIx64 ",", addresses[i]);
    return text;
}

static void start_round(struct image *image)
{
    enum { WIDTH = sizeof "0123456789abcdef," };
    static char samples[WINDOW * WIDTH], done[MAX_DONE * WIDTH];
    start_job(&hot_job, image,
              list_addresses(samples, image->samples, image->heat < WINDOW ? image->heat : WINDOW),
              list_addresses(done, image->done, image->done_count));
}

/* ---- The sampling thread ---- */

static bool take_samples(void)
{
    uint64_t pcs[64];
    bool found = false;
    for (size_t k = rvbox_sandbox_sample(box, pcs, sizeof pcs / sizeof *pcs); k--;) {
        for (size_t i = 0; i < image_count; i++) {
            struct image *image = images[i];
            if (pcs[k] < image->start || pcs[k] >= image->end) continue;
            image->samples[image->heat++ % WINDOW] = pcs[k] - image->bias;
            found = true;
        }
    }
    return found;
}

static bool is_hotter(const struct image *a, const struct image *b)
{
    return !a->rounds != !b->rounds ? a->rounds : a->heat > b->heat;
}

/* Returns false when no file is left to translate. */
static bool schedule(void)
{
    struct image *hottest = NULL, *due = NULL;
    for (size_t i = 0; i < image_count; i++) {
        struct image *image = images[i];
        if (!is_live(image) || image->has_failed) continue;
        if (!hottest || is_hotter(image, hottest)) hottest = image;
        if (image->rounds < MAX_HOT_UNITS && image->heat >= image->next_round_heat &&
            (!due || image->heat - image->next_round_heat > due->heat - due->next_round_heat))
            due = image;
    }
    uint64_t now = monotonic_ns();
    if (hot_job.image || now < hot_after_ns) return hottest;
    if (due) {
        start_round(due);
    } else if (hottest && !whole_job.image && now >= whole_after_ns) {
        whole_after_ns = now + WHOLE_AFTER_NS;
        start_job(&whole_job, hottest, NULL, NULL);
    }
    return hottest;
}

/* With no translator, all that is left is to say why a long run is slow. */
static bool warn_if_slow(void)
{
    uint64_t heat = 0;
    for (size_t i = 0; i < image_count; i++) heat += images[i]->heat;
    if (heat < PAUSE_NS / TICK_NS) return true;
    say("the guest is interpreted, which is slow, since " COMPILER_NAME
        " is missing; install rvbox-compiler");
    for (size_t i = 0; i < image_count; i++) images[i]->end = images[i]->start;
    return false;
}

static void *watch(void *unused)
{
    bool going_on = true;
    for (long tick = TICK_NS, misses = 0; going_on;) {
        nanosleep(&(struct timespec){ .tv_nsec = tick }, NULL);
        pthread_mutex_lock(&lock);
        misses = take_samples() ? 0 : misses + 1;
        interpreted_share += (!misses - interpreted_share) / HOT_SAMPLES;
        is_watching = going_on = units_have_compiler() ? schedule() : warn_if_slow();
        pthread_mutex_unlock(&lock);
        if (!misses) tick = TICK_NS;
        if (misses && misses % MISSES_PER_DOUBLING == 0 && tick < IDLE_TICK_NS) tick *= 2;
    }
    return unused;
}

static void start_watching(void)
{
    if (is_watching) return;
    whole_after_ns = monotonic_ns() + WHOLE_AFTER_NS;
    is_watching = thread_start(watch, NULL);
}

/* ---- The guest's threads ---- */

/* A file that is mapped again keeps its record. NULL if there is no room. */
static struct image *image_for(const struct elf_file *guest, const struct cache_key *key, int fd)
{
    for (size_t i = 0; i < image_count; i++)
        if (!is_live(images[i]) && !strcmp(images[i]->key.whole.text, key->whole.text)) return images[i];
    struct image *image = image_count < MAX_IMAGES ? malloc(sizeof *image) : NULL;
    char *path = image ? strdup(guest->path) : NULL;
    const void *bytes =
        fd < 0 || !path ? guest->bytes : mmap(NULL, guest->size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (!path || bytes == MAP_FAILED) {
        free(image);
        free(path);
        return NULL;
    }
    memset(image, 0, offsetof(struct image, samples));
    image->guest = *guest;
    image->guest.path = path;
    image->guest.bytes = bytes;
    image->key = *key;
    return images[image_count++] = image;
}

void tiering_add(rvbox_sandbox *sandbox, const struct elf_file *guest, int fd, uint64_t bias)
{
    struct cache_key key = units_key(guest);
    rvbox_unit *whole = units_find_whole(guest, &key);
    if (whole) units_attach(sandbox, whole, guest, bias);
    rvbox_unit_free(whole);
    rvbox_unit *hot[MAX_HOT_UNITS];
    uint32_t hot_count = whole ? 0 : units_find_hot(guest, &key, hot);
    for (uint32_t i = 0; i < hot_count; i++) units_attach(sandbox, hot[i], guest, bias);

    const struct elf_segment *last = &guest->elf.load[guest->elf.load_count - 1];
    uint64_t start = guest->elf.load[0].vaddr + bias, end = last->vaddr + last->memsz + bias;
    pthread_mutex_lock(&lock);
    box = sandbox;
    for (size_t i = 0; i < image_count; i++)
        if (spans_overlap(start, end, images[i]->start, images[i]->end)) images[i]->end = images[i]->start;
    struct image *image = whole ? NULL : image_for(guest, &key, fd);
    if (image) {
        image->bias = bias;
        image->start = start;
        image->end = end;
        image->rounds = image->done_count = 0;
        image->next_round_heat = image->heat + HOT_SAMPLES;
        start_watching();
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
    hot_after_ns = UINT64_MAX;
    subprocess_cancel(&hot_job.translation.subprocess);
    subprocess_cancel(&whole_job.translation.subprocess);
    while (hot_job.image || whole_job.image) pthread_cond_wait(&job_ended, &lock);
    hot_after_ns = monotonic_ns() + PAUSE_NS;
    pthread_mutex_unlock(&lock);
}

void tiering_before_fork(void) { pthread_mutex_lock(&lock); }

void tiering_after_fork(bool in_child)
{
    if (in_child) {
        job_ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
        hot_job.image = whole_job.image = NULL;
        hot_job.translation = whole_job.translation = (struct translation){ 0 };
        hot_after_ns = 0;
        for (size_t i = 0; i < image_count; i++) images[i]->next_round_heat = images[i]->heat + HOT_SAMPLES;
        bool was_watching = is_watching;
        is_watching = false;
        if (was_watching) start_watching();
    }
    pthread_mutex_unlock(&lock);
}
