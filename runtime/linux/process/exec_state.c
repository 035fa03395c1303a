#include "linux/exec_state.h"

#include "linux/family.h"
#include "linux/images.h"
#include "linux/signals.h"
#include "linux/view.h"
#include "support/error.h"

/* The file is this header, then the program's path and name, the kernel's release, argv, envp, the protected
 * paths, the mounts and the open files. The same executable writes and reads it, so whole structures
 * are saved, though their pointers mean nothing to the reader. */
struct header {
    uint64_t magic;
    rvbox_linux_config config;
    uint64_t deadline_ns, signal_mask, ignored_faults; /* the host knows of the other ignored signals */
    struct limits limits;
    int proc, family_fd, family_place, mount_count, protected_count, argument_count, variable_count;
    struct policy policy;
    bool is_child, program_is_synthetic;
};

static const uint64_t MAGIC = UINT64_C(0x786f627672) << 16 | sizeof(struct header);

enum { SAVED_PROGRAM = -1, SAVED_CWD = -2, MAX_RESUME_ARGUMENTS = 64 };

struct saved_file {
    int fd, host;
    struct file_origin origin;
    bool has_name;
};

static void write_string(FILE *to, const char *text) { fwrite(text, strlen(text) + 1, 1, to); }

static int count_strings(const char *const *strings)
{
    int count = 0;
    while (strings[count]) count++;
    return count;
}

/* Calls `visit` for each file that the next program gets. */
static void visit_files(struct process *process, const struct file *program,
                        void (*visit)(int fd, const struct file *file, void *user), void *user)
{
    struct fds *fds = &process->fds;
    visit(SAVED_PROGRAM, program, user);
    if (fds->cwd) visit(SAVED_CWD, fds->cwd, user);
    for (int fd = 0; fd < fds->capacity; fd++)
        if (fds->slots[fd].file && !fds->slots[fd].cloexec) visit(fd, fds->slots[fd].file, user);
}

static void write_file(int fd, const struct file *file, void *to)
{
    struct saved_file saved = { fd, file->host, file->origin, file->name };
    fwrite(&saved, sizeof saved, 1, to);
    if (file->name) write_string(to, file->name);
}

static int kept_mounts(const struct process *process)
{
    return process_has_left_root(process) ? 0 : process->view->mount_count;
}

static void write_all(FILE *to, const struct thread *thread, const struct next_program *next)
{
    struct process *process = thread->process;
    struct header header = {
        .magic = MAGIC,
        .config = *process->config,
        .deadline_ns = process->deadline_ns,
        .signal_mask = thread->signals.mask,
        .limits = *family_limits(process),
        .proc = process->proc,
        .family_fd = family_fd(),
        .family_place = process->place,
        .mount_count = kept_mounts(process),
        .argument_count = count_strings(next->argv),
        .variable_count = count_strings(next->envp),
        .protected_count = process->view->protected_count,
        .policy = { process->policy->rights, .poses_as_root = process->policy->poses_as_root },
        .is_child = process->is_child,
        .program_is_synthetic = next->is_synthetic,
    };
    for (int signal = 1; signal <= GUEST_SIGNALS; signal++)
        if (process->actions[signal].handler == GUEST_SIG_IGN)
            header.ignored_faults |= SIGNAL_BIT(signal) & FAULT_SIGNALS;
    fwrite(&header, sizeof header, 1, to);
    write_string(to, next->path);
    write_string(to, next->execfn);
    write_string(to, process->config->release ?: "");
    for (int i = 0; i < header.argument_count; i++) write_string(to, next->argv[i]);
    for (int i = 0; i < header.variable_count; i++) write_string(to, next->envp[i]);
    for (int i = 0; i < header.protected_count; i++) write_string(to, process->view->protected[i]);
    for (int i = 0; i < header.mount_count; i++) {
        fwrite(&process->view->mounts[i], sizeof(struct mount), 1, to);
        write_string(to, process->view->mounts[i].guest);
    }
    visit_files(process, next->file, write_file, to);
}

static long write_state(const struct thread *thread, const struct next_program *next)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&bytes, &size);
    if (!to) return -ENOMEM;
    write_all(to, thread, next);
    long fd = fclose(to) ? -ENOMEM : limits_memory_file("rvbox-exec", bytes, size);
    free(bytes);
    return fd == -EFBIG ? -ENOMEM : fd;
}

static void keep_fd(int host, bool keep)
{
    if (host > STDERR_FILENO) fcntl(host, F_SETFD, keep ? 0 : FD_CLOEXEC);
}

static void keep_file(int fd, const struct file *file, void *keep)
{
    (void)fd;
    keep_fd(file->host, *(bool *)keep);
}

/* Sets whether the host's descriptors that the state names are inherited. */
static void keep_fds(struct process *process, const struct file *program, bool keep)
{
    visit_files(process, program, keep_file, &keep);
    keep_fd(family_fd(), keep);
    keep_fd(process->proc, keep);
    for (int i = 0; i < kept_mounts(process); i++) keep_fd(process->view->mounts[i].fd, keep);
    if (process->config->resume_fd) keep_fd(process->config->resume_fd, keep);
}

