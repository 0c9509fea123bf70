#pragma once

#include "model/models.h"

// What the candidates still need, so that a pass over millions can be skipped.
struct candidate_needs {
    bool confirming;
    bool dropping_clues; // some are only clues to stacks
};

// Scans for the models' markers, and appends each frame that its model decodes, by address.
struct candidate_needs find_candidates(const struct model_context *context, struct models *models,
                                       struct coroutine_vector *out);
