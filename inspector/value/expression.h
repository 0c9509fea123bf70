// What is the value of an expression such as `request.id == 4711 && user->name ~ "ann"`?
// It is parsed once, and then evaluated for each frame. It only reads the target.
#pragma once

#include "base/error.h"
#include "value/value.h"

struct expression;

// `what` names it in messages: "--where". The strings must outlive it.
MUST_CHECK struct error *expression_parse(const char *what, const char *text,
                                          struct expression **out);
void expression_destroy(struct expression *expression); // accepts NULL

// The distinct names that it may ask for. The first is "this", whose members need no prefix.
size_t expression_names(const struct expression *expression, const char *const **out);

enum outcome_kind {
    OUTCOME_ABSENT,   // the frame has no such variable, member or element, or a pointer is null
    OUTCOME_UNKNOWN,  // `words` say why: "<optimised out>"
    OUTCOME_OBJECT,   // `object`
    OUTCOME_COMPUTED, // `words` are a number, "true" or "false"
};

// Its words last until the next evaluation.
struct outcome {
    enum outcome_kind kind;
    struct object object;
    const char *words;
    bool is_true;
    bool is_inferred; // a variable that it used is
};

struct evaluation {
    const struct value_context *context;
    // One for each name; where the frame has no such variable, its name is NULL.
    const struct variable *variables;
    // Looks at every part, though the first half of && or || decides, so that mistakes are found.
    bool is_thorough;
};

// Gives OUTCOME_COMPUTED and `is_true`, with no words, unless it is absent or unknown.
struct outcome expression_test(struct expression *expression, const struct evaluation *evaluation);
struct outcome expression_value(struct expression *expression, const struct evaluation *evaluation);

// Tells it of a variable that some frame has, to suggest in place of a misspelt one.
void expression_note_name(struct expression *expression, const char *name);

// After all evaluations: an error that points at the first part which made sense in no frame.
// `subject` starts the message for a missing variable: "no frame has a".
MUST_CHECK struct error *expression_review(const struct expression *expression,
                                           const char *subject);
