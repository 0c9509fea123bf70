// Which frame do these bytes look like?
#pragma once

#include "model/cxx/cxx.h"

// The model's functions of these names.
void cxx_markers(struct model *base, struct marker_vector *out);
void cxx_prepare_marker(struct model *model, struct marker *marker);
bool cxx_decode(const struct marker *marker, uint64_t address, uint64_t word, struct reader *reader,
                struct coroutine *out);
bool cxx_decode_at(struct model *model, uint64_t address, struct coroutine *out);

// Why cxx_decode_at() refuses an address; NULL if no destroy function is named there.
const struct reason *cxx_why_no_frame(struct model *model, uint64_t address);

// A frame that runs, whose index may be anything. False unless it has the header of one of the
// types.
bool cxx_decode_running(const struct cxx_type_vector *types, uint64_t address,
                        struct coroutine *out);
