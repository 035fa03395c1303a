/* Sockets. Without --host a guest has only connected pairs, and can name no address. */
#include "linux/view.h"

#include <linux/filter.h>
#include <linux/if_alg.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_CONTROL_BYTES = 20480, MAX_PASSED_FILES = 253 };

struct address {
    struct sockaddr_storage bytes;
    socklen_t length;
    struct file *held; /* what a converted path leads through, or NULL */
};

/* Under --root, the host finds a socket's file through a descriptor of it, or of the folder that will hold
 * it. */
static long convert_path(struct address *address, bool creates)
{
    struct sockaddr_un *local = (struct sockaddr_un *)&address->bytes;
    int length = (int)address->length - (int)offsetof(struct sockaddr_un, sun_path);
    if (policy_allows(RIGHT_FILES) || length <= 0 || local->sun_family != AF_UNIX || !*local->sun_path)
        return 0;
    char path[sizeof address->bytes];
    const char *name = "";
    struct file *file;
    snprintf(path, sizeof path, "%.*s", length, local->sun_path);
    long error = creates ? view_open_parent(current_process(), NULL, path, &file, &name)
                         : view_open(current_process(), NULL, path, O_PATH, &file);
    if (error) return error;
    address->held = file;
    address->length = sizeof *local;
    length = snprintf(local->sun_path, sizeof local->sun_path, "%s%s%s", file_path(file->host).text,
                      creates ? "/" : "", name);
    return length < (int)sizeof local->sun_path ? 0 : -ENAMETOOLONG;
}

static long read_address(uint64_t at, int length, bool creates, struct address *address)
{
    if (!policy_allows(RIGHT_NETWORK)) return policy_refuse(EPERM);
    if (length < 0 || length > (int)sizeof address->bytes) return -EINVAL;
    address->length = length;
    return guest_read(at, &address->bytes, length) ?: convert_path(address, creates);
}

/* `length_at` holds the room at `at`, and gets the address's whole length. */
static long write_address(uint64_t at, uint64_t length_at, const struct address *address)
{
    int room;
    if (guest_read(length_at, &room, sizeof room)) return -EFAULT;
    if (room < 0) return -EINVAL;
    if (guest_write(at, &address->bytes, MIN((socklen_t)room, address->length))) return -EFAULT;
    return guest_write(length_at, &address->length, sizeof address->length);
}

/* The address is argument `at`, and its length the next. */
static long forward_to_address(struct call *call, int at)
{
    struct address address = { .held = NULL };
    long result = read_address(call->raw[at], (int)call->raw[at + 1], call->number == NR_bind, &address);
    call->arg[at].p = &address.bytes;
    call->arg[at + 1].n = address.length;
    if (!result) result = call_pass_on(call);
    file_put(address.held);
    return result;
}

static long forward_for_address(struct call *call, int at)
{
    struct address address = { .length = sizeof address.bytes };
    call->arg[at].p = &address.bytes;
    call->arg[at + 1].p = &address.length;
    long result = call_pass_on(call);
    long error = result >= 0 && call->raw[at] ? write_address(call->raw[at], call->raw[at + 1], &address) : 0;
    if (error && call->number == NR_accept4) close((int)result);
    return error ? error : result;
}

long sys_bind(struct call *call) { return forward_to_address(call, 1); }
long sys_connect(struct call *call) { return forward_to_address(call, 1); }
long sys_getsockname(struct call *call) { return forward_for_address(call, 1); }
long sys_getpeername(struct call *call) { return forward_for_address(call, 1); }
long sys_recvfrom(struct call *call) { return forward_for_address(call, 4); }
long sys_accept4(struct call *call) { return forward_for_address(call, 1); }

long sys_accept(struct call *call)
{
    struct call as_accept4 = *call;
    as_accept4.number = NR_accept4;
    as_accept4.arg[3].n = SOCK_CLOEXEC;
    return sys_accept4(&as_accept4);
}

long sys_sendto(struct call *call) { return call->raw[4] ? forward_to_address(call, 4) : call_pass_on(call); }

long sys_socketpair(struct call *call)
{
    int pair[2];
    if ((int)call->raw[0] != AF_UNIX) return -EOPNOTSUPP;
    call->arg[3].p = pair;
    return call_pass_on(call) ?: fds_adopt_pair(&call->process->fds, pair, call->cloexec, call->raw[3]);
}

