// Does a thread stand still while it runs a coroutine, and so keep every other one waiting?
#include "analysis/doctor/crash.h"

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
                   const struct coroutine *coroutine, const char *message, const char *to_settle)
{
    const struct thread_wait *wait = thread_wait_of(examination, trace->thread);
    const struct trace_frame *frame = innermost_own_frame(examination->inspection, trace);
    uint64_t shape = hash_mix((uintptr_t)coroutine->point->type, wait->kind);
    shape = hash_mix(shape, frame && frame->native ? frame->native->activation->pc : 0);
    shape = hash_mix(shape, wait->kind == THREAD_LOCKS ? wait->object : 0);
    struct finding *finding = count_doubtful_case(examination, FINDING_BLOCKING, shape, to_settle);
    if (coroutine->address)
        vector_push(&finding->coroutines, coroutine->address);
    if (finding->count > 1)
        return;
    finding->message = message;
    cite_thread(examination, finding, trace->thread, describe_thread_wait(examination, wait));
    cite_coroutine(examination, finding, coroutine,
                   "keeps the thread from running any other coroutine meanwhile");
    if (wait->owner)
        cite_owner(examination, finding, wait);
    if (wait->kind == THREAD_LOCKS)
        cite_holder(examination, finding, &examination->mutex_holders, wait->object);
}

// What would settle whether a thread is stalled on a lock, or NULL if it is.
static const char *doubt_lock(struct examination *examination, const struct thread_wait *wait)
{
    const struct holder *suspended;
    struct crash crash;
    if (!is_contention(examination, wait) || examination->has_looked_twice ||
        holders_of(&examination->mutex_holders, wait->object, &suspended) > 0 ||
        (wait->owner && find_crash(examination, wait->owner, &crash)))
        return NULL;
    return "this is a single instant, and the holder may be about to let go: `coro doctor -p PID` "
           "looks twice, or compare a second core";
}

// The code that a thread was started on, by the outermost of its frames that is not the system's.
static const struct symbol *thread_function(struct inspection *inspection,
                                            const struct thread *thread)
{
    const struct trace *trace = trace_thread(inspection->tracer, thread);
    for (size_t i = trace->frame_count; i-- > 0;)
        if (trace->frames[i].native && !is_in_runtime(inspection, &trace->frames[i]))
            return trace->frames[i].native->symbol;
    return NULL;
}

// Programs move a coroutine to a pool of threads so that it may block there. Such a thread is not
// the first, and runs no event loop, or has others like it.
static bool may_be_pool(struct examination *examination, const struct trace *trace)
{
    struct inspection *inspection = examination->inspection;
    if (trace->frame_count == 0 || trace->thread->id == inspection->target->pid ||
        same_string(trace->frames[trace->frame_count - 1].function, "main"))
        return false;
    bool has_loop = false, was_resumed = false;
    for (const struct trace_frame *frame = trace->frames;
         frame < trace->frames + trace->frame_count; frame++) {
        if (frame->function && !frame->coroutine && strcasestr(frame->function, "pool"))
            return true;
        has_loop |= !frame->coroutine && is_scheduler_frame(inspection, frame);
        was_resumed |=
            frame->coroutine && (!frame->native || models_duty(&inspection->models, frame->native,
                                                               frame->coroutine) != DUTY_CREATES);
    }
    if (!was_resumed || !has_loop)
        return was_resumed;
    const struct symbol *function = thread_function(inspection, trace->thread);
    vector_each (other, &inspection->target->threads)
        if (other != trace->thread && function && thread_function(inspection, other) == function)
            return true;
    return false;
}

static void check_thread(struct examination *examination, const struct thread *thread)
{
    const struct thread_wait *wait = thread_wait_of(examination, thread);
    const struct trace *trace = trace_thread(examination->inspection->tracer, thread);
    const struct coroutine *coroutine = coroutine_being_run(trace);
    if (wait->kind == THREAD_BUSY || !coroutine ||
        map_find(&examination->deadlocked_threads, (uint64_t)thread->id))
        return;
    bool is_lock = wait->kind == THREAD_LOCKS;
    bool may_be_brief = is_contention(examination, wait);
    if (is_in_scheduler(examination->inspection, trace) &&
        (is_lock ? may_be_brief : coroutine == trace->host))
        return;

    const char *message = arena_format(examination->arena, "while running %s, thread %d %s",
                                       name_and_place(examination, coroutine), thread->id,
                                       describe_thread_wait(examination, wait));
    struct task_info task = {0};
    if (coroutine->flags & (COROUTINE_STARTS_TASK | COROUTINE_IS_POLLED))
        coroutine_task(coroutine, examination->arena, &task);
    if (task.thread_use == THREAD_IS_ITS_OWN)
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING,
                             "%s, but no other task needs that thread", message);
    else if (may_be_brief && map_find(&examination->moving_threads, (uint64_t)thread->id))
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING, "%s, but only briefly",
                             message);
    else if (wait->kind == THREAD_AWAITS_IO)
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING, "%s, which may be meant",
                             message);
    else if (coroutine == trace->host && !is_lock)
        diagnosis_add_caveat(examination->diagnosis, FINDING_BLOCKING,
                             "%s, as an idle scheduler may on a fiber's stack", message);
    else if (is_lock)
        report(examination, trace, coroutine, message, doubt_lock(examination, wait));
    else
        report(examination, trace, coroutine, message,
               task.thread_use != THREAD_IS_SHARED && may_be_pool(examination, trace)
                   ? "see whether this thread is kept for blocking "
                     "work; if other coroutines need it, it is a bug"
                   : NULL);
}

void check_blocking(struct examination *examination)
{
    vector_each (thread, &examination->inspection->target->threads)
        check_thread(examination, thread);
}
