/* The contents of the files in /proc that describe the guest. */
#include "abi/page.h"
#include "isa/insn.h"
#include "linux/images.h"
#include "linux/view.h"

#include <inttypes.h>
#include <sys/param.h>

bool describe_cpus(FILE *to, const char *path)
{
    (void)path;
#define AS_NAME(name) #name,
    static const char *const extensions[] = { RV_EXTENSIONS(AS_NAME) };
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++) {
        fprintf(to, "processor\t: %ld\nhart\t\t: %ld\nisa\t\t: rv64", cpu, cpu);
        for (size_t i = 0; i < COUNT_OF(extensions); i++)
            if (!extensions[i][1] && isa_is_shown(extensions[i], current_space()->shows_vectors))
                fputs(extensions[i], to);
        for (size_t i = 0; i < COUNT_OF(extensions); i++)
            if (extensions[i][1] && isa_is_shown(extensions[i], current_space()->shows_vectors))
                fprintf(to, "_%s", extensions[i]);
        fputs("\nmmu\t\t: sv39\nuarch\t\t: rvbox\nmvendorid\t: 0x0\nmarchid\t\t: 0x0\nmimpid\t\t: 0x0\n\n",
              to);
    }
    return true;
}

/* ---- The first stack, as the guest has left it ---- */

static bool copy_out(FILE *to, uint64_t start, uint64_t end, bool stops_after_nul)
{
    for (char byte; start < end && !guest_read(start++, &byte, 1);)
        if (!fputc(byte, to) && stops_after_nul) break;
    return true;
}

bool describe_auxv(FILE *to, const char *path)
{
    (void)path;
    const struct startup_stack *stack = &current_space()->first_stack;
    return copy_out(to, stack->auxv, stack->auxv + stack->auxv_bytes, false);
}

/* A program that has overwritten the last NUL has set a title, which may go on into the environment. */
bool describe_arguments(FILE *to, const char *path)
{
    (void)path;
    const struct startup_stack *stack = &current_space()->first_stack;
    char last;
    bool is_title = !guest_read(stack->environment - 1, &last, 1) && last;
    return copy_out(to, stack->arguments, is_title ? stack->environment_end : stack->environment, is_title);
}

bool describe_environment(FILE *to, const char *path)
{
    (void)path;
    const struct startup_stack *stack = &current_space()->first_stack;
    return copy_out(to, stack->environment, stack->environment_end, false);
}

/* ---- maps and smaps. The host's own tell which file lies behind a mapping, and what is resident. ---- */

struct backing {
    uint64_t start, end, offset, inode, resident_kib;
    char device[16], path[PATH_MAX];
};

/* Reads on until `*backing` holds a host address. It is left empty if the host lists nothing there. */
static void find_backing(FILE *host, bool is_detailed, uintptr_t address, struct backing *backing)
{
    char *line = NULL; /* of any length: the guest chooses paths, and no part of one may pass for a line */
    size_t size = 0;
    while (backing->end <= address) {
        *backing = (struct backing){ .end = UINT64_MAX, .device = "00:00" };
        if (!host || getline(&line, &size, host) < 0) break;
        // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the kernel writes these.
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %15s %" SCNu64 " %4095[^\n]",
                   &backing->start, &backing->end, &backing->offset, backing->device, &backing->inode,
                   backing->path) < 2)
            backing->end = 0;
        while (is_detailed && backing->end && getline(&line, &size, host) > 0 &&
               sscanf(line, "Rss: %" SCNu64, &backing->resident_kib) < 1)
            continue;
        // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
    }
    free(line);
}

/* Where a page of an ELF file's segment came from. The host cannot tell if rvbox has copied it. */
static bool find_in_image(const rvbox_linux_image *image, uint64_t address, uint64_t *offset)
{
    struct elf_program elf;
    if (!image || elf_parse(image->bytes, image->size, &elf)) return false;
    for (uint32_t i = elf.load_count; i--;) {
        uint64_t start = image->bias + elf.load[i].vaddr;
        *offset = elf.load[i].offset + address - start;
        if (address >= align_down(start, RVBOX_PAGE_SIZE) && address < start + elf.load[i].filesz)
            return true;
    }
    return false;
}

static void write_mapping(FILE *to, rvbox_mapping mapping, const struct backing *backing)
{
    enum { NAME_COLUMN = 73 };
    const struct address_space *space = current_space();
    const rvbox_linux_image *image = images_find(mapping.address);
    char path[PATH_MAX];
    const char *name = "";
    uint64_t offset = 0, end = mapping.address + mapping.length;
    if (find_in_image(image, mapping.address, &offset)) {
        name = image->is_program ? current_process()->view->program : image->path;
    } else if (backing->inode) {
        offset = backing->offset + ((uintptr_t)guest_pointer(mapping.address) - backing->start);
        if (policy_allows(RIGHT_FILES))
            name = backing->path;
        else if (view_path_of_host(current_process()->view, backing->path, path))
            name = path;
    } else {
        offset = 0;
        if (mapping.address < space->memory.brk && end > space->memory.brk_start) name = "[heap]";
        if (mapping.flags & MEMORY_STACK) name = "[stack]";
    }
    int width = fprintf(to, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %s %" PRIu64 " ",
                        mapping.address, end, mapping.flags & RVBOX_READ ? 'r' : '-',
                        mapping.flags & RVBOX_WRITE ? 'w' : '-', mapping.flags & RVBOX_EXEC ? 'x' : '-',
                        mapping.flags & RVBOX_SHARED ? 's' : 'p', offset, backing->device, backing->inode);
    if (*name && !strchr(name, '\n')) fprintf(to, "%*s%s", MAX(NAME_COLUMN - width, 0), "", name);
    fputc('\n', to);
}

