#include "model/corolib/records.h"

#include <gelf.h>

#include "base/activity.h"
#include "base/warning.h"

enum {
    STRING_LIMIT = 4 * KIB
};

_Static_assert(CORO_FORMAT_VERSION == FORMAT_WITH_FAILURES,
               "keep a reader for each earlier version");

const char *corolib_string(struct corolib *corolib, const void *pointer, struct arena *arena)
{
    SCOPED(text_deinit) struct text text = {0};
    if (!pointer || reader_string(corolib->target->reader, ADDRESS(pointer), STRING_LIMIT, &text) !=
                        STRING_WHOLE)
        return NULL;
    return arena_string(arena, text_string(&text));
}

const char *corolib_whole_path(struct corolib *corolib, const char *file, uint64_t pc)
{
    const struct scope *function = debuginfo_function_at(corolib->base.context->debuginfo, pc);
    const char *whole = function ? scope_function_info(function)->declared.file : NULL;
    return file && whole && same_string(path_name(whole), path_name(file)) ? whole : file;
}

// Some linkers leave a pointer's value to its relocation alone.
static void apply_relocations(const Elf_Data *relocations, uint64_t start, uint8_t *bytes,
                              size_t size)
{
    for (size_t i = 0; i < relocations->d_size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        memcpy(&entry, (const char *)relocations->d_buf + i * sizeof(entry), sizeof(entry));
        if (entry.r_offset - start <= size - WORD_SIZE && ELF64_R_SYM(entry.r_info) == 0)
            memcpy(bytes + (entry.r_offset - start), &entry.r_addend, WORD_SIZE);
    }
}

