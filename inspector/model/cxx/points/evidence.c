#include "model/cxx/points/evidence.h"

// A step of an awaiter's or promise's member function that a point's code leads to.
struct mark {
    struct part *part;
    uint32_t step;
    size_t ordinal;
};

struct gathering {
    struct body *body;
    struct source_place function;
    struct evidence *all;
    VECTOR_OF(struct mark);
    struct map
        owners; // by call: one more than the ordinal of the point that leads to it, or SIZE_MAX

    const struct site *site;
    size_t ordinal;
    const struct scope *before, *after;
    bool statements_differ, is_in_operand;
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

static uint64_t call_key(const struct annotation *annotation)
{
    return annotation->inlined ? (uintptr_t)annotation->inlined : (uintptr_t)annotation;
}

static void add_mark(struct gathering *gathering, struct part *part, uint32_t step)
{
    const struct annotation *annotation = &part->annotations[step];
    if (!is_users(gathering, annotation->place))
        return;
    struct map_entry *owner = map_insert(&gathering->owners, call_key(annotation));
    owner->number = owner->number == 0 || owner->number == gathering->ordinal + 1
                        ? gathering->ordinal + 1
                        : SIZE_MAX;
    vector_push(gathering, (struct mark){part, step, gathering->ordinal});
}

static bool stores_other_index(const struct gathering *gathering, const struct part *part,
                               const struct block *block)
{
    for (uint32_t i = block->first; i < block->end; i++)
        if (part->annotations[i].stores_index && i != gathering->site->store)
            return true;
    return false;
}

static bool seek_suspend(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    const struct annotation *annotation = &part->annotations[step];
    const struct block *block = flow_block_of(&part->flow, step);
    if (step != gathering->site->store &&
        (annotation->resumes || annotation->stores_index || annotation->call == CALL_RESUME ||
         (step == block->first && stores_other_index(gathering, part, block))))
        return false;
    if (annotation->call == CALL_SUSPEND)
        add_mark(gathering, part, step);
    return annotation->call != CALL_SUSPEND ||
           part->flow.steps.items[step].instruction.operation != OP_CALL;
}

// Instructions of await_suspend may be moved ahead of the store, but not out of its block.
static bool seek_earlier_calls(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    const struct annotation *annotation = &part->annotations[step];
    if (step == gathering->site->store)
        return !annotation->resumes;
    bool is_in_block =
        flow_block_of(&part->flow, step) == flow_block_of(&part->flow, gathering->site->last_step);
    if (annotation->stores_index || (annotation->call == CALL_SUSPEND && !is_in_block))
        return false;
    // Clang 14 may credit the reload or the saving of a value to an earlier point's yield_value,
    // and so too whatever follows with no line. A point's own is a store or a call, and comes after
    // the calls in its operand.
    const struct instruction *instruction = &part->flow.steps.items[step].instruction;
    gathering->is_in_operand |= instruction->operation == OP_CALL && annotation->call == CALL_OTHER;
    if (annotation->call == CALL_YIELD && gathering->body->type->compiler->records_keywords &&
        (gathering->is_in_operand ||
         (!instruction->writes_memory && instruction->operation != OP_CALL)))
        return !annotation->resumes;
    if (annotation->call == CALL_YIELD || annotation->call == CALL_SUSPEND)
        add_mark(gathering, part, step);
    return !annotation->resumes && annotation->call != CALL_YIELD &&
           (annotation->call != CALL_RESUME || is_in_block);
}

static bool seek_before(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    struct evidence *evidence = &gathering->all[gathering->ordinal];
    const struct annotation *annotation = &part->annotations[step];
    if (step == gathering->site->store)
        return !annotation->resumes;
    if (annotation->stores_index || evidence->before.line)
        return false;
    if (is_users(gathering, annotation->place)) {
        evidence->before = annotation->place;
        gathering->before = annotation->block;
        if (annotation->call == CALL_READY)
            evidence->hint = annotation->place;
    }
    return !annotation->resumes;
}

static bool seek_statement(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    struct evidence *evidence = &gathering->all[gathering->ordinal];
    const struct annotation *annotation = &part->annotations[step];
    struct source_place found = annotation->statement;
    if (annotation->stores_index && step != gathering->site->store)
        return false;
    if (found.line && !evidence->statement.line)
        evidence->statement = found;
    gathering->statements_differ |= found.line && found.line != evidence->statement.line;
    return !found.line && !annotation->resumes;
}

static bool seek_after(void *context, struct part *part, uint32_t step)
{
    struct gathering *gathering = context;
    struct evidence *evidence = &gathering->all[gathering->ordinal];
    const struct annotation *annotation = &part->annotations[step];
    if (annotation->call == CALL_RESUME) {
        add_mark(gathering, part, step);
    } else if (is_users(gathering, annotation->place) && !evidence->after.line) {
        evidence->after = annotation->place;
        gathering->after = annotation->block;
    }
    bool is_call = part->flow.steps.items[step].instruction.operation == OP_CALL;
    return !annotation->stores_index && !is_call &&
           (annotation->call == CALL_OTHER || annotation->call == CALL_RESUME) &&
           (!evidence->after.line || !part->flow.steps.items[step].starts_block ||
            step == gathering->body->entries[gathering->ordinal]);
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
    struct evidence *evidence = &gathering->all[site->ordinal];
    const struct annotation *annotation = &site->part->annotations[site->store];
    if (!is_users(gathering, annotation->place)) {
        evidence->is_initial |= annotation->place.line != 0;
        return;
    }
    if (gathering->body->type->compiler->records_keywords) {
        evidence->keyword = annotation->place;
        // The ramp may hold a second copy of the body, without its variables.
        if (!evidence->scope || site->part == &gathering->body->resume)
            evidence->scope = annotation->block;
    } else if (!site->part->marks_statements && !annotation->inlined) {
        evidence->statement = annotation->place; // as GCC 12 has it at -O0
    }
}

static void explore_point(struct gathering *gathering, size_t ordinal)
{
    struct body *body = gathering->body;
    struct evidence *evidence = &gathering->all[ordinal];
    gathering->ordinal = ordinal;
    gathering->before = gathering->after = NULL;
    gathering->statements_differ = false;
    body_each_site(site, body, ordinal)
    {
        gathering->site = site;
        gathering->is_in_operand = false;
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
    if (body->entries[ordinal] != NO_STEP)
        part_walk(&body->resume, body->entries[ordinal], WALK_FORWARDS, seek_after, gathering);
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
    struct evidence *evidence = &gathering->all[mark->ordinal];
    const struct annotation *annotation = &mark->part->annotations[mark->step];
    bool records_keywords = gathering->body->type->compiler->records_keywords;
    bool is_shared = map_find(&gathering->owners, call_key(annotation))->number == SIZE_MAX;
    evidence->is_yield |= annotation->call == CALL_YIELD && !is_shared;
    // Code that several points share has the place of any one of them.
    if (is_shared)
        return;
    // GCC leaves each await_resume of an expression until after its last suspension.
    bool is_others =
        !records_keywords && annotation->call == CALL_RESUME &&
        position_compare(position_of(annotation->place), position_of(evidence->operand)) != 0;
    if (annotation->call != CALL_YIELD && !is_others)
        awaiter_read_call(evidence, gathering->body->type, mark->part, mark->step);
    struct source_place *place = annotation->call == CALL_RESUME ? &evidence->hint
                                 : !records_keywords || annotation->call == CALL_YIELD
                                     ? &evidence->operand
                                     : &evidence->keyword;
    if (!place->line) {
        *place = annotation->place;
        if (annotation->call != CALL_RESUME || !evidence->scope)
            evidence->scope = annotation->block;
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
        size_t ordinal = strtoul(labels[i].name + strlen(prefix), NULL, 10);
        if (ordinal < gathering->body->point_count && is_users(gathering, labels[i].declared)) {
            gathering->all[ordinal].keyword = labels[i].declared;
            gathering->all[ordinal].scope = gathering->all[ordinal].scope ?: scope;
        }
    }
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK && depth < SCOPE_DEPTH_LIMIT)
            read_labels(gathering, children[i], depth + 1);
}

struct evidence *evidence_gather(struct body *body)
{
    struct gathering gathering = {
        .body = body,
        .function = body_name_place(body),
        .all = arena_allocate(&body->arena, body->point_count, sizeof(struct evidence)),
    };
    for (size_t ordinal = 0; ordinal < body->point_count; ordinal++)
        explore_point(&gathering, ordinal);
    vector_each (mark, &gathering)
        use_mark(&gathering, mark);
    // At -O0, GCC 14 may give the store its operand's place, which says nothing of the statement.
    for (struct evidence *each = gathering.all; each < gathering.all + body->point_count; each++)
        if (!body->resume.marks_statements &&
            position_compare(position_of(each->statement), position_of(each->operand)) == 0)
            each->statement = (struct source_place){0};
    free(gathering.items);
    map_deinit(&gathering.owners);
    if (body->type->compiler->keeps_all_variables)
        awaiters_match_members(body, gathering.all);
    else if (body->type->function)
        read_labels(&gathering, body->type->function, 0);
    return gathering.all;
}
