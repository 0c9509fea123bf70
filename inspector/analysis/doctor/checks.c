#include "analysis/doctor/checks.h"

#include <inttypes.h>

#include "analysis/doctor/crash.h"

enum {
    CITED_CHAIN_LIMIT = 6
};

void skip_check(struct examination *examination, enum finding_kind kind, const char *reason)
{
    examination->diagnosis->was_skipped[kind] = true;
    diagnosis_add_caveat(examination->diagnosis, kind, "%s", reason);
}

struct finding *count_case(struct examination *examination, enum finding_kind kind, uint64_t shape)
{
    return count_doubtful_case(examination, kind, shape, NULL);
}

struct finding *count_doubtful_case(struct examination *examination, enum finding_kind kind,
                                    uint64_t shape, const char *to_settle)
{
    uint64_t key = hash_mix(hash_mix(shape, kind), to_settle != NULL);
    struct map_entry *entry = map_insert(&examination->findings_by_shape, key);
    if (!entry->pointer)
        entry->pointer = diagnosis_add(examination->diagnosis, kind, to_settle);
    struct finding *finding = entry->pointer;
    finding->count++;
    return finding;
}

const char *short_name(struct examination *examination, const char *function)
{
    SCOPED(text_deinit) struct text name = {0};
    name_shorten(function ? function : "??", &name);
    return arena_string(examination->arena, text_string(&name));
}

const char *name_at(struct examination *examination, const char *name, struct source_place place,
                    bool is_doubtful)
{
    if (!place.file || !place.line)
        return name;
    return arena_format(examination->arena, "%s (%s%s:%d)", name, is_doubtful ? "probably " : "",
                        path_name(place.file), place.line);
}

const char *name_and_place(struct examination *examination, const struct coroutine *coroutine)
{
    return name_at(examination, short_name(examination, coroutine->point->type->function),
                   inspection_place(examination->inspection, coroutine),
                   coroutine_line_is_doubtful(coroutine));
}

const char *name_frame(struct examination *examination, const struct trace_frame *frame)
{
    return name_at(examination, short_name(examination, frame->function), frame->place,
                   frame->coroutine && coroutine_line_is_doubtful(frame->coroutine));
}

const char *name_object(struct examination *examination, const char *kind, uint64_t address)
{
    SCOPED(text_deinit) struct text name = {0};
    format_wait_object(examination->inspection, kind, address, &name);
    return arena_string(examination->arena, text_string(&name));
}

const char *name_task(struct examination *examination, const struct coroutine *outermost)
{
    struct task_info task = {0};
    if (!examination->with_values || !coroutine_task(outermost, examination->arena, &task))
        return NULL;
    if (!task.name)
        return task.id ? arena_format(examination->arena, "task %" PRIu64, task.id) : NULL;
    return arena_format(examination->arena, "task \"%s\"", task.name);
}

const char *describe_thread_wait(struct examination *examination, const struct thread_wait *wait)
{
    struct arena *arena = examination->arena;
    const char *call = wait->call ? short_name(examination, wait->call) : "a system call";
    if (wait->kind == THREAD_JOINS)
        return arena_format(arena, "waits for thread %d to end", wait->owner->id);
    if (wait->kind == THREAD_SLEEPS)
        return arena_format(arena, "sleeps in %s", call);
    if (wait->kind != THREAD_LOCKS)
        return arena_format(arena, "waits in %s", call);
    const char *lock = name_object(examination, wait->lock_name, wait->object);
    if (wait->owner)
        return arena_format(arena, "waits for %s, held by thread %d", lock, wait->owner->id);
    if (wait->ended_owner)
        return arena_format(arena, "waits for %s, held by thread %d, which has ended", lock,
                            wait->ended_owner);
    return arena_format(arena, "waits for %s, whose holder is not recorded", lock);
}

void cite_coroutine(struct examination *examination, struct finding *finding,
                    const struct coroutine *coroutine, const char *remark)
{
    vector_push(&finding->evidence,
                (struct evidence){
                    .coroutine = coroutine,
                    .function = coroutine->point->type->function,
                    .place = inspection_place(examination->inspection, coroutine),
                    .remark = remark,
                });
}

void cite_frame(struct finding *finding, const struct thread *thread,
                const struct trace_frame *frame, const char *remark)
{
    vector_push(&finding->evidence, (struct evidence){.coroutine = frame->coroutine,
                                                      .thread = thread ? thread->id : 0,
                                                      .function = frame->function,
                                                      .place = frame->place,
                                                      .remark = remark});
}

void add_remark(struct finding *finding, const char *remark)
{
    vector_push(&finding->evidence, (struct evidence){.remark = remark});
}

void cite_thread(struct examination *examination, struct finding *finding,
                 const struct thread *thread, const char *remark)
{
    struct inspection *inspection = examination->inspection;
    const struct trace_frame *frame =
        innermost_own_frame(inspection, trace_thread(inspection->tracer, thread));
    struct evidence evidence = {.thread = thread->id, .remark = remark};
    if (frame) {
        evidence.function = frame->function;
        evidence.place = frame->place;
    }
    vector_push(&finding->evidence, evidence);
}

void cite_chain(struct examination *examination, struct finding *finding, uint32_t innermost,
                const char *remark)
{
    const struct snapshot *snapshot = examination->snapshot;
    cite_coroutine(examination, finding, &snapshot->coroutines[innermost], remark);
    uint32_t depth = 1;
    for (uint32_t at = snapshot->parents[innermost]; at != NO_COROUTINE;
         at = snapshot->parents[at]) {
        if (++depth <= CITED_CHAIN_LIMIT)
            cite_coroutine(examination, finding, &snapshot->coroutines[at], "awaits it");
        else if (snapshot->parents[at] == NO_COROUTINE)
            cite_coroutine(
                examination, finding, &snapshot->coroutines[at],
                arena_format(examination->arena, "is the outermost of %" PRIu32 " frames", depth));
    }
}

const struct coroutine *coroutine_being_run(const struct trace *trace)
{
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        if (frame->link == TRACE_INTERRUPTED)
            return NULL;
        if (frame->coroutine && frame->native)
            return frame->coroutine;
    }
    return trace->host;
}

void find_mutex_holders(struct examination *examination)
{
    SCOPED(vector_deinit) struct lock_vector locks = {0};
    vector_each (thread, &examination->inspection->target->threads) {
        const struct thread_wait *wait = thread_wait_of(examination, thread);
        if (wait->kind == THREAD_LOCKS)
            vector_push(&locks, (struct lock){{wait->object, wait->object + WORD_SIZE},
                                              .is_pthread = true});
    }
    find_lock_holders(&examination->forecaster, &locks, &examination->mutex_holders);
}

const struct coroutine *cite_holder(struct examination *examination, struct finding *finding,
                                    const struct holder_vector *holders, uint64_t lock)
{
    const struct holder *holder;
    if (holders_of(holders, lock, &holder) == 0)
        return NULL;
    const struct coroutine *coroutine = &examination->snapshot->coroutines[holder->frame];
    cite_coroutine(examination, finding, coroutine,
                   holder->guard
                       ? arena_format(examination->arena,
                                      "suspended while its `%s` holds that mutex", holder->guard)
                       : "suspended while it holds that mutex, which its code goes on to release");
    return coroutine;
}

bool is_at_rest(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    const struct running_coroutine *running;
    struct crash crash;
    vector_each (thread, &inspection->target->threads)
        if (thread->syscall < 0 && !find_crash(examination, thread, &crash))
            return false;
    return tracer_running(inspection->tracer, &running) == 0;
}
