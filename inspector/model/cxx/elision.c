#include "model/cxx/elision.h"

#include "model/cxx/callee.h"
#include "model/cxx/evidence.h"
#include "model/cxx/source.h"
#include "model/cxx/usage.h"

enum {
    PART_BYTES,
    PART_MADE,
    PART_UNDISTURBED,
    PART_COUNT,
};

struct cxx_elision {
    uint64_t offset;
    const struct cxx_type *child;
    struct elided_use *uses; // by rank
    struct cxx_elision *next;
};

// The header is stored word by word, or from a vector register.
static bool makes(const struct cxx_elision *elision, const struct step *step)
{
    uint64_t inside = step->effect.place.offset - elision->offset;
    struct term cleanup = {ORIGIN_CONSTANT, .offset = elision->child->cleanup};
    return step_writes_frame(step) &&
           ((inside == CXX_DESTROY_WORD && term_equals(step->effect.stored, cleanup)) ||
            (inside == 0 && step->instruction.target.size == CXX_HEADER_SIZE));
}

static bool is_touched_by_destructor(const struct cxx_elision *elision, const struct part *part,
                                     uint32_t number)
{
    const struct step *step = &part->flow.steps.items[number];
    const struct scope *inlined = part->notes[number].inlined;
    return term_is_frame(step->effect.place) &&
           step->effect.place.offset - elision->offset < elision->child->base.size && inlined &&
           makes_or_ends(inlined) && scope_function_info(inlined)->name[0] == '~';
}

// By a call of the cleanup function, or by a destructor that has that inlined.
static bool ends(const struct cxx_elision *elision, struct part *part, uint32_t number)
{
    const struct step *step = &part->flow.steps.items[number];
    const struct symbol *callee =
        step->instruction.operation == OP_CALL ? flow_callee(&part->flow, number) : NULL;
    if (callee && callee->address == elision->child->cleanup)
        return term_equals(
            flow_machine_at(&part->flow, number).state.registers[architecture.arguments[0]],
            (struct term){ORIGIN_FRAME, .offset = elision->offset});
    return step_writes_frame(step) && is_touched_by_destructor(elision, part, number);
}

static void add_events(const struct cxx_elision *elision, struct part *part,
                       struct usage_event_vector *events)
{
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        bool is_maker = makes(elision, &part->flow.steps.items[i]);
        if (is_maker || ends(elision, part, i))
            vector_push(events, (struct usage_event){part, i, PART_MADE, is_maker});
        if (is_maker || is_touched_by_destructor(elision, part, i))
            vector_push(events, (struct usage_event){part, i, PART_UNDISTURBED, is_maker});
    }
}

static bool is_made_in_statement(const struct usage_event_vector *events,
                                 const struct keyword *keyword)
{
    vector_each (event, events) {
        struct position made = position_of(event->where->notes[event->step].place);
        if (event->is_written && position_compare(keyword->statement, made) <= 0 &&
            position_compare(made, keyword->end) <= 0)
            return true;
    }
    return false;
}

static void mark_temporaries(const struct body *body, const struct usage_event_vector *events,
                             struct elided_use *uses)
{
    const struct cxx_type *holder = body->type;
    const struct source *source =
        source_open(cxx_model_of(holder->base.model), holder->declared.file);
    SCOPED(vector_deinit) struct keyword_vector keywords = {0};
    if (source)
        source_keywords(source, position_of(evidence_function_place(body)), &keywords);
    vector_each (keyword, &keywords) {
        if (!is_made_in_statement(events, keyword))
            continue;
        for (size_t rank = 0; rank < holder->point_count; rank++)
            uses[rank].is_temporary |= holder->points[rank].base.place.line == keyword->start.line;
    }
}

static void read_uses(struct cxx_type *holder, struct cxx_elision *elision)
{
    struct body body;
    body_read(&body, holder);
    SCOPED(vector_deinit) struct usage_event_vector events = {0};
    add_events(elision, &body.resume, &events);
    add_events(elision, &body.ramp, &events);
    bool is_ever_made = false;
    vector_each (event, &events)
        is_ever_made |= event->is_written;
    struct usage_part parts[PART_COUNT] = {
        {{elision->offset, elision->offset + elision->child->base.size}}};
    struct usage usage = usage_read(&body, parts, PART_COUNT, &events);
    elision->uses = arena_allocate(cxx_arena(holder), holder->point_count, sizeof(*elision->uses));
    for (size_t rank = 0; rank < holder->point_count && rank < body.rank_count; rank++)
        elision->uses[rank] = (struct elided_use){
            .is_ever_made = is_ever_made,
            .is_made = usage_bit(&usage, usage.written, rank, PART_MADE),
            .may_be_ended = !usage_bit(&usage, usage.written, rank, PART_UNDISTURBED),
            .is_needed = usage_bit(&usage, usage.needed, rank, PART_BYTES),
        };
    mark_temporaries(&body, &events, elision->uses);
    body_deinit(&body);
}

struct elided_use elision_at(struct cxx_type *holder, size_t rank, uint64_t offset,
                             const struct cxx_type *child)
{
    struct cxx_elision *elision = holder->elisions;
    while (elision && (elision->offset != offset || elision->child != child))
        elision = elision->next;
    if (!elision) {
        elision = ARENA_NEW(cxx_arena(holder), struct cxx_elision);
        *elision = (struct cxx_elision){offset, child, .next = holder->elisions};
        holder->elisions = elision;
        read_uses(holder, elision);
    }
    return elision->uses[rank];
}
