/* dynamic LIBRARY...      prints the linked library's answer, then that of each one, opened in turn at one
 * address dynamic crash           faults in the linked library dynamic truncate FILE   opens a library,
 * truncates it, and has it store to its own data
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int answer(int (*callback)(int));
void crash(volatile int *address);

static int twice(int value) { return 2 * value; }

/* Dropping a page that was never written changes nothing. */
static int drop_read_only_pages(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const Elf64_Phdr *each = file->dlpi_phdr; each < file->dlpi_phdr + file->dlpi_phnum; each++) {
        uintptr_t start = file->dlpi_addr + each->p_vaddr, lead = start % 4096;
        if (each->p_type == PT_LOAD && !(each->p_flags & PF_W) &&
            madvise((void *)(start - lead), lead + each->p_memsz, MADV_DONTNEED))
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "crash")) crash((int *)8);
    if (argc > 2 && !strcmp(argv[1], "truncate")) {
        void *library = dlopen(argv[2], RTLD_NOW), *variable = dlsym(library, "variable");
        typeof(crash) *store = dlsym(library, "crash");
        if (!truncate(argv[2], 0)) store(variable);
        return 1;
    }
    if (dl_iterate_phdr(drop_read_only_pages, NULL)) return 1;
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
