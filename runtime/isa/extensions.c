#include "isa/insn.h"

#include <fnmatch.h>
#include <string.h>

#define AS_NAME(name) #name,
static const char implemented[][12] = { RV_EXTENSIONS(AS_NAME) };

bool isa_has_extension(const char *name)
{
    for (size_t k = 0; k < EXTENSION_COUNT; k++)
        if (!strcmp(name, implemented[k])) return true;
    return false;
}

bool isa_is_shown(const char *name, bool is_built_for_v)
{
    /* Linux spells G and B out, only some hosts give Ztso's order, and no tier promises constant time. */
    if (!isa_has_extension(name) || !fnmatch("@(g|b|ztso|zkt|zvkt)", name, FNM_EXTMATCH)) return false;
    return is_built_for_v || fnmatch("@(v|zv*|zfa|zfhmin|zicbo[mz])", name, FNM_EXTMATCH) != 0;
}

uint32_t isa_letters(void)
{
    uint32_t letters = 0;
    for (const struct encoding *e = encodings; e < encodings + OP_COUNT; e++)
        if (!implemented[e->extension][1] && !(e->properties & VECTOR))
            letters |= 1U << (*implemented[e->extension] - 'a');
    return letters | 1U << ('c' - 'a');
}

/* The standard extensions that rvbox lacks, so that a trap can say what a program needs. The first row that
 * matches an illegal instruction wins. */
static const struct {
    uint32_t mask, match;
    const char *name;
} extensions[] = {
    { 0xf800307f, 0x30002057, "Zvbc" },
    { 0x0000007f, 0x00000077, "Zvk" },
    { 0x0000705f, 0x00004007, "Q" },
    { 0x06000073, 0x04000043, "Zfh" }, /* fused */
    { 0x06000073, 0x06000043, "Q" },
    { 0x0600007f, 0x04000053, "Zfh" },
    { 0x0600007f, 0x06000053, "Q" },
    { 0xfdf0007f, 0x40300053, "Q" },
    { 0xfe00407f, 0x0a000033, "Zbc" },
    { 0xfe00407f, 0x08004033, "Zbkb" }, /* pack */
    { 0xfe00707f, 0x0800403b, "Zbkb" },
    { 0xfff0707f, 0x68705013, "Zbkb" }, /* brev8 */
    { 0xfe00107f, 0x28000033, "Zbkx" },
    { 0xff80707f, 0x10001013, "Zknh" },
    { 0xffe0707f, 0x10801013, "Zksh" },
    { 0x3a00707f, 0x30000033, "Zksed" },
    { 0xb200707f, 0x32000033, "Zkne or Zknd" },
    { 0xfe00707f, 0x30001013, "Zkne or Zknd" },
    { 0x0000607f, 0x0000002f, "Zabha" },
    { 0xf800007f, 0x2800002f, "Zacas" },
    { 0xfff0007f, 0x01500073, "Zkr" },
};

const char *missing_extension(uint32_t word)
{
    for (size_t k = 0; k < sizeof extensions / sizeof *extensions; k++)
        if ((word & extensions[k].mask) == extensions[k].match) return extensions[k].name;
    return NULL;
}
