// What each command does, as far as it can be done without waiting.
#pragma once

#include "protocol.h"

#include <stdint.h>

enum outcome {
    ANSWERED,
    MUST_BLOCK, // a BLPOP found its lists empty; its keys are all words but the first and last
    MUST_CLOSE,
};

struct call {
    const struct word *words; // at least one
    size_t count;
    struct buffer *out;
    uint64_t timeout_ms; // set with MUST_BLOCK; 0 for none
};

enum outcome run_command(struct call *call);
void reply_popped(struct buffer *out, struct word key, struct word item);
