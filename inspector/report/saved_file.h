// Writes a file so that it is either whole or as it was before.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "target/target.h"

// Says now, before long work, whether saving is bound to fail or would replace one of the target's
// own files.
MUST_CHECK struct error *check_can_save(const char *path, const struct target *target);

// A secret file is for its owner alone. A device or a pipe is written to as it is.
MUST_CHECK struct error *save_file(const char *path, const struct text *content, bool is_secret);
