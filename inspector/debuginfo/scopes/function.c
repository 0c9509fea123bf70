// What is a function called, and which class and compiler is it from?
#include "base/names.h"
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/rust_names.h"
#include "debuginfo/scopes/scope_node.h"
#include "debuginfo/types/type_node.h"

static const char *producer_of(struct unit *unit)
{
    struct attribute producer = {.name = DW_AT_producer};
    entry_peek(unit_root(unit), &producer, 1);
    return attribute_string(&producer);
}

// The linkage name has the scopes that DWARF lacks with little debug info (-g1), and where Clang
// leaves no name on the function around a lambda.
static const char *qualified_name(struct entry entry, const struct function_info *info,
                                  bool is_nested)
{
    const char *name = info->name ? entry_qualified_name(entry) : NULL,
               *linkage = info->linkage_name;
    if (info->is_rust && name && is_nested)
        return rust_function_name(unit_image(entry.unit)->debuginfo, name, linkage);
    bool has_scopes = linkage && (starts_with(linkage, "_ZN") || starts_with(linkage, "_ZZ"));
    bool is_local = linkage && starts_with(linkage, "_ZZ");
    if (linkage && (!name || (has_scopes && !is_nested) || (is_local && name[0] == '{')))
        return debuginfo_source_name(unit_image(entry.unit)->debuginfo, linkage);
    return name;
}

const char *scope_place_lambda(const struct scope *scope, const char *name)
{
    static const char lambda[] = "{lambda}::operator()";
    const char *last = NULL;
    for (const char *at = name && strstr(name, lambda) ? name : ""; *at; at = name_skip(at))
        last = starts_with(at, lambda) ? at : last;
    if (!last)
        return name;
    struct entry entry = node_of_scope(scope_function(scope))->entry;
    struct die die;
    die_read_merged(entry, &die);
    struct entry closure = outline_parent(die.origin);
    // GCC gives a place to the closure and none to its function, which -g1 leaves with no closure.
    if (closure.unit && tag_is_record(entry_peek(closure, NULL, 0)))
        die_read_merged(closure, &die);
    struct source_place place = die_declared_place(&die);
    if (!place.file || !place.line || strpbrk(path_name(place.file), "<>(){}[]:"))
        return name;
    return arena_format(unit_image(entry.unit)->arena, "%.*s{lambda at %s:%d%s", (int)(last - name),
                        name, path_name(place.file), place.line, last + strlen("{lambda"));
}

const struct function_info *scope_function_info(const struct scope *scope)
{
    struct scope_node *node = node_of_scope(scope_function(scope));
    if (node->function)
        return node->function;
    struct image *image = unit_image(node->entry.unit);
    struct die die;
    die_read_merged(node->entry, &die);
    struct entry parent =
        unit_is_c(die.origin.unit) ? (struct entry){0} : outline_parent(die.origin);
    bool is_method = parent.unit && tag_is_record(entry_peek(parent, NULL, 0));

    struct function_info *info = ARENA_NEW(image->arena, struct function_info);
    *info = (struct function_info){
        .name = die_string(&die, DW_AT_name),
        .linkage_name = die_linkage_name(&die),
        .declared = die_declared_place(&die),
        .owner = is_method ? type_at(parent) : NULL,
        .producer = producer_of(node->entry.unit),
        .module = image->module,
        .entry = node->scope.entry,
        .is_artificial = die_number(&die, DW_AT_artificial),
        .is_rust = unit_is_rust(node->entry.unit),
    };
    info->qualified_name = qualified_name(die.origin, info, parent.unit != NULL);
    info->qualified_name = scope_place_lambda(scope, info->qualified_name);
    vector_push(&image->debuginfo->named, &node->scope);
    return node->function = info;
}

static struct entry declaration_of(const struct scope *scope)
{
    struct die die;
    die_read_merged(node_of_scope(scope_function(scope))->entry, &die);
    return die.origin;
}

const char *scope_function_path(const struct scope *scope)
{
    return entry_qualified_name(declaration_of(scope));
}

const struct type *scope_type_argument(const struct scope *scope, size_t index)
{
    return entry_type_argument(declaration_of(scope), index);
}

const struct type *scope_result_type(const struct scope *scope)
{
    struct die die;
    die_read_merged(node_of_scope(scope_function(scope))->entry, &die);
    return die_has(&die, DW_AT_type) ? die_type(&die) : NULL;
}
