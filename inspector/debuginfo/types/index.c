#include "debuginfo/types/index.h"

#include "base/activity.h"
#include "base/names.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search.h"
#include "debuginfo/symbols/symbols.h"

struct named_type {
    struct unit *unit;
    uint32_t offset;
    uint32_t previous; // with the same hash: an index plus one, or 0
};

struct type_index {
    VECTOR_OF(struct named_type);
    struct map latest;        // an index plus one, by a hash of the unqualified name
    struct map indexed;       // units
    struct unit_vector units; // all of the module's, as far as they are listed
    size_t next_unit;
};

struct query {
    const char *qualified_name;
    uint64_t hash;
    bool takes_typedefs;
    struct entry found;
    bool is_ambiguous;
};

void type_index_destroy(struct type_index *index)
{
    if (!index)
        return;
    map_deinit(&index->latest);
    map_deinit(&index->indexed);
    vector_deinit(&index->units);
    vector_deinit(index);
    free(index);
}

static struct type_index *index_of(struct image *image)
{
    if (!image->type_index)
        image->type_index = NEW(struct type_index);
    return image->type_index;
}

static void index_unit(struct type_index *index, struct unit *unit)
{
    if (!map_add(&index->indexed, (uintptr_t)unit))
        return;
    struct stepper stepper = stepper_at(unit, unit->root);
    for (struct raw_entry entry; stepper_next(&stepper, &entry);) {
        bool is_type = tag_is_record(entry.tag) || entry.tag == DW_TAG_enumeration_type ||
                       entry.tag == DW_TAG_typedef;
        if (!is_type || entry.is_declaration)
            continue;
        struct attribute own[] = {{DW_AT_name}, {DW_AT_specification}};
        stepper_attributes(&stepper, &entry, own, COUNT_OF(own));
        struct entry declaration = own[0].form ? (struct entry){0} : attribute_entry(&own[1]);
        if (declaration.unit)
            entry_peek(declaration, own, 1);
        const char *name = attribute_string(&own[0]);
        if (!name)
            continue;
        struct map_entry *latest = map_insert(&index->latest, hash_string(name));
        vector_push(index, (struct named_type){unit, entry.offset, latest->number});
        latest->number = index->count;
        activity_beat();
    }
}

static bool same_layout(struct entry a, struct entry b)
{
    struct die first, second;
    return die_read_merged(a, &first) && die_read_merged(b, &second) &&
           die_number(&first, DW_AT_byte_size) == die_number(&second, DW_AT_byte_size) &&
           die_number(&first, DW_AT_decl_line) == die_number(&second, DW_AT_decl_line);
}

// Among the types indexed from `first` on and, if it is given, in one unit.
static void search(struct type_index *index, size_t first, const struct unit *unit,
                   struct query *query)
{
    const struct map_entry *latest = map_find(&index->latest, query->hash);
    for (size_t next = latest ? latest->number : 0; next > first;
         next = index->items[next - 1].previous) {
        struct entry entry = {index->items[next - 1].unit, index->items[next - 1].offset};
        if (unit && entry.unit != unit)
            continue;
        bool is_typedef = entry_peek(entry, NULL, 0) == DW_TAG_typedef;
        if ((is_typedef && !query->takes_typedefs) ||
            strcmp(entry_qualified_name(entry), query->qualified_name) != 0)
            continue;
        bool had_typedef = query->found.unit && entry_peek(query->found, NULL, 0) == DW_TAG_typedef;
        if (!query->found.unit || (had_typedef && !is_typedef))
            query->found = entry;
        else if (is_typedef == had_typedef && !same_layout(query->found, entry))
            query->is_ambiguous = true;
    }
}

static void search_unit(struct unit *unit, struct query *query)
{
    struct type_index *index = index_of(unit_image(unit));
    if (!query->found.unit) {
        index_unit(index, unit);
        search(index, 0, unit, query);
    }
}

static void list_units(struct image *image, struct unit_vector *units)
{
    debug_file_units(image->debug, units);
    struct debug_file *shared = image_shared_file(image);
    if (shared)
        debug_file_units(shared, units);
}

