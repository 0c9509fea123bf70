#include "model/rust/machine_code.h"

enum {
    LOAD_CHAIN_LIMIT = 4,
};

// Terms for the stack before and after it is aligned are far apart, and say nothing of each other.
#define RELATED_DISTANCE (4 * GIB)

bool read_function(struct rust *rust, uint64_t pc, struct flow *out)
{
    const struct symbol *symbol = debuginfo_symbol_at(rust->debuginfo, pc);
    return symbol && flow_read(out, debuginfo_code(rust->debuginfo), symbol,
                               (struct flow_start){.frame_register = NO_REGISTER});
}

static bool is_in_inlined_call(const struct scope *scope, uint64_t pc)
{
    const struct scope *const *children;
    for (size_t i = scope_children(scope, &children); i-- > 0;)
        if (children[i]->kind == SCOPE_BLOCK ? is_in_inlined_call(children[i], pc)
                                             : scope_holds(children[i], pc))
            return true;
    return false;
}

uint32_t find_state_load(const struct flow *flow, const struct scope *scope,
                         const struct rust_type *type)
{
    for (size_t i = 0; i < scope->range_count; i++) {
        for (uint32_t step = flow_step_at(flow, scope->ranges[i].start); step < flow->steps.count;
             step++) {
            const struct instruction *instruction = &flow->steps.items[step].instruction;
            const struct operand *memory = instruction_memory(instruction);
            if (instruction->address >= scope->ranges[i].end)
                break;
            if (instruction->reads_memory && memory && memory->size == type->state_size &&
                !is_in_inlined_call(scope, instruction->address))
                return step;
        }
    }
    return NO_STEP;
}

struct evaluation {
    struct rust *rust;
    struct flow *flow;
    const struct activation *activation;
    struct machine now;
};

static bool evaluate(const struct evaluation *evaluation, struct term term, unsigned depth,
                     uint64_t *out);

// The value of `term`, given that `stored`, which has the same origin, lies at `place`.
static bool read_back(const struct evaluation *evaluation, struct term term, struct term place,
                      int64_t stored, unsigned depth, uint64_t *out)
{
    uint64_t address;
    if (!evaluate(evaluation, place, depth + 1, &address) ||
        !target_read_word(evaluation->rust->target, address, out))
        return false;
    *out += (uint64_t)term.offset - stored;
    return true;
}

static bool evaluate(const struct evaluation *evaluation, struct term term, unsigned depth,
                     uint64_t *out)
{
    *out = term.offset;
    if (term.origin == ORIGIN_UNSET || term.is_indexed || depth > LOAD_CHAIN_LIMIT)
        return false;
    if (term_is_constant(term))
        return true;
    for (unsigned i = 0; i < architecture.general_count; i++) {
        struct term held = evaluation->now.state.registers[i];
        uint64_t distance = (uint64_t)term.offset - held.offset;
        bool is_kept = i == architecture.sp || architecture.callee_saved >> i & 1;
        if (is_kept && held.origin == term.origin && !held.is_indexed &&
            distance + RELATED_DISTANCE < 2 * RELATED_DISTANCE &&
            registers_get(&evaluation->activation->registers, i, out)) {
            *out += distance;
            return true;
        }
    }
    const struct flow *flow = evaluation->flow;
    uint32_t maker;
    if (term_step(term, &maker) && maker < flow->steps.count) {
        const struct step *load = &flow->steps.items[maker];
        if (load->instruction.operation == OP_MOVE && load->instruction.reads_memory)
            return read_back(evaluation, term, load->effect.place, 0, depth, out);
    }
    vector_each (step, &flow->steps) {
        struct effect effect = step->effect;
        if (step->instruction.writes_memory && effect.place.origin == ORIGIN_STACK &&
            effect.stored.origin == term.origin && term.origin != ORIGIN_STACK)
            return read_back(evaluation, term, effect.place, effect.stored.offset, depth, out);
    }
    return false;
}

bool term_value(struct rust *rust, struct flow *flow, const struct activation *activation,
                struct term term, uint64_t *out)
{
    uint32_t step = flow_step_at(flow, activation->pc);
    return step != NO_STEP &&
           evaluate(&(struct evaluation){rust, flow, activation, flow_machine_at(flow, step)}, term,
                    0, out);
}

unsigned future_argument(struct rust *rust, const struct scope *poll)
{
    const struct scope_variable *const *variables;
    if (scope_variables(poll, &variables) == 0)
        return 0;
    struct activation entry = {.pc = poll->entry};
    struct location location = variable_locate(variables[0], &entry, &rust->arena);
    return location.in_register && location.register_number == architecture.arguments[1];
}
