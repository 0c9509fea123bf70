#include "model/cxx/liveness/elision.h"

#include "code/callee.h"
#include "model/cxx/points/evidence.h"
#include "model/cxx/variables/occupancy.h"

enum {
    PART_BYTES,
    PART_MADE,
    PART_UNDISTURBED,
    PART_COUNT,
};

struct cxx_elision {
    uint64_t offset;
    const struct cxx_type *child;
    struct elided_use *uses; // by ordinal
    struct cxx_elision *next;
};

// The header is stored word by word, or from a vector register. Code that makes one of several
// frames, depending on the path, may make this one.
static bool makes(const struct cxx_elision *elision, const struct step *step)
{
    uint64_t inside = step->effect.place.offset - elision->offset;
    struct term cleanup = {ORIGIN_CONSTANT, .offset = elision->child->cleanup};
    if (step->instruction.writes_memory && step->effect.place.origin != ORIGIN_STACK &&
        (!term_is_frame(step->effect.place) || step->effect.place.is_indexed))
        return term_equals(step->effect.stored, cleanup);
    return step_writes_frame(step) &&
           ((inside == CXX_DESTROY_WORD && term_equals(step->effect.stored, cleanup)) ||
            (inside == 0 && step->instruction.target.size == CXX_HEADER_SIZE));
}

static bool is_touched_by_destructor(const struct cxx_elision *elision, const struct part *part,
                                     uint32_t number)
{
    const struct step *step = &part->flow.steps.items[number];
    const struct scope *inlined = part->annotations[number].inlined;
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
                       struct occupancy_event_vector *events)
{
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        bool is_maker = makes(elision, &part->flow.steps.items[i]);
        if (is_maker || ends(elision, part, i))
            vector_push(events, (struct occupancy_event){part, i, PART_MADE, is_maker});
        if (is_maker || is_touched_by_destructor(elision, part, i))
            vector_push(events, (struct occupancy_event){part, i, PART_UNDISTURBED, is_maker});
    }
}

// Whether an event makes the frame earlier in a keyword's statement, or in its operand.
static bool makes_for(const struct occupancy_event *event, const struct keyword *keyword)
{
    struct position made = position_of(event->where->annotations[event->step].place);
    return event->is_written && position_compare(keyword->clause, made) <= 0 &&
           position_compare(made, keyword->end) <= 0;
}

// Keeps the keywords that the frame is ever made for, and gives each a part after the fixed ones:
// whether the frame was last made for it.
static void add_keyword_events(const struct body *body, struct keyword_vector *keywords,
                               struct occupancy_event_vector *events)
{
    body_keywords(body, keywords);
    size_t kept = 0, fixed = events->count;
    vector_each (keyword, keywords) {
        size_t before = events->count;
        bool is_made = false;
        for (size_t i = 0; i < fixed; i++) {
            struct occupancy_event event = events->items[i];
            if (event.part != PART_MADE)
                continue;
            event.is_written = makes_for(&event, keyword);
            event.part = PART_COUNT + kept;
            is_made |= event.is_written;
            vector_push(events, event);
        }
        if (is_made)
            keywords->items[kept++] = *keyword;
        else
            events->count = before;
    }
    keywords->count = kept;
}

static bool is_temporary_at(const struct cxx_point *point, size_t ordinal,
                            const struct occupancy *occupancy,
                            const struct keyword_vector *keywords)
{
    for (size_t i = 0; i < keywords->count && !occupancy_is_unreached(occupancy, ordinal); i++)
        if (keywords->items[i].start.line == point->base.place.line &&
            occupancy_bit(occupancy, occupancy->written, ordinal, PART_COUNT + i))
            return true;
    return false;
}

static void read_uses(struct cxx_type *holder, struct cxx_elision *elision)
{
    struct body body;
    body_read(&body, holder);
    SCOPED(vector_deinit) struct occupancy_event_vector events = {0};
    add_events(elision, &body.resume, &events);
    add_events(elision, &body.ramp, &events);
    bool is_ever_made = false;
    vector_each (event, &events)
        is_ever_made |= event->is_written;
    SCOPED(vector_deinit) struct keyword_vector keywords = {0};
    add_keyword_events(&body, &keywords, &events);
    size_t part_count = PART_COUNT + keywords.count;
    struct frame_area *parts = arena_allocate(&body.arena, part_count, sizeof(*parts));
    parts[PART_BYTES].offsets =
        (struct range){elision->offset, elision->offset + elision->child->base.size};
    struct occupancy occupancy = occupancy_read(&body, parts, part_count, &events);
    elision->uses = arena_allocate(cxx_arena(holder), holder->point_count, sizeof(*elision->uses));
    for (size_t ordinal = 0; ordinal < holder->point_count && ordinal < body.point_count; ordinal++)
        elision->uses[ordinal] = (struct elided_use){
            .is_ever_made = is_ever_made,
            .is_made = occupancy_bit(&occupancy, occupancy.written, ordinal, PART_MADE),
            .may_be_ended =
                !occupancy_bit(&occupancy, occupancy.written, ordinal, PART_UNDISTURBED),
            .is_needed = occupancy_bit(&occupancy, occupancy.needed, ordinal, PART_BYTES),
            .is_temporary =
                is_temporary_at(&holder->points[ordinal], ordinal, &occupancy, &keywords),
        };
    body_deinit(&body);
}

struct elided_use elision_at(struct cxx_type *holder, size_t ordinal, uint64_t offset,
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
    return elision->uses[ordinal];
}
