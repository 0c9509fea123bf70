// Which blocks, inlined calls, variables and labels does a function hold?
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/dwarf/lists.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/scopes/scope_node.h"
#include "debuginfo/types/type_node.h"

enum {
    SCOPE_DEPTH_LIMIT = 1024
};

static struct arena *arena_of(const struct scope_node *node)
{
    return unit_image(node->entry.unit)->arena;
}

static uint64_t placed_address(const struct attribute *attribute)
{
    uint64_t address = attribute_address(attribute);
    struct range range = {address, address};
    return attribute->form && image_place_code(unit_image(attribute->unit), &range) ? range.start
                                                                                    : 0;
}

static void read_code(struct scope_node *node, const struct die *die)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    ranges_read(die_attribute(die, DW_AT_low_pc), die_attribute(die, DW_AT_high_pc),
                die_attribute(die, DW_AT_ranges), &ranges);
    struct scope *scope = &node->scope;
    scope->entry = placed_address(die_attribute(die, DW_AT_entry_pc));
    if (scope->entry == 0 && ranges.count > 0)
        scope->entry = ranges.items[0].start + die_number(die, DW_AT_entry_pc);
    vector_each (range, &ranges)
        if (range->end > range->start)
            ranges.items[scope->range_count++] = *range;
    scope->ranges =
        arena_copy(arena_of(node), ranges.items, scope->range_count, sizeof(struct range));
}

static const struct scope *scope_at(struct entry entry, const struct scope *parent)
{
    if (!entry.unit)
        return NULL;
    struct scope_node *node = map_get(&entry.unit->scopes, entry.offset);
    if (node)
        return &node->scope;
    struct die die;
    if (!die_read(entry, &die) || (!parent && die.tag != DW_TAG_subprogram))
        return NULL;
    node = ARENA_NEW(unit_image(entry.unit)->arena, struct scope_node);
    map_insert(&entry.unit->scopes, entry.offset)->pointer = node;
    *node = (struct scope_node){
        .scope.kind = !parent                                ? SCOPE_FUNCTION
                      : die.tag == DW_TAG_inlined_subroutine ? SCOPE_INLINED
                                                             : SCOPE_BLOCK,
        .scope.parent = parent,
        .scope.call = die_call_place(&die),
        .entry = entry,
        .origin = *die_attribute(&die, DW_AT_abstract_origin),
        .frame_base = *die_attribute(&die, DW_AT_frame_base),
        .depth = parent ? node_of_scope(parent)->depth + 1 : 0,
    };
    read_code(node, &die);
    return &node->scope;
}

const struct scope *function_scope(struct entry entry)
{
    const struct scope *scope = scope_at(entry, NULL);
    return scope && !scope->parent ? scope : NULL;
}

const struct scope *scope_function(const struct scope *scope)
{
    while (scope->kind == SCOPE_BLOCK)
        scope = scope->parent;
    return scope;
}

const struct scope *scope_outermost(const struct scope *scope)
{
    while (scope->parent)
        scope = scope->parent;
    return scope;
}

bool scope_holds(const struct scope *scope, uint64_t pc)
{
    for (size_t i = 0; i < scope->range_count; i++)
        if (range_holds(scope->ranges[i], pc))
            return true;
    return false;
}

