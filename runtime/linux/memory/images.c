#include "linux/images.h"

#include "core/load.h"
#include "elf/file.h"
#include "linux/family.h"
#include "linux/signals.h"
#include "linux/view.h"
#include "support/error.h"
#include "support/text.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>

struct loaded_image {
    rvbox_linux_image image;
    uint64_t start, end;
    bool owns_bytes;
    struct loaded_image *next;
    char path[];
};

pthread_mutex_t images_hook_lock = PTHREAD_MUTEX_INITIALIZER;

bool image_map_file(rvbox_linux_image *image)
{
    struct stat info;
    if (fstat(image->fd, &info)) return false;
    image->size = (size_t)info.st_size;
    image->bytes = image->size ? mmap(NULL, image->size, PROT_READ, MAP_PRIVATE, image->fd, 0) : "";
    return image->bytes != MAP_FAILED;
}

void image_unmap_file(const rvbox_linux_image *image)
{
    if (image->size) munmap((void *)image->bytes, image->size);
}

const rvbox_linux_image *images_find(uint64_t address)
{
    for (const struct loaded_image *loaded = current_space()->images; loaded; loaded = loaded->next)
        if (address >= loaded->start && address < loaded->end) return &loaded->image;
    return NULL;
}

static void remember(const rvbox_linux_image *image, const struct elf_program *elf, bool owns_bytes)
{
    const struct elf_segment *last = &elf->load[elf->load_count - 1];
    size_t path_size = strlen(image->path) + 1;
    struct loaded_image *added = malloc(sizeof *added + path_size);
    if (!added) return;
    *added = (struct loaded_image){ *image, align_down(image->bias + elf->load[0].vaddr, RVBOX_PAGE_SIZE),
                                    image->bias + last->vaddr + last->memsz, owns_bytes, NULL };
    added->image.path = memcpy(added->path, image->path, path_size);
    added->image.fd = -1;

    pthread_mutex_lock(&current_space()->lock);
    for (struct loaded_image **link = &current_space()->images, *old; (old = *link);) {
        if (!spans_overlap(old->start, old->end, added->start, added->end)) {
            link = &old->next;
            continue;
        }
        *link = old->next;
        if (old->owns_bytes) image_unmap_file(&old->image);
        free(old);
    }
    added->next = current_space()->images;
    current_space()->images = added;
    pthread_mutex_unlock(&current_space()->lock);
}

static void announce(struct process *process, const rvbox_linux_image *image, const struct elf_program *elf,
                     bool owns_bytes)
{
    const rvbox_linux_hooks *hooks = &process->config->hooks;
    if (process->is_vfork_child) return;
    pthread_mutex_lock(&images_hook_lock);
    remember(image, elf, owns_bytes);
    if (hooks->code_mapped) hooks->code_mapped(process->space->memory.box, image);
    pthread_mutex_unlock(&images_hook_lock);
    signals_reclaim(process);
}

/* Points an image at the bundle's bytes, or else at a mapping of its file. */
static bool find_bytes(rvbox_linux_image *image)
{
    if (image->bundled < 0 || (size_t)image->bundled >= current_process()->config->bundle_count)
        return image_map_file(image);
    image->bytes = current_process()->config->bundle[image->bundled].bytes;
    image->size = current_process()->config->bundle[image->bundled].size;
    return true;
}

void images_add_library(struct process *process, struct file *file)
{
    char path[PATH_MAX] = "";
    view_path_of(process->view, file, path);
    rvbox_linux_image image = { .path = path, .fd = file->host, .bundled = file->origin.bundled };
    file->holds_code = false;
    if (!find_bytes(&image)) return;

    struct elf_program elf;
    bool parsed = !image_parse(&image, &elf);
    if (!parsed && !elf_parse(image.bytes, image.size, &elf) && elf.is_64bit) /* it would run wrongly */
        process_end((rvbox_linux_result){ .end = RVBOX_LINUX_REFUSED });
    for (uint32_t i = 0; parsed && i < elf.load_count; i++) {
        const struct elf_segment *segment = &elf.load[i];
        if (!(segment->perms & PERM_X) || align_down(segment->offset, RVBOX_PAGE_SIZE) != file->code_offset)
            continue;
        image.bias = file->code_address - align_down(segment->vaddr, RVBOX_PAGE_SIZE);
        announce(process, &image, &elf, image.bundled < 0);
        return;
    }
    if (image.bundled < 0) image_unmap_file(&image);
}

