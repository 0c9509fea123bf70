#include "analysis/summary/groups_of_threads.h"

#include "base/map.h"
#include "base/progress.h"

// Without a line, only the address tells two places in a function apart.
static uint64_t position(const struct trace_frame *frame)
{
    return frame->place.line || !frame->native ? (uint64_t)frame->place.line
                                               : frame->native->activation->pc;
}

static uint64_t hash_trace(const struct trace *trace)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < trace->frame_count; i++)
        hash = hash_mix(hash, position(&trace->frames[i]) + i);
    return hash;
}

static bool same_frame(const struct trace_frame *a, const struct trace_frame *b)
{
    return same_string(a->function, b->function) && same_string(a->place.file, b->place.file) &&
           position(a) == position(b) && a->link == b->link && a->repeats == b->repeats &&
           (!a->coroutine || a->native ||
            (b->coroutine && a->coroutine->point == b->coroutine->point));
}

static bool can_merge(const struct trace *a, const struct trace *b)
{
    bool same = a->frame_count == b->frame_count && !a->thread->signal && !b->thread->signal &&
                same_string(a->end_reason, b->end_reason);
    for (size_t i = 0; same && i < a->frame_count; i++)
        same = same_frame(&a->frames[i], &b->frames[i]);
    return same;
}

void thread_groups_init(struct thread_groups *groups, struct inspection *inspection,
                        const bool *is_kept)
{
    *groups = (struct thread_groups){0};
    const struct thread_vector *threads = &inspection->target->threads;
    SCOPED(map_deinit) struct map by_hash = {0}; // to a group's index plus one
    for (size_t i = 0; i < threads->count; i++) {
        if (is_kept && !is_kept[i])
            continue;
        const struct trace *trace = trace_thread(inspection->tracer, &threads->items[i]);
        uint64_t key = hash_trace(trace);
        struct map_entry *entry;
        while ((entry = map_insert(&by_hash, key++))->number &&
               !can_merge(groups->items[entry->number - 1].trace, trace))
            continue;
        if (!entry->number) {
            vector_push(groups, (struct thread_group){trace});
            entry->number = groups->count;
        }
        vector_push(&groups->items[entry->number - 1].ids, threads->items[i].id);
        progress_update("walking threads", i, threads->count);
    }
}

void thread_groups_deinit(struct thread_groups *groups)
{
    vector_each (group, groups)
        vector_deinit(&group->ids);
    vector_deinit(groups);
}
