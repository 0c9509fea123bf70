// Finds a coroutine's index, the stores that set it, and where each of its values resumes.
#include "model/cxx/body/body.h"

#include "base/activity.h"
#include "model/cxx/catalog.h"

enum {

    PATH_LIMIT = 8,           // blocks between a constant and the shared store that uses it
    PATH_BUDGET = 1 << 12,    // such paths in one function, since they multiply at each join
    DISPATCH_STEPS = 1 << 12, // at -O0 it tries the indexes one by one; see dispatch()
    GUESS_LIMIT = 4,          // branches before the dispatch that a sanitizer may add
    WALK_BUDGET = 4000,       // steps: what is further from a point tells nothing of it
    UNSTORED_LIMIT = 256,     // points after the last whose index is stored
};

struct landing {
    uint32_t step; // NO_STEP if no branch depended on the index
    bool traps;
};

struct run {
    struct flow *flow;
    struct machine machine;
    struct landing landing;
    struct index_vector passed; // blocks
    size_t dispatch_count;      // how many of those came before the landing
    size_t budget;
};

static void run_from(struct run *run, uint32_t at, int guesses)
{
    struct flow *flow = run->flow;
    for (; at < flow->steps.count && run->budget > 0; run->budget--) {
        const struct step *step = &flow->steps.items[at];
        const struct instruction *instruction = &step->instruction;
        bool has_landed = run->landing.step != NO_STEP;
        if (step->starts_block)
            vector_push(&run->passed, step->block);
        struct effect effect = machine_step(&run->machine, instruction, at);
        run->landing.traps = instruction->operation == OP_TRAP;
        if (instruction->operation >= OP_RETURN ||
            (has_landed && (instruction->operation == OP_CALL || step_writes_frame(step))))
            return;

        uint32_t next = at + 1;
        bool is_probed = false;
        if (instruction->operation == OP_JUMP) {
            if (effect.stored.origin != ORIGIN_CONSTANT)
                return;
            next = flow_step_at(flow, effect.stored.offset);
            is_probed = effect.stored.is_probed;
        } else if (instruction->operation == OP_BRANCH) {
            enum decision decision = machine_decide(&run->machine, instruction);
            if (decision == BRANCH_UNKNOWN && (has_landed || guesses++ == GUESS_LIMIT))
                return;
            if (decision == BRANCH_UNKNOWN) {
                struct machine saved = run->machine;
                run_from(run, flow_step_at(flow, instruction->source.number), guesses);
                if (run->landing.step != NO_STEP)
                    return;
                run->machine = saved;
            } else if (decision == BRANCH_TAKEN) {
                next = flow_step_at(flow, instruction->source.number);
            }
            is_probed = decision != BRANCH_UNKNOWN && run->machine.flags.are_probed;
        }
        if (is_probed) {
            run->landing.step = next;
            run->dispatch_count = run->passed.count;
        }
        at = next;
    }
}

// Runs the resume function with an index, as far as that alone decides.
static struct landing dispatch(struct body *body, uint64_t index)
{
    struct flow *flow = &body->resume.flow;
    if (flow->steps.count == 0 || body->type->index_size == 0)
        return (struct landing){NO_STEP};
    struct run run = {.flow = flow,
                      .machine = flow_machine_at(flow, flow->entry),
                      .landing.step = NO_STEP,
                      .budget = DISPATCH_STEPS + 2 * flow->steps.count};
    activity_beat();
    run.machine.state = machine_entry(flow->start.frame_register, 0);
    run.machine.probe.offset = body->type->index_offset;
    run.machine.probe.size = body->type->index_size;
    run.machine.probe.value = index;
    run_from(&run, flow->entry, 0);
    for (size_t i = 0; i < run.dispatch_count; i++)
        flow->blocks.items[run.passed.items[i]].is_dispatch = true;
    vector_deinit(&run.passed);
    return run.landing;
}

static unsigned width(const struct step *step)
{
    return instruction_memory(&step->instruction)->size;
}

static bool is_at(const struct step *step, uint64_t offset)
{
    return term_is_frame(step->effect.place) && !step->effect.place.is_indexed &&
           (uint64_t)step->effect.place.offset == offset;
}

static bool is_narrow_field(const struct step *step)
{
    return term_is_frame(step->effect.place) && !step->effect.place.is_indexed &&
           step->effect.place.offset >= CXX_HEADER_SIZE && width(step) <= 2;
}

static bool stores_constant(const struct step *step)
{
    return step_writes_frame(step) && step->effect.stored.origin == ORIGIN_CONSTANT;
}

