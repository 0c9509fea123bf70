#include "command/verb.h"

extern const struct verb bt_verb, list_verb, show_verb, explain_verb, types_verb, tree_verb,
    doctor_verb, stats_verb, refs_verb, diff_verb, record_verb, report_verb;

const struct verb *const verbs[] = {
    &bt_verb,    &list_verb, &show_verb, &explain_verb, &types_verb,  &tree_verb, &doctor_verb,
    &stats_verb, &refs_verb, &diff_verb, &record_verb,  &report_verb, NULL,
};
