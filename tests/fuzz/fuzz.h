// What libFuzzer calls, and what the harnesses share.
#pragma once

#include <assert.h>

#include "command/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_limit, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_limit);

// The path of a file in memory that holds these bytes until the next call.
const char *fuzz_file(const void *bytes, size_t size);

// Whether there was no error. An error must have a message, and is freed.
bool fuzz_accepts(struct error *error);

// Changes a few bytes at about `place`. Bytes that moved would spoil every offset after them.
void fuzz_mutate_in_place(uint8_t *data, size_t size, size_t place);

// An output that keeps nothing, and fails the run on a byte that a terminal would act on.
struct output fuzz_output(void);

// Runs a verb as a user would. The words end with NULL; without an inspection, they name the
// target.
void fuzz_command(struct inspection *inspection, const char *const *words);
