#include "code/flow.h"

#include <string.h>

#include "base/activity.h"
#include "code/callee.h"
#include "code/jump_table.h"

enum {
    CODE_LIMIT = 4 * MIB,
    RANGE_LIMIT = 8,
    TABLE_LIMIT = 1 << 16,
    ROUND_LIMIT = 8,
    VISITS_PER_BLOCK = 200,
};

struct solver {
    struct flow *flow;
    struct machine machine;
    struct table_finder tables;
    struct machine_state at_call; // as an exception would leave it
    bool has_frame_at_call;
    bool needs_round; // a table led into the middle of a block
    uint32_t cursor;  // no block before this one is queued
    size_t budget;
};

static bool is_direct(const struct instruction *instruction)
{
    return instruction->source.kind == OPERAND_NUMBER &&
           (instruction->operation == OP_JUMP || instruction->operation == OP_BRANCH);
}

static bool falls_through(const struct step *step)
{
    enum operation operation = step->instruction.operation;
    return operation != OP_JUMP && operation < OP_RETURN && !step->never_returns;
}

static bool holds(const struct flow *flow, uint64_t address)
{
    vector_each (range, &flow->ranges)
        if (range_holds(*range, address))
            return true;
    return false;
}

static void add_part(struct flow *flow, uint64_t address)
{
    if (holds(flow, address) || flow->ranges.count == RANGE_LIMIT)
        return;
    const struct symbol *part = flow->code->symbol_at(flow->code->context, address);
    if (part && (strstr(part->name, ".cold") || strstr(part->name, ".actor.part")))
        vector_push(&flow->ranges, (struct range){part->address, part->address + part->size});
}

static void decode_range(struct flow *flow, struct range range)
{
    size_t size = min_u64(range.end - range.start, CODE_LIMIT);
    SCOPED_FREE uint8_t *bytes = must_allocate(size + 1, 1);
    if (!code_read(flow->code, range.start, bytes, size))
        return;
    struct instruction parts[PART_LIMIT];
    bool starts_block = true;
    for (size_t at = 0; at < size; at += parts[0].length) {
        size_t count = architecture.decode(bytes + at, size - at, range.start + at, parts);
        if (count == 0)
            parts[count++] =
                (struct instruction){range.start + at, .length = architecture.shortest_instruction,
                                     .operation = OP_TRAP};
        for (size_t i = 0; i < count; i++)
            vector_push(&flow->steps,
                        (struct step){parts[i], .starts_block = starts_block && i == 0});
        struct step *last = vector_last(&flow->steps);
        last->never_returns = last->instruction.operation == OP_CALL &&
                              flow_call_never_returns(flow, flow->steps.count - 1);
        starts_block = last->instruction.operation >= OP_JUMP || last->never_returns;
        if (is_direct(&last->instruction))
            add_part(flow, last->instruction.source.number);
    }
}

static int compare_steps(const void *left, const void *right)
{
    const struct instruction *a = left, *b = right;
    return compare_u64(a->address, b->address) ?: compare_u64(a->part, b->part);
}

uint32_t flow_step_at(const struct flow *flow, uint64_t address)
{
    const struct step *step = vector_floor(&flow->steps, instruction.address, address);
    if (!step || address - step->instruction.address >= step->instruction.length)
        return NO_STEP;
    return step - step->instruction.part - flow->steps.items;
}

static uint32_t step_starting_at(const struct flow *flow, uint64_t address)
{
    uint32_t step = flow_step_at(flow, address);
    return step != NO_STEP && flow->steps.items[step].instruction.address == address ? step
                                                                                     : NO_STEP;
}

static void drop_blocks(struct flow *flow)
{
    vector_each (block, &flow->blocks) {
        vector_deinit(&block->successors);
        vector_deinit(&block->predecessors);
    }
    flow->blocks.count = 0;
    arena_deinit(&flow->arena);
    flow->arena = (struct arena){0};
}

static void cut_blocks(struct flow *flow)
{
    drop_blocks(flow);
    for (uint32_t i = 0; i < flow->steps.count; i++) {
        if (flow->steps.items[i].starts_block)
            vector_push(&flow->blocks, (struct block){.first = i});
        vector_last(&flow->blocks)->end = i + 1;
        flow->steps.items[i].block = flow->blocks.count - 1;
    }
}

