// What does DWARF state of the variables that are mere values, as moves? "From here on, n is in
// rbx" is a move from rbx to n.
#include "model/cxx/variables/misnaming.h"
#include "model/cxx/variables/moves.h"

enum {
    SPLIT_LIMIT = 128, // bytes of a variable that are followed; the optimiser splits no larger one
};

struct stating {
    struct reading *reading;
    struct moves *moves;
    struct part *part;
    size_t piece;
    struct statement_vector *out;
    struct map cells_at_ends; // by step: the cell that DWARF has the piece in just after it
    struct map resumptions;   // by cell: at how many DWARF names it; see is_out_of_place()
    struct map starts;        // the steps at which a formula for the piece starts
};

static void split_variable(struct reading *reading, struct candidate *candidate)
{
    uint64_t size = min_u64(candidate->size, SPLIT_LIMIT);
    bool is_edge[SPLIT_LIMIT + 1] = {0};
    for (size_t i = 0; i < PART_COUNT_OF_BODY; i++) {
        vector_each (formula, &candidate->formulas[i]) {
            is_edge[min_u64(formula->offset, size)] = true;
            is_edge[min_u64(formula->offset + formula->size, size)] = true;
        }
    }
    candidate->first_piece = reading->pieces.count;
    for (uint32_t start = 0, end = 1; end <= size; end++) {
        if (is_edge[end] || end == size || end - start == WORD_SIZE) {
            vector_push(&reading->pieces,
                        (struct piece_of_variable){candidate, start, end - start});
            candidate->piece_count++;
            start = end;
        }
    }
}

void statements_split_variables(struct reading *reading)
{
    vector_each (candidate, reading)
        if (!candidate->variable.slot.offset)
            split_variable(reading, candidate);
}

// Clang writes "the pointer is frame + 32" just as "the pointer lies at frame + 32".
static bool points_into_frame(const struct reading *reading, const struct piece_of_variable *piece,
                              uint64_t offset)
{
    const struct type *type = piece->candidate->variable.slot.type;
    if (piece->size != WORD_SIZE || !type_has_at(type, piece->offset, NULL))
        return false;
    const struct type *pointee = type_is_pointer(type) ? type_target(type_unalias(type)) : NULL;
    bool has_pointer = false, has_pointee = false, is_accessed = false;
    vector_each (other, reading) {
        struct cxx_slot slot = other->variable.slot;
        if (!slot.offset || offset - slot.offset >= other->size ||
            !declared_together(other, piece->candidate))
            continue;
        has_pointer |= type_has_at(slot.type, offset - slot.offset, NULL);
        has_pointee |= pointee && type_has_at(slot.type, offset - slot.offset, pointee);
    }
    uses_each(use, &reading->uses, CXX_HEADER_SIZE, offset + 1 - CXX_HEADER_SIZE)
    {
        is_accessed |= use->offset == offset && use->size >= WORD_SIZE;
        if (use->type && offset - use->offset < type_size(use->type)) {
            has_pointer |= type_has_at(use->type, offset - use->offset, NULL);
            has_pointee |= pointee && type_has_at(use->type, offset - use->offset, pointee);
        }
    }
    if (has_pointee || has_pointer)
        return has_pointee;
    return !is_accessed || uses_take_address(&reading->uses, offset, 1);
}

// Clang also leaves DW_OP_stack_value out of "the value is this register plus 8". If the code
// reads no such address, that is what was meant.
static bool is_read(const struct flow *flow, struct term place)
{
    vector_each (step, &flow->steps)
        if (step->instruction.reads_memory && term_equals(step->effect.place, place))
            return true;
    return false;
}

static bool is_read_behind(const struct flow *flow, uint64_t slot, int64_t offset)
{
    vector_each (step, &flow->steps)
        if (step->instruction.reads_memory && step->effect.place.offset == offset &&
            flow_loaded_from(flow, (struct term){step->effect.place.origin}) == slot)
            return true;
    return false;
}

static struct move copy_of_cell(struct stating *stating, const struct part *part, struct term place,
                                int64_t addend)
{
    return (struct move){MOVE_COPY,
                         .from = moves_cell(stating->moves, stating->reading, part, place),
                         .addend = addend};
}

