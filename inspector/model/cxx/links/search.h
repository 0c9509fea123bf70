// Which members of a type may point to a coroutine? This goes by their types, never by their names.
#pragma once

#include "model/cxx/links/path.h"

struct search {
    const struct type *promise; // pointers to it and its bases lead to frames; may be NULL
    unsigned hop_limit;

    bool wants_objects;     // paths also end at pointers to other structs, and at plain numbers
    bool finds_definitions; // of types that are only declared here, which may be slow
    // If set, it is offered each struct first, and says whether it has dealt with that one.
    bool (*take)(struct search *search, const struct path_draft *draft, struct object object);
    struct arena *arena;
    struct path_vector *out;
    unsigned visits, depth;
};

// The object's address is an offset from where the draft has led. The work is bounded.
void search_paths(struct search *search, const struct path_draft *draft, struct object object);

bool is_pointer(const struct type *type); // or a reference

// Whether it is the type with this type_name_hash(), or derives from it.
bool is_or_derives_from(const struct type *type, uint64_t name);
// Or has it as a member, at any depth.
bool has_part(const struct type *type, uint64_t name);
