/* Test cases that run as a guest. Each source file is a group; each case gets a process of its own. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct test_case {
    const char *file, *name;
    void (*run)(void);
};

#define CASE(name)                                                                                           \
    static void name(void);                                                                                  \
    static const struct test_case case_##name                                                                \
        __attribute__((used, section("cases"), aligned(8))) = { __FILE_NAME__, #name, name };                \
    static void name(void)

_Noreturn void check_failed(const char *file, int line, const char *text);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE_NAME__, __LINE__, #condition))
#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))

enum { PAGE = 4096 };

/* The program's argv. Words after the first two are for the cases. */
extern char **arguments;

/* Anonymous, private pages. */
char *map_pages(size_t count, int prot);

/* Waits for a child, and gives its status as a shell would. */
int status_of(pid_t child);

/* Runs `function` in a child, and gives that status. */
int status_in_child(void (*function)(void));

void write_file(const char *path, const char *text, mode_t mode);

/* Whether one read of `fd` gives exactly `text`. */
bool reads(int fd, const char *text);

/* A file's text, until the next call. */
const char *contents_of(const char *path);

/* Whether a symbolic link holds `target`. */
bool links_to(const char *path, const char *target);
