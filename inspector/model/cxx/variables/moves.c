#include "model/cxx/variables/moves.h"

#include "code/callee.h"

enum {
    TAIL_LIMIT = 8, // blocks from a point's own code to the store of an index that it shares
};

struct translation {
    struct reading *reading;
    struct moves *moves;
    struct part *part;
    struct statement_vector statements;
    struct machine machine;
    struct term new_frame; // in the ramp: the frame, before its header has shown it to be that
    struct move_vector *out;
};

uint32_t moves_register(unsigned number, unsigned half)
{
    if (number < architecture.general_count)
        return half == 0 ? number : UINT32_MAX;
    number -= architecture.first_vector;
    return number < architecture.vector_count && half < 2
               ? architecture.general_count + 2 * number + half
               : UINT32_MAX;
}

uint32_t moves_cell(struct moves *moves, const struct reading *reading, const struct part *part,
                    struct term place)
{
    uint64_t slot = part ? flow_loaded_from(&part->flow, (struct term){place.origin}) : 0;
    struct cell cell = {place.origin, place.offset};
    if (slot || !part)
        cell.origin = CELL_BEHIND_SLOT + (part ? slot : place.origin);
    else if (!term_is_frame(place) && part == &reading->body.ramp)
        cell.origin |= CELL_IN_RAMP;
    struct map_entry *entry = map_insert(&moves->cell_numbers, hash_mix(cell.origin, cell.offset));
    if (!entry->number) {
        entry->number = moves->first_cell + moves->cells.count;
        vector_push(&moves->cells, cell);
    }
    return entry->number;
}

struct move moves_fixed(struct term term)
{
    enum move_kind kind = term.is_indexed               ? MOVE_UNKNOWN
                          : term_is_constant(term)      ? MOVE_CONSTANT
                          : term_is_frame(term)         ? MOVE_ADDRESS
                          : term.origin == ORIGIN_STACK ? MOVE_STACK
                                                        : MOVE_UNKNOWN;
    return (struct move){kind, .addend = kind == MOVE_UNKNOWN ? 0 : term.offset};
}

static uint32_t holder_of(struct translation *translation, const struct operand *operand,
                          struct term place, unsigned half)
{
    if (operand->kind == OPERAND_REGISTER)
        return moves_register(operand->base, half);
    if (operand->vector)
        return moves_register(architecture.first_vector + operand->vector - 1, half);
    if (operand->kind != OPERAND_MEMORY || place.is_indexed || place.origin == ORIGIN_UNSET)
        return UINT32_MAX;
    return moves_cell(translation->moves, translation->reading, translation->part,
                      term_plus(place, half * WORD_SIZE));
}

// The move that gives the result of an instruction that is no copy of a vector.
static struct move result_of(struct translation *translation, const struct instruction *instruction,
                             struct term place, struct term result)
{
    const struct operand *source = &instruction->source, *from = source;
    struct operand base = {OPERAND_REGISTER, WORD_SIZE, source->base};
    struct move move = moves_fixed(result);
    move.size = min_u64(instruction->target.size, WORD_SIZE);
    if (move.kind != MOVE_UNKNOWN)
        return move;
    switch (instruction->operation) {
    case OP_MOVE:
    case OP_MOVE_SIGNED:
        move.is_signed = instruction->operation == OP_MOVE_SIGNED;
        move.size = min_u64(move.size, source->size);
        if (source->kind == OPERAND_REGISTER && (source->scale != 1 || source->number))
            return move;
        break;
    case OP_ADD:
    case OP_SUBTRACT:
        from = &instruction->left;
        move.addend =
            instruction->operation == OP_ADD ? (uint64_t)source->number : -(uint64_t)source->number;
        if (source->kind != OPERAND_NUMBER)
            return move;
        break;
    case OP_ADDRESS:
        from = &base;
        move.addend = source->number;
        if (source->index != NO_REGISTER || source->base == NO_REGISTER)
            return move;
        break;
    default:
        return move;
    }
    move.from = holder_of(translation, from, place, 0);
    move.kind = move.from == UINT32_MAX ? MOVE_UNKNOWN : MOVE_COPY;
    return move;
}

static void put(struct translation *translation, const struct operand *target, struct term place,
                unsigned half, struct move move)
{
    move.to = holder_of(translation, target, place, half);
    move.is_store = target->kind == OPERAND_MEMORY;
    // Writing 32 bits of a register clears the rest.
    move.width = move.is_store || target->size < sizeof(uint32_t) ? min_u64(target->size, WORD_SIZE)
                                                                  : WORD_SIZE;
    if (move.is_signed && target->size < move.width)
        move.width = target->size;
    if (move.to != UINT32_MAX)
        vector_push(translation->out, move);
}

static void translate_call(struct translation *translation, uint32_t step)
{
    enum call_kind call = translation->part->annotations[step].call;
    for (uint32_t left = architecture.passed_registers;
         left && call != CALL_SUSPEND && call != CALL_READY; left &= left - 1) {
        struct term argument = translation->machine.state.registers[__builtin_ctz(left)];
        if (term_is_frame(argument) && !argument.is_stale)
            vector_push(translation->out, (struct move){MOVE_HAND_OUT, .addend = argument.offset});
    }
    vector_push(translation->out, (struct move){MOVE_CALL});
    // Allocating the frame leaves alone the memory that the arguments come from.
    const char *callee = flow_callee_name(&translation->part->flow, step);
    bool has_frame = !translation->part->flow.start.header_word;
    for (unsigned i = 0; i < architecture.general_count; i++)
        has_frame |= term_is_frame(translation->machine.state.registers[i]);
    if (has_frame && !(callee && starts_with(callee, "_Znw")))
        vector_push(translation->out, (struct move){MOVE_STRAY});
}

