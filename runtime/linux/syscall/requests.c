/* ioctl(), fcntl() and prctl(). A request reaches the host only if it is listed with the form of its
 * argument, so that no address or descriptor of the guest's is taken for the host's. Linux's headers give the
 * numbers, which like the structures are the same on RISC-V and on every host. */
#include "linux/process.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/blkpg.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/hdreg.h>
#include <linux/if_tun.h>
#include <linux/kd.h>
#include <linux/loop.h>
#include <linux/random.h>
#include <linux/rtc.h>
#include <linux/sockios.h>
#include <linux/vt.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/prctl.h>

struct request {
    uint32_t number;
    enum {
        FORM_NUMBER,
        FORM_DATA, /* points to data that holds no pointer and no descriptor */
        FORM_FD,
        FORM_FD_FIRST, /* points to a structure whose first member is a descriptor */
        FORM_NESTED,   /* points to a structure that holds a pointer to data, at `offset` */
    } form;
    uint16_t size, offset; /* of the last two */
};

#define NUMBER(request) { request, FORM_NUMBER, 0, 0 }
#define DATA(request) { request, FORM_DATA, 0, 0 }
#define FD(request) { request, FORM_FD, 0, 0 }
#define FD_FIRST(request, type) { request, FORM_FD_FIRST, sizeof(type), 0 }
#define NESTED(request, type, member) { request, FORM_NESTED, sizeof(type), offsetof(type, member) }

// clang-format off
static const struct request common_ioctls[] = {
    DATA(FIONREAD), DATA(FIONBIO), DATA(TCGETS), DATA(TCSETS), DATA(TCSETSW), DATA(TCSETSF), DATA(TCGETS2),
    DATA(TCSETS2), DATA(TCSETSW2), DATA(TCSETSF2), DATA(TIOCOUTQ), DATA(TIOCGWINSZ), DATA(TIOCGPGRP),
    DATA(TIOCGSID), DATA(TIOCGPTN),
    NUMBER(TCSBRK), NUMBER(TCSBRKP), NUMBER(TCXONC), NUMBER(TCFLSH),
};

