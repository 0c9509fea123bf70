#include "model/cxx/variables/equalities.h"

#include "base/activity.h"
#include "model/cxx/catalog.h"

enum {
    STATE_LIMIT = 1 << 23, // values in all, which take 16 bytes each
    NO_NODE = UINT32_MAX,
};

// The first three are in the order of their moves.
enum {
    GROUP_CONSTANT,
    GROUP_FRAME,
    GROUP_STACK,
    FIRST_GROUP, // and above: some number that is not known
};

// Two holders of one group differ just by their addends, in as many low bytes as both are sure of.
struct value {
    int64_t addend;
    uint32_t group;
    uint8_t size;
    uint8_t width; // up to here, its bytes are the extension of those
    bool is_signed;
    uint8_t doubts;
};

// A block of the resume function or, after those, of the ramp.
struct node {
    struct value *before; // NULL until a path leads here
    bool is_queued;
    struct index_vector handlers; // blocks that only an exception leads to, and that rejoin here
    struct index_vector sites;
};

struct solver {
    struct reading *reading;
    const struct moves *moves;
    size_t count;                    // of holders
    uint32_t *by_address, *position; // the cells in order, and each one's place in that
    struct index_vector exposed;     // the cells of the frame that other code may write
    struct node *nodes;
    size_t node_count;
    struct value *now, *spare;
    uint32_t next_group;
    struct value **at_points;
    struct map groups;
    bool generalises;
};

static const struct cell *cell_of(const struct solver *solver, uint32_t holder)
{
    return &solver->moves->cells.items[holder - solver->moves->first_cell];
}

static struct value fresh(struct solver *solver, unsigned size)
{
    return (struct value){.group = solver->next_group++, .size = size, .width = size};
}

static void forget(struct solver *solver, uint32_t holder)
{
    solver->now[holder] = fresh(solver, WORD_SIZE);
}

static void spoil_overlaps(struct solver *solver, uint32_t holder, unsigned size)
{
    const struct cell *stored = cell_of(solver, holder);
    size_t at = solver->position[holder - solver->moves->first_cell];
    for (size_t i = at - min_u64(at, WORD_SIZE); i < solver->moves->cells.count && i < at + size;
         i++) {
        const struct cell *cell = cell_of(solver, solver->by_address[i]);
        struct value *value = &solver->now[solver->by_address[i]];
        uint64_t gap = (uint64_t)stored->offset - cell->offset;
        if (cell->origin == stored->origin && i < at && gap < WORD_SIZE) {
            value->size = min_u64(value->size, gap);
            value->width = min_u64(value->width, gap);
        } else if (cell->origin == stored->origin && i > at && -gap < size) {
            forget(solver, solver->by_address[i]);
        }
    }
}

// Whether a register or another cell is in a cell's group.
static bool is_held_elsewhere(const struct solver *solver, uint32_t cell)
{
    for (uint32_t i = 0; i < solver->count; i++)
        if (i != cell && solver->now[i].group == solver->now[cell].group &&
            (i < solver->moves->first_piece || i >= solver->moves->first_cell))
            return true;
    return false;
}

// What is loaded from a cell that other code may have written, such as an awaiter's result, need
// not be what was stored there. Variables that have no other place keep to the cell, as a guess.
static void renew(struct solver *solver, uint32_t cell)
{
    uint32_t group = solver->now[cell].group;
    if (group < FIRST_GROUP || is_held_elsewhere(solver, cell)) {
        forget(solver, cell);
        return;
    }
    for (uint32_t i = solver->moves->first_piece; i < solver->moves->first_cell; i++)
        solver->now[i].doubts |= solver->now[i].group == group ? DOUBT_EXPOSED : 0;
    solver->now[cell].doubts = 0;
}

static struct value copy(struct solver *solver, const struct move *move)
{
    if (solver->now[move->from].doubts & DOUBT_EXPOSED)
        renew(solver, move->from);
    struct value value = solver->now[move->from];
    if (move->size > value.size && (move->addend || move->size > value.width))
        return move->addend ? fresh(solver, move->width) : value;
    value.addend = (uint64_t)value.addend + move->addend;
    if (value.group == GROUP_CONSTANT) {
        value.addend = move->is_signed ? extend_from(value.addend, move->size)
                                       : (int64_t)truncate_to(value.addend, move->size);
        value.size = value.width = move->width;
    } else if (move->size <= value.size) {
        value = (struct value){value.addend, value.group, move->size, move->width, move->is_signed};
    } else {
        value.width = value.is_signed == move->is_signed ? move->width : move->size;
    }
    return value;
}

