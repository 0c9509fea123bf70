#include "model/cxx/links/code_evidence.h"

#include "code/footprint.h"
#include "model/cxx/body/body.h"

enum {
    CONTAINER_HEAD_BYTES = 4 * WORD_SIZE, // where any container has its first pointers
};

// How the code uses a word that may be a handle.
enum {
    USE_RESUME = 1 << 0,
    USE_DESTROY = 1 << 1,
    USE_BESIDE_COUNTER = 1 << 2,
};

struct finishing {
    struct footprint footprint; // its arrays are in the links' arena
    uint8_t *uses;              // for each of its words
    bool counts_down, has_resumed_words;
};

static struct footprint read_footprint(struct links *links, const struct cxx_type *type,
                                       struct flow *flow, const struct index_vector *starts)
{
    // A frame that frees itself is handed to the allocator, which says nothing of its promise.
    struct range watched = {type->frees_itself ? CXX_HEADER_SIZE : 0, type->plan->promise.end};
    SCOPED(footprint_deinit) struct footprint read = {0};
    footprint_read(&read, &(struct footprint_question){flow, starts, type->self_offset, watched});
    struct footprint kept = read;
    kept.words.items =
        arena_copy(&links->arena, read.words.items, read.words.count, sizeof(*read.words.items));
    if (read.stores.count > 0)
        kept.stores.items = arena_copy(&links->arena, read.stores.items, read.stores.count,
                                       sizeof(*read.stores.items));
    return kept;
}

enum {
    BLOCK_SUSPENDS = 1 << 0,
    BLOCK_BEFORE_SUSPENSION = 1 << 1,
};

// The first steps of the code that runs after the last suspension.
static void find_last_stretch(struct body *body, struct index_vector *out)
{
    struct flow *flow = &body->resume.flow;
    SCOPED_FREE uint8_t *marks = must_allocate(flow->blocks.count + 1, 1);
    SCOPED(vector_deinit) struct index_vector blocks = {0};
    vector_each (site, &body->sites) {
        if (site->part == &body->resume && site->ordinal < body->point_count) {
            vector_push(&blocks, flow->steps.items[site->last_step].block);
            marks[*vector_last(&blocks)] = BLOCK_SUSPENDS | BLOCK_BEFORE_SUSPENSION;
        }
    }
    for (size_t i = 0; i < blocks.count; i++) {
        vector_each (earlier, &flow->blocks.items[blocks.items[i]].predecessors) {
            if (!marks[*earlier] && !flow->blocks.items[*earlier].is_dispatch) {
                marks[*earlier] = BLOCK_BEFORE_SUSPENSION;
                vector_push(&blocks, *earlier);
            }
        }
    }

    blocks.count = 0;
    flow_begin_visit(flow);
    for (size_t ordinal = 0; ordinal < body->point_count; ordinal++)
        if (body->entries[ordinal] != NO_STEP)
            vector_push(&blocks, flow->steps.items[body->entries[ordinal]].block);
    for (size_t i = 0; i < blocks.count; i++) {
        uint32_t block = blocks.items[i];
        if (!flow_visit(flow, block) || marks[block] & BLOCK_SUSPENDS)
            continue;
        if (!marks[block])
            vector_push(out, flow->blocks.items[block].first);
        else
            vector_each (next, &flow->blocks.items[block].successors)
                vector_push(&blocks, *next);
    }
}

static bool is_in_promise(const struct link_plan *plan, struct reckoning place)
{
    return place.word == WORD_FRAME && range_holds(plan->promise, place.offset);
}

