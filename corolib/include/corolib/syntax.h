/* Declaring and writing coroutines.
 *
 *     static CORO_DECLARE(long, price_cart, (struct cart *cart), {
 *         size_t i;
 *         long total;
 *         CORO_EMBED(fetch_price);
 *     });
 *
 *     CORO_BEGIN(price_cart, await_price)
 *     {
 *         for (self->i = 0; self->i < self->cart->count; self->i++) {
 *             CORO_AWAIT(await_price, fetch_price, self->cart->skus[self->i]);
 *             self->total += self->fetch_price.result;
 *         }
 *         CORO_RETURN(self->total);
 *     }
 *     CORO_END;
 */
#ifndef COROLIB_SYNTAX_H
#define COROLIB_SYNTAX_H

#include "expand.h"

/* ---- Declarations ---- */

/* Declares `struct NAME_frame`: the header, `result`, the parameters, then the locals, which are
 * optional, stand in braces and start zeroed. Put it in a header, or write `static` before it. */
#define CORO_DECLARE(type, name, parameters, ...)                                                  \
    CORO_DECLARE_(type, name, false, result, , (CORO_PARAMETERS_ parameters), __VA_ARGS__)

/* The same for a generator, whose frame has `value` in place of `result`. */
#define CORO_GENERATOR(type, name, parameters, ...)                                                \
    CORO_DECLARE_(type, name, true, value, coro_delegation delegation;                             \
                  , (CORO_PARAMETERS_ parameters), __VA_ARGS__)

/* Among the locals, one of these for each coroutine that this one awaits. Either makes a member of
 * that name, with the child's `result`. The child's frame is part of this one, or is allocated at
 * each await, as recursion needs. */
#define CORO_EMBED(name) struct name##_frame name
#define CORO_ALLOCATE(name)                                                                        \
    struct {                                                                                       \
        coro_header header;                                                                        \
        name##_result_ result;                                                                     \
    } name

/* Lets CORO_ALLOCATE name a coroutine that is declared later. */
#define CORO_FORWARD(type, name) typedef CORO_STORABLE_(type) name##_result_

/* ---- Definitions ---- */

/* CORO_BEGIN(name, labels...) { body } [CORO_FINALLY { clean-up }] CORO_END;
 * Each label names one suspend point of the body. `self` points to the frame. */
#define CORO_BEGIN CORO_NOTE_FIRST_LINE_ CORO_BEGIN_

/* The same for a coroutine with a local `coro_scope scope`. When the body ends, the coroutine waits
 * at the label `await_scope` for the scope's children, cancelling them if the body failed. */
#define CORO_BEGIN_SCOPE CORO_NOTE_FIRST_LINE_ CORO_BEGIN_SCOPE_

/* Runs once however the coroutine ends, even if it is destroyed before it starts. */
#define CORO_FINALLY                                                                               \
    CORO_NOT_IN_FINALLY_;                                                                          \
    CORO_END_SECTION_                                                                              \
    }                                                                                              \
    {                                                                                              \
        __label__ coro_raise, coro_finally,                                                        \
            coro_use_CORO_AWAIT_as_a_tail_await_would_skip_CORO_FINALLY;                           \
        CORO_ENTER_REGION_(CORO_IN_FINALLY_);

/* In CORO_FINALLY: 0, or the error that ends the coroutine; -ECANCELED if it is being destroyed. */
#define CORO_ERROR (coro_status > 0 ? -ECANCELED : coro_status)

#define CORO_END                                                                                   \
    CORO_END_SECTION_                                                                              \
    coro_use_CORO_AWAIT_as_a_tail_await_would_skip_CORO_FINALLY:                                   \
    __attribute__((unused));                                                                       \
    }                                                                                              \
    {                                                                                              \
        CORO_NOTE_LINE_                                                                            \
        CORO_POINT_(at_finished, "finished", coro_at_finished, CORO_POINT_FINISHED, 0);            \
        CORO_POINT_(at_failed, "failed", coro_at_failed, CORO_POINT_FAILED, 0);                    \
        self->header.state = coro_status ? &at_failed : &at_finished;                              \
        return (coro_step){self->header.continuation, coro_status};                                \
    }                                                                                              \
    }                                                                                              \
    CORO_PRAGMA_(GCC diagnostic pop)                                                               \
    struct coro_point

