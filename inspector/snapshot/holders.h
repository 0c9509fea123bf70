#pragma once

#include "target/target.h"

// Scans for the aligned words whose value is one of `values`, which are sorted, and appends their
// addresses in no particular order.
void find_holders(struct target *target, const struct address_vector *values,
                  struct address_vector *out);