static bool ends_coroutine(const struct flow *flow, uint32_t block)
{
    for (uint32_t i = flow->blocks.items[block].first; i < flow->blocks.items[block].end; i++) {
        const struct step *step = &flow->steps.items[i];
        if (step->instruction.writes_memory && is_at(step, CXX_RESUME_WORD) &&
            (uint64_t)step->effect.stored.offset != (flow->start.header_word ?: UINT64_MAX))
            return true;
    }
    return false;
}

// An inlined or elided child has an index too, but its code is in a scope of its own.
static bool is_own_step(const struct part *part, uint32_t step)
{
    return !part->scope || (part->annotations[step].block && !part->annotations[step].inlined);
}

// Whether the coroutine's own code gives a field constants, and no code gives it anything else.
static bool is_set_like_index(const struct body *body, uint64_t offset)
{
    const struct part *const parts[] = {&body->resume, &body->ramp};
    bool is_set = false;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        vector_each (step, &parts[i]->flow.steps) {
            if (!step->instruction.writes_memory || !is_at(step, offset))
                continue;
            struct term stored = step->effect.stored;
            uint32_t source;
            bool is_loaded = term_step(stored, &source) &&
                             parts[i]->flow.steps.items[source].instruction.reads_memory;
            if (is_loaded || (stored.origin >= ORIGIN_ENTRY && stored.origin < ORIGIN_STEP))
                return false;
            is_set |= is_own_step(parts[i], step - parts[i]->flow.steps.items);
        }
    }
    return is_set || body->ramp.flow.steps.count == 0;
}

// The index is the first narrow field that the resume function reads, if it branches on it at once.
static bool find_dispatched_index(struct body *body)
{
    struct cxx_type *type = body->type;
    struct flow *flow = &body->resume.flow;
    uint64_t declared = type->index_offset;
    for (uint32_t i = flow->entry; i < flow->steps.count; i++) {
        const struct step *step = &flow->steps.items[i];
        if (!step->instruction.reads_memory || !is_narrow_field(step) ||
            (declared && !is_at(step, declared)))
            continue;
        type->index_offset = step->effect.place.offset;
        type->index_size = type->compiler->index_size ?: width(step);
        if (declared || type->compiler->index_size ||
            (is_set_like_index(body, type->index_offset) && dispatch(body, 0).step != NO_STEP))
            return true;
        break;
    }
    vector_each (block, &flow->blocks)
        block->is_dispatch = false;
    type->index_offset = declared;
    type->index_size = declared ? 1 : 0;
    return declared;
}

// With one place to resume at there is no dispatch, but the ramp may still store a 0. Clang puts
// the index after the other bytes.
static void find_unread_index(struct body *body)
{
    struct cxx_type *type = body->type;
    const struct flow *ramp = &body->ramp.flow;
    for (uint32_t i = 0; i < ramp->steps.count; i++) {
        const struct step *step = &ramp->steps.items[i];
        if (stores_constant(step) && is_narrow_field(step) && width(step) == 1 &&
            step->effect.stored.offset == 0 && is_own_step(&body->ramp, i) &&
            (uint64_t)step->effect.place.offset > type->index_offset) {
            type->index_offset = step->effect.place.offset;
            type->index_size = 1;
        }
    }
}

static bool covers_index(const struct cxx_type *type, const struct step *step)
{
    uint64_t skipped = type->index_offset - step->effect.place.offset;
    return type->index_size > 0 && step_writes_frame(step) && !step->effect.place.is_indexed &&
           skipped < WORD_SIZE && skipped + type->index_size <= width(step);
}

struct search {
    struct body *body;
    struct part *part;
    uint32_t store;
    uint32_t path[PATH_LIMIT]; // blocks, from the store's backwards
    size_t budget;
};

static void add_site(struct search *search, struct effect effect, size_t length, bool is_choice)
{
    struct body *body = search->body;
    struct cxx_type *type = body->type;
    const struct flow *flow = &search->part->flow;
    uint64_t skipped = type->index_offset - effect.place.offset;
    uint64_t index =
        truncate_to((uint64_t)effect.stored.offset >> 8 * (skipped % WORD_SIZE), type->index_size);
    uint32_t block = search->path[length - 1];
    size_t ordinal = cxx_ordinal_of_index(type, index);
    if (ordinal >=
        min_u64(CXX_POINT_LIMIT, body->resume.flow.steps.count + body->ramp.flow.steps.count))
        return;
    if (!type->compiler->keeps_all_points && ordinal > 0 &&
        (ends_coroutine(flow, block) || ends_coroutine(flow, search->path[0]))) {
        type->has_final_index = true;
        body->final_ordinal = max_u64(body->final_ordinal, ordinal);
        body->point_count = max_u64(body->point_count, ordinal);
        return;
    }
    uint32_t last_step = length == 1 ? search->store : flow->blocks.items[block].end - 1;
    vector_push(&body->sites, (struct site){search->part, search->store, last_step, ordinal,
                                            length == 1 && !is_choice});
    body->point_count = max_u64(body->point_count, ordinal + 1);
}

