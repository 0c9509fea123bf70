// Where are the arguments that an optimising compiler has moved into the frame without a word?
#include "model/cxx/variables/equalities.h"

// If the ramp copies all that it keeps of an argument into one object, that object is the argument.
static void find_copied_argument(struct reading *reading, struct equalities *equalities,
                                 struct candidate *candidate)
{
    const struct piece_value *values = equalities_of(equalities, reading, candidate, 0);
    uint64_t start = 0;
    for (size_t i = 0; i < candidate->piece_count; i++) {
        const struct cxx_piece *piece = &values[i].piece;
        if (!values[i].is_known || piece->kind != PIECE_IN_SLOT)
            continue;
        if (!values[i].is_exposed || (start && start != piece->slot - piece->offset))
            return;
        start = piece->slot - piece->offset;
    }
    if (start && uses_take_address(&reading->uses, start, 1) &&
        place_is_free(reading, candidate, start))
        settle(candidate, start,
               REASON(CODE, "the code copies the argument there before the body starts"));
}

static bool is_lost_argument(const struct reading *reading, const struct equalities *equalities,
                             const struct candidate *candidate)
{
    return is_argument(candidate) && !candidate->variable.slot.offset &&
           candidate->piece_count == 1 && !type_is_empty(candidate->variable.slot.type) &&
           !equalities_of(equalities, reading, candidate, 0)->is_known;
}

// A lazy ramp spills only arguments, and the frame has them in their order. So if as many slots are
// left over as arguments are lost, they belong together.
static void find_by_elimination(struct reading *reading, struct equalities *equalities)
{
    const struct cxx_type *type = reading->body.type;
    if (type->points[0].kind != CXX_POINT_INITIAL)
        return;
    SCOPED(map_deinit) struct map taken = {0};
    for (size_t i = 0; i < reading->pieces.count; i++)
        map_add(&taken, equalities->values[i].piece.slot);
    SCOPED(vector_deinit) struct range_vector left = {0};
    vector_each (use, &reading->uses)
        if (use->kind == USE_WRITE && use->part == &reading->body.ramp &&
            use->offset != type->index_offset && !uses_exposed_at(&reading->uses, use->offset) &&
            map_add(&taken, use->offset))
            vector_push(&left, (struct range){use->offset, use->offset + use->size});
    size_t count = 0;
    vector_each (candidate, reading) {
        if (!is_lost_argument(reading, equalities, candidate))
            continue;
        if (count == left.count || ranges_total_size(&left.items[count], 1) != candidate->size)
            return;
        count++;
    }
    size_t next = 0;
    vector_each (candidate, reading) {
        if (next == left.count || count != left.count ||
            !is_lost_argument(reading, equalities, candidate))
            continue;
        uint64_t slot = left.items[next++].start;
        bool is_stored_again = false;
        uses_each(use, &reading->uses, slot, 1) is_stored_again |=
            use->kind == USE_WRITE && use->part != &reading->body.ramp;
        for (size_t i = 0; i < (is_stored_again ? 1 : reading->body.point_count); i++)
            *equalities_of(equalities, reading, candidate, i) = (struct piece_value){
                {PIECE_IN_SLOT, 0, candidate->size, candidate->size, .slot = slot},
                true,
                .is_guessed = count > 1};
    }
}

void arguments_find(struct reading *reading, struct equalities *equalities)
{
    vector_each (candidate, reading)
        if (is_argument(candidate) && type_is_object(candidate->variable.slot.type))
            find_copied_argument(reading, equalities, candidate);
    find_by_elimination(reading, equalities);
}
