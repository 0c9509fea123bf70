#include "debuginfo/dwarf/lines.h"

#include <limits.h>

#include "base/activity.h"
#include "debuginfo/dwarf/libdwarf_handles.h"
#include "debuginfo/dwarf/lists.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/sequences.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/dwarf/stepper.h"

enum {
    NESTED_START_LIMIT = 8
};

struct source_file {
    const char *directory, *name;
    const char *path; // joined on first use
};

// The parts of a table, each as it is in the section.
struct table_parts {
    unsigned version;
    uint8_t offset_size;
    struct cursor sizes;          // of an address and a segment, from DWARF 5
    struct cursor encoding;       // how to read the program
    struct cursor operand_counts; // the end of that
    struct cursor paths, program;
};

// Of one sequence. They are in the image's arena.
struct rows {
    const struct line_row *items;
    size_t count;
};

struct line_table {
    struct unit *unit;
    const char *compilation_directory;
    struct table_parts parts;
    struct {
        VECTOR_OF(struct source_file);
    } files;
    struct sequence_vector sequences; // one that has been read has no program left
    struct {
        VECTOR_OF(struct rows);
    } read;
    struct spans spans; // to an index in `read`
};

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    vector_deinit(&table->files);
    vector_deinit(&table->sequences);
    vector_deinit(&table->read);
    spans_deinit(&table->spans);
    free(table);
}

static bool find_parts(struct section *section, uint64_t offset, struct table_parts *parts)
{
    struct cursor table = section_table(section, offset, &parts->offset_size);
    parts->version = cursor_unsigned(&table, 2);
    parts->sizes = cursor_part(&table, parts->version >= 5 ? 2 : 0);
    struct cursor header = cursor_part(&table, cursor_unsigned(&table, parts->offset_size));
    parts->encoding = header;
    cursor_take(&header, parts->version >= 4 ? 5 : 4);
    parts->operand_counts = cursor_part(&header, cursor_unsigned(&header, 1) - 1);
    parts->encoding.left -= header.left;
    parts->paths = header;
    parts->program = table;
    return !header.failed;
}

static void join_parts(const struct table_parts *parts, struct text *out)
{
    uint64_t header_size = parts->encoding.left + parts->paths.left;
    uint64_t size = 2 + parts->sizes.left + parts->offset_size + header_size + parts->program.left;
    text_append_bytes(out, "\xff\xff\xff\xff", parts->offset_size - 4);
    text_append_bytes(out, &size, parts->offset_size);
    text_append_bytes(out, &parts->version, 2);
    text_append_bytes(out, parts->sizes.next, parts->sizes.left);
    text_append_bytes(out, &header_size, parts->offset_size);
    text_append_bytes(out, parts->encoding.next, parts->encoding.left);
    text_append_bytes(out, parts->paths.next, parts->paths.left);
    text_append_bytes(out, parts->program.next, parts->program.left);
}

static void read_with_libdwarf(struct line_table *table, const struct table_parts *parts,
                               void (*read)(struct line_table *table, Dwarf_Line_Context context))
{
    ACTIVITY(ACTIVITY_DEBUG_INFO, table->unit->file->path);
    SCOPED(text_deinit) struct text bytes = {0};
    join_parts(parts, &bytes);
    Dwarf_Die root;
    struct library_handle *handle =
        library_line_table(table->unit, cursor_over(bytes.chars, bytes.length), &root);
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (root && library_check(table->unit,
                              dwarf_srclines_b(root, &version, &table_count, &context, NULL))) {
        read(table, context);
        dwarf_srclines_dealloc_b(context);
    }
    if (root)
        dwarf_dealloc_die(root);
    library_close(handle);
}

static const char *directory_numbered(struct line_table *table, Dwarf_Line_Context context,
                                      uint64_t number)
{
    const char *name = NULL;
    if (number > 0 || table->parts.version >= 5)
        dwarf_srclines_include_dir_data(context, (Dwarf_Signed)number, &name, NULL);
    return name;
}

static const char *keep_path(struct line_table *table, const char *path)
{
    return path ? arena_substring(unit_image(table->unit)->arena, path, strnlen(path, PATH_MAX))
                : NULL;
}

