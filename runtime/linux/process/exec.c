/* execve: a RISC-V program goes on under a new rvbox, and with --host any other program runs natively. */
#include "elf/file.h"
#include "linux/exec_state.h"
#include "linux/family.h"
#include "linux/images.h"
#include "linux/signals.h"
#include "linux/view.h"
#include "support/quantity.h"

#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/time.h>

enum {
    MAX_STRING_BYTES = 128 << 10,
    MAX_ARGUMENT_BYTES = 2 << 20, /* strings and pointers */
    MAX_SCRIPT_DEPTH = 5,
    SCRIPT_LINE_BYTES = 256,
    SCRIPT_ARGUMENTS = 2 * MAX_SCRIPT_DEPTH + 1, /* the most that scripts and an empty argv[0] add */
};

/* All in one block, which the parent of a vfork frees through its first member. Only the pages in use cost
 * memory. */
struct exec {
    struct next_program next;
    char lines[MAX_SCRIPT_DEPTH + 1][SCRIPT_LINE_BYTES + 1];
    size_t pointer_count, text_bytes;
    const char *pointers[SCRIPT_ARGUMENTS + MAX_ARGUMENT_BYTES / sizeof(char *) + 3];
    char text[MAX_ARGUMENT_BYTES];
};

static long copy_strings(struct exec *exec, uint64_t list, const char ***out)
{
    *out = &exec->pointers[exec->pointer_count];
    for (uint64_t string; list; list += sizeof string) {
        if (guest_read(list, &string, sizeof string)) return -EFAULT;
        if (!string) break;
        size_t used = exec->text_bytes + (exec->pointer_count + 1) * sizeof string;
        size_t room = used < MAX_ARGUMENT_BYTES ? MAX_ARGUMENT_BYTES - used : 0;
        char *copy = exec->text + exec->text_bytes;
        long length = call_string(current_space()->memory.box, string, copy, MIN(room, MAX_STRING_BYTES));
        if (length < 0) return length == -ENAMETOOLONG ? -E2BIG : length;
        exec->text_bytes += length + 1;
        exec->pointers[exec->pointer_count++] = copy;
    }
    exec->pointers[exec->pointer_count++] = NULL;
    return 0;
}

static long open_executable(struct process *process, struct file *dir, const char *path, int flags,
                            struct next_program *next)
{
    struct file *file;
    long error = view_open(process, dir, path, O_RDONLY | O_NONBLOCK | flags, &file);
    if (error) return error;
    next->is_synthetic = file->name;
    if (view_path_of(process->view, file, next->path) < 0)
        snprintf(next->path, sizeof next->path, "%s", path);

    /* For an artifact, a relative path finds the artifact's file on the host. Execute the ELF file inside it
     * instead. */
    if (process->view->program_is_synthetic && !file->name && !strcmp(next->path, process->view->program)) {
        file_put(file);
        return open_executable(process, NULL, "/proc/self/exe", 0, next);
    }
    next->file = file;
    struct stat info;
    if (fstat(file->host, &info) || !S_ISREG(info.st_mode) || file->origin.kind != FILE_PLAIN) return -EACCES;
    if (file->name && !strcmp(file->name, process->view->program)) return 0;
    if (file->is_direct) return host_result(faccessat(dir ? dir->host : AT_FDCWD, path, X_OK, AT_EACCESS));
    struct proc_path link = proc_path("self/fd/%d", file->host);
    return host_result(faccessat(link.dir, link.text, X_OK, AT_EACCESS));
}

/* Puts a script's interpreter, its one argument and the script in place of argv[0]. */
static long follow_script(struct next_program *next, char *line, const char *script)
{
    char *end = line + strcspn(line, "\n"), *name = line + 2 + strspn(line + 2, " \t");
    while (end > name && (end[-1] == ' ' || end[-1] == '\t')) end--;
    if (end <= name) return -ENOEXEC;
    *end = 0;
    char *argument = name + strcspn(name, " \t");
    if (*argument) *argument++ = 0;
    argument += strspn(argument, " \t");

    *next->argv = script;
    if (*argument) *--next->argv = argument;
    *--next->argv = name;
    return 0;
}

static long check_linker(struct process *process, const char *path)
{
    int sysroot = view_open_default_sysroot(process, path);
    return sysroot < 0 ? view_probe(process, NULL, path, 0) : host_result(close(sysroot));
}

