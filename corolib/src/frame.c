/* Chains of frames, with or without a task. Every frame returns to a loop that calls the next, so
 * the native stack does not grow with the chain. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Asks GDB to load the extension for any program that uses the library. */
#ifdef CORO_GDB_SCRIPT
__asm__(".pushsection .debug_gdb_scripts, \"MS\", @progbits, 1\n"
        ".byte 1\n" /* a Python file */
        ".asciz \"" CORO_GDB_SCRIPT "\"\n"
        ".popsection");
#endif

void coro_misuse_(const coro_header *frame, const char *what)
{
    const coro_point *point = frame ? frame->state : NULL;
    if (point)
        fprintf(stderr, "corolib: %s (frame %p, last at %s, %s:%u) %s\n", point->function,
                (const void *)frame, point->label, point->file, point->line, what);
    else
        fprintf(stderr, "corolib: %s\n", what);
    abort();
}

static coro_header *member_at(coro_header *frame, uint32_t offset)
{
    return (coro_header *)(void *)((char *)frame + offset);
}

/* Where `parent` keeps the child that it awaits, or the way to it. */
static coro_header *slot_of(coro_header *parent)
{
    switch (parent->state->kind) {
    case CORO_POINT_TASK:
        return ((coro_task *)parent)->root;
    case CORO_POINT_FORWARD:
        return parent;
    default:
        return member_at(parent, parent->state->child_offset);
    }
}

static coro_header *child_of(coro_header *parent)
{
    switch (parent->state->kind) {
    case CORO_POINT_AWAIT:
    case CORO_POINT_DELEGATE:
        return coro_awaited_(parent);
    case CORO_POINT_FORWARD:
        return parent->continuation;
    case CORO_POINT_NEXT:
        return slot_of(parent);
    case CORO_POINT_NEXT_INDIRECT: {
        void *generator;
        memcpy(&generator, slot_of(parent), sizeof generator);
        return generator;
    }
    default:
        return NULL;
    }
}

static coro_header *innermost(coro_header *frame)
{
    for (coro_header *child; (child = child_of(frame));)
        frame = child;
    return frame;
}

int coro_outcome_(coro_step step)
{
    if (step.status == CORO_WAITING_)
        coro_misuse_(step.next, "waited, which only a coroutine in a task can do");
    return step.status > 0 ? CORO_SUSPENDED : (int)step.status;
}

int coro_continue_generator_(coro_header *frame, coro_step step)
{
    if (step.next != frame)
        step = coro_trampoline_(step.next, (int)step.status, NULL);
    if (step.status > 0 && step.status != CORO_YIELDED_)
        coro_misuse_(step.next, "suspended under CORO_NEXT: consume the generator with "
                                "CORO_FOR_EACH in a coroutine");
    return step.status > 0 ? CORO_SUSPENDED : (int)step.status;
}

static void require_outermost(const coro_header *frame)
{
    if (frame->continuation != frame && frame->state->kind != CORO_POINT_FORWARD)
        coro_misuse_(frame, "is awaited: resume or destroy the outermost frame, or the task");
}

int coro_resume_with(coro_header *frame, int error)
{
    if (!frame->state)
        coro_misuse_(NULL, "resumed a frame that was destroyed or never initialised");
    require_outermost(frame);
    coro_header *leaf = innermost(frame);
    if (error < 0)
        coro_raised_at_(coro_current(), leaf, error);
    return coro_outcome_(coro_trampoline_(leaf, error < 0 ? error : 0, NULL));
}

bool coro_finished(const coro_header *frame)
{
    const coro_point *point = frame->state;
    return point && (point->kind == CORO_POINT_FINISHED || point->kind == CORO_POINT_FAILED ||
                     point->kind == CORO_POINT_FORWARDED);
}

void coro_destroy(coro_header *frame)
{
    if (!frame->state)
        return;
    require_outermost(frame);
    bool is_generator = frame->state->is_generator;
    if (!coro_finished(frame))
        coro_trampoline_(innermost(frame), CORO_DESTROYING_, NULL);
    if (is_generator)
        coro_delegation_(frame)->active = NULL;
    coro_clear_(frame);
}

static void release_frame(coro_header *frame)
{
    size_t size = frame->state->frame_size;
    coro_clear_(frame);
    coro_release(frame, size);
}

void coro_collect_allocated_(coro_header *slot)
{
    coro_header *child = slot->continuation;
    const coro_point *point = child->state;
    if (!point->is_generator)
        memcpy(member_at(slot, point->result_offset), member_at(child, point->result_offset),
               point->result_size);
    slot->continuation = NULL;
    release_frame(child);
}

coro_step coro_resume_finished_(void *frame, int status)
{
    (void)status;
    coro_misuse_(frame, "resumed after it had finished");
}

/* An outermost frame has no parent to hand over, so its header stays behind to stand for one. */
static coro_step resume_forward(void *frame, int status)
{
    LIBRARY_POINT(forwarded, "tail await", coro_resume_finished_, CORO_POINT_FORWARDED);
    coro_header *stand_in = frame;
    coro_collect_allocated_(stand_in);
    *stand_in = (coro_header){&forwarded, stand_in};
    return (coro_step){stand_in, status};
}

coro_step coro_tail_await_(coro_header *frame, coro_header *callee)
{
    LIBRARY_POINT(forward, "tail await", resume_forward, CORO_POINT_FORWARD);
    coro_header *parent = frame->continuation;
    callee->continuation = parent;
    if (parent == frame) {
        *frame = (coro_header){&forward, callee};
        return (coro_step){callee, 0};
    }
    coro_header *slot = slot_of(parent);
    slot->continuation = callee;
    if (slot == frame)
        coro_clear_(frame);
    else
        release_frame(frame);
    return (coro_step){callee, 0};
}
