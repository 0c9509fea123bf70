#include "debuginfo/dwarf/split.h"

#include "base/verbose.h"
#include "base/warning.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/stepper.h"
#include "debuginfo/files/search_paths.h"

enum {
    COLUMN_LIMIT = 8
};

struct package_index {
    uint64_t version, column_count, row_count, slot_count;
    const uint8_t *signatures, *rows, *columns, *offsets, *sizes;
};

static bool read_index(struct section *section, struct package_index *index)
{
    struct cursor cursor = section_read(section, 0, UINT64_MAX);
    index->version = cursor_unsigned(&cursor, 4);
    index->column_count = cursor_unsigned(&cursor, 4);
    index->row_count = cursor_unsigned(&cursor, 4);
    index->slot_count = cursor_unsigned(&cursor, 4);
    uint64_t row_size = min_u64(index->column_count, COLUMN_LIMIT) * 4;
    index->signatures = cursor_take(&cursor, index->slot_count * 8);
    index->rows = cursor_take(&cursor, index->slot_count * 4);
    index->columns = cursor_take(&cursor, row_size);
    index->offsets = cursor_take(&cursor, index->row_count * row_size);
    index->sizes = cursor_take(&cursor, index->row_count * row_size);
    return !cursor.failed && index->column_count <= COLUMN_LIMIT;
}

static uint64_t cell(const uint8_t *table, uint64_t number, size_t size)
{
    struct cursor cursor = cursor_over(table + number * size, size);
    return cursor_unsigned(&cursor, size);
}

static enum section_kind column_kind(uint64_t version, uint64_t column)
{
    switch (column) {
    case DW_SECT_INFO:
        return SECTION_INFO;
    case DW_SECT_TYPES:
        return SECTION_TYPES;
    case DW_SECT_ABBREV:
        return SECTION_ABBREV;
    case DW_SECT_LOCLISTS:
        return version == 5 ? SECTION_LOCLISTS : SECTION_LOC;
    case DW_SECT_STR_OFFSETS:
        return SECTION_STR_OFFSETS;
    case DW_SECT_RNGLISTS:
        return version == 5 ? SECTION_RNGLISTS : SECTION_KIND_COUNT;
    default:
        return SECTION_KIND_COUNT;
    }
}

static struct unit *unit_in_row(struct debug_file *package, const struct package_index *index,
                                uint64_t row)
{
    struct range shares[SECTION_KIND_COUNT + 1] = {0};
    for (uint64_t column = 0; column < index->column_count; column++) {
        uint64_t number = row * index->column_count + column;
        uint64_t start = cell(index->offsets, number, 4),
                 end = start + cell(index->sizes, number, 4);
        enum section_kind kind = column_kind(index->version, cell(index->columns, column, 4));
        if (kind > SECTION_TYPES && kind < SECTION_KIND_COUNT && end > package->sections[kind].size)
            return NULL;
        shares[kind] = (struct range){start, end};
    }
    bool in_types = shares[SECTION_TYPES].end > shares[SECTION_TYPES].start;
    vector_each (section, &package->unit_sections) {
        if ((*section)->holds_types != in_types)
            continue;
        struct unit *unit =
            unit_at(*section, shares[in_types ? SECTION_TYPES : SECTION_INFO].start);
        if (unit && !unit->abbreviations && !unit->handle)
            memcpy(unit->shares, shares, sizeof(unit->shares));
        return unit;
    }
    return NULL;
}

struct unit *package_unit(struct debug_file *package, enum section_kind kind, uint64_t signature)
{
    struct package_index index;
    if (!read_index(&package->sections[kind], &index))
        return NULL;
    uint64_t mask = index.slot_count - 1, stride = (signature >> 32 & mask) | 1;
    for (uint64_t tries = 0; tries < index.slot_count; tries++) {
        uint64_t slot = (signature + tries * stride) & mask, row = cell(index.rows, slot, 4);
        if (row == 0 || row > index.row_count)
            break;
        if (cell(index.signatures, slot, 8) == signature)
            return unit_in_row(package, &index, row - 1);
    }
    return NULL;
}

void package_units(struct debug_file *package, enum section_kind kind, struct unit_vector *out)
{
    struct package_index index;
    if (!read_index(&package->sections[kind], &index) || index.column_count == 0)
        return;
    for (uint64_t row = 0; row < index.row_count; row++) {
        struct unit *unit = unit_in_row(package, &index, row);
        if (unit)
            vector_push(out, unit);
    }
}