static const struct request host_ioctls[] = {
    /* Terminals, serial lines and consoles */
    DATA(FIOASYNC), DATA(TIOCSWINSZ), DATA(TIOCSPGRP), DATA(TIOCSPTLCK), DATA(TIOCGPTLCK), DATA(TIOCPKT),
    DATA(TIOCGPKT), DATA(TIOCGEXCL), DATA(TIOCGDEV), DATA(TCGETA), DATA(TCSETA), DATA(TCSETAW), DATA(TCSETAF),
    DATA(TIOCSTI), DATA(TIOCMGET), DATA(TIOCMBIS), DATA(TIOCMBIC), DATA(TIOCMSET), DATA(TIOCGSOFTCAR),
    DATA(TIOCSSOFTCAR), DATA(TIOCLINUX), DATA(TIOCGSERIAL), DATA(TIOCSSERIAL), DATA(TIOCGETD), DATA(TIOCSETD),
    DATA(TIOCGLCKTRMIOS), DATA(TIOCSLCKTRMIOS), DATA(TIOCSERGETLSR), DATA(TIOCGICOUNT), DATA(KDGKBTYPE),
    DATA(KDGETMODE), DATA(KDGKBMODE), DATA(KDGKBENT), DATA(KDGKBSENT), DATA(KDGKBLED), DATA(KDGETLED),
    DATA(VT_OPENQRY), DATA(VT_GETSTATE), DATA(VT_GETMODE), DATA(VT_SETMODE),
    NUMBER(TIOCSCTTY), NUMBER(TIOCNOTTY), NUMBER(TIOCEXCL), NUMBER(TIOCNXCL), NUMBER(TIOCCONS),
    NUMBER(TIOCSBRK), NUMBER(TIOCCBRK), NUMBER(TIOCSIG), NUMBER(TIOCVHANGUP), NUMBER(TIOCSERCONFIG),
    NUMBER(TIOCMIWAIT), NUMBER(KIOCSOUND), NUMBER(KDMKTONE), NUMBER(KDSETMODE), NUMBER(KDSKBMODE),
    NUMBER(KDSKBLED), NUMBER(KDSETLED), NUMBER(KDSIGACCEPT), NUMBER(VT_ACTIVATE), NUMBER(VT_WAITACTIVE),
    NUMBER(VT_LOCKSWITCH), NUMBER(VT_UNLOCKSWITCH), NUMBER(VT_RELDISP), NUMBER(VT_DISALLOCATE),
    /* Files and file systems */
    DATA(FIBMAP), DATA(FIGETBSZ), DATA(FIOQSIZE), DATA(FITRIM), DATA(FS_IOC_FIEMAP), DATA(FS_IOC_GETFLAGS),
    DATA(FS_IOC_SETFLAGS), DATA(FS_IOC_GETVERSION), DATA(FS_IOC_SETVERSION), DATA(FS_IOC32_GETFLAGS),
    DATA(FS_IOC32_SETFLAGS), DATA(FS_IOC32_GETVERSION), DATA(FS_IOC32_SETVERSION), DATA(FS_IOC_FSGETXATTR),
    DATA(FS_IOC_FSSETXATTR),
    NUMBER(FIFREEZE), NUMBER(FITHAW), FD(FICLONE), FD_FIRST(FICLONERANGE, struct file_clone_range),
    /* Block and loop devices */
    DATA(BLKROSET), DATA(BLKROGET), DATA(BLKGETSIZE), DATA(BLKGETSIZE64), DATA(BLKRAGET), DATA(BLKSSZGET),
    DATA(BLKBSZGET), DATA(BLKBSZSET), DATA(BLKDISCARD), DATA(BLKIOMIN), DATA(BLKIOOPT), DATA(BLKALIGNOFF),
    DATA(BLKPBSZGET), DATA(BLKDISCARDZEROES), DATA(BLKSECDISCARD), DATA(BLKROTATIONAL), DATA(BLKZEROOUT),
    DATA(HDIO_GETGEO), DATA(LOOP_SET_STATUS64), DATA(LOOP_GET_STATUS64),
    NUMBER(BLKRRPART), NUMBER(BLKFLSBUF), NUMBER(BLKRASET), NUMBER(LOOP_CLR_FD), NUMBER(LOOP_SET_CAPACITY),
    NUMBER(LOOP_SET_DIRECT_IO), NUMBER(LOOP_SET_BLOCK_SIZE), NUMBER(LOOP_CTL_ADD), NUMBER(LOOP_CTL_REMOVE),
    NUMBER(LOOP_CTL_GET_FREE),
    FD(LOOP_SET_FD), FD(LOOP_CHANGE_FD), FD_FIRST(LOOP_CONFIGURE, struct loop_config),
    NESTED(BLKPG, struct blkpg_ioctl_arg, data),
    /* Sockets, interfaces and tunnels */
    DATA(FIOGETOWN), DATA(FIOSETOWN), DATA(SIOCSPGRP), DATA(SIOCGPGRP), DATA(SIOCATMARK), DATA(SIOCOUTQNSD),
    DATA(SIOCGSTAMP_OLD), DATA(SIOCGSTAMPNS_OLD), DATA(SIOCGSTAMP_NEW), DATA(SIOCGSTAMPNS_NEW),
    DATA(SIOCGIFNAME), DATA(SIOCSIFNAME), DATA(SIOCGIFINDEX), DATA(SIOCGIFFLAGS), DATA(SIOCSIFFLAGS),
    DATA(SIOCGIFADDR), DATA(SIOCSIFADDR), DATA(SIOCGIFBRDADDR), DATA(SIOCSIFBRDADDR), DATA(SIOCGIFDSTADDR),
    DATA(SIOCSIFDSTADDR), DATA(SIOCGIFNETMASK), DATA(SIOCSIFNETMASK), DATA(SIOCGIFHWADDR),
    DATA(SIOCSIFHWADDR), DATA(SIOCGIFTXQLEN), DATA(SIOCSIFTXQLEN), DATA(SIOCGIFMETRIC), DATA(SIOCSIFMETRIC),
    DATA(SIOCGIFMTU), DATA(SIOCSIFMTU), DATA(SIOCGIFMAP), DATA(SIOCSIFMAP), DATA(SIOCGIFPFLAGS),
    DATA(SIOCSIFPFLAGS), DATA(SIOCDIFADDR), DATA(SIOCADDMULTI), DATA(SIOCDELMULTI), DATA(SIOCDARP),
    DATA(SIOCSARP), DATA(SIOCGARP), DATA(TUNSETIFF), DATA(TUNGETIFF), DATA(TUNGETFEATURES),
    DATA(TUNSETTXFILTER), DATA(TUNGETSNDBUF), DATA(TUNSETSNDBUF), DATA(TUNGETVNETHDRSZ),
    DATA(TUNSETVNETHDRSZ), DATA(TUNSETQUEUE), DATA(TUNSETIFINDEX), DATA(TUNSETVNETLE), DATA(TUNGETVNETLE),
    DATA(TUNSETVNETBE), DATA(TUNGETVNETBE), DATA(TUNSETCARRIER),
    NUMBER(TUNSETDEBUG), NUMBER(TUNSETPERSIST), NUMBER(TUNSETOWNER), NUMBER(TUNSETLINK), NUMBER(TUNSETGROUP),
    NUMBER(TUNSETOFFLOAD),
    NESTED(SIOCGIFCONF, struct ifconf, ifc_buf),
    /* Clocks and randomness */
    DATA(RTC_ALM_READ), DATA(RTC_ALM_SET), DATA(RTC_RD_TIME), DATA(RTC_SET_TIME), DATA(RTC_IRQP_READ),
    DATA(RTC_EPOCH_READ), DATA(RTC_WKALM_RD), DATA(RTC_WKALM_SET), DATA(RTC_PLL_GET), DATA(RTC_PLL_SET),
    DATA(RTC_VL_READ), DATA(RNDGETENTCNT), DATA(RNDADDTOENTCNT), DATA(RNDADDENTROPY),
    NUMBER(RTC_AIE_ON), NUMBER(RTC_AIE_OFF), NUMBER(RTC_UIE_ON), NUMBER(RTC_UIE_OFF), NUMBER(RTC_PIE_ON),
    NUMBER(RTC_PIE_OFF), NUMBER(RTC_WIE_ON), NUMBER(RTC_WIE_OFF), NUMBER(RTC_IRQP_SET), NUMBER(RTC_EPOCH_SET),
    NUMBER(RTC_VL_CLR), NUMBER(RNDZAPENTCNT), NUMBER(RNDCLEARPOOL), NUMBER(RNDRESEEDCRNG),
};

