#include "unwind/untabled.h"

#include <sys/syscall.h>

#include "base/x86_64.h"
#include "unwind/calls.h"
#include "unwind/instruction.h"

enum {
    STUB_SIZE = 16,      // of an entry in a procedure linkage table
    PROLOGUE_LIMIT = 64, // bytes in which to look for the setting up of a frame pointer
};

static bool names_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

// Whether the code from `start` has run `push rbp; mov rbp, rsp` by the time it is at `pc`.
static bool has_frame_pointer(const struct unwind_host *host, uint64_t start, uint64_t pc)
{
    bool has_pushed = false;
    struct instruction next;
    for (uint64_t at = start; at < min_u64(pc, start + PROLOGUE_LIMIT); at += next.code.length) {
        if (!instruction_at(host, at, &next))
            return false;
        bool is_to_rbp = names_register(&next.operands[0], ZYDIS_REGISTER_RBP);
        if (instruction_is(&next, ZYDIS_MNEMONIC_MOV) && is_to_rbp)
            return has_pushed && names_register(&next.operands[1], ZYDIS_REGISTER_RSP);
        if (instruction_is(&next, ZYDIS_MNEMONIC_PUSH)) {
            if (has_pushed || !is_to_rbp)
                return false;
            has_pushed = true;
        }
    }
    return false;
}

static bool is_return(const struct unwind_host *host, uint64_t pc)
{
    struct instruction next;
    return instruction_within(host, pc, 1, &next) && instruction_is(&next, ZYDIS_MNEMONIC_RET);
}

// The kernel makes a signal's handler return to such code.
static bool ends_signal(const struct unwind_host *host, uint64_t address)
{
    struct instruction load, call;
    return instruction_at(host, address, &load) && instruction_is(&load, ZYDIS_MNEMONIC_MOV) &&
           load.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           load.operands[1].imm.value.u == SYS_rt_sigreturn &&
           instruction_at(host, address + load.code.length, &call) &&
           instruction_is(&call, ZYDIS_MNEMONIC_SYSCALL);
}

static void return_through(struct registers *registers, uint64_t slot, uint64_t address,
                           uint64_t kept)
{
    registers->known &= kept;
    registers->vectors = NULL;
    registers_set(registers, X86_RIP, address);
    registers_set(registers, X86_RSP, slot + WORD_SIZE);
}

// Where the return address is still on top of the stack.
static bool step_from_bare_frame(const struct unwind_host *host, uint64_t pc, uint64_t start,
                                 struct registers *registers)
{
    uint64_t sp = registers_sp(registers), address;
    struct instruction call;
    if (!host_word(host, sp, &address))
        return false;
    bool is_handler = ends_signal(host, address);
    if (!is_handler && !call_before(host, address, &call))
        return false;
    uint64_t target = is_handler ? 0 : direct_target(&call);
    bool was_called_here = target != 0 && (target == start || pc - target < STUB_SIZE);
    if (host->is_code(host->context, pc) && pc != start && !was_called_here && !is_return(host, pc))
        return false;
    return_through(registers, sp, address, architecture.callee_saved);
    return true;
}

bool step_without_tables(const struct unwind_host *host, uint64_t pc, bool is_innermost,
                         struct registers *registers)
{
    uint64_t start = host->function_at(host->context, pc).start;
    bool is_framed = start != 0 && has_frame_pointer(host, start, pc);
    if (is_innermost && (!is_framed || is_return(host, pc)))
        return step_from_bare_frame(host, pc, start, registers);

    uint64_t frame, record[2];
    if (!is_framed || !registers_get(registers, X86_RBP, &frame) ||
        frame < registers_sp(registers) ||
        !host->read(host->context, frame, record, sizeof(record)) ||
        !(follows_call(host, record[1]) || ends_signal(host, record[1])))
        return false;
    // Where it has put the other saved registers is not known.
    return_through(registers, frame + WORD_SIZE, record[1], 0);
    registers_set(registers, X86_RBP, record[0]);
    return true;
}
