#include "model/fiber/boost.h"

#include "model/fiber/code.h"
#include "model/fiber/shape.h"

// The start of Boost.Coroutine2's control block, which lies at the top of the stack.
struct control_block {
    uint64_t handle, other;
    uint32_t state;
};

enum {
    CONTROL_BLOCK_COMPLETE = 1 << 1
};

static bool is_complete(struct fibers *fibers, const struct candidate *candidate)
{
    struct control_block block;
    for (uint64_t at = candidate->base; at + sizeof(block) <= candidate->bounds.range.end;
         at += WORD_SIZE)
        if (target_read(fibers_target(fibers), at, &block, sizeof(block)) &&
            block.handle == candidate->record)
            return block.state & CONTROL_BLOCK_COMPLETE;
    return false;
}

static bool is_scheduler(struct fibers *fibers, const struct shape *shape, const char *function)
{
    const struct module *module =
        target_module_at(fibers_target(fibers), shape->pcs[shape->count - 1]);
    // The first function of the user's fibers is a template, compiled with the user's code.
    return (module && starts_with(path_name(module->path), "libboost_fiber.")) ||
           shape_passes(fibers, shape, "boost::fibers::dispatcher_context::") ||
           strstr(function, "dispatcher_context");
}

struct verdict boost_judge(struct fibers *fibers, const struct candidate *fiber)
{
    const struct shape *shape = fiber->shape;
    const struct shape_study *study = shape_study(fibers, fiber->shape);
    const char *function = study->function ?: "";
    struct verdict verdict = {fiber->state};
    if (shape->count == 0 || study->has_user_code)
        return verdict;
    if (is_scheduler(fibers, shape, function))
        return (struct verdict){CANDIDATE_UNLISTED, REASON(RULE, "it is Boost.Fiber's dispatcher")};
    bool is_in_entry = starts_with(function, "boost::context::detail::");
    bool is_coroutine2 = strstr(function, "boost::coroutines2::") != NULL ||
                         shape_passes(fibers, shape, "boost::coroutines2::");
    bool is_coroutine1 = starts_with(function, "boost::coroutines::");
    if (fiber->state != CANDIDATE_SUSPENDED ||
        (fiber->library != LIBRARY_FCONTEXT && !starts_with(function, "boost::")))
        return verdict;

    // A fiber on a ucontext_t does not run before its function does, so it comes back only after.
    bool is_past_its_function =
        fiber->library == LIBRARY_UCONTEXT
            ? study->has_lines && !is_coroutine2 && !shape_passes(fibers, shape, "boost::fibers::")
            : shape->count == 1 &&
                  routine_called(fibers, shape->pcs[0] + 1) == ROUTINE_ONTOP_FCONTEXT;
    if (shape_passes(fibers, shape, "boost::fibers::context::terminate") ||
        shape_passes(fibers, shape, "boost::fibers::scheduler::terminate") ||
        (is_in_entry && is_past_its_function) || (is_coroutine2 && is_complete(fibers, fiber)) ||
        (is_coroutine1 && study->has_lines))
        return (struct verdict){
            CANDIDATE_UNLISTED,
            REASON(RULE, "it rests where Boost's fibers do once their function has returned")};
    if (study->has_lines && ((is_in_entry && shape->count == 1) || is_coroutine2))
        return (struct verdict){
            CANDIDATE_UNSTARTED,
            REASON(RULE, "it rests where Boost's fibers do before their function is called")};
    if (!study->has_lines && (shape->count == 1 || is_coroutine1))
        verdict.reason = REASON(UNCONFIRMED, "only Boost's code is on its stack, but with no debug "
                                             "info the user's may have been inlined into that");
    return verdict;
}
