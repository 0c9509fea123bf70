// Runs every check on a paused target.
#pragma once

#include "analysis/doctor/findings.h"

// Without `with_values`, no text from the target's memory, such as a task's name, is quoted.
// A live process may be resumed and paused again. Deinitialise the diagnosis even if this fails.
MUST_CHECK struct error *diagnose(struct inspection *inspection, const char *const *rule_files,
                                  bool with_values, struct diagnosis *out);

// What a thread crashed of, as far as that can be told quickly and with no scan; or NULL. The
// finding belongs to the diagnosis, which is to be deinitialised either way.
const struct finding *diagnose_crash(struct inspection *inspection, const struct thread *thread,
                                     struct diagnosis *out);
