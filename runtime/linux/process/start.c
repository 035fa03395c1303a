/* Starting a process: afresh, or after a guest's execve. */
#include "elf/file.h"
#include "linux/exec_state.h"
#include "linux/images.h"
#include "linux/signals.h"
#include "linux/view.h"
#include "support/error.h"

#include <sys/prctl.h>

/* Linux allows a process 65,530 by default. The rest are for rvbox's own memory. */
enum { MAX_MAPPINGS = 64000 };

static rvbox_linux_config first_config;
static struct policy first_policy;
static struct address_space first_space = { .lock = PTHREAD_MUTEX_INITIALIZER };
static struct view first_view;
static struct process first_process = { &first_config,
                                        &first_policy,
                                        &first_space,
                                        &first_view,
                                        .proc = AT_FDCWD,
                                        .fds.lock = PTHREAD_MUTEX_INITIALIZER,
                                        .place = NO_PLACE,
                                        .run_gate = PTHREAD_MUTEX_INITIALIZER,
                                        .lock = PTHREAD_MUTEX_INITIALIZER };
static struct thread first_thread = { .process = &first_process };

static void begin(const rvbox_linux_config *config)
{
    first_config = *config;
    first_policy.rights = config->root ? ALL_RIGHTS & ~RIGHT_FILES : config->host ? ALL_RIGHTS : 0;
    first_policy.poses_as_root = config->root && geteuid();
    current_thread = first_process.threads = &first_thread;
    first_thread.tid = gettid();
    if (config->resume_fd) fcntl(config->resume_fd, F_SETFD, FD_CLOEXEC);
}

static rvbox_status read_program(const rvbox_linux_image *program, struct elf_program *elf)
{
    rvbox_status status = image_parse(program, elf);
    if (status || !elf->interp.filesz) return status;
    int fd = view_open_default_sysroot(&first_process, image_linker(program, elf).text);
    return fd < 0 ? RVBOX_OK : view_mount(&first_view, RVBOX_LINUX_DEFAULT_SYSROOT, "/", fd, true, true);
}

/* Has the host's /proc show the guest's arguments and environment to other processes, even if the guest
 * rewrites them. The call sets the whole layout of the process, but of the rest only the break matters. */
static void publish_arguments(void)
{
    extern char etext[];
    uintptr_t base = (uintptr_t)guest_pointer(0), heap = (uintptr_t)sbrk(0);
    struct prctl_mm_map map = { .start_code = (uintptr_t)etext - 1,
                                .end_code = (uintptr_t)etext,
                                .start_data = heap,
                                .end_data = heap,
                                .start_brk = heap,
                                .brk = heap,
                                .start_stack = (uintptr_t)__builtin_frame_address(0),
                                .arg_start = base + first_space.first_stack.arguments,
                                .arg_end = base + first_space.first_stack.environment,
                                .env_start = base + first_space.first_stack.environment,
                                .env_end = base + first_space.first_stack.environment_end,
                                .exe_fd = -1 };
    prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0);
}

static rvbox_status start(rvbox_linux_image *program, const struct elf_program *elf, const char *execfn)
{
    rvbox_sandbox_config config = { .size = first_config.memory_size ?: PLAN_DEFAULT_SIZE,
                                    .page_size = first_config.page_size,
                                    .max_mappings = MAX_MAPPINGS };
    signals_init(&first_thread);
    rvbox_status status = rvbox_sandbox_new(&config, &first_space.memory.box);
    if (status) return status;
    rvbox_sandbox_promise(first_space.memory.box, RVBOX_ONE_THREAD | RVBOX_PASSES_SIGFPE);
    rvbox_sandbox_require(first_space.memory.box, first_config.unit_features);
    if (!(first_thread.hart = thread_new_hart(&first_thread, NULL))) return RVBOX_ERR_NOMEM;
    if ((status = images_start(&first_thread, program, elf, execfn))) return status;
    frames_map_trampoline();

    first_view.refusal_count = 0; /* those so far came from rvbox's own look-ups */
    if (policy_allows(RIGHT_PROCESSES)) publish_arguments();
    prctl(PR_SET_NAME, basename(execfn));

    if (!deadline_arm()) return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot set the deadline: %m");
    thread_run_first(&first_thread);
}