static int bundled_index(const char *path)
{
    const rvbox_linux_config *config = current_process()->config;
    for (size_t i = 0; current_process()->view->uses_bundle && i < config->bundle_count; i++)
        if (!strcmp(config->bundle[i].name, basename(path))) return (int)i;
    return RVBOX_LINUX_NOT_BUNDLED;
}

long images_open_bundled(const char *path, struct file **out)
{
    int index = bundled_index(path);
    if (index < 0) return NOT_SYNTHETIC;
    return procfs_file_of_bytes(current_process()->config->bundle[index].bytes,
                                current_process()->config->bundle[index].size, index, path, out);
}

/* ---- Starting a program ---- */

static rvbox_status fail_on(const char *path, const char *cause)
{
    char shown[256];
    return rvbox_fail(RVBOX_ERR_FORMAT, "%s: %s", text_escape(shown, sizeof shown, path), cause);
}

rvbox_status image_parse(const rvbox_linux_image *image, struct elf_program *elf)
{
    struct elf_file file = { image->path, image->bytes, image->size, .elf = { 0 } };
    const char *cause = elf_open(&file) ?: elf_check_isa_here(&file) ? rvbox_last_error() : NULL;
    *elf = file.elf;
    return cause ? fail_on(image->path, cause) : RVBOX_OK;
}

struct linker_path image_linker(const rvbox_linux_image *program, const struct elf_program *elf)
{
    struct linker_path path;
    snprintf(path.text, sizeof path.text, "%.*s", (int)elf->interp.filesz,
             (const char *)program->bytes + elf->interp.offset);
    return path;
}

/* The first program's stack is --stack, or in a sandbox the planner's default, and sets RLIMIT_STACK. Any
 * other goes by that limit, as on Linux. */
static bool stack_follows_limit(const struct process *process)
{
    return process->has_executed || (!process->config->stack_size && policy_allows(RIGHT_PRIVILEGES));
}

static uint64_t stack_size(struct process *process, uint64_t memory_size)
{
    uint64_t given = process->config->stack_size, limit = family_limits(process)->stack.rlim_cur;
    return stack_follows_limit(process) ? MIN(limit, MAX(given, memory_size / 4)) : given;
}

static rvbox_status plan_sandbox(const struct elf_file *program, struct plan *plan)
{
    const rvbox_sandbox_config *box = rvbox_sandbox_config_of(current_space()->memory.box);
    struct plan_params params = { box->page_size, box->size, stack_size(current_process(), box->size),
                                  .guard_size = plan_process_guard(box->size) };
    rvbox_status status = elf_plan(program, &params, plan);
    if (status == RVBOX_ERR_LIMIT) rvbox_fail(status, "%s; raise --memory", rvbox_last_error());
    return status ? fail_on(program->path, rvbox_last_error()) : RVBOX_OK;
}

static rvbox_status map_stack(const struct elf_program *elf, const struct plan *plan)
{
    uint32_t perms = RVBOX_READ | RVBOX_WRITE | (elf->wants_exec_stack ? RVBOX_EXEC : 0);
    rvbox_mapping guard = { plan->guard_start, plan->stack_bottom - plan->guard_start, MEMORY_GUARD };
    rvbox_mapping stack = { plan->stack_bottom, plan->stack_top - plan->stack_bottom, perms | MEMORY_STACK };
    current_space()->guard_start = plan->guard_start;
    current_space()->stack_bottom = plan->stack_bottom;
    struct rlimit *limit = &family_limits(current_process())->stack;
    if (!stack_follows_limit(current_process()))
        *limit = (struct rlimit){ stack.length, MAX(stack.length, limit->rlim_max) };
    rvbox_sandbox *box = current_space()->memory.box;
    return rvbox_map(box, &guard, RVBOX_AT, -1, 0) ?: rvbox_map(box, &stack, RVBOX_AT, -1, 0);
}

