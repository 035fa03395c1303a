/* The ELF files whose code is mapped: the program, its dynamic linker and their libraries. */
#pragma once

#include "abi/elf.h"
#include "linux/process.h"

/* Held around hooks.code_mapped. It comes before every other lock. */
extern pthread_mutex_t images_hook_lock;

/* Reads the headers of a 64-bit RISC-V file. */
rvbox_status image_parse(const rvbox_linux_image *image, struct elf_program *elf);

/* The path of a program's dynamic linker. */
struct linker_path {
    char text[ELF_MAX_INTERP];
};
struct linker_path image_linker(const rvbox_linux_image *program, const struct elf_program *elf);

/* Lays out the sandbox, loads the program and its dynamic linker, and points the thread's hart at their
 * entry. `execfn` is the path by which the program was started. */
rvbox_status images_start(struct thread *thread, rvbox_linux_image *program, const struct elf_program *elf,
                          const char *execfn);

/* Tells the hook of a library that the dynamic linker has finished mapping. */
void images_add_library(struct process *process, struct file *file);

/* Opens the bundled file that has the last name in `path`, or gives NOT_SYNTHETIC. */
long images_open_bundled(const char *path, struct file **out);

/* The file that holds an address, or NULL. The caller holds the address space's lock. */
const rvbox_linux_image *images_find(uint64_t address);

/* Maps a whole file for reading, and sets the image's bytes and size. Returns false, with errno, on failure.
 */
bool image_map_file(rvbox_linux_image *image);
void image_unmap_file(const rvbox_linux_image *image);
