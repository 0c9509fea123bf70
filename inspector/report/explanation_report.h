// The answer of `coro explain`, as text or JSON.
#pragma once

#include "report/coroutine_report.h"

// `coroutine` is NULL if there is none at the address.
void report_explanation(struct output *output, bool as_json, struct inspection *inspection,
                        uint64_t address, const struct coroutine *coroutine,
                        const struct explanation *explanation);
