// The way that a resume function takes for one suspend point, found without running it.
#pragma once

#include "model/model.h"

// False where the model cannot tell.
bool type_resume_site(const struct coroutine_type *type, struct resume_site *out);
bool point_resume_mark(const struct suspend_point *point, struct point_mark *out);

struct dispatch {
    // From the entry, the instructions that every resumption from the point runs. Empty if it
    // cannot be resumed from.
    struct address_vector path;
    size_t chosen_at; // the first of them after the last test of where to resume
};

// `function` is the resume function; if it is NULL, the path holds only the entry. With
// `is_ordinary`, the resumption is taken to bring no error.
struct dispatch dispatch_follow(const struct code_host *code, const struct scope *function,
                                const struct suspend_point *point, bool is_ordinary);
void dispatch_deinit(struct dispatch *dispatch);
