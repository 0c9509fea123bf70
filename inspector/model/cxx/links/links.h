// Who awaits whom among C++ coroutines.
#pragma once

#include "model/model.h"

struct cxx_type;
struct links;
struct link_plan;

// All that was compiled from types and rules. The context must outlive it.
struct links *links_create(const struct model_context *context);
void links_destroy(struct links *links);
void links_forget(struct links *links);

// The paths from one type's frames to those that await them. It lasts as long as the links.
// The type's promise and its points' awaiters must be known.
const struct link_plan *links_prepare(struct links *links, const struct cxx_type *type);

// Fills in the memo of a frame that was just decoded. For any thread.
void links_remember(const struct link_plan *plan, struct reader *reader,
                    struct coroutine *coroutine);

// The model's functions `awaiters`, `is_plain_link` and `review`.
const char *links_awaiters(struct links *links, struct coroutine *coroutine,
                           struct address_vector *out);
bool link_is_plain(struct links *links, struct coroutine *child, const struct coroutine *parent);
void links_review(const struct links *links);
