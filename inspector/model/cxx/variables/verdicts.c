// Which variables are shown at each suspend point, from where, and how surely?
#include <limits.h>

#include "model/cxx/variables/equalities.h"
#include "model/cxx/variables/occupancy.h"

struct judge {
    struct reading *reading;
    struct moves moves;
    struct equalities equalities;
    struct occupancy occupancy;
    struct map areas; // by the offset of a slot; those of the candidates' own places come first
    struct map lines_with_code; // on the way to the point
    size_t ordinal;
    const struct cxx_point *point;
};

static void follow_values(struct judge *judge)
{
    struct reading *reading = judge->reading;
    const struct cxx_type *type = reading->body.type;
    SCOPED(vector_deinit) struct range_vector objects = {0};
    for (size_t i = 0; i <= reading->count + type->point_count; i++) {
        struct cxx_slot slot = i < reading->count    ? reading->items[i].variable.slot
                               : i == reading->count ? type->promise
                                                     : type->points[i - reading->count - 1].awaiter;
        if (slot.offset && slot.type && !type_is_empty(slot.type))
            vector_push(&objects, (struct range){slot.offset, slot.offset + type_size(slot.type)});
    }
    uses_find_exposed(&reading->uses, type, &objects);
    moves_read(reading, &judge->moves);
    judge->equalities = equalities_find(reading, &judge->moves);
    arguments_find(reading, &judge->equalities);
}

static void read_occupancy(struct judge *judge)
{
    struct reading *reading = judge->reading;
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct frame_area);
    } areas = {0};
    bool may_share = !reading->body.type->compiler->keeps_all_variables;
    vector_each (candidate, reading) {
        uint64_t offset = candidate->variable.slot.offset;
        vector_push(&areas,
                    (struct frame_area){{offset, offset ? offset + max_u64(candidate->size, 1) : 0},
                                        may_share ? candidate->variable.declared.line : 0});
    }
    for (size_t i = 0;
         judge->equalities.values && i < reading->body.point_count * reading->pieces.count; i++) {
        const struct cxx_piece *piece = &judge->equalities.values[i].piece;
        struct map_entry *area = piece->slot ? map_insert(&judge->areas, piece->slot) : NULL;
        if (area && !area->number) {
            area->number = areas.count;
            vector_push(&areas, (struct frame_area){{piece->slot, piece->slot + piece->slot_size}});
        }
    }
    judge->occupancy = occupancy_read(&reading->body, areas.items, areas.count,
                                      &(struct occupancy_event_vector){0});
}

static bool is_needed(const struct judge *judge, size_t area)
{
    return occupancy_bit(&judge->occupancy, judge->occupancy.needed, judge->ordinal, area);
}

static bool is_written(const struct judge *judge, size_t area)
{
    return occupancy_bit(&judge->occupancy, judge->occupancy.written, judge->ordinal, area);
}

static bool is_on_the_way(const struct judge *judge, const struct source_change *change)
{
    return judge->point->kind != CXX_POINT_INITIAL &&
           change->loop_line <= judge->point->base.place.line;
}

// The optimiser may keep a member apart from its object during a loop, or drop a store.
static bool may_be_out_of_date(const struct judge *judge, const struct candidate *candidate)
{
    vector_each (change, &candidate->source.changes) {
        bool is_stored = !change->is_assignment || !is_on_the_way(judge, change);
        uses_each(use, &judge->reading->uses, candidate->variable.slot.offset, candidate->size)
            is_stored |=
            use->kind != USE_READ && source_change_has_line(change, use->position.line);
        if (!is_stored)
            return true;
    }
    return false;
}

// If so, GCC declares it in the point's block, which leaves no doubt of the scope.
static bool has_own_awaiter(const struct judge *judge)
{
    vector_each (candidate, judge->reading)
        if (candidate->variable.slot.offset == judge->point->awaiter.offset)
            return false;
    return judge->point->awaiter.offset != 0;
}

