/* Sockets. Without --host a guest has only connected pairs, and can name no address. */
#include "linux/process.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

enum { MAX_CONTROL_BYTES = 20480, MAX_PASSED_FILES = 253, MAX_OPTION_BYTES = 1024 };

struct address {
    struct sockaddr_storage bytes;
    socklen_t length;
};

static long read_address(uint64_t at, int length, struct address *address)
{
    if (!policy_allows(RIGHT_NETWORK)) return policy_refuse(EPERM);
    if (length < 0 || length > (int)sizeof address->bytes) return -EINVAL;
    address->length = length;
    return guest_read(at, &address->bytes, length);
}

/* `length_at` holds the room at `at`, and gets the address's whole length. */
static long write_address(uint64_t at, uint64_t length_at, const struct address *address)
{
    int room;
    if (guest_read(length_at, &room, sizeof room)) return -EFAULT;
    if (room < 0) return -EINVAL;
    if (guest_write(at, &address->bytes,
                    (socklen_t)room < address->length ? (socklen_t)room : address->length))
        return -EFAULT;
    return guest_write(length_at, &address->length, sizeof address->length);
}

/* The address is argument `at`, and its length the next. */
static long forward_to_address(struct call *call, long number, int at)
{
    struct address address;
    long error = read_address(call->raw[at], (int)call->raw[at + 1], &address);
    struct call converted = *call;
    converted.arg[at].p = &address.bytes;
    return error ? error : call_forward(&converted, number);
}

static long forward_for_address(struct call *call, long number, int at)
{
    struct address address = { .length = sizeof address.bytes };
    call->arg[at].p = &address.bytes;
    call->arg[at + 1].p = &address.length;
    long result = call_forward(call, number);
    long error = result >= 0 && call->raw[at] ? write_address(call->raw[at], call->raw[at + 1], &address) : 0;
    if (error && number == SYS_accept4) close((int)result);
    return error ? error : result;
}

long sys_bind(struct call *call) { return forward_to_address(call, SYS_bind, 1); }
long sys_connect(struct call *call) { return forward_to_address(call, SYS_connect, 1); }
long sys_getsockname(struct call *call) { return forward_for_address(call, SYS_getsockname, 1); }
long sys_getpeername(struct call *call) { return forward_for_address(call, SYS_getpeername, 1); }
long sys_recvfrom(struct call *call) { return forward_for_address(call, SYS_recvfrom, 4); }
long sys_accept4(struct call *call) { return forward_for_address(call, SYS_accept4, 1); }

long sys_accept(struct call *call)
{
    call->arg[3].n = SOCK_CLOEXEC;
    return sys_accept4(call);
}

long sys_sendto(struct call *call)
{
    return call->raw[4] ? forward_to_address(call, SYS_sendto, 4) : call_forward(call, SYS_sendto);
}

long sys_socketpair(struct call *call)
{
    int pair[2];
    if ((int)call->raw[0] != AF_UNIX) return -EOPNOTSUPP;
    call->arg[3].p = pair;
    long error = call_forward(call, SYS_socketpair);
    return error ? error : fds_adopt_pair(&call->process->fds, pair, call->cloexec, call->raw[3]);
}

/* The options whose values are plain data: they hold no pointer and no descriptor. */
static bool is_plain_option(int level, int option)
{
    switch (level) {
    case SOL_SOCKET:
        return (option >= SO_DEBUG && option <= SO_SNDTIMEO) || option == SO_BINDTODEVICE ||
               option == SO_TIMESTAMP || option == SO_ACCEPTCONN || option == SO_TIMESTAMPNS ||
               option == SO_MARK || option == SO_PROTOCOL || option == SO_DOMAIN;
    case IPPROTO_IP: return option >= IP_TOS && option <= IP_UNICAST_IF;
    case IPPROTO_IPV6:
        return (option >= IPV6_CHECKSUM && option <= IPV6_V6ONLY) ||
               (option >= IPV6_RECVPKTINFO && option <= IPV6_DONTFRAG) || option == IPV6_RECVTCLASS ||
               option == IPV6_TCLASS;
    case IPPROTO_TCP:
        return (option >= TCP_NODELAY && option <= TCP_USER_TIMEOUT) || option == TCP_FASTOPEN ||
               option == TCP_NOTSENT_LOWAT;
    case IPPROTO_UDP: return true;
    default: return false;
    }
}

long sys_setsockopt(struct call *call)
{
    _Alignas(8) char value[MAX_OPTION_BYTES];
    uint32_t length = (uint32_t)call->raw[4];
    if (!is_plain_option((int)call->raw[1], (int)call->raw[2])) return -ENOPROTOOPT;
    if (!policy_allows(RIGHT_NETWORK) &&
        ((int)call->raw[1] != SOL_SOCKET || (int)call->raw[2] == SO_BINDTODEVICE) &&
        (int)call->raw[1] != IPPROTO_TCP)
        return -EPERM;
    if (length > sizeof value) return -EINVAL;
    return guest_read(call->raw[3], call->arg[3].p = value, length) ? -EFAULT
                                                                    : call_forward(call, SYS_setsockopt);
}

long sys_getsockopt(struct call *call)
{
    _Alignas(8) char value[MAX_OPTION_BYTES] = { 0 };
    int *length = call->arg[4].p;
    if (!is_plain_option((int)call->raw[1], (int)call->raw[2])) return -ENOPROTOOPT;
    if (*length > MAX_OPTION_BYTES) *length = MAX_OPTION_BYTES;
    int room = *length;
    call->arg[3].p = value;
    long error = call_forward(call, SYS_getsockopt);
    return error ? error : guest_write(call->raw[3], value, *length < room ? *length : room);
}