static void let_other_code_run(struct solver *solver, bool keeps_stack)
{
    vector_each (cell, &solver->moves->cells)
        if (cell->origin != ORIGIN_FRAME &&
            !(keeps_stack && (cell->origin & ~CELL_IN_RAMP) == ORIGIN_STACK))
            forget(solver, solver->moves->first_cell + (cell - solver->moves->cells.items));
    vector_each (holder, &solver->exposed)
        solver->now[*holder].doubts |= DOUBT_EXPOSED;
}

static void forget_registers(struct solver *solver, uint64_t kept)
{
    for (uint32_t i = 0; i < solver->moves->first_piece; i++)
        if (i >= architecture.general_count || !(kept >> i & 1))
            forget(solver, i);
}

static void hand_out(struct solver *solver, int64_t offset)
{
    const struct range *object = uses_exposed_at(&solver->reading->uses, offset);
    vector_each (cell, &solver->moves->cells)
        if (object && cell->origin == ORIGIN_FRAME && cell->offset >= offset &&
            (uint64_t)cell->offset < object->end)
            forget(solver, solver->moves->first_cell + (cell - solver->moves->cells.items));
}

static void run(struct solver *solver, const struct move_vector *moves)
{
    vector_each (move, moves) {
        struct value value;
        switch (move->kind) {
        case MOVE_CALL:
            forget_registers(solver, architecture.callee_saved);
            continue;
        case MOVE_STRAY:
            let_other_code_run(solver, true);
            continue;
        case MOVE_HAND_OUT:
            hand_out(solver, move->addend);
            continue;
        case MOVE_DOUBT:
            solver->now[move->to].doubts |= DOUBT_ENDED;
            continue;
        case MOVE_COPY:
            value = copy(solver, move);
            break;
        case MOVE_UNKNOWN:
            value = fresh(solver, move->width);
            break;
        default:
            value = (struct value){truncate_to(move->addend, move->width),
                                   GROUP_CONSTANT + move->kind - MOVE_CONSTANT, move->width,
                                   move->width};
        }
        if (move->is_store)
            spoil_overlaps(solver, move->to, move->width);
        value.doubts = move->is_suspect ? DOUBT_SUSPECT : 0;
        solver->now[move->to] = value;
    }
}

// Holders stay in one group if they are so on both paths, and differ by the same amount on both.
// A group is numbered after its first holder, so that equal states have equal bytes.
static bool join(struct solver *solver, struct value **into)
{
    const struct value *old = *into ?: solver->now;
    struct value *joined = solver->spare;
    if (solver->groups.entries)
        memset(solver->groups.entries, 0,
               solver->groups.capacity * sizeof(*solver->groups.entries));
    solver->groups.count = 0;
    for (uint32_t i = 0; i < solver->count; i++) {
        struct value a = old[i], b = solver->now[i];
        // A small constant is its own extension, of either kind.
        if (a.group == GROUP_CONSTANT && b.group != GROUP_CONSTANT && a.width >= b.width &&
            (uint64_t)a.addend <= INT8_MAX)
            a = (struct value){a.addend, a.group, b.size, b.width, b.is_signed, a.doubts};
        if (b.group == GROUP_CONSTANT && a.group != GROUP_CONSTANT && b.width >= a.width &&
            (uint64_t)b.addend <= INT8_MAX)
            b = (struct value){b.addend, b.group, a.size, a.width, a.is_signed, b.doubts};
        uint8_t size = min_u64(a.size, b.size);
        bool extends_alike = a.size == b.size && a.is_signed == b.is_signed;
        joined[i] = (struct value){a.addend,
                                   a.group,
                                   size,
                                   extends_alike ? min_u64(a.width, b.width) : size,
                                   extends_alike && a.is_signed,
                                   a.doubts | b.doubts};
        uint64_t difference =
            extend_from((uint64_t)a.addend - b.addend, sizeof(uint32_t) < size ? WORD_SIZE : size);
        if (a.group == b.group && a.group < FIRST_GROUP && difference == 0)
            continue;
        struct map_entry *first =
            map_insert(&solver->groups, hash_mix((uint64_t)a.group << 32 | b.group, difference));
        first->number = first->number ?: i + 1;
        joined[i].group = FIRST_GROUP + first->number - 1;
        joined[i].addend = (uint64_t)a.addend - old[first->number - 1].addend;
    }
    if (!*into)
        *into = arena_allocate(&solver->reading->body.arena, solver->count, sizeof(*joined));
    else if (memcmp(*into, joined, solver->count * sizeof(*joined)) == 0)
        return false;
    memcpy(*into, joined, solver->count * sizeof(*joined));
    return true;
}