static void note_uses(const struct link_plan *plan, struct finishing *finishing)
{
    const struct loaded_word *words = finishing->footprint.words.items;
    size_t count = finishing->footprint.words.count;
    for (size_t i = FIRST_LOADED_WORD; i < count; i++) {
        struct reckoning place = words[i].place;
        if (words[i].is_called && place.offset == CXX_RESUME_WORD)
            finishing->uses[place.word] |= USE_RESUME;
        if (words[i].is_called && place.offset == CXX_DESTROY_WORD)
            finishing->uses[place.word] |= USE_DESTROY;
        finishing->counts_down |= words[i].is_counted_down;
        for (size_t j = FIRST_LOADED_WORD; words[i].is_counted_down && j < count; j++)
            if (j != i && words[j].is_whole && words[j].place.word == place.word &&
                place.word >= FIRST_LOADED_WORD)
                finishing->uses[j] |= USE_BESIDE_COUNTER;
    }
    for (size_t i = FIRST_LOADED_WORD; i < count; i++)
        finishing->has_resumed_words |= finishing->uses[i] & (USE_RESUME | USE_BESIDE_COUNTER) &&
                                        !is_in_promise(plan, words[i].place);
}

static const struct finishing *finishing_of(struct links *links, const struct coroutine *coroutine)
{
    struct cxx_type *type = cxx_type_of(coroutine->point->type);
    if (type->plan->finishing)
        return type->plan->finishing;
    SCOPED(body_deinit) struct body body;
    body_read(&body, type);
    SCOPED(vector_deinit) struct index_vector starts = {0};
    find_last_stretch(&body, &starts);
    struct finishing *finishing = ARENA_NEW(&links->arena, struct finishing);
    finishing->footprint = read_footprint(links, type, &body.resume.flow, &starts);
    finishing->footprint.is_partial |= !finishing->footprint.returns;
    finishing->uses = arena_allocate(&links->arena, finishing->footprint.words.count, 1);
    note_uses(type->plan, finishing);
    return ((struct link_plan *)type->plan)->finishing = finishing;
}

// The start of its block or, in a ramp, the first step there at which the frame has been made.
static uint32_t start_of(const struct site *site)
{
    const struct flow *flow = &site->part->flow;
    uint32_t first = flow_block_of(flow, site->last_step)->first;
    for (uint32_t i = first; flow->start.header_word && i < site->last_step; i++)
        if (step_writes_frame(&flow->steps.items[i]))
            return i + 1;
    return first;
}

// NULL if the point is not known.
static const struct footprint *suspending_of(struct links *links, const struct coroutine *coroutine)
{
    struct awaiter_plan *plan = awaiter_plan_in(plan_of(coroutine), coroutine);
    if (!plan || plan->suspending)
        return plan ? plan->suspending : NULL;
    struct cxx_type *type = cxx_type_of(coroutine->point->type);
    size_t ordinal = plan - type->plan->awaiters;
    SCOPED(body_deinit) struct body body;
    body_read(&body, type);
    SCOPED(vector_deinit) struct index_vector starts = {0};
    struct part *part = &body.resume;
    for (size_t i = 0; i < body.sites.count; i++) {
        const struct site *site = &body.sites.items[i];
        if (site->ordinal == ordinal && (starts.count == 0 || site->part == part)) {
            part = site->part;
            vector_push(&starts, start_of(site));
        }
    }
    struct footprint footprint = read_footprint(links, type, &part->flow, &starts);
    return plan->suspending = arena_copy(&links->arena, &footprint, 1, sizeof(footprint));
}

// A footprint, applied to one frame.
struct view {
    const struct footprint *footprint;
    struct target *target;
    uint64_t frame;
};

static uint64_t place_of(const struct view *view, struct reckoning place);

// 0 if it is not known. Flags in the low bits are left out.
static uint64_t value_of(const struct view *view, uint32_t word)
{
    if (word < FIRST_LOADED_WORD)
        return word == WORD_FRAME ? view->frame : 0;
    const struct loaded_word *loaded = &view->footprint->words.items[word];
    uint64_t place = loaded->is_whole ? place_of(view, loaded->place) : 0, value;
    return place && target_read_word(view->target, place, &value) ? align_down(value, WORD_SIZE)
                                                                  : 0;
}

static uint64_t place_of(const struct view *view, struct reckoning place)
{
    uint64_t base = value_of(view, place.word);
    return base || place.word == WORD_ZERO ? base + place.offset : 0;
}