/* The dynamic linker goes at the top of the heap, where its libraries follow. */
static rvbox_status load_linker_image(struct process *process, rvbox_linux_image *image,
                                      const struct plan *plan, struct plan_image *placed)
{
    struct elf_program elf;
    rvbox_status status = image_parse(image, &elf);
    if (status) return status;
    uint64_t page = rvbox_sandbox_config_of(process->space->memory.box)->page_size;
    enum plan_error error = plan_place_image(&elf, page, page, placed);
    /* The first placement, at the lowest address, measures the size with the padding for its alignment. */
    if (!error && placed->end > plan->heap_end - plan->heap_start) error = PLAN_ERR_NO_ROOM;
    if (!error) error = plan_place_image(&elf, page, plan->heap_end - placed->end, placed);
    if (error)
        return fail_on(image->path,
                       error == PLAN_ERR_NO_ROOM ? "no room for it; raise --memory" : plan_error_text(error));
    if ((status = rvbox_sandbox_load(process->space->memory.box, image->bytes, image->fd, &elf, placed)))
        return status;
    process->space->linker_start = placed->start;
    process->space->linker_end = placed->end;
    image->bias = placed->bias;
    announce(process, image, &elf, false);
    return RVBOX_OK;
}

static rvbox_status load_linker(struct process *process, const char *path, const struct plan *plan,
                                struct plan_image *placed)
{
    rvbox_linux_image image = { .path = path, .fd = -1, .bundled = bundled_index(path) };
    struct file *file = NULL;
    long error = image.bundled < 0 ? HOST_RESTART : 0;
    while (error == HOST_RESTART) {
        current_thread->attention = 0; /* thread_run() delivers the signals that arrive while loading */
        error = view_open(process, NULL, path, O_RDONLY | O_NONBLOCK, &file);
    }
    if (file) image.fd = file->host;
    if (!error && !find_bytes(&image)) error = -errno;
    char shown[256];
    rvbox_status status =
        !error ? load_linker_image(process, &image, plan, placed)
               : rvbox_fail(RVBOX_ERR_SYSTEM,
                            "cannot open the dynamic linker %s: %s; name its root with --sysroot",
                            text_escape(shown, sizeof shown, path), strerror((int)-error));
    file_put(file);
    return status;
}

rvbox_status images_start(struct thread *thread, rvbox_linux_image *program, const struct elf_program *elf,
                          const char *execfn)
{
    struct process *process = thread->process;
    struct address_space *space = process->space;
    struct plan plan;
    rvbox_status status;
    if ((status = plan_sandbox(&(struct elf_file){ program->path, .elf = *elf }, &plan)) ||
        (status = map_stack(elf, &plan)) ||
        (status = rvbox_sandbox_load(space->memory.box, program->bytes, program->fd, elf, &plan.image)))
        return status;
    space->memory.brk_start = space->memory.brk = plan.heap_start;
    program->bias = plan.image.bias;
    announce(process, program, elf, false);

    struct plan_image linker = { .entry = plan.image.entry };
    if (elf->interp.filesz) {
        if ((status = load_linker(process, image_linker(program, elf).text, &plan, &linker))) return status;
    } else if (elf->is_dyn && elf->dynamic.filesz) {
        /* It may be the dynamic linker itself, run by name. */
        space->linker_start = plan.image.start;
        space->linker_end = plan.image.end;
    }

    rvbox_cpu *cpu = rvbox_hart_cpu(thread->hart);
    cpu->pc = linker.entry;
    rvbox_vectors vectors;
    rvbox_hart_vectors(thread->hart, &vectors);
    unsigned long vlen =
        elf_least_vlen(&(struct elf_file){ program->path, program->bytes, program->size, *elf });
    if (vlen > 8 * vectors.vlenb)
        return rvbox_fail(RVBOX_ERR_FORMAT, "the program is built for longer vectors; give --vlen %lu", vlen);
    space->shows_vectors = vlen >= RVBOX_MIN_VLEN;
    struct startup startup = { .hwcap = space->shows_vectors << ('v' - 'a'),
                               .least_signal_stack =
                                   sizeof(struct guest_signal_frame) + vector_record_size(vectors.vlenb) + 16,
                               .argv = process->config->argv,
                               .envp = process->config->envp,
                               .execfn = execfn,
                               .base = linker.bias,
                               .uid = getuid(),
                               .euid = geteuid(),
                               .gid = getgid(),
                               .egid = getegid(),
                               .is_secure = getauxval(AT_SECURE) };
    if (process->policy->poses_as_root) startup.uid = startup.euid = startup.gid = startup.egid = 0;
    status = load_stack(space->memory.box, elf, &plan, plan.stack_top - plan.stack_bottom, startup,
                        &space->first_stack);
    cpu->x[RVBOX_SP] = space->first_stack.sp;
    return status == RVBOX_ERR_LIMIT ? rvbox_fail(status, "%s; raise --stack", rvbox_last_error()) : status;
}