/* Finds what would keep the next rvbox from starting the program, while execve can still fail. */
static long check_program(struct process *process, const struct file *file)
{
    rvbox_linux_image image = { .path = "", .fd = file->host };
    struct elf_program elf;
    if (!image_map_file(&image)) return -errno;
    long error = image_parse(&image, &elf) ? -ENOEXEC : 0;
    if (!error && elf.interp.filesz && file->origin.bundled == RVBOX_LINUX_NOT_BUNDLED)
        error = check_linker(process, image_linker(&image, &elf).text);
    image_unmap_file(&image);
    return error;
}

/* The host's descriptor for one of the guest's that outlasts an execve, or -1. */
static int kept_host(const struct fds *fds, int fd)
{
    return fd < fds->capacity && fds->slots[fd].file && !fds->slots[fd].cloexec ? fds->slots[fd].file->host
                                                                                : -1;
}

/* A host program needs each descriptor under the guest's number. `source` and `displaced` lie above all those
 * numbers, so the order of the moves does not matter, and a failed exec can undo them. */
struct move {
    int source, displaced, displaced_flags;
};

static long exec_with_moved_fds(struct fds *fds, struct move *moves, int count, const char *path,
                                const struct next_program *next)
{
    long result = 0;
    for (int fd = 0; fd < count; fd++) {
        int host = kept_host(fds, fd);
        bool affected = host >= 0 || fd <= STDERR_FILENO;
        moves[fd] = (struct move){ -1, -1, affected ? fcntl(fd, F_GETFD) : -1 };
        if (host < 0 || host == fd) continue;
        if ((moves[fd].source = fcntl(host, F_DUPFD_CLOEXEC, count)) < 0) result = -EMFILE;
        if (moves[fd].displaced_flags >= 0 && (moves[fd].displaced = fcntl(fd, F_DUPFD_CLOEXEC, count)) < 0)
            result = -EMFILE;
    }
    bool moved = !result;
    for (int fd = 0; moved && fd < count; fd++)
        if (moves[fd].source >= 0)
            dup2(moves[fd].source, fd);
        else if (moves[fd].displaced_flags >= 0)
            fcntl(fd, F_SETFD, kept_host(fds, fd) >= 0 ? 0 : FD_CLOEXEC);
    if (moved) {
        limits_make_real(family_limits(current_process()));
        result = HOST_CALL(execve, path, next->argv, next->envp);
        limits_lift();
    }
    for (int fd = 0; fd < count; fd++) {
        const struct move *move = &moves[fd];
        if (moved && move->displaced >= 0) dup2(move->displaced, fd);
        if (moved && move->source >= 0 && move->displaced < 0) close(fd);
        if (move->displaced_flags >= 0) fcntl(fd, F_SETFD, move->displaced_flags);
        if (move->source >= 0) close(move->source);
        if (move->displaced >= 0) close(move->displaced);
    }
    return result;
}

/* The caller holds the lock of the descriptors. */
static long exec_natively(struct thread *thread, struct exec *exec)
{
    char path[PATH_MAX];
    if (host_path_of(exec->next.file->host, path) < 0) snprintf(path, sizeof path, "%s", exec->next.path);
    family_note_program(true);
    /* ITIMER_REAL survives execve, unlike the POSIX timers of deadline_arm(), so it carries the deadline. */
    struct itimerval alarm = { 0 }, old_alarm;
    struct timespec left = timespec_of_ns(ns_until(thread->process->deadline_ns) + 1000);
    TIMESPEC_TO_TIMEVAL(&alarm.it_value, &left);
    if (thread->process->deadline_ns) setitimer(ITIMER_REAL, &alarm, &old_alarm);

    struct fds *fds = &thread->process->fds;
    int count = MAX(fds->capacity, STDERR_FILENO + 1);
    while (count > STDERR_FILENO + 1 && kept_host(fds, count - 1) < 0) count--;
    /* The moves go in the unused end of `pointers`, since the child of a vfork could not free an allocation
     * after a successful execve. */
    struct move *moves = (struct move *)&exec->pointers[exec->pointer_count];
    bool fits = count * sizeof *moves <= (COUNT_OF(exec->pointers) - exec->pointer_count) * sizeof(char *);
    long result = fits ? exec_with_moved_fds(fds, moves, count, path, &exec->next) : -E2BIG;
    if (thread->process->deadline_ns) setitimer(ITIMER_REAL, &old_alarm, NULL);
    family_note_program(false);
    return result;
}

/* Whether to leave a RISC-V program to the host's binfmt_misc: rvbox finds itself only through /proc, and
 * only the kernel can give a program other privileges. */