static void translate_step(struct translation *translation, uint32_t step)
{
    const struct instruction *instruction = &translation->part->flow.steps.items[step].instruction;
    const struct operand *target = &instruction->target;
    if (instruction->operation == OP_CALL)
        translate_call(translation, step);
    struct effect effect = machine_step(&translation->machine, instruction, step);
    struct term place = term_in_new_frame(translation->new_frame, effect.place);
    uint32_t clobbers = instruction->clobbers;
    if (instruction->writes_memory && term_is_frame(place) && place.is_indexed)
        vector_push(translation->out, (struct move){MOVE_HAND_OUT, .addend = place.offset});

    if (instruction->vector_operation != VECTOR_OTHER || target->vector ||
        (instruction->writes_memory && target->size > WORD_SIZE)) {
        unsigned size = min_u64(target->size, instruction->source.size);
        bool is_store = target->kind == OPERAND_MEMORY;
        for (unsigned half = 0; half * WORD_SIZE < (is_store ? target->size : VECTOR_REGISTER_SIZE);
             half++) {
            struct move move = {MOVE_UNKNOWN, min_u64(size, WORD_SIZE),
                                .from = holder_of(translation, &instruction->source, place, half)};
            if (instruction->vector_operation == VECTOR_CLEAR)
                move.kind = MOVE_CONSTANT;
            else if (instruction->vector_operation == VECTOR_COPY && half * WORD_SIZE < size &&
                     move.from != UINT32_MAX)
                move.kind = MOVE_COPY;
            put(translation, target, place, half, move);
        }
    } else if (instruction->writes_memory ||
               (target->kind == OPERAND_REGISTER && clobbers & register_bit(target->base))) {
        struct term result = target->kind == OPERAND_REGISTER
                                 ? translation->machine.state.registers[target->base]
                                 : effect.stored;
        put(translation, target, place, 0,
            result_of(translation, instruction, place,
                      term_in_new_frame(translation->new_frame, result)));
    }
    if (target->kind == OPERAND_REGISTER)
        clobbers &= ~register_bit(target->base);
    for (; clobbers; clobbers &= clobbers - 1)
        vector_push(translation->out,
                    (struct move){MOVE_UNKNOWN, .width = WORD_SIZE, .to = __builtin_ctz(clobbers)});
}

static void translate_block(struct translation *translation, const struct block *block)
{
    const struct statement_vector *all = &translation->statements;
    size_t next =
        block->first ? count_up_to(all->items, all->count, sizeof(*all->items), 0, block->first - 1)
                     : 0;
    translation->new_frame = flow_new_frame(&translation->part->flow, block);
    for (uint32_t step = block->first; step < block->end; step++) {
        for (; next < all->count && all->items[next].step == step; next++)
            vector_push(translation->out, all->items[next].move);
        translate_step(translation, step);
    }
}

// Shared code may store a value, or to a place, that depends on the path, so each site has its own
// moves for it.
static void translate_site(struct translation *translation, const struct site *site)
{
    struct flow *flow = &site->part->flow;
    const struct block *block = flow_block_of(flow, site->last_step),
                       *last = flow_block_of(flow, site->store);
    translation->machine = flow_machine_at(flow, block->first);
    translate_block(translation, block);
    for (int i = 0; block != last; i++) {
        bool is_plain = i < TAIL_LIMIT && block->successors.count == 1;
        block = is_plain ? &flow->blocks.items[block->successors.items[0]] : last;
        translate_block(translation, block);
    }
}

void moves_read(struct reading *reading, struct moves *out)
{
    struct body *body = &reading->body;
    statements_split_variables(reading);
    *out =
        (struct moves){.first_piece = architecture.general_count + 2 * architecture.vector_count};
    out->first_cell = out->first_piece + reading->pieces.count;
    out->of_sites = arena_allocate(&body->arena, body->sites.count, sizeof(*out->of_sites));
    for (size_t i = 0; i < PART_COUNT_OF_BODY; i++) {
        struct translation translation = {reading, out, part_of(reading, i)};
        struct flow *flow = &translation.part->flow;
        statements_read(reading, i, out, &translation.statements);
        out->of_blocks[i] =
            arena_allocate(&body->arena, flow->blocks.count, sizeof(**out->of_blocks));
        vector_each (block, &flow->blocks) {
            translation.out = &out->of_blocks[i][block - flow->blocks.items];
            translation.machine = flow_machine_at(flow, block->first);
            translate_block(&translation, block);
        }
        vector_each (site, &body->sites) {
            translation.out = &out->of_sites[site - body->sites.items];
            if (site->part == translation.part)
                translate_site(&translation, site);
        }
        vector_deinit(&translation.statements);
    }
}

void moves_deinit(struct moves *moves, const struct reading *reading)
{
    const struct body *body = &reading->body;
    const size_t counts[] = {body->resume.flow.blocks.count, body->ramp.flow.blocks.count,
                             body->sites.count};
    struct move_vector *lists[] = {moves->of_blocks[0], moves->of_blocks[1], moves->of_sites};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t k = 0; lists[i] && k < counts[i]; k++)
            vector_deinit(&lists[i][k]);
    vector_deinit(&moves->cells);
    map_deinit(&moves->cell_numbers);
    map_deinit(&moves->changes);
}