// Returns false if the variable has no value yet.
static bool judge_own_place(const struct judge *judge, const struct candidate *candidate,
                            enum presence presence, struct cxx_variable *variable)
{
    struct body *body = &judge->reading->body;
    size_t area = candidate - judge->reading->items;
    variable->is_spent = !is_needed(judge, area);
    if (may_be_out_of_date(judge, candidate))
        variable->reason = REASON(UNCONFIRMED, "the source assigns to it on the way here, but the "
                                               "code of that line does not store to it");
    bool is_made = is_written(judge, area);
    if (is_argument(candidate) ||
        (is_made && !occupancy_is_unreached(&judge->occupancy, judge->ordinal)))
        return true;
    // The program's own functions that never return leave false paths in the flow, which pass by
    // initialisers. And a statement that spans lines may be marked on a later one than its
    // variable's.
    bool is_sure = presence == PRESENT &&
                   (judge->point->has_statement ? has_own_awaiter(judge)
                                                : !body->type->compiler->keeps_all_variables);
    if (variable->is_spent && !body->type->compiler->keeps_all_variables)
        return false;
    if (variable->is_spent)
        variable->reason = REASON(
            UNCONFIRMED, "not every path here was seen to initialise it, and it is not read again");
    return is_made || (is_sure && part_first_touch(&body->resume, variable->slot,
                                                   variable->declared.line) != NO_STEP);
}

static bool dwarf_has_change(const struct judge *judge, const struct candidate *candidate,
                             const struct source_change *change)
{
    for (size_t i = 0; i < candidate->piece_count; i++)
        for (int line = change->line; line <= change->last_line; line++)
            if (map_find(&judge->moves.changes, change_key(candidate->first_piece + i, line)))
                return true;
    return false;
}

// The optimiser may move `n += 89` past a suspension. The code then does arithmetic on the slot, if
// only in an address. The line of the assignment often has no code before the point.
static bool may_be_put_off(const struct judge *judge, const struct candidate *candidate,
                           const struct cxx_piece *piece)
{
    const struct type *type = type_unalias(candidate->variable.slot.type);
    bool is_counted = type->kind == TYPE_INTEGER ||
                      (type->kind == TYPE_POINTER && !type_is_object(type_target(type)));
    bool is_calculated = map_find(&judge->reading->uses.calculated, piece->slot);
    if (piece->kind != PIECE_IN_SLOT || (!is_counted && !is_calculated))
        return false;
    if (judge->point->base.is_line_inferred || piece->addend || (is_counted && is_calculated))
        return true;
    // The line after the function's name may hold just its brace.
    for (int line = candidate->variable.declared.line + 1 + is_argument(candidate);
         line < judge->point->base.place.line; line++)
        if (!map_find(&judge->lines_with_code, line))
            return true;
    return false;
}

static bool starts_as_constant(const struct candidate *candidate)
{
    for (size_t i = 0; i < PART_COUNT_OF_BODY && !type_is_object(candidate->variable.slot.type);
         i++)
        vector_each (formula, &candidate->formulas[i])
            if (formula->base == FROM_ZERO && !(is_argument(candidate) && i > 0))
                return true;
    return false;
}

