// What is missing from a partial answer. Any thread may add a warning; the command prints them
// on standard error and in JSON. Repeats are dropped, and a flood is cut short.
#pragma once

#include "base/macros.h"

void warning_add(const char *format, ...) PRINTF_LIKE(1, 2);

size_t warning_count(void);
const char *warning_at(size_t index); // valid until warnings_clear()
void warnings_clear(void);
