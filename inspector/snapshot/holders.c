#include "snapshot/holders.h"

#include "base/map.h"
#include "base/parallel.h"
#include "snapshot/scan.h"

struct search {
    struct map wanted;
    struct address_vector found[WORKER_LIMIT];
};

static void note_holders(void *context, const struct scan_block *block)
{
    struct search *search = context;
    for (size_t i = 0; i < block->hit_count; i++) {
        uint64_t holder = block->address + (uint64_t)block->hits[i] * WORD_SIZE;
        if (!map_find(&search->wanted, block->words[block->hits[i]]))
            continue;
        vector_push(&search->found[block->worker], holder);
        target_note(block->reader->target, (struct range){holder, holder + WORD_SIZE});
    }
}

void find_holders(struct target *target, const struct address_vector *values,
                  struct address_vector *out)
{
    struct search search = {0};
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    vector_each (value, values)
        if (map_add(&search.wanted, *value))
            vector_push(&ranges, (struct range){*value, *value + 1});
    scan_memory(target, &(struct scan){
                            .values = ranges.items,
                            .value_count = ranges.count,
                            .purpose = "looking for pointers",
                            .visit = note_holders,
                            .context = &search,
                        });
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (address, &search.found[worker])
            vector_push(out, *address);
        vector_deinit(&search.found[worker]);
    }
    map_deinit(&search.wanted);
}
