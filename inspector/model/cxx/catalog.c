#include "model/cxx/catalog.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/activity.h"
#include "base/verbose.h"
#include "code/host.h"
#include "model/cxx/stripped.h"

enum {
    CODE_BLOCK = 256 * KIB,
    NEIGHBOUR_REACH = 48,
};

#define SEVERAL_PLACES (UINT64_C(1) << 63) // in the model's ramp_hosts

struct piece {
    uint64_t hash; // of the ramp's name
    enum cxx_role role;
    const struct cxx_compiler *compiler;
    struct symbol symbol;
    const char *ramp_name;
};

struct reading {
    struct cxx_model *model;
    VECTOR_OF(struct piece);
};

static const struct suffix {
    const char *text;
    enum cxx_role role;
    const struct cxx_compiler *compiler;
} suffixes[] = {
    {".actor", CXX_ROLE_RESUME, &cxx_gcc},
    {".resume", CXX_ROLE_RESUME, &cxx_clang},
    {".destroy", CXX_ROLE_DESTROY},
    {".cleanup", CXX_ROLE_CLEANUP},
};

// `rest` is what follows the suffix, such as ".cold" or ".lto_priv.0".
static const struct suffix *find_suffix(const char *name, const char **rest)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            if (!starts_with(dot, suffixes[i].text))
                continue;
            *rest = dot + strlen(suffixes[i].text);
            if (**rest == '\0' || **rest == '.')
                return &suffixes[i];
        }
    }
    return NULL;
}

enum cxx_role catalog_role(const char *symbol_name)
{
    const char *rest;
    const struct suffix *suffix = find_suffix(symbol_name, &rest);
    return suffix ? suffix->role : CXX_ROLE_NONE;
}

// Whether a symbol is a function whose address a frame can hold, and not a part or a copy.
static bool is_whole_function(const char *name)
{
    static const char *const parts[] = {".cold", ".part", ".constprop", ".isra", ".localalias"};
    const char *rest;
    if (!find_suffix(name, &rest))
        return false;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(rest, parts[i]))
            return false;
    return true;
}

// Clang appends to the ramp's name. GCC mangles in the frame's type, "<length><ramp>.Frame".
static const char *ramp_name_of(struct arena *arena, const char *name)
{
    const char *end = NULL;
    for (const char *at = name; (at = strstr(at, ".Frame")); at++)
        end = at;
    const char *found = NULL;
    for (const char *start = end; start && start > name && !(found && starts_with(found, "_Z"));
         start--) {
        if (!isdigit((unsigned char)start[-1]) || isdigit((unsigned char)*start) ||
            (found && !starts_with(start, "_Z")))
            continue;
        char length[24];
        int digits = snprintf(length, sizeof(length), "%zu", end - start + strlen(".Frame"));
        if (start - name >= digits && memcmp(start - digits, length, digits) == 0)
            found = start;
    }
    if (found)
        return arena_substring(arena, found, end - found);
    return arena_substring(arena, name, strcspn(name, "."));
}

static void collect(void *context, const struct symbol *symbol)
{
    struct reading *reading = context;
    const char *rest;
    const struct suffix *suffix = find_suffix(symbol->name, &rest);
    if (!symbol->is_function)
        return;
    const char *ramp_name = ramp_name_of(&reading->model->arena, symbol->name);
    vector_push(reading, (struct piece){hash_string(ramp_name), suffix->role, suffix->compiler,
                                        *symbol, ramp_name});
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    if (a->hash != b->hash)
        return compare_u64(a->hash, b->hash);
    if (a->role != b->role)
        return compare_u64(a->role, b->role);
    return compare_u64(a->symbol.address, b->symbol.address);
}

static void file_under(struct cxx_model *model, struct map *map, uint64_t key,
                       struct cxx_type *type)
{
    struct map_entry *entry = map_insert(map, key);
    if (!entry->pointer)
        entry->pointer = ARENA_NEW(&model->arena, struct cxx_type_vector);
    struct cxx_type_vector *types = entry->pointer;
    if (types->count == 0 || *vector_last(types) != type)
        vector_push(types, type);
}

// Several files may each have a function of one name, and the linker keeps them in order. Clang
// drops a destroy or cleanup function that is not used; those that remain follow their resume.
static struct symbol partner(const struct piece *resumes, size_t resume_count, size_t i,
                             const struct piece *others, size_t count)
{
    if (count == resume_count)
        return others[i].symbol;
    uint64_t end = i + 1 < resume_count ? resumes[i + 1].symbol.address : UINT64_MAX;
    for (size_t k = 0; k < count; k++)
        if (range_holds((struct range){resumes[i].symbol.address, end}, others[k].symbol.address))
            return others[k].symbol;
    return (struct symbol){0};
}

