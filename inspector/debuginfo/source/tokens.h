// Which words, literals and punctuation does source text hold? Comments and preprocessor lines
// are passed over.
#pragma once

#include "debuginfo/source.h"

struct source {
    const char *path, *text; // the text is NULL if the file was not found
    size_t size;
    const size_t *lines; // where each starts, and then the size
    size_t line_count;
    size_t checked_count; // how many of the debuginfo's named functions it has been checked against
    bool is_checked_whole; // against the line table of a whole unit
    bool is_edited;        // something that it was checked against does not fit
};

enum {
    NESTING_LIMIT = 256,   // brackets within brackets, which bounds any recursion
    TOKEN_LIMIT = 1 << 20, // in one function
    WORD = 'w',
    LITERAL = '0',
};

struct token {
    const char *text;
    size_t length;
    struct position position;
    char kind;     // WORD, LITERAL or the punctuation itself; '.' stands for "->" and "::" too
    size_t match;  // of an opening bracket, its closing one; else the token itself
    size_t around; // the opening bracket that it is in, or SIZE_MAX
    bool is_conditional; // it is under an #if
};

// The tokens of a function, from its name to its closing brace.
struct source_words {
    VECTOR_OF(struct token);
    size_t open; // its opening brace
};

struct lexer {
    const char *at, *end, *line_start;
    int line, conditional_depth;
};

// Notes where the lines of a text start. The text must last as long as the arena.
struct source source_over(const char *text, size_t size, struct arena *arena);

// False if there is no text at the position; without a column, anywhere on its line.
bool lexer_start(struct lexer *lexer, const struct source *source, struct position start);

bool is_one_of(char kind, const char *kinds);

// These take the number of any token, even past the last.

char kind_at(const struct source_words *words, size_t i);
bool is_word(const struct source_words *words, size_t i, const char *word);

// The next token, or the one past the closing bracket if this one opens.
size_t token_after(const struct source_words *words, size_t i);

// The first token of one of these kinds that is in no further brackets, or `end`.
size_t find_kind(const struct source_words *words, size_t i, size_t end, const char *kinds);

// Close enough for what has no braces: the statement ends with the next semicolon or block.
size_t statement_end(const struct source_words *words, size_t i, size_t end);