static struct effect run_path(const struct search *search, size_t length, enum decision assumption)
{
    struct flow *flow = &search->part->flow;
    struct machine machine =
        flow_machine_at(flow, flow->blocks.items[search->path[length - 1]].first);
    machine.assumption = assumption;
    struct effect effect = {0};
    for (size_t i = length; i-- > 0;) {
        const struct block *block = &flow->blocks.items[search->path[i]];
        for (uint32_t step = block->first; step < (i == 0 ? search->store + 1 : block->end); step++)
            effect = machine_step(&machine, &flow->steps.items[step].instruction, step);
    }
    return effect;
}

// Where paths that each set a constant have been merged into one store, tells them apart.
static void resolve_store(struct search *search, size_t length)
{
    const struct block *first = &search->part->flow.blocks.items[search->path[length - 1]];
    struct effect one = run_path(search, length, BRANCH_TAKEN),
                  other = run_path(search, length, BRANCH_NOT_TAKEN);
    if (one.stored.origin == ORIGIN_CONSTANT && other.stored.origin == ORIGIN_CONSTANT) {
        bool is_choice = one.stored.offset != other.stored.offset;
        add_site(search, one, length, is_choice);
        if (is_choice)
            add_site(search, other, length, is_choice);
        return;
    }
    // GCC's inlined destroy function sets the low bit of whatever is there.
    struct cxx_type *type = search->body->type;
    if (search->part->flow.steps.items[search->store].instruction.reads_memory ||
        length == PATH_LIMIT || search->budget == 0 || first->predecessors.count == 0) {
        type->has_unseen_stores |= !type->compiler->marks_destruction;
        return;
    }
    search->budget--;
    vector_each (predecessor, &first->predecessors) {
        search->path[length] = *predecessor;
        resolve_store(search, length + 1);
    }
}

static void find_sites(struct body *body, struct part *part)
{

    struct search search = {body, part, .budget = PATH_BUDGET};
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        // Around an inlined ramp, the frame may be gone and another in its place.
        if (!covers_index(body->type, &part->flow.steps.items[i]) ||
            (part->scope && part == &body->ramp && !part->annotations[i].block))
            continue;
        part->annotations[i].stores_index = true;
        search.store = i;
        search.path[0] = part->flow.steps.items[i].block;
        resolve_store(&search, 1);
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if (a->ordinal != b->ordinal)
        return compare_u64(a->ordinal, b->ordinal);
    return a->part != b->part ? (a->part > b->part) - (a->part < b->part)
                              : compare_u64(a->last_step, b->last_step);
}

struct end_search {
    uint32_t store;
    bool is_found;
};

static bool seek_end(void *context, struct part *part, uint32_t step)
{
    struct end_search *search = context;
    const struct block *block = flow_block_of(&part->flow, step);
    if (step + 1 != block->end)
        return true;
    for (uint32_t i = block->first; i < block->end; i++)
        if (part->annotations[i].stores_index && i != search->store)
            return false;
    search->is_found |= ends_coroutine(&part->flow, part->flow.steps.items[step].block);
    return !search->is_found;
}

// The final point clears the first word. A body that cannot end may have lost it altogether.
static bool is_gcc_final(struct body *body, size_t ordinal)
{
    struct end_search search = {NO_STEP};
    vector_each (site, &body->sites) {
        if (site->ordinal != ordinal)
            continue;
        search.store = site->store;
        part_walk(site->part, flow_block_of(&site->part->flow, site->last_step)->end - 1,
                  WALK_BACKWARDS, seek_end, &search);
        search.is_found |=
            ends_coroutine(&site->part->flow, site->part->flow.steps.items[site->store].block);
    }
    return search.is_found || search.store == NO_STEP;
}

