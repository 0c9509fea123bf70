// Frames that began after the search of a running process had passed their memory. They are found
// from the pointers in other frames and on the threads' stacks.
#pragma once

#include "base/memory_set.h"
#include "snapshot/candidates.h"

// Has the next pause read these frames again.
void note_frames(struct target *target, const struct coroutine_vector *frames);

// Adds to sorted frames. `tried` is the memory that earlier calls have looked at, which is skipped.
void find_newcomers(const struct model_context *context, struct models *models,
                    struct memory_set *tried, struct coroutine_vector *frames,
                    struct candidate_needs *needs);