// The unit of a .dwo or .dwp that has a skeleton's id, or NULL.
static struct unit *split_file_unit(struct debug_file *file, uint64_t id)
{
    if (file->sections[SECTION_CU_INDEX].bytes)
        return package_unit(file, SECTION_CU_INDEX, id);
    SCOPED(vector_deinit) struct unit_vector units = {0};
    debug_file_units(file, &units);
    vector_each (unit, &units) {
        if ((*unit)->type != 0)
            continue;
        unit_bases(*unit); // DWARF 4 keeps the id among them
        if ((*unit)->signature == id)
            return *unit;
    }
    return NULL;
}

static void add_split_directories(struct places *directories, struct image *image)
{
    places_add_module_directories(directories, image->debuginfo->target, image->module);
    places_add_directory_of(directories, image->debug->path);
    places_add_debug_directories(directories, image->debuginfo->target);
}

static struct unit *open_split_unit(struct image *image, const struct places *places, uint64_t id,
                                    bool *saw_other)
{
    vector_each (place, places) {
        struct debug_file *file = debug_file_open(image, *place, true);
        struct unit *unit = file ? split_file_unit(file, id) : NULL;
        if (unit) {
            vector_push(&image->files, file);
            verbose("split debug info: using %s", *place);
            return unit;
        }
        *saw_other |= file != NULL;
        debug_file_drop_units(file);
        debug_file_close(file);
    }
    return NULL;
}

static struct unit *find_in_package(struct image *image, uint64_t id, bool *saw_other)
{
    if (image->package)
        return split_file_unit(image->package, id);
    if (image->lacks_package)
        return NULL;
    SCOPED(places_deinit) struct places directories = {0}, places = {0};
    const char *local = module_local_path(image->module);
    if (local)
        places_add(&places, "%s.dwp", local);
    places_add(&places, "%s.dwp", image->debug->path);
    add_split_directories(&directories, image);
    SCOPED_FREE char *path = must_format("%s.dwp", image->module->path);
    places_add_tails(&places, &directories, path);
    struct unit *unit = open_split_unit(image, &places, id, saw_other);
    image->package = unit ? unit->file : NULL;
    image->lacks_package = !unit && !*saw_other;
    return unit;
}

// From the module's .dwp, or from the .dwo that the skeleton names.
static struct unit *find_split_unit(struct image *image, uint64_t id, const char *name,
                                    const char *directory)
{
    bool saw_other = false;
    struct unit *unit = find_in_package(image, id, &saw_other);
    if (unit)
        return unit;
    SCOPED(places_deinit) struct places directories = {0}, places = {0};
    SCOPED_FREE char *path = name[0] == '/' || !directory ? must_copy_string(name)
                                                          : must_format("%s/%s", directory, name);
    places_add_rooted(&places, image->debuginfo->target, path);
    unit = open_split_unit(image, &places, id, &saw_other);
    if (unit)
        return unit;
    add_split_directories(&directories, image);
    places_add_tails(&places, &directories, path);
    unit = open_split_unit(image, &places, id, &saw_other);
    if (!unit && !image->lacks_split_unit)
        warning_add("%s has split debug info, but %s is %s, so variables and inlined calls are "
                    "missing; put that build's .dwo files or %s.dwp beside it, or in a --debug-dir",
                    image->module->path, path, saw_other ? "from another build" : "not found",
                    path_name(image->module->path));
    image->lacks_split_unit |= !unit;
    return unit;
}

struct unit *unit_contents(struct unit *unit)
{
    if (!unit->sought_split && unit_bases(unit)->is_skeleton) {
        struct attribute root[] = {{DW_AT_dwo_name}, {DW_AT_GNU_dwo_name}, {DW_AT_comp_dir}};
        entry_peek(unit_root(unit), root, COUNT_OF(root));
        const char *name = attribute_string(&root[root[0].form ? 0 : 1]);
        if (name)
            unit->split = find_split_unit(unit_image(unit), unit->signature, name,
                                          attribute_string(&root[2]));
        if (unit->split)
            unit->split->skeleton = unit;
    }
    unit->sought_split = true;
    return unit->split ? unit->split : unit;
}
