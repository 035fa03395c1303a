/* The view's table of mounts and of protected paths, and the text of paths. */
#pragma once

#include "linux/view.h"

enum { MAX_LINKS = 40 };

/* Takes the next name from `*path`, skipping `.`. Returns its length, or 0 at the end. */
size_t next_name(const char **path, const char **name);
bool is_parent(const char *name, size_t length);

/* These change a path of PATH_MAX bytes. The second gives -ELOOP for a `..`. */
long append_name(char *path, const char *name, size_t length);
long append_path(char *to, const char *path);
void remove_name(char *path);

/* Whether a guest could reach other processes, or the host's memory, through a file's file system. */
bool reaches_processes(int fd, bool read_only);

bool is_protected(const struct view *view, const char *path);

/* The innermost mount of one kind that holds a path, and of two equals the later. */
const struct mount *mount_of(const struct view *view, const char *path, bool is_sysroot, bool by_host_path);

long path_in_mount(const struct mount *mount, const char *host_path, char *out);
