#include "analysis/memory/pointed_at.h"

#include "analysis/memory/heap_graph.h"
#include "base/parallel.h"
#include "snapshot/scan.h"

enum {
    POINTER_LIMIT = 1 << 20 // for each worker
};

struct pass {
    const struct range_vector *objects;
    struct pointer_vector found[WORKER_LIMIT];
};

static void visit(void *context, const struct scan_block *block)
{
    struct pass *pass = context;
    for (size_t i = 0; i < block->hit_count && pass->found[block->worker].count < POINTER_LIMIT;
         i++) {
        uint64_t value = block->words[block->hits[i]];
        const struct range *object = vector_floor(pass->objects, start, value);
        if (object && value < object->end)
            vector_push(
                &pass->found[block->worker],
                (struct pointer){block->address + (uint64_t)block->hits[i] * WORD_SIZE, value});
    }
}

void find_pointed_at(struct inspection *inspection, const struct stacks *stacks,
                     struct range_vector *objects, struct address_vector *out)
{
    if (objects->count == 0)
        return;
    vector_sort(objects, compare_leading_u64);
    size_t kept = 1;
    vector_each (object, objects) {
        struct range *last = &objects->items[kept - 1];
        if (object->start > last->end)
            objects->items[kept++] = *object;
        else
            last->end = max_u64(last->end, object->end);
    }
    objects->count = kept;
    struct pass pass = {objects};
    scan_memory(inspection->target, &(struct scan){.values = objects->items,
                                                   .value_count = objects->count,
                                                   .purpose = "looking for pointers into frames",
                                                   .visit = visit,
                                                   .context = &pass});
    heap_find_own_pointers(inspection->heap);
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (pointer, &pass.found[worker]) {
            target_note(inspection->target,
                        (struct range){pointer->source, pointer->source + WORD_SIZE});
            if (!stacks_dead_at(stacks, pointer->source) &&
                !heap_is_own_pointer(inspection->heap, inspection->target->reader, pointer->source,
                                     pointer->value) &&
                heap_block_at(inspection->heap, pointer->source).status != HEAP_FREE)
                vector_push(out, pointer->value);
        }
        vector_deinit(&pass.found[worker]);
    }
    vector_sort(out, compare_leading_u64);
}
