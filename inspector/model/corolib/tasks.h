// Reading tasks, scopes and their lists from a target that may be damaged.
#pragma once

#include "model/corolib/frames.h"

struct corolib_task {
    uint64_t address;
    unsigned version; // of its layout; members that it lacks are 0
    coro_task fields; // its bools may hold any byte: use TARGET_FLAG()
};

#define TARGET_FLAG(member) (*(const uint8_t *)&(member) != 0)

// False unless a task that has not ended lies at the address.
bool corolib_task_at(struct corolib *corolib, uint64_t address, struct corolib_task *out);
// The task at the end of a coroutine's chain of continuations.
bool corolib_task_above(struct corolib *corolib, const struct coroutine *coroutine,
                        struct corolib_task *out);

uint64_t corolib_task_outermost(struct corolib *corolib, const struct corolib_task *task);
// In the arena; NULL if it has none.
const char *corolib_task_name(const struct corolib_task *task, struct arena *arena);

// Appends the outermost frames of a scope's children: its workers, or its daemons if none is left.
void corolib_scope_children(struct corolib *corolib, const coro_scope *scope,
                            struct address_vector *out);
// The nearest deadline of the scopes around a task, in ms since the Unix epoch; or 0.
int64_t corolib_task_deadline(struct corolib *corolib, const struct corolib_task *task);

bool corolib_task(struct model *model, const struct coroutine *coroutine, struct arena *arena,
                  struct task_info *out);
