// Finds the object that each point awaits: from the calls of its member functions and, with GCC,
// from the members of the frame.
#include <ctype.h>
#include <limits.h>

#include "code/callee.h"
#include "model/cxx/points/evidence.h"

struct awaiter {
    uint64_t order;
    const struct member *member;
};

struct awaiter_vector {
    VECTOR_OF(struct awaiter);
};

// The inlined call of a kind that a scope is, or that it wraps.
static const struct scope *unwrap(const struct scope *scope, enum call_kind kind)
{
    if (scope_function_info(scope)->owner)
        return scope;
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_INLINED && call_kind_in(children[i]) == kind)
            return children[i];
    return NULL;
}

static const struct scope *called_method(const struct flow *flow, uint32_t step,
                                         enum call_kind kind)
{
    const struct symbol *callee = flow_calls(flow, step) ? flow_callee(flow, step) : NULL;
    if (!callee || call_kind_of(callee->name) != kind)
        return NULL;
    return debuginfo_function_at(debuginfo_of_code(flow->code), callee->address);
}

static const struct scope *wrapped_method(const struct code_host *host, const struct scope *wrapper)
{
    const struct scope *method = unwrap(wrapper, CALL_SUSPEND);
    if (method || wrapper->range_count == 0)
        return method;
    struct flow flow;
    struct range code = wrapper->ranges[0];
    flow_read(&flow, host, &(struct symbol){code.start, code.end - code.start},
              (struct flow_start){NO_REGISTER});
    for (uint32_t i = 0; i < flow.steps.count && !method; i++)
        method = called_method(&flow, i, CALL_SUSPEND);
    flow_deinit(&flow);
    return method;
}

static bool takes_address(const struct flow *flow, uint64_t offset)
{
    vector_each (step, &flow->steps)
        if (step->instruction.operation == OP_ADDRESS &&
            term_equals(step->effect.place, (struct term){ORIGIN_FRAME, .offset = offset}))
            return true;
    return false;
}

struct watch {
    uint64_t offset;
    bool is_written;
};

static bool seek_write(void *context, struct part *part, uint32_t number)
{
    struct watch *watch = context;
    const struct step *step = &part->flow.steps.items[number];
    watch->is_written |= step_writes_frame(step) &&
                         watch->offset - step->effect.place.offset < step->instruction.target.size;
    return !watch->is_written && part->annotations[number].call != CALL_RESUME;
}

// Whether the slot that a pointer was loaded from still holds it at the suspension.
static bool stays(struct part *part, struct term pointer, uint64_t offset)
{
    struct watch watch = {offset};
    uint32_t load;
    term_step(pointer, &load);
    part_walk(part, load, WALK_FORWARDS, seek_write, &watch);
    return !watch.is_written;
}

static void note_address(struct evidence *evidence, struct part *part, enum call_kind call,
                         struct term self)
{
    uint64_t pointer = flow_loaded_from(&part->flow, (struct term){self.origin});
    if (self.is_indexed || self.is_stale)
        return;
    if (term_is_frame(self) && self.offset >= CXX_HEADER_SIZE)
        evidence->awaiter.offset = self.offset;
    else if (pointer ? call == CALL_RESUME || stays(part, self, pointer)
                     : self.origin == ORIGIN_CONSTANT &&
                           target_region_at(debuginfo_target(debuginfo_of_code(part->flow.code)),
                                            self.offset))
        evidence->outside_awaiter = (struct cxx_pointer){pointer, self.offset};
}

static bool covers_index(const struct cxx_type *type, struct cxx_slot object)
{
    return object.type && type->index_size > 0 &&
           type->index_offset - object.offset < type_size(object.type);
}

// A temporary is written on its line, and its first word is not read unless that is written too.
static bool is_made_on_line(struct part *part, struct cxx_slot object, int line)
{
    struct term start = {ORIGIN_FRAME, .offset = object.offset};
    bool is_read = false, is_written = false;
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        const struct step *step = &part->flow.steps.items[i];
        if (part->annotations[i].place.line != line)
            continue;
        if (step->instruction.operation == OP_CALL)
            is_written |= term_equals(
                flow_machine_at(&part->flow, i).state.registers[architecture.arguments[0]], start);
        if (!term_equals(step->effect.place, start))
            continue;
        is_read |= step->instruction.reads_memory && step->instruction.source.size == WORD_SIZE;
        is_written |= step->instruction.writes_memory;
    }
    return (is_written || !is_read) && part_first_touch(part, object, line) != NO_STEP;
}

static uint64_t find_mentioned_global(const struct part *part, const struct scope *inlined,
                                      uint64_t size)
{
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        struct term place = part->flow.steps.items[i].effect.place;
        const struct symbol *symbol =
            part->annotations[i].inlined == inlined && place.origin == ORIGIN_CONSTANT
                ? debuginfo_symbol_at(debuginfo_of_code(part->flow.code), place.offset)
                : NULL;
        if (symbol && symbol->size == size)
            return symbol->address;
    }
    return 0;
}

