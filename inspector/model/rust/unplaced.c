#include "model/rust/unplaced.h"

#include "model/rust/fields.h"
#include "model/rust/joins.h"
#include "model/rust/states.h"
#include "model/rust/task_names.h"

// The frame has the handle, and that task has the waker which the frame has made.
static uint64_t find_joined_task(struct rust *rust, const struct activation *activation)
{
    SCOPED(vector_deinit) struct address_vector words = {0};
    read_frame_words(rust, activation, &words);
    uint64_t found = 0;
    vector_each (header, &words) {
        uint64_t waker = *header == found ? 0 : joining_waker(rust, *header);
        bool is_ours = false;
        vector_each (word, &words)
            is_ours |= waker && *word == waker;
        if (is_ours && found)
            return 0;
        found = is_ours ? *header : found;
    }
    return found;
}

// The one await that can be meant: of a handle if a task is joined, and else any. NULL if several
// can.
static struct rust_point *only_await(struct rust *rust, const struct rust_type *type,
                                     bool is_joining)
{
    struct rust_point *found = NULL;
    for (struct rust_point *point = type->points + FIRST_AWAIT;
         point < type->points + type->point_count; point++) {
        const struct slot_plans *polled = plan_slots(rust, point, POLLED_THINGS);
        const struct resource *resource =
            polled->count == 1 ? polled->items[0].plan->resource : NULL;
        bool is_other = resource && (resource->kind == RESOURCE_TASK) != is_joining;
        if (is_other || (is_joining && polled->count == 0))
            continue;
        if (found)
            return NULL;
        found = point;
    }
    return found;
}

bool add_unplaced(struct rust *rust, const struct call *calls, size_t count,
                  struct coroutine_vector *out)
{
    SCOPED(text_deinit) struct text future = {0};
    const struct call *call = calls;
    while (call < calls + count &&
           !(is_block_on(call->source) &&
             name_argument(name_unqualified(call->source->function), 0, &future)))
        call++;
    if (call == calls + count)
        return false;
    uint64_t joined = find_joined_task(rust, call->activation);
    const struct type *type =
        call->source->scope ? blocked_on_type(rust, call->source->scope) : NULL;
    const struct rust_type *async = type ? async_type_of(rust, type) : NULL;
    struct rust_point *await = async ? only_await(rust, async, joined != 0) : NULL;

    struct map_entry *entry =
        map_insert(&rust->blocked_on, hash_mix(hash_string(future.chars), (uintptr_t)await));
    struct task_kind *kind = entry->pointer;
    if (!kind) {
        kind = entry->pointer = ARENA_NEW(&rust->arena, struct task_kind);
        rust_type_init(rust, &kind->stand_in, future_name(rust, future.chars), 0, 1);
    }
    struct suspend_point *point = &kind->stand_in.points[0].base;
    if (await) {
        *point = *point_located(&await->base);
        point->type = &kind->stand_in.base;
        point->is_line_inferred |= !joined && async->point_count > FIRST_AWAIT + 1;
    }
    uint64_t address = registers_sp(&call->activation->registers);
    vector_push(out, (struct coroutine){address, point, .state = COROUTINE_SUSPENDED,
                                        .flags = COROUTINE_ONLY_HOLDS | COROUTINE_EMBEDDED |
                                                 COROUTINE_STARTS_TASK | RUST_UNDER_BLOCK_ON});
    if (joined) {
        map_insert(&rust->pause.joiners, joined)->number = address;
        map_insert(&rust->pause.unplaced_joins, address)->number = joined;
    }
    return await && plan_slots(rust, await, OWNED_FUTURES)->count == 0;
}

uint64_t task_joined_by_unplaced(struct rust *rust, const struct coroutine *coroutine)
{
    const struct map_entry *entry = map_find(&rust->pause.unplaced_joins, coroutine->address);
    return entry ? entry->number : 0;
}
