// Whether a verb folds the frames of libraries.
#pragma once

#include "command/verb.h"

#define LIBRARY_FRAMES_OPTION                                                                      \
    {                                                                                              \
        "library-frames", 0, NULL, "show every frame of a library; none is folded"                 \
    }

// JSON always has them all.
static inline bool shows_library_frames(const struct call *call)
{
    return call->json || call_option(call, "library-frames");
}
