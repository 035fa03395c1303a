/* The guest's descriptors. Each stands for a host descriptor of its own, so the guest can never name one that
 * it was not given. */
#pragma once

#include <pthread.h>

#include <stdbool.h>
#include <stdint.h>

enum { NO_MOUNT = -1 };

/* What a descriptor passes on to its duplicates. */
struct file_origin {
    int mount;      /* the mount that it was found in, or NO_MOUNT */
    int bundled;    /* as in rvbox_linux_image */
    bool read_only; /* its owner, mode, times and attributes are not the guest's to change */
    bool listing;   /* a synthetic folder; the host file holds its getdents64() records */
};

/* A call holds a reference, so that a close on another thread cannot hand the host's number to another use.
 */
struct file {
    int references;
    int host;
    struct file_origin origin;
    char *name; /* the guest's path of a file that the host does not have there, or NULL */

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

struct fd_slot {
    struct file *file;
    bool cloexec;
};

struct fds {
    pthread_mutex_t lock;
    struct fd_slot *slots;
    int capacity;
    int lowest_free; /* no free slot is below it */
    int limit;
    struct file *cwd; /* NULL where it is the host's */
};

void fds_init(struct fds *fds);
void fds_read_limit(struct fds *fds);

/* Whether a number is within the limit. */
bool fds_allow(struct fds *fds, int fd);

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

/* Points each of the host's standard streams that no guest descriptor uses at /dev/null. */
void fds_release_streams(struct fds *fds);

/* For the child of a vfork, which has the same host numbers in a host table of its own. The parent frees the
 * copy, which closes nothing. */
bool fds_copy(struct fds *from, struct fds *to);
void fds_free_copy(struct fds *fds);
void file_free_copy(struct file *file);
