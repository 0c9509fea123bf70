#include "debuginfo/lines.h"

#include <limits.h>

#include "base/activity.h"
#include "debuginfo/library.h"
#include "debuginfo/lists.h"
#include "debuginfo/outline.h"
#include "debuginfo/skim.h"
#include "debuginfo/split.h"

enum {
    FOLDED_LIMIT = 64
};

struct source_file {
    const char *directory, *name;
    const char *path; // joined on first use
};

struct line_table {
    const char *compilation_directory;
    struct {
        VECTOR_OF(struct source_file);
    } files;
    struct {
        VECTOR_OF(struct line_row);
    } rows;
    struct spans sequences; // the index of the first row in the high half, their count in the low
};

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    vector_deinit(&table->files);
    vector_deinit(&table->rows);
    spans_deinit(&table->sequences);
    free(table);
}

static void append_path(struct text *path, const char *part)
{
    if (!part)
        return;
    if (part[0] == '/')
        text_truncate(path, 0);
    while (path->length > 0 && starts_with(part, "./"))
        part += 2;
    if (part[0] == '\0' || (path->length > 0 && strcmp(part, ".") == 0))
        return;
    if (path->length > 0 && path->chars[path->length - 1] != '/')
        text_append_char(path, '/');
    text_append_bytes(path, part, strnlen(part, PATH_MAX));
}

static const char *file_path(struct line_table *table, struct arena *arena, uint64_t number)
{
    if (number >= table->files.count || !table->files.items[number].name)
        return NULL;
    struct source_file *file = &table->files.items[number];
    if (!file->path) {
        SCOPED(text_deinit) struct text path = {0};
        append_path(&path, table->compilation_directory);
        append_path(&path, file->directory);
        append_path(&path, file->name);
        file->path = arena_string(arena, text_string(&path));
    }
    return file->path;
}

// Names point into the sections, which outlive the context.
static void read_files(struct line_table *table, Dwarf_Line_Context context)
{
    Dwarf_Signed first = 0, count = 0, end = 0;
    dwarf_srclines_files_indexes(context, &first, &count, &end, NULL);
    for (Dwarf_Signed i = 0; i < end; i++) {
        struct source_file file = {0};
        Dwarf_Unsigned directory = 0;
        // Directory 0 is the compilation directory, which must not be joined twice.
        if (i >= first &&
            dwarf_srclines_files_data_b(context, i, &file.name, &directory, NULL, NULL, NULL,
                                        NULL) == DW_DLV_OK &&
            (directory > 0 || (first == 0 && !table->compilation_directory)))
            dwarf_srclines_include_dir_data(context, (Dwarf_Signed)directory, &file.directory,
                                            NULL);
        vector_push(&table->files, file);
    }
}

static struct line_row read_row(struct line_table *table, struct arena *arena, Dwarf_Line line)
{
    Dwarf_Addr address = 0;
    Dwarf_Unsigned file = 0, number = 0, column = 0;
    Dwarf_Bool is_statement = false, ends_sequence = false;
    dwarf_lineaddr(line, &address, NULL);
    dwarf_line_srcfileno(line, &file, NULL);
    dwarf_lineno(line, &number, NULL);
    dwarf_lineoff_b(line, &column, NULL);
    dwarf_linebeginstatement(line, &is_statement, NULL);
    dwarf_lineendsequence(line, &ends_sequence, NULL);
    struct source_place place = {file_path(table, arena, file), number <= INT_MAX ? number : 0,
                                 column <= INT_MAX ? column : 0};
    return (struct line_row){address, place, is_statement, ends_sequence};
}

