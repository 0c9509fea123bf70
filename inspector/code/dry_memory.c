#include "code/dry_memory.h"

struct dry_store {
    const struct dry_store *earlier;
    struct range range;
    uint64_t value;
    bool is_known;
    bool only_forgets; // by `change`
    enum dry_change change;
};

bool dry_memory_is_private(const struct dry_memory *memory, uint64_t address)
{
    return range_holds(memory->question->frame, address) || range_holds(memory->stack, address);
}

bool dry_memory_leads_on(const struct dry_memory *memory, uint64_t value)
{
    const struct dry_question *question = memory->question;
    return dry_memory_is_private(memory, value) || question->is_watched(question->context, value);
}

bool dry_memory_read(const struct dry_memory *memory, uint64_t address, size_t size, uint64_t *out)
{
    const struct dry_question *question = memory->question;
    unsigned changes = 0;
    const struct dry_store *store = memory->stores;
    for (; store; store = store->earlier) {
        if (address >= store->range.end || address + size <= store->range.start)
            continue;
        if (!store->only_forgets)
            break;
        changes |= 1U << store->change;
    }
    bool is_settled = (!store || changes) && question->is_settled(question->context, address);
    *out = 0;
    if (!store) {
        if (!is_settled || !code_read(memory->code, address, out, size))
            return false;
        changes &= 1U << CHANGE_BY_CALLEE;
    } else if (store->is_known && address >= store->range.start &&
               address + size <= store->range.end) {
        *out = store->value >> 8 * (address - store->range.start);
        changes &= ~((unsigned)is_settled << CHANGE_BY_RESUMER);
    } else {
        return false;
    }
    bool is_label = question->label.size > 0 && address == question->label.address;
    return changes == 0 || is_label || (size == WORD_SIZE && dry_memory_leads_on(memory, *out));
}

static void add(struct dry_memory *memory, struct dry_store store)
{
    store.earlier = memory->stores;
    memory->stores = arena_copy(memory->arena, &store, 1, sizeof(store));
}

void dry_memory_write(struct dry_memory *memory, uint64_t address, size_t size,
                      const uint64_t *value)
{
    bool is_known = value && size <= WORD_SIZE && dry_memory_is_private(memory, address);
    add(memory, (struct dry_store){.range = {address, address + size},
                                   .value = is_known ? *value : 0,
                                   .is_known = is_known});
}

void dry_memory_forget(struct dry_memory *memory, struct range range, enum dry_change change)
{
    add(memory, (struct dry_store){.range = range, .only_forgets = true, .change = change});
}
