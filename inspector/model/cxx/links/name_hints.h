// What programmers' names suggest. Names only order and weigh what types and memory show.
#pragma once

#include "model/cxx/links/path.h"

// Whether a name, less template arguments, holds one of the words, in any case. Words are
// separated by spaces; one that starts with '=' must be a whole part of the name, as "fd" is of
// "m_fd" and "peerFd".
bool name_has_any(const char *name, const char *words);

// The rank of a path after it has passed a member.
enum name_hint rank_after(enum name_hint rank, const char *member);

// None of these looks for the definition of a type that is only declared.
bool is_named_like_promise(const struct type *type);
bool is_named_for_joining(const struct type *type); // a latch, a group, when_all
// What runs coroutines knows them all, and none of them awaits the others for that.
bool is_named_like_scheduler(const struct type *type);