// Why a value that DWARF once gave a variable may be an old one; NULL if it cannot be. The
// optimiser may drop an assignment or put it off, and DWARF need not show either.
static const struct reason *find_doubt(const struct judge *judge, const struct candidate *candidate,
                                       const struct piece_value *value, bool is_current)
{
    if (value->doubts & DOUBT_SUSPECT)
        return REASON(UNCONFIRMED, "the debug info gives it by way of a sum that the optimiser may "
                                   "have regrouped or moved");
    if (candidate->is_fixed || judge->point->kind == CXX_POINT_INITIAL)
        return NULL;

    if (!candidate->source.is_found) {
        if (!is_current || value->doubts)
            return REASON(UNCONFIRMED, "the code does not use this value again, and without the "
                                       "source an assignment that was dropped cannot be seen");
        if (starts_as_constant(candidate))
            return REASON(
                UNCONFIRMED,
                "it may be a loop's counter, which the optimiser may have replaced with another");
        return may_be_put_off(judge, candidate, &value->piece)
                   ? REASON(UNCONFIRMED, "without the source, an assignment that the optimiser has "
                                         "put off cannot be ruled out")
                   : NULL;
    }
    vector_each (change, &candidate->source.changes) {
        if (change->is_assignment && !is_on_the_way(judge, change) && value->piece.addend &&
            value->piece.kind == PIECE_IN_SLOT)
            return REASON(
                UNCONFIRMED,
                "the debug info gives it as a sum, which may be that of a later assignment");
        // Where the line is a guess, so is which changes come before it.
        if (!is_on_the_way(judge, change) &&
            !(change->is_assignment && is_argument(candidate) &&
              (value->piece.kind == PIECE_IS_CONSTANT || judge->point->base.is_line_inferred)))
            continue;
        if (!is_current || value->doubts || judge->equalities.is_behind_catch[judge->ordinal])
            return REASON(UNCONFIRMED, "the source may change it on the way here, and the code "
                                       "does not use this value again");
        if (change->is_assignment && !dwarf_has_change(judge, candidate, change))
            return REASON(UNCONFIRMED, "the source assigns to it on the way here, and the debug "
                                       "info shows no new value on that line");
    }
    return NULL;
}

// Without the source, a number is known to change if DWARF has it both as a constant and not.
static bool is_changed(const struct judge *judge, const struct candidate *candidate,
                       const struct piece_value *value)
{
    vector_each (change, &candidate->source.changes)
        if (change->is_assignment && is_on_the_way(judge, change))
            return true;
    if (candidate->source.is_found || judge->point->kind == CXX_POINT_INITIAL)
        return false;
    bool is_computed = is_argument(candidate);
    vector_each (formula, &candidate->formulas[0])
        is_computed |= formula->base != FROM_ZERO;
    return value->doubts || (is_computed && starts_as_constant(candidate));
}

static void judge_pieces(const struct judge *judge, const struct candidate *candidate,
                         struct cxx_variable *variable)
{
    struct cxx_piece *pieces = arena_allocate(cxx_arena(judge->reading->body.type),
                                              candidate->piece_count, sizeof(*pieces));
    const struct piece_value *values =
        equalities_of(&judge->equalities, judge->reading, candidate, judge->ordinal);
    const struct reason *doubt = NULL;
    bool is_described = candidate->formulas[0].count + candidate->formulas[1].count > 0,
         has_slot = false;
    variable->reason = is_described
                           ? REASON(CODE, "no slot of the frame holds its value on every path "
                                          "here; Clang keeps only what is used after a suspension")
                           : REASON(RECORD, "the debug info gives it no location, and no object in "
                                            "the frame is used as it would be");
    variable->pieces = pieces;
    variable->is_spent = true;
    for (const struct piece_value *value = values; value < values + candidate->piece_count;
         value++) {
        bool is_in_slot = value->piece.kind == PIECE_IN_SLOT;
        // DWARF may name a slot that is filled only on the way to other points.
        if (!value->is_known ||
            (is_in_slot && !value->is_exposed && !is_argument(candidate) &&
             !is_written(judge, map_find(&judge->areas, value->piece.slot)->number)))
            continue;
        bool is_current =
            is_in_slot && is_needed(judge, map_find(&judge->areas, value->piece.slot)->number);
        if ((!is_current || value->doubts & DOUBT_ENDED) && !candidate->is_fixed &&
            is_changed(judge, candidate, value)) {
            variable->reason = REASON(
                CODE, "it is assigned to on the way here, and the frame has at most an old value");
            continue;
        }
        doubt = doubt ?: find_doubt(judge, candidate, value, is_current);
        if (value->is_exposed || value->doubts & DOUBT_EXPOSED)
            doubt = REASON(
                UNCONFIRMED,
                "the frame has only a copy inside another object, which may have changed since");
        if (value->piece.kind == PIECE_IS_ADDRESS &&
            !type_has_at(variable->slot.type, value->piece.offset, NULL))
            doubt = REASON(UNCONFIRMED, "the debug info gives it an address, but it is no pointer");
        if (value->is_guessed)
            doubt = REASON(UNCONFIRMED, "the debug info has lost several arguments, which are told "
                                        "apart only by their order");
        variable->is_spent &= is_in_slot && !is_current;
        has_slot |= is_in_slot;
        pieces[variable->piece_count++] = value->piece;
    }
    if (variable->piece_count == 0) {
        variable->is_spent = false;
        return;
    }
    variable->reason =
        doubt
            ?: has_slot
               ? REASON(CODE, "the code saves there the value that the debug info gives it")
               : REASON(RECORD, "the debug info gives its value");
    // Others can follow a pointer or walk an object only if it lies whole in the frame.
    bool is_whole =
        variable->piece_count == candidate->piece_count &&
        pieces[variable->piece_count - 1].offset + pieces[variable->piece_count - 1].size ==
            candidate->size;
    for (const struct cxx_piece *piece = pieces; is_whole && piece < pieces + variable->piece_count;
         piece++)
        is_whole = piece->kind == PIECE_IN_SLOT && !piece->addend &&
                   piece->slot_size == piece->size && piece->slot - piece->offset == pieces->slot;
    if (is_whole) {
        variable->slot.offset = pieces->slot;
        variable->piece_count = 0;
    }
}