static struct view view_of(struct links *links, const struct footprint *footprint,
                           const struct coroutine *coroutine)
{
    return (struct view){footprint, links->context->target, coroutine->address};
}

static bool is_counter_of(const struct candidate *candidate, uint64_t place)
{
    struct object holder = candidate->holder;
    if (candidate->route == ROUTE_PROMISE)
        return designates(place, candidate->parent);
    return holder.type && place - holder.location.address < type_size(holder.type);
}

static bool gives_handle(const struct candidate *candidate, const struct view *view, uint32_t word,
                         uint64_t place, uint8_t uses)
{
    const struct coroutine *parent = candidate->parent;
    if (view->footprint->words.items[word].is_called)
        return place == parent->address + CXX_RESUME_WORD;
    if (uses == USE_DESTROY)
        return false;
    if (place == candidate->word.place && candidate->word.pointer == parent->address)
        return true;
    // The code for one turn of a loop stands for all of a list.
    if (candidate->first_of_list && candidate->route == ROUTE_PROMISE)
        return candidate->path->end == TO_FRAME &&
               place - candidate->first_place < CONTAINER_HEAD_BYTES;
    if (candidate->first_of_list)
        return uses & USE_RESUME && value_of(view, word) == candidate->first_of_list;
    return designates(place, parent) && value_of(view, word) == parent->address;
}

// A coroutine that loops for ever has no code to finish with. That of a parent with the same kind
// of promise shows what it would do.
static const struct finishing *finishing_for(struct links *links, const struct candidate *candidate)
{
    const struct finishing *own = finishing_of(links, candidate->child);
    const struct link_plan *child = plan_of(candidate->child), *parent = plan_of(candidate->parent);
    bool has_same_base = candidate->path && candidate->path->end == TO_PROMISE &&
                         candidate->route == ROUTE_PROMISE && !candidate_points_inside(candidate);
    bool never_ends =
        !own->footprint.returns || (own->footprint.is_partial && !own->footprint.may_resume);
    return never_ends && child->promise.start == parent->promise.start &&
                   (child->promise_name == parent->promise_name || has_same_base)
               ? finishing_of(links, candidate->parent)
               : own;
}

static void weigh_finish(struct links *links, const struct candidate *candidate,
                         struct link_facts *facts)
{
    const struct finishing *finishing = finishing_for(links, candidate);
    const struct footprint *footprint = &finishing->footprint;
    struct view view = view_of(links, footprint, candidate->child);
    bool resumes = false, is_read = false;
    for (uint32_t i = FIRST_LOADED_WORD; i < footprint->words.count; i++) {
        const struct loaded_word *word = &footprint->words.items[i];
        uint64_t place = place_of(&view, word->place);
        if (!place)
            continue;
        resumes |= gives_handle(candidate, &view, i, place, finishing->uses[i]);
        is_read |= place == candidate->first_place;
        facts->counts_down |= word->is_counted_down && is_counter_of(candidate, place);
    }
    facts->finish = resumes                            ? FINISH_RESUMES
                    : is_read || footprint->is_partial ? FINISH_UNCLEAR
                    : footprint->may_resume            ? FINISH_IGNORES
                                                       : FINISH_IDLE;
}

// A store that fits a member when it counts from the start of a frame is taken to count from there.
static bool has_pointer_at(const struct link_plan *plan, uint64_t offset)
{
    for (size_t i = 0; i < plan->paths.count; i++)
        if (plan->paths.items[i].end <= TO_PROMISE &&
            path_first_offset(&plan->paths.items[i]) == offset)
            return true;
    return false;
}

