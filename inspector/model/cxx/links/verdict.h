// Whether a coroutine that a child points to is waiting for that child now. The pointer may be
// left over from an earlier await, or name an owner, so the parent's own awaiter has a say.
#pragma once

#include "model/cxx/links/plan.h"

enum link_verdict {
    LINK_REJECTED,
    LINK_INFERRED,
    LINK_CERTAIN,
};

struct link {
    const struct coroutine *child, *parent;
    const struct member_path *path;
    struct found_word found;
    bool is_presumed; // set by link_judge(): the parent's awaiter was not there to confirm it
};

enum link_verdict link_judge(struct links *links, struct link *link);

// Its consumer has been resumed, and may have moved on or gone.
bool rests_at_yield(const struct coroutine *coroutine);

// The offset of the first word in a part of a frame that designates another coroutine, or 0.
uint64_t frame_find_pointer(struct links *links, const struct coroutine *holder, struct range part,
                            const struct coroutine *other);

void link_judge_forget(struct links *links);
