#include "analysis/memory/heap_graph.h"

#include "base/progress.h"
#include "snapshot/frame_table.h"
#include "snapshot/scan.h"

enum {
    VALUE_BITS = 48,
    // A block that is this much larger than the frame in it is a pool, and no header.
    LARGEST_HEADER = 4 * KIB,
    NEARBY = 4 * KIB,
    DISTRICT_SIZE = 64 * KIB,
    DISTRICT_COUNT = 4096,
};

// The pointers in one block of the scan. Each has the index of its word above its value.
struct pointer_run {
    uint64_t start;
    uint64_t *pointers;
    size_t count;
};

static uint64_t value_of(uint64_t packed)
{
    return packed & ((UINT64_C(1) << VALUE_BITS) - 1);
}

static struct pointer unpack(const struct pointer_run *run, size_t index)
{
    uint64_t packed = run->pointers[index];
    return (struct pointer){run->start + (packed >> VALUE_BITS) * WORD_SIZE, value_of(packed)};
}

static void begin(void *context, size_t block_count)
{
    struct heap_graph *graph = context;
    graph->runs.items = must_allocate(block_count, sizeof(*graph->runs.items));
    graph->runs.count = graph->runs.capacity = block_count;
}

// An object that points to its own start many times over needs to say so only twice: the last such
// word may be its neighbour's.
static bool is_repeat(const struct scan_block *block, size_t hit)
{
    const uint32_t *at = &block->hits[hit];
    uint64_t value = block->words[*at];
    return hit > 0 && hit + 1 < block->hit_count && block->words[at[-1]] == value &&
           block->words[at[1]] == value &&
           block->address + (uint64_t)*at * WORD_SIZE - value < NEARBY;
}

static void visit(void *context, const struct scan_block *block)
{
    struct heap_graph *graph = context;
    struct pointer_run run = {block->address, must_allocate(block->hit_count, sizeof(uint64_t))};
    for (size_t i = 0; i < block->hit_count; i++)
        if (!is_repeat(block, i))
            run.pointers[run.count++] =
                (uint64_t)block->hits[i] << VALUE_BITS | value_of(block->words[block->hits[i]]);
    run.pointers = must_resize(run.pointers, run.count + 1, sizeof(uint64_t));
    graph->runs.items[block->index] = run;
    heap_preview(graph->inspection->heap, block->reader, scan_block_range(block), NULL);
}

void heap_graph_init(struct heap_graph *graph, struct inspection *inspection)
{
    struct target *target = inspection->target;
    *graph = (struct heap_graph){inspection, inspection_snapshot(inspection)};
    stacks_init(&graph->stacks, inspection);
    if (target->is_searched_in_part) {
        target_search_on(target);
        heap_forget(inspection->heap);
    }
    SCOPED(vector_deinit) struct range_vector values = {0};
    vector_each (region, &target->regions)
        if (region->writable)
            vector_push(&values, (struct range){region->start, region->end});
    heap_find_own_pointers(inspection->heap);
    heap_begin_previews(inspection->heap);
    scan_memory(target, &(struct scan){.values = values.items,
                                       .value_count = values.count,
                                       .purpose = "reading pointers",
                                       .begin = begin,
                                       .visit = visit,
                                       .context = graph});
    heap_end_previews(inspection->heap);
}

void heap_graph_deinit(struct heap_graph *graph)
{
    vector_each (run, &graph->runs)
        free(run->pointers);
    vector_deinit(&graph->runs);
    stacks_deinit(&graph->stacks);
}

static struct heap_block block_at(struct heap_graph *graph, uint64_t address)
{
    if (address - graph->recent.start >= graph->recent.size)
        graph->recent = heap_block_at(graph->inspection->heap, address);
    return graph->recent;
}

static struct range range_of(const struct snapshot *snapshot, uint32_t frame)
{
    const struct coroutine *coroutine = &snapshot->coroutines[frame];
    uint64_t start = coroutine_start(coroutine);
    return (struct range){start, start + max_u64(coroutine->point->type->size, 2 * WORD_SIZE)};
}

// The outermost frame that holds an address, or NO_COROUTINE.
static uint32_t frame_at(const struct snapshot *snapshot, uint64_t address)
{
    uint32_t frame = snapshot_find_holder(snapshot, address);
    while (frame != NO_COROUTINE && frame > 0) {
        uint64_t start = range_of(snapshot, frame).start;
        uint32_t outer = range_of(snapshot, frame - 1).start == start
                             ? frame - 1
                             : snapshot_find_holder(snapshot, start - 1);
        if (outer == NO_COROUTINE || !range_holds(range_of(snapshot, outer), address))
            break;
        frame = outer;
    }
    return frame;
}

