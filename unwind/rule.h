// How to step from one place in the code, as each source of that knowledge gives it to cfi.c.
#pragma once

#include "unwind/cfi.h"
#include "unwind/table.h"

struct rule {
    enum step_result result;
    struct frame_layout layout;
    const struct table *table; // NULL if the layout was read from the code
    bool is_irregular;         // it has no layout, and each step must go through libunwind
};

// A distribution's libunwind reads only its own processor's tables, and before version 1.8 cannot
// follow AArch64's signed return addresses. So it is linked only on x86-64, for targets of that
// kind.
#if defined(__x86_64__)
#define HAS_LIBUNWIND true
#else
#define HAS_LIBUNWIND false
#endif

// NULL for another processor's target.
struct libunwind *libunwind_create(const struct unwind_host *host);
void libunwind_destroy(struct libunwind *libunwind);
struct rule libunwind_rule(struct libunwind *libunwind, const struct table *table, uint64_t pc);
struct step libunwind_step(struct libunwind *libunwind, const struct table *table, uint64_t pc,
                           struct registers *registers);

// For any processor, from the host's reading of one row of the tables.
struct rule row_rule(const struct unwind_host *host, const struct table *table, uint64_t pc);