static void note_host(void *context, uint64_t place, uint64_t loaded)
{
    struct map_entry *entry = map_find(context, loaded);
    if (entry && entry->number != place)
        entry->number = entry->number ? entry->number | SEVERAL_PLACES : place;
}

// One pass over a module's code serves all of its types.
static void find_hosts(struct cxx_model *model, struct module *module)
{
    vector_each (type, &model->types)
        if ((*type)->module == module)
            map_insert(&model->ramp_hosts, (*type)->resume.address);
    if (debuginfo_is_stripped(model->base.context->debuginfo, module))
        vector_each (start, debuginfo_function_starts(model->base.context->debuginfo, module))
            map_insert(&model->ramp_hosts, *start);
    struct range code;
    if (!module_section(module, ".text", &code))
        return;
    SCOPED_FREE uint8_t *bytes = must_allocate(CODE_BLOCK + LONGEST_INSTRUCTION, 1);
    for (uint64_t at = code.start; at < code.end; at += CODE_BLOCK) {
        size_t wanted = min_u64(code.end - at, CODE_BLOCK + LONGEST_INSTRUCTION);
        size_t size = target_read_block(model->base.context->target, at, bytes, wanted);
        architecture.find_addresses(bytes, size, at, note_host, &model->ramp_hosts);
        activity_beat();
        if (size < wanted)
            return;
    }
}

// A place in the code that loads the address of a type's resume function, or 0.
static uint64_t host_of(struct cxx_model *model, const struct cxx_type *type)
{
    if (!map_find(&model->ramp_hosts, type->resume.address))
        find_hosts(model, type->module);
    return map_find(&model->ramp_hosts, type->resume.address)->number & ~SEVERAL_PLACES;
}

struct neighbours {
    struct debuginfo *debuginfo;
    uint64_t place, resume;
    struct symbol found;
};

static void note_neighbour(void *context, uint64_t place, uint64_t loaded)
{
    struct neighbours *neighbours = context;
    const struct symbol *symbol = debuginfo_symbol_at(neighbours->debuginfo, loaded);
    if (symbol && symbol->is_function && symbol->address == loaded &&
        loaded != neighbours->resume && place > neighbours->place && !neighbours->found.address)
        neighbours->found = *symbol;
}

// gold drops the symbol of a function that it folds, but the ramp still loads the address.
static void find_folded_destroy(struct cxx_model *model, struct cxx_type *type)
{
    const struct model_context *context = model->base.context;
    struct neighbours neighbours = {context->debuginfo, host_of(model, type), type->resume.address};
    uint8_t bytes[NEIGHBOUR_REACH];
    if (neighbours.place && target_read(context->target, neighbours.place, bytes, sizeof(bytes)))
        architecture.find_addresses(bytes, sizeof(bytes), neighbours.place, note_neighbour,
                                    &neighbours);
    type->destroy = neighbours.found;
}

static void add_types(struct cxx_model *model, struct module *module, const struct piece *pieces,
                      size_t count)
{
    size_t counts[CXX_ROLE_CLEANUP + 1] = {0};
    for (size_t i = 0; i < count; i++)
        counts[pieces[i].role]++;
    size_t resume_count = counts[CXX_ROLE_RESUME];
    const struct piece *destroys = pieces + resume_count,
                       *cleanups = destroys + counts[CXX_ROLE_DESTROY];
    for (size_t i = 0; i < resume_count; i++) {
        struct symbol destroy =
            partner(pieces, resume_count, i, destroys, counts[CXX_ROLE_DESTROY]);
        struct symbol cleanup =
            partner(pieces, resume_count, i, cleanups, counts[CXX_ROLE_CLEANUP]);

        struct cxx_type *type = ARENA_NEW(&model->arena, struct cxx_type);
        *type = (struct cxx_type){.base.model = &model->base,
                                  .compiler = pieces[i].compiler,
                                  .module = module,
                                  .resume = pieces[i].symbol,
                                  .destroy = destroy,
                                  .cleanup = cleanup.address,
                                  .ramp_name = pieces[i].ramp_name};
        vector_push(&model->types, type);
        file_under(model, &model->by_ramp, pieces[i].hash, type);
    }
}

bool catalog_has_types(struct cxx_model *model, struct module *module)
{
    const struct map_entry *entry = map_find(&model->modules, (uintptr_t)module);
    if (!module || entry)
        return entry && entry->number > 0;
    struct reading reading = {.model = model};
    debuginfo_visit_symbols(model->base.context->debuginfo, module, is_whole_function, collect,
                            &reading);
    vector_sort(&reading, compare_pieces);
    size_t first_type = model->types.count;
    for (size_t first = 0, end = 0; first < reading.count; first = end) {
        while (end < reading.count && reading.items[end].hash == reading.items[first].hash)
            end++;
        add_types(model, module, reading.items + first, end - first);
    }
    for (size_t i = first_type; i < model->types.count; i++) {
        struct cxx_type *type = model->types.items[i];
        if (!type->destroy.address && !type->cleanup)
            find_folded_destroy(model, type);
        if (type->destroy.address)
            file_under(model, &model->by_destroy, type->destroy.address, type);
        if (type->cleanup)
            file_under(model, &model->by_destroy, type->cleanup, type);
    }
    free(reading.items);
    map_insert(&model->modules, (uintptr_t)module)->number = reading.count;
    return reading.count > 0;
}

