// Where does a variable lie that Clang keeps whole in the frame, if DWARF does not say? Among the
// addresses that the code takes, it is the one that is used as that variable would be: as its type,
// from the line that declares it on, and with room for just its size.
#include <limits.h>

#include "base/names.h"
#include "model/cxx/variables/candidates.h"

enum {
    // The frame is packed: less padding than this follows any object that is not over-aligned.
    PADDING_LIMIT = 16,
    // Few objects are this large, so an untouched stretch of just that size identifies one.
    TELLING_SIZE = 64,
};

// What the code does at an offset, as it bears on one variable.
struct fit {
    uint64_t offset;
    bool has_type, has_element_type, fills_gap;
    bool is_made; // on the line that declares it
    bool is_used_later;
    bool has_parts; // words inside it are accessed, or addresses inside it are taken
    bool is_named;  // on a line that uses the address, the source hands on the variable
    int first_line;
    bool is_destroyed;
    uint32_t first_step; // in the ramp
};

static bool names_class(const char *name, const struct type *type)
{
    SCOPED(text_deinit) struct text a = {0}, b = {0};
    name_drop_arguments(name, &a);
    name_drop_arguments(type_spelling(type_unalias(type)), &b);
    return same_string(a.chars, b.chars);
}

// Whether the next thing in the frame starts just past the variable's end.
static bool fills_gap(const struct reading *reading, uint64_t offset, uint64_t size)
{
    const struct frame_uses *uses = &reading->uses;
    uses_each(inner, uses, offset + 1,
              size - 1) if (size > 0 && inner->kind == USE_READ && inner->size == WORD_SIZE &&
                            uses_look_spilled(uses, inner->offset)) return false;
    const struct frame_use *next = uses_from(uses, offset + size);
    uint64_t start =
        next < uses->items + uses->count ? next->offset : reading->body.type->base.size;
    return size > 0 && start - (offset + size) < min_u64(size, PADDING_LIMIT);
}

// As the temporary is in `path p = resolve(path(name))`.
static bool is_source_of_another(const struct reading *reading, const struct frame_use *use)
{
    vector_each (other, &reading->uses)
        if (other->kind == USE_CONSTRUCT && other->part == use->part && other->step == use->step &&
            other->offset != use->offset && other->type && same_type(other->type, use->type))
            return true;
    return false;
}

// False if a use rules the variable out.
static bool add_use(const struct reading *reading, const struct candidate *candidate,
                    const struct frame_use *use, struct fit *fit)
{
    const struct type *type = type_unalias(candidate->variable.slot.type);
    struct position declared = {candidate->variable.declared.line},
                    initialised = {declared.line, INT_MAX};
    if (candidate->source.initialised.line) {
        declared.column = use->position.column ? candidate->source.declared.column : 0;
        initialised = candidate->source.initialised;
    }
    bool is_in_scope = is_argument(candidate) ||
                       (use->position.line && position_compare(use->position, declared) >= 0 &&
                        declared_around(candidate, use->block));
    bool is_whole = use->offset == fit->offset &&
                    (use->type ? same_type(use->type, type)
                               : use->class_name && names_class(use->class_name, type));
    fit->has_parts |=
        use->offset != fit->offset && (use->kind >= USE_COMPUTE || use->size >= WORD_SIZE);
    // Code without a line, and the destroy function, may belong to any object that has the place.
    if (!is_in_scope) {
        fit->has_type |= is_whole && (!use->position.line || use->kind == USE_DESTROY);
        return true;
    }
    bool is_later = position_compare(use->position, initialised) > 0;
    bool is_part = use->type && type_has_at(type, use->offset - fit->offset, use->type);
    // A class may keep a smaller object in untyped storage. What is made where an array seems to
    // be is far more often an awaiter that was handed the array.
    bool is_foreign = use->type && !is_part && type_is_object(use->type) &&
                      (use->offset - fit->offset + type_size(use->type) > candidate->size ||
                       (type->kind == TYPE_ARRAY && use->kind == USE_CONSTRUCT));
    if (!is_argument(candidate) &&
        (is_later
             ? (is_whole && use->kind == USE_CONSTRUCT) || (is_foreign && candidate->size)
             : is_whole && (use->kind == USE_DESTROY || (use->kind == USE_ADDRESS && use->type &&
                                                         is_source_of_another(reading, use)))))
        return false;
    fit->has_type |= is_whole;
    fit->has_element_type |= is_part && use->offset == fit->offset;
    fit->is_destroyed |= is_whole && use->kind == USE_DESTROY;
    fit->is_used_later |= is_later;
    if (use->offset == fit->offset && use->position.line && use->position.line < fit->first_line)
        fit->first_line = use->position.line;
    fit->is_named |= use->offset == fit->offset && hands_out_at_change(use, candidate);
    if (is_argument(candidate) ? use->part == &reading->body.ramp : !is_later) {
        fit->is_made |= use->kind != USE_READ;
        fit->first_step = min_u64(fit->first_step, use->step);
    }
    return true;
}

