// What the files of this folder share.
#pragma once

#include "processor/instruction.h"

enum x86_64_register {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
    X86_XMM0,
};

size_t x86_64_decode(const uint8_t *bytes, size_t size, uint64_t address,
                     struct instruction parts[PART_LIMIT]);
void x86_64_find_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                           address_visitor *visit, void *context);
void x86_64_find_stack_loads(const uint8_t *bytes, size_t size, uint64_t address,
                             address_visitor *visit, void *context);