static bool needs_binfmt(struct process *process, const struct file *file)
{
    struct proc_path self = proc_path("self/exe");
    struct stat info;
    if (process->config->is_interpreter &&
        (getauxval(AT_SECURE) || fstat(file->host, &info) || info.st_mode & (S_ISUID | S_ISGID)))
        return true;
    bool lacks_proc = faccessat(self.dir, self.text, F_OK, 0);
    if (lacks_proc && !process->config->is_interpreter) process->policy->has_lacked_proc = true;
    return lacks_proc;
}

static long replace_process(struct thread *thread, struct exec *exec, bool is_riscv)
{
    bool resumes = is_riscv && !needs_binfmt(thread->process, exec->next.file);
    long result = resumes                     ? check_program(thread->process, exec->next.file)
                  : policy_allows(ALL_RIGHTS) ? 0
                                              : policy_refuse(EACCES);
    if (result) return result;
    process_quiet_helpers(thread->process);

    signals_block();
    if (thread->attention) return HOST_RESTART;
    /* Releasing a mutex is the point of no return: no handler runs after it, and as on Linux a failure is
     * fatal. */
    bool is_committed = robust_release_all(thread->process);
    do {
        if (is_committed) signals_drop_handlers(thread);
        if (!resumes && !thread->attention) signals_unblock(thread);
        pthread_mutex_lock(&thread->process->fds.lock);
        result = resumes ? exec_state_hand_over(thread, &exec->next) : exec_natively(thread, exec);
        pthread_mutex_unlock(&thread->process->fds.lock);
    } while (is_committed && result == HOST_RESTART);
    family_ask_for_notice(thread->process);
    robust_resume(thread->process);
    if (is_committed) process_end((rvbox_linux_result){ .end = RVBOX_LINUX_SIGNALLED, .signal = SIGSEGV });
    if (!thread->attention) signals_unblock(thread);
    return result;
}

static long execute(struct thread *thread, struct exec *exec, struct file *dir, const char *path, int flags)
{
    const char *named = exec->next.execfn;
    for (int depth = 0; depth <= MAX_SCRIPT_DEPTH; depth++) {
        long result = open_executable(thread->process, dir, path, flags, &exec->next);
        if (result) return result;
        char *line = exec->lines[depth];
        memset(line, 0, sizeof exec->lines[depth]);
        if (pread(exec->next.file->host, line, SCRIPT_LINE_BYTES, 0) < 0) return -errno;
        if (elf_machine(line)) return replace_process(thread, exec, elf_machine(line) == EM_RISCV);
        if (strncmp(line, "#!", 2)) return -ENOEXEC;
        if (depth == MAX_SCRIPT_DEPTH) break;
        if ((result = follow_script(&exec->next, line, named))) return result;
        file_put(exec->next.file);
        exec->next.file = dir = NULL;
        path = named = exec->next.argv[0];
        flags = 0;
    }
    return -ELOOP;
}

/* The path is argument `at`; argv and envp follow it. */
static long serve_exec(struct call *call, int at, int at_flags)
{
    if (!call->process->config->resume_argv) return -EPERM;
    if (at_flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) return -EINVAL;
    if (call->traces) strace_call(call, CALL_NO_RESULT);
    struct exec *exec = malloc(sizeof *exec);
    if (!exec) return -ENOMEM;
    struct next_program *next = call->thread->next_program = &exec->next;
    next->file = NULL;
    exec->pointer_count = SCRIPT_ARGUMENTS;
    exec->text_bytes = 0;

    const char *path = call->arg[at].p;
    struct file *dir = at && *path != '/' ? call->file[0] : NULL;
    if (dir)
        snprintf(next->execfn, sizeof next->execfn, "/dev/fd/%d%s%s", (int)call->raw[0], *path ? "/" : "",
                 path);
    else
        snprintf(next->execfn, sizeof next->execfn, "%s", path);
    if (dir && !*path && at_flags & AT_EMPTY_PATH) path = next->execfn;

    long result = copy_strings(exec, call->raw[at + 1], &next->argv);
    if (!result && !*next->argv) *--next->argv = ""; /* as Linux does since 5.18 */
    if (!result) result = copy_strings(exec, call->raw[at + 2], &next->envp);
    if (!result)
        result = execute(call->thread, exec, dir, path, at_flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
    file_put(next->file);
    free(exec);
    call->thread->next_program = NULL;
    return result;
}

long sys_execve(struct call *call) { return serve_exec(call, 0, 0); }
long sys_execveat(struct call *call) { return serve_exec(call, 1, (int)call->raw[4]); }