static void read_inlined_this(struct evidence *evidence, const struct cxx_type *type,
                              struct part *part, uint32_t step, const struct scope *method)
{
    const struct annotation *annotation = &part->annotations[step];
    struct whereabouts found = part_locate_this(part, method, step);
    struct cxx_slot object = {scope_function_info(method)->owner, found.offset};
    if (!found.offset) {
        note_address(evidence, part, annotation->call, found.value);
        if (object.type && !evidence->mentioned_global && found.value.origin == ORIGIN_UNSET)
            evidence->mentioned_global =
                find_mentioned_global(part, annotation->inlined, type_size(object.type));
    } else if (type->compiler->keeps_all_variables || covers_index(type, object)) {
        evidence->outside_awaiter = (struct cxx_pointer){found.offset};
    } else if (object.type &&
               (annotation->call == CALL_SUSPEND || takes_address(&part->flow, found.offset)) &&
               is_made_on_line(part, object, annotation->place.line)) {
        // Clang says the same of a pointer spilled there.
        evidence->awaiter.offset = found.offset;
    }
}

void awaiter_read_call(struct evidence *evidence, const struct cxx_type *type, struct part *part,
                       uint32_t step)
{
    struct flow *flow = &part->flow;
    const struct annotation *annotation = &part->annotations[step];
    const struct scope *method =
        annotation->inlined ? unwrap(annotation->inlined, annotation->call) : NULL;
    if (method && !evidence->awaiter.offset) {
        read_inlined_this(evidence, type, part, step, method);
    } else if (!method && flow_calls(flow, step)) {
        const struct scope *wrapper = called_wrapper(flow, step);
        method = wrapper ? wrapped_method(flow->code, wrapper)
                         : called_method(flow, step, annotation->call);
        // A large result comes before `this`, and a copy of the function may have lost it.
        if (method && annotation->call == CALL_SUSPEND && !evidence->awaiter.offset &&
            (wrapper || !strchr(flow_callee(flow, step)->name, '.')))
            note_address(evidence, part, annotation->call,
                         flow_machine_at(flow, step).state.registers[architecture.arguments[0]]);
    }
    // A base class may declare some of the three functions.
    const struct type *owner = method ? scope_function_info(method)->owner : NULL;
    if (owner && (!evidence->awaiter.type || type_size(owner) > type_size(evidence->awaiter.type)))
        evidence->awaiter.type = owner;
}

// GCC gives each awaiter that is not a variable already a member, AwK_depth_scope or
// YdK_depth_scope. K follows the source, whereas indexes follow evaluation.
enum cxx_point_kind awaiter_member_kind(const char *name)
{
    if (!name)
        return CXX_POINT_UNKNOWN;
    if (starts_with(name, "Is_") || starts_with(name, "Fs_"))
        return name[0] == 'I' ? CXX_POINT_INITIAL : CXX_POINT_FINAL;
    if ((!starts_with(name, "Aw") && !starts_with(name, "Yd")) || !isdigit((unsigned char)name[2]))
        return CXX_POINT_UNKNOWN;
    return name[0] == 'A' ? CXX_POINT_AWAIT : CXX_POINT_YIELD;
}

// Scopes are numbered in the order of evaluation. The awaiters of one statement share a scope, and
// are declared last to first.
static void list_awaiters(const struct type *frame, struct awaiter_vector *out)
{
    const struct member *members;
    for (size_t i = type_members(frame, &members), place = 0; i-- > 0; place++) {
        enum cxx_point_kind kind = awaiter_member_kind(members[i].name);
        const char *scope = members[i].name ? strrchr(members[i].name, '_') : NULL;
        if (scope && (kind == CXX_POINT_AWAIT || kind == CXX_POINT_YIELD))
            vector_push(out,
                        (struct awaiter){strtoul(scope + 1, NULL, 10) << 32 | place, &members[i]});
    }
    vector_sort(out, compare_leading_u64);
}

// The block that declares each awaiter, by its K.
static void find_blocks(const struct scope *scope, struct map *blocks, int depth)
{
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++) {
        enum cxx_point_kind kind = awaiter_member_kind(variables[i]->name);
        if (variables[i]->is_artificial && (kind == CXX_POINT_AWAIT || kind == CXX_POINT_YIELD))
            map_insert(blocks, strtoul(variables[i]->name + 2, NULL, 10))->pointer = (void *)scope;
    }
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK && depth < SCOPE_DEPTH_LIMIT)
            find_blocks(children[i], blocks, depth + 1);
}

static const struct scope *block_of(const struct map *blocks, const struct awaiter *awaiter)
{
    return map_get(blocks, strtoul(awaiter->member->name + 2, NULL, 10));
}

static void give(struct evidence *evidence, const struct awaiter *awaiter, const struct map *blocks)
{
    evidence->awaiter = (struct cxx_slot){awaiter->member->type, awaiter->member->offset};
    evidence->is_yield = awaiter_member_kind(awaiter->member->name) == CXX_POINT_YIELD;
    evidence->scope = block_of(blocks, awaiter) ?: evidence->scope;
}

