#include "command/verb.h"

extern const struct verb bt_verb, list_verb, show_verb, types_verb;

const struct verb *const verbs[] = {&bt_verb, &list_verb, &show_verb, &types_verb, NULL};
