// Chooses which frames of a very deep stack to leave out.
#pragma once

#include "base/vector.h"

// A frame with this key is always kept.
#define FOLD_NEVER 0

// Frames that are left out. There is always a frame before them, and one after.
struct fold {
    size_t start, count;
    size_t period; // they repeat this many frames before them; 0 if they follow no pattern
};

struct fold_vector {
    VECTOR_OF(struct fold);
};

// Appends the folds, in order. Frames with equal keys are alike. Ordinary stacks have none.
void fold_find(const uint64_t *keys, size_t count, struct fold_vector *out);

// Whether fold_find() might fold a stack of this depth.
bool fold_is_deep(size_t count);