// A skeleton leads to its split unit, and that to the type units in the same file.
static void list_split_units(struct type_index *index, struct unit *split)
{
    struct debug_file *file = split->file;
    vector_push(&index->units, split);
    if (!map_add(&index->indexed, (uintptr_t)file))
        return;
    if (file->sections[SECTION_CU_INDEX].bytes)
        package_units(file, SECTION_TU_INDEX, &index->units);
    else
        debug_file_units(file, &index->units);
}

// In C++ one name is one type. C's files may each have their own, so all of them must agree.
static void search_module(struct image *image, bool is_c, struct query *query)
{
    struct type_index *index = index_of(image);
    if (query->found.unit || !image_has_dwarf(image))
        return;
    if (index->units.count == 0)
        list_units(image, &index->units);
    search(index, 0, NULL, query);
    while (index->next_unit < index->units.count && (is_c || !query->found.unit)) {
        struct unit *unit = index->units.items[index->next_unit++];
        size_t first = index->count;
        if (unit_contents(unit) != unit)
            list_split_units(index, unit_contents(unit));
        else
            index_unit(index, unit);
        search(index, first, NULL, query);
    }
}

// A C++ class is often described only with its first virtual function, wherever that is linked.
static void search_other_modules(struct debuginfo *debuginfo, struct query *query)
{
    const struct target *target = debuginfo->target;
    for (size_t i = 0; i <= target->modules.count && !query->found.unit; i++) {
        struct module *module = i == 0 ? target->program : target->modules.items[i - 1];
        if (module && image_has_cxx_symbols(debuginfo_image(debuginfo, module)))
            search_module(debuginfo_image(debuginfo, module), false, query);
    }
}

static struct entry answer(const struct query *query, bool is_c)
{
    return is_c && query->is_ambiguous ? (struct entry){0} : query->found;
}

// With -gsimple-template-names, all instances of a template have one name.
static bool name_lacks_arguments(struct entry declaration, const char *name)
{
    children_each (child, declaration)
        if (child.tag == DW_TAG_template_type_parameter ||
            child.tag == DW_TAG_template_value_parameter ||
            child.tag == DW_TAG_GNU_template_parameter_pack)
            return !name[name_stem_length(name)];
    return false;
}

struct entry find_definition(struct entry declaration)
{
    struct die die;
    die_read_merged(declaration, &die);
    const char *name = die_string(&die, DW_AT_name);
    if (!name || name_lacks_arguments(declaration, name))
        return (struct entry){0};
    struct query query = {entry_qualified_name(declaration), hash_string(name)};
    bool is_c = unit_is_c(declaration.unit);
    search_unit(declaration.unit, &query);
    if (strstr(query.qualified_name, "(anonymous namespace)"))
        return query.found;
    search_module(unit_image(declaration.unit), is_c, &query);
    if (!is_c)
        search_other_modules(unit_image(declaration.unit)->debuginfo, &query);
    return answer(&query, is_c);
}

// Under LTO and dwz, a unit's types are in those that it imports.
static void search_with_imports(struct unit *start, struct query *query)
{
    SCOPED(vector_deinit) struct unit_vector pending = {0};
    SCOPED(map_deinit) struct map seen = {0};
    vector_push(&pending, start);
    for (size_t i = 0; i < pending.count; i++) {
        search_unit(pending.items[i], query);
        if (query->found.unit)
            return;
        children_each (child, unit_root(pending.items[i])) {
            struct attribute import = {.name = DW_AT_import};
            if (child.tag == DW_TAG_imported_unit)
                entry_peek(child.entry, &import, 1);
            struct unit *imported = attribute_entry(&import).unit;
            if (imported && map_add(&seen, (uintptr_t)imported))
                vector_push(&pending, imported);
        }
    }
}

struct entry find_named_type(struct unit *unit, uint64_t pc, const char *name)
{
    struct query query = {name, hash_string(name_unqualified(name)), .takes_typedefs = true};
    struct die function;
    if (die_read_merged(outline_function_at(unit, pc), &function) && function.origin.unit != unit)
        search_with_imports(function.origin.unit, &query);
    search_with_imports(unit, &query);
    search_module(unit_image(unit), unit_is_c(unit), &query);
    return answer(&query, unit_is_c(unit));
}
