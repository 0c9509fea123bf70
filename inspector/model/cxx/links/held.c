#include "model/cxx/links/held.h"

#include "model/cxx/links/awaiter.h"
#include "model/cxx/links/resolve.h"

enum {
    OBJECT_WORD_LIMIT = 512,
    ARRAY_BYTES_LIMIT = 1 << 30,
    // Where an array has only a count, its futures are taken to be a pointer and a state.
    SMALLEST_FUTURE = 2 * WORD_SIZE,
};

struct held_index {
    VECTOR_OF(struct holding); // by start
};

void held_forget(struct links *links)
{
    if (links->held)
        vector_deinit(links->held);
    free(links->held);
    links->held = NULL;
}

// A promise that is itself a callback, of the kind that it continues into.
static bool continues_into_callbacks(struct links *links, const struct coroutine *child)
{
    const struct link_plan *plan = plan_of(child);
    for (size_t i = 0; i < plan->paths.count; i++)
        if (plan->paths.items[i].end == TO_PROMISE && !plan->has_own_handle)
            return resolve_is_callable(links, child->address + plan->promise.start);
    return false;
}

static uint64_t future_of(struct links *links, const struct coroutine *child, uint64_t future)
{
    uint64_t back;
    return future && !lies_in_frame(future, child) &&
                   target_read_word(links->context->target, future, &back) &&
                   designates(back, child)
               ? future
               : 0;
}

uint64_t held_future_of(struct links *links, const struct coroutine *child)
{
    if (!continues_into_callbacks(links, child))
        return 0;
    const struct cxx_type *type = cxx_type_of(child->point->type);
    struct path_list paths = plan_pointers(links, type->promise.type);
    uint64_t future = 0;
    for (size_t i = 0; i < paths.count && !future; i++)
        if (paths.items[i].end == TO_OBJECT && !paths.items[i].is_many)
            future = future_of(links, child,
                               path_word(&paths.items[i], links->context->target->reader,
                                         child->address + type->plan->promise.start));
    return future;
}

// An array is three words, whatever its container is called: its start, and then its end and its
// limit, as pointers or as counts. Gives an empty range for any other words.
static struct range array_in(const uint64_t words[3])
{
    uint64_t start = words[0], end = words[1], limit = words[2];
    if (limit < ARRAY_BYTES_LIMIT && limit < start) {
        end = start + end * SMALLEST_FUTURE;
        limit = start + limit * SMALLEST_FUTURE;
    }
    bool is_array = start < end && end <= limit && limit - start < ARRAY_BYTES_LIMIT &&
                    (start | end | limit) % WORD_SIZE == 0;
    return is_array ? (struct range){start, end} : (struct range){0};
}

// A future starts with a pointer to a promise that points back or, once it is ready, with a null.
static void add_array(struct links *links, struct range array, uint64_t parent)
{
    struct target *target = links->context->target;
    uint64_t promise, back;
    if (!array.start || !target_read_word(target, array.start, &promise) ||
        (promise && !(target_read_word(target, promise, &back) && back == array.start)))
        return;
    struct heap_block block = heap_block_at(links->context->heap, array.start);
    bool is_block = block.status == HEAP_ALLOCATED && block.start == array.start &&
                    array.end - array.start <= block.size;
    if (is_block || block.status == HEAP_UNKNOWN)
        vector_push(links->held, (struct holding){array, parent, is_block || promise});
}

static void add_object(struct links *links, struct object object, uint64_t parent)
{
    uint64_t start = object.location.address, size = object.type ? type_size(object.type) : 0;
    uint64_t words[OBJECT_WORD_LIMIT];
    size_t count = min_u64(size / WORD_SIZE, OBJECT_WORD_LIMIT);
    if (!start || !target_read(links->context->target, start, words, count * WORD_SIZE))
        return;
    vector_push(links->held, (struct holding){{start, start + size}, parent, true});
    for (size_t i = 0; i + 2 < count; i++)
        if (words[i] - start >= size)
            add_array(links, array_in(&words[i]), parent);
}

// An awaiter may refer to a temporary beside it, which has the futures.
static void add_awaiter(struct links *links, struct object awaiter, const struct coroutine *parent)
{
    add_object(links, awaiter, parent->address);
    struct path_list paths = plan_pointers(links, awaiter.type);
    for (size_t i = 0; i < paths.count; i++) {
        const struct member_path *path = &paths.items[i];
        uint64_t part =
            path->end == TO_OBJECT && !path->is_many
                ? path_word(path, links->context->target->reader, awaiter.location.address)
                : 0;
        if (lies_in_frame(part, parent) && !designates(part, parent))
            add_object(links, object_at(path->pointee, part), parent->address);
    }
}

static void add_route(struct links *links, const struct walk *walk, const struct coroutine *parent)
{
    const struct type *awaiter = cxx_point_of(parent)->awaiter.type;
    for (uint32_t i = walk->best_visit; i != NO_VISIT; i = walk->visits.items[i].from) {
        struct object object = walk->visits.items[i].object;
        if (awaiter && object.type && type_name_hash(object.type) == type_name_hash(awaiter))
            add_awaiter(links, object, parent);
        else
            add_object(links, object, parent->address);
    }
}

static void build_index(const struct walk *like,
                        uint64_t (*parent_of)(struct walk *walk, struct coroutine *child))
{
    struct links *links = like->links;
    links->held = NEW(struct held_index);
    SCOPED(vector_deinit) struct coroutine_vector frames = {0};
    links->context->finder->all_of_type(links->context->finder, NULL, &frames);
    vector_each (frame, &frames) {
        if (coroutine_model(frame) != coroutine_model(like->child) ||
            frame->state != COROUTINE_SUSPENDED || !continues_into_callbacks(links, frame))
            continue;
        const struct type *awaiter = cxx_point_of(frame)->awaiter.type;
        if (awaiter && type_size(awaiter) > SMALLEST_FUTURE)
            add_awaiter(links, object_at(awaiter, awaiter_address(links, frame)), frame);
        SCOPED(walk_deinit) struct walk walk = {0};
        struct coroutine parent;
        if (links_resolve(links, parent_of(&walk, frame), TO_FRAME, &parent))
            add_route(links, &walk, &parent);
    }
    vector_sort(links->held, compare_leading_u64);
}

struct holding held_by(const struct walk *like, uint64_t future,
                       uint64_t (*parent_of)(struct walk *walk, struct coroutine *child))
{
    if (!like->links->held)
        build_index(like, parent_of);
    const struct held_index *index = like->links->held;
    const struct holding *holding = vector_floor(index, bytes.start, future);
    // A callback may lie inside the object that has the future.
    for (int tried = 0; holding && tried < LONG_LIST; tried++) {
        if (range_holds(holding->bytes, future))
            return *holding;
        holding = holding > index->items ? holding - 1 : NULL;
    }
    return (struct holding){0};
}
