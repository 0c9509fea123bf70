// What does an expression come to in each coroutine? Where a suspend point keeps its variables is
// asked of the model once, so that a further frame costs only the reads that the expression needs.
#pragma once

#include "snapshot/inspection.h"
#include "value/expression.h"

struct frame_query;

// `what` names it in messages. The strings and the inspection must outlive it.
MUST_CHECK struct error *frame_query_create(struct inspection *inspection, const char *what,
                                            const char *text, struct frame_query **out);
void frame_query_destroy(struct frame_query *query); // accepts NULL

// A fiber has the variables of every native frame on its stack. It matches if any frame does, and
// its value is that of the innermost frame which has one.
bool frame_query_matches(struct frame_query *query, const struct coroutine *coroutine);
// The outcome lasts until the next call.
struct outcome frame_query_value(struct frame_query *query, const struct coroutine *coroutine);

// Whether a frame of a thread's own stack matches. Its coroutines are not looked at.
bool frame_query_matches_thread(struct frame_query *query, const struct trace *trace);

struct query_tally {
    uint64_t tried, matched;  // coroutines
    uint64_t inferred;        // of those matched: by a variable that is in doubt
    uint64_t unjudged;        // a value that would decide is not known
    uint64_t optimised_out;   // of those unjudged
    const char *other_reason; // for the first of the rest
};

const struct query_tally *frame_query_tally(const struct frame_query *query);

// After the last frame: an error if a part of the expression made sense in none of them.
MUST_CHECK struct error *frame_query_review(const struct frame_query *query, const char *subject);