/* The options whose values are plain data, and that put no descriptor into a message. Linux's headers give
 * the ranges. The first row that holds an option counts. */
static const struct {
    int level, first, last;
    bool for_host; /* to set */
} plain_options[] = {
    { SOL_SOCKET, SO_DEBUG, SO_SNDTIMEO, false },
    { SOL_SOCKET, SO_TIMESTAMP, SO_ACCEPTCONN, false },
    { SOL_SOCKET, SO_TIMESTAMPNS, SO_MARK, false },
    { SOL_SOCKET, SO_PROTOCOL, SO_DOMAIN, false },
    { IPPROTO_TCP, TCP_NODELAY, TCP_USER_TIMEOUT, false },
    { IPPROTO_TCP, TCP_FASTOPEN, TCP_FASTOPEN, false },
    { IPPROTO_TCP, TCP_NOTSENT_LOWAT, TCP_NOTSENT_LOWAT, false },
    { SOL_SOCKET, SO_BINDTODEVICE, SO_BINDTODEVICE, true },
    { SOL_SOCKET, SO_DETACH_FILTER, SO_INCOMING_CPU, true },
    { SOL_SOCKET, SO_CNX_ADVICE, SO_TXREHASH, true },
    { IPPROTO_IP, IP_TOS, IP_UNICAST_IF, true },
    { IPPROTO_IPV6, IPV6_ADDRFORM, IPV6_LEAVE_ANYCAST, true },
    { IPPROTO_IPV6, MCAST_JOIN_GROUP, IPV6_DONTFRAG, true },
    { IPPROTO_IPV6, IPV6_RECVTCLASS, IPV6_TCLASS, true },
    { IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, IPV6_FREEBIND, true },
    { IPPROTO_TCP, TCP_NODELAY, TCP_FASTOPEN_NO_COOKIE, true },
    { IPPROTO_TCP, TCP_INQ, TCP_TX_DELAY, true },
    { IPPROTO_UDP, 0, INT_MAX, true },
    { IPPROTO_ICMPV6, 1, 1, true }, /* the filters of message types */
    { SOL_RAW, 1, 1, true },
    { SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, NETLINK_GET_STRICT_CHK, true },
    { SOL_ALG, ALG_SET_KEY, ALG_SET_AEAD_AUTHSIZE, true },
};

static long forward_option(struct call *call, bool may_use_all)
{
    int level = (int)call->raw[1], option = (int)call->raw[2];
    for (size_t i = 0; i < COUNT_OF(plain_options); i++)
        if (level == plain_options[i].level && option >= plain_options[i].first &&
            option <= plain_options[i].last)
            return plain_options[i].for_host && !may_use_all ? -EPERM : call_pass_on(call);
    return -ENOPROTOOPT;
}

long sys_getsockopt(struct call *call) { return forward_option(call, true); }

long sys_setsockopt(struct call *call)
{
    int option = (int)call->raw[2];
    bool is_filter =
        (int)call->raw[1] == SOL_SOCKET && (option == SO_ATTACH_FILTER || option == SO_ATTACH_REUSEPORT_CBPF);
    if (!is_filter || !policy_allows(RIGHT_NETWORK))
        return forward_option(call, policy_allows(RIGHT_NETWORK));
    struct sock_fprog program;
    if ((int)call->raw[4] != sizeof program) return -EINVAL;
    if (guest_read(call->raw[3], call->arg[3].p = &program, sizeof program)) return -EFAULT;
    program.filter = guest_pointer((uintptr_t)program.filter);
    return call_pass_on(call);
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
    message->host.msg_controllen = MIN(given->control_length, MAX_CONTROL_BYTES);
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
    struct file *files[MAX_PASSED_FILES];
    size_t count;
};

static long pass_file(int *fd, void *user)
{
    struct passed_files *passed = user;
    if (passed->count == MAX_PASSED_FILES) return -EINVAL;
    struct file *file = fds_get(&current_process()->fds, *fd);
    if (!file) return -EBADF;
    passed->files[passed->count++] = file;
    *fd = file->host;
    return 0;
}

/* A call that cannot block does not give way to a signal. */
#define MESSAGE_CALL(name, fd, message, flags)                                                               \
    ((flags) & MSG_DONTWAIT ? host_result(name((int)(fd), message, (int)(flags)))                            \
                            : HOST_CALL(name, fd, message, flags))

