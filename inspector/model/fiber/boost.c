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

static bool is_complete(struct fibers *fibers, const struct sighting *sighting)
{
    struct control_block block;
    for (uint64_t at = sighting->base; at + sizeof(block) <= sighting->bounds.range.end;
         at += WORD_SIZE)
        if (target_read(fibers_target(fibers), at, &block, sizeof(block)) &&
            block.handle == sighting->record)
            return block.state & CONTROL_BLOCK_COMPLETE;
    return false;
}

void boost_judge(struct fibers *fibers, struct sighting *sighting)
{
    const struct shape *shape = sighting->shape;
    const struct shape_study *study = shape_study(fibers, sighting->shape);
    if (study->has_user_code)
        return;
    const char *function = study->function ? study->function : "";
    bool is_in_entry = shape->count == 1 && starts_with(function, "boost::context::detail::");
    bool is_coroutine2 = strstr(function, "boost::coroutines2::") != NULL ||
                         shape_passes(fibers, shape, "boost::coroutines2::");
    bool is_coroutine1 = starts_with(function, "boost::coroutines::");

    if (shape_passes(fibers, shape, "boost::fibers::context::terminate") ||
        shape_passes(fibers, shape, "boost::fibers::scheduler::terminate") ||
        (is_in_entry && routine_called(fibers, shape->pcs[0] + 1) == ROUTINE_ONTOP_FCONTEXT) ||
        (is_coroutine2 && is_complete(fibers, sighting)) || (is_coroutine1 && study->has_lines))
        sighting->state = SIGHTED_FINISHED;
    else if (study->has_lines && (is_in_entry || is_coroutine2))
        sighting->state = SIGHTED_UNSTARTED;
    // With no debug info, the user's function may have been inlined into the library's.
    else if (!study->has_lines && (shape->count == 1 || is_coroutine1))
        sighting->is_inferred = true;
}

bool boost_is_scheduler(struct fibers *fibers, const struct sighting *sighting)
{
    const struct shape *shape = sighting->shape;
    if (shape->count == 0 || shape_study(fibers, sighting->shape)->has_user_code)
        return false;
    const struct module *module =
        target_module_at(fibers_target(fibers), shape->pcs[shape->count - 1]);
    // The first function of the user's fibers is a template, compiled with the user's code.
    return (module && starts_with(path_name(module->path), "libboost_fiber.")) ||
           shape_passes(fibers, shape, "boost::fibers::dispatcher_context::") ||
           strstr(shape->study->function ? shape->study->function : "", "dispatcher_context");
}
