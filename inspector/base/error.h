// A function that can fail returns NULL or an error, which its caller then owns.
// A message is one line for the user: the cause, a semicolon, and what to do next.
#pragma once

#include "base/macros.h"

struct error {
    char *message;
    char *excerpt, *pointer; // what the user typed, and a line to go under it; or NULL
};

MUST_CHECK __attribute__((returns_nonnull)) struct error *error_new(const char *format, ...)
    PRINTF_LIKE(1, 2);
// Marks the bytes of the user's text that are at fault. It copies the text.
void error_point_at(struct error *error, const char *text, size_t start, size_t end);
void error_free(struct error *error);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
