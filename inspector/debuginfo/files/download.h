// Files from the debuginfod servers that the user names in DEBUGINFOD_URLS, through its library's
// cache. With that unset, the library is never loaded. Any thread may call these.
#pragma once

#include "target/module.h"

bool download_is_allowed(void);

// Each returns a path, which the caller frees, or NULL.
char *download_debug_file(const struct build_id *id);
char *download_program(const struct build_id *id);