static struct move move_for(struct stating *stating, struct formula formula, uint32_t step)
{
    const struct piece_of_variable *piece = &stating->reading->pieces.items[stating->piece];
    struct flow *flow = &stating->part->flow;
    struct machine machine = flow_machine_at(flow, step);
    struct term base = term_in_new_frame(flow_new_frame(flow, flow_block_of(flow, step)),
                                         formula_resolve(&formula, flow, &machine));
    uint64_t skipped = piece->offset - formula.offset;
    const struct type *type = piece->candidate->variable.slot.type;
    const struct move unknown = {MOVE_DOUBT};
    if (formula.is_too_complex || base.is_indexed || formula.load_count > 1)
        return unknown;
    // A register that is named too soon may also still hold the suspend index.
    uint64_t loaded_from = flow_loaded_from(flow, base);
    if ((loaded_from && loaded_from == stating->reading->body.type->index_offset) ||
        (formula.base == FROM_REGISTER && !formula.is_address && formula.load_count == 0 &&
         !is_argument(piece->candidate) &&
         is_named_too_soon(stating->part, step, formula.register_number)))
        return unknown;
    if (formula.load_count == 1) {
        struct term slot = term_plus(base, formula.loads[0]);
        bool is_value = !formula.is_address || (formula.addend && formula.size <= WORD_SIZE);
        if (is_value && formula.is_address &&
            (!term_is_frame(slot) || uses_exposed_at(&stating->reading->uses, slot.offset) ||
             is_read_behind(flow, slot.offset, formula.addend)))
            is_value = false;
        // Clang makes up "this slot plus 1" as it splits the function, and often has the wrong slot
        // or moment. A variable that changes is soon described again.
        if (is_value && formula.addend && !piece->candidate->is_fixed)
            return unknown;
        if (is_value && skipped == 0 && slot.origin != ORIGIN_UNSET) {
            struct move move = copy_of_cell(stating, stating->part, slot, formula.addend);
            move.is_suspect = formula.addend && (formula.is_address || !type_is_pointer(type));
            return move;
        }
        if (!formula.is_address || !term_is_frame(slot))
            return unknown;
        return copy_of_cell(stating, NULL,
                            (struct term){slot.offset, .offset = formula.addend + skipped}, 0);
    }

    struct term place = term_plus(base, formula.addend);
    bool is_value = !formula.is_address;
    if (!is_value && skipped == 0 && formula.size <= WORD_SIZE) {
        if (term_is_frame(place))
            is_value =
                place.offset >= 0 && points_into_frame(stating->reading, piece, place.offset);
        else if (place.origin >= ORIGIN_ENTRY)
            is_value = formula.addend != 0 && !type_is_object(type) && !is_read(flow, place);
    }
    if (!is_value)
        return place.origin == ORIGIN_UNSET
                   ? unknown
                   : copy_of_cell(stating, stating->part, term_plus(place, skipped), 0);
    if (term_is_constant(place))
        return (struct move){MOVE_CONSTANT, .addend = skipped < WORD_SIZE
                                                          ? (uint64_t)place.offset >> 8 * skipped
                                                          : 0};
    if (moves_fixed(place).kind != MOVE_UNKNOWN && skipped == 0)
        return moves_fixed(place);
    uint32_t from = formula.base == FROM_REGISTER && skipped % WORD_SIZE == 0
                        ? moves_register(formula.register_number, skipped / WORD_SIZE)
                        : UINT32_MAX;
    return from == UINT32_MAX
               ? unknown
               : (struct move){MOVE_COPY,
                               .is_suspect = may_be_regrouped(stating->part, base, step) ||
                                             (from < architecture.general_count &&
                                              is_named_halfway(stating->part, step, from)),
                               .from = from, .addend = formula.addend};
}

static void state(struct stating *stating, uint32_t step, struct move move)
{
    move.to = stating->moves->first_piece + stating->piece;
    move.size = move.width = stating->reading->pieces.items[stating->piece].size;
    if (!flow_block_of(&stating->part->flow, step)->is_dispatch)
        vector_push(stating->out, (struct statement){step, stating->out->count, move});
}

// The slot of the frame that a move copies, or 0.
static int64_t slot_copied_by(const struct stating *stating, struct move move)
{
    if (move.kind != MOVE_COPY || move.from < stating->moves->first_cell)
        return 0;
    const struct cell *cell = &stating->moves->cells.items[move.from - stating->moves->first_cell];
    return cell->origin == ORIGIN_FRAME ? cell->offset : 0;
}

