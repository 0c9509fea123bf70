// Where is a source file on this machine, and is it still the one that was compiled?
#include <unistd.h>

#include "base/verbose.h"
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/files/search_paths.h"
#include "debuginfo/scopes/scope_node.h"
#include "debuginfo/source/tokens.h"
#include "target/file.h"

#define SOURCE_LIMIT (64 * MIB)

static bool read_source(struct arena *arena, const char *path, struct source *out)
{
    SCOPED(file_close) int fd = file_open_regular(path);
    off_t size = fd >= 0 ? lseek(fd, 0, SEEK_END) : -1;
    if (size <= 0 || (uint64_t)size > SOURCE_LIMIT)
        return false;
    char *text = arena_allocate(arena, size + 1, 1);
    *out = source_over(text, file_read_at(fd, 0, text, size), arena);
    return true;
}

static void find_source(struct debuginfo *debuginfo, const char *file, struct source *source)
{
    const struct target *target = debuginfo->target;
    SCOPED(places_deinit) struct places directories = {0}, places = {0};
    places_add_rooted(&places, target, file);
    places_add_debug_directories(&directories, target);
    places_add(&directories, ".");
    if (target->program)
        places_add_module_directories(&directories, target, target->program);
    places_add_tails(&places, &directories, file);
    vector_each (place, &places)
        if (read_source(&debuginfo->arena, *place, source))
            return;
}

static struct source *open_source(struct debuginfo *debuginfo, const char *file)
{
    struct map_entry *slot = map_insert(&debuginfo->sources, hash_string(file));
    struct source *source = slot->pointer;
    if (!source || strcmp(source->path, file) != 0) {
        source = slot->pointer = ARENA_NEW(&debuginfo->arena, struct source);
        find_source(debuginfo, file, source);
        source->path = arena_string(&debuginfo->arena, file);
        verbose("source %s: %s", file, source->text ? "found" : "not found");
    }
    return source->text ? source : NULL;
}

// An edit moves text about, so some of the code's positions would fall on blanks.
static bool fits(const struct source *source, struct source_place place)
{
    struct lexer lexer;
    if (!place.line || !same_string(place.file, source->path) ||
        lexer_start(&lexer, source, position_of(place)))
        return true;
    verbose("source %s: not used, since it has no text at %d:%d, where the code was written",
            source->path, place.line, place.column);
    return false;
}

static bool fits_rows(const struct source *source, const struct line_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!rows[i].ends_sequence && !fits(source, rows[i].place))
            return false;
    return true;
}

static bool fits_calls(const struct source *source, const struct scope *scope)
{
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK ? !fits_calls(source, children[i])
                                             : !fits(source, children[i]->call))
            return false;
    return true;
}

const struct source *source_of_function(struct debuginfo *debuginfo, const struct scope *function,
                                        const char *file)
{
    const struct source *source = function && file ? open_source(debuginfo, file) : NULL;
    for (size_t i = 0; source && i < function->range_count; i++) {
        const struct line_row *rows;
        size_t count = debuginfo_lines_in(debuginfo, function->ranges[i], &rows);
        if (!fits_rows(source, rows, count))
            return NULL;
    }
    return source && fits_calls(source, function) ? source : NULL;
}

bool source_fits_as_far_as(struct debuginfo *debuginfo, const struct scope *function,
                           struct source_place place)
{
    const struct line_row *rows;
    size_t count;
    for (size_t i = 0; i < function->range_count; i++)
        for (count = debuginfo_lines_in(debuginfo, function->ranges[i], &rows); count > 0; count--)
            if (rows[count - 1].place.line >= place.line &&
                same_string(rows[count - 1].place.file, place.file))
                return true;
    // Lines that were added or removed there have moved the code of the functions below.
    struct source *source = open_source(debuginfo, place.file);
    if (source && !source->is_checked_whole) {
        source->is_checked_whole = true;
        struct unit *unit = node_of_scope(function)->entry.unit;
        for (size_t i = 0; !source->is_edited && unit_sequence(unit, i, &rows, &count); i++)
            source->is_edited = !fits_rows(source, rows, count);
    }
    return source && !source->is_edited;
}

const char *source_line_at(struct debuginfo *debuginfo, struct source_place place, size_t *length)
{
    struct source *source = place.file ? open_source(debuginfo, place.file) : NULL;
    SCOPED(map_deinit) struct map checked = {0};
    while (source && !source->is_edited && source->checked_count < debuginfo->named.count) {
        const struct scope *function = debuginfo->named.items[source->checked_count++];
        if (same_string(scope_function_info(function)->declared.file, place.file) &&
            map_add(&checked, (uintptr_t)scope_outermost(function)))
            source->is_edited =
                !source_of_function(debuginfo, scope_outermost(function), place.file);
    }
    struct lexer lexer;
    if (!source || source->is_edited || !lexer_start(&lexer, source, (struct position){place.line}))
        return NULL;
    *length = strcspn(lexer.at, "\r\n");
    return lexer.at;
}