static uint32_t node_of(const struct solver *solver, const struct part *part, uint32_t block)
{
    const struct body *body = &solver->reading->body;
    return block + (part == &body->ramp ? body->resume.flow.blocks.count : 0);
}

static void flow_into(struct solver *solver, uint32_t node)
{
    solver->nodes[node].is_queued |= join(solver, &solver->nodes[node].before);
}

static void start_from(struct solver *solver, const struct value *state)
{
    solver->next_group = FIRST_GROUP + solver->count;
    for (uint32_t i = 0; i < solver->count; i++)
        solver->now[i] = state ? state[i] : fresh(solver, WORD_SIZE);
}

// How to get a piece from a slot of its group. False if the slot has too few of its bytes.
static bool piece_from(const struct piece_of_variable *wanted, struct value piece,
                       struct value slot, struct cxx_piece *out)
{
    *out = (struct cxx_piece){PIECE_IN_SLOT, wanted->offset, wanted->size, wanted->size};
    out->addend =
        extend_from((uint64_t)piece.addend - slot.addend, min_u64(wanted->size, piece.size));
    if (piece.size >= wanted->size)
        return slot.size >= wanted->size;
    out->slot_size = piece.size;
    out->is_signed = piece.is_signed;
    return piece.width >= wanted->size && slot.size >= piece.size && out->addend == 0;
}

// The best of the slots that hold a piece: a spill slot before part of an object, the value itself
// before one that differs by a constant, and then the last, since objects come first in a frame.
static uint32_t find_slot(const struct solver *solver, const struct value *state, size_t piece,
                          struct piece_value *out)
{
    const struct cxx_type *type = solver->reading->body.type;
    struct value value = state[solver->moves->first_piece + piece];
    uint32_t best = 0;
    int best_merit = -1;
    for (size_t i = 0; i < solver->moves->cells.count; i++) {
        uint32_t holder = solver->by_address[i];
        const struct cell *cell = cell_of(solver, holder);
        struct cxx_piece found;
        if (state[holder].group != value.group || cell->origin != ORIGIN_FRAME ||
            cell->offset < CXX_HEADER_SIZE || (uint64_t)cell->offset >= type->base.size ||
            (uint64_t)cell->offset == type->index_offset ||
            !piece_from(&solver->reading->pieces.items[piece], value, state[holder], &found))
            continue;
        bool is_exposed = uses_exposed_at(&solver->reading->uses, cell->offset);
        int merit = 2 * !is_exposed + (found.addend == 0);
        if (merit < best_merit || merit == 0 || (found.addend && value.group < FIRST_GROUP))
            continue;
        found.slot = cell->offset;
        *out = (struct piece_value){found, true, is_exposed, value.doubts};
        best = holder;
        best_merit = merit;
    }
    return best;
}

// An inlined ramp shows the arguments of one caller. That a value is a constant, or equal to some
// other, may not hold for the next caller; only the slot in which it is kept does.
static void generalise(struct solver *solver)
{
    const struct moves *moves = solver->moves;
    size_t count = solver->reading->pieces.count;
    SCOPED_FREE uint32_t *slots = must_allocate(count + 1, sizeof(*slots));
    SCOPED(map_deinit) struct map takers = {0};
    for (size_t i = 0; i < count; i++) {
        struct piece_value found;
        slots[i] = find_slot(solver, solver->now, i, &found);
        if (slots[i] &&
            (found.piece.addend || (found.is_exposed && solver->now[slots[i]].group < GROUP_STACK)))
            slots[i] = 0;
        map_insert(&takers, slots[i])->number++;
    }
    memcpy(solver->spare, solver->now, solver->count * sizeof(*solver->now));
    for (uint32_t i = moves->first_piece; i < solver->count; i++)
        forget(solver, i);
    for (size_t i = 0; i < count; i++) {
        if (!slots[i] || map_find(&takers, slots[i])->number > 1)
            continue;
        struct value *piece = &solver->now[moves->first_piece + i], *slot = &solver->now[slots[i]];
        uint32_t group = slot->group;
        *piece = solver->spare[moves->first_piece + i];
        *slot = solver->spare[slots[i]];
        piece->group = slot->group = group;
    }
}

