/* The contents of the files in /proc that describe the guest. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes the file at `path`. Returns false if it needs the host's file of that name, and there is none. */
typedef bool writer(FILE *to, const char *path);

writer describe_cpus, describe_auxv, describe_arguments, describe_environment;
writer describe_mappings; /* maps or smaps */
writer describe_stat, describe_statm, describe_status;
