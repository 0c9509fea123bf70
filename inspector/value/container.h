// The elements of the C++ standard library's containers, in libstdc++ and libc++.
#pragma once

#include "value/object.h"

struct container {
    const struct type *element;
    const struct type *mapped; // what a map keeps for each key, or NULL
    uint64_t mapped_offset;    // from the key
    uint64_t count;            // in all
    bool is_count_known;       // else it is of those that were found
    bool is_contiguous;
    struct address_vector first; // the addresses of the first elements
};

// The type of a container's elements or keys; NULL if it is no container that is known.
const struct type *container_element(const struct type *type);

// What a map keeps for each key; NULL for any other type.
const struct type *container_mapped(const struct type *type);

// Finds up to `limit` elements. False if the object's pointers and counts do not agree, as when it
// is not constructed. Deinitialise the container either way.
bool container_read(struct target *target, struct object object, size_t limit,
                    struct container *out);
void container_deinit(struct container *container);

// The first of a vector's three pointers: to its start, its end, and the end of its room.
struct object vector_pointers(struct object vector);
bool vector_pointers_agree(const uint64_t pointers[3], uint64_t element_size);
