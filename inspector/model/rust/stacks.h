// What is each thread polling? A running future's own state is stale, so its chain is taken from
// the stack. Addresses come from the task or block_on that the stack starts with, and then from
// each parent's await. For the main thread; all of it lasts for the pause.
#pragma once

#include "model/rust/block_on.h"

struct polling {
    const struct call *calls; // innermost first
    size_t call_count;
    // Those that run, the others of their tasks, and those under block_on. Parents come first.
    const struct coroutine *coroutines;
    size_t count;
    bool has_lost_block_on;
};

const struct polling *polling_of(struct rust *rust, const struct thread *thread);

// Appends the coroutines that any thread's stack gives for a task, or for 0 those under block_on.
void coroutines_from_stacks(struct rust *rust, uint64_t header, struct coroutine_vector *out);

// Lets decode_at() find it for the rest of the pause.
void remember(struct rust *rust, const struct coroutine *coroutine);

struct claim rust_claim(struct model *model, const struct native_frame *frame);
void rust_on_stacks(struct model *model, struct coroutine_vector *out);