/* One mapping of the host's may be several of the guest's, which then share its resident pages. */
static void write_sizes(FILE *to, uint64_t size_kib, struct backing *backing)
{
    uint64_t resident_kib = MIN(size_kib, backing->resident_kib);
    backing->resident_kib -= resident_kib;
    fprintf(to,
            "Size:           %8" PRIu64 " kB\nKernelPageSize:        4 kB\nMMUPageSize:           4 kB\n"
            "Rss:            %8" PRIu64 " kB\n",
            size_kib, resident_kib);
}

bool describe_mappings(FILE *to, const char *path)
{
    struct address_space *space = current_space();
    bool is_detailed = !strcmp(basename(path), "smaps");
    uintptr_t base = (uintptr_t)guest_pointer(0);
    struct backing backing = { .end = 0 };
    pthread_mutex_lock(&space->lock);
    FILE *host = proc_open(proc_path("self/%s", basename(path)));
    rvbox_mapping found;
    for (uint64_t at = 0; rvbox_find_mapping(space->memory.box, at, &found);) {
        uint64_t start = MAX(at, found.address);
        find_backing(host, is_detailed, base + start, &backing);
        at = MIN(found.address + found.length, backing.end - base);
        if (start < space->memory.brk_start) at = MIN(at, space->memory.brk_start);
        if (found.flags & MEMORY_GUARD) continue;
        write_mapping(to, (rvbox_mapping){ start, at - start, found.flags }, &backing);
        if (is_detailed) write_sizes(to, (at - start) >> 10, &backing);
    }
    if (host) fclose(host);
    pthread_mutex_unlock(&space->lock);
    return true;
}

/* ---- stat, statm and status: the host's, less rvbox's own threads and address space ---- */

/* A first thread that has exited still counts. */
static uint64_t count_threads(void)
{
    struct process *process = current_process();
    uint64_t count = 1;
    pthread_mutex_lock(&process->lock);
    for (const struct thread *thread = process->threads; thread; thread = thread->next)
        count += thread->tid != getpid();
    pthread_mutex_unlock(&process->lock);
    return count;
}

static uint64_t mapped_size(void) { return memory_mapped_bytes(current_space()->memory.box); }

static FILE *open_hosts(const char *path) { return proc_open(proc_path("%s", path + strlen("/proc/"))); }

struct field {
    int number; /* as in proc(5) */
    uint64_t value;
};

/* Copies a line of words with some replaced. The fields are sorted. */
static bool copy_fields(FILE *to, const char *path, const struct field *fields, size_t count)
{
    char text[2048];
    FILE *host = open_hosts(path);
    if (!host) return false;
    text[fread(text, 1, sizeof text - 1, host)] = 0;
    fclose(host);
    /* The second field of stat is a name in parentheses, which may hold any character. */
    const char *name_end = strrchr(text, ')'), *word = name_end ?: text;
    fwrite(text, word - text, 1, to);
    for (int number = name_end ? 2 : 1; *word; number++) {
        size_t length = strcspn(word, " \n");
        if (count && fields->number == number)
            fprintf(to, "%" PRIu64, (count--, fields++)->value);
        else
            fwrite(word, length, 1, to);
        word += length;
        if (*word) fputc(*word++, to);
    }
    return true;
}

bool describe_stat(FILE *to, const char *path)
{
    const struct address_space *space = current_space();
    const struct startup_stack *stack = &space->first_stack;
    const struct field fields[] = { { 20, count_threads() },    { 23, mapped_size() },
                                    { 28, stack->sp },          { 47, space->memory.brk_start },
                                    { 48, stack->arguments },   { 49, stack->environment },
                                    { 50, stack->environment }, { 51, stack->environment_end } };
    return copy_fields(to, path, fields, COUNT_OF(fields));
}

bool describe_statm(FILE *to, const char *path)
{
    return copy_fields(to, path, &(struct field){ 1, mapped_size() / RVBOX_PAGE_SIZE }, 1);
}

bool describe_status(FILE *to, const char *path)
{
    FILE *host = open_hosts(path);
    if (!host) return false;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, host) > 0;)
        if (!strncmp(line, "Threads:", strlen("Threads:")))
            fprintf(to, "Threads:\t%" PRIu64 "\n", count_threads());
        else if (!strncmp(line, "VmSize:", strlen("VmSize:")))
            fprintf(to, "VmSize:\t%8" PRIu64 " kB\n", mapped_size() >> 10);
        else
            fputs(line, to);
    free(line);
    fclose(host);
    return true;
}
