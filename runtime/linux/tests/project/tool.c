#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

static int generate(const char *path)
{
    FILE *file = fopen(path, "w");
    return !file || fputs("int answer(void) { return 42; }\n", file) < 0 || fclose(file);
}

int main(int argc, char **argv)
{
    const char *job = argc > 1 ? argv[1] : "";
    struct utsname names;
    if (!strcmp(job, "generate")) return generate(argv[2]);
    if (!strcmp(job, "probe") && !uname(&names) && fputs(names.machine, stdout) >= 0) return 7;
    if (!strcmp(job, "environment") && getenv("GREETING")) return puts(getenv("GREETING")) < 0;
    if (!strcmp(job, "system"))
        return system("grep -q 42 generated.c") != 0; // NOLINT(bugprone-command-processor)
    if (!strcmp(job, "abort")) abort();
    return *(volatile int *)argv[argc];
}
