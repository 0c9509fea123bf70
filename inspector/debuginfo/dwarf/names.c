#include "debuginfo/dwarf/names.h"

#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/stepper.h"

enum {
    NESTING_LIMIT = 64,
    NAME_LIMIT = 256 * KIB,
};

bool tag_is_record(unsigned tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

struct entry entry_behind_signature(struct entry entry)
{
    struct attribute signature = {.name = DW_AT_signature};
    if (entry.unit)
        entry_peek(entry, &signature, 1);
    struct entry real = attribute_entry(&signature);
    return real.unit ? real : entry;
}

static bool is_closure(struct entry record)
{
    children_each (child, record) {
        const char *name = child.tag == DW_TAG_subprogram ? entry_name(child.entry) : NULL;
        if (name && (starts_with(name, "operator()") || ends_with(name, "<lambda>")))
            return true;
    }
    return false;
}

static const char *own_name(struct entry entry, const struct die *die)
{
    const char *name = die_string(die, DW_AT_name);
    if (name)
        return name;
    if (die->tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    if (tag_is_record(die->tag) && is_closure(entry))
        return "{lambda}";
    return die->tag == DW_TAG_subprogram ? "{unnamed}" : "{unnamed type}";
}

static const char *qualify(struct entry entry, unsigned depth)
{
    entry = entry_behind_signature(entry);
    const char *name = map_get(&entry.unit->names, entry.offset);
    if (name)
        return name;
    struct die die;
    die_read_merged(entry, &die);
    name = own_name(entry, &die);
    struct entry parent = {0};
    if (depth < NESTING_LIMIT && !unit_is_c(die.origin.unit))
        parent = outline_parent(die.origin);
    const char *prefix = parent.unit ? qualify(parent, depth + 1) : NULL;
    if (prefix && strlen(prefix) + strnlen(name, NAME_LIMIT) < NAME_LIMIT)
        name = arena_format(unit_image(entry.unit)->arena, "%s::%s", prefix, name);
    map_insert(&entry.unit->names, entry.offset)->pointer = (void *)name;
    return name;
}

const char *entry_qualified_name(struct entry entry)
{
    return qualify(entry, 0);
}
