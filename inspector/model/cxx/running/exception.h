// The C++ exception that a thread is dying of.
#pragma once

#include "model/model.h"

struct thrown {
    uint64_t object;   // 0 if there is none
    bool was_rethrown; // from a std::exception_ptr
};

// The one that the thread has caught, found with no scan.
struct thrown exception_find(const struct model_context *context, const struct thread *thread);

// The model's function `exception`.
bool exception_describe(const struct model_context *context, const struct thread *thread,
                        struct text *out);