// GCC's dispatch has a case for each point, even if no code is left to store it, and then traps.
static void count_gcc_points(struct body *body)
{
    size_t count = body->point_count, limit = count + UNSTORED_LIMIT;
    for (; count < limit; count++) {
        struct landing landing = dispatch(body, cxx_index_of_ordinal(body->type, count));
        if (landing.traps || landing.step == NO_STEP)
            break;
    }
    if (count == limit)
        count = body->point_count;
    body->type->has_final_index = count > 1 && is_gcc_final(body, count - 1);
    body->point_count = count - body->type->has_final_index;
}

static void find_entries(struct body *body)
{
    struct part *resume = &body->resume;
    body->entries = arena_allocate(&body->arena, body->point_count, sizeof(*body->entries));
    for (size_t ordinal = 0; ordinal < body->point_count; ordinal++) {
        uint32_t entry = dispatch(body, cxx_index_of_ordinal(body->type, ordinal)).step;
        if (entry == NO_STEP && body->point_count == 1 && resume->flow.steps.count > 0)
            entry = resume->flow.entry;
        body->entries[ordinal] = entry;
        if (entry != NO_STEP)
            resume->annotations[entry].resumes = ordinal + 1;
    }
}

static void read_sites(struct body *body, struct cxx_type *type, size_t case_limit)
{
    const struct model_context *context = cxx_context(type);
    *body = (struct body){.type = type, .point_count = 1};
    if (!flow_read(&body->resume.flow, debuginfo_code(context->debuginfo), &type->resume,
                   (struct flow_start){architecture.arguments[0], .case_limit = case_limit}))
        type->has_unseen_stores = true;
    const struct symbol *ramp = type->compiler->ramp_holds_body ? catalog_find_ramp(type) : NULL;
    if (ramp)
        flow_read(&body->ramp.flow, debuginfo_code(context->debuginfo), ramp,
                  (struct flow_start){NO_REGISTER, .header_word = type->resume.address});
    part_annotate(&body->resume, type, &body->arena);
    part_annotate(&body->ramp, type, &body->arena);
    if (type->index_size == 0 && !find_dispatched_index(body))
        find_unread_index(body);

    find_sites(body, &body->resume);
    find_sites(body, &body->ramp);
}

void body_read(struct body *body, struct cxx_type *type)
{
    read_sites(body, type,
               !type->compiler->keeps_all_points && type->point_count > 1 &&
                       !type->has_unseen_stores
                   ? type->point_count
                   : 0);
    // The next table in memory happened to lead into this function too. Such a path may store any
    // index, but the final one is the highest.
    size_t count = body->final_ordinal ?: body->point_count;
    if (!type->compiler->keeps_all_points && count > 1 && !type->has_unseen_stores &&
        body->resume.flow.first_table_cases > count) {
        body_deinit(body);
        read_sites(body, type, count);
    }
    if (type->compiler->keeps_all_points)
        count_gcc_points(body);
    vector_sort(&body->sites, compare_sites);
    vector_reserve(&body->sites, 1);
    body->first_site = arena_allocate(&body->arena, body->point_count + 1, sizeof(size_t));
    for (size_t ordinal = 0, site = 0; ordinal <= body->point_count; ordinal++) {
        while (site < body->sites.count && body->sites.items[site].ordinal < ordinal)
            site++;
        body->first_site[ordinal] = site;
    }
    find_entries(body);
}

void body_deinit(struct body *body)
{
    flow_deinit(&body->resume.flow);
    flow_deinit(&body->ramp.flow);
    vector_deinit(&body->sites);
    arena_deinit(&body->arena);
}

void part_walk(struct part *part, uint32_t from, enum walk_direction direction,
               bool (*visit)(void *context, struct part *part, uint32_t step), void *context)
{
    struct flow *flow = &part->flow;
    bool forwards = direction == WALK_FORWARDS;
    SCOPED(vector_deinit) struct index_vector starts = {0};
    vector_push(&starts, from);
    flow_begin_visit(flow);
    for (size_t i = 0, budget = WALK_BUDGET; i < starts.count; i++) {
        uint32_t step = starts.items[i];
        const struct block *block = flow_block_of(flow, step);
        uint32_t last = forwards ? block->end - 1 : block->first;
        bool goes_on;
        while ((goes_on = budget > 0 && visit(context, part, step)) && --budget > 0 && step != last)
            step += forwards ? 1 : -1;
        if (!goes_on)
            continue;
        const struct index_vector *edges = forwards ? &block->successors : &block->predecessors;
        vector_each (index, edges) {
            const struct block *next = &flow->blocks.items[*index];
            if (!next->is_dispatch && flow_visit(flow, *index))
                vector_push(&starts, forwards ? next->first : next->end - 1);
        }
    }
}
