#include "model/cxx/points/evidence.h"

#include "model/cxx/body/source.h"

// A step of an awaiter's or promise's member function that a point's code leads to.
struct mark {
    struct part *part;
    uint32_t step;
    size_t rank;
};

struct gathering {
    struct body *body;
    struct source_place function;
    struct evidence *all;
    VECTOR_OF(struct mark);
    struct map owners; // by call: one more than the rank of the point that leads to it, or SIZE_MAX

    const struct site *site;
    size_t rank;
    const struct scope *before, *after;
    bool statements_differ;
};

static bool is_users(const struct gathering *gathering, struct source_place place)
{
    const struct cxx_type *type = gathering->body->type;
    if (place.line == 0)
        return false;
    if (place.line < gathering->function.line && same_string(place.file, gathering->function.file))
        return false;
    if (place.line == gathering->function.line && place.column <= gathering->function.column)
        return false;
    // GCC puts much of its own code at the closing brace.
    return place.line != type->last_line || place.column != type->last_column;
}

static uint64_t call_key(const struct note *note)
{
    return note->inlined ? (uintptr_t)note->inlined : (uintptr_t)note;
}

static void add_mark(struct gathering *gathering, struct part *part, uint32_t step)
{
    const struct note *note = &part->notes[step];
    if (!is_users(gathering, note->place))
        return;
    struct map_entry *owner = map_insert(&gathering->owners, call_key(note));
    owner->number =
        owner->number == 0 || owner->number == gathering->rank + 1 ? gathering->rank + 1 : SIZE_MAX;
    vector_push(gathering, (struct mark){part, step, gathering->rank});
}

static bool stores_other_index(const struct gathering *gathering, const struct part *part,
                               const struct block *block)
{
    for (uint32_t i = block->first; i < block->end; i++)
        if (part->notes[i].stores_index && i != gathering->site->store)
            return true;
    return false;
}

static bool seek_suspend(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    const struct note *note = &part->notes[step];
    const struct block *block = flow_block_of(&part->flow, step);
    if (step != gathering->site->store &&
        (note->resumes || note->stores_index || note->call == CALL_RESUME ||
         (step == block->first && stores_other_index(gathering, part, block))))
        return false;
    if (note->call == CALL_SUSPEND)
        add_mark(gathering, part, step);
    return note->call != CALL_SUSPEND ||
           part->flow.steps.items[step].instruction.operation != OP_CALL;
}

// Instructions of await_suspend may be moved ahead of the store, but not out of its block.
static bool seek_earlier_calls(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    const struct note *note = &part->notes[step];
    if (step == gathering->site->store)
        return !note->resumes;
    bool is_in_block =
        flow_block_of(&part->flow, step) == flow_block_of(&part->flow, gathering->site->last_step);
    if (note->stores_index || (note->call == CALL_SUSPEND && !is_in_block))
        return false;
    if (note->call == CALL_YIELD || note->call == CALL_SUSPEND)
        add_mark(gathering, part, step);
    return !note->resumes && note->call != CALL_YIELD && (note->call != CALL_RESUME || is_in_block);
}

static bool seek_before(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    struct evidence *evidence = &gathering->all[gathering->rank];
    const struct note *note = &part->notes[step];
    if (step == gathering->site->store)
        return !note->resumes;
    if (note->stores_index || evidence->before.line)
        return false;
    if (is_users(gathering, note->place)) {
        evidence->before = note->place;
        gathering->before = note->block;
        if (note->call == CALL_READY)
            evidence->hint = note->place;
    }
    return !note->resumes;
}

static bool seek_statement(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    struct evidence *evidence = &gathering->all[gathering->rank];
    const struct note *note = &part->notes[step];
    struct source_place found = note->statement;
    if (note->stores_index && step != gathering->site->store)
        return false;
    if (found.line && !evidence->statement.line)
        evidence->statement = found;
    gathering->statements_differ |= found.line && found.line != evidence->statement.line;
    return !found.line && !note->resumes;
}

static bool seek_after(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    struct evidence *evidence = &gathering->all[gathering->rank];
    const struct note *note = &part->notes[step];
    if (note->call == CALL_RESUME) {
        add_mark(gathering, part, step);
    } else if (is_users(gathering, note->place) && !evidence->after.line) {
        evidence->after = note->place;
        gathering->after = note->block;
    }
    bool is_call = part->flow.steps.items[step].instruction.operation == OP_CALL;
    return !note->stores_index && !is_call &&
           (note->call == CALL_OTHER || note->call == CALL_RESUME) &&
           (!evidence->after.line || !part->flow.steps.items[step].starts_block ||
            step == gathering->body->entries[gathering->rank]);
}

static const struct scope *common_scope(const struct scope *a, const struct scope *b)
{
    for (; a; a = a->parent)
        for (const struct scope *other = b; other; other = other->parent)
            if (other == a)
                return a;
    return NULL;
}