// Returns false if the variable is not to be listed at the point.
static bool judge_variable(const struct judge *judge, const struct candidate *candidate,
                           struct cxx_variable *variable)
{
    const struct cxx_point *point = judge->point;
    bool is_optimised = !judge->reading->body.type->compiler->keeps_all_variables;
    enum presence presence = declared_at(candidate, point);
    if (presence == ABSENT)
        return false;
    if (type_is_empty(variable->slot.type)) {
        variable->reason = REASON(RECORD, "its type has no data");
        return presence == PRESENT || variable->declared.line < point->base.place.line;
    }
    if (!variable->slot.offset && is_optimised) {
        judge_pieces(judge, candidate, variable);
    } else if (!variable->slot.offset) {
        variable->reason = REASON(RECORD, "the debug info gives it no place in the frame");
    } else if (!judge_own_place(judge, candidate, presence, variable)) {
        variable->slot.offset = 0;
        variable->reason = REASON(CODE, "on some path here it has not been given a value");
    }
    if (!cxx_variable_is_known(variable))
        return presence == PRESENT;
    if (is_optimised && !is_argument(candidate) && point->base.is_line_inferred)
        variable->reason = REASON(UNCONFIRMED, "what is in scope is no surer than the line");
    if (presence != PRESENT && !candidate->variable.slot.offset &&
        variable->declared.line >= point->base.place.line)
        variable->reason = REASON(
            UNCONFIRMED, "it is declared on the line of the await, so it may have no value yet");
    return true;
}

// Arguments first and then locals, each as they are declared.
static void insert_in_order(struct cxx_variable *variables, size_t count,
                            struct cxx_variable variable)
{
    size_t at = count;
    for (; at > 0; at--) {
        const struct cxx_variable *before = &variables[at - 1];
        if (before->role == VARIABLE_ARGUMENT ||
            (variable.role == VARIABLE_LOCAL &&
             position_compare(position_of(before->declared), position_of(variable.declared)) <= 0))
            break;
        variables[at] = *before;
    }
    variables[at] = variable;
}

static bool note_line(void *lines, struct part *part, uint32_t step)
{
    const struct instruction *instruction = &part->flow.steps.items[step].instruction;
    if (instruction->writes_memory || instruction->operation == OP_CALL ||
        instruction->operation == OP_BRANCH)
        map_add(lines, part->annotations[step].place.line);
    return true;
}

