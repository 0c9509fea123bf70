// Is the memory that a borrowed pointer leads to gone, and how?
#pragma once

#include "analysis/doctor/borrows.h"
#include "analysis/doctor/checks.h"

struct fate {
    const char *description; // "freed memory"; NULL if it is alive, for all that can be seen
    struct range dead;       // from the address on
    bool is_unmapped;
};

struct fate fate_of(struct examination *examination, const struct coroutine *coroutine,
                    const struct borrow *borrow, uint64_t address);
