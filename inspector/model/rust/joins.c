#include "model/rust/joins.h"

#include "model/rust/fields.h"
#include "model/rust/stacks.h"

enum {
    // A JoinSet or a FuturesUnordered gives each member a waker of its own. That points to a node,
    // which may hold a large future, and the node to a small record that has the outer waker.
    NODE_WORDS = 256,
    RECORD_WORDS = 12,
    SET_SIZE_LIMIT = 1 << 24,
};

void coroutines_of_task(struct rust *rust, uint64_t header, struct coroutine_vector *out)
{
    const struct task_kind *kind = header ? task_kind_at(rust, header) : NULL;
    struct coroutine stand_in;
    if (header && !(kind && task_decode(kind, rust->target->reader, header, &stand_in)))
        return;
    if (!header || stand_in.state == COROUTINE_RUNNING) {
        coroutines_from_stacks(rust, header, out);
        return;
    }
    size_t before = out->count;
    stand_in.flags &= ~(uint32_t)COROUTINE_UNCONFIRMED;
    rust_children(&rust->base, &stand_in, rust->target->reader, out);
    if (out->count == before)
        vector_push(out, stand_in);
}

void walk_polled(struct value_walk *walk, const struct coroutine *coroutine)
{
    const struct task_kind *kind =
        coroutine->flags & COROUTINE_ONLY_HOLDS ? task_kind_of(coroutine) : NULL;
    if (kind && kind->future && coroutine->state == COROUTINE_SUSPENDED)
        walk_value(walk, plan_for(walk->rust, kind->future, POLLED_THINGS), POLLED_THINGS,
                   coroutine->address + kind->future_offset);
    else if (rust_point_of(coroutine)->index >= FIRST_AWAIT &&
             !(coroutine->flags & RUST_IS_BETWEEN))
        walk_state(walk, rust_point_of(coroutine), POLLED_THINGS, coroutine_start(coroutine));
}

void tasks_of_find(struct rust *rust, const struct find *find, struct address_vector *out)
{
    const struct resource *resource = find->plan->resource;
    if (!resource || (resource->kind != RESOURCE_TASK && resource->kind != RESOURCE_TASK_SET))
        return;
    struct object subject = field_of(rust, find_object(find), resource->subject);
    if (resource->kind == RESOURCE_TASK && subject.type)
        vector_push(out, subject.location.address);
    static const char *const lists[] = {"idle.head.*", "notified.head.*"};
    uint64_t left = resource->kind == RESOURCE_TASK_SET
                        ? min_u64(field_number(rust, find_object(find), "length"), SET_SIZE_LIMIT)
                        : 0;
    for (size_t i = 0; i < COUNT_OF(lists) && left > 0; i++)
        for (struct object entry = field_of(rust, subject, lists[i]); entry.type && left > 0;
             entry = field_of(rust, entry, "pointers.next.*"), left--)
            vector_push(out, field_of(rust, entry, "value.*").location.address);
}

uint64_t waker_data(struct rust *rust, struct object waker)
{
    return field_number(rust, waker, "vtable") ? field_number(rust, waker, "data") : 0;
}

static void note_joins(struct rust *rust, uint64_t header)
{
    if (!map_add(&rust->pause.searched, header))
        return;
    SCOPED(vector_deinit) struct coroutine_vector coroutines = {0};
    SCOPED(vector_deinit) struct address_vector joined = {0};
    coroutines_of_task(rust, header, &coroutines);
    struct frame_finder *finder = rust->base.context->finder;
    vector_each (coroutine, &coroutines) {
        struct coroutine known;
        if (!finder->at(finder, coroutine->address, &known))
            remember(rust, coroutine);
        SCOPED(value_walk_deinit) struct value_walk walk = {rust, rust->target->reader};
        walk_polled(&walk, coroutine);
        joined.count = 0;
        vector_each (find, &walk)
            tasks_of_find(rust, find, &joined);
        vector_each (task, &joined)
            map_insert(&rust->pause.joiners, *task)->number = coroutine->address;
    }
}

static bool is_joined_from(struct rust *rust, uint64_t candidate, uint64_t header)
{
    if (candidate != header && task_kind_at(rust, candidate))
        note_joins(rust, candidate);
    return map_find(&rust->pause.joiners, header) != NULL;
}

// The types behind a waker are not known, so any task that is two pointers away is tried.
static bool search_behind(struct rust *rust, uint64_t node, uint64_t header, bool may_nest)
{
    uint64_t record, words[RECORD_WORDS];
    for (size_t i = 0;
         i < NODE_WORDS && target_read_word(rust->target, node + i * WORD_SIZE, &record); i++) {
        if (record % WORD_SIZE != 0 || !target_region_at(rust->target, record) ||
            !target_read(rust->target, record, words, sizeof(words)))
            continue;
        // A waker is its vtable, which lies in the program, and then its data.
        for (size_t k = 1; k < RECORD_WORDS; k++)
            if (target_module_at(rust->target, words[k - 1]) &&
                (is_joined_from(rust, words[k], header) ||
                 (may_nest && i < RECORD_WORDS && search_behind(rust, words[k], header, false))))
                return true;
    }
    return false;
}

uint64_t joining_waker(struct rust *rust, uint64_t header)
{
    const struct task_kind *kind = task_kind_at(rust, header);
    if (!kind || !kind->joiner.type ||
        !kind->runtime->status(kind, rust->target->reader, header).has_joiner)
        return 0;
    return waker_data(rust, object_at(kind->joiner.type, header + kind->joiner.location.address));
}

uint64_t joiner_of(struct rust *rust, uint64_t header)
{
    uint64_t data = map_find(&rust->pause.joiners, header) ? 0 : joining_waker(rust, header);
    if (data && !is_joined_from(rust, data, header) && !task_kind_at(rust, data)) {
        note_joins(rust, 0);
        if (!map_find(&rust->pause.joiners, header))
            search_behind(rust, data, header, true);
    }
    return map_insert(&rust->pause.joiners, header)->number;
}
