// Where in an object are the words that may point to a coroutine? A member path answers for one of
// them. It is compiled from types into offsets, so following it takes a few loads.
#pragma once

#include "model/model.h"

enum {
    MEMBER_STEP_LIMIT = 16,
};

// Each acts on an address, and all but the last two add their offset to it first.
enum step_kind {
    STEP_LOAD,     // goes where the word there points; a null pointer ends the path
    STEP_ELEMENTS, // goes on from each element of the container there
    STEP_ARRAY,    // goes on from each of `count` places, `size` bytes apart
    STEP_CHAIN,    // goes on from each node of a list, whose link lies at the offset
    STEP_REQUIRE,  // stays, if the integer of `size` bytes at the offset is (not) `value`
};

struct member_step {
    enum step_kind kind;
    uint64_t offset, size, count, value;
    bool is_negated;
    const struct type *container;
};

// What the last word is declared to point to.
enum pointer_kind {
    TO_FRAME,    // it is a handle
    TO_PROMISE,  // or to a base of one
    TO_ANYTHING, // it is a `void *`, a number, or a part of a closure
    TO_OBJECT,   // any other struct
};

struct member_path {
    const struct member_step *steps; // the last is a load
    size_t step_count;
    enum pointer_kind end;
    unsigned hops;    // pointers that it passes
    bool is_ruled;    // a rule gave it
    bool is_many;     // it may lead to several words
    bool is_in_union; // so the word may be something else
    bool is_nested;   // in a member that is a struct, and not in the object itself or a base
    bool is_number;   // the word is a plain integer
    bool is_owner;    // the word is in a unique_ptr or a shared_ptr
    bool is_guessed;  // it starts in an argument whose place is not known: at every word
    const struct type *pointee; // if the word is a pointer to a struct; else NULL
    uint64_t pointee_name;      // its hash
    const char *member;         // the name of the last, for explanations; may be NULL
    uint64_t promise_name;      // hash of the promise type that a handle names, or 0
    uint64_t holder_name;       // hash of the type that the last hop enters, or 0
};

struct path_vector {
    VECTOR_OF(struct member_path);
};

struct path_list {
    const struct member_path *items;
    size_t count;
};

struct path_list path_list_keep(struct arena *arena, const struct path_vector *paths);

// Where a path ended.
struct found_word {
    uint64_t pointer; // less its low bits, in which libraries keep flags
    uint64_t place;   // of that word
};

struct found_word_vector {
    VECTOR_OF(struct found_word);
};

// Appends each word that it reaches and that is not null. The work is bounded.
void path_words(const struct member_path *path, struct target *target, uint64_t start,
                struct found_word_vector *out);

// The last word of a path that is not `is_many`, or 0. For any thread.
uint64_t path_word(const struct member_path *path, struct reader *reader, uint64_t start);

// The offset of the first word or container that it reads.
uint64_t path_first_offset(const struct member_path *path);

// A path that is being made. It is a plain value: start from {0}, and copy it to branch.
struct path_draft {
    struct member_path path;
    struct member_step steps[MEMBER_STEP_LIMIT];
    bool is_too_long;
};

extern const struct path_draft fresh_draft;

void draft_add(struct path_draft *draft, struct member_step step);

// These take an object that is not in the target: its address is an offset from where the steps
// so far have led. They return the like.
struct object draft_follow(struct path_draft *draft, struct object pointer);
struct object draft_elements(struct path_draft *draft, struct object array_or_container);
void draft_require(struct path_draft *draft, struct object integer, uint64_t value,
                   bool is_negated);

// Ends the path with the word at an offset. The steps are put in the arena.
void draft_finish(struct path_draft draft, uint64_t offset, enum pointer_kind end,
                  struct arena *arena, struct path_vector *out);

// The same for one type in every unit. Only its sameness counts, never what the name says.
uint64_t type_name_hash(const struct type *type);
