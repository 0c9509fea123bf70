#pragma once

#include "model/models.h"

// What the candidates still need, so that a pass over millions can be skipped.
struct candidate_needs {
    bool confirming;
    bool dropping_clues; // some are only clues to stacks
};

// Scans for the models' markers, and fills `out` with each frame that its model decodes, by
// address. `within` is as for a scan. What the frames need is added to `needs`.
void find_candidates(const struct model_context *context, struct models *models,
                     const struct range_vector *within, struct coroutine_vector *out,
                     struct candidate_needs *needs);
