#include "model/cxx/variables/misnaming.h"

bool may_be_regrouped(const struct part *part, struct term value, uint32_t step)
{
    uint32_t computed;
    if (!term_step(value, &computed))
        return false;
    const struct instruction *instruction = &part->flow.steps.items[computed].instruction;
    enum operation operation = instruction->operation;
    if (operation == OP_ADD && instruction->source.kind == OPERAND_REGISTER &&
        operand_is_register(&instruction->left, instruction->source.base))
        return true;
    int line = part->annotations[step].place.line;
    return operation >= OP_ADDRESS && operation <= OP_SUBTRACT && line &&
           part->annotations[computed].place.line > line;
}

bool is_named_too_soon(const struct part *part, uint32_t step, unsigned number)
{
    const struct block *block = flow_block_of(&part->flow, step);
    if (number >= architecture.general_count ||
        (step == block->first && !part->annotations[step].resumes))
        return false;
    for (uint32_t i = block->first; i < block->end; i++) {
        const struct instruction *instruction = &part->flow.steps.items[i].instruction;
        if (instruction->uses & register_bit(number) || instruction->operation == OP_CALL)
            return false;
        if (instruction->clobbers & register_bit(number))
            return i >= step;
    }
    return false;
}

bool is_named_halfway(const struct part *part, uint32_t step, unsigned number)
{
    const struct block *block = flow_block_of(&part->flow, step);
    int set_on = 0;
    for (uint32_t i = block->first; i < block->end; i++) {
        const struct instruction *instruction = &part->flow.steps.items[i].instruction;
        bool uses = instruction->uses & register_bit(number);
        bool sets = instruction->clobbers & register_bit(number);
        int line = part->annotations[i].place.line;
        if (i >= step && (uses || sets || instruction->operation == OP_CALL))
            return uses && sets && instruction->operation != OP_CALL && set_on && line == set_on;
        if (uses || sets || instruction->operation == OP_CALL)
            set_on = sets && instruction->operation != OP_CALL ? line : 0;
    }
    return false;
}

bool is_named_too_late(const struct part *part, uint32_t step, int64_t offset)
{
    const struct flow *flow = &part->flow;
    bool is_loaded = false;
    for (uint32_t i = flow_block_of(flow, step)->first; i < step; i++) {
        const struct step *earlier = &flow->steps.items[i];
        if (!term_equals(earlier->effect.place, (struct term){ORIGIN_FRAME, .offset = offset}))
            continue;
        if (is_loaded && earlier->instruction.writes_memory)
            return true;
        is_loaded |= earlier->instruction.reads_memory;
    }
    return false;
}
