#pragma once

#include "command/verb.h"

void print_overview(struct output *output, bool in_debugger);
void print_verb_help(struct output *output, const struct verb *verb, bool in_debugger);
