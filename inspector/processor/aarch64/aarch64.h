// What the files of this folder share.
#pragma once

#include "processor/instruction.h"

// x0 to x28 have their own numbers.
enum aarch64_register {
    A64_X16 = 16,
    A64_X17,
    A64_X19 = 19,
    A64_FP = 29,
    A64_LR,
    A64_SP,
    A64_PC,
    A64_V0 = 64,
};

// The first word of the record of vector registers in a ucontext_t: its magic number and its size.
#define VECTOR_RECORD_HEADER UINT64_C(0x0000021046508001)

extern const struct architecture aarch64_architecture;

size_t aarch64_decode(const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction parts[PART_LIMIT]);
void aarch64_find_stack_loads(const uint8_t *bytes, size_t size, uint64_t address,
                              address_visitor *visit, void *context);
void aarch64_find_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                            address_visitor *visit, void *context);
