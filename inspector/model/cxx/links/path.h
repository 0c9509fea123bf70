// A path from a frame to a word that may point to another frame, compiled from types into offsets.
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

// What the last word is declared as.
enum pointer_kind {
    TO_FRAME,    // the address of a frame
    TO_PROMISE,  // of a promise, or of a base of one
    TO_ANYTHING, // of either, of an awaiter, or of something else
};

// What the names of the members on the path suggest.
enum name_hint {
    RANK_DOWNWARD, // a child, the frame itself, a result
    RANK_NEUTRAL,
    RANK_KIN, // a parent, which may only own it
    RANK_CONTINUATION,
    RANK_RULED, // a rule says so
};

struct member_path {
    const struct member_step *steps; // the last is a load
    size_t step_count;
    enum pointer_kind end;
    enum name_hint rank;
    unsigned hops;         // pointers and containers that it passes
    bool is_ruled;         // a rule gave it
    bool is_many;          // it may lead to several frames
    bool is_in_union;      // so the word may be something else
    bool is_in_latch;      // the word lies beside a counter, in a type named for joining
    bool passes_promise;   // its last hop is into another frame's promise
    bool is_from_argument; // it starts from an argument, not from the promise
    bool is_guessed;       // that argument's place is not known, so it tries every word
    uint64_t promise_name; // hash of the promise type that a handle names, or 0
    uint64_t holder_name;  // hash of the type that the last hop enters, or 0
};

struct path_vector {
    VECTOR_OF(struct member_path);
};

// Where a path ended.
struct found_word {
    uint64_t pointer;
    uint64_t place;  // of that word
    uint64_t object; // what the last hop entered; 0 if there was none
};

struct found_word_vector {
    VECTOR_OF(struct found_word);
};

// Appends a lead for each word that it reaches and that is not null. The work is bounded.
void path_words(const struct member_path *path, struct target *target, uint64_t start,
                struct found_word_vector *out);

// The last word of a path that is not `is_many`, or 0. For any thread.
uint64_t path_word(const struct member_path *path, struct reader *reader, uint64_t start);

// Where its first pointer leads, or 0 if it branches before that.
uint64_t path_first_hop(const struct member_path *path, struct reader *reader, uint64_t start);

// Makes a path end with the pointer that it loads just before it first branches, if there is one.
bool path_cut_before_branch(struct member_path *path);

// A path that is being made. It is a plain value: copy it to branch.
struct path_draft {
    struct member_path path;
    struct member_step steps[MEMBER_STEP_LIMIT];
    bool is_too_long;
    bool is_state; // the member at hand is named so: a number that may be a tagged pointer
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

// The same for one type in every unit.
uint64_t type_name_hash(const struct type *type);
