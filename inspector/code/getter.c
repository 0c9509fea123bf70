#include "code/getter.h"

#include "code/machine.h"

enum {
    INSTRUCTION_LIMIT = 96,
    CALL_LIMIT = 8,
};

struct caller {
    uint64_t return_address;
    struct machine_state state;
};

// As the calling convention promises, whether or not the machine saw how it was done.
static void restore(struct machine *machine, const struct caller *caller)
{
    for (unsigned i = 0; i < architecture.general_count; i++)
        if (architecture.callee_saved >> i & 1 || i == architecture.sp)
            machine->state.registers[i] = caller->state.registers[i];
}

bool getter_result(const struct code_host *code, uint64_t function, uint64_t object, uint64_t *out)
{
    SCOPED(map_deinit) struct map slots = {0};
    struct machine machine = {.code = code,
                              .frame_slots = &slots,
                              .reads_any_word = true,
                              .state = machine_entry(NO_REGISTER, 0)};
    machine.state.registers[architecture.arguments[0]] = term_constant(object);
    struct caller callers[CALL_LIMIT];
    size_t depth = 0;
    uint64_t pc = function;
    for (uint32_t step = 0; step < INSTRUCTION_LIMIT;) {
        struct machine_state before = machine.state;
        struct instruction last;
        struct effect effect;
        if (!machine_execute(&machine, pc, &step, &last, &effect) || last.operation == OP_BRANCH ||
            last.operation == OP_TRAP ||
            (last.writes_memory && effect.place.origin != ORIGIN_STACK))
            return false;
        pc += last.length;
        if (last.operation == OP_RETURN && depth == 0) {
            *out = before.registers[architecture.result].offset;
            return term_is_constant(before.registers[architecture.result]);
        }
        if (last.operation == OP_RETURN) {
            restore(&machine, &callers[--depth]);
            pc = callers[depth].return_address;
        } else if (last.operation >= OP_CALL) {
            if (!term_is_constant(effect.stored) || depth == CALL_LIMIT)
                return false;
            if (last.operation == OP_CALL)
                callers[depth++] = (struct caller){pc, before};
            machine.state = before;
            pc = effect.stored.offset;
        }
    }
    return false;
}
