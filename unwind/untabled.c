#include "unwind/untabled.h"

#include "code/calls.h"

// A frame pointer that is further than this above the stack pointer is taken for something else.
#define FRAME_LIMIT MIB

bool ends_signal(const struct code_host *code, uint64_t address)
{
    struct instruction load, call;
    return code_instruction_at(code, address, &load) && load.operation == OP_MOVE &&
           operand_is_register(&load.target, architecture.syscall_number) &&
           load.source.kind == OPERAND_NUMBER &&
           architecture.system_call(load.source.number) == SYSCALL_SIGRETURN &&
           code_instruction_at(code, address + load.length, &call) &&
           call.operation == OP_SYSTEM_CALL;
}

bool is_return_address(const struct code_host *code, uint64_t address)
{
    return follows_call(code, address) || ends_signal(code, address);
}

bool step_from_signal(const struct code_host *code, struct registers *registers)
{
    struct saved_ucontext context;
    if (!ends_signal(code, registers_pc(registers)) ||
        !code_read(code, registers_sp(registers) + architecture.ucontext.signal_offset, &context,
                   sizeof(context)))
        return false;
    *registers = registers_from_slots(architecture.ucontext.slots, &context);
    return true;
}

static void return_to(struct registers *registers, uint64_t address, uint64_t sp, uint64_t kept)
{
    registers->known &= kept;
    registers->vectors = NULL;
    registers_set(registers, architecture.pc, unsigned_return(address));
    registers_set(registers, architecture.sp, sp);
}

bool step_from_wild_call(const struct code_host *code, struct registers *registers)
{
    uint64_t sp = registers_sp(registers), address;
    bool is_pushed = architecture.link_register == NO_REGISTER;
    if (!(is_pushed ? code_word(code, sp, &address)
                    : registers_get(registers, architecture.link_register, &address)) ||
        !is_return_address(code, unsigned_return(address)))
        return false;
    return_to(registers, address, sp + (is_pushed ? WORD_SIZE : 0), architecture.callee_saved);
    return true;
}

bool step_by_frame_pointer(const struct code_host *code, struct registers *registers)
{
    uint64_t frame, record[2];
    if (!registers_get(registers, architecture.frame_pointer, &frame) || frame % WORD_SIZE != 0 ||
        frame - registers_sp(registers) > FRAME_LIMIT ||
        !code_read(code, frame, record, sizeof(record)))
        return false;
    // A compiler at run time may make up a return address, but its next record is then in order.
    uint64_t address = unsigned_return(record[1]);
    if (!is_return_address(code, address) &&
        !(code_holds(code, address) && record[0] - frame - 1 < FRAME_LIMIT))
        return false;
    // Where it has put the other saved registers is not known.
    return_to(registers, address, frame + sizeof(record), 0);
    registers_set(registers, architecture.frame_pointer, record[0]);
    return true;
}
