/* Vector loads and stores: element by element, or as one copy within a page. */
#include "abi/page.h"
#include "core/interpreter_vocabulary.h"

enum mode { UNIT_STRIDE, INDEXED_UNORDERED, STRIDED, INDEXED_ORDERED };

/* With a unit stride, in place of rs2. */
enum { PLAIN = 0, WHOLE_REGISTERS = 8, WHOLE_MASK = 11, FAULT_ONLY_FIRST = 16 };

/* `fields` elements, from groups that follow one another, make a segment in memory. */
struct transfer {
    struct group data, index; /* the index has no bits unless there is one */
    unsigned fields, count;
    uint64_t base, stride;
    bool stores, is_masked, stops_at_fault;
};

static void touch_byte(void *byte) { (void)*(volatile uint8_t *)byte; }

static bool is_readable(const rvbox_sandbox *box, uint64_t address)
{
    struct host_fault fault;
    return fault_guard(box, touch_byte, box->base + (address & box->mask), &fault);
}

static bool lies_in_page(uint64_t page, uint64_t address, uint64_t size)
{
    return address - page <= RVBOX_PAGE_SIZE - size;
}

/* Within one page, only the first element can fault. */
static bool copy_at_once(machine *m, const struct transfer *t, uint8_t *data)
{
    unsigned size = t->data.bits / 8, length = t->count * size;
    if (t->is_masked || t->fields > 1 || t->index.bits || t->stride != size || m->hart->vector.vstart ||
        !length || !lies_in_page(align_down(t->base, RVBOX_PAGE_SIZE), t->base, length))
        return false;
    uint8_t *memory = (uint8_t *)reach(m, t->base);
    load(m, 8, t->base, 0); /* so that a fault names the first address, wherever memcpy() starts */
    if (t->stores) {
        store(m, t->data.bits, t->base, 0, element_at(data, t->data.bits, 0));
        memcpy(memory + size, data + size, length - size);
    } else {
        memcpy(data, memory, length);
    }
    hart_order_after_loads(m->hart);
    return true;
}

static inline __attribute__((always_inline)) void copy_elements(machine *m, const struct transfer *t,
                                                                uint8_t *data, unsigned bits)
{
    struct vector_state *v = &m->hart->vector;
    const rvbox_sandbox *box = m->hart->box;
    const uint8_t *index = v->bytes + t->index.first * box->vlenb;
    unsigned size = t->fields * (bits / 8), group_size = group_count(t->data) * box->vlenb;
    uint64_t good_page = t->base - RVBOX_PAGE_SIZE;
    for (unsigned k = v->vstart; k < t->count; k++) {
        if (t->is_masked && !mask_bit(v->bytes, k)) continue;
        uint64_t address = t->base + (t->index.bits ? element_at(index, t->index.bits, k) : k * t->stride);
        if (t->stops_at_fault && k && !lies_in_page(good_page, address, size)) {
            if (!is_readable(box, address) || !is_readable(box, address + size - 1)) return (void)(v->vl = k);
            good_page = align_down(address + size - 1, RVBOX_PAGE_SIZE);
        }
        v->vstart = k;
        for (unsigned field = 0; field < t->fields; field++)
            if (t->stores)
                store(m, bits, address, field * (bits / 8), element_at(data + field * group_size, bits, k));
            else
                set_element(data + field * group_size, bits, k, load(m, bits, address, field * (bits / 8)));
    }
}

static bool is_legal(const struct transfer *t)
{
    struct group all = { t->data.first, t->data.bits, 8 * t->fields * group_count(t->data) };
    if (!group_is_legal(t->data) || group_count(all) > 8 || all.first + group_count(all) > 32) return false;
    if (t->index.bits && !group_is_legal(t->index)) return false;
    if (t->stores) return true;
    if (t->is_masked && !t->data.first) return false;
    return !t->index.bits ||
           (t->fields > 1 ? !groups_overlap(t->index, all) : group_may_feed(t->index, t->data));
}

/* Returns false for a reserved encoding. */
static bool describe(machine *m, uint32_t word, unsigned bits, struct transfer *t)
{
    const struct vector_state *v = &m->hart->vector;
    unsigned vd = word >> 7 & 31, rs2 = word >> 20 & 31;
    enum mode mode = word >> 26 & 3;
    if (word >> 28 & 1) return false;
    if (mode == UNIT_STRIDE && rs2 == WHOLE_REGISTERS) {
        t->data = (struct group){ vd, bits, 8 * t->fields };
        t->count = t->data.share * m->hart->box->vlenb / bits;
        t->stride = bits / 8;
        t->fields = 1;
        return is_power_of_two(t->data.share) && !t->is_masked && (!t->stores || bits == 8);
    }
    if (!v->is_legal) return false;
    if (mode == UNIT_STRIDE && rs2 == WHOLE_MASK) {
        t->data = (struct group){ vd, 8, 8 };
        t->count = (v->vl + 7) / 8;
        t->stride = 1;
        return bits == 8 && t->fields == 1 && !t->is_masked;
    }
    bool is_indexed = mode == INDEXED_ORDERED || mode == INDEXED_UNORDERED;
    t->data = group_of(v, vd, is_indexed ? vector_sew(v) : bits);
    if (is_indexed) t->index = group_of(v, rs2, bits);
    t->count = v->vl;
    t->stride = mode == STRIDED ? x(m, rs2) : t->fields * (bits / 8);
    t->stops_at_fault = mode == UNIT_STRIDE && rs2 == FAULT_ONLY_FIRST && !t->stores;
    return mode != UNIT_STRIDE || rs2 == PLAIN || t->stops_at_fault;
}

bool vector_access(rvbox_hart *hart, uint32_t word, unsigned bits, bool stores)
{
    machine m = { .hart = hart, .mask = hart->box->mask, .pc = hart->context.cpu.pc };
    struct transfer t = { .fields = (word >> 29) + 1,
                          .base = x(&m, word >> 15 & 31),
                          .stores = stores,
                          .is_masked = !(word >> 25 & 1) };
    if (!describe(&m, word, bits, &t) || !is_legal(&t)) return false;
    uint8_t *data = hart->vector.bytes + t.data.first * hart->box->vlenb;
    hart->vector.is_used = true;
    if (!copy_at_once(&m, &t, data)) FOR_WIDTH(BITS, t.data.bits, copy_elements(&m, &t, data, BITS));
    return true;
}
