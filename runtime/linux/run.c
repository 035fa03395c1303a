/* Starting a process: afresh, or after a guest's execve. */
#include "abi/plan.h"
#include "core/error.h"
#include "core/file.h"
#include "linux/handover.h"
#include "linux/images.h"
#include "linux/signals.h"
#include "linux/view.h"

#include <stdio.h>
#include <sys/prctl.h>

static struct process first_process = { .run_gate = PTHREAD_MUTEX_INITIALIZER,
                                        .lock = PTHREAD_MUTEX_INITIALIZER };
static struct thread first_thread = { .process = &first_process };

static void begin(const rvbox_linux_config *config)
{
    const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
    guest.config = *config;
    first_process.place = NO_PLACE;
    first_process.own_limits =
        (struct memory_limits){ unlimited, unlimited, unlimited, .core = { 0, RLIM_INFINITY } };
    fds_init(&first_process.fds);
    current_thread = first_process.threads = &first_thread;
    first_thread.tid = gettid();
    for (size_t i = 0; i < config->resume_fd_count; i++) fcntl(config->resume_fds[i], F_SETFD, FD_CLOEXEC);
}

static rvbox_status read_program(const rvbox_linux_image *program, struct elf_program *elf)
{
    rvbox_status status = image_parse(program, elf);
    if (status || !elf->interp.filesz || view_has_sysroot()) return status;
    int fd = open(RVBOX_LINUX_DEFAULT_SYSROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? RVBOX_OK : view_mount(RVBOX_LINUX_DEFAULT_SYSROOT, "/", fd, true, true);
}

static rvbox_status start(rvbox_linux_image *program, const struct elf_program *elf, const char *execfn)
{
    rvbox_sandbox_config config = { .size = guest.config.memory_size ? guest.config.memory_size
                                                                     : PLAN_DEFAULT_SIZE,
                                    .page_size = guest.config.page_size };
    signals_init(&first_thread);
    rvbox_status status = rvbox_sandbox_new(&config, &guest.memory.box);
    if (status) return status;
    rvbox_sandbox_promise(guest.memory.box, RVBOX_ONE_THREAD | RVBOX_PASSES_SIGFPE);
    if (!(first_thread.hart = thread_new_hart(&first_thread, NULL))) return RVBOX_ERR_NOMEM;
    if ((status = images_start(&first_thread, program, elf, execfn))) return status;
    frames_map_trampoline();

    view_forget_refusals(); /* those so far came from rvbox's own look-ups */
    fds_read_limit(&first_process.fds);
    prctl(PR_SET_NAME, basename(execfn));

    if (!deadline_arm()) return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot set the deadline: %m");
    thread_run_first(&first_thread);
}

static rvbox_status mount_all(const rvbox_linux_config *config)
{
    rvbox_status status = config->sysroot ? view_mount(config->sysroot, "/", -1, true, true) : RVBOX_OK;
    for (size_t i = 0; !status && i < config->grant_count; i++)
        status = view_mount(config->grants[i].host, config->grants[i].guest, -1, config->grants[i].read_only,
                            false);
    return status ?: view_protect(config->protected_paths);
}

/* Decides where the guest finds its own program. */
static rvbox_status place_program(const rvbox_linux_config *config)
{
    static char host_path[PATH_MAX], guest_path[PATH_MAX];
    if (!realpath(config->path, host_path))
        snprintf(host_path, sizeof host_path, "/%s", basename(config->path));
    bool in_view = !guest.host && view_path_of_host(host_path, guest_path);
    view.program = in_view ? guest_path : host_path;
    view.program_is_ours = config->fd < 0 || (!guest.host && !in_view);
    struct stat about;
    if (config->fd < 0 || fstat(config->fd, &about)) return RVBOX_OK;

    guest.program_mtime = about.st_mtim;
    long error = file_new(host_result(fcntl(config->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)),
                          origin_of_gift(), view.program_is_ours ? view.program : NULL, &view.executable);
    return error ? rvbox_fail(RVBOX_ERR_SYSTEM, "cannot keep the program open: %s", strerror((int)-error))
                 : RVBOX_OK;
}

/* A program finds its files through argv[0], so a path that the view lacks gives way to one that it has. */
static const char *name_in_view(const char *path)
{
    static char guest_path[PATH_MAX];
    char folder[PATH_MAX], resolved[PATH_MAX];
    const char *name = basename(path);
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (guest.host || !realpath(folder, resolved) || !view_path_of_host(resolved, folder)) return path;
    struct file *file;
    if (!view_open(&first_process, NULL, path, O_PATH, 0, &file)) {
        file_put(file);
        return path;
    }
    int length = snprintf(guest_path, sizeof guest_path, "%s/%s", folder[1] ? folder : "", name);
    return length < PATH_MAX ? guest_path : path;
}

static const char *const *with_first(const char *const *argv, const char *first)
{
    size_t count = 1;
    while (argv[count]) count++;
    const char **copy = calloc(count + 1, sizeof *copy);
    if (!copy) return argv;
    memcpy(copy, argv, count * sizeof *copy);
    copy[0] = first;
    return copy;
}

static rvbox_status enter_working_directory(void)
{
    char cwd[PATH_MAX];
    long error = guest.host ? 0 : view_enter(&first_process, getcwd(cwd, sizeof cwd));
    return error
               ? rvbox_fail(RVBOX_ERR_SYSTEM, "cannot enter the working directory: %s", strerror((int)-error))
               : RVBOX_OK;
}

rvbox_status process_open_files(const rvbox_linux_config *config)
{
    begin(config);
    guest.host = config->host;
    fds_inherit(&first_process.fds, config->host);
    return mount_all(config) ?: place_program(config) ?: enter_working_directory();
}

rvbox_status rvbox_linux_run(const rvbox_linux_config *config)
{
    begin(config);
    guest.host = config->host;
    guest.strace = config->strace;
    guest.uses_bundle = true;
    if (config->timeout_ns) guest.deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + config->timeout_ns;
    fds_inherit(&first_process.fds, config->host);

    rvbox_linux_image program = { config->path,
                                  config->bytes,
                                  config->size,
                                  -1,
                                  config->fd < 0 ? RVBOX_LINUX_FIRST_PROGRAM : RVBOX_LINUX_NOT_BUNDLED,
                                  true,
                                  0 };
    struct elf_program elf;
    rvbox_status status;
    if ((status = mount_all(config)) || (status = read_program(&program, &elf)) ||
        (status = place_program(config)) || (status = enter_working_directory()))
        return status;

    const char *execfn = view.mount_count ? name_in_view(config->path) : config->path;
    if (execfn != config->path && config->argv[0] && !strcmp(config->argv[0], config->path))
        guest.config.argv = with_first(config->argv, execfn);
    first_thread.signals.mask = host_set_mask(UINT64_MAX);
    return start(&program, &elf, execfn);
}

rvbox_status rvbox_linux_resume(const char *token, const rvbox_linux_config *config)
{
    begin(config);
    const char *execfn;
    char *end;
    long fd = strtol(token, &end, 10);
    rvbox_status status =
        handover_read(*token && !*end && fd <= INT_MAX ? (int)fd : -1, &first_thread, &execfn);
    if (status) return status;
    fds_release_streams(&first_process.fds);

    struct stat about;
    const struct file *file = view.executable;
    const uint8_t *bytes = fstat(file->host, &about) ? NULL : file_copy_program(file->host, about.st_size);
    if (!bytes) return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot read the program: %m");
    guest.config.bytes = bytes;
    guest.config.size = about.st_size;
    guest.program_mtime = about.st_mtim;
    rvbox_linux_image program = { view.program, bytes, about.st_size, -1, file->origin.bundled, true, 0 };
    guest.uses_bundle = program.bundled == RVBOX_LINUX_FIRST_PROGRAM;
    struct elf_program elf;
    return (status = read_program(&program, &elf)) ? status : start(&program, &elf, execfn);
}
