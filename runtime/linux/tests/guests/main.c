/* cases GROUP [WORD...]   runs the cases of GROUP.c, but for those that $SKIP names
 * cases NAME [WORD...]    runs that one case, in this process */
#include "cases.h"

extern const struct test_case __start_cases[], __stop_cases[];
char **arguments;

void check_failed(const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: %s (errno %d)\n", file, line, text, errno);
    _exit(1);
}

char *map_pages(size_t count, int prot)
{
    char *pages = mmap(NULL, count * PAGE, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

int status_of(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int status_in_child(void (*function)(void))
{
    pid_t child = fork();
    if (child) return status_of(child);
    function();
    _exit(0);
}

void write_file(const char *path, const char *text, mode_t mode)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
    CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text) && !close(fd));
}

bool reads(int fd, const char *text)
{
    char buffer[256];
    return read(fd, buffer, sizeof buffer) == (ssize_t)strlen(text) && !strncmp(buffer, text, strlen(text));
}

const char *contents_of(const char *path)
{
    static char text[64 << 10];
    FILE *file = fopen(path, "r");
    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

bool links_to(const char *path, const char *target)
{
    char text[4096] = "";
    return readlink(path, text, sizeof text - 1) > 0 && !strcmp(text, target);
}

int main(int argc, char **argv)
{
    if (getenv("NO_ARGUMENTS")) return argc != 1 || *argv[0];
    CHECK(argc > 1);
    arguments = argv;
    setvbuf(stdout, NULL, _IONBF, 0);
    int passed = 0, failed = 0;
    for (const struct test_case *each = __start_cases; each < __stop_cases; each++) {
        if (!strcmp(each->name, argv[1])) {
            each->run();
            return 0;
        }
        if (strncmp(each->file, argv[1], strlen(argv[1])) != 0 || each->file[strlen(argv[1])] != '.')
            continue;
        if (getenv("SKIP") && strstr(getenv("SKIP"), each->name)) continue;
        int status = status_in_child(each->run);
        if (status) printf("FAILED %s: status %d\n", each->name, status);
        *(status ? &failed : &passed) += 1;
    }
    printf("%s: %d passed, %d failed\n", argv[1], passed, failed);
    return failed || !passed;
}