static void read_rows(struct line_table *table, struct image *image, Dwarf_Line_Context context)
{
    Dwarf_Line *lines = NULL;
    Dwarf_Signed count = 0;
    if (dwarf_srclines_from_linecontext(context, &lines, &count, NULL) != DW_DLV_OK)
        return;
    vector_reserve(&table->rows, (size_t)count);
    uint64_t bias = image->module->bias;
    size_t first = 0;
    for (Dwarf_Signed i = 0; i < count; i++) {
        struct line_row row = read_row(table, image->arena, lines[i]);
        row.address += bias;
        vector_push(&table->rows, row);
        if (!row.ends_sequence)
            continue;
        struct range range = {table->rows.items[first].address - bias, row.address - bias};
        if (image_place_code(image, &range))
            spans_add(&table->sequences, range,
                      (uint64_t)first << 32 | (table->rows.count - first));
        else
            table->rows.count = first;
        first = table->rows.count;
    }
}

static struct line_table *table_of(struct unit *unit)
{
    if (unit->skeleton)
        unit = unit->skeleton;
    if (unit->lines)
        return unit->lines;
    struct line_table *table = unit->lines = NEW(struct line_table);
    struct attribute root[] = {{DW_AT_stmt_list}, {DW_AT_comp_dir}};
    skim_entry(unit_root(unit), root, COUNT_OF(root));
    table->compilation_directory = attribute_string(&root[1]);
    uint8_t offset_size;
    if (!root[0].form || unit->file->is_split ||
        section_table(&unit->file->sections[SECTION_LINE], root[0].number, &offset_size).failed)
        return table;

    ACTIVITY(ACTIVITY_DEBUG_INFO, unit->file->path);
    Dwarf_Die die = library_die(unit_root(unit));
    if (!die)
        return table;
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (library_check(unit, dwarf_srclines_b(die, &version, &table_count, &context, NULL))) {
        read_files(table, context);
        read_rows(table, unit_image(unit), context);
        dwarf_srclines_dealloc_b(context);
    }
    dwarf_dealloc_die(die);
    return table;
}

static struct source_place place_of(const struct die *die, unsigned file, unsigned line,
                                    unsigned column)
{
    struct source_place place = {
        .line = min_u64(die_number(die, line), INT_MAX),
        .column = min_u64(die_number(die, column), INT_MAX),
    };
    struct unit *unit = die_attribute(die, file)->unit;
    if (unit)
        place.file = file_path(table_of(unit), unit_image(unit)->arena, die_number(die, file));
    return place;
}

struct source_place die_declared_place(const struct die *die)
{
    return place_of(die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
}

struct source_place die_call_place(const struct die *die)
{
    return place_of(die, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column);
}

// Where a linker has folded identical functions, each keeps its rows at the one address. Those of
// the function that we name are the ones that start nearest below its declaration.
static uint64_t choose_sequence(struct unit *unit, uint64_t pc, const uint64_t *sequences,
                                size_t count)
{
    struct die function;
    if (count == 1 || !die_read_merged(outline_function_at(unit_contents(unit), pc), &function))
        return sequences[0];
    struct source_place declared = die_declared_place(&function);
    uint64_t best = sequences[0], best_distance = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct source_place start = table_of(unit)->rows.items[sequences[i] >> 32].place;
        uint64_t distance = (uint32_t)(start.line - declared.line);
        if (same_string(start.file, declared.file) && distance < best_distance) {
            best = sequences[i];
            best_distance = distance;
        }
    }
    return best;
}

size_t unit_lines_in(struct unit *unit, struct range range, const struct line_row **out)
{
    struct line_table *table = table_of(unit);
    uint64_t sequences[FOLDED_LIMIT];
    size_t sequence_count = spans_find(&table->sequences, range.start, sequences, FOLDED_LIMIT);
    if (sequence_count == 0 || range.end <= range.start)
        return 0;
    uint64_t sequence = choose_sequence(unit, range.start, sequences, sequence_count);
    const struct line_row *rows = table->rows.items + (sequence >> 32);
    size_t count = (uint32_t)sequence;
    size_t first = max_u64(count_up_to(rows, count, sizeof(*rows), 0, range.start), 1) - 1;
    size_t end = count_up_to(rows, count, sizeof(*rows), 0, range.end - 1);
    while (first > 0 && rows[first - 1].address == range.start)
        first--;
    *out = rows + first;
    return end > first ? end - first : 0;
}
