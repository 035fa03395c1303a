/* dynamic LIBRARY...   prints the linked library's answer, then that of each one, opened in turn at one
 * address dynamic crash        faults in the linked library */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int answer(int (*callback)(int));
void crash(volatile int *address);

static int twice(int value) { return 2 * value; }

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "crash")) crash((int *)8);
    printf("%d", answer(twice));
    typeof(answer) *first = NULL;
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        typeof(answer) *opened = library ? dlsym(library, "answer") : NULL;
        if (!first) first = opened;
        if (!opened || opened != first)
            return fprintf(stderr, "%s: %s\n", argv[i], opened ? "moved" : dlerror()) > 0;
        printf(" %d", opened(twice));
        dlclose(library);
    }
    return 0;
}