/* ---- Statements of a body ---- */

/* CORO_AWAIT(label, name, arguments...) runs a child to its end, and raises its error. */
#define CORO_AWAIT                                                                                 \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_AWAIT_

/* CORO_WAIT(label, call) suspends, if it must, on a function that returns a coro_wait. */
#define CORO_WAIT                                                                                  \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_WAIT_

/* CORO_PAUSE(label) returns from coro_resume(); in a task, goes to the back of the ready queue. */
#define CORO_PAUSE                                                                                 \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_PAUSE_

/* CORO_YIELD(label, value) hands the generator's consumer a value. */
#define CORO_YIELD                                                                                 \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_YIELD_

/* CORO_YIELD_FROM(label, name, arguments...) yields all that another generator does. Each value
 * goes straight to the consumer, however deep the delegation. */
#define CORO_YIELD_FROM                                                                            \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_YIELD_FROM_

/* CORO_FOR_EACH(label, member) statement: a loop over the generator that `self->member` is or
 * points to. CORO_AWAIT_NEXT(label, member) takes one step; coro_finished() tells of the end. */
#define CORO_FOR_EACH                                                                              \
    for (;;)                                                                                       \
        if (1) {                                                                                   \
        CORO_NOTE_LINE_ CORO_FOR_EACH_
#define CORO_AWAIT_NEXT                                                                            \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_AWAIT_NEXT_

/* Ends the coroutine with a result, or with nothing if it has none. */
#define CORO_RETURN(...)                                                                           \
    do {                                                                                           \
        CORO_NOT_IN_FINALLY_;                                                                      \
        _Static_assert((0 __VA_OPT__(+1)) ==                                                       \
                           !(coro_is_generator || CORO_SAME_TYPE_(coro_result_type, coro_void)),   \
                       "CORO_RETURN takes a value if, and only if, the coroutine has a result");   \
        __VA_OPT__(self->result = (__VA_ARGS__);)                                                  \
        goto coro_leave;                                                                           \
    } while (0)

/* Raises a negative error. */
#define CORO_FAIL(error)                                                                           \
    do {                                                                                           \
        CORO_NOT_IN_FINALLY_;                                                                      \
        coro_status = (error);                                                                     \
        if (coro_status >= 0)                                                                      \
            coro_misuse_(&self->header, "gave CORO_FAIL an error that is not negative");           \
        CORO_NOTE_RAISE_(coro_status);                                                             \
        goto coro_raise;                                                                           \
    } while (0)

/* Raises the value of an expression if it is negative. */
#define CORO_CHECK(...)                                                                            \
    do {                                                                                           \
        CORO_NOT_IN_FINALLY_;                                                                      \
        coro_status = (__VA_ARGS__);                                                               \
        if (CORO_UNLIKELY_(coro_status < 0)) {                                                     \
            CORO_NOTE_RAISE_(coro_status);                                                         \
            goto coro_raise;                                                                       \
        }                                                                                          \
        coro_status = 0;                                                                           \
    } while (0)

/* CORO_TRY { ... } CORO_CATCH(lvalue) { ... } handles what the first block raises. */
#define CORO_TRY                                                                                   \
    if (sizeof(struct {                                                                            \
            CORO_NOT_IN_FINALLY_;                                                                  \
            char any;                                                                              \
        })) {                                                                                      \
        __label__ coro_raise;                                                                      \
        CORO_ENTER_REGION_(CORO_IN_TRY_);
#define CORO_CATCH(error) CORO_CATCH_(error, CORO_JOIN_(coro_catch_, __COUNTER__))

/* Ends the coroutine with whatever another does. The callee is allocated and takes over the
 * continuation; this frame is released first, so no argument may point into it. */
#define CORO_TAIL_AWAIT(name, ...)                                                                 \
    do {                                                                                           \
        _Static_assert(CORO_REGION_ == CORO_IN_BODY_ && !coro_is_scoped,                           \
                       "a tail await cannot leave a CORO_TRY or a scope behind: use CORO_AWAIT");  \
        _Static_assert(!coro_is_generator && !name##_is_generator_ &&                              \
                           CORO_SAME_TYPE_(name##_result_, coro_result_type),                      \
                       "a tail await takes a coroutine with the same result, and no generator");   \
        if (0)                                                                                     \
            goto coro_use_CORO_AWAIT_as_a_tail_await_would_skip_CORO_FINALLY;                      \
        CORO_ARGUMENTS_(name, __VA_ARGS__);                                                        \
        struct name##_frame *coro_child;                                                           \
        CORO_ALLOCATE_CHILD_(name);                                                                \
        CORO_CONSTRUCT_(name, coro_child, &coro_child->header);                                    \
        return coro_tail_await_(&self->header, &coro_child->header);                               \
    } while (0)

/* ---- From any C code ---- */

/* Makes a frame in the caller's storage, where it must stay until coro_destroy(). Nothing runs. */
#define CORO_INIT(storage, name, ...)                                                              \
    do {                                                                                           \
        _Static_assert(CORO_SAME_TYPE_(*(storage), struct name##_frame),                           \
                       "the storage is that of another coroutine");                                \
        CORO_ARGUMENTS_(name, __VA_ARGS__);                                                        \
        struct name##_frame *coro_new = (storage);                                                 \
        CORO_CONSTRUCT_(name, coro_new, &coro_new->header);                                        \
    } while (0)

/* The same in allocated storage; NULL if there is none. CORO_DELETE destroys and frees it. */
#define CORO_NEW(name, ...)                                                                        \
    __extension__({                                                                                \
        CORO_ARGUMENTS_(name, __VA_ARGS__);                                                        \
        struct name##_frame *coro_new = CORO_ALLOCATE_(struct name##_frame);                       \
        if (coro_new)                                                                              \
            CORO_CONSTRUCT_(name, coro_new, &coro_new->header);                                    \
        coro_new;                                                                                  \
    })
#define CORO_DELETE(frame)                                                                         \
    do {                                                                                           \
        __typeof__(frame) coro_old = (frame);                                                      \
        if (coro_old) {                                                                            \
            coro_destroy(&coro_old->header);                                                       \
            coro_release(coro_old, sizeof *coro_old);                                              \
        }                                                                                          \
    } while (0)

/* Runs a generator to its next `value` (CORO_SUSPENDED), its end (0) or its error. */
#define CORO_NEXT(generator)                                                                       \
    ((void)sizeof((generator)->delegation), coro_next_(&(generator)->header))

/* CORO_SPAWN(scope, task name, name, arguments...) allocates a task that nobody joins, and gives 0
 * or -ENOMEM. If the task fails, so does the scope. The task name is copied. */
#define CORO_SPAWN __extension__({ CORO_NOTE_LINE_ CORO_SPAWN_

/* The same for a helper, which is cancelled when only helpers are left in a scope that is ending.
 */
#define CORO_SPAWN_DAEMON __extension__({ CORO_NOTE_LINE_ CORO_SPAWN_DAEMON_

/* CORO_START(scope, &storage, task name, name, arguments...) starts a task that can be joined and
 * cancelled, in a CORO_TASK(name) that stays until it is joined or its scope has ended. If the task
 * fails and nobody joins it, the scope ends with its error. */
#define CORO_START                                                                                 \
    do {                                                                                           \
    CORO_NOTE_LINE_ CORO_START_
#define CORO_TASK(name)                                                                            \
    struct {                                                                                       \
        coro_task task;                                                                            \
        struct name##_frame frame;                                                                 \
    }

#endif