static void enter(struct solver *solver, uint32_t index, bool is_loop)
{
    struct flow *flow = solver->flow;
    struct block *block = &flow->blocks.items[index];
    if (!block->before)
        block->before = arena_copy(&flow->arena, &solver->machine.state, 1, sizeof(*block->before));
    else if (!machine_join(&solver->machine, block->before, block->first, is_loop))
        return;
    block->is_queued = true;
    solver->cursor = min_u64(solver->cursor, index);
}

static bool follow(struct solver *solver, uint32_t from, uint64_t address)
{
    struct flow *flow = solver->flow;
    uint32_t step = step_starting_at(flow, address);
    if (step == NO_STEP)
        return false;
    if (!flow->steps.items[step].starts_block) {
        flow->steps.items[step].starts_block = solver->needs_round = true;
        return true;
    }
    uint32_t to = flow->steps.items[step].block;
    struct index_vector *predecessors = &flow->blocks.items[to].predecessors;
    size_t known = 0;
    while (known < predecessors->count && predecessors->items[known] != from)
        known++;
    if (known == predecessors->count) {
        vector_push(predecessors, from);
        vector_push(&flow->blocks.items[from].successors, to);
    }
    enter(solver, to, to <= from);
    return true;
}

static void follow_table(struct solver *solver, uint32_t from)
{
    struct flow *flow = solver->flow;
    struct jump_table table;
    if (!jump_table_read(flow, &solver->tables, from, &table))
        return;
    if (table.checked_cases == 0 && flow->first_table == 0)
        flow->first_table = table.start;
    size_t cases = table.start == flow->first_table ? flow->start.case_limit : table.checked_cases;
    uint64_t address;
    for (size_t i = 0; i < (cases ?: TABLE_LIMIT) && jump_table_case(flow, &table, i, &address);
         i++) {
        // An impossible case may lead just past the function's end.
        if (!follow(solver, from, address) && !holds(flow, address - 1))
            return;
        if (table.start == flow->first_table)
            flow->first_table_cases = i + 1;
    }
}

static void note_call(struct solver *solver)
{
    if (solver->has_frame_at_call)
        return;
    solver->at_call = (struct machine_state){0};
    for (unsigned i = 0; i < architecture.general_count; i++) {
        struct term term = solver->machine.state.registers[i];
        bool survives = architecture.callee_saved >> i & 1 || i == architecture.sp;
        bool is_frame = term_is_frame(term) && term.offset == 0;
        if (survives && (is_frame || term.origin == ORIGIN_STACK)) {
            solver->at_call.registers[i] = term;
            solver->has_frame_at_call |= is_frame;
        }
    }
}

static void run_block(struct solver *solver, uint32_t index)
{
    struct flow *flow = solver->flow;
    struct block *block = &flow->blocks.items[index];
    solver->machine.state = *block->before;
    solver->machine.flags.are_known = false;
    for (uint32_t i = block->first; i < block->end; i++) {
        struct step *step = &flow->steps.items[i];
        step->effect = machine_step(&solver->machine, &step->instruction, i);
        if (step->instruction.operation == OP_CALL)
            note_call(solver);
    }
    const struct step *last = &flow->steps.items[block->end - 1];
    const struct instruction *instruction = &last->instruction;
    enum decision decision = instruction->operation == OP_BRANCH
                                 ? machine_decide(&solver->machine, instruction)
                                 : BRANCH_UNKNOWN;
    if (falls_through(last) && decision != BRANCH_TAKEN)
        follow(solver, index, instruction->address + instruction->length);
    if (is_direct(instruction) && decision != BRANCH_NOT_TAKEN)
        follow(solver, index, instruction->source.number);
    else if (instruction->operation == OP_JUMP)
        follow_table(solver, index);
}

static void drain(struct solver *solver)
{
    struct flow *flow = solver->flow;
    while (solver->cursor < flow->blocks.count && solver->budget > 0) {
        uint32_t index = solver->cursor++;
        if (flow->blocks.items[index].is_queued) {
            flow->blocks.items[index].is_queued = false;
            solver->budget--;
            run_block(solver, index);
        }
    }
}

static bool is_padding(const struct flow *flow, const struct block *block)
{
    for (uint32_t i = block->first; i < block->end; i++)
        if (flow->steps.items[i].instruction.operation != OP_NOTHING)
            return false;
    return true;
}