void catalog_read_all(struct cxx_model *model)
{
    vector_each (module, &model->base.context->target->modules)
        catalog_has_types(model, *module);
}

static void drop_index(struct map *index)
{
    map_each (entry, index)
        vector_deinit(entry->pointer);
    map_deinit(index);
}

void catalog_deinit(struct cxx_model *model)
{
    drop_index(&model->by_destroy);
    drop_index(&model->by_ramp);
    map_deinit(&model->modules);
    map_deinit(&model->ramp_hosts);
    map_deinit(&model->refused_headers);
    vector_deinit(&model->types);
}

const struct cxx_type_vector *catalog_destroyed_by(struct cxx_model *model, uint64_t function)
{
    const struct cxx_type_vector *types = map_get(&model->by_destroy, function);
    if (types)
        return types;
    catalog_has_types(model, target_module_at(model->base.context->target, function));
    return map_get(&model->by_destroy, function);
}

static void add_stripped_type(struct cxx_model *model, const struct symbol functions[2],
                              const struct cxx_compiler *compiler, const struct reason *why)
{
    struct module *module = target_module_at(model->base.context->target, functions[0].address);
    struct cxx_type *type = ARENA_NEW(&model->arena, struct cxx_type);
    *type = (struct cxx_type){.base.model = &model->base,
                              .compiler = compiler,
                              .module = module,
                              .resume = functions[0],
                              .destroy = functions[1],
                              .ramp_name =
                                  arena_format(&model->arena, "%" PRIx64, functions[0].address),
                              .recognised = why};
    type->resume.name = arena_format(&model->arena, "%s.resume", type->ramp_name);
    type->destroy.name = arena_format(&model->arena, "%s.destroy", type->ramp_name);
    type->base.function =
        arena_format(&model->arena, "{coroutine at %s+0x%" PRIx64 "}", path_name(module->path),
                     functions[0].address - module->bias);
    verbose("%s has no symbols; recognised %s by its code, which is %s's", module->path,
            type->base.function, compiler->name);
    vector_push(&model->types, type);
    file_under(model, &model->by_ramp, hash_string(type->ramp_name), type);
    file_under(model, &model->by_destroy, type->destroy.address, type);
    map_insert(&model->modules, (uintptr_t)module)->number++;
}

const struct cxx_type_vector *catalog_with_header(struct cxx_model *model, uint64_t resume,
                                                  uint64_t destroy)
{
    const struct cxx_type_vector *types = catalog_destroyed_by(model, destroy);
    struct symbol functions[2];
    if (types || !stripped_functions_of(model, resume, destroy, functions) ||
        !map_add(&model->refused_headers, hash_mix(resume, destroy)))
        return types;
    const struct reason *why;
    const struct cxx_compiler *compiler = stripped_compiler_of(model, functions, &why);
    if (compiler)
        add_stripped_type(model, functions, compiler, why);
    return map_get(&model->by_destroy, destroy);
}

const struct cxx_type_vector *catalog_named(struct cxx_model *model, const char *symbol_name,
                                            uint64_t address)
{
    if (!catalog_has_types(model, target_module_at(model->base.context->target, address)))
        return NULL;
    SCOPED(arena_deinit) struct arena scratch = {0};
    return map_get(&model->by_ramp, hash_string(ramp_name_of(&scratch, symbol_name)));
}

const struct symbol *catalog_find_ramp(struct cxx_type *type)
{
    struct cxx_model *model = cxx_model_of(type->base.model);
    struct debuginfo *debuginfo = cxx_context(type)->debuginfo;
    const struct cxx_type_vector *namesakes =
        map_get(&model->by_ramp, hash_string(type->ramp_name));
    const struct symbol *ramp =
        namesakes->count == 1 ? debuginfo_find_symbol(debuginfo, type->module, type->ramp_name)
                              : NULL;
    if (ramp)
        return ramp;
    struct symbol unnamed = stripped_function_at(model, host_of(model, type));
    return debuginfo_symbol_at(debuginfo, host_of(model, type))
               ?: unnamed.address ? arena_copy(&model->arena, &unnamed, 1, sizeof(unnamed))
                                  : NULL;
}

bool catalog_has_one_maker(const struct cxx_type *type)
{
    const struct map_entry *place =
        map_find(&cxx_model_of(type->base.model)->ramp_hosts, type->resume.address);
    return place && !(place->number & SEVERAL_PLACES);
}
