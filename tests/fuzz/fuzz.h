// What libFuzzer calls, and what the harnesses share.
#pragma once

#include <assert.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_limit, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_limit);

// The path of a file in memory that holds these bytes until the next call.
const char *fuzz_file(const void *bytes, size_t size);

// Whether there was no error. An error must have a message, and is freed.
bool fuzz_accepts(struct error *error);
