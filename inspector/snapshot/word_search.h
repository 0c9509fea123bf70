// Finds the words that lie in any of a few ranges, with the widest vectors that the processor has.
#pragma once

#include "base/vector.h"

enum {
    SEARCH_STRIDE = 64
};

// One bit for each of SEARCH_STRIDE words: whether it is in any of the ranges.
typedef uint64_t word_matcher(const uint64_t *words, const struct range_vector *ranges);

// Those that this processor can run, best first. Returns the count.
size_t word_matchers(word_matcher *const **out);

// Writes the indexes of the matching words, rising, and returns their number. Both arrays need
// room for `count` rounded up to SEARCH_STRIDE.
size_t search_words(word_matcher *matcher, const uint64_t *words, size_t count,
                    const struct range_vector *ranges, uint32_t *hits);
