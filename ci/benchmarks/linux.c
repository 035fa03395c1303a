/* For ci/bench-linux.
 *   linux hello | calls | library | threads COUNT */
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void call_getppid(void) { getppid(); }
static void call_lseek(void) { lseek(STDIN_FILENO, 0, SEEK_CUR); }
static void call_read(void) { read(STDIN_FILENO, (char[1]){ 0 }, 1) < 0 ? abort() : (void)0; }
static void call_clock(void) { now_ns(); }

/* Prints the time of one call, in the best of many batches. */
static void time_call(const char *name, void (*call)(void))
{
    enum { BATCHES = 200, CALLS = 1000 };
    double best = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_ns();
        for (int i = 0; i < CALLS; i++) call();
        best = fmin(best, (now_ns() - start) / CALLS);
    }
    printf("%s %.0f\n", name, best);
}

static int compare(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Nearly all of this runs in short calls between the program, libc and libm. */
static void use_library(void)
{
    enum { COUNT = 200000 };
    static char *words[COUNT];
    double sum = 0;
    for (int i = 0; i < COUNT; i++) {
        char text[32];
        snprintf(text, sizeof text, "%.6f", sin(i) * exp(i % 9));
        if (!(words[i] = strdup(text))) abort();
    }
    qsort(words, COUNT, sizeof *words, compare);
    for (int i = 0; i < COUNT; i++) {
        sum += strtod(words[i], NULL) * (double)strlen(words[i]);
        free(words[i]);
    }
    printf("%.3f\n", sum);
}

static void *churn(void *share)
{
    static _Atomic uint64_t total;
    uint64_t state = 1;
    for (long round = 0; round < (long)share; round++) {
        uint64_t *block = malloc(1000 * sizeof *block);
        if (!block) abort();
        for (int i = 0; i < 1000; i++) block[i] = state = state * 6364136223846793005 + (state >> 33) + 1;
        total += block[state % 1000];
        free(block);
    }
    return NULL;
}

static void share_work(long count)
{
    pthread_t threads[64];
    if (count < 1 || count > 64) abort();
    for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, churn, (void *)(300000 / count));
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const char *job = argc > 1 ? argv[1] : "";
    if (!strcmp(job, "hello")) puts("hello");
    if (!strcmp(job, "library")) use_library();
    if (!strcmp(job, "threads") && argc > 2) share_work(strtol(argv[2], NULL, 10));
    if (!strcmp(job, "calls")) {
        time_call("getppid", call_getppid);
        time_call("lseek", call_lseek);
        time_call("read", call_read);
        time_call("clock_gettime", call_clock);
    }
    return 0;
}
