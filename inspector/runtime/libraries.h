// The libraries that coro knows. Each is a file of rules in runtime/libraries.
#pragma once

#include "runtime/awaited.h"

struct runtime_library {
    const char *name;
    const char *rules;
};

// In the order in which their rules are tried. The last has no name.
extern const struct runtime_library runtime_libraries[];

// What a library needs that rules cannot say, in a C file beside its rules. Any member may be NULL.
struct library_code {
    // Calls pending_add() for each operation in the library's queues.
    void (*read_queues)(struct runtimes *runtimes);
    // Whether a type holds a handler of any type, and the handler in an object of such a type.
    bool (*hides_handler)(const struct type *type);
    struct object (*hidden_handler)(struct runtimes *runtimes, struct object erased);
    // Adds what it can to a wait that a `call` rule gave. `stack` is that of the call and its
    // callees.
    void (*read_stack)(struct runtimes *runtimes, const char *function, struct range stack,
                       struct awaited *awaited);
    // Whether read_awaiter() is to be asked about such an awaiter in such a function. Either may be
    // NULL.
    bool (*knows_awaiter)(const char *function, const struct type *awaiter);
    bool (*read_awaiter)(struct runtimes *runtimes, const struct waiting_frame *frame,
                         struct awaited *out);
};

// Ends with NULL.
extern const struct library_code *const library_codes[];
