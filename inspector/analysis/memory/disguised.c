#include "analysis/memory/disguised.h"

#include "snapshot/scan.h"

enum {
    ADDRESS_BYTES = 6,
    SOURCE_LIMIT = 1 << 22, // for each worker
};

struct pass {
    struct target *target;
    const struct span_vector *targets;
    // For each value of a byte, a bit for each place in an address at which it can be the highest
    // that is not 0. Memory is searched for those few bytes.
    uint8_t places[UINT8_MAX + 1];
    struct source_vector found[WORKER_LIMIT];
};

static void try_place(struct pass *pass, const struct scan_block *block, uint64_t source)
{
    uint64_t value = 0, word;
    if (!reader_read(block->reader, source, &value, ADDRESS_BYTES))
        return;
    const struct span *span = vector_floor(pass->targets, start, value);
    if (!span || value - span->start >= span->size ||
        (source % WORD_SIZE == 0 && reader_word(block->reader, source, &word) && word == value))
        return;
    target_note(pass->target, (struct range){source, source + WORD_SIZE});
    if (pass->found[block->worker].count < SOURCE_LIMIT)
        vector_push(&pass->found[block->worker], (struct pointer_source){source, span->node});
}

static void visit(void *context, const struct scan_block *block)
{
    struct pass *pass = context;
    const uint8_t *bytes = (const uint8_t *)block->words,
                  *end = bytes + block->word_count * WORD_SIZE;
    for (unsigned byte = 1; byte <= UINT8_MAX; byte++)
        for (const uint8_t *at = bytes;
             pass->places[byte] && (at = memchr(at, (int)byte, (size_t)(end - at))); at++)
            for (unsigned places = pass->places[byte]; places; places &= places - 1)
                try_place(pass, block,
                          block->address + (uint64_t)(at - bytes) - __builtin_ctz(places));
}

static void note_address(struct pass *pass, uint64_t address)
{
    unsigned place = (63 - __builtin_clzll(address | 1)) / 8;
    pass->places[address >> 8 * place] |= 1U << place;
}

void find_disguised_pointers(struct target *target, const struct span_vector *targets,
                             struct source_vector *out)
{
    struct pass pass = {target, targets};
    vector_each (span, targets) {
        note_address(&pass, span->start);
        note_address(&pass, span->start + span->size - 1);
    }
    // The scan's own search is of no use here, so it is given a value that is rare.
    scan_memory(target, &(struct scan){.values = &(struct range){UINT64_MAX - 2, UINT64_MAX - 1},
                                       .value_count = 1,
                                       .purpose = "looking for packed and tagged pointers",
                                       .visit = visit,
                                       .context = &pass});
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (source, &pass.found[worker])
            vector_push(out, *source);
        vector_deinit(&pass.found[worker]);
    }
}
