/* Writes a hostile copy of an artifact, and checks what the library makes of it.
 *
 *     forge-artifact code IN OUT   ends its last function with a system call, which never runs
 *     forge-artifact size IN OUT   claims that its ELF file has 4 GiB */
#include "core/platform.h"
#include "forgery.h"

#include <elf.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 4) errx(2, "usage: forge-artifact code|size IN OUT");
    struct forgery f = forgery_open(argv[2]);
    struct unit_header *h = (void *)f.unit;
    bool is_bomb = !strcmp(argv[1], "size");
    if (is_bomb) {
        f.record->elf.size = ARTIFACT_MAX_BLOB;
    } else {
        /* Over the constants' first bytes, of which the greeter uses none. */
        uint32_t call = h->machine == EM_X86_64 ? 0x9090050f : 0xd4000001;
        memcpy(f.unit + h->code.offset + h->code.count, &call, sizeof call);
        h->code.count += sizeof call;
    }
    forgery_seal(&f);
    FILE *out = fopen(argv[3], "w");
    if (!out || !fwrite(f.file.bytes, f.file.size, 1, out) || fclose(out)) err(2, "%s", argv[3]);
    if (h->machine != PLATFORM_MACHINE) return 0;

    rvbox_module *module;
    rvbox_status refusal = is_bomb ? RVBOX_ERR_LIMIT : RVBOX_ERR_FORMAT;
    if (rvbox_module_new(f.file.bytes, f.file.size, &module) != refusal ||
        rvbox_module_open(argv[3], &module) != refusal)
        errx(1, "the library does not refuse it");
    must_succeed(is_bomb || (!rvbox_module_new_trusted(f.file.bytes, f.file.size, &module) &&
                             !rvbox_module_open_trusted(argv[3], &module)));
    return 0;
}
