/* The main of a batch of test programs: runs the one that its argument names. cases.s holds the table. */
#include <string.h>

extern const struct batch_case {
    const char *name;
    int (*main)(int argc, char **argv);
} batch_cases[];

int main(int argc, char **argv)
{
    for (const struct batch_case *each = batch_cases; argc > 1 && each->name; each++)
        if (!strcmp(each->name, argv[1])) return each->main(argc - 1, argv + 1);
    return 2;
}
