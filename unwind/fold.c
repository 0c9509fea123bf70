#include "unwind/fold.h"

enum {
    ORDINARY_DEPTH = 256,
    PERIOD_LIMIT = 64,
    SHORTEST_FOLD = 64,
    FRAMES_AROUND_REPEATS = 3,
    // Recursion with no period, as in a parser, is cut only when there is this much of it.
    IRREGULAR_DEPTH = 2048,
    FRAMES_AROUND_IRREGULAR = 128,
};

bool fold_is_deep(size_t count)
{
    return count > ORDINARY_DEPTH;
}

// The fold in a run of repeats that begins at `start`, with a count of 0 if there is none.
static struct fold fold_repeats(const uint64_t *keys, size_t start, size_t end)
{
    for (size_t period = 1; period <= PERIOD_LIMIT && start + period < end; period++) {
        size_t stop = start + period;
        while (stop < end && keys[stop] == keys[stop - period])
            stop++;
        size_t shown = (FRAMES_AROUND_REPEATS + period - 1) / period * period;
        if (stop - start >= 2 * shown + SHORTEST_FOLD + period)
            return (struct fold){start + shown, (stop - start - 2 * shown) / period * period,
                                 period};
    }
    return (struct fold){0};
}

static void fold_stretch(const uint64_t *keys, size_t start, size_t end, struct fold_vector *out)
{
    size_t first_fold = out->count, shown = 0;
    for (size_t at = start; at < end && shown <= IRREGULAR_DEPTH;) {
        struct fold fold = fold_repeats(keys, at, end);
        if (fold.count > 0)
            vector_push(out, fold);
        shown += fold.count > 0 ? fold.start - at : 1;
        at = fold.count > 0 ? fold.start + fold.count : at + 1;
    }
    if (shown > IRREGULAR_DEPTH) {
        size_t first = start + FRAMES_AROUND_IRREGULAR, last = end - FRAMES_AROUND_IRREGULAR;
        out->count = first_fold;
        vector_push(out, {first, last - first, 0});
    }
}

void fold_find(const uint64_t *keys, size_t count, struct fold_vector *out)
{
    if (!fold_is_deep(count))
        return;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && keys[end] != FOLD_NEVER;)
            end++;
        fold_stretch(keys, start, end, out);
    }
}
