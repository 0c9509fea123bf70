// Telling frames from stray copies of their state words, and following their links.
#pragma once

#include "model/corolib/records.h"

// What a coroutine's memo holds.
enum {
    MEMO_CONTINUATION,
    MEMO_CHILD, // the frame that it awaits, or 0
};

enum {
    COROLIB_TASK_ROOT = COROUTINE_MODEL_FLAG,      // its continuation is a task
    COROLIB_OUTERMOST = COROUTINE_MODEL_FLAG << 1, // nothing awaits it, and it is in no task
    COROLIB_LINKED = COROUTINE_MODEL_FLAG << 2,    // its continuation points back to it
    COROLIB_BORROWED = COROUTINE_MODEL_FLAG << 3,  // in storage that the program may have freed
};

// A header as it lies in the target. `point` is NULL if it is unreadable or holds no state.
struct corolib_header {
    uint64_t address, continuation;
    const struct corolib_point *point;
};

struct corolib_header corolib_header_at(struct corolib *corolib, struct reader *reader,
                                        uint64_t address);
// The frame that a frame awaits, or a task's outermost; or 0.
uint64_t corolib_child_of(struct reader *reader, const struct corolib_header *parent);

bool corolib_decode(const struct marker *marker, uint64_t address, uint64_t word,
                    struct reader *reader, struct coroutine *out);
bool corolib_decode_at(struct model *model, uint64_t address, struct coroutine *out);
bool corolib_confirm(struct model *model, struct coroutine *coroutine);
bool corolib_is_plainly_alive(const struct coroutine *coroutine, const struct heap_block *block,
                              bool is_alone);
bool corolib_is_plain_root(struct model *model, const struct coroutine *coroutine);
bool corolib_is_plain_link(struct model *model, struct coroutine *child,
                           const struct coroutine *parent);
const char *corolib_awaiters(struct model *model, struct coroutine *coroutine,
                             struct address_vector *out);

// The reasons for a frame's state and link.
void corolib_explain_frame(struct model *model, struct coroutine coroutine,
                           struct explanation *out);
void corolib_explain_absence(struct model *model, uint64_t address, struct explanation *out);
