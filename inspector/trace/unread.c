#include "trace/unread.h"

// Of one stack, and of all in a pause. A stack's mapping may be a whole heap.
#define STACK_LIMIT MIB
#define TOTAL_LIMIT (256 * MIB)

static uint64_t key_of(uint64_t address, const struct coroutine_type *type)
{
    return type ? hash_mix(address, (uintptr_t)type) : address;
}

static void note_word(struct tracer *tracer, uint64_t word, const struct coroutine_type *type)
{
    const struct region *region =
        word % WORD_SIZE ? NULL : target_region_at(tracer->context->target, untagged(word));
    if (region && region->writable)
        map_add(&tracer->pause.unread, key_of(untagged(word), type));
}

void note_unread(struct tracer *tracer, const struct registers *registers, uint64_t end,
                 const struct coroutine_type *type)
{
    struct target *target = tracer->context->target;
    uint64_t start = align_down(registers_sp(registers), WORD_SIZE), word;
    for (unsigned number = 0; number < architecture.general_count; number++)
        if (registers_get(registers, number, &word))
            note_word(tracer, word, type);
    const struct region *region = target_region_at(target, start);
    end = min_u64(end ?: region ? region->end : 0, start + STACK_LIMIT);
    for (uint64_t at = start; at < end && tracer->pause.unread_bytes < TOTAL_LIMIT &&
                              target_read_word(target, at, &word);
         at += WORD_SIZE) {
        note_word(tracer, word, type);
        tracer->pause.unread_bytes += WORD_SIZE;
    }
}

bool is_held_by_unread(const struct tracer *tracer, const struct coroutine *coroutine)
{
    const struct map *held = &tracer->pause.unread;
    uint64_t address = coroutine_start(coroutine);
    return held->count > 0 && (map_find(held, key_of(address, NULL)) ||
                               map_find(held, key_of(address, coroutine->point->type)));
}
