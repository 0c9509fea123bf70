// What debug info adds to corolib's records: the members of a frame.
#pragma once

#include "model/corolib/records.h"

// `struct NAME_frame`, or NULL without debug info.
const struct type *corolib_frame_type(struct corolib *corolib, const struct corolib_type *type);

const char *corolib_variables(struct model *model, const struct coroutine *coroutine,
                              const struct native_frame *running, struct arena *arena,
                              struct variable_vector *out);
void corolib_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                    struct coroutine_layout *out);
void corolib_explain_variables(struct model *model, const struct coroutine *coroutine,
                               struct explanation *out);