static long send_message(struct call *call, uint64_t at, uint64_t flags)
{
    struct message message;
    long result = read_message(at, &message);
    if (result) return result;
    const struct guest_msghdr *given = &message.given;
    if (given->control_length > MAX_CONTROL_BYTES) return -ENOBUFS;
    if (guest_read(given->control, message.control, given->control_length)) return -EFAULT;
    message.address = (struct address){ .held = NULL };
    if (given->name && given->name_length) {
        result = read_address(given->name, (int)given->name_length, false, &message.address);
        message.host.msg_name = &message.address.bytes;
        message.host.msg_namelen = message.address.length;
    }
    struct passed_files passed = { .count = 0 };
    if (!result) result = visit_descriptors(&message.host, pass_file, &passed);
    if (!result) result = MESSAGE_CALL(sendmsg, call->arg[0].n, &message.host, flags);
    while (passed.count) file_put(passed.files[--passed.count]);
    file_put(message.address.held);
    return result;
}

long sys_sendmsg(struct call *call) { return send_message(call, call->raw[1], call->raw[2]); }

static long receive_file(int *fd, void *cloexec)
{
    struct file *file;
    long result = file_new(*fd, origin_of_inherited(), NULL, &file);
    if (!result) result = fds_add(&current_process()->fds, file, 0, *(bool *)cloexec);
    *fd = result < 0 ? -1 : (int)result;
    return 0;
}

static long receive_message(struct call *call, uint64_t at, uint64_t given_flags)
{
    struct message message;
    long result = read_message(at, &message);
    if (result) return result;
    struct msghdr *host = &message.host;
    host->msg_name = &message.address.bytes;
    host->msg_namelen = sizeof message.address.bytes;
    memset(message.control, 0, host->msg_controllen);
    if ((result = MESSAGE_CALL(recvmsg, call->arg[0].n, host, given_flags | MSG_CMSG_CLOEXEC)) < 0)
        return result;
    visit_descriptors(host, receive_file, &(bool){ given_flags & MSG_CMSG_CLOEXEC });

    message.address.length = host->msg_namelen;
    uint32_t flags = (host->msg_flags & ~MSG_CMSG_CLOEXEC) | (given_flags & MSG_CMSG_CLOEXEC);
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

long sys_recvmsg(struct call *call) { return receive_message(call, call->raw[1], call->raw[2]); }

/* As on Linux, a timeout is looked at only between messages. `timeout` may be NULL. */
static long transfer_messages(struct call *call, long (*transfer)(struct call *, uint64_t, uint64_t),
                              struct timespec *timeout)
{
    uint64_t flags = call->raw[3], end_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (timeout) end_ns += MIN(timeout->tv_sec, INT_MAX) * NS_PER_SECOND + timeout->tv_nsec;
    uint32_t count = 0;
    for (uint64_t at = call->raw[1]; count < (uint32_t)call->raw[2] && count < IOV_MAX;) {
        long result = transfer(call, at, flags & ~MSG_WAITFORONE);
        /* A signal ends a batch only where it would have to wait. */
        if (result == HOST_RESTART && count)
            result = transfer(call, at, (flags & ~MSG_WAITFORONE) | MSG_DONTWAIT);
        uint32_t length = (uint32_t)result;
        if (result >= 0) result = guest_write(at + sizeof(struct guest_msghdr), &length, sizeof length);
        if (result) return count ? count : result;
        count++;
        at += sizeof(struct guest_msghdr) + sizeof(uint64_t);
        if (flags & MSG_WAITFORONE) flags |= MSG_DONTWAIT;
        if (!timeout) continue;
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        *timeout = timespec_of_ns(end_ns - MIN(now_ns, end_ns));
        if (now_ns >= end_ns) break;
    }
    return count;
}

long sys_sendmmsg(struct call *call) { return transfer_messages(call, send_message, NULL); }

long sys_recvmmsg(struct call *call)
{
    struct timespec *timeout = call->arg[4].p;
    if (timeout && (timeout->tv_sec < 0 || (uint64_t)timeout->tv_nsec >= NS_PER_SECOND)) return -EINVAL;
    return transfer_messages(call, receive_message, timeout);
}
