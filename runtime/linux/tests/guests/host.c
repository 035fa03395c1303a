/* What --host adds. */
#include "cases.h"

#include <arpa/inet.h>
#include <pty.h>
#include <sys/socket.h>

CASE(host_programs_get_the_guests_descriptors)
{
    int first[2], second[2];
    CHECK(!pipe(first) && !pipe(second) && dup2(first[1], 8) == 8 && dup2(second[1], first[1]) == first[1]);
    char command[64];
    snprintf(command, sizeof command, "echo one >&8; echo two >&%d; exit 3", first[1]);
    int status = system(command); // NOLINT(bugprone-command-processor)
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3 && reads(first[0], "one\n") &&
          reads(second[0], "two\n"));
}

CASE(failed_host_exec_changes_nothing)
{
    int ends[2];
    write_file("foreign", "\177ELF\2\1\1.........\2.\76", 0700);
    CHECK(!pipe(ends) && dup2(ends[0], 9) == 9 && dup2(ends[1], ends[0]) == ends[0]);
    FAILS(execv("foreign", arguments), ENOEXEC);
    CHECK(write(ends[0], "x", 1) == 1 && reads(9, "x"));
}

CASE(inherited_descriptor) { CHECK(reads(9, "secret\n")); }

CASE(tcp_to_itself)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) }, peer;
    socklen_t length = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
        type = 1;
    CHECK(!setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &type, sizeof type));
    CHECK(!bind(server, (struct sockaddr *)&address, length) && !listen(server, 1));
    CHECK(!getsockname(server, (struct sockaddr *)&address, &length) && length == sizeof address &&
          address.sin_port);
    CHECK(!connect(client, (struct sockaddr *)&address, length));
    int accepted = accept(server, (struct sockaddr *)&peer, &length);
    CHECK(peer.sin_family == AF_INET && send(client, "hi", 2, 0) == 2 && reads(accepted, "hi"));
    CHECK(fcntl(client, F_GETFD) == FD_CLOEXEC && fcntl(accepted, F_GETFD) == 0);
    CHECK(!getsockopt(client, SOL_SOCKET, SO_TYPE, &type, &length) && type == SOCK_STREAM &&
          length == sizeof type);
    FAILS(setsockopt(client, SOL_SOCKET, SO_ATTACH_FILTER, &peer, sizeof peer), ENOPROTOOPT);
}

CASE(terminal)
{
    int outer, inner;
    struct termios modes;
    struct winsize size;
    CHECK(!openpty(&outer, &inner, NULL, NULL, &(struct winsize){ .ws_row = 24, .ws_col = 99 }) &&
          isatty(inner));
    CHECK(!ioctl(inner, TIOCGWINSZ, &size) && size.ws_col == 99 && !strncmp(ttyname(inner), "/dev/pts/", 9));
    CHECK(!tcgetattr(inner, &modes) && modes.c_lflag & ICANON);
    cfmakeraw(&modes);
    CHECK(!tcsetattr(inner, TCSANOW, &modes) && write(outer, "k", 1) == 1 && reads(inner, "k"));
}
