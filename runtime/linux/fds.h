/* The guest's descriptors. Each stands for a host descriptor of its own, so the guest can never name one that
 * it was not given. */
#pragma once

#include <pthread.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { NO_MOUNT = -1 };

/* Those after the first are synthetic, and their host file is not what the guest reads. */
enum file_kind {
    FILE_PLAIN,
    FILE_LISTING, /* a folder; the host file holds its getdents64() records */
    FILE_LINK,    /* a symbolic link, opened with O_PATH */
    FILE_MEMORY,  /* /proc/self/mem; the host file keeps only the position */
    FILE_PAGEMAP, /* /proc/self/pagemap; likewise */
};

/* What a descriptor passes on to its duplicates. */
struct file_origin {
    int mount;      /* the mount that it was found in, or NO_MOUNT */
    int bundled;    /* as in rvbox_linux_image */
    bool read_only; /* its owner, mode, times and attributes are not the guest's to change */
    enum file_kind kind;
};

/* A call holds a reference, so that a close on another thread cannot hand the host's number to another use.
 */
struct file {
    int references;
    int host;
    struct file_origin origin;
    char *name;     /* the guest's path of a file that the host does not have there, or NULL */
    bool is_direct; /* the host's kernel found it by the very folder and path that the guest gave */

    /* Set when the dynamic linker maps code from the file, so that close() can announce the library. */
    bool holds_code;
    uint64_t code_address, code_offset;
};

/* The origins of files outside any mount: those that the guest made, such as a pipe, and those that it
 * inherited or received, whose metadata it may change only with --host. */
extern const struct file_origin made_by_guest;
struct file_origin origin_of_inherited(void);

/* file_new() takes ownership of the descriptor `host`, or returns it if it is a negative errno. */
long file_new(long host, struct file_origin origin, const char *name, struct file **out);
long file_duplicate(const struct file *file, struct file **out);

/* A placeholder for a descriptor that is not open. Its host descriptor is -1. */
struct file *file_invalid(void);
struct file *file_get(struct file *file);

/* The last reference closes the file, and gives the result of that. */
long file_put(struct file *file);

/* A host path that leads to the file itself, even if that is a symbolic link. */
struct file_path {
    char text[32];
};
struct file_path file_path(int host);

/* A file in the host's /proc, as the first two arguments of an *at call. It is found after a chroot too. */
struct proc_path {
    int dir;
    char text[64];
};
__attribute__((format(printf, 1, 2))) struct proc_path proc_path(const char *format, ...);

/* Opens that for reading, or returns NULL. */
FILE *proc_open(struct proc_path path);

/* The host's path of a descriptor. Returns its length; `out` has PATH_MAX bytes. */
long host_path_of(int fd, char *out);

struct fd_slot {
    struct file *file;
    bool cloexec;
};

struct fds {
    pthread_mutex_t lock;
    struct fd_slot *slots;
    int capacity;
    int lowest_free;  /* no free slot is below it */
    struct file *cwd; /* NULL where it is the host's */
};

/* Whether a number is within the calling process's RLIMIT_NOFILE. */
bool fds_allow(int fd);

/* These return a reference, or NULL. */
struct file *fds_get(struct fds *fds, int fd);
struct file *fds_get_cwd(struct fds *fds);

/* These take over the reference, even on failure, and return the number. */
long fds_add(struct fds *fds, struct file *file, int lowest, bool cloexec);
long fds_set(struct fds *fds, struct file *file, int fd, bool cloexec);
void fds_set_cwd(struct fds *fds, struct file *file);

/* Gives the guest what a host call has made, or passes its error on. */
long fds_adopt(struct fds *fds, long host, bool cloexec);

/* The same for two, whose numbers go to `address`. */
long fds_adopt_pair(struct fds *fds, const int host[2], bool cloexec, uint64_t address);

long fds_close(struct fds *fds, int fd);

/* Returns the flag as it was; `set` is 0, 1, or -1 to leave it. */
long fds_cloexec(struct fds *fds, int fd, int set);

/* The first open descriptor from `fd` on, or -1. */
int fds_next(struct fds *fds, int fd);

/* Adopts the standard streams, and with `all` the other descriptors that this process inherited. */
void fds_inherit(struct fds *fds, bool all);

/* Lets go of each of the host's standard streams that no guest descriptor uses. */
void fds_release_streams(struct fds *fds);

/* For the child of a vfork, which has the same host numbers in a host table of its own. The parent frees the
 * copy, which closes nothing. */
bool fds_copy(struct fds *from, struct fds *to);
void fds_free_copy(struct fds *fds);
