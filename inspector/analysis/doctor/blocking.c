// Threads that stand still while they run a coroutine, and so keep every other one waiting.
#include "analysis/doctor/checks.h"

// A runtime guards its queues with a mutex, which busy threads take in turn all the time.
static bool is_in_scheduler(struct inspection *inspection, const struct trace *trace)
{
    const struct trace_frame *frame = innermost_own_frame(inspection, trace);
    return frame && !frame->coroutine && is_scheduler_frame(inspection, frame);
}

static void cite_owner(struct examination *examination, struct finding *finding,
                       const struct thread_wait *wait)
{
    const struct thread_wait *owners_wait = thread_wait_of(examination, wait->owner);
    const char *role = wait->kind == THREAD_LOCKS ? "holds the lock" : "has not ended";
    cite_thread(examination, finding, wait->owner,
                owners_wait->kind == THREAD_BUSY
                    ? role
                    : arena_format(examination->arena, "%s, and %s", role,
                                   describe_thread_wait(examination, owners_wait)));
}

static void report(struct examination *examination, const struct trace *trace,
                   const struct coroutine *coroutine, const char *message)
{
    const struct thread_wait *wait = thread_wait_of(examination, trace->thread);
    const struct trace_frame *frame = innermost_own_frame(examination->inspection, trace);
    uint64_t shape = hash_mix((uintptr_t)coroutine->point->type, wait->kind);
    shape = hash_mix(shape, frame && frame->native ? frame->native->activation->pc : 0);
    shape = hash_mix(shape, wait->kind == THREAD_LOCKS ? wait->object : 0);
    struct finding *finding = count_case(examination, FINDING_BLOCKING, shape);
    if (coroutine->address)
        vector_push(&finding->coroutines, coroutine->address);
    if (finding->count > 1)
        return;
    if (map_find(&examination->deadlocked_threads, (uint64_t)trace->thread->id)) {
        finding->message = arena_format(examination->arena, "%s, as part of a deadlock", message);
        cite_thread(examination, finding, trace->thread, NULL);
        return;
    }
    finding->message = message;
    cite_thread(examination, finding, trace->thread, describe_thread_wait(examination, wait));
    cite_coroutine(examination, finding, coroutine,
                   "keeps the thread from running any other coroutine meanwhile");
    if (wait->owner)
        cite_owner(examination, finding, wait);
    if (wait->kind == THREAD_LOCKS)
        cite_suspended_holder(examination, finding, wait->object);
}

static void check_thread(struct examination *examination, const struct thread *thread)
{
    const struct thread_wait *wait = thread_wait_of(examination, thread);
    const struct trace *trace = trace_thread(examination->inspection->tracer, thread);
    const struct coroutine *coroutine = coroutine_being_run(trace);
    if (wait->kind == THREAD_BUSY || !coroutine)
        return;
    bool is_lock = wait->kind == THREAD_LOCKS;
    bool may_be_brief = is_contention(examination, wait);
    if (is_in_scheduler(examination->inspection, trace) &&
        (is_lock ? may_be_brief : coroutine == trace->host))
        return;

    const char *message = arena_format(examination->arena, "while running %s, thread %d %s",
                                       name_and_place(examination, coroutine), thread->id,
                                       describe_thread_wait(examination, wait));
    if (may_be_brief && map_find(&examination->moving_threads, (uint64_t)thread->id))
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING, "%s, but only briefly",
                             message);
    else if (wait->kind == THREAD_AWAITS_IO)
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING, "%s, which may be meant",
                             message);
    else if (coroutine == trace->host && !is_lock)
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING,
                             "%s, as an idle scheduler may on a fiber's stack", message);
    else
        report(examination, trace, coroutine, message);
}

void check_blocking(struct examination *examination)
{
    vector_each (thread, &examination->inspection->target->threads)
        check_thread(examination, thread);
}
