#include "debuginfo/lines.h"

#include <limits.h>

#include "base/activity.h"
#include "debuginfo/line_program.h"
#include "debuginfo/lists.h"
#include "debuginfo/outline.h"
#include "debuginfo/skim.h"
#include "debuginfo/split.h"

enum {
    FOLDED_LIMIT = 256
};

// A file or a directory.
struct path_entry {
    struct attribute name;
    uint64_t directory;
    const char *path; // joined on first use
};

struct path_table {
    VECTOR_OF(struct path_entry);
};

struct sequence {
    struct cursor code;
    size_t row_count;
    const struct line_row *rows; // kept only once they are wanted
};

struct line_table {
    struct unit *unit;
    const char *compilation_directory;
    struct path_table directories, files;
    struct line_encoding encoding;
    struct cursor unread; // the program
    struct {
        VECTOR_OF(struct sequence);
    } sequences;
    struct spans by_address;
};

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    vector_deinit(&table->directories);
    vector_deinit(&table->files);
    vector_deinit(&table->sequences);
    spans_deinit(&table->by_address);
    free(table);
}

static void read_old_paths(struct cursor *header, bool are_files, struct path_table *out)
{
    vector_push(out, (struct path_entry){0}); // they count from 1
    for (const char *name; (name = cursor_string(header)) && name[0];) {
        struct path_entry entry = {.name = {.form = DW_FORM_string, .string = name}};
        if (are_files) {
            entry.directory = cursor_uleb128(header);
            cursor_uleb128(header); // its time
            cursor_uleb128(header); // its size
        }
        vector_push(out, entry);
    }
}

// The table's offsets may be of another size than its unit's.
static void read_paths(struct cursor *header, struct unit *unit, uint8_t offset_size,
                       struct path_table *out)
{
    struct {
        uint64_t content, form;
    } fields[UINT8_MAX];
    size_t field_count = cursor_unsigned(header, 1);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].content = cursor_uleb128(header);
        fields[i].form = cursor_uleb128(header);
    }
    uint64_t count = cursor_uleb128(header);
    for (count = min_u64(count, header->left); count > 0 && !header->failed; count--) {
        struct path_entry entry = {0};
        for (size_t i = 0; i < field_count; i++) {
            struct attribute value = skim_value(header, unit, offset_size, fields[i].form);
            if (fields[i].content == DW_LNCT_path)
                entry.name = value;
            else if (fields[i].content == DW_LNCT_directory_index)
                entry.directory = value.number;
        }
        vector_push(out, entry);
    }
}

static bool read_header(struct line_table *table, uint64_t offset)
{
    uint8_t offset_size;
    struct cursor rest =
        section_table(&table->unit->file->sections[SECTION_LINE], offset, &offset_size);
    unsigned version = cursor_unsigned(&rest, 2);
    cursor_take(&rest, version >= 5 ? 2 : 0); // the sizes of an address and a segment
    uint64_t size = cursor_unsigned(&rest, offset_size);
    struct cursor header = cursor_over(cursor_take(&rest, size), size);
    if (rest.failed || version < 2 || version > 5 ||
        !line_encoding_read(&header, version, &table->encoding))
        return false;
    if (version >= 5) {
        read_paths(&header, table->unit, offset_size, &table->directories);
        read_paths(&header, table->unit, offset_size, &table->files);
    } else {
        read_old_paths(&header, false, &table->directories);
        read_old_paths(&header, true, &table->files);
    }
    table->unread = rest;
    return !header.failed;
}