// Where the frame no longer has the pointer that the store went through, its offset must fit. An
// offset of 0 fits too much: any vector stores so.
static void weigh_suspension(struct links *links, const struct candidate *candidate,
                             struct link_facts *facts)
{
    const struct coroutine *parent = candidate->parent, *child = candidate->child;
    const struct footprint *footprint = suspending_of(links, parent);
    if (!footprint)
        return;
    struct view view = view_of(links, footprint, parent);
    vector_each (store, &footprint->stores) {
        if (align_down(store->frame_offset, WORD_SIZE) != candidate->word.pointer - parent->address)
            continue;
        uint64_t place = place_of(&view, store->place);
        uint64_t base = candidate->word.place - store->place.offset;
        bool fits = candidate->route == ROUTE_PROMISE
                        ? base == child->address ||
                              (designates(base, child) && base <= candidate->word.place &&
                               !has_pointer_at(plan_of(child), store->place.offset))
                        : base == candidate->entered_at;
        facts->parent_stored_here |= place == candidate->word.place;
        facts->parent_stored_it |= place ? place == candidate->word.place
                                         : fits && (store->place.offset != 0 || !candidate->path);
    }
}

void code_weigh(struct links *links, const struct candidate *candidate, struct link_facts *facts)
{
    weigh_finish(links, candidate, facts);
    if (facts->tie > TIE_FOR_ANOTHER && facts->finish != FINISH_IGNORES)
        weigh_suspension(links, candidate, facts);
}

bool code_reads_at_finish(struct links *links, const struct coroutine *coroutine, uint64_t place)
{
    vector_each (word, &finishing_of(links, coroutine)->footprint.words)
        if (word->place.word == WORD_FRAME && coroutine->address + word->place.offset == place)
            return true;
    return false;
}

bool code_calls_at_finish(struct links *links, const struct coroutine *coroutine, uint64_t object)
{
    const struct footprint *footprint = &finishing_of(links, coroutine)->footprint;
    struct view view = view_of(links, footprint, coroutine);
    vector_each (word, &footprint->words) {
        // It has the function itself, or a vtable that has.
        uint32_t base = word->place.word;
        if (word->is_called && (value_of(&view, base) == object ||
                                (base >= FIRST_LOADED_WORD &&
                                 place_of(&view, footprint->words.items[base].place) == object)))
            return true;
    }
    return false;
}

static bool has_counter(const struct view *view, uint64_t object)
{
    vector_each (word, &view->footprint->words)
        if (word->is_counted_down && value_of(view, word->place.word) == object)
            return true;
    return false;
}

void code_resumed_words(struct links *links, const struct coroutine *coroutine,
                        struct resumed_word_vector *out)
{
    const struct finishing *finishing = finishing_of(links, coroutine);
    const struct footprint *footprint = &finishing->footprint;
    struct view view = view_of(links, footprint, coroutine);
    for (uint32_t i = FIRST_LOADED_WORD; finishing->has_resumed_words && i < footprint->words.count;
         i++) {
        struct reckoning place = footprint->words.items[i].place;
        uint8_t uses = finishing->uses[i];
        if (!(uses & (USE_RESUME | USE_BESIDE_COUNTER)) || is_in_promise(plan_of(coroutine), place))
            continue;
        struct resumed_word found = {{value_of(&view, i), place_of(&view, place)}};
        if (!found.word.pointer || target_module_at(view.target, found.word.pointer))
            continue;
        uint64_t holder = value_of(&view, place.word);
        if (place.word != WORD_FRAME && holder && has_counter(&view, holder))
            found.latch = holder;
        if (found.latch || place.word == WORD_FRAME)
            vector_push(out, found);
    }
}

bool code_resumes_no_word(const struct link_plan *plan)
{
    return plan->finishing && !plan->finishing->has_resumed_words;
}

void code_suspension_places(struct links *links, const struct coroutine *coroutine,
                            struct address_vector *out)
{
    const struct footprint *footprint = suspending_of(links, coroutine);
    struct view view = view_of(links, footprint, coroutine);
    for (size_t i = 0; footprint && i < footprint->stores.count; i++) {
        for (struct reckoning at = footprint->stores.items[i].place; at.word > WORD_UNKNOWN;
             at = footprint->words.items[at.word].place) {
            uint64_t place = place_of(&view, at);
            if (place && !lies_in_frame(place, coroutine))
                vector_push(out, place);
        }
    }
}
