#include "cli/shipped.h"

#include "cli/memory_file.h"
#include "cli/message.h"
#include "cli/thread.h"
#include "core/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORTH_A_THREAD = 256 << 10 };

int shipped_open(const char *path, bool seal)
{
    struct stat about;
    int fd = -1;
    if (!seal && !stat(path, &about) && S_ISREG(about.st_mode)) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) return fd;

    uint8_t *bytes;
    size_t size;
    if (file_read(path, &bytes, &size)) die("%s: %s", path, rvbox_last_error());
    if ((fd = memory_file("artifact", bytes, size)) < 0) die("%s: cannot hold it in memory: %m", path);
    free(bytes);
    return fd;
}

static void *map_or_die(size_t size, int protection, int flags, int fd, const char *path)
{
    void *bytes = size ? mmap(NULL, size, protection, flags | MAP_PRIVATE | MAP_POPULATE, fd, 0) : "";
    if (bytes == MAP_FAILED) die("%s: %m", path);
    return bytes;
}

static void *unpack_units(void *argument)
{
    struct shipped *shipped = argument;
    for (uint32_t i = 0; i < shipped->artifact.image_count; i++)
        if (artifact_load_unit(&shipped->artifact, i, &shipped->units[i]))
            die("%s: %s", shipped->path, rvbox_last_error());
    return NULL;
}

void shipped_load(struct shipped *shipped, int fd, const char *path, bool native)
{
    *shipped = (struct shipped){ .path = path };
    const struct artifact *artifact = &shipped->artifact;
    size_t size = lseek(fd, 0, SEEK_END);
    if (artifact_parse(map_or_die(size, PROT_READ, 0, fd, path), size, &shipped->artifact) ||
        (native && artifact_check_cpu(artifact)))
        die("%s: %s", path, rvbox_last_error());

    shipped->files = must(calloc(artifact->image_count, sizeof *shipped->files));
    shipped->units = must(calloc(artifact->image_count, sizeof(rvbox_unit *)));
    shipped->is_unpacking =
        native && size >= WORTH_A_THREAD && thread_start(unpack_units, shipped, &shipped->unpacker);
    if (native && !shipped->is_unpacking) unpack_units(shipped);
    for (uint32_t i = 0; i < artifact->image_count; i++) {
        struct artifact_image image = artifact_image(artifact, i);
        void *elf = map_or_die(image.elf.size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1, path);
        if (artifact_unpack(artifact, &image.elf, elf)) {
            shipped_unit(shipped, 0); /* so that only one thread reports */
            die("%s: %s", path, rvbox_last_error());
        }
        shipped->files[i] = (rvbox_linux_file){ image.name, elf, image.elf.size };
    }
}

rvbox_unit *shipped_unit(struct shipped *shipped, uint32_t index)
{
    if (shipped->is_unpacking) pthread_join(shipped->unpacker, NULL);
    shipped->is_unpacking = false;
    return shipped->units ? shipped->units[index] : NULL;
}
