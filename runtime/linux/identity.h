/* Under --root, a user without privileges passes for root, since package tools demand that. Nothing is
 * recorded: all of the user's files belong to root, and changes of owner and identity succeed with no effect.
 */
#pragma once

#include "linux/view.h"

/* Amends the result of a call that has been served, and the structures that it is about to give. */
long identity_pose(const struct call *call, long result);

/* Opens a file of the user's whose mode forbids it, as root could. */
long identity_open_as_root(struct process *process, struct file *dir, const char *path, struct open_how how,
                           struct file **out);
