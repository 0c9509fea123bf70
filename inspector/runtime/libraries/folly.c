// When does a sleep in Folly end? Its future can be interrupted, and what would interrupt it holds
// the timekeeper's record.
#include "runtime/libraries.h"
#include "runtime/objects.h"
#include "value/dynamic.h"

enum {
    INTERRUPT_STATE_BITS = 3, // of the pointer to the handler
};

static bool read_timer(struct runtimes *runtimes, struct object future, struct awaited *out)
{
    struct target *target = runtimes->values->target;
    struct object core = object_dereference(target, object_member(future, "core_"));
    uint64_t word;
    if (!read_wrapped_word(target, object_member(core, "interrupt_"), &word))
        return false;
    struct object handler =
        runtimes_object_by_vtable(runtimes, word & ~(uint64_t)INTERRUPT_STATE_BITS);
    SCOPED(vector_deinit) struct waitable_vector found = {0};
    runtimes_find_waitables(runtimes, handler, &found);
    if (found.count == 0 || !runtimes_read_waitable(runtimes, found.items[0].object, out))
        return false;
    out->reason = REASON(RECORD, "the future that it awaits is that timer's");
    return out->kind == WAIT_TIMER;
}

static bool knows_awaiter(const char *function, __attribute__((unused)) const struct type *awaiter)
{
    return function && starts_with(function, "folly::coro::toTaskInterruptOnCancel");
}

static bool read_awaiter(struct runtimes *runtimes, const struct waiting_frame *frame,
                         struct awaited *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    frame->variables(frame, &arena, &variables);
    vector_each (variable, &variables)
        if (variable->role == VARIABLE_ARGUMENT && read_timer(runtimes, variable->object, out))
            return true;
    return false;
}

const struct library_code folly_code = {.knows_awaiter = knows_awaiter,
                                        .read_awaiter = read_awaiter};
