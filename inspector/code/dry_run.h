// If this code went on from here, would it use a given piece of memory? The code is stepped through
// on paper, with the real values of whatever nobody else can change. Where a branch depends on
// anything else, both ways are taken. Nothing runs in the target, and nothing is written to it.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "code/host.h"
#include "processor/registers.h"

// Keeps decoded code from one run to the next. Start from {.code = ...}.
struct dry_runner {
    const struct code_host *code;
    struct map instructions; // by address
    struct map returns;      // by function: whether it can return
    struct arena arena;
};

void dry_runner_deinit(struct dry_runner *runner);

struct dry_question {
    struct registers start; // with no stack pointer, the code gets an empty stack
    bool starts_after_call; // which may never return
    struct range frame;     // of the coroutine that the code works on; may be empty

    bool (*is_watched)(void *context, uint64_t address);
    // Whether the bytes at an address can change only by the hand of this code.
    bool (*is_settled)(void *context, uint64_t address);
    // Whether a function is worth stepping through. The C library's are not.
    bool (*may_enter)(void *context, uint64_t function);
    void *context;

    bool ignores_reads;
    bool counts_escapes; // to store a watched pointer outside the frame and the stack is a use
    bool follows_frame;  // also step through the callees that only get a pointer into the frame

    // To go on past a suspension: when the code returns after it has stored a label at this place,
    // it starts again from `registers`, if `can_resume` accepts the label. A size of 0: it does
    // not.
    struct {
        uint64_t address;
        unsigned size;
        bool (*can_resume)(void *context, uint64_t label);
        struct registers registers;
    } label;
};

struct dry_answer {
    bool uses;    // on some path
    bool escapes; // on some path a watched pointer is stored where others can use it
    bool avoids;  // some path gets to its end without a use
    bool throws;  // some path throws or aborts before a use
    bool is_cut;  // some path could not be followed
    // Of the first use that was found.
    uint64_t address;
    uint64_t pc;        // in the function where the run began
    const char *callee; // the function that was given the address and not entered, or NULL
};

struct dry_answer dry_run(struct dry_runner *runner, const struct dry_question *question);

// Whether nothing but an exception can keep the code from the use.
static inline bool dry_use_is_certain(const struct dry_answer *answer)
{
    return answer->uses && !answer->avoids && !answer->is_cut;
}
