#include "unwind/untabled.h"

#include "code/calls.h"

enum {
    STUB_SIZE = 16,      // of an entry in a procedure linkage table
    PROLOGUE_LIMIT = 64, // bytes in which to look for the setting up of a frame pointer
};

// Whether the code from `start` has run `push rbp; mov rbp, rsp` by the time it is at `pc`.
static bool has_frame_pointer(const struct code_host *code, uint64_t start, uint64_t pc)
{
    bool has_pushed = false;
    struct instruction next;
    for (uint64_t at = start; at < min_u64(pc, start + PROLOGUE_LIMIT); at += next.length) {
        if (!code_instruction_at(code, at, &next))
            return false;
        if (next.operation == OP_MOVE &&
            operand_is_register(&next.target, architecture.frame_pointer))
            return has_pushed && operand_is_register(&next.source, architecture.sp);
        if (next.operation == OP_PUSH) {
            if (has_pushed || !operand_is_register(&next.source, architecture.frame_pointer))
                return false;
            has_pushed = true;
        }
    }
    return false;
}

static bool is_return(const struct code_host *code, uint64_t pc)
{
    struct instruction next;
    return code_instruction_at(code, pc, &next) && next.operation == OP_RETURN;
}

// The kernel makes a signal's handler return to such code.
static bool ends_signal(const struct code_host *code, uint64_t address)
{
    struct instruction load, call;
    return code_instruction_at(code, address, &load) && load.operation == OP_MOVE &&
           load.source.kind == OPERAND_NUMBER &&
           architecture.system_call(load.source.number) == SYSCALL_SIGRETURN &&
           code_instruction_at(code, address + load.length, &call) &&
           call.operation == OP_SYSTEM_CALL;
}

static void return_through(struct registers *registers, uint64_t slot, uint64_t address,
                           uint64_t kept)
{
    registers->known &= kept;
    registers->vectors = NULL;
    registers_set(registers, architecture.pc, address);
    registers_set(registers, architecture.sp, slot + WORD_SIZE);
}

// Where the return address is still on top of the stack.
static bool step_from_bare_frame(const struct code_host *code, uint64_t pc, uint64_t start,
                                 struct registers *registers)
{
    uint64_t sp = registers_sp(registers), address;
    struct instruction call;
    if (!code_word(code, sp, &address))
        return false;
    bool is_handler = ends_signal(code, address);
    if (!is_handler && !call_before(code, address, &call))
        return false;
    uint64_t target = is_handler ? 0 : instruction_destination(&call);
    bool was_called_here = target != 0 && (target == start || pc - target < STUB_SIZE);
    if (code_holds(code, pc) && pc != start && !was_called_here && !is_return(code, pc))
        return false;
    return_through(registers, sp, address, architecture.callee_saved);
    return true;
}

bool step_without_tables(const struct code_host *code, uint64_t pc, bool is_innermost,
                         struct registers *registers)
{
    uint64_t start = code_function_at(code, pc).start;
    bool is_framed = start != 0 && has_frame_pointer(code, start, pc);
    if (is_innermost && (!is_framed || is_return(code, pc)))
        return step_from_bare_frame(code, pc, start, registers);

    uint64_t frame, record[2];
    if (!is_framed || !registers_get(registers, architecture.frame_pointer, &frame) ||
        frame < registers_sp(registers) || !code_read(code, frame, record, sizeof(record)) ||
        !(follows_call(code, record[1]) || ends_signal(code, record[1])))
        return false;
    // Where it has put the other saved registers is not known.
    return_through(registers, frame + WORD_SIZE, record[1], 0);
    registers_set(registers, architecture.frame_pointer, record[0]);
    return true;
}