static void read_files(struct line_table *table, Dwarf_Line_Context context)
{
    if (!table->compilation_directory)
        table->compilation_directory = keep_path(table, directory_numbered(table, context, 0));
    Dwarf_Signed first = 0, count = 0, end = 0;
    dwarf_srclines_files_indexes(context, &first, &count, &end, NULL);
    for (Dwarf_Signed i = 0; i < end; i++) {
        const char *name = NULL;
        Dwarf_Unsigned directory = 0;
        if (i >= first)
            dwarf_srclines_files_data_b(context, i, &name, &directory, NULL, NULL, NULL, NULL);
        // Directory 0 is the compilation directory, which must not be joined twice.
        vector_push(&table->files,
                    (struct source_file){
                        directory > 0
                            ? keep_path(table, directory_numbered(table, context, directory))
                            : NULL,
                        keep_path(table, name)});
    }
}

// Files are often wanted without rows, so libdwarf is first shown the header alone.
static struct line_table *table_of(struct unit *unit)
{
    if (unit->skeleton)
        unit = unit->skeleton;
    if (unit->lines)
        return unit->lines;
    struct attribute root[] = {{DW_AT_stmt_list}, {DW_AT_comp_dir}};
    entry_peek(unit_root(unit), root, COUNT_OF(root));
    struct line_table *table = unit->lines = NEW(struct line_table);
    *table = (struct line_table){unit, attribute_string(&root[1])};
    if (!root[0].form || unit->file->is_split)
        return table;
    struct table_parts parts;
    if (!find_parts(&unit->file->sections[SECTION_LINE], root[0].number, &parts)) {
        unit_warn_damaged(unit);
        return table;
    }
    static const uint8_t empty_program[] = {0, 1, DW_LNE_end_sequence};
    table->parts = parts;
    parts.program = cursor_over(empty_program, sizeof(empty_program));
    read_with_libdwarf(table, &parts, read_files);
    return table;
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
    text_append(path, part);
}

static int as_int(uint64_t number)
{
    return number <= INT_MAX ? (int)number : 0;
}

static struct source_place make_place(struct line_table *table, uint64_t number, uint64_t line,
                                      uint64_t column)
{
    struct source_file *file =
        table && number < table->files.count ? &table->files.items[number] : NULL;
    if (file && file->name && !file->path) {
        SCOPED(text_deinit) struct text path = {0};
        append_path(&path, table->compilation_directory);
        append_path(&path, file->directory);
        append_path(&path, file->name);
        file->path = keep_path(table, text_string(&path));
    }
    return (struct source_place){file ? file->path : NULL, as_int(line), as_int(column)};
}

static struct source_place place_of(const struct die *die, unsigned file, unsigned line,
                                    unsigned column)
{
    struct unit *unit = die_attribute(die, file)->unit;
    return make_place(unit ? table_of(unit) : NULL, die_number(die, file), die_number(die, line),
                      die_number(die, column));
}