static const struct request common_fcntls[] = {
    DATA(F_GETLK), DATA(F_SETLK), DATA(F_SETLKW), DATA(F_OFD_GETLK), DATA(F_OFD_SETLK), DATA(F_OFD_SETLKW),
    NUMBER(F_GETPIPE_SZ), NUMBER(F_SETPIPE_SZ), NUMBER(F_GET_SEALS), NUMBER(F_ADD_SEALS), NUMBER(F_GETLEASE),
};

/* These make the kernel signal a process, or block its open() with a lease. */
static const struct request host_fcntls[] = {
    DATA(F_GETOWN_EX), DATA(F_SETOWN_EX),
    NUMBER(F_SETLEASE), NUMBER(F_NOTIFY), NUMBER(F_GETOWN), NUMBER(F_SETOWN), NUMBER(F_GETSIG),
    NUMBER(F_SETSIG),
};

static const struct request common_prctls[] = {
    DATA(PR_SET_NAME), DATA(PR_GET_NAME), DATA(PR_GET_PDEATHSIG), DATA(PR_GET_CHILD_SUBREAPER),
    NUMBER(PR_SET_PDEATHSIG), NUMBER(PR_GET_DUMPABLE), NUMBER(PR_SET_CHILD_SUBREAPER),
    NUMBER(PR_GET_NO_NEW_PRIVS), NUMBER(PR_SET_NO_NEW_PRIVS), NUMBER(PR_GET_TIMERSLACK),
    NUMBER(PR_SET_TIMERSLACK),
};

