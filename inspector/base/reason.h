// Why a conclusion holds. Whether it is printed as certain follows from the kind of evidence, here
// and nowhere else. A name, or source text that was not checked against the binary, is no evidence.
#pragma once

#include "base/macros.h"

enum reason_kind {
    REASON_UNCONFIRMED, // one structure, which nothing else confirms
    REASON_RECORD,      // the compiler's, the allocator's or the library's own record
    REASON_RULE,        // a rule, built in or the user's
    REASON_AGREEMENT,   // two independent structures agree, such as pointers both ways
    REASON_CODE,        // what the machine code does with the word
};

// A constant, so keeping one costs a pointer, and it lasts for ever.
struct reason {
    enum reason_kind kind;
    const char *text; // a plain clause: "malloc's records have its block as allocated"
};

// As in `return REASON(RECORD, "its index is that of the final suspend");`.
#define REASON(kind, text)                                                                         \
    ({                                                                                             \
        static const struct reason constant_reason = {REASON_##kind, text};                        \
        &constant_reason;                                                                          \
    })

static inline bool reason_is_certain(const struct reason *reason)
{
    return reason && reason->kind != REASON_UNCONFIRMED;
}
