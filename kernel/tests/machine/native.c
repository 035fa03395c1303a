/* What the SDK's manual promises a native program. With an argument, it claims to have died of SIGSTOP. */
#include "kernel/user/launch.h"
#include "kernel/user/user.h"

enum { LINUX_SIGSTOP = 19 };

static volatile int constructed;

__attribute__((constructor)) static void construct(void) { constructed++; }

int main(int argc, char **argv)
{
    if (argc > 1) process_exit(STATUS_SIGNAL + LINUX_SIGSTOP);
    print("constructed %d; %llx %zu %s\n", constructed, 1ULL << 40, sizeof(int), argv[argc + 1]);
    return 0;
}