bool heap_graph_object_at(struct heap_graph *graph, uint64_t address, struct heap_object *out)
{
    const struct snapshot *snapshot = graph->snapshot;
    struct heap_block block = block_at(graph, address);
    if (block.status == HEAP_FREE)
        return false;
    bool is_block = block.status == HEAP_ALLOCATED && address >= block.start;
    *out = (struct heap_object){{block.start, block.start + block.size}, NO_COROUTINE};
    uint32_t last =
        is_block ? frame_table_floor(snapshot->table, out->range.end - 1) : NO_COROUTINE;
    if (is_block && (last == NO_COROUTINE || range_of(snapshot, last).start < block.start))
        return true;
    uint32_t frame = is_block ? frame_at(snapshot, range_of(snapshot, last).start) : NO_COROUTINE;
    if (frame != NO_COROUTINE &&
        block.size <= snapshot->coroutines[frame].point->type->size + LARGEST_HEADER &&
        (frame == 0 || range_of(snapshot, frame - 1).start < block.start)) {
        out->frame = frame;
        return true;
    }
    frame = frame_at(snapshot, address);
    if (frame != NO_COROUTINE)
        *out = (struct heap_object){range_of(snapshot, frame), frame};
    return is_block || frame != NO_COROUTINE;
}

// What is below a fiber's stack pointer means nothing.
static struct range live_part(struct heap_graph *graph, struct heap_object object)
{
    const struct coroutine *frame =
        object.frame != NO_COROUTINE ? &graph->snapshot->coroutines[object.frame] : NULL;
    struct stack_usage usage;
    if (frame && tracer_stack_usage(graph->inspection->tracer, frame, &usage) &&
        usage.used < usage.reserved)
        object.range.start = coroutine_start(frame) + usage.reserved - usage.used;
    return object.range;
}

// A large table may point all over the heap. Following its pointers one district of memory at a
// time spares a cache miss for each.
static void sort_by_district(struct pointer *pointers, size_t count)
{
    SCOPED_FREE size_t *starts = must_allocate(DISTRICT_COUNT + 1, sizeof(*starts));
    SCOPED_FREE struct pointer *unsorted = must_allocate(count, sizeof(*unsorted));
    memcpy(unsorted, pointers, count * sizeof(*unsorted));
    for (size_t i = 0; i < count; i++)
        starts[unsorted[i].value / DISTRICT_SIZE % DISTRICT_COUNT + 1]++;
    for (size_t i = 1; i < DISTRICT_COUNT; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        pointers[starts[unsorted[i].value / DISTRICT_SIZE % DISTRICT_COUNT]++] = unsorted[i];
}

void heap_graph_pointers_of(struct heap_graph *graph, struct heap_object object,
                            struct pointer_vector *out)
{
    const struct snapshot *snapshot = graph->snapshot;
    struct range range = live_part(graph, object);
    size_t first = out->count;
    uint32_t last = object.frame == NO_COROUTINE ? frame_table_floor(snapshot->table, range.end - 1)
                                                 : NO_COROUTINE;
    bool is_pool = last != NO_COROUTINE && range_of(snapshot, last).start >= range.start;
    const struct pointer_run *run = vector_floor(&graph->runs, start, range.start);
    for (run = run ? run : graph->runs.items;
         run && run < graph->runs.items + graph->runs.count && run->start < range.end; run++) {
        uint64_t first_word = range.start > run->start ? (range.start - run->start) / WORD_SIZE : 0;
        if (first_word >> (64 - VALUE_BITS))
            continue;
        size_t i = first_word ? count_up_to(run->pointers, run->count, sizeof(uint64_t), 0,
                                            (first_word << VALUE_BITS) - 1)
                              : 0;
        for (; i < run->count && unpack(run, i).source < range.end; i++) {
            struct pointer pointer = unpack(run, i);
            if (is_pool ? snapshot_find_holder(snapshot, pointer.source) == NO_COROUTINE
                        : !range_holds(object.range, pointer.value))
                vector_push(out, pointer);
        }
    }
    if (out->count - first > DISTRICT_COUNT)
        sort_by_district(&out->items[first], out->count - first);
}

void heap_graph_roots(struct heap_graph *graph, struct pointer_vector *out)
{
    struct inspection *inspection = graph->inspection;
    vector_each (run, &graph->runs) {
        progress_update("following pointers", (size_t)(run - graph->runs.items), graph->runs.count);
        for (size_t i = 0; i < run->count; i++) {
            struct pointer pointer = unpack(run, i);
            if (block_at(graph, pointer.source).status == HEAP_UNKNOWN &&
                !stacks_dead_at(&graph->stacks, pointer.source) &&
                !heap_is_own_pointer(inspection->heap, inspection->target->reader, pointer.source,
                                     pointer.value) &&
                snapshot_find_holder(graph->snapshot, pointer.source) == NO_COROUTINE)
                vector_push(out, pointer);
        }
    }
}