static bool is_inner_scope(unsigned tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

size_t scope_children(const struct scope *scope, const struct scope *const **out)
{
    struct scope_node *node = node_of_scope(scope);
    if (!node->children && node->depth < SCOPE_DEPTH_LIMIT) {
        SCOPED(vector_deinit) struct {
            VECTOR_OF(const struct scope *);
        } children = {0};
        children_each (child, node->entry) {
            const struct scope *inner =
                is_inner_scope(child.tag) ? scope_at(child.entry, scope) : NULL;
            if (inner && inner->parent == scope)
                vector_push(&children, inner);
        }
        node->children = arena_copy(arena_of(node), children.items, children.count, sizeof(void *));
        node->child_count = children.count;
    }
    *out = node->children;
    return node->child_count;
}

// A block with no addresses of its own may still have scopes that do, so it covers them all.
static void map_children(struct scope_node *node)
{
    SCOPED(spans_deinit) struct spans spans = {0};
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    children_each (child, node->entry) {
        ranges.count = 0;
        if (child.tag == DW_TAG_lexical_block && !child.last.has_code)
            vector_push(&ranges, (struct range){0, UINT64_MAX});
        else if (is_inner_scope(child.tag))
            stepper_ranges(&child.stepper, &child.last, &ranges);
        vector_each (range, &ranges)
            spans_add(&spans, *range, child.entry.offset);
    }
    node->child_spans = arena_copy(arena_of(node), spans.items, spans.count, sizeof(*spans.items));
    node->child_span_count = spans.count;
}

// Only the children that hold the address are decoded: a function may have thousands.
static const struct scope *child_holding(const struct scope *scope, uint64_t pc)
{
    struct scope_node *node = node_of_scope(scope);
    if (node->depth >= SCOPE_DEPTH_LIMIT)
        return NULL;
    if (!node->child_spans)
        map_children(node);
    for (size_t i = 0; i < node->child_span_count; i++) {
        struct span span = node->child_spans[i];
        if (!range_holds(span.range, pc))
            continue;
        const struct scope *inner = scope_at((struct entry){node->entry.unit, span.value}, scope);
        if (inner && inner->parent == scope &&
            (inner->range_count > 0 || (inner = child_holding(inner, pc))))
            return inner;
    }
    return NULL;
}

const struct scope *scope_innermost(const struct scope *scope, uint64_t pc)
{
    for (const struct scope *inner; (inner = child_holding(scope, pc));)
        scope = inner;
    return scope;
}

const struct scope *scope_within(struct entry function, uint32_t offset)
{
    const struct scope *found = function_scope(function);
    while (found && node_of_scope(found)->entry.offset != offset) {
        const struct scope *const *children;
        size_t count = scope_children(found, &children);
        while (count > 0 && node_of_scope(children[count - 1])->entry.offset > offset)
            count--;
        found = count > 0 ? children[count - 1] : NULL;
    }
    return found;
}

const struct scope *scope_origin(const struct scope *scope)
{
    struct entry origin = attribute_entry(&node_of_scope(scope)->origin);
    if (!origin.unit)
        return NULL;
    bool is_function = entry_peek(origin, NULL, 0) == DW_TAG_subprogram;
    const struct scope *found =
        scope_within(is_function ? origin : outline_parent(origin), origin.offset);
    return found == scope ? NULL : found;
}

struct variable_list {
    VECTOR_OF(const struct scope_variable *);
};

static void add_variable(const struct scope *scope, const struct children *child,
                         struct variable_list *out)
{
    struct die die;
    if ((child->tag != DW_TAG_variable && child->tag != DW_TAG_formal_parameter) ||
        !die_read_merged(child->entry, &die))
        return;
    if (die_number(&die, DW_AT_declaration) && die_number(&die, DW_AT_external))
        return;
    struct variable_node *node = ARENA_NEW(arena_of(node_of_scope(scope)), struct variable_node);
    node->variable = (struct scope_variable){
        .name = die_string(&die, DW_AT_name),
        .type = die_has(&die, DW_AT_type) ? die_type(&die) : type_at((struct entry){0}),
        .declared = die_declared_place(&die),
        .is_parameter = child->tag == DW_TAG_formal_parameter,
        .is_artificial = die_number(&die, DW_AT_artificial),
        .scope = scope,
    };
    node->source_order = die.origin.offset;
    node->location = *die_attribute(&die, DW_AT_location);
    node->constant = *die_attribute(&die, DW_AT_const_value);
    vector_push(out, &node->variable);
}

static int compare_source_order(const void *a, const void *b)
{
    const struct scope_variable *const *first = a, *const *second = b;
    return compare_u64(node_of_variable(*first)->source_order,
                       node_of_variable(*second)->source_order);
}

// GCC lists the parameters of an inlined function backwards.
static void order_parameters(struct variable_list *variables)
{
    size_t count = 0;
    while (count < variables->count && variables->items[count]->is_parameter)
        count++;
    if (count > 1)
        qsort(variables->items, count, sizeof(void *), compare_source_order);
}

size_t scope_variables(const struct scope *scope, const struct scope_variable *const **out)
{
    struct scope_node *node = node_of_scope(scope);
    if (!node->variables) {
        SCOPED(vector_deinit) struct variable_list variables = {0};
        children_each (child, node->entry) {
            add_variable(scope, &child, &variables);
            if (child.tag == DW_TAG_GNU_formal_parameter_pack)
                children_each (packed, child.entry)
                    add_variable(scope, &packed, &variables);
        }
        order_parameters(&variables);
        node->variables =
            arena_copy(arena_of(node), variables.items, variables.count, sizeof(void *));
        node->variable_count = variables.count;
    }
    *out = node->variables;
    return node->variable_count;
}

size_t scope_labels(const struct scope *scope, const struct scope_label **out)
{
    struct scope_node *node = node_of_scope(scope);
    if (!node->labels) {
        SCOPED(vector_deinit) struct {
            VECTOR_OF(struct scope_label);
        } labels = {0};
        struct die die;
        children_each (child, node->entry)
            if (child.tag == DW_TAG_label && die_read_merged(child.entry, &die) &&
                die_string(&die, DW_AT_name))
                vector_push(&labels, (struct scope_label){
                                         die_string(&die, DW_AT_name), die_declared_place(&die),
                                         placed_address(die_attribute(&die, DW_AT_low_pc))});
        node->labels =
            arena_copy(arena_of(node), labels.items, labels.count, sizeof(*labels.items));
        node->label_count = labels.count;
    }
    *out = node->labels;
    return node->label_count;
}
