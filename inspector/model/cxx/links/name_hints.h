// What do programmers' names suggest? They label what is waited for, and decide no link.
#pragma once

#include "debuginfo/type.h"

// Whether a name, less template arguments, holds one of the words, in any case. Words are
// separated by spaces; one that starts with '=' must be a whole part of the name, as "fd" is of
// "m_fd" and "peerFd".
bool name_has_any(const char *name, const char *words);

// Neither of these looks for the definition of a type that is only declared.
bool is_named_like_promise(const struct type *type);
bool is_named_like_scheduler(const struct type *type);