static struct line_table *table_of(struct unit *unit)
{
    if (unit->skeleton)
        unit = unit->skeleton;
    if (!unit->lines) {
        struct attribute root[] = {{DW_AT_stmt_list}, {DW_AT_comp_dir}};
        skim_entry(unit_root(unit), root, COUNT_OF(root));
        unit->lines = NEW(struct line_table);
        *unit->lines = (struct line_table){unit, attribute_string(&root[1])};
        if (root[0].form && !unit->file->is_split && !read_header(unit->lines, root[0].number))
            unit_warn_damaged(unit);
    }
    return unit->lines;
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

static const char *file_path(struct line_table *table, uint64_t number)
{
    struct path_entry *file = number < table->files.count ? &table->files.items[number] : NULL;
    if (!file || file->path)
        return file ? file->path : NULL;
    const char *name = attribute_string(&file->name);
    if (!name)
        return NULL;
    SCOPED(text_deinit) struct text path = {0};
    // Directory 0 is the compilation directory, which must not be joined twice.
    append_path(&path, table->compilation_directory);
    if (path.length == 0 && table->directories.count > 0)
        append_path(&path, attribute_string(&table->directories.items[0].name));
    if (file->directory > 0 && file->directory < table->directories.count)
        append_path(&path, attribute_string(&table->directories.items[file->directory].name));
    append_path(&path, name);
    return file->path = arena_string(unit_image(table->unit)->arena, text_string(&path));
}

static int as_int(uint64_t number)
{
    return number <= INT_MAX ? (int)number : 0;
}

static struct source_place place_of(const struct die *die, unsigned file, unsigned line,
                                    unsigned column)
{
    struct unit *unit = die_attribute(die, file)->unit;
    return (struct source_place){
        unit ? file_path(table_of(unit), die_number(die, file)) : NULL,
        as_int(die_number(die, line)),
        as_int(die_number(die, column)),
    };
}

struct source_place die_declared_place(const struct die *die)
{
    return place_of(die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
}

struct source_place die_call_place(const struct die *die)
{
    return place_of(die, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column);
}

static void list_sequences(struct line_table *table)
{
    struct line_program program = line_program_start(&table->encoding, table->unread);
    struct sequence sequence = {program.code};
    struct range range = {0};
    while (line_program_step(&program)) {
        if (sequence.row_count++ == 0)
            range.start = program.row.address;
        if (!program.row.ends_sequence)
            continue;
        range.end = program.row.address;
        if (image_place_code(unit_image(table->unit), &range)) {
            spans_add(&table->by_address, range, table->sequences.count);
            vector_push(&table->sequences, sequence);
        }
        sequence = (struct sequence){program.code};
        activity_beat();
    }
    table->unread = program.code;
}

static struct line_row next_row(struct line_table *table, struct line_program *program)
{
    line_program_step(program);
    const struct line_state *row = &program->row;
    return (struct line_row){
        row->address + unit_image(table->unit)->module->bias,
        {file_path(table, row->file), as_int(row->line), as_int(row->column)},
        row->is_statement,
        row->ends_sequence,
    };
}

static const struct line_row *rows_of(struct line_table *table, struct sequence *sequence)
{
    if (!sequence->rows) {
        struct line_program program = line_program_start(&table->encoding, sequence->code);
        struct line_row *rows =
            arena_allocate(unit_image(table->unit)->arena, sequence->row_count, sizeof(*rows));
        for (size_t i = 0; i < sequence->row_count; i++)
            rows[i] = next_row(table, &program);
        sequence->rows = rows;
    }
    return sequence->rows;
}

// Where a linker has folded identical functions, each keeps its rows at the one address. Those of
// the function that we name are the ones that start nearest below its declaration.
static uint64_t choose_sequence(struct line_table *table, uint64_t pc, const uint64_t *numbers,
                                size_t count)
{
    struct die function;
    if (count == 1 ||
        !die_read_merged(outline_function_at(unit_contents(table->unit), pc), &function))
        return numbers[0];
    struct source_place declared = die_declared_place(&function);
    uint64_t best = numbers[0], best_distance = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct line_program program =
            line_program_start(&table->encoding, table->sequences.items[numbers[i]].code);
        struct source_place start = next_row(table, &program).place;
        uint64_t distance = (uint32_t)(start.line - declared.line);
        if (same_string(start.file, declared.file) && distance < best_distance) {
            best = numbers[i];
            best_distance = distance;
        }
    }
    return best;
}

size_t unit_lines_in(struct unit *unit, struct range range, const struct line_row **out)
{
    struct line_table *table = table_of(unit);
    list_sequences(table);
    uint64_t numbers[FOLDED_LIMIT];
    size_t count = spans_find(&table->by_address, range.start, numbers, FOLDED_LIMIT);
    if (count == 0 || range.end <= range.start)
        return 0;
    struct sequence *sequence =
        &table->sequences.items[choose_sequence(table, range.start, numbers, count)];
    const struct line_row *rows = rows_of(table, sequence);
    size_t first =
        max_u64(count_up_to(rows, sequence->row_count, sizeof(*rows), 0, range.start), 1) - 1;
    size_t end = count_up_to(rows, sequence->row_count, sizeof(*rows), 0, range.end - 1);
    while (first > 0 && rows[first - 1].address == range.start)
        first--;
    *out = rows + first;
    return end > first ? end - first : 0;
}