static rvbox_status mount_all(const rvbox_linux_config *config)
{
    rvbox_status status =
        config->sysroot ? view_mount(&first_view, config->sysroot, "/", -1, true, true) : RVBOX_OK;
    static const char *const from_host[] = { "/dev", "/proc", "/sys" };
    if (!status && config->root) status = view_mount(&first_view, config->root, "/", -1, false, false);
    for (size_t i = 0; !status && config->root && i < COUNT_OF(from_host); i++)
        if (!access(from_host[i], F_OK))
            status = view_mount(&first_view, from_host[i], NULL, -1, false, false);
    for (size_t i = 0; !status && i < config->grant_count; i++)
        status = view_mount(&first_view, config->grants[i].host, config->grants[i].guest, -1,
                            config->grants[i].read_only, false);
    return status ?: view_protect(&first_view, config->protected_paths);
}

/* Decides where the guest finds its own program. */
static rvbox_status place_program(const rvbox_linux_config *config)
{
    static char host_path[PATH_MAX], guest_path[PATH_MAX];
    if (!realpath(config->path, host_path))
        snprintf(host_path, sizeof host_path, "/%s", basename(config->path));
    bool in_view = !policy_allows(RIGHT_FILES) && view_path_of_host(&first_view, host_path, guest_path);
    first_view.program = in_view ? guest_path : host_path;
    first_view.program_is_synthetic = config->fd < 0 || (!policy_allows(RIGHT_FILES) && !in_view);
    struct stat about;
    if (config->fd < 0 || fstat(config->fd, &about)) return RVBOX_OK;

    first_view.program_mtime = about.st_mtim;
    long error =
        file_new(host_result(fcntl(config->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)), origin_of_inherited(),
                 first_view.program_is_synthetic ? first_view.program : NULL, &first_view.executable);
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
    if (policy_allows(RIGHT_FILES) || !realpath(folder, resolved) ||
        !view_path_of_host(&first_view, resolved, folder))
        return path;
    if (!view_probe(&first_process, NULL, path, 0)) return path;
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

/* A program that needs the default sysroot adds that mount. `program` may be NULL. */
static rvbox_status open_files(const rvbox_linux_config *config, const rvbox_linux_image *program,
                               struct elf_program *elf)
{
    begin(config);
    fds_inherit(&first_process.fds, policy_allows(RIGHT_PRIVILEGES));
    limits_inherit(&first_process.own_limits);
    rvbox_status status = mount_all(config);
    if (!status && program) status = read_program(program, elf);
    return status ?: place_program(config) ?: view_enter(&first_process);
}

rvbox_status process_open_files(const rvbox_linux_config *config) { return open_files(config, NULL, NULL); }

rvbox_status rvbox_linux_run(const rvbox_linux_config *config)
{
    if (config->timeout_ns) first_process.deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + config->timeout_ns;
    first_view.uses_bundle = true;
    int bundled = config->fd < 0 ? RVBOX_LINUX_FIRST_PROGRAM : RVBOX_LINUX_NOT_BUNDLED;
    rvbox_linux_image program = { config->path, config->bytes, config->size, -1, bundled, true, 0 };
    struct elf_program elf;
    rvbox_status status = open_files(config, &program, &elf);
    if (status) return status;

    const char *execfn = first_view.mount_count ? name_in_view(config->path) : config->path;
    if (execfn != config->path && config->argv[0] && !strcmp(config->argv[0], config->path))
        first_config.argv = with_first(config->argv, execfn);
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
        exec_state_read(*token && !*end && fd <= INT_MAX ? (int)fd : -1, &first_thread, &execfn);
    if (status) return status;
    fds_release_streams(&first_process.fds);
    if (process_has_left_root(&first_process)) process_announce_root(&first_process);

    struct stat about;
    const struct file *file = first_view.executable;
    const uint8_t *bytes = fstat(file->host, &about) ? NULL : elf_copy_program(file->host, about.st_size);
    if (!bytes) return rvbox_fail(RVBOX_ERR_SYSTEM, "cannot read the program: %m");
    first_config.bytes = bytes;
    first_config.size = about.st_size;
    first_view.program_mtime = about.st_mtim;
    rvbox_linux_image program = {
        first_view.program, bytes, about.st_size, -1, file->origin.bundled, true, 0
    };
    first_view.uses_bundle = program.bundled == RVBOX_LINUX_FIRST_PROGRAM;
    struct elf_program elf;
    return read_program(&program, &elf) ?: start(&program, &elf, execfn);
}
