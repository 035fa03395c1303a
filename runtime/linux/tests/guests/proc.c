/* What /proc tells a guest of itself, with any rights. */
#include "cases.h"

#include <dirent.h>
#include <pthread.h>

CASE(cpus_are_riscv) { CHECK(strstr(contents_of("/proc/cpuinfo"), "isa\t\t: rv64imafdc_")); }

CASE(links_by_every_spelling)
{
    static const char *const links[] = {
        "/proc/self/exe",         "/dev/stdout",  "/dev/fd/40", "/proc/thread-self/fd/40",
        "/proc/self/fd/../fd/40", "to-self/fd/40"
    };
    char here[4096];
    struct stat info;
    write_file("file", "text", 0600);
    CHECK(getcwd(here, sizeof here) && dup2(open(".", O_RDONLY), 40) == 40 &&
          !symlink("/proc/self", "to-self"));
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        CHECK(!lstat(links[i], &info) && S_ISLNK(info.st_mode) && !stat(links[i], &info) &&
              !S_ISLNK(info.st_mode));
        FAILS(open(links[i], O_RDONLY | O_NOFOLLOW), ELOOP);
        CHECK(i < 2 || links_to(links[i], here));
    }
    CHECK(reads(open("/dev/fd/40/file", O_RDONLY), "text") &&
          reads(open("to-self/fd/40/file", O_RDONLY), "text"));
    CHECK(reads(openat(open("/proc/self/fd", O_RDONLY), "40/file", O_RDONLY), "text"));
    FAILS(lstat("/proc/self/fd/41", &info), ENOENT);
    CHECK(!chdir("/proc/self/fd") && links_to("40", here));
    FAILS(read(open(".", O_RDONLY), here, 1), EISDIR);
}

CASE(mappings_have_offsets_and_paths)
{
    char line[128];
    int fd = open("mapped", O_RDWR | O_CREAT, 0600);
    char *pages = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 1 << 16);
    CHECK(!ftruncate(fd, 2 << 16) && pages != MAP_FAILED);
    memset(pages, 1, 1 << 16);
    snprintf(line, sizeof line, "%08lx-%08lx rw-s 00010000 ", (long)pages, (long)pages + (1 << 16));
    const char *found = strstr(contents_of("/proc/self/maps"), line);
    CHECK(found && strstr(found, "/mapped\n") == strchr(found, '\n') - strlen("/mapped") &&
          strstr(found, "[stack]"));
    CHECK((found = strstr(contents_of("/proc/self/smaps"), line)) &&
          strtol(strstr(found, "Rss:") + 4, NULL, 10) == 64);
    CHECK(strstr(contents_of("/proc/self/maps"), basename(arguments[0])));
}

CASE(rewritten_arguments)
{
    memcpy(arguments[0], "new", sizeof "new");
    CHECK(!strcmp(contents_of("/proc/self/cmdline"), "new"));
}

static void *wait_for_ever(void *unused)
{
    for (;;) pause();
    return unused;
}

CASE(tasks_are_the_guests_threads)
{
    int count = 0;
    CHECK(!pthread_create(&(pthread_t){ 0 }, NULL, wait_for_ever, NULL));
    DIR *folder = opendir("/proc/self/task");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) count += *entry->d_name != '.';
    CHECK(count == 2);
}

/* The host writes a newline in a path as four characters, so the line outgrows any path. */
CASE(a_long_path_cannot_forge_a_mapping)
{
    char name[256] = "";
    memset(name, '\n', 251);
    for (int k = 0; k < 4; k++) CHECK(!mkdir(name, 0700) && !chdir(name));
    snprintf(name, sizeof name, "%220s0-ffffffffffffffff r 0 0 1 x", "");
    int fd = open(name, O_RDWR | O_CREAT, 0600);
    CHECK(mmap((void *)0x10000000, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED);
    CHECK(strstr(contents_of("/proc/self/maps"), "[stack]"));
}
