/* The guest's view of the file system: the sysroot, the granted folders and a few synthetic files.
 *
 * Without --host, one rule confines it. We follow `..` and symbolic links ourselves, within the view; the
 * host kernel only ever opens a path beneath a mount's descriptor, and follows no link on the way. A race can
 * make a look-up fail, but not leave its mount. Every call on a path starts from what view_open() gives. */
#pragma once

#include "linux/process.h"

#include <linux/openat2.h>

struct mount {
    char *guest, *host; /* absolute, with no slash at the end: the root is "" */
    int fd;
    bool read_only, is_sysroot;
};

struct view {
    struct mount *mounts;
    int mount_count;
    /* Guest paths. All below one is read-only, and no name on the way to one can change. */
    const char **protected;
    int protected_count;
    const char *program;           /* the path of /proc/self/exe */
    bool program_is_synthetic;     /* the host has no such file in the view, so we serve it there */
    struct file *executable;       /* NULL until needed, if the program came as bytes */
    struct timespec program_mtime; /* of the file that the program's bytes are a copy of */
    bool uses_bundle;              /* the program is the one that came with it */

    struct refusal { /* a ring */
        char path[510];
        bool creates, read_only;
    } refusals[64]; /* the dynamic linker alone may try dozens of folders after the one that mattered */
    unsigned refusal_count;
};

/* Adds a mount. Takes over `fd`, or opens `host` if that is -1. */
rvbox_status view_mount(struct view *view, const char *host, const char *guest_path, int fd, bool read_only,
                        bool is_sysroot);
bool view_has_sysroot(const struct view *view);

/* The default sysroot, opened, if a program with this dynamic linker should get it. Otherwise -1. */
int view_open_default_sysroot(struct process *process, const char *linker);

/* Applies the configuration's `protected_paths` to the mounts. Refuses a writable one that lies in them. */
rvbox_status view_protect(struct view *view, const char *const *host_paths);

/* Starts the guest in the host's working directory if that is granted, or else in the view's root. */
rvbox_status view_enter(struct process *process);

/* Where the view shows a host path. Returns false if it does not. `out` has PATH_MAX bytes. */
bool view_path_of_host(const struct view *view, const char *host_path, char *out);

/* With an open flag: the caller is going to change the file, or what a folder holds. */
enum { VIEW_CHANGE = 1 << 30 };

/* openat(), with the host's flags and no mode. `dir` is NULL for the working directory. */
long view_open(struct process *process, struct file *dir, const char *path, int flags, struct file **out);

/* The same for openat2(). */
long view_open_resolving(struct process *process, struct file *dir, const char *path, struct open_how how,
                         struct file **out);

/* Whether view_open() with O_PATH and `flags` finds the path. Gives 0, or its error. */
long view_probe(struct process *process, struct file *dir, const char *path, int flags);

/* Opens the folder that holds the last name in `path`, in order to add or remove that name. Calls that do so
 * never follow it. A name on the way to a mount or a protected path gives -EBUSY. */
long view_open_parent(struct process *process, struct file *dir, const char *path, struct file **out,
                      const char **name);

/* The guest's absolute path of an open file. Returns its length; `out` has PATH_MAX bytes. */
long view_path_of(const struct view *view, const struct file *file, char *out);

/* `path` from `dir` as an absolute path, without `.` and repeated slashes. -ELOOP if it holds `..`. */
long view_absolute(struct process *process, struct file *dir, const char *path, char *out);

/* Whether `path` is `folder` or below it. If so, returns the rest, which is empty or starts with a slash. */
const char *path_below(const char *path, const char *folder);

/* Fills in the refused path that most likely explains a failure. The caller holds the address space's lock.
 */
void view_explain(const struct view *view, rvbox_linux_result *result);

/* Notes a path that the view could not give. */
void view_note_refusal(struct view *view, const char *path, bool creates, bool read_only);

/* ---- Posing as root ---- */

/* Under --root, a user without privileges passes for root, since package tools demand that. Nothing is
 * recorded: all of the user's files belong to root, and changes of owner and identity succeed with no effect.
 */

/* Amends the result of a call that has been served, and the structures that it is about to give. */
long identity_pose(const struct call *call, long result);

/* Opens a file of the user's whose mode forbids it, as root could. */
long identity_open_as_root(struct process *process, struct file *dir, const char *path, struct open_how how,
                           struct file **out);

/* ---- Synthetic files ---- */

/* fs/procfs.c serves /dev, /proc/self, the program, and the folders that lead to mounts. Paths are absolute,
 * as view_absolute() gives them. */

enum { NOT_SYNTHETIC = -515 };

long procfs_open(struct process *process, const char *path, int flags, struct file **out);
long procfs_readlink(struct process *process, const char *path, char *out); /* gives the target's length */

/* Whether a mount or a synthetic file is at `path` or below it. */
bool procfs_leads_through(const struct view *view, const char *path);

/* Opens such a path as a folder that holds only those. */
long procfs_open_folder(const char *path, int flags, struct file **out);
long procfs_read_folder(const struct file *folder, uint64_t address, uint64_t size);

/* Serves a call that reads or writes a descriptor of any kind but FILE_PLAIN. NOT_SYNTHETIC for other calls.
 */
long procfs_transfer(const struct call *call);

/* fs/descriptions.c has the contents of the files that describe the guest. Each function writes the file at
 * `path`, and returns false if it needs the host's file of that name, and there is none. */
typedef bool writer(FILE *to, const char *path);
writer describe_cpus, describe_auxv, describe_arguments, describe_environment;
writer describe_mappings; /* maps or smaps */
writer describe_stat, describe_statm, describe_status;

/* Makes a read-only file of these bytes. */
long procfs_file_of_bytes(const void *bytes, size_t size, int bundled, const char *name, struct file **out);
