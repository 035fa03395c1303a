#include "bootstrap/loader/fdt.h"

#include "kernel/shared/string.h"

#define FDT_MAGIC 0xd00dfeed
enum { HEADER_MAGIC, HEADER_SIZE, HEADER_STRUCTURE, HEADER_STRINGS, HEADER_RESERVATIONS }; /* in cells */
enum { TOKEN_BEGIN_NODE = 1, TOKEN_END_NODE, TOKEN_PROPERTY, TOKEN_NOP };
enum { PROPERTY_LEN = 1, PROPERTY_NAME, PROPERTY_DATA }; /* in cells from the token */
enum { CELL = 4, DEFAULT_ADDRESS_CELLS = 2, DEFAULT_SIZE_CELLS = 1 };

static uint32_t cell(const void *cells, unsigned index)
{
    return __builtin_bswap32(((const uint32_t *)cells)[index]);
}
static size_t cells_for(size_t bytes) { return (bytes + CELL - 1) / CELL; }
static const void *block(const void *tree, unsigned field) { return (const char *)tree + cell(tree, field); }

static uint64_t number(const void *cells, unsigned first, unsigned count)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < count; i++) value = value << 32 | cell(cells, first + i);
    return value;
}

static bool is_in_properties(const uint32_t *at)
{
    return cell(at, 0) == TOKEN_PROPERTY || cell(at, 0) == TOKEN_NOP;
}

static const uint32_t *skip_property(const uint32_t *at)
{
    return at + (cell(at, 0) == TOKEN_NOP ? 1 : PROPERTY_DATA + cells_for(cell(at, PROPERTY_LEN)));
}

uint32_t fdt_size(const void *tree)
{
    return cell(tree, HEADER_MAGIC) == FDT_MAGIC ? cell(tree, HEADER_SIZE) : 0;
}

/* Walks sibling nodes from `at`, and returns where they end. */
static const uint32_t *walk(const void *tree, const uint32_t *at, const struct fdt_node *parent,
                            void (*visit)(const struct fdt_node *, void *), void *context)
{
    for (;; at++) {
        while (is_in_properties(at)) at = skip_property(at);
        if (cell(at, 0) != TOKEN_BEGIN_NODE) return at;
        const char *name = (const char *)(at + 1);
        struct fdt_node node = { name, parent, at + 1 + cells_for(strlen(name) + 1),
                                 block(tree, HEADER_STRINGS) };
        visit(&node, context);
        at = walk(tree, node.properties, &node, visit, context);
    }
}

void fdt_walk(const void *tree, void (*visit)(const struct fdt_node *, void *), void *context)
{
    walk(tree, block(tree, HEADER_STRUCTURE), NULL, visit, context);
}

struct fdt_range fdt_reservation(const void *tree, unsigned index)
{
    const void *entries = block(tree, HEADER_RESERVATIONS);
    return (struct fdt_range){ number(entries, 4 * index, 2), number(entries, 4 * index + 2, 2) };
}

struct bytes fdt_property(const struct fdt_node *node, const char *name)
{
    for (const uint32_t *at = node->properties; is_in_properties(at); at = skip_property(at))
        if (cell(at, 0) == TOKEN_PROPERTY && !strcmp(node->strings + cell(at, PROPERTY_NAME), name))
            return (struct bytes){ at + PROPERTY_DATA, cell(at, PROPERTY_LEN) };
    return (struct bytes){ 0 };
}

uint32_t fdt_cell(struct bytes property, unsigned index) { return cell(property.data, index); }

uint64_t fdt_number(const struct fdt_node *node, const char *name, uint64_t fallback)
{
    struct bytes property = fdt_property(node, name);
    return property.data ? number(property.data, 0, property.len / CELL) : fallback;
}

bool fdt_lists(const struct fdt_node *node, const char *name, const char *string)
{
    struct bytes list = fdt_property(node, name);
    const char *text = list.data;
    for (size_t at = 0; at < list.len; at += strlen(text + at) + 1)
        if (!strcmp(text + at, string)) return true;
    return false;
}

struct fdt_range fdt_reg(const struct fdt_node *node)
{
    unsigned address_cells = fdt_number(node->parent, "#address-cells", DEFAULT_ADDRESS_CELLS);
    unsigned size_cells = fdt_number(node->parent, "#size-cells", DEFAULT_SIZE_CELLS);
    struct bytes reg = fdt_property(node, "reg");
    if (reg.len < (address_cells + size_cells) * CELL) return (struct fdt_range){ 0 };
    return (struct fdt_range){ number(reg.data, 0, address_cells),
                               number(reg.data, address_cells, size_cells) };
}