static void read_store(struct gathering *gathering, const struct site *site)
{
    struct evidence *evidence = &gathering->all[site->rank];
    const struct note *note = &site->part->notes[site->store];
    if (!is_users(gathering, note->place)) {
        evidence->is_initial |= note->place.line != 0;
        return;
    }
    if (gathering->body->type->compiler == CXX_CLANG) {
        evidence->keyword = note->place;
        // The ramp may hold a second copy of the body, without its variables.
        if (!evidence->scope || site->part == &gathering->body->resume)
            evidence->scope = note->block;
    } else if (!site->part->marks_statements && !note->inlined) {
        evidence->statement = note->place; // as GCC 12 has it at -O0
    }
}

static void explore_point(struct gathering *gathering, size_t rank)
{
    struct body *body = gathering->body;
    struct evidence *evidence = &gathering->all[rank];
    gathering->rank = rank;
    gathering->before = gathering->after = NULL;
    gathering->statements_differ = false;
    body_each_site(site, body, rank)
    {
        gathering->site = site;
        if (site->owns_store) {
            read_store(gathering, site);
            part_walk(site->part, site->store, WALK_FORWARDS, seek_suspend, gathering);
        }
        part_walk(site->part, site->last_step, WALK_BACKWARDS, seek_earlier_calls, gathering);
        part_walk(site->part, site->last_step, WALK_BACKWARDS, seek_before, gathering);
        if (site->part->marks_statements)
            part_walk(site->part, flow_block_of(&site->part->flow, site->last_step)->end - 1,
                      WALK_BACKWARDS, seek_statement, gathering);
    }
    if (body->entries[rank] != NO_STEP)
        part_walk(&body->resume, body->entries[rank], WALK_FORWARDS, seek_after, gathering);
    if (gathering->statements_differ)
        evidence->statement = (struct source_place){0};
    if (!evidence->hint.line && evidence->before.column &&
        position_compare(position_of(evidence->before), position_of(evidence->after)) == 0)
        evidence->hint = evidence->before;
    if (!evidence->scope)
        evidence->scope = common_scope(gathering->before, gathering->after);
}

static void use_mark(struct gathering *gathering, const struct mark *mark)
{
    struct evidence *evidence = &gathering->all[mark->rank];
    const struct note *note = &mark->part->notes[mark->step];
    bool is_gcc = gathering->body->type->compiler == CXX_GCC;
    bool is_shared = map_find(&gathering->owners, call_key(note))->number == SIZE_MAX;
    evidence->is_yield |= note->call == CALL_YIELD && !is_shared;
    // Code that several points share has the place of any one of them.
    if (is_shared)
        return;
    // GCC leaves each await_resume of an expression until after its last suspension.
    bool is_others =
        is_gcc && note->call == CALL_RESUME &&
        position_compare(position_of(note->place), position_of(evidence->operand)) != 0;
    if (note->call != CALL_YIELD && !is_others)
        awaiter_read_call(evidence, gathering->body->type, mark->part, mark->step);
    struct source_place *place = note->call == CALL_RESUME            ? &evidence->hint
                                 : is_gcc || note->call == CALL_YIELD ? &evidence->operand
                                                                      : &evidence->keyword;
    if (!place->line) {
        *place = note->place;
        if (note->call != CALL_RESUME || !evidence->scope)
            evidence->scope = note->block;
    }
}

// Clang 21 and later label the places where resumptions land.
static void read_labels(struct gathering *gathering, const struct scope *scope, int depth)
{
    const struct scope_label *labels;
    for (size_t i = 0, count = scope_labels(scope, &labels); i < count; i++) {
        const char *prefix = "__coro_resume_";
        if (!labels[i].name || !starts_with(labels[i].name, prefix))
            continue;
        size_t rank = strtoul(labels[i].name + strlen(prefix), NULL, 10);
        if (rank < gathering->body->rank_count && is_users(gathering, labels[i].declared)) {
            gathering->all[rank].keyword = labels[i].declared;
            gathering->all[rank].scope = gathering->all[rank].scope ?: scope;
        }
    }
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK && depth < SCOPE_DEPTH_LIMIT)
            read_labels(gathering, children[i], depth + 1);
}

struct source_place evidence_function_place(const struct body *body)
{
    struct source_place function = body->type->declared;
    for (uint32_t i = 0; body->type->compiler == CXX_CLANG && i < body->resume.flow.steps.count;
         i++) {
        struct source_place place = body->resume.notes[i].place;
        if (place.line == function.line && place.column > 0 &&
            (function.column == 0 || place.column < function.column))
            function.column = place.column;
    }
    return function;
}

struct evidence *evidence_gather(struct body *body)
{
    struct gathering gathering = {
        .body = body,
        .function = evidence_function_place(body),
        .all = arena_allocate(&body->arena, body->rank_count, sizeof(struct evidence)),
    };
    for (size_t rank = 0; rank < body->rank_count; rank++)
        explore_point(&gathering, rank);
    vector_each (mark, &gathering)
        use_mark(&gathering, mark);
    free(gathering.items);
    map_deinit(&gathering.owners);
    if (body->type->compiler == CXX_GCC)
        awaiters_match_members(body, gathering.all);
    else if (body->type->function)
        read_labels(&gathering, body->type->function, 0);
    return gathering.all;
}
