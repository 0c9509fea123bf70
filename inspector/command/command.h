// The way in for both front ends: words in, an answer out.
#pragma once

#include "command/verb.h"

enum {
    EXIT_ANSWERED = 0,
    EXIT_FINDINGS = 1,
    EXIT_UNUSABLE = 2,
};

// All borrowed.
struct front_end {
    struct output *results;
    struct output *messages; // warnings and errors
    // GDB's inferior. NULL in the shell, where options choose the target.
    struct inspection *inspection;
    // The inspection is paused and still current, so what it has found is kept.
    bool is_paused;
    // The process ends with the command, so memory need not be released.
    bool exits_afterwards;
};

// The first word is the verb. Returns the exit status.
int command_run(const struct front_end *front_end, size_t count, char *const *words);

// Likewise, for a verb that need not be among `verbs`.
int command_run_verb(const struct front_end *front_end, const struct verb *verb, size_t count,
                     char *const *words);

const struct verb *find_verb(const char *name); // or NULL

// One line, at once. The message may hold text from the target.
void print_message(struct output *messages, const char *prefix, const char *message);