// 0 if it does not fit at all.
static int score_of(const struct candidate *candidate, const struct fit *fit)
{
    bool is_array = type_unalias(candidate->variable.slot.type)->kind == TYPE_ARRAY;
    bool has_size = fit->fills_gap &&
                    (candidate->size >= TELLING_SIZE ||
                     (is_array && (fit->has_element_type || (fit->is_named && !fit->has_parts))));
    if (is_argument(candidate))
        return fit->is_made && (fit->has_type || has_size) ? 1 + fit->has_type : 0;
    if (!fit->is_made && !fit->is_used_later)
        return 0;
    bool lasts = fit->is_made && fit->is_used_later;
    if (!fit->has_type && !has_size && !(lasts && fit->fills_gap) && !(is_array && fit->fills_gap))
        return 0;
    // Its type counts most, then the lines, since a temporary of the same type may lie beside it.
    const bool facts[] = {fit->has_type || has_size, fit->is_made,  fit->is_named,
                          fit->is_used_later,        fit->has_type, is_array && !fit->has_parts};
    int score = 0;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        score = 2 * score + facts[i];
    return score;
}

static int score_at(const struct reading *reading, const struct candidate *candidate,
                    uint64_t offset, struct fit *fit)
{
    *fit = (struct fit){offset, .fills_gap = fills_gap(reading, offset, candidate->size),
                        .first_line = INT_MAX, .first_step = NO_STEP};
    if (offset % min_u64(type_alignment(candidate->variable.slot.type), WORD_SIZE) != 0)
        return 0;
    uses_each(use, &reading->uses, offset,
              max_u64(candidate->size, 1)) if (!add_use(reading, candidate, use, fit)) return 0;
    int score = score_of(candidate, fit);
    return score && place_is_free(reading, candidate, offset) ? score : 0;
}

// If DWARF ever has all of a variable somewhere else, it is a mere value. An argument starts as
// one.
static bool may_be_whole(const struct candidate *candidate)
{
    if (candidate->variable.slot.offset || type_is_pointer(candidate->variable.slot.type) ||
        (is_argument(candidate) && !type_is_object(candidate->variable.slot.type)))
        return false;
    for (size_t i = 0; i < (is_argument(candidate) ? 1U : PART_COUNT_OF_BODY); i++)
        vector_each (formula, &candidate->formulas[i])
            if (formula->size == candidate->size)
                return false;
    return !type_is_empty(candidate->variable.slot.type);
}

// Whether another lost object that would fit is declared between the variable and the first use of
// an address.
static bool has_later_rival(const struct reading *reading, const struct candidate *candidate,
                            const struct fit *fit)
{
    vector_each (other, reading) {
        int line = other->variable.declared.line;
        if (other != candidate && line > candidate->variable.declared.line &&
            line <= fit->first_line && may_be_whole(other) &&
            (!fit->fills_gap || candidate->size < TELLING_SIZE ||
             fills_gap(reading, fit->offset, other->size)))
            return true;
    }
    return false;
}

static void find_object(struct reading *reading, struct candidate *candidate, bool must_be_made)
{
    struct fit best = {0}, fit;
    int best_score = 0;
    size_t ties = 0;
    uint64_t tried = 0;
    vector_each (use, &reading->uses) {
        if (use->kind < USE_COMPUTE || use->offset == tried)
            continue;
        int score = score_at(reading, candidate, tried = use->offset, &fit);
        ties = score > best_score ? 0 : ties + (score == best_score);
        // The ramp copies the arguments in their order.
        if (score > best_score || (score == best_score && fit.first_step < best.first_step))
            best = fit;
        best_score = score > best_score ? score : best_score;
    }
    if (best_score == 0 || (must_be_made && !best.is_made) || (ties > 0 && !is_argument(candidate)))
        return;
    const struct reason *reason = REASON(
        UNCONFIRMED,
        "the debug info has lost it, and this is only the place in the frame that fits it best");
    if (ties > 0)
        reason = REASON(UNCONFIRMED, "the debug info has lost it, and several arguments of its "
                                     "type are told apart only by their order");
    else if (best.has_type && best.is_made &&
             (best.is_used_later || best.is_destroyed || is_argument(candidate)))
        reason = REASON(
            CODE, "an object of its type is made there where it is declared, and used afterwards");
    else if (!best.is_named && has_later_rival(reading, candidate, &best))
        reason =
            candidate->source.changes.count > 0 && !best.is_made && !best.has_type ? NULL : reason;
    else if (best.fills_gap && (best.has_type || !best.has_parts) &&
             (candidate->size >= TELLING_SIZE ||
              (best.is_named &&
               (best.has_element_type || (!best.has_parts && candidate->size > WORD_SIZE)))) &&
             !is_argument(candidate))
        reason = REASON(AGREEMENT, "the code in its scope uses that address, and the frame has a "
                                   "gap of just its size there");
    else if (best.has_type && best.fills_gap && candidate->size > WORD_SIZE &&
             !is_argument(candidate))
        reason =
            REASON(AGREEMENT, "the code in its scope uses that address as its type, and no other");
    // The optimiser seldom leaves a number or a small object whole, so a guess needs more for
    // those.
    bool is_likely = candidate->size > 2 * WORD_SIZE
                         ? best.has_type || (best.fills_gap && best.is_named &&
                                             (best.is_made || !best.has_parts))
                         : best.has_type && best.is_made;
    if (reason && (reason_is_certain(reason) || is_argument(candidate) || is_likely))
        settle(candidate, best.offset, reason);
}

void objects_find(struct reading *reading)
{
    // The surer ones go first, and so take their places out of the running.
    for (int must_be_made = 1; must_be_made >= 0; must_be_made--)
        vector_each (candidate, reading)
            if (may_be_whole(candidate))
                find_object(reading, candidate, must_be_made);
}
