/* Runs cases under qemu-riscv64, through the guest in reference/. */
#include "machines.h"

#include <err.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void send_all(int socket, const void *bytes, size_t size)
{
    if (send(socket, bytes, size, MSG_NOSIGNAL) != (ssize_t)size) err(2, "writing to qemu-riscv64");
}

struct qemu qemu_start(const struct program *program, const char *reference_guest)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) err(2, "socketpair");
    struct qemu qemu = { .socket = ends[0] };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    const char *words[] = { "qemu-riscv64", reference_guest, NULL };
    if (posix_spawnp(&qemu.pid, words[0], &actions, NULL, (char **)words, environ))
        errx(2, "cannot start %s", words[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    static struct image image;
    image = program->image;
    for (int i = 0; i < program->case_count; i++)
        memcpy(&image.code[program->cases[i].last_ecall - CODE_START], &(uint32_t){ EBREAK_WORD }, 4);
    send_all(qemu.socket, &image, sizeof image);
    return qemu;
}

void qemu_run(const struct qemu *qemu, struct state *state)
{
    send_all(qemu->socket, state, sizeof *state);
    if (recv(qemu->socket, state, sizeof *state, MSG_WAITALL) != sizeof *state)
        errx(2, "qemu-riscv64 has ended");
    if (state->signal == SIGTRAP) {
        state->signal = 0;
        state->pc += 4;
    }
}

void qemu_stop(const struct qemu *qemu)
{
    close(qemu->socket);
    waitpid(qemu->pid, NULL, 0);
}
