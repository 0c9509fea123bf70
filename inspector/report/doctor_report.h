// A diagnosis as text and as JSON. Neither needs the target to be paused.
#pragma once

#include "analysis/doctor/findings.h"
#include "report/json.h"

enum {
    // Text and the HTML page show no more; JSON has them all.
    SHOWN_FINDING_LIMIT = 50
};

void print_diagnosis(struct output *output, struct inspection *inspection,
                     const struct diagnosis *diagnosis);

// Whether a check could not run, or some coroutines could not be looked for.
bool diagnosis_is_partial(const struct diagnosis *diagnosis);
// Appends one line: what is missing from the answer, if anything, and then the counts.
void format_diagnosis_summary(const struct diagnosis *diagnosis, struct text *out);

// Its two parts: one finding's evidence, and what was and was not checked.
void print_evidence(struct output *output, struct inspection *inspection,
                    const struct finding *finding);
void print_checks(struct output *output, const struct diagnosis *diagnosis);

// Adds "findings", "suspects", "checks" and their summary to an open object.
void json_put_diagnosis(struct json *json, struct inspection *inspection,
                        const struct diagnosis *diagnosis);
