// The rules language, in which all that is known of a library is written: see docs/rules.md.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "runtime/wait.h"

enum path_step_kind {
    PATH_MEMBER,
    PATH_LIST,  // a member that links nodes: the node itself, and each that follows
    PATH_CAST,  // the pointer before it points to this type
    PATH_INDEX, // one element of an array; never in a rule for links
};

struct path_step {
    enum path_step_kind kind;
    const char *name;
    uint64_t index;
};

struct path {
    const struct path_step *steps;
    size_t count;
    bool is_indirect; // it ends at a pointer to the handle
};

enum rule_kind {
    // About objects of a type.
    RULE_PROMISE, // the path leads to the awaiting coroutine
    RULE_HANDLER, // likewise, from an object among the arguments
    RULE_LOCK,    // to the lock's holder
    RULE_GUARD,   // to the lock that it holds
    RULE_PRINT,   // to what is printed in its place
    RULE_AWAITER, // to what it waits for, or to the awaiter that it wraps
    RULE_CALL,    // likewise, from a variable of the function that `type` names
    // About code.
    RULE_LIBRARY,
    RULE_USER,
    RULE_SCHEDULER,  // it runs coroutines, and keeps none of their data on its stack
    RULE_WRAPPER,    // it only passes a blocking call on
    RULE_EVENT_LOOP, // it keeps a table of all the pointers that it gives to epoll
    RULE_OPERATION,  // what it is called in a folded line
    RULE_KIND_COUNT,
};

// What the pattern of a rule about code is matched with.
enum code_key {
    BY_NAMESPACE,
    BY_FUNCTION,
    BY_FILE,
    BY_MODULE,
    BY_FOLDER, // a folder that holds libraries, each in a folder of its own
    BY_SYMBOL,
};

enum print_form {
    PRINT_VALUE,
    PRINT_TEXT,
    PRINT_DESCRIPTOR,
};

struct rule {
    enum rule_kind kind;
    const char *type;      // a pattern, without template arguments
    struct path path;      // with no steps for `nothing`
    struct path condition; // with no steps if there is none
    uint64_t value;
    uint64_t mask; // all ones in a rule for links
    bool is_negated;

    enum wait_kind wait; // WAIT_UNKNOWN if it only wraps another

    enum print_form form;
    struct path length; // of text; with no steps if a NUL ends it
    struct path offset; // of text, in bytes from where the path points; may have no steps
    uint64_t width;     // of a character; 0 if its type tells

    enum code_key key;
    const char *pattern;
    const char *name; // of the library or the operation; NULL if the match gives it

    const char *library; // whose built-in rules it is among; NULL if it is the user's
    const char *file;    // NULL if it is built in
    int line;
    bool has_matched;
};

// Start from {0}. It owns all that the rules point to.
struct rules {
    VECTOR_OF(struct rule);
    struct arena arena;
};

void rules_deinit(struct rules *rules);

// These append. `file` is only for messages, and must outlive the rules; it is NULL if they are
// built in.
MUST_CHECK struct error *rules_parse(struct rules *rules, const char *file, const char *bytes,
                                     size_t size);
MUST_CHECK struct error *rules_load(struct rules *rules, const char *file);

// In a pattern, `*` stands for any text.
// Gives the part of the text from the last star on, or NULL if it does not match.
const char *pattern_rest(const char *pattern, const char *text);

static inline bool pattern_matches(const char *pattern, const char *text)
{
    return pattern_rest(pattern, text) != NULL;
}

// Whether a rule's type is this one, which has no template arguments. The rule may leave out
// leading namespaces.
bool rule_names_type(const struct rule *rule, const char *name);
