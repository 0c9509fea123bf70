// Works out what a function such as what() returns, by reading its code. It gives up at the first
// branch, and at a store to anything but its own stack.

#include "base/map.h"
#include "code/instruction.h"
#include "model/cxx/running/exception.h"

enum {
    INSTRUCTION_LIMIT = 96,
    CALL_LIMIT = 8,
    STACK_SIZE = 4096,
};

// No address of the target's.
static const uint64_t stack_top = UINT64_C(1) << 62;

struct evaluation {
    struct target *target;
    struct registers registers;
    struct map stack;
};

static bool address_of(const struct evaluation *evaluation, const struct operand *operand,
                       uint64_t *out)
{
    uint64_t base = 0;
    bool is_known = operand->index == NO_REGISTER &&
                    (operand->base == NO_REGISTER ||
                     registers_get(&evaluation->registers, operand->base, &base));
    *out = base + operand->number;
    return is_known;
}

static bool is_on_stack(uint64_t address)
{
    return stack_top - address <= STACK_SIZE;
}

static bool fetch(struct evaluation *evaluation, const struct operand *operand, uint64_t *out)
{
    uint64_t address;
    *out = operand->number;
    if (operand->kind == OPERAND_NUMBER || operand->size != WORD_SIZE)
        return operand->kind == OPERAND_NUMBER;
    if (operand->kind == OPERAND_REGISTER)
        return registers_get(&evaluation->registers, operand->base, out);
    if (operand->kind != OPERAND_MEMORY || !address_of(evaluation, operand, &address))
        return false;
    const struct map_entry *slot = map_find(&evaluation->stack, address);
    if (slot)
        *out = slot->number;
    return slot || target_read_word(evaluation->target, address, out);
}

static bool store(struct evaluation *evaluation, const struct operand *operand, uint64_t value)
{
    uint64_t address;
    if (operand->kind == OPERAND_REGISTER && operand->size >= sizeof(uint32_t)) {
        registers_set(&evaluation->registers, operand->base,
                      operand->size == WORD_SIZE ? value : (uint32_t)value);
        return true;
    }
    if (operand->kind != OPERAND_MEMORY || operand->size != WORD_SIZE ||
        !address_of(evaluation, operand, &address) || !is_on_stack(address))
        return false;
    map_insert(&evaluation->stack, address)->number = value;
    return true;
}

static bool compute(struct evaluation *evaluation, const struct instruction *instruction)
{
    uint64_t source, target, *sp = &evaluation->registers.values[architecture.sp];
    const struct operand top = {OPERAND_MEMORY, WORD_SIZE, architecture.sp, NO_REGISTER};
    switch (instruction->operation) {
    case OP_MOVE:
        return fetch(evaluation, &instruction->source, &source) &&
               store(evaluation, &instruction->target, source);
    case OP_ADDRESS:
        return address_of(evaluation, &instruction->source, &source) &&
               store(evaluation, &instruction->target, source);
    case OP_ADD:
    case OP_SUBTRACT:
        return fetch(evaluation, &instruction->source, &source) &&
               fetch(evaluation, &instruction->target, &target) &&
               store(evaluation, &instruction->target,
                     instruction->operation == OP_ADD ? target + source : target - source);
    case OP_PUSH:
        if (!fetch(evaluation, &instruction->source, &source))
            source = stack_top; // a caller's register, to be restored but never used
        *sp -= WORD_SIZE;
        return store(evaluation, &top, source);
    case OP_POP:
        if (!fetch(evaluation, &top, &source))
            return false;
        *sp += WORD_SIZE;
        return store(evaluation, &instruction->target, source);
    default:
        // Such as leaving the stack frame, after which only the result matters.
        evaluation->registers.known &= ~(uint64_t)instruction->clobbers;
        return !instruction->writes_memory && instruction->operation != OP_BRANCH &&
               instruction->operation != OP_TRAP;
    }
}

bool evaluate_getter(struct target *target, uint64_t function, uint64_t object, uint64_t *out)
{
    struct evaluation evaluation = {target};
    registers_set(&evaluation.registers, architecture.arguments[0], object);
    registers_set(&evaluation.registers, architecture.sp, stack_top);
    uint64_t pc = function, returns[CALL_LIMIT];
    size_t depth = 0;
    bool is_going = true, is_known = false;
    for (int i = 0; i < INSTRUCTION_LIMIT && is_going; i++) {
        uint8_t bytes[LONGEST_INSTRUCTION];
        struct instruction instruction;
        if (!target_read(target, pc, bytes, sizeof(bytes)) ||
            !instruction_decode(bytes, sizeof(bytes), pc, &instruction))
            break;
        pc += instruction.length;
        if (instruction.operation == OP_RETURN) {
            is_going = depth > 0;
            is_known = !is_going && registers_get(&evaluation.registers, result_register, out);
            pc = is_going ? returns[--depth] : 0;
        } else if (instruction.operation == OP_CALL || instruction.operation == OP_JUMP) {
            returns[depth] = pc;
            depth += instruction.operation == OP_CALL;
            is_going = depth < CALL_LIMIT && fetch(&evaluation, &instruction.source, &pc);
        } else {
            is_going = compute(&evaluation, &instruction);
        }
    }
    map_deinit(&evaluation.stack);
    return is_known && !is_on_stack(*out);
}
