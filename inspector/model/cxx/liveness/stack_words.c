#include "model/cxx/liveness/stack_words.h"

#include "code/callee.h"
#include "model/cxx/body/body.h"
#include "model/cxx/catalog.h"

enum {
    STACK_REACH = 64 * KIB, // from the stack pointer
    CALLER_REACH = 4 * KIB,
    RETURN_ADDRESS_LIMIT = 64,
};

static void note_word(struct cxx_model *model, uint64_t word, struct map *resumes,
                      struct address_vector *others)
{
    const struct model_context *context = model->base.context;
    struct module *module = target_module_at(context->target, word);
    if (!module) {
        vector_push(others, word);
        return;
    }
    const struct symbol *symbol =
        catalog_has_types(model, module) ? debuginfo_symbol_at(context->debuginfo, word) : NULL;
    if (symbol && symbol->address != word && catalog_role(symbol->name) == CXX_ROLE_RESUME)
        map_add(resumes, symbol->address);
}

static void read_stack(struct cxx_model *model, const struct thread *thread)
{
    struct target *target = model->base.context->target;
    SCOPED(map_deinit) struct map resumes = {0};
    SCOPED(vector_deinit) struct address_vector others = {0};
    for (unsigned i = 0; i < architecture.register_count; i++)
        note_word(model, thread->registers.values[i], &resumes, &others);
    uint64_t start = align_down(registers_sp(&thread->registers), WORD_SIZE), word;
    const struct region *region = target_region_at(target, start);
    uint64_t end = region ? min_u64(region->end, start + STACK_REACH) : start;
    for (uint64_t at = start; at < end && target_read_word(target, at, &word); at += WORD_SIZE)
        note_word(model, word, &resumes, &others);
    for (size_t i = 0; resumes.count > 0 && i < others.count; i++)
        if (target_read_word(target, others.items[i] + CXX_RESUME_WORD, &word) &&
            map_find(&resumes, word))
            map_add(&model->maybe_running, others.items[i]);
}

bool stacks_may_run(struct cxx_model *model, const struct coroutine *coroutine)
{
    if (!model->has_read_stacks)
        vector_each (thread, &model->base.context->target->threads)
            read_stack(model, thread);
    model->has_read_stacks = true;
    return map_find(&model->maybe_running, coroutine->address);
}

void stacks_forget(struct cxx_model *model)
{
    map_deinit(&model->maybe_running);
    model->has_read_stacks = false;
}

struct history {
    const struct body *body;
    bool *ordinals; // that the index can have
};

static bool seek_index(void *context, struct part *part, uint32_t step)
{
    struct history *history = context;
    const struct annotation *annotation = &part->annotations[step];
    if (annotation->stores_index) {
        vector_each (site, &history->body->sites)
            if (site->part == part && site->store == step)
                history->ordinals[min_u64(site->ordinal, history->body->point_count)] = true;
        return false;
    }
    // Several points may resume in one place.
    for (size_t ordinal = 0; annotation->resumes && ordinal < history->body->point_count; ordinal++)
        history->ordinals[ordinal] |= history->body->entries[ordinal] == step;
    return true;
}

// Keeps the frames whose index is one that leads to a place in the code, unless none is.
static void keep_fitting(struct cxx_type *type, uint64_t pc, struct coroutine_vector *frames)
{
    struct body body;
    body_read(&body, type);
    struct history history = {&body,
                              arena_allocate(&body.arena, body.point_count + 1, sizeof(bool))};
    uint32_t step = flow_step_at(&body.resume.flow, pc);
    if (step != NO_STEP)
        part_walk(&body.resume, step, WALK_BACKWARDS, seek_index, &history);
    size_t kept = 0;
    vector_each (frame, frames) {
        size_t ordinal = (uintptr_t)cxx_point_of(frame) - (uintptr_t)type->points;
        if (ordinal / sizeof(*type->points) < body.point_count &&
            history.ordinals[ordinal / sizeof(*type->points)])
            frames->items[kept++] = *frame;
    }
    frames->count = kept ?: frames->count;
    body_deinit(&body);
}

static const struct coroutine *frame_at(const struct coroutine_vector *frames, uint64_t address)
{
    const struct coroutine *frame = vector_floor(frames, address, address);
    if (!frame)
        return NULL;
    return frame->address == address ||
                   frame->address + cxx_type_of(frame->point->type)->promise.offset == address
               ? frame
               : NULL;
}

// Whoever resumed it has often kept the handle, or a pointer to the promise.
static const struct coroutine *held_by_callers(struct target *target,
                                               const struct activation *activation,
                                               const struct coroutine_vector *frames)
{
    const struct coroutine *found = NULL;
    uint64_t word;
    for (unsigned i = 0; !found && activation->caller && i < architecture.general_count; i++)
        if (registers_get(&activation->caller->registers, i, &word))
            found = frame_at(frames, word);
    uint64_t start = registers_sp(&activation->registers);
    for (uint64_t at = start; at < start + CALLER_REACH && target_read_word(target, at, &word);
         at += WORD_SIZE) {
        const struct coroutine *frame = frame_at(frames, word);
        if (found && frame && frame != found)
            return NULL;
        found = found ?: frame;
    }
    return found;
}

