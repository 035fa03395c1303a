/* A plugin that is linked in many ways. */
#include "rvbox_guest.h"

long base = 40;
static long *volatile pointer = &base;

long plain(long a);
__attribute__((noinline)) long plain(long a) { return *pointer + a; }

#ifdef UNDEFINED
long missing(long a);
#define plain missing
#endif

#ifdef IFUNC
static long (*choose(void))(long) { return plain; }
long chosen(long a) __attribute__((ifunc("choose")));
#define plain chosen
#endif

static long marked(long a) { return plain(a) + (rvbox_memory_size() > 0); }
RVBOX_EXPORT(marked);

static double second(double a, double b) { return (void)a, b; }
RVBOX_EXPORT(second);

#ifdef HOSTED
int main(void) { return 0; }
#endif

/* Gives its own address. */
__asm__(".pushsection .text\n.globl locate\n.type locate, @function\nlocate: auipc a0, 0\nret\n.size locate, "
        "8\n.popsection");
