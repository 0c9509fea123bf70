#pragma once

#include "model/fiber/fibers.h"

// Gives the context's address. For any thread.
bool decode_ucontext_clue(uint64_t address, uint64_t word, struct reader *reader, uint64_t *out);

// Accepts NULL.
void ucontexts_destroy(struct ucontexts *ucontexts);
