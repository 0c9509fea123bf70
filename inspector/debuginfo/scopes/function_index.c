#include "debuginfo/function_index.h"

#include "base/activity.h"
#include "debuginfo/dwarf/names.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search.h"
#include "debuginfo/rust_names.h"
#include "debuginfo/scopes/scope_node.h"
#include "debuginfo/types/type_node.h"

#define DROP "drop_in_place<"

enum {
    NESTING_LIMIT = 64
};

struct copy {
    struct entry function;
    uint32_t offset;   // of the function, or of what is inlined in it
    uint32_t previous; // with the same key: an index plus one, or 0
    bool has_code, is_body;
};

struct module_units {
    struct unit_vector units;
    size_t next;
};

struct function_index {
    VECTOR_OF(struct copy);
    struct map latest;  // an index plus one, by a hash of the name and, for a body, its parent's
    struct map indexed; // units
    struct map modules; // module_units, by image
};

struct function_index *function_index_create(void)
{
    return NEW(struct function_index);
}

void function_index_destroy(struct function_index *index)
{
    if (!index)
        return;
    map_each (module, &index->modules) {
        vector_deinit(module->pointer);
        free(module->pointer);
    }
    map_deinit(&index->modules);
    map_deinit(&index->latest);
    map_deinit(&index->indexed);
    vector_deinit(index);
    free(index);
}

static void add_copy(struct function_index *index, uint64_t key, struct copy copy)
{
    struct map_entry *latest = map_insert(&index->latest, key);
    copy.previous = latest->number;
    vector_push(index, copy);
    latest->number = index->count;
}

static const char *name_of(const struct stepper *stepper, const struct raw_entry *entry)
{
    struct attribute own[] = {{DW_AT_name}, {DW_AT_abstract_origin}};
    stepper_attributes(stepper, entry, own, COUNT_OF(own));
    struct entry origin = own[0].form ? (struct entry){0} : attribute_entry(&own[1]);
    return (origin.unit ? entry_name(origin) : attribute_string(&own[0])) ?: "";
}

// A function that polls may drop a future too, but knows its state by then and leaves out the rest.
static bool drops_any_state(const char *name)
{
    return starts_with(name, DROP) || starts_with(name, "drop_future<") ||
           starts_with(name, "dealloc<") || starts_with(name, "set_stage<");
}

static uint64_t body_key(const char *parent, const char *name)
{
    return hash_mix(hash_string(parent), hash_string(name));
}

static void index_unit(struct function_index *index, struct unit *unit)
{
    if (!map_add(&index->indexed, (uintptr_t)unit) || !unit_is_rust(unit))
        return;
    uint32_t around[NESTING_LIMIT] = {0}, depth = 0, drop_depth = 0;
    struct entry drop = {0}; // the dropping function that is being stepped through
    struct stepper stepper = stepper_at(unit, unit->root);
    for (struct raw_entry entry; stepper_next(&stepper, &entry);) {
        struct entry here = {unit, entry.offset};
        depth -= entry.tag == 0 && depth > 0;
        if (depth <= drop_depth)
            drop.unit = NULL;
        if (entry.tag == DW_TAG_subprogram && !entry.is_declaration) {
            const char *name = name_of(&stepper, &entry);
            if (starts_with(name, DROP)) {
                add_copy(index, hash_string(name),
                         (struct copy){here, entry.offset, .has_code = entry.has_code});
            } else if (starts_with(name, "{async_") && depth > 1 && depth <= NESTING_LIMIT) {
                const char *parent = entry_name((struct entry){unit, around[depth - 1]});
                add_copy(index, body_key(parent, name),
                         (struct copy){here, entry.offset, .is_body = true});
            }
            if (drops_any_state(name)) {
                drop = here;
                drop_depth = depth;
            }
            activity_beat();
        } else if (entry.tag == DW_TAG_inlined_subroutine && drop.unit && entry.has_code) {
            const char *name = name_of(&stepper, &entry);
            if (starts_with(name, DROP) && strstr(name, "{async_"))
                add_copy(index, hash_string(name),
                         (struct copy){drop, entry.offset, .has_code = true});
        }
        if (entry.has_children && depth++ < NESTING_LIMIT)
            around[depth - 1] = entry.offset;
    }
}

