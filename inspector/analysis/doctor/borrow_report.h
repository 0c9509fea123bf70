// How is a dangling pointer put into words? Texts are in the diagnosis's arena.
#pragma once

#include "analysis/doctor/dead_memory.h"

// For a word with no name: that of the only pointer in scope at its use that has no place, or NULL.
const char *guess_borrow_name(struct examination *examination, const struct borrow *borrow,
                              const struct borrows *borrows, const struct dry_answer *answer);

// "reference argument `order` of bill (orders.cc:12) points into freed memory"
const char *describe_dead_borrow(struct examination *examination, const struct borrow *borrow,
                                 const char *guess, const char *coroutine, struct fate fate);

// Where it points, and how such a bug is mended.
const char *remark_on_borrow(struct examination *examination, const struct borrow *borrow,
                             struct fate fate);

// Adds the line of the use, if there is one, to a finding that cites its coroutine first.
void cite_use(struct examination *examination, struct finding *finding,
              const struct dry_answer *answer);