static void solve(struct solver *solver)
{
    struct flow *flow = solver->flow;
    cut_blocks(flow);
    solver->needs_round = false;
    solver->budget = VISITS_PER_BLOCK * flow->blocks.count;
    solver->machine.state = machine_entry(flow->start.frame_register, flow->start.frame_offset);
    enter(solver, flow->steps.items[flow->entry].block, false);
    drain(solver);
    vector_each (block, &flow->blocks)
        block->is_unreached = !block->before;
    for (uint32_t i = 0; i < flow->blocks.count && !solver->needs_round; i++) {
        if (!flow->blocks.items[i].before && !is_padding(flow, &flow->blocks.items[i])) {
            solver->machine.state = solver->at_call;
            enter(solver, i, false);
            drain(solver);
        }
    }
}

static struct machine machine_for(struct flow *flow)
{
    return (struct machine){.code = flow->code,
                            .frame_slots = &flow->frame_slots,
                            .header_word = flow->start.header_word};
}

bool flow_read(struct flow *flow, const struct code_host *code, const struct symbol *function,
               struct flow_start start)
{
    activity_beat();
    *flow = (struct flow){.code = code, .start = start};
    vector_push(&flow->ranges,
                (struct range){function->address, function->address + function->size});
    for (size_t i = 0; i < flow->ranges.count; i++)
        decode_range(flow, flow->ranges.items[i]);
    if (flow->ranges.count > 1)
        vector_sort(&flow->steps, compare_steps);
    flow->entry = step_starting_at(flow, function->address);
    if (flow->entry == NO_STEP) {
        flow->steps.count = 0;
        return false;
    }

    struct solver solver = {.flow = flow, .machine = machine_for(flow)};
    flow->steps.items[0].starts_block = flow->steps.items[flow->entry].starts_block = true;
    vector_each (step, &flow->steps) {
        uint32_t to = is_direct(&step->instruction)
                          ? step_starting_at(flow, step->instruction.source.number)
                          : NO_STEP;
        if (to != NO_STEP)
            flow->steps.items[to].starts_block = true;
    }
    solve(&solver);
    for (int round = 1; solver.needs_round && round < ROUND_LIMIT; round++)
        solve(&solver);
    vector_deinit(&solver.tables.named);
    return true;
}

void flow_deinit(struct flow *flow)
{
    drop_blocks(flow);
    vector_deinit(&flow->blocks);
    vector_deinit(&flow->steps);
    vector_deinit(&flow->ranges);
    map_deinit(&flow->frame_slots);
    *flow = (struct flow){0};
}

struct machine flow_machine_at(struct flow *flow, uint32_t step)
{
    struct machine machine = machine_for(flow);
    const struct block *block = flow_block_of(flow, step);
    if (block->before)
        machine.state = *block->before;
    for (uint32_t i = block->first; i < step; i++)
        machine_step(&machine, &flow->steps.items[i].instruction, i);
    return machine;
}

bool flow_calls(const struct flow *flow, uint32_t step)
{
    const struct instruction *instruction = &flow->steps.items[step].instruction;
    if (instruction->operation != OP_JUMP && instruction->operation != OP_BRANCH)
        return instruction->operation == OP_CALL;
    return is_direct(instruction) ? !holds(flow, instruction->source.number)
                                  : flow_block_of(flow, step)->successors.count == 0;
}

uint64_t flow_loaded_from(const struct flow *flow, struct term term)
{
    uint32_t number;
    if (!term_step(term, &number) || term.offset != 0)
        return 0;
    const struct step *load = &flow->steps.items[number];
    bool is_load =
        load->instruction.reads_memory &&
        (load->instruction.operation == OP_MOVE || load->instruction.operation == OP_MOVE_SIGNED);
    struct term place = load->effect.place;
    return is_load && term_is_frame(place) && !place.is_indexed && place.offset > 0 ? place.offset
                                                                                    : 0;
}

struct term flow_new_frame(struct flow *flow, const struct block *block)
{
    for (uint32_t i = block->first; flow->start.header_word && i < block->end; i++) {
        const struct step *step = &flow->steps.items[i];
        const struct operand *target = &step->instruction.target;
        if (step_writes_frame(step) &&
            (uint64_t)step->effect.stored.offset == flow->start.header_word &&
            target->base != NO_REGISTER) {
            struct term base = flow_machine_at(flow, i).state.registers[target->base];
            return base.origin >= ORIGIN_STEP ? term_plus(base, target->number) : (struct term){0};
        }
    }
    return (struct term){0};
}

struct term term_in_new_frame(struct term new_frame, struct term term)
{
    if (term.origin != new_frame.origin || term.origin == ORIGIN_UNSET)
        return term;
    term.origin = ORIGIN_FRAME;
    return term_plus(term, -(uint64_t)new_frame.offset);
}
