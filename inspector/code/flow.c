#include "code/flow.h"

#include <string.h>

#include "base/activity.h"
#include "code/callee.h"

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
    struct address_vector tables; // every address that the code names, sorted: a table ends there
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

// The number of cases that the code lets through to a table, or 0 if it does not check.
static size_t checked_cases(const struct flow *flow, uint32_t from)
{
    uint32_t first = flow->blocks.items[from].first;
    const struct instruction *branch =
        first >= 2 ? &flow->steps.items[first - 1].instruction : NULL;
    if (!branch || branch->operation != OP_BRANCH || branch->condition != IF_BELOW_OR_EQUAL ||
        !branch->is_negated)
        return 0;
    for (uint32_t i = first - 1; i-- > flow_block_of(flow, first - 1)->first;) {
        const struct instruction *check = &flow->steps.items[i].instruction;
        if (check->sets_flags)
            return check->source.kind == OPERAND_NUMBER
                       ? truncate_to(check->source.number, check->left.size) + 1
                       : 0;
    }
    return 0;
}

// A jump by a table goes to base + entry * scale.
struct table_jump {
    const struct step *load; // of the entry; NULL if the jump is of another kind
    uint64_t base, scale;
    bool is_signed;
};

static struct table_jump read_table_jump(struct flow *flow, const struct step *jump)
{
    if (jump->instruction.source.kind != OPERAND_REGISTER)
        return (struct table_jump){jump, .scale = 1};
    struct table_jump found = {.base = jump->effect.stored.offset, .scale = 1};
    uint32_t number;
    if (!term_step(jump->effect.stored, &number))
        return found;
    const struct instruction *sum = &flow->steps.items[number].instruction;
    if (sum->operation == OP_ADD && sum->source.kind == OPERAND_REGISTER &&
        sum->left.kind == OPERAND_REGISTER) {
        struct machine_state before = flow_machine_at(flow, number).state;
        struct term base = before.registers[sum->left.base];
        found = (struct table_jump){NULL, base.offset, sum->source.scale, sum->source.is_signed};
        if (!term_is_constant(base) || !term_step(before.registers[sum->source.base], &number))
            return found;
    }
    found.load = &flow->steps.items[number];
    found.is_signed |= found.load->instruction.source.size >= sizeof(uint32_t) ||
                       found.load->instruction.operation == OP_MOVE_SIGNED;
    return found;
}

static void follow_table(struct solver *solver, uint32_t from, const struct step *jump)
{
    struct flow *flow = solver->flow;
    struct table_jump how = read_table_jump(flow, jump);
    const struct step *load = how.load;
    if (!load)
        return;
    uint64_t table = load->effect.place.offset;
    unsigned size = load->instruction.source.size;
    if (!solver->tables.items)
        return;
    size_t below =
        count_up_to(solver->tables.items, solver->tables.count, sizeof(uint64_t), 0, table);
    if (!load->instruction.reads_memory || size == 0 || size > WORD_SIZE || below == 0 ||
        solver->tables.items[below - 1] != table)
        return;
    uint64_t end = below < solver->tables.count ? solver->tables.items[below] : UINT64_MAX;
    size_t cases = checked_cases(flow, from);
    if (cases == 0 && flow->first_table == 0)
        flow->first_table = table;
    if (table == flow->first_table)
        cases = flow->start.case_limit;
    end = min_u64(end, table + min_u64(cases ?: TABLE_LIMIT, TABLE_LIMIT) * size);
    for (uint64_t at = table; at < end; at += size) {
        uint64_t entry = 0;
        if (!code_read(flow->code, at, &entry, size))
            return;
        // An impossible case may lead just past the function's end.
        uint64_t address =
            how.base + how.scale * (how.is_signed ? (uint64_t)extend_from(entry, size) : entry);
        if (!follow(solver, from, address) && !holds(flow, address - 1))
            return;
        if (table == flow->first_table)
            flow->first_table_cases = (at - table) / size + 1;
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
        follow_table(solver, index, last);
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

// The large code model loads each address as a number.
static bool names_address(const struct instruction *instruction)
{
    const struct operand *source = &instruction->source;
    if (source->kind == OPERAND_NUMBER)
        return instruction->operation == OP_MOVE && instruction->target.size == WORD_SIZE;
    return source->kind == OPERAND_MEMORY && source->base == NO_REGISTER && source->number;
}

// An address may be made in two steps: a page's first, and then a place in that page.
static void list_named_addresses(const struct flow *flow, struct address_vector *out)
{
    uint64_t latest[GENERAL_REGISTERS] = {0}; // the address that each register was last given
    bool has_two_steps = architecture.longest_instruction < WORD_SIZE;
    vector_each (step, &flow->steps) {
        const struct instruction *instruction = &step->instruction;
        const struct operand *source = &instruction->source;
        bool is_page = has_two_steps && instruction->operation == OP_ADDRESS &&
                       operand_fixed_address(source) && source->number % PAGE_BYTES == 0;
        if (is_page && instruction->target.kind == OPERAND_REGISTER)
            latest[instruction->target.base] = source->number;
        else if (names_address(instruction))
            vector_push(out, source->number);
        else if (instruction->operation == OP_ADDRESS && source->base < GENERAL_REGISTERS &&
                 latest[source->base])
            vector_push(out, latest[source->base] + source->number);
    }
    vector_sort(out, compare_leading_u64);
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
    list_named_addresses(flow, &solver.tables);
    solve(&solver);
    for (int round = 1; solver.needs_round && round < ROUND_LIMIT; round++)
        solve(&solver);
    vector_deinit(&solver.tables);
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