// Back as far as the last resumption; earlier lines count as having no code.
static void find_lines_before(struct judge *judge)
{
    body_each_site(site, &judge->reading->body, judge->ordinal)
        part_walk(site->part, site->last_step, WALK_BACKWARDS, note_line, &judge->lines_with_code);
}

static void read_point(struct judge *judge, size_t ordinal)
{
    struct cxx_type *type = judge->reading->body.type;
    struct cxx_point *point = &type->points[ordinal];
    judge->ordinal = ordinal;
    judge->point = point;
    map_deinit(&judge->lines_with_code);
    judge->lines_with_code = (struct map){0};
    if (!judge->reading->words && judge->reading->pieces.count > 0)
        find_lines_before(judge);
    SCOPED_FREE struct cxx_variable *variables =
        must_allocate(judge->reading->count + 1, sizeof(*variables));
    vector_each (candidate, judge->reading) {
        struct cxx_variable variable = candidate->variable;
        if (judge_variable(judge, candidate, &variable))
            insert_in_order(variables, point->variable_count++, variable);
    }
    point->variables =
        arena_copy(cxx_arena(type), variables, point->variable_count + 1, sizeof(*variables));
}

// For a frame that is at no point: a value counts if one spill slot has it wherever any does.
static struct cxx_variable place_anywhere(const struct judge *judge,
                                          const struct candidate *candidate)
{
    struct cxx_variable variable = candidate->variable;
    if (variable.slot.offset)
        return variable;
    struct cxx_variable lost = variable;
    lost.reason =
        REASON(CODE, "it has no one place in the frame, and the frame is at no suspend point");
    // What was saved at the last suspension may be old by now.
    vector_each (change, &candidate->source.changes)
        if (change->is_assignment)
            return lost;
    for (size_t i = 0; candidate->piece_count == 1 && i < judge->reading->body.point_count; i++) {
        const struct piece_value *value =
            equalities_of(&judge->equalities, judge->reading, candidate, i);
        uint64_t slot = value->piece.slot;
        if (!slot || value->is_exposed || value->doubts & DOUBT_EXPOSED || value->piece.addend ||
            value->piece.slot_size != candidate->size)
            continue;
        if (variable.slot.offset && variable.slot.offset != slot)
            return lost;
        variable.slot.offset = slot;
        variable.reason =
            candidate->is_fixed && is_argument(candidate) && !value->is_guessed
                ? REASON(CODE, "the code saves it there, and it never changes")
                : REASON(UNCONFIRMED, "this is the value that was saved at the last suspension");
    }
    return variable.slot.offset ? variable : lost;
}

void cxx_read_variables(struct cxx_type *type)
{
    if (type->has_variables || !type->function)
        return;
    type->has_variables = true;
    struct reading reading = {0};
    struct judge judge = {&reading};
    body_read(&reading.body, type);
    declared_collect(&reading);
    vector_reserve(&reading.uses, 1);
    if (!type->compiler->keeps_all_variables)
        uses_read(&reading.body, &reading.uses);
    places_find(&reading);
    if (!type->compiler->keeps_all_variables) {
        objects_find(&reading);
        follow_values(&judge);
    }
    read_occupancy(&judge);
    for (size_t i = 0; i < type->point_count && i < reading.body.point_count; i++)
        read_point(&judge, i);

    struct cxx_variable *all = arena_allocate(cxx_arena(type), reading.count + 1, sizeof(*all));
    type->variables = all;
    vector_each (candidate, &reading) {
        insert_in_order(all, type->variable_count++, place_anywhere(&judge, candidate));
        for (size_t i = 0; i < PART_COUNT_OF_BODY; i++)
            vector_deinit(&candidate->formulas[i]);
        vector_deinit(&candidate->source.changes);
    }
    moves_deinit(&judge.moves, &reading);
    map_deinit(&judge.areas);
    map_deinit(&judge.lines_with_code);
    source_words_destroy(reading.words);
    uses_deinit(&reading.uses);
    vector_deinit(&reading.pieces);
    free(reading.items);
    body_deinit(&reading.body);
}