static const struct request host_prctls[] = {
    NUMBER(PR_SET_DUMPABLE), NUMBER(PR_CAP_AMBIENT), NUMBER(PR_CAPBSET_READ), NUMBER(PR_CAPBSET_DROP),
    NUMBER(PR_GET_KEEPCAPS), NUMBER(PR_SET_KEEPCAPS), NUMBER(PR_GET_SECUREBITS), NUMBER(PR_SET_SECUREBITS),
    NUMBER(PR_GET_TIMING), NUMBER(PR_SET_TIMING), NUMBER(PR_MCE_KILL), NUMBER(PR_MCE_KILL_GET),
    NUMBER(PR_GET_IO_FLUSHER), NUMBER(PR_SET_IO_FLUSHER), NUMBER(PR_GET_SPECULATION_CTRL),
    NUMBER(PR_SET_SPECULATION_CTRL), NUMBER(PR_GET_THP_DISABLE), NUMBER(PR_SET_THP_DISABLE),
    NUMBER(PR_SET_PTRACER),
};
// clang-format on

/* The request is argument `at`, and its own argument the next. */
static long forward_request(struct call *call, int at, const struct request *request)
{
    union {
        struct loop_config largest;
        char bytes[sizeof(struct loop_config)];
        int fd;
    } copy;
    uint64_t address = call->raw[++at], given;
    if (request->form == FORM_FD && call_take_fd(call, at)) return -EBADF;
    if (request->form == FORM_DATA) call->arg[at].p = guest_pointer(address);
    if (!request->size) return call_pass_on(call);

    if (guest_read(address, call->arg[at].p = &copy, request->size)) return -EFAULT;
    if (request->form == FORM_FD_FIRST) return call_take_fd_in(call, at, &copy.fd) ?: call_pass_on(call);
    char *member = copy.bytes + request->offset;
    memcpy(&given, member, sizeof given);
    memcpy(member, &(void *){ given ? guest_pointer(given) : NULL }, sizeof given);
    long result = call_pass_on(call);
    memcpy(member, &given, sizeof given);
    /* Only SIOCGIFCONF changes its structure. */
    return result >= 0 && request->number == SIOCGIFCONF ? guest_write(address, &copy, request->size)
                                                         : result;
}

static const struct request *find(const struct request *requests, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (requests[i].number == number) return &requests[i];
    return NULL;
}

#define FIND(requests, number) find(requests, COUNT_OF(requests), (uint32_t)(number))

/* Gives `error` unless the request is one that all guests have, or one for --host and that is granted. */
static long serve(struct call *call, int at, const struct request *common, const struct request *for_host,
                  int error)
{
    const struct request *request = common ?: policy_allows(RIGHT_PROCESSES) ? for_host : NULL;
    return request ? forward_request(call, at, request) : -error;
}

long request_of_fcntl(struct call *call)
{
    const struct request *for_host = FIND(host_fcntls, call->raw[1]);
    return serve(call, 1, FIND(common_fcntls, call->raw[1]), for_host, for_host ? EPERM : EINVAL);
}

long sys_prctl(struct call *call)
{
    if ((int)call->raw[0] == PR_GET_TID_ADDRESS)
        return guest_write(call->raw[1], &call->thread->clear_tid, sizeof call->thread->clear_tid);
    return serve(call, 0, FIND(common_prctls, call->raw[0]), FIND(host_prctls, call->raw[0]), EINVAL);
}

/* The structure of a route depends on the socket's family. */
static long change_route(struct call *call)
{
    static const struct request of_ipv4 = NESTED(0, struct rtentry, rt_dev), of_ipv6 = DATA(0);
    int family;
    if (getsockopt(call->file[0]->host, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof family }))
        return -ENOTTY;
    return serve(call, 1, NULL, family == AF_INET ? &of_ipv4 : family == AF_INET6 ? &of_ipv6 : NULL, ENOTTY);
}

long sys_ioctl(struct call *call)
{
    struct fds *fds = &call->process->fds;
    uint32_t number = (uint32_t)call->raw[1];
    switch (number) {
    case FIOCLEX:
    case FIONCLEX: return fds_cloexec(fds, (int)call->raw[0], number == FIOCLEX) < 0 ? -EBADF : 0;
    case TIOCGPTPEER:
        if (!policy_allows(RIGHT_PROCESSES)) return -EPERM;
        call->arg[2].n = open_flags_to_host(call->raw[2]) | O_CLOEXEC;
        return fds_adopt(fds, call_pass_on(call), call->raw[2] & O_CLOEXEC);
    case SIOCADDRT:
    case SIOCDELRT: return change_route(call);
    default: return serve(call, 1, FIND(common_ioctls, number), FIND(host_ioctls, number), ENOTTY);
    }
}
