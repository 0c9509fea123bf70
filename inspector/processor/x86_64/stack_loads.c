// Which bytes of x86-64 code may load the stack pointer? All of a program's code is searched.
#include <string.h>

#include "processor/x86_64/x86_64.h"

typedef uint8_t bytes16 __attribute__((vector_size(16)));

enum {
    PATTERN_SIZE = 3, // a prefix, an opcode, and the byte that names the two operands
    MOVE_TO_FIRST = 0x8b,
    MOVE_TO_SECOND = 0x89,
    EXCHANGE = 0x87,
};

// For single bytes and for vectors of them. The prefix must not extend rsp's number to r12's, and
// `mov %rbp, %rsp` only ends a function.
#define IS_LOAD(prefix, opcode, operands)                                                          \
    (((((prefix)&0xfc) == 0x48) & (((opcode) == MOVE_TO_FIRST) | ((opcode) == EXCHANGE)) &         \
      (((operands)&0x38) == 0x20)) |                                                               \
     ((((prefix)&0xfb) == 0x48) & ((opcode) == MOVE_TO_SECOND) & (((operands)&0xc7) == 0xc4) &     \
      ((operands) != 0xec)))

static bool may_have_load(const uint8_t *bytes)
{
    bytes16 shifted[PATTERN_SIZE];
    for (size_t i = 0; i < PATTERN_SIZE; i++)
        memcpy(&shifted[i], bytes + i, sizeof(bytes16));
    bytes16 found = (bytes16)IS_LOAD(shifted[0], shifted[1], shifted[2]);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof(halves));
    return halves[0] | halves[1];
}

void x86_64_find_stack_loads(const uint8_t *bytes, size_t size, uint64_t address,
                             address_visitor *visit, void *context)
{
    for (size_t start = 0; start < size; start += sizeof(bytes16)) {
        if (start + sizeof(bytes16) + PATTERN_SIZE <= size && !may_have_load(bytes + start))
            continue;
        for (size_t i = start; i < start + sizeof(bytes16) && i + PATTERN_SIZE <= size; i++)
            if (IS_LOAD(bytes[i], bytes[i + 1], bytes[i + 2]))
                visit(context, address + i, 0);
    }
}
