// What does the machine code say of a link? Which words the child resumes when it finishes, and
// which word the parent's await_suspend stores the parent in. The code of a type is read once, and
// only when types and memory leave a question open.
#pragma once

#include "model/cxx/links/candidate.h"

// Fills in `finish` and the facts that go with it.
void code_weigh(struct links *links, const struct candidate *candidate, struct link_facts *facts);

// Whether the coroutine reads the word at an address when it finishes, and whether it calls a
// function of the object that the word points to.
bool code_reads_at_finish(struct links *links, const struct coroutine *coroutine, uint64_t place);
bool code_calls_at_finish(struct links *links, const struct coroutine *coroutine, uint64_t object);

// A word outside the promise that the coroutine may resume when it finishes.
struct resumed_word {
    struct found_word word;
    uint64_t latch; // the object that has it, and a number that is counted down; or 0
};

struct resumed_word_vector {
    VECTOR_OF(struct resumed_word);
};

void code_resumed_words(struct links *links, const struct coroutine *coroutine,
                        struct resumed_word_vector *out);
// Whether that is already known to find none in any frame of a type. Any thread may ask.
bool code_resumes_no_word(const struct link_plan *plan);

// Appends each place outside the frame where the current await_suspend stores a pointer into the
// frame, and each that it reads to get there, as far as the frame still tells.
void code_suspension_places(struct links *links, const struct coroutine *coroutine,
                            struct address_vector *out);
