// The words that the scan looks for on behalf of fibers. Each is only a clue, not yet a fiber.
#pragma once

#include "model/fiber/fibers.h"

// These two are the model's functions `markers` and `decode`.
void clue_markers(struct model *model, struct marker_vector *out);
bool decode_clue(const struct marker *marker, uint64_t address, uint64_t word,
                 struct reader *reader, struct coroutine *out);

// Whether the program has any reason to be searched for clues.
bool may_have_fibers(struct fibers *fibers);

// Appends the addresses, rising, at which the scan found clues of a kind. It may start the scan.
void find_clues(struct fibers *fibers, enum clue_kind kind, struct address_vector *out);
