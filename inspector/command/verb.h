// A verb, written once for both front ends.
#pragma once

#include "report/output.h"
#include "snapshot/inspection.h"

struct option_spec {
    const char *name;
    char letter;          // or 0
    const char *argument; // its name in the help; NULL for a flag
    const char *help;
};

struct call;

enum verb_target {
    VERB_NEEDS_PROCESS, // a core, a live process or GDB's inferior
    VERB_TAKES_PROGRAM, // one of those, or a program's file alone
    VERB_OPENS_TARGETS, // whatever it needs, by itself; GDB's inferior comes unpaused
};

struct verb {
    const char *name;
    const char *operands; // for the help: "[ADDRESS]"
    size_t least_operands, most_operands;
    const char *summary;  // one line
    const char *details;  // for the help, in lines; may be NULL
    const char *examples; // likewise
    // Ends with an empty one. --json, --rules, --help and the target's options are added.
    const struct option_spec *options;
    enum verb_target target;
    // Whether this call can do without a scan. NULL if none can.
    bool (*skips_scan)(const struct call *call);
    // The target is paused when this starts, and resumed when it returns at the latest. For a live
    // process it is first run as a rehearsal, whose output is dropped, and must then write no file.
    struct error *(*run)(struct call *call);
};

// Ends with NULL.
extern const struct verb *const verbs[];

struct given_option {
    const struct option_spec *spec;
    const char *value; // "" for a flag
};

// One use of a verb. It all lasts until the verb returns.
struct call {
    const struct verb *verb;
    struct {
        VECTOR_OF(struct given_option);
    } options;
    struct {
        VECTOR_OF(const char *);
    } operands;
    bool json;
    bool in_debugger;
    struct target_options target_options;
    const char *const *rule_files; // ends with NULL
    struct inspection *inspection;
    struct output *output;
    struct arena arena;
    int status; // the exit status: 0, unless the verb sets another
};

// The last value given for an option, "" for a flag, or NULL.
const char *call_option(const struct call *call, const char *name);

// For a verb's `skips_scan`.
bool never_scans(const struct call *call);

// Lets a live target run on and the output flow. Call it as soon as all memory has been read.
void call_release_target(struct call *call);
