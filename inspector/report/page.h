// The incident page: one HTML file that needs nothing else.
#pragma once

#include "analysis/doctor/findings.h"
#include "analysis/summary/profile.h"
#include "report/output.h"

struct page {
    struct inspection *inspection;
    const struct diagnosis *diagnosis;
    const struct profile *profile;
    // Without it, nothing that was read from the target's memory is shown, but for addresses.
    bool with_values;
    bool with_library_frames;
    const char *const *rule_files; // ends with NULL
};

// The target must be paused.
void print_page(struct output *output, const struct page *page);
