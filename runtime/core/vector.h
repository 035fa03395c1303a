/* The vector unit. Every tier has the interpreter run its instructions. Elements that are masked off or in
 * the tail are always left undisturbed. */
#pragma once

#include "isa/insn.h"
#include "rvbox_system.h"

#include <string.h>

enum { MAX_VLENB = RVBOX_MAX_VLEN / 8, VXRM_SHIFT = 1 };

/* All zeroes is the state of a new hart. */
struct vector_state {
    bool is_used; /* the rest may not be all zeroes */
    bool is_legal;
    uint8_t vtype, vcsr;
    uint32_t vl, vstart;
    _Alignas(16) uint8_t bytes[32 * MAX_VLENB]; /* the registers, VLENB apart */
};

/* Each returns false if the instruction is illegal. A fault leaves its element in vstart. */
bool vector_compute(rvbox_hart *hart, uint32_t word);
bool vector_access(rvbox_hart *hart, uint32_t word, unsigned bits, bool stores);

/* Sets vtype, and vl to as much of `wanted` as fits. */
void vector_configure(rvbox_hart *hart, uint64_t vtype, uint64_t wanted);

/* ---- For vector.c and vector_memory.c ---- */

/* The registers of an operand. */
struct group {
    unsigned first;
    unsigned bits;  /* of an element: 1 in a mask */
    unsigned share; /* how many eighths of a register it has */
};

static inline unsigned vector_sew(const struct vector_state *v) { return 8 << (v->vtype >> 3 & 7); }
/* The field is a signed logarithm of three bits. */
static inline unsigned vector_lmul_eighths(const struct vector_state *v) { return 1 << ((v->vtype + 3) & 7); }

/* The group with as many elements of that width as vtype gives. */
static inline struct group group_of(const struct vector_state *v, unsigned first, unsigned bits)
{
    return (struct group){ first, bits, bits == 1 ? 8 : vector_lmul_eighths(v) * bits / vector_sew(v) };
}

static inline unsigned group_count(struct group g) { return (g.share + 7) / 8; }

static inline bool group_is_legal(struct group g)
{
    return g.bits <= 64 && g.share && g.share <= 64 && g.first % group_count(g) == 0;
}

static inline bool groups_overlap(struct group a, struct group b)
{
    return a.first < b.first + group_count(b) && b.first < a.first + group_count(a);
}

/* Of different widths, a destination may be only the start of its source, or end with a whole one. */
static inline bool group_may_feed(struct group source, struct group destination)
{
    if (source.bits == destination.bits || !groups_overlap(source, destination)) return true;
    if (destination.bits < source.bits) return destination.first == source.first;
    return source.share >= 8 &&
           source.first + group_count(source) == destination.first + group_count(destination);
}

static inline bool mask_bit(const uint8_t *mask, unsigned k) { return mask[k / 8] >> k % 8 & 1; }

static inline uint64_t element_at(const uint8_t *bytes, unsigned bits, unsigned k)
{
    uint64_t element = 0;
    if (bits == 1) return mask_bit(bytes, k);
    memcpy(&element, bytes + k * (bits / 8), bits / 8);
    return element;
}

static inline void set_element(uint8_t *bytes, unsigned bits, unsigned k, uint64_t element)
{
    if (bits == 1)
        bytes[k / 8] = (bytes[k / 8] & ~(1 << k % 8)) | (element & 1) << k % 8;
    else
        memcpy(bytes + k * (bits / 8), &element, bits / 8);
}

/* Has a copy of the statement for each width, in which `name` is a constant. */
#define FOR_WIDTH(name, bits, ...)                                                                           \
    switch (bits) {                                                                                          \
    case 1: {                                                                                                \
        enum { name = 1 };                                                                                   \
        __VA_ARGS__;                                                                                         \
    } break;                                                                                                 \
    case 8: {                                                                                                \
        enum { name = 8 };                                                                                   \
        __VA_ARGS__;                                                                                         \
    } break;                                                                                                 \
    case 16: {                                                                                               \
        enum { name = 16 };                                                                                  \
        __VA_ARGS__;                                                                                         \
    } break;                                                                                                 \
    case 32: {                                                                                               \
        enum { name = 32 };                                                                                  \
        __VA_ARGS__;                                                                                         \
    } break;                                                                                                 \
    default: {                                                                                               \
        enum { name = 64 };                                                                                  \
        __VA_ARGS__;                                                                                         \
    }                                                                                                        \
    }
