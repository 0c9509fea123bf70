// An expression as the parser leaves it for the evaluator. Private to this folder.
#pragma once

#include "value/content.h"
#include "value/expression.h"

enum node_kind {
    NODE_NUMBER,
    NODE_TEXT,
    NODE_NULL,
    NODE_NAME,
    NODE_MEMBER,
    NODE_INDEX,
    NODE_SIZE,
    NODE_POINTEE,
    NODE_NEGATE,
    NODE_NOT,
    NODE_AND,
    NODE_OR,
    NODE_CONTAINS,
    NODE_EQUAL,
    NODE_UNEQUAL,
    NODE_LESS,
    NODE_AT_MOST,
    NODE_GREATER,
    NODE_AT_LEAST,
    NODE_BITS,
    NODE_ADD,
    NODE_SUBTRACT,
    NODE_MULTIPLY,
    NODE_DIVIDE,
    NODE_REMAINDER,
};

struct node {
    enum node_kind kind;
    size_t start, end; // of its name, operator or literal in the text
    struct node *left, *right;
    const char *text; // a name, or a string's bytes
    size_t length;
    struct number number;
    size_t name_index;

    // What evaluations have learnt.
    struct map members;             // from a type to its `struct member` of this name, or to NULL
    const struct type *last_record; // the plain struct in which it was last found, and where
    const struct member *last_member;
    bool made_sense; // in some frame
    const char *mistake;
    const char *suggestion;
};

struct expression {
    const char *what, *text;
    struct node *root;
    struct {
        VECTOR_OF(struct node *);
    } nodes; // operands before their operators
    struct {
        VECTOR_OF(const char *);
    } names;
    struct arena arena;
    struct map type_names;
    struct text scratch[2]; // for the two sides of a comparison
};

// Keeps a name as the node's suggestion, if it is the closest so far to the node's own.
void node_suggest(struct node *node, const char *name);
