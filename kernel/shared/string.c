#include "kernel/shared/string.h"

#include <stdint.h>

/* Pages are copied and zeroed here, so aligned data moves several words at a time. */
typedef struct __attribute__((may_alias)) {
    uintptr_t words[8];
} block;

static void copy_upwards(uint8_t *to, const uint8_t *from, size_t len)
{
    if (((uintptr_t)to | (uintptr_t)from) % _Alignof(block) == 0)
        for (; len >= sizeof(block); len -= sizeof(block), to += sizeof(block), from += sizeof(block)) {
#pragma clang loop unroll(full)
            for (size_t i = 0; i < 8; i++) ((block *)to)->words[i] = ((const block *)from)->words[i];
        }
    while (len--) *to++ = *from++;
}

void *memcpy(void *restrict to, const void *restrict from, size_t len)
{
    copy_upwards(to, from, len);
    return to;
}

void *memmove(void *to, const void *from, size_t len)
{
    if ((uintptr_t)to - (uintptr_t)from >= len)
        copy_upwards(to, from, len);
    else
        while (len--) ((uint8_t *)to)[len] = ((const uint8_t *)from)[len];
    return to;
}

void *memset(void *to, int byte, size_t len)
{
    uint8_t *at = to;
    if ((uintptr_t)at % _Alignof(block) == 0)
        for (; len >= sizeof(block); len -= sizeof(block), at += sizeof(block)) {
#pragma clang loop unroll(full)
            for (size_t i = 0; i < 8; i++) ((block *)at)->words[i] = UINTPTR_MAX / 0xff * (uint8_t)byte;
        }
    while (len--) *at++ = (uint8_t)byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t len)
{
    for (const uint8_t *l = left, *r = right; len--; l++, r++)
        if (*l != *r) return *l - *r;
    return 0;
}

size_t strlen(const char *text)
{
    size_t len = 0;
    while (text[len]) len++;
    return len;
}

int strcmp(const char *left, const char *right)
{
    while (*left && *left == *right) left++, right++;
    return (uint8_t)*left - (uint8_t)*right;
}