bool stacks_guess_frame(struct cxx_type *type, const struct activation *activation,
                        struct coroutine *out)
{
    const struct model_context *context = cxx_context(type);
    SCOPED(vector_deinit) struct coroutine_vector frames = {0};
    context->finder->all_of_type(context->finder, &type->base, &frames);
    if (frames.count > 1)
        keep_fitting(type, activation->pc, &frames);
    const struct coroutine *found =
        frames.count == 1 ? frames.items : held_by_callers(context->target, activation, &frames);
    if (!found)
        return false;
    *out = *found;
    out->state = COROUTINE_RUNNING;
    out->flags = (out->flags & ~COROUTINE_STATE_INFERRED) |
                 (frames.count > 1 ? COROUTINE_STATE_INFERRED : 0);
    return true;
}

// A function's use of a frame that it has on its stack.
struct stack_use {
    int64_t start; // from the stack pointer on entry
    const struct cxx_type *type;
    bool is_needed;
    bool is_made, is_ended; // what was last done to it, on some path
};

static bool is_inside(const struct stack_use *use, struct term place)
{
    return place.origin == ORIGIN_STACK &&
           (uint64_t)place.offset - use->start < use->type->base.size;
}

static bool seek_use(void *context, struct part *part, uint32_t number)
{
    struct stack_use *use = context;
    const struct step *step = &part->flow.steps.items[number];
    if (!is_inside(use, step->effect.place))
        return !use->is_needed;
    use->is_needed |=
        step->instruction.reads_memory ||
        (step->instruction.operation == OP_ADDRESS && step->effect.place.offset == use->start);
    return !step->instruction.writes_memory && !use->is_needed;
}

static bool stores_header(const struct stack_use *use, const struct step *step)
{
    uint64_t offset = step->effect.place.offset - use->start;
    return step->instruction.writes_memory && is_inside(use, step->effect.place) &&
           (offset == CXX_DESTROY_WORD
                ? (uint64_t)step->effect.stored.offset == use->type->cleanup
                : offset == 0 && step->instruction.target.size == CXX_HEADER_SIZE);
}

// A constant spilled to the stack looks like a header, but nothing is stored beside it.
static bool makes_on_stack(const struct flow *flow, const struct stack_use *use)
{
    const struct cxx_type *type = use->type;
    bool has_header = false, has_index = type->index_size == 0;
    vector_each (step, &flow->steps) {
        has_header |= stores_header(use, step);
        has_index |= step->instruction.writes_memory && is_inside(use, step->effect.place) &&
                     (uint64_t)(step->effect.place.offset - use->start) == type->index_offset &&
                     step->instruction.target.size == type->index_size;
    }
    return has_header && has_index;
}

static bool seek_making(void *context, struct part *part, uint32_t number)
{
    struct stack_use *use = context;
    const struct step *step = &part->flow.steps.items[number];
    const struct symbol *callee =
        step->instruction.operation == OP_CALL ? flow_callee(&part->flow, number) : NULL;
    bool makes = stores_header(use, step);
    bool ends =
        callee && callee->address == use->type->cleanup &&
        term_equals(flow_machine_at(&part->flow, number).state.registers[architecture.arguments[0]],
                    (struct term){ORIGIN_STACK, .offset = use->start});
    use->is_made |= makes;
    use->is_ended |= ends;
    return !makes && !ends;
}

// If the function at `pc` has the stack pointer `sp`.
static enum stack_verdict judge_in_function(const struct coroutine *coroutine, uint64_t pc,
                                            uint64_t sp)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    const struct symbol *function = debuginfo_symbol_at(cxx_context(type)->debuginfo, pc);
    struct part part = {0};
    if (!function || !function->is_function)
        return STACK_NOT_MADE;
    flow_read(&part.flow, debuginfo_code(cxx_context(type)->debuginfo), function,
              (struct flow_start){NO_REGISTER});
    uint32_t step = flow_step_at(&part.flow, pc);
    enum stack_verdict verdict = STACK_NOT_MADE;
    if (step != NO_STEP) {
        struct term stack = flow_machine_at(&part.flow, step).state.registers[architecture.sp];
        struct stack_use use = {stack.offset + (coroutine->address - sp), type};
        if (stack.origin == ORIGIN_STACK && makes_on_stack(&part.flow, &use)) {
            part_walk(&part, step, WALK_FORWARDS, seek_use, &use);
            if (!use.is_needed)
                part_walk(&part, step, WALK_BACKWARDS, seek_making, &use);
            verdict = use.is_needed                  ? STACK_IN_USE
                      : use.is_ended && !use.is_made ? STACK_NOT_MADE
                                                     : STACK_MADE;
        } else if (stack.origin != ORIGIN_STACK) {
            verdict = STACK_MADE;
        }
    }
    flow_deinit(&part.flow);
    return verdict;
}

enum stack_verdict stacks_judge_elided(const struct coroutine *coroutine,
                                       const struct thread *thread)
{
    struct target *target = cxx_context(cxx_type_of(coroutine->point->type))->target;
    uint64_t sp = registers_sp(&thread->registers), word;
    enum stack_verdict verdict = judge_in_function(coroutine, registers_pc(&thread->registers), sp);
    // The function that has it made a call just below, but old return addresses lie there too.
    size_t budget = RETURN_ADDRESS_LIMIT;
    for (uint64_t at = coroutine->address - WORD_SIZE; at >= sp && verdict == STACK_NOT_MADE;
         at -= WORD_SIZE) {
        if (!target_read_word(target, at, &word) || coroutine->address - at > STACK_REACH ||
            budget == 0)
            return STACK_MADE;
        const struct region *region = target_region_at(target, word);
        if (region && region->executable &&
            catalog_has_types(cxx_model_of(coroutine_model(coroutine)),
                              target_module_at(target, word))) {
            verdict = judge_in_function(coroutine, word - 1, at + WORD_SIZE);
            budget--;
        }
    }
    return verdict;
}