static bool has_type(const struct type *type, const struct type *wanted, int depth)
{
    if (same_string(type_strip(type)->name, type_strip(wanted)->name))
        return true;
    const struct member *members;
    for (size_t i = 0, count = type_members(type, &members); i < count; i++)
        if (members[i].is_base && depth < SCOPE_DEPTH_LIMIT &&
            has_type(members[i].type, wanted, depth + 1))
            return true;
    return false;
}

struct matching {
    const struct body *body;
    struct evidence *evidence;
    struct awaiter_vector awaiters;
    struct map blocks;
    size_t slack;        // the points that await a variable, and so have no member
    int *before, *after; // the best scores, by awaiters and then by slack used, from either end
};

// How well the code at a point agrees with its having an awaiter.
static int agreement(const struct matching *matching, size_t ordinal, const struct awaiter *awaiter)
{
    const struct body *body = matching->body;
    const struct evidence *evidence = &matching->evidence[ordinal];
    const struct member *member = awaiter->member;
    if (evidence->awaiter.offset)
        return evidence->awaiter.offset - member->offset < max_u64(type_size(member->type), 1) ? 8
                                                                                               : -8;
    if (evidence->outside_awaiter.offset || evidence->outside_awaiter.addend)
        return type_unalias(member->type)->kind == TYPE_STRUCT ? -8 : 0;
    if (evidence->is_yield)
        return awaiter_member_kind(member->name) == CXX_POINT_YIELD ? 4 : -4;
    if (body->first_site[ordinal] == body->first_site[ordinal + 1])
        return 2;
    int score = !evidence->awaiter.type                             ? 0
                : has_type(member->type, evidence->awaiter.type, 0) ? 1
                                                                    : -4;
    const struct scope *block = block_of(&matching->blocks, awaiter);
    body_each_site(site, body,
                   ordinal) if (block && site->part->annotations[site->last_step].block ==
                                             block) return score +
        2;
    return score + (block && evidence->scope == block);
}

static int *score_at(const struct matching *matching, int *table, size_t awaiters, size_t slack)
{
    return &table[awaiters * (matching->slack + 1) + slack];
}

static void fill(const struct matching *matching, int *table, bool is_reversed)
{
    size_t count = matching->awaiters.count;
    for (size_t a = 1; a <= count; a++) {
        for (size_t slack = 0; slack <= matching->slack; slack++) {
            size_t index = is_reversed ? count - a : a - 1;
            size_t ordinal = 1 + index + (is_reversed ? matching->slack - slack : slack);
            int score = *score_at(matching, table, a - 1, slack) +
                        agreement(matching, ordinal, &matching->awaiters.items[index]);
            if (slack > 0 && *score_at(matching, table, a, slack - 1) > score)
                score = *score_at(matching, table, a, slack - 1);
            *score_at(matching, table, a, slack) = score;
        }
    }
}

// The ordinal that an awaiter has in the best matching, or 0 if the best ones differ.
static size_t best_ordinal(const struct matching *matching, size_t index)
{
    size_t ordinal = 0, later = matching->awaiters.count - index - 1;
    int best = INT_MIN;
    for (size_t slack = 0; slack <= matching->slack; slack++) {
        int score = *score_at(matching, matching->before, index, slack) +
                    agreement(matching, 1 + index + slack, &matching->awaiters.items[index]) +
                    *score_at(matching, matching->after, later, matching->slack - slack);
        if (score >= best)
            ordinal = score > best ? 1 + index + slack : 0;
        best = score > best ? score : best;
    }
    return ordinal;
}

static void match(struct matching *matching)
{
    SCOPED(arena_deinit) struct arena scratch = {0};
    size_t count = matching->awaiters.count, cells = (count + 1) * (matching->slack + 1);
    matching->before = arena_allocate(&scratch, cells, sizeof(int));
    matching->after = arena_allocate(&scratch, cells, sizeof(int));
    size_t *ordinals = arena_allocate(&scratch, count + 1, sizeof(*ordinals));
    fill(matching, matching->before, false);
    fill(matching, matching->after, true);
    for (size_t i = 0; i < count; i++)
        ordinals[i] = best_ordinal(matching, i);
    for (size_t i = 0; i < count; i++)
        if (ordinals[i] && agreement(matching, ordinals[i], &matching->awaiters.items[i]) >= 0)
            give(&matching->evidence[ordinals[i]], &matching->awaiters.items[i], &matching->blocks);
}

void awaiters_match_members(const struct body *body, struct evidence *evidence)
{
    const struct cxx_type *type = body->type;
    if (!type->frame_type)
        return;
    struct matching matching = {body, evidence};
    list_awaiters(type->frame_type, &matching.awaiters);
    find_blocks(type->function, &matching.blocks, 0);
    // Awaiters after an endless loop have no points left.
    matching.awaiters.count = min_u64(matching.awaiters.count, body->point_count - 1);
    matching.slack = body->point_count - 1 - matching.awaiters.count;
    if (matching.awaiters.count * matching.slack <= CELL_LIMIT)
        match(&matching);
    vector_deinit(&matching.awaiters);
    map_deinit(&matching.blocks);
}