struct source_place die_declared_place(const struct die *die)
{
    return place_of(die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
}

struct source_place die_call_place(const struct die *die)
{
    return place_of(die, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column);
}

static struct line_row read_row(struct line_table *table, Dwarf_Line line)
{
    Dwarf_Addr address = 0;
    Dwarf_Unsigned file = 0, number = 0, column = 0, unused_number;
    Dwarf_Bool is_statement = false, ends_sequence = false, begins_epilogue = false, unused_flag;
    dwarf_lineaddr(line, &address, NULL);
    dwarf_line_srcfileno(line, &file, NULL);
    dwarf_lineno(line, &number, NULL);
    dwarf_lineoff_b(line, &column, NULL);
    dwarf_linebeginstatement(line, &is_statement, NULL);
    dwarf_lineendsequence(line, &ends_sequence, NULL);
    // libdwarf 20210528 takes the start of an epilogue for the end of a sequence.
    if (ends_sequence)
        dwarf_prologue_end_etc(line, &unused_flag, &begins_epilogue, &unused_number, &unused_number,
                               NULL);
    return (struct line_row){address + unit_image(table->unit)->module->bias,
                             make_place(table, file, number, column), is_statement,
                             ends_sequence && !begins_epilogue};
}

static void read_rows(struct line_table *table, Dwarf_Line_Context context)
{
    Dwarf_Line *lines = NULL;
    Dwarf_Signed count = 0;
    if (dwarf_srclines_from_linecontext(context, &lines, &count, NULL) != DW_DLV_OK || count == 0)
        return;
    struct image *image = unit_image(table->unit);
    struct line_row *rows = arena_allocate(image->arena, count, sizeof(*rows));
    for (Dwarf_Signed i = 0; i < count; i++)
        rows[i] = read_row(table, lines[i]);
    uint64_t bias = image->module->bias;
    struct range range = {rows[0].address - bias, rows[count - 1].address - bias};
    if (!rows[count - 1].ends_sequence || !image_place_code(image, &range))
        return;
    spans_add(&table->spans, range, table->read.count);
    vector_push(&table->read, (struct rows){rows, count});
}

// In a DWARF 5 table, libdwarf 20210528 starts each sequence in file 0 instead of 1, and so names
// the wrong file. The program means the same in DWARF 4, so it is shown behind such a header.
static void load_sequence(struct line_table *table, struct sequence *sequence)
{
    static const uint8_t no_paths[] = {0, 0};
    struct table_parts parts = table->parts;
    parts.version = min_u64(parts.version, 4);
    parts.sizes.left = 0;
    parts.paths = cursor_over(no_paths, sizeof(no_paths));
    parts.program = sequence->program;
    struct range start = {sequence->start, sequence->start};
    if (parts.program.left > 0 && image_place_code(unit_image(table->unit), &start))
        read_with_libdwarf(table, &parts, read_rows);
    sequence->program.left = 0;
}

static struct sequence_vector *sequences_of(struct line_table *table)
{
    if (table->sequences.count == 0)
        sequences_cut(table->parts.program, table->parts.operand_counts, &table->sequences);
    return &table->sequences;
}

// The sequences that hold an address, as indexes in `read`. Returns how many there are.
static size_t find_sequences(struct line_table *table, uint64_t pc, uint64_t out[FOLDED_LIMIT])
{
    struct sequence_vector *all = sequences_of(table);
    uint64_t address = pc - unit_image(table->unit)->module->bias;
    size_t end = count_up_to(all->items, all->count, sizeof(*all->items), 0, address), count = 0;
    // An empty sequence may start inside the one that is wanted.
    for (int tries = 0; tries < NESTED_START_LIMIT && end > 0 && count == 0; tries++) {
        uint64_t start = all->items[end - 1].start;
        size_t first =
            start > 0 ? count_up_to(all->items, end, sizeof(*all->items), 0, start - 1) : 0;
        for (size_t i = first; i < end && i - first < FOLDED_LIMIT; i++)
            load_sequence(table, &all->items[i]);
        count = spans_find(&table->spans, pc, out, FOLDED_LIMIT);
        end = first;
    }
    return count;
}

// Where a linker has folded identical functions, each keeps its rows at the one address. Those of
// the function that we name are the ones that start nearest below its declaration.
static uint64_t choose_sequence(struct line_table *table, uint64_t pc, const uint64_t *sequences,
                                size_t count)
{
    struct die function;
    if (count == 1 ||
        !die_read_merged(outline_function_at(unit_contents(table->unit), pc), &function))
        return sequences[0];
    struct source_place declared = die_declared_place(&function);
    uint64_t best = sequences[0], best_distance = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct source_place start = table->read.items[sequences[i]].items[0].place;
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
    size_t sequence_count = find_sequences(table, range.start, sequences);
    if (sequence_count == 0 || range.end <= range.start)
        return 0;
    uint64_t sequence = choose_sequence(table, range.start, sequences, sequence_count);
    const struct line_row *rows = table->read.items[sequence].items;
    size_t count = table->read.items[sequence].count;
    size_t first = max_u64(count_up_to(rows, count, sizeof(*rows), 0, range.start), 1) - 1;
    size_t end = count_up_to(rows, count, sizeof(*rows), 0, range.end - 1);
    while (first > 0 && rows[first - 1].address == range.start)
        first--;
    *out = rows + first;
    return end > first ? end - first : 0;
}

bool unit_sequence(struct unit *unit, size_t index, const struct line_row **rows, size_t *count)
{
    struct line_table *table = table_of(unit);
    if (index == 0)
        vector_each (sequence, sequences_of(table))
            load_sequence(table, sequence);
    if (index >= table->read.count)
        return false;
    *rows = table->read.items[index].items;
    *count = table->read.items[index].count;
    return true;
}
