#pragma once

#include "model/models.h"

// Scans for the models' markers, and appends each frame that its model decodes, by address.
// Some may still need confirming.
void find_candidates(struct target *target, struct models *models, struct coroutine_vector *out);