long exec_state_hand_over(const struct thread *thread, const struct next_program *next)
{
    long state = write_state(thread, next);
    if (state < 0) return state;
    const char *argv[MAX_RESUME_ARGUMENTS + 2];
    char token[24];
    int count = 0;
    snprintf(token, sizeof token, "%ld", state);
    while (count < MAX_RESUME_ARGUMENTS && (argv[count] = thread->process->config->resume_argv[count]))
        count++;
    argv[count] = token;
    argv[count + 1] = NULL;

    keep_fd((int)state, true);
    keep_fds(thread->process, next->file, true);
    struct proc_path self = proc_path("self/exe");
    signals_block_for_exec(thread);
    long result = HOST_CALL(execveat, self.dir, self.text, argv, environ);
    signals_block();
    keep_fds(thread->process, next->file, false);
    close((int)state);
    return result;
}

struct reader {
    const char *at, *end;
    bool failed;
};

static bool read_bytes(struct reader *reader, void *to, size_t size)
{
    if (size > (size_t)(reader->end - reader->at)) return false;
    memcpy(to, reader->at, size);
    reader->at += size;
    return true;
}

static const char *read_string(struct reader *reader)
{
    const char *text = reader->at, *end = memchr(text, 0, reader->end - text);
    if (end) reader->at = end + 1;
    reader->failed |= !end;
    return end ? text : "";
}

static const char **read_strings(struct reader *reader, int count)
{
    const char **strings = calloc((size_t)count + 1, sizeof *strings);
    reader->failed |= !strings;
    for (int i = 0; strings && i < count; i++) strings[i] = read_string(reader);
    return strings;
}

static void read_files(struct reader *reader, struct fds *fds)
{
    for (struct saved_file saved; !reader->failed && read_bytes(reader, &saved, sizeof saved);) {
        struct file *file;
        if (file_new(saved.host, saved.origin, saved.has_name ? read_string(reader) : NULL, &file))
            reader->failed = true;
        else if (saved.fd == SAVED_PROGRAM)
            current_process()->view->executable = file;
        else if (saved.fd == SAVED_CWD)
            fds_set_cwd(fds, file);
        else
            fds_set(fds, file, saved.fd, false);
    }
}

static void restore(const struct header *header, struct thread *thread)
{
    struct process *process = thread->process;
    process->config->memory_size = header->config.memory_size;
    process->config->stack_size = header->config.stack_size;
    process->config->page_size = header->config.page_size;
    *process->policy = header->policy;
    process->config->is_interpreter = header->config.is_interpreter;
    process->proc = header->proc;
    process->has_executed = true;
    process->config->strace = header->config.strace;
    process->deadline_ns = header->deadline_ns;
    process->own_limits = header->limits;
    process->place = header->family_place;
    process->view->program_is_synthetic = header->program_is_synthetic;
    thread->signals.mask = header->signal_mask;
    process->is_child = header->is_child;
    for (int signal = 1; signal <= GUEST_SIGNALS; signal++)
        if (header->ignored_faults & SIGNAL_BIT(signal)) process->actions[signal].handler = GUEST_SIG_IGN;
}

rvbox_status exec_state_read(int fd, struct thread *thread, const char **execfn)
{
    struct process *process = thread->process;
    rvbox_linux_image mapped = { .fd = fd };
    struct header header;
    if (!image_map_file(&mapped)) return rvbox_fail(RVBOX_ERR_SYSTEM, "no guest to resume: %m");
    struct reader reader = { mapped.bytes, (const char *)mapped.bytes + mapped.size, false };
    if (!read_bytes(&reader, &header, sizeof header) || header.magic != MAGIC)
        return rvbox_fail(RVBOX_ERR_FORMAT, "no guest to resume: only a guest's execve makes a token");
    close(fd);
    restore(&header, thread);
    process->view->program = read_string(&reader);
    *execfn = read_string(&reader);
    process->config->release = read_string(&reader);
    process->config->argv = read_strings(&reader, header.argument_count);
    process->config->envp = read_strings(&reader, header.variable_count);
    process->view->protected = read_strings(&reader, header.protected_count);
    process->view->protected_count = header.protected_count;
    struct mount saved;
    for (int i = 0; i < header.mount_count && read_bytes(&reader, &saved, sizeof saved); i++) {
        const char *path = read_string(&reader);
        rvbox_status status =
            view_mount(process->view, path, path, saved.fd, saved.read_only, saved.is_sysroot);
        if (status) return status;
    }
    read_files(&reader, &process->fds);
    if (reader.failed || !process->view->executable ||
        (header.family_fd >= 0 && !family_rejoin(header.family_fd)))
        return rvbox_fail(RVBOX_ERR_FORMAT, "cannot resume the guest: its state is damaged");
    keep_fds(process, process->view->executable, false);
    return RVBOX_OK;
}
