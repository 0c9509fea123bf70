#include "target/tags.h"

enum {
    RUN_WORDS = 32, // tested at once, in a loop that the compiler can vectorise
    ADDRESS_BITS = 48,
};

// Not 0 if a word has a tag, and only zeros between that and its address.
static uint16_t likely_tag(uint64_t word)
{
    uint16_t top = word >> ADDRESS_BITS;
    return (uint8_t)top == 0 ? top : 0;
}

static uint64_t plain_word(struct target *target, uint64_t word)
{
    const struct region *region =
        likely_tag(word) ? target_region_at(target, untagged(word)) : NULL;
    if (!region || !region->writable)
        return word;
    __atomic_store_n(&target->has_tags, true, __ATOMIC_RELAXED);
    return untagged(word);
}

void strip_tags(struct target *target, uint64_t address, void *bytes, size_t size)
{
    typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));
    size_t skipped = min_u64(-address % WORD_SIZE, size), count = (size - skipped) / WORD_SIZE;
    unaligned_word *words = (unaligned_word *)((char *)bytes + skipped);
    for (size_t first = 0; first < count; first += RUN_WORDS) {
        uint16_t any = count - first < RUN_WORDS;
        if (!any)
            for (size_t i = 0; i < RUN_WORDS; i++)
                any |= likely_tag(words[first + i]);
        for (size_t i = first; any && i < min_u64(count, first + RUN_WORDS); i++)
            words[i] = plain_word(target, words[i]);
    }
}

void strip_register_tags(struct target *target)
{
    vector_each (thread, &target->threads)
        for (unsigned number = 0; architecture.tag_mask && number < architecture.general_count;
             number++)
            thread->registers.values[number] = plain_word(target, thread->registers.values[number]);
}