static void suspend_and_resume(struct solver *solver, const struct site *site)
{
    struct reading *reading = solver->reading;
    struct body *body = &reading->body;
    run(solver, &solver->moves->of_sites[site - body->sites.items]);
    forget_registers(solver, 0);
    let_other_code_run(solver, false);
    if (site->part == &body->ramp && solver->generalises)
        generalise(solver);
    // In a loop, a variable that is declared again must not keep its last value.
    vector_each (piece, &reading->pieces)
        if (declared_at(piece->candidate, &body->type->points[site->ordinal]) == ABSENT)
            forget(solver, solver->moves->first_piece + (piece - reading->pieces.items));
    join(solver, &solver->at_points[site->ordinal]);

    const struct flow *flow = &body->resume.flow;
    if (body->entries[site->ordinal] == NO_STEP)
        return;
    // The code that picks where to resume may load some slots ahead.
    vector_each (block, &flow->blocks) {
        const struct move_vector *moves = &solver->moves->of_blocks[0][block - flow->blocks.items];
        if (block->is_dispatch && block->first == flow->entry)
            run(solver, moves);
        else if (block->is_dispatch)
            vector_each (move, moves)
                if (move->kind <= MOVE_UNKNOWN && move->to < solver->moves->first_piece)
                    forget(solver, move->to);
    }
    flow_into(solver, flow->steps.items[body->entries[site->ordinal]].block);
}

static void visit(struct solver *solver, size_t number, uint32_t index)
{
    struct part *part = part_of(solver->reading, number);
    struct node *node = &solver->nodes[node_of(solver, part, index)];
    node->is_queued = false;
    vector_each (handler, &node->handlers) {
        start_from(solver, node->before);
        forget_registers(solver, 0);
        flow_into(solver, *handler);
    }
    vector_each (site, &node->sites) {
        start_from(solver, node->before);
        suspend_and_resume(solver, &solver->reading->body.sites.items[*site]);
    }
    start_from(solver, node->before);
    run(solver, &solver->moves->of_blocks[number][index]);
    vector_each (next, &part->flow.blocks.items[index].successors)
        if (!part->flow.blocks.items[*next].is_dispatch)
            flow_into(solver, node_of(solver, part, *next));
}

// It is not known which calls lead to a handler. So one that rejoins the other code is taken as a
// loop from there, and one that suspends first as starting where the function does.
static void attach_handlers(struct solver *solver, struct part *part, uint32_t start)
{
    struct flow *flow = &part->flow;
    vector_each (handler, &flow->blocks) {
        if (!handler->is_unreached || !handler->before || handler->predecessors.count > 0)
            continue;
        SCOPED(vector_deinit) struct index_vector pending = {0};
        uint32_t rejoined = NO_NODE;
        bool suspends = false;
        flow_begin_visit(flow);
        vector_push(&pending, handler - flow->blocks.items);
        for (size_t i = 0; i < pending.count && rejoined == NO_NODE; i++) {
            const struct block *block = &flow->blocks.items[pending.items[i]];
            suspends |= solver->nodes[node_of(solver, part, pending.items[i])].sites.count > 0;
            if (!block->is_unreached)
                rejoined = node_of(solver, part, pending.items[i]);
            vector_each (next, &block->successors)
                if (flow_visit(flow, *next))
                    vector_push(&pending, *next);
        }
        uint32_t from =
            rejoined != NO_NODE && !(suspends && solver->nodes[rejoined].sites.count == 0)
                ? rejoined
            : suspends ? start
                       : NO_NODE;
        if (from != NO_NODE)
            vector_push(&solver->nodes[from].handlers, node_of(solver, part, pending.items[0]));
    }
}

static int compare_cells(const void *left, const void *right, void *solver)
{
    const struct cell *a = cell_of(solver, *(const uint32_t *)left),
                      *b = cell_of(solver, *(const uint32_t *)right);
    return compare_u64(a->origin, b->origin) ?: (a->offset > b->offset) - (a->offset < b->offset);
}

