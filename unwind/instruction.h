// x86-64 instructions, for the files of the walker that read machine code.
#pragma once

#include <Zydis/Zydis.h>

#include "unwind/host.h"

struct instruction {
    uint64_t address;
    ZydisDecodedInstruction code;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// False unless a whole instruction lies in the `size` bytes at the address.
static inline bool instruction_within(const struct unwind_host *host, uint64_t address, size_t size,
                                      struct instruction *out)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    out->address = address;
    return host->read(host->context, address, bytes, size) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->code, out->operands));
}

static inline bool instruction_at(const struct unwind_host *host, uint64_t address,
                                  struct instruction *out)
{
    return instruction_within(host, address, ZYDIS_MAX_INSTRUCTION_LENGTH, out);
}

static inline bool instruction_is(const struct instruction *instruction, ZydisMnemonic mnemonic)
{
    return instruction->code.mnemonic == mnemonic;
}

// The address that an operand spells out, as a branch's target or a place in memory; else 0.
static inline uint64_t operand_address(const struct instruction *instruction, size_t index)
{
    ZyanU64 address;
    return index < instruction->code.operand_count_visible &&
                   ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction->code,
                                                         &instruction->operands[index],
                                                         instruction->address, &address))
               ? address
               : 0;
}

// Where a call or jump leads, if the instruction itself says; else 0.
static inline uint64_t direct_target(const struct instruction *branch)
{
    return branch->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? operand_address(branch, 0)
                                                                    : 0;
}

// The call that ends at an address. Of several readings, a direct call is preferred.
bool call_before(const struct unwind_host *host, uint64_t address, struct instruction *out);
