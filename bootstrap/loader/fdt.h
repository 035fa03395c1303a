/* A read-only walker of flattened device trees. The tree comes from the firmware, which is trusted. */
#pragma once

#include "kernel/shared/bundle.h"

struct fdt_node {
    const char *name;
    const struct fdt_node *parent; /* NULL for the root */
    const uint32_t *properties;
    const char *strings;
};

struct fdt_range {
    uint64_t start, size;
};

/* The tree's size in bytes, or 0 if it is not one. */
uint32_t fdt_size(const void *tree);

/* Visits each node before its children. */
void fdt_walk(const void *tree, void (*visit)(const struct fdt_node *, void *), void *context);

/* Entry `index` of the tree's memory reservation block. The last has size 0. */
struct fdt_range fdt_reservation(const void *tree, unsigned index);

/* `data` is NULL if the node has no such property. */
struct bytes fdt_property(const struct fdt_node *node, const char *name);

uint32_t fdt_cell(struct bytes property, unsigned index);

/* A property of one or two cells. */
uint64_t fdt_number(const struct fdt_node *node, const char *name, uint64_t fallback);

/* Whether a property that lists strings has this one. */
bool fdt_lists(const struct fdt_node *node, const char *name, const char *string);

/* The first range of `reg`, or zeros. */
struct fdt_range fdt_reg(const struct fdt_node *node);
