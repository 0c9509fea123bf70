// Who awaits whom among C++ coroutines? See docs/internals/links.md.
#pragma once

#include "model/cxx/links/plan.h"

// All that is compiled from types and rules. The context must outlive it.
struct links *links_create(const struct model_context *context);
void links_destroy(struct links *links);
void links_forget(struct links *links);

// The model's functions `awaiters`, `is_plain_link`, `is_plain_root` and `review`.
const char *links_awaiters(struct links *links, struct coroutine *coroutine,
                           struct address_vector *out);
bool link_is_plain(struct links *links, struct coroutine *child, const struct coroutine *parent);
bool link_is_plain_root(const struct links *links, const struct coroutine *coroutine);
void links_review(const struct links *links);

// Why each link of a coroutine stands, and why each other candidate was dropped.
void links_explain(struct links *links, const struct coroutine *coroutine, struct explanation *out);

// Appends the coroutines that this one awaits, as far as its awaiter leads to them. If
// `is_thorough`, any word of its frame may.
void links_children(struct links *links, const struct coroutine *parent, bool is_thorough,
                    struct address_vector *out);
