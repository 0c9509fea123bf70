/* Running and destroying frames from plain C, and where frames come from. */
#ifndef COROLIB_FRAME_H
#define COROLIB_FRAME_H

#include "format.h"

#include <errno.h>

/* A status is 0 for success or a negative error; the library's own errors are negated errno
 * values. Positive statuses pass between the library and the macros. */
enum {
    CORO_SUSPENDED = 1, /* from coro_resume() and coro_next(): there is more to come */
    CORO_YIELDED_ = 2,
    CORO_WAITING_ = 3,
    CORO_DESTROYING_ = 4,
};

typedef struct coro_allocator {
    void *(*allocate)(size_t size, size_t alignment, void *context); /* NULL on failure */
    void (*release)(void *block, size_t size, void *context);
    void *context;
} coro_allocator;

/* Replaces malloc and free for the whole process, or restores them with NULL. Call it while
 * nothing is allocated and no other thread uses the library. The struct is copied. */
void coro_set_allocator(const coro_allocator *allocator);
void *coro_allocate(size_t size, size_t alignment) __attribute__((malloc));
void coro_release(void *block, size_t size);

/* Ends an outermost frame in any state, and those that it awaits, innermost first, running their
 * CORO_FINALLY blocks. Does nothing to a zeroed or destroyed frame. The storage is the caller's. */
void coro_destroy(coro_header *frame);

/* True once the coroutine has returned or failed. */
bool coro_finished(const coro_header *frame);

/* Like coro_resume(), but raises `error`, if negative, where the innermost frame is suspended. */
int coro_resume_with(coro_header *frame, int error);

/* Where the last error was raised: that of the running task or, outside tasks, the one that
 * coro_run(), coro_resume() or the like has just returned on this thread. Never NULL. */
const coro_failure *coro_last_failure(void);
/* Writes it as one line, with no newline, and returns what snprintf() does. */
int coro_format_failure(const coro_failure *failure, char *buffer, size_t size);

/* Names that end in an underscore serve the macros, and are not for direct use. */
#define CORO_LIKELY_(condition) __builtin_expect(!!(condition), 1)
#define CORO_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)
#define CORO_INLINE_ static inline __attribute__((always_inline, artificial, unused))
#define CORO_HIDDEN_ __attribute__((visibility("hidden")))

__attribute__((noreturn, cold)) void coro_misuse_(const coro_header *frame, const char *what);
/* Aborts. It is not declared to, since a jump to it spares a resume function its prologue. */
coro_step coro_resume_finished_(void *frame, int status);
/* Notes where an error is raised, and returns it. */
__attribute__((cold)) int coro_raised_(int error, const char *function, const char *file,
                                       uint32_t line);
int coro_outcome_(coro_step step);
int coro_continue_generator_(coro_header *frame, coro_step step);
void coro_collect_allocated_(coro_header *slot);
coro_step coro_tail_await_(coro_header *frame, coro_header *callee);

/* Volatile, or the compiler drops the store before free() and the dead frame looks alive. */
CORO_INLINE_ void coro_clear_(coro_header *frame)
{
    *(const coro_point *volatile *)&frame->state = NULL;
}

/* Leaves the ended child's result in its slot, and nothing else of it. */
CORO_INLINE_ void coro_collect_(coro_header *slot, const coro_header *parent)
{
    if (CORO_LIKELY_(slot->continuation == parent))
        coro_clear_(slot);
    else
        coro_collect_allocated_(slot);
}

/* The child of a frame that is at an await or a delegation. */
CORO_INLINE_ coro_header *coro_awaited_(coro_header *parent)
{
    coro_header *slot = (coro_header *)(void *)((char *)parent + parent->state->child_offset);
    if (CORO_LIKELY_(slot->continuation == parent))
        return slot;
    __asm__(""); /* a branch, unlike a conditional move, does not wait for the load */
    return slot->continuation;
}

CORO_INLINE_ coro_delegation *coro_delegation_(coro_header *generator)
{
    return (coro_delegation *)(void *)(generator + 1);
}

/* Every resumption goes through here. A body that never returns, as after a failed assertion, may
 * have dropped `self`; an inspector then finds the frame in this function's argument. */
CORO_INLINE_ coro_step coro_call_(coro_header *coro_frame, int status)
{
    return coro_frame->state->resume(coro_frame, status);
}

/* Runs frames until one stops. The calls alternate between two places, which the processor predicts
 * far better than one. `*running` follows along, unless it is NULL. */
CORO_INLINE_ coro_step coro_trampoline_(coro_header *frame, int status, coro_header **running)
{
    for (;;) {
        if (running)
            *running = frame;
        coro_step step = coro_call_(frame, status);
        if (step.next == frame)
            return step;
        coro_header *other = step.next;
        if (running)
            *running = other;
        step = coro_call_(other, (int)step.status);
        if (step.next == other)
            return step;
        frame = step.next;
        status = (int)step.status;
    }
}

/* Runs an outermost frame that is in no task, until it pauses or yields (CORO_SUSPENDED), returns
 * (0) or fails (the error). Any thread may do so, one at a time. Aborts if it had finished. */
CORO_INLINE_ int coro_resume(coro_header *frame)
{
    if (CORO_UNLIKELY_(!frame->state || frame->continuation != frame))
        return coro_resume_with(frame, 0);
    coro_header *leaf = frame;
    while (CORO_UNLIKELY_(leaf->state->kind != CORO_POINT_PAUSE)) {
        if (CORO_UNLIKELY_(leaf->state->kind != CORO_POINT_AWAIT))
            return coro_resume_with(frame, 0);
        leaf = coro_awaited_(leaf);
    }
    coro_step step = coro_call_(leaf, 0);
    if (CORO_LIKELY_(step.status == CORO_SUSPENDED))
        return CORO_SUSPENDED;
    if (CORO_LIKELY_(step.next != leaf))
        step = coro_trampoline_(step.next, (int)step.status, NULL);
    return CORO_LIKELY_(step.status == CORO_SUSPENDED) ? CORO_SUSPENDED : coro_outcome_(step);
}

/* Runs a generator until it yields (CORO_SUSPENDED), ends (0) or fails (the error). One that
 * waits or pauses needs a coroutine to consume it. Aborts if it had finished. */
CORO_INLINE_ int coro_next_(coro_header *generator)
{
    coro_header *leaf = coro_delegation_(generator)->active;
    if (CORO_UNLIKELY_(!leaf))
        coro_misuse_(generator, "resumed a generator that was destroyed or never initialised");
    coro_step step = coro_call_(leaf, 0);
    if (CORO_LIKELY_(step.status == CORO_YIELDED_)) /* the value is in the root, whoever yielded */
        return CORO_SUSPENDED;
    return coro_continue_generator_(leaf, step);
}

#endif