static bool names_reused_slot(const struct stating *stating, uint32_t step, struct move move)
{
    int64_t slot = slot_copied_by(stating, move);
    return uses_exposed_at(&stating->reading->uses, slot) &&
           is_named_too_late(stating->part, step, slot);
}

// DWARF goes on naming a cell after the code has stored something else there.
static bool only_repeats(const struct stating *stating, uint32_t step, struct move move)
{
    const struct flow *flow = &stating->part->flow;
    const struct block *block = flow_block_of(flow, step);
    if (move.kind != MOVE_COPY || move.from < stating->moves->first_cell)
        return false;
    for (size_t i = 0; i < (step == block->first ? block->predecessors.count : 1); i++) {
        uint32_t before = step == block->first
                              ? flow->blocks.items[block->predecessors.items[i]].end - 1
                              : step - 1;
        const struct map_entry *cell = map_find(&stating->cells_at_ends, before);
        if (cell && cell->number == hash_mix(move.from, move.addend))
            return true;
    }
    return false;
}

static void note_resumption(struct stating *stating, uint32_t step, struct move move)
{
    const struct cxx_type *type = stating->reading->body.type;
    const struct candidate *candidate = stating->reading->pieces.items[stating->piece].candidate;
    size_t resumes = stating->part->annotations[step].resumes;
    if (!resumes || resumes > type->point_count || move.kind > MOVE_CONSTANT)
        return;
    const struct cxx_point *point = &type->points[resumes - 1];
    bool may_give_value = point->kind != CXX_POINT_INITIAL &&
                          point->base.place.line >= candidate->variable.declared.line;
    map_insert(&stating->resumptions, hash_mix(move.from, move.addend))->number +=
        may_give_value ? 1 : 2;
}

// Whether a step resumes the one await in the initialiser of a variable that never changes.
static bool resumes_initialiser(const struct stating *stating, uint32_t step)
{
    const struct cxx_type *type = stating->reading->body.type;
    const struct candidate *candidate = stating->reading->pieces.items[stating->piece].candidate;
    size_t resumes = stating->part->annotations[step].resumes;
    if (!resumes || resumes > type->point_count || !candidate->is_fixed || is_argument(candidate) ||
        !candidate->source.initialised.line)
        return false;
    for (size_t i = 0; i < type->point_count; i++) {
        const struct suspend_point *point = &type->points[i].base;
        bool is_inside = point->place.line >= candidate->variable.declared.line &&
                         point->place.line <= candidate->source.initialised.line;
        if (is_inside != (i == resumes - 1) || (is_inside && point->is_line_inferred))
            return false;
    }
    return true;
}

// Newer Clangs move a statement such as "i is this slot plus 1" to the top of the function, from
// where it spreads to every resumption. A true one starts at most at that of the await which gives
// the value. It still holds everywhere if it is about a spill slot and a constant variable.
static bool is_out_of_place(const struct stating *stating, struct move move)
{
    const struct map_entry *resumptions =
        map_find(&stating->resumptions, hash_mix(move.from, move.addend));
    bool is_fixed = stating->reading->pieces.items[stating->piece].candidate->is_fixed;
    if (!resumptions || resumptions->number < 2)
        return false;
    if (move.kind != MOVE_COPY || move.from < stating->moves->first_cell)
        return move.kind == MOVE_CONSTANT && !is_fixed && stating->reading->words;
    int64_t slot = slot_copied_by(stating, move);
    return !is_fixed || !slot || uses_exposed_at(&stating->reading->uses, slot);
}

// A range also ends when its register is put to another use, and at the end of a block.
static bool ends_by_itself(const struct stating *stating, const struct formula *formula,
                           uint32_t end)
{
    const struct flow *flow = &stating->part->flow;
    if (!formula->is_from_list || end >= flow->steps.count || flow->steps.items[end].starts_block ||
        map_find(&stating->starts, end))
        return false;
    const struct instruction *last =
        &flow->steps.items[flow_step_at(flow, formula->code.end - 1)].instruction;
    uint32_t clobbers = 0;
    for (const struct step *step = &flow->steps.items[end - 1];
         step >= flow->steps.items && step->instruction.address == last->address; step--)
        clobbers |= step->instruction.clobbers;
    return last->operation != OP_CALL && !last->target.vector &&
           !(last->writes_memory && (formula->is_address || formula->load_count)) &&
           !(formula->base == FROM_REGISTER && clobbers & register_bit(formula->register_number));
}

