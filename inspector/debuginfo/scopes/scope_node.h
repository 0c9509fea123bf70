// What stands behind a struct scope and its variables.
#pragma once

#include "debuginfo/dwarf/die.h"

struct scope_node {
    struct scope scope;
    struct entry entry;
    struct attribute origin, frame_base;
    unsigned depth;

    // Each is filled in on first use.
    const struct function_info *function;
    const struct scope *const *children;
    const struct scope_variable *const *variables;
    const struct scope_label *labels;
    const struct call_site *call_sites;
    const struct span *child_spans; // the offset of the child at each address
    size_t child_count, child_span_count, variable_count, label_count, call_site_count;
};

struct variable_node {
    struct scope_variable variable;
    struct attribute location, constant;
    uint32_t source_order; // in the order of the source
};

static inline struct scope_node *node_of_scope(const struct scope *scope)
{
    return CONTAINER_OF(scope, struct scope_node, scope);
}

static inline const struct variable_node *node_of_variable(const struct scope_variable *variable)
{
    return CONTAINER_OF(variable, struct variable_node, variable);
}

// NULL if the entry is none, or cannot be read.
const struct scope *function_scope(struct entry entry);

// The function itself or the scope in it whose entry is at an offset; NULL if there is none.
const struct scope *scope_within(struct entry function, uint32_t offset);

// The deepest scope in this one that holds the address.
const struct scope *scope_innermost(const struct scope *scope, uint64_t pc);

// The function, not inlined, that a scope is in.
const struct scope *scope_outermost(const struct scope *scope);