// From the file, since a program alone has no memory and a core's may be damaged or missing.
// Pointers in the copy, which the caller frees, lack the module's bias.
static uint8_t *copy_section(struct module *module, struct range section)
{
    ACTIVITY(ACTIVITY_DEBUG_INFO, module_local_path(module));
    Elf *elf = module_elf(module);
    uint64_t start = section.start - module->bias, size = section.end - section.start;
    uint8_t *bytes = NULL;
    SCOPED(vector_deinit) struct {
        VECTOR_OF(Elf_Data *);
    } relocations = {0};
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));) {
        GElf_Shdr header;
        if (!gelf_getshdr(each, &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        bool is_wanted = !bytes && header.sh_type == SHT_PROGBITS && header.sh_addr == start;
        Elf_Data *data = is_wanted || header.sh_type == SHT_RELA ? elf_rawdata(each, NULL) : NULL;
        if (!data || !data->d_buf)
            continue;
        if (!is_wanted)
            vector_push(&relocations, data);
        else if (data->d_size >= size)
            bytes = memcpy(must_allocate(size, 1), data->d_buf, size);
    }
    for (size_t i = 0; bytes && i < relocations.count; i++)
        apply_relocations(relocations.items[i], start, bytes, size);
    return bytes;
}

static void add_bias(void *pointer, uint64_t bias)
{
    uint64_t value;
    memcpy(&value, pointer, sizeof(value));
    value += bias;
    memcpy(pointer, &value, sizeof(value));
}

static bool decode_record(const struct module *module, const uint8_t *bytes, coro_point *record)
{
    memcpy(record, bytes, sizeof(*record));
    if (record->magic != CORO_FORMAT_MAGIC)
        return false;
    if (record->version == 0 || record->version > CORO_FORMAT_VERSION) {
        warning_add("%s was built with corolib's format %u, which this coro cannot read; its "
                    "coroutines are missing: use a newer coro",
                    module->path, record->version);
        return false;
    }
    add_bias(&record->resume, module->bias);
    add_bias(&record->function, module->bias);
    add_bias(&record->label, module->bias);
    add_bias(&record->file, module->bias);
    return record->kind <= CORO_POINT_FAILURE;
}

static int compare_points(const void *left, const void *right)
{
    const coro_point *a = &(*(struct corolib_point *const *)left)->record;
    const coro_point *b = &(*(struct corolib_point *const *)right)->record;
    int order = compare_u64(ADDRESS(a->resume), ADDRESS(b->resume));
    return order ? order : compare_u64(a->index, b->index);
}

static void group_by_type(struct corolib *corolib, struct record_table *table,
                          struct corolib_point **points, size_t count)
{
    qsort(points, count, sizeof(struct corolib_point *), compare_points);
    for (size_t i = 0; i < count; i++) {
        const coro_point *record = &points[i]->record;
        if (i == 0 || record->resume != points[i - 1]->record.resume) {
            const char *name = corolib_string(corolib, record->function, &corolib->arena);
            vector_push(&table->types, (struct corolib_type){
                                           .resume = ADDRESS(record->resume),
                                           .base = {&corolib->base, name, record->frame_size},
                                           .points = &points[i],
                                       });
        }
        vector_last(&table->types)->point_count++;
        if (record->child_offset)
            map_add(&corolib->slot_offsets, record->child_offset);
    }
    vector_each (type, &table->types)
        for (size_t i = 0; i < type->point_count; i++)
            type->points[i]->base.type = &type->base;
}

static struct record_table *read_table(struct corolib *corolib, struct module *module)
{
    struct range section;
    if (!module_section(module, CORO_POINT_SECTION, &section))
        return NULL;
    size_t count = (section.end - section.start) / sizeof(coro_point), coroutine_points = 0;
    section.end = section.start + count * sizeof(coro_point);
    SCOPED_FREE uint8_t *bytes = count > 0 ? copy_section(module, section) : NULL;
    if (!bytes)
        return NULL;

    struct record_table *table = ARENA_NEW(&corolib->arena, struct record_table);
    table->section = section;
    module_section(module, CORO_CODE_SECTION, &table->code);
    table->points = aligned_alloc(_Alignof(struct corolib_point), count * sizeof(*table->points));
    if (!table->points)
        out_of_memory();
    struct corolib_point **sorted =
        arena_allocate(&corolib->arena, count, sizeof(struct corolib_point *));
    for (size_t i = 0; i < count; i++) {
        struct corolib_point *point = &table->points[i];
        *point = (struct corolib_point){0};
        if (!decode_record(module, bytes + i * sizeof(coro_point), &point->record))
            continue;
        point->address = section.start + i * sizeof(coro_point);
        if (point->record.kind < CORO_POINT_TASK)
            sorted[coroutine_points++] = point;
    }
    group_by_type(corolib, table, sorted, coroutine_points);
    vector_push(&corolib->tables, table);
    return table;
}

static const struct record_table *table_of(struct corolib *corolib, struct module *module)
{
    if (!module)
        return NULL;
    if (!map_find(&corolib->module_tables, ADDRESS(module))) {
        struct record_table *table = read_table(corolib, module);
        map_insert(&corolib->module_tables, ADDRESS(module))->pointer = table;
    }
    return map_get(&corolib->module_tables, ADDRESS(module));
}

bool records_in_module(struct corolib *corolib, struct module *module)
{
    return table_of(corolib, module) != NULL;
}

void records_read_all(struct corolib *corolib)
{
    if (corolib->has_all_tables)
        return;
    vector_each (module, &corolib->target->modules)
        table_of(corolib, *module);
    corolib->has_all_tables = true;
}

void records_deinit(struct corolib *corolib)
{
    vector_each (table, &corolib->tables) {
        free((*table)->points);
        vector_deinit(&(*table)->types);
    }
    vector_deinit(&corolib->tables);
    map_deinit(&corolib->module_tables);
    map_deinit(&corolib->slot_offsets);
}

const struct corolib_point *records_point_at(struct corolib *corolib, uint64_t word)
{
    vector_each (table, &corolib->tables)
        if (range_holds((*table)->section, word))
            return record_table_point(*table, word);
    if (corolib->has_all_tables || word % sizeof(coro_point) != 0)
        return NULL;
    const struct record_table *table = table_of(corolib, target_module_at(corolib->target, word));
    return table ? record_table_point(table, word) : NULL;
}

const struct corolib_type *records_type_at(struct corolib *corolib, uint64_t pc)
{
    const struct record_table *table = table_of(corolib, target_module_at(corolib->target, pc));
    return table && range_holds(table->code, pc) ? vector_floor(&table->types, resume, pc) : NULL;
}
