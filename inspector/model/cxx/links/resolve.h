// What does a pointer lead to: a live C++ coroutine, a place in one, or an object of which type?
#pragma once

#include "model/cxx/links/plan.h"

// The coroutine that a word, declared in this way, points to.
bool links_resolve(struct links *links, uint64_t pointer, enum pointer_kind end,
                   struct coroutine *out);

// The innermost coroutine whose frame holds an address.
bool resolve_frame_around(struct cxx_model *model, uint64_t address, struct coroutine *out);

// The whole object that an address starts or is a base of, by its vtable. Else it has no type.
struct object resolve_true_type(struct links *links, uint64_t address);

// Whether it starts with the address of a vtable or a function, as a callback does.
bool resolve_is_callable(struct links *links, uint64_t address);

// The offset of the first word in a part of a frame that lies in a range, or 0.
uint64_t frame_find_pointer(struct links *links, const struct coroutine *holder, struct range part,
                            struct range wanted);