// The instruction that set a register tells on which line its value was computed. A reload computes
// nothing, and may have any line.
static void note_change(struct stating *stating, uint32_t step, unsigned number)
{
    const struct flow *flow = &stating->part->flow;
    for (uint32_t i = step; i-- > flow_block_of(flow, step)->first;) {
        const struct instruction *instruction = &flow->steps.items[i].instruction;
        if (instruction->clobbers & register_bit(number) ||
            (instruction->operation == OP_CALL && number == architecture.result)) {
            struct term place = flow->steps.items[i].effect.place;
            if (instruction->operation != OP_MOVE || !instruction->reads_memory ||
                !term_is_frame(place) || uses_exposed_at(&stating->reading->uses, place.offset))
                map_add(&stating->moves->changes,
                        change_key(stating->piece, stating->part->annotations[i].place.line));
            return;
        }
    }
}

// DWARF may name a slot before the line that declares the variable has stored to it. What was there
// until then is not the variable's value.
static void forget_at_first_store(struct stating *stating, struct move move, struct range steps)
{
    const struct candidate *candidate = stating->reading->pieces.items[stating->piece].candidate;
    int64_t slot = is_argument(candidate) ? 0 : slot_copied_by(stating, move);
    const struct flow *flow = &stating->part->flow;
    for (uint32_t i = steps.start; slot && i < steps.end; i++)
        if (step_writes_frame(&flow->steps.items[i]) &&
            flow->steps.items[i].effect.place.offset == slot &&
            stating->part->annotations[i].place.line == candidate->variable.declared.line)
            state(stating, i, (struct move){MOVE_UNKNOWN});
}

// The first pass only notes what holds where, for the second to compare.
static void read_formula(struct stating *stating, const struct formula *formula, bool is_first_pass)
{
    const struct flow *flow = &stating->part->flow;
    uint32_t first = flow_step_at(flow, formula->code.start),
             last = flow_step_at(flow, formula->code.end - 1);
    if (first == NO_STEP || last == NO_STEP)
        return;
    while (last + 1 < flow->steps.count &&
           flow->steps.items[last + 1].instruction.address < formula->code.end)
        last++;
    map_add(&stating->starts, first);
    for (uint32_t step = first; formula->base != FROM_ENTRY_VALUE && step <= last;
         step = flow_block_of(flow, step)->end) {
        struct move move = move_for(stating, *formula, step);
        if (is_first_pass) {
            note_resumption(stating, step, move);
            map_insert(&stating->cells_at_ends, min_u64(last, flow_block_of(flow, step)->end - 1))
                ->number = hash_mix(move.from, move.addend);
        } else if (!only_repeats(stating, step, move) && !names_reused_slot(stating, step, move) &&
                   (!is_out_of_place(stating, move) || resumes_initialiser(stating, step))) {
            state(stating, step, move);
            forget_at_first_store(
                stating, move,
                (struct range){step, min_u64(last + 1, flow_block_of(flow, step)->end)});
            if (move.kind == MOVE_COPY && move.from < architecture.general_count)
                note_change(stating, step, move.from);
        }
    }
    if (!is_first_pass && ends_by_itself(stating, formula, last + 1))
        state(stating, last + 1, (struct move){MOVE_DOUBT});
}

static int compare_statements(const void *left, const void *right)
{
    const struct statement *a = left, *b = right;
    return compare_u64(a->step, b->step) ?: compare_u64(a->order, b->order);
}

void statements_read(struct reading *reading, size_t part, struct moves *moves,
                     struct statement_vector *out)
{
    vector_each (piece, &reading->pieces) {
        struct stating stating = {reading, moves, part_of(reading, part),
                                  piece - reading->pieces.items, out};
        for (int is_first_pass = 1; is_first_pass >= 0; is_first_pass--)
            vector_each (formula, &piece->candidate->formulas[part])
                if (piece->offset - formula->offset < formula->size)
                    read_formula(&stating, formula, is_first_pass);
        map_deinit(&stating.cells_at_ends);
        map_deinit(&stating.starts);
        map_deinit(&stating.resumptions);
    }
    vector_sort(out, compare_statements);
}