// False once all of the module's are done. A program's own come first, and are the likeliest.
static bool index_next_unit(struct function_index *index, struct image *image)
{
    struct map_entry *slot = map_insert(&index->modules, (uintptr_t)image);
    struct module_units *module = slot->pointer;
    if (!module) {
        module = slot->pointer = NEW(struct module_units);
        debug_file_units(image->debug, &module->units);
    }
    if (module->next == module->units.count)
        return false;
    index_unit(index, unit_contents(module->units.items[module->next++]));
    return true;
}

// Among the copies that were added after the first `skipped`. A function beats an inlined copy.
static const struct scope *find_indexed(struct function_index *index, size_t skipped,
                                        struct image *image, uint64_t key, const char *path)
{
    bool needs_code = starts_with(path, "core::ptr::" DROP);
    const struct map_entry *latest = map_find(&index->latest, key);
    const struct scope *found = NULL;
    for (size_t next = latest ? latest->number : 0; next > skipped;
         next = index->items[next - 1].previous) {
        struct copy copy = index->items[next - 1];
        bool is_inlined = copy.offset != copy.function.offset;
        if ((needs_code && !copy.has_code) || (found && is_inlined) ||
            unit_image(copy.function.unit) != image)
            continue;
        const struct scope *scope = scope_within(copy.function, copy.offset);
        if (!scope || (needs_code && scope->range_count == 0) ||
            !same_string(scope_function_path(scope), path))
            continue;
        found = scope;
        if (!is_inlined)
            break;
    }
    return found;
}

static const struct scope *find(struct function_index *index, struct unit *nearest, uint64_t key,
                                const char *path)
{
    struct image *image = unit_image(nearest);
    index_unit(index, nearest);
    for (size_t skipped = 0;;) {
        const struct scope *found = find_indexed(index, skipped, image, key, path);
        skipped = index->count;
        if (found || !index_next_unit(index, image))
            return found;
    }
}

const struct scope *function_index_body(struct function_index *index, const struct type *state)
{
    struct entry entry = node_of_type(state)->entry;
    const char *mark = state->name ? strstr(state->name, "_env#") : NULL;
    struct entry parent = mark ? outline_parent(entry) : (struct entry){0};
    if (!parent.unit)
        return NULL;
    SCOPED(text_deinit) struct text path = {0};
    text_format(&path, "%s::", entry_qualified_name(parent));
    size_t name = path.length;
    text_format(&path, "%.*s%s", (int)(mark - state->name), state->name, mark + strlen("_env"));
    return find(index, entry.unit, body_key(entry_name(parent), path.chars + name), path.chars);
}

static void note_symbol(void *context, __attribute__((unused)) const struct symbol *symbol)
{
    *(bool *)context = true;
}

// Every program or library with Rust in it has the standard library's.
static bool is_panic_symbol(const char *name)
{
    return strstr(name, "4core9panicking") && is_rust_symbol(name);
}

void function_index_visit_bodies(struct function_index *index, struct debuginfo *debuginfo,
                                 struct module *module,
                                 void (*visit)(void *context, const struct scope *body),
                                 void *context)
{
    bool has_rust = false;
    if (!module_is_runtime(module))
        debuginfo_visit_symbols(debuginfo, module, is_panic_symbol, note_symbol, &has_rust);
    struct image *image = debuginfo_image(debuginfo, module);
    if (!has_rust || !image_has_dwarf(image))
        return;
    while (index_next_unit(index, image))
        continue;
    for (size_t i = 0; i < index->count; i++) {
        struct copy copy = index->items[i];
        const struct scope *body = copy.is_body && unit_image(copy.function.unit) == image
                                       ? function_scope(copy.function)
                                       : NULL;
        if (body)
            visit(context, body);
    }
}

// Returns the function's own name, which lies in the text.
static const char *drop_path(const struct type *type, struct text *out)
{
    text_format(out, "core::ptr::" DROP "%s>", type_spelling(type));
    return out->chars + strlen("core::ptr::");
}

const struct scope *function_index_drop(struct function_index *index, const struct type *type)
{
    SCOPED(text_deinit) struct text path = {0};
    uint64_t key = hash_string(drop_path(type, &path));
    struct unit *unit = node_of_type(type)->entry.unit;
    return unit ? find(index, unit, key, path.chars) : NULL;
}

bool function_index_knows_drop(struct function_index *index, const struct type *type)
{
    SCOPED(text_deinit) struct text path = {0};
    if (node_of_type(type)->entry.unit)
        index_unit(index, node_of_type(type)->entry.unit);
    return map_find(&index->latest, hash_string(drop_path(type, &path))) != NULL;
}
