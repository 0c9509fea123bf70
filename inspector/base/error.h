// A function that can fail returns NULL or an error, which its caller then owns.
// A message is one line for the user: the cause, a semicolon, and what to do next.
#pragma once

#include "base/macros.h"

struct error {
    char *message;
};

MUST_CHECK __attribute__((returns_nonnull)) struct error *error_new(const char *format, ...)
    PRINTF_LIKE(1, 2);
void error_free(struct error *error);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