static void prepare(struct solver *solver)
{
    struct body *body = &solver->reading->body;
    size_t cell_count = solver->moves->cells.count;
    solver->by_address = arena_allocate(&body->arena, cell_count, sizeof(uint32_t));
    solver->position = arena_allocate(&body->arena, cell_count, sizeof(uint32_t));
    for (size_t i = 0; i < cell_count; i++)
        solver->by_address[i] = solver->moves->first_cell + i;
    qsort_r(solver->by_address, cell_count, sizeof(uint32_t), compare_cells, solver);
    for (size_t i = 0; i < cell_count; i++)
        solver->position[solver->by_address[i] - solver->moves->first_cell] = i;
    vector_each (cell, &solver->moves->cells)
        if (cell->origin == ORIGIN_FRAME && uses_exposed_at(&solver->reading->uses, cell->offset))
            vector_push(&solver->exposed,
                        solver->moves->first_cell + (cell - solver->moves->cells.items));
    solver->now = arena_allocate(&body->arena, solver->count, sizeof(*solver->now));
    solver->spare = arena_allocate(&body->arena, solver->count, sizeof(*solver->spare));
    solver->nodes = arena_allocate(&body->arena, solver->node_count, sizeof(*solver->nodes));
    solver->at_points = arena_allocate(&body->arena, body->point_count, sizeof(void *));
    size_t headers = 0;
    vector_each (step, &body->ramp.flow.steps)
        headers += step_writes_frame(step) &&
                   (uint64_t)step->effect.stored.offset == body->type->resume.address;
    solver->generalises = body->ramp.scope && body->ramp.scope->parent &&
                          (headers > 1 || !catalog_has_one_maker(body->type));
    vector_each (site, &body->sites)
        if (site->ordinal < min_u64(body->point_count, body->type->point_count))
            vector_push(&solver
                             ->nodes[node_of(solver, site->part,
                                             site->part->flow.steps.items[site->last_step].block)]
                             .sites,
                        site - body->sites.items);
}

static void solve(struct solver *solver)
{
    struct body *body = &solver->reading->body;
    bool has_ramp = body->ramp.flow.steps.count > 0 && body->first_site[1] > 0;
    uint32_t first = body->entries[0] == NO_STEP
                         ? NO_NODE
                         : body->resume.flow.steps.items[body->entries[0]].block;
    uint32_t start = has_ramp ? node_of(solver, &body->ramp,
                                        body->ramp.flow.steps.items[body->ramp.flow.entry].block)
                              : first;
    if (start == NO_NODE)
        return;
    attach_handlers(solver, &body->resume, first);
    attach_handlers(solver, &body->ramp, start);
    start_from(solver, NULL);
    flow_into(solver, start);
    // Groups only ever split, so this ends.
    for (bool has_visited = true; has_visited; activity_beat()) {
        has_visited = false;
        for (size_t number = PART_COUNT_OF_BODY; number-- > 0;) {
            struct part *part = part_of(solver->reading, number);
            for (uint32_t i = 0; i < part->flow.blocks.count; i++) {
                if (solver->nodes[node_of(solver, part, i)].is_queued) {
                    visit(solver, number, i);
                    has_visited = true;
                }
            }
        }
    }
}

static struct piece_value value_at(const struct solver *solver, const struct value *state,
                                   size_t piece)
{
    const struct piece_of_variable *wanted = &solver->reading->pieces.items[piece];
    struct value value = state[solver->moves->first_piece + piece];
    struct piece_value found = {0};
    if (value.group >= GROUP_STACK)
        find_slot(solver, state, piece, &found);
    else if (value.size >= wanted->size)
        found =
            (struct piece_value){{value.group == GROUP_FRAME ? PIECE_IS_ADDRESS : PIECE_IS_CONSTANT,
                                  wanted->offset, wanted->size, .addend = value.addend},
                                 true,
                                 .doubts = value.doubts};
    return found;
}

struct equalities equalities_find(struct reading *reading, const struct moves *moves)
{
    struct body *body = &reading->body;
    size_t piece_count = reading->pieces.count;
    struct solver solver = {reading, moves, moves->first_cell + moves->cells.count,
                            .node_count =
                                body->resume.flow.blocks.count + body->ramp.flow.blocks.count};
    struct equalities found = {
        arena_allocate(&body->arena, body->point_count * piece_count, sizeof(*found.values)),
        arena_allocate(&body->arena, body->point_count, sizeof(bool))};
    if (piece_count == 0 || solver.count * solver.node_count > STATE_LIMIT)
        return found;
    prepare(&solver);
    solve(&solver);
    vector_each (site, &body->sites)
        if (site->ordinal < body->point_count)
            found.is_behind_catch[site->ordinal] |=
                flow_block_of(&site->part->flow, site->last_step)->is_unreached;
    for (size_t i = 0; i < body->point_count; i++)
        for (size_t piece = 0; solver.at_points[i] && piece < piece_count; piece++)
            found.values[i * piece_count + piece] = value_at(&solver, solver.at_points[i], piece);
    for (size_t i = 0; i < solver.node_count; i++) {
        vector_deinit(&solver.nodes[i].handlers);
        vector_deinit(&solver.nodes[i].sites);
    }
    map_deinit(&solver.groups);
    vector_deinit(&solver.exposed);
    return found;
}
