// The tree as text, JSON and Graphviz's DOT. None needs the target to be paused.
#pragma once

#include "analysis/summary/tree.h"
#include "report/json.h"

void print_tree(struct output *output, struct inspection *inspection, const struct tree *tree);
void print_tree_as_dot(struct output *output, struct inspection *inspection,
                       const struct tree *tree);

// Adds "nodes" to an open object: a flat list, since parsers limit nesting and chains are deep.
void json_put_tree(struct json *json, struct inspection *inspection, const struct tree *tree);
