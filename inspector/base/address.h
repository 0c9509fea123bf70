// How coroutines that share an address are told apart. One that is nested in another may start at
// the same byte. The outermost is then "0x5610a0", the next "0x5610a0/2", and so on. The suffix is
// kept in the top byte, so that one word names any coroutine.
#pragma once

#include "base/macros.h"

enum {
    SUFFIX_SHIFT = 56,
    SUFFIX_LIMIT = 127,
};

// Where the coroutine's bytes are.
static inline uint64_t address_in_memory(uint64_t address)
{
    return address & ((UINT64_C(1) << SUFFIX_SHIFT) - 1);
}

// 0 if it has none, else 2 or more.
static inline unsigned address_suffix(uint64_t address)
{
    return (unsigned)(address >> SUFFIX_SHIFT);
}

static inline uint64_t address_with_suffix(uint64_t address, unsigned suffix)
{
    return address_in_memory(address) | (uint64_t)suffix << SUFFIX_SHIFT;
}

// Rises with the place in memory, and then with the suffix.
static inline uint64_t address_order(uint64_t address)
{
    return address << (64 - SUFFIX_SHIFT) | address >> SUFFIX_SHIFT;
}

// For qsort, on any item whose first member is such an address.
int compare_leading_address(const void *a, const void *b);

struct address_text {
    char chars[24];
};

// For a format's "%s", as in `address_text(coroutine->address).chars`.
struct address_text address_text(uint64_t address);

// Reads the "/2" that may follow an address's digits. False unless that, or nothing, is all the
// text.
bool address_parse_suffix(const char *text, unsigned *suffix);
