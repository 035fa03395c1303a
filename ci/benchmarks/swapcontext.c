/* Switches between two stacks. Each switch also makes a system call for the signal mask. */
#include <stdio.h>
#include <ucontext.h>

static ucontext_t consumer, producer;
static long item;

static void produce(void)
{
    for (;; item++) swapcontext(&producer, &consumer);
}

int main(void)
{
    static char stack[64 << 10];
    getcontext(&producer);
    producer.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&producer, produce, 0);
    long sum = 0;
    for (int i = 0; i < 500000; i++) {
        swapcontext(&consumer, &producer);
        sum += item;
    }
    printf("%ld\n", sum);
}