struct guest_msghdr {
    uint64_t name;
    uint32_t name_length, unused1;
    uint64_t vector, vector_count, control, control_length;
    uint32_t flags, unused2;
};

struct message {
    struct guest_msghdr given;
    struct msghdr host;
    struct address address;
    struct iovec vector[IOV_MAX];
    _Alignas(struct cmsghdr) char control[MAX_CONTROL_BYTES];
};

static long read_message(uint64_t at, struct message *message)
{
    struct guest_msghdr *given = &message->given;
    if (guest_read(at, given, sizeof *given)) return -EFAULT;
    if (given->vector_count > IOV_MAX) return -EMSGSIZE;
    message->host = (struct msghdr){ .msg_iov = message->vector, .msg_iovlen = given->vector_count };
    message->host.msg_controllen =
        given->control_length < MAX_CONTROL_BYTES ? given->control_length : MAX_CONTROL_BYTES;
    if (given->control_length) message->host.msg_control = message->control;
    return guest_iovecs(given->vector, given->vector_count, message->vector);
}

/* Calls `visit` for each descriptor in the control data, walking it as the kernel does. */
static long visit_descriptors(const struct msghdr *host, long (*visit)(int *fd, void *user), void *user)
{
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= host->msg_controllen;) {
        struct cmsghdr *header = (struct cmsghdr *)((char *)host->msg_control + at);
        if (header->cmsg_len < sizeof *header || header->cmsg_len > host->msg_controllen - at) return -EINVAL;
        bool holds_fds = header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS;
        for (size_t i = 0; holds_fds && i < (header->cmsg_len - sizeof *header) / sizeof(int); i++) {
            long error = visit((int *)CMSG_DATA(header) + i, user);
            if (error) return error;
        }
        at += CMSG_ALIGN(header->cmsg_len);
    }
    return 0;
}

struct passed_files {
    struct fds *fds;
    struct file *files[MAX_PASSED_FILES];
    size_t count;
};

static long pass_file(int *fd, void *user)
{
    struct passed_files *passed = user;
    if (passed->count == MAX_PASSED_FILES) return -EINVAL;
    struct file *file = fds_get(passed->fds, *fd);
    if (!file) return -EBADF;
    passed->files[passed->count++] = file;
    *fd = file->host;
    return 0;
}

static long send_message(struct call *call, uint64_t at, uint64_t flags)
{
    struct message message;
    long result = read_message(at, &message);
    if (result) return result;
    const struct guest_msghdr *given = &message.given;
    if (given->control_length > MAX_CONTROL_BYTES) return -ENOBUFS;
    if (guest_read(given->control, message.control, given->control_length)) return -EFAULT;
    if (given->name && given->name_length) {
        if ((result = read_address(given->name, (int)given->name_length, &message.address))) return result;
        message.host.msg_name = &message.address.bytes;
        message.host.msg_namelen = message.address.length;
    }
    struct passed_files passed = { .fds = &call->process->fds };
    result = visit_descriptors(&message.host, pass_file, &passed);
    if (!result) result = HOST_CALL(sendmsg, call->arg[0].n, &message.host, flags);
    while (passed.count) file_put(passed.files[--passed.count]);
    return result;
}

long sys_sendmsg(struct call *call) { return send_message(call, call->raw[1], call->raw[2]); }

long sys_sendmmsg(struct call *call)
{
    uint32_t sent = 0;
    for (uint64_t at = call->raw[1]; sent < (uint32_t)call->raw[2] && sent < IOV_MAX; sent++) {
        long result = send_message(call, at, call->raw[3]);
        uint32_t length = (uint32_t)result;
        if (result >= 0) result = guest_write(at + sizeof(struct guest_msghdr), &length, sizeof length);
        if (result) return sent ? sent : result;
        at += sizeof(struct guest_msghdr) + sizeof(uint64_t);
    }
    return sent;
}

static long receive_file(int *fd, void *user)
{
    struct call *call = user;
    struct file *file;
    long result = file_new(*fd, origin_of_inherited(), NULL, &file);
    if (!result) result = fds_add(&call->process->fds, file, 0, call->raw[2] & MSG_CMSG_CLOEXEC);
    *fd = result < 0 ? -1 : (int)result;
    return 0;
}

long sys_recvmsg(struct call *call)
{
    struct message message;
    uint64_t at = call->raw[1];
    long result = read_message(at, &message);
    if (result) return result;
    struct msghdr *host = &message.host;
    host->msg_name = &message.address.bytes;
    host->msg_namelen = sizeof message.address.bytes;
    memset(message.control, 0, host->msg_controllen);
    if ((result = HOST_CALL(recvmsg, call->arg[0].n, host, call->raw[2] | MSG_CMSG_CLOEXEC)) < 0)
        return result;
    visit_descriptors(host, receive_file, call);

    message.address.length = host->msg_namelen;
    uint32_t flags = (host->msg_flags & ~MSG_CMSG_CLOEXEC) | (call->raw[2] & MSG_CMSG_CLOEXEC);
    const struct guest_msghdr *given = &message.given;
    if ((given->name &&
         write_address(given->name, at + offsetof(struct guest_msghdr, name_length), &message.address)) ||
        guest_write(given->control, message.control, host->msg_controllen) ||
        guest_write(at + offsetof(struct guest_msghdr, control_length), &host->msg_controllen,
                    sizeof(uint64_t)) ||
        guest_write(at + offsetof(struct guest_msghdr, flags), &flags, sizeof flags))
        return -EFAULT;
    return result;
}
