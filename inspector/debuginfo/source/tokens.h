// Which words, literals and punctuation does source text hold? Comments and preprocessor lines
// are passed over.
#pragma once

#include "debuginfo/source.h"

struct source {
    const char *path, *text; // the text is NULL if the file was not found
    size_t size;
    const size_t *lines; // where each starts, and then the size
    size_t line_count;
};

enum {
    WORD = 'w',
    LITERAL = '0',
};

struct token {
    const char *text;
    size_t length;
    struct position position;
    char kind;    // WORD, LITERAL or the punctuation itself; '.' stands for "->" and "::" too
    size_t match; // of an opening bracket, its closing one; else the token itself
    bool is_conditional; // it is under an #if
};

struct lexer {
    const char *at, *end, *line_start;
    int line, conditional_depth;
};

// Notes where the lines of a text start. The text must last as long as the arena.
struct source source_over(const char *text, size_t size, struct arena *arena);

// False if there is no text at the position; without a column, anywhere on its line.
bool lexer_start(struct lexer *lexer, const struct source *source, struct position start);
bool lexer_next(struct lexer *lexer, struct token *token);
