#include "debuginfo/debuginfo.h"

#include "base/warning.h"
#include "debuginfo/dwarf/lines.h"
#include "debuginfo/dwarf/outline.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/dwarf/unit_finder.h"
#include "debuginfo/files/download.h"
#include "debuginfo/files/search.h"
#include "debuginfo/rust_names.h"
#include "debuginfo/scopes/scope_node.h"
#include "debuginfo/symbols/symbols.h"
#include "debuginfo/types/index.h"
#include "debuginfo/types/type_node.h"

struct frame_list {
    VECTOR_OF(struct source_frame);
};

struct debuginfo *debuginfo_create(struct target *target)
{
    struct debuginfo *debuginfo = NEW(struct debuginfo);
    debuginfo->target = target;
    if (!target->fetch_file)
        target->fetch_file = download_program;
    // A process must not stay paused while a server is asked.
    if (target->kind == TARGET_PROCESS && download_is_allowed())
        vector_each (module, &target->modules)
            image_shared_file(debuginfo_image(debuginfo, *module));
    return debuginfo;
}

static void image_destroy(struct image *image)
{
    symbol_table_destroy(image->symbols);
    unit_finder_destroy(image->unit_finder);
    type_index_destroy(image->type_index);
    vector_each (file, &image->files) {
        debug_file_drop_units(*file);
        debug_file_close(*file);
    }
    vector_deinit(&image->files);
    vector_deinit(&image->function_starts);
    map_deinit(&image->frames);
    map_deinit(&image->imports);
    free(image);
}

void debuginfo_destroy(struct debuginfo *debuginfo)
{
    if (!debuginfo)
        return;
    map_each (image, &debuginfo->images)
        image_destroy(image->pointer);
    map_deinit(&debuginfo->images);
    map_deinit(&debuginfo->demangled);
    map_deinit(&debuginfo->sources);
    vector_deinit(&debuginfo->named);
    arena_deinit(&debuginfo->arena);
    free(debuginfo);
}

struct image *debuginfo_image(struct debuginfo *debuginfo, struct module *module)
{
    struct map_entry *slot = map_insert(&debuginfo->images, (uintptr_t)module);
    if (!slot->pointer) {
        struct image *image = slot->pointer = NEW(struct image);
        *image =
            (struct image){.debuginfo = debuginfo, .arena = &debuginfo->arena, .module = module};
    }
    return slot->pointer;
}

struct image *debuginfo_image_at(struct debuginfo *debuginfo, uint64_t address)
{
    struct module *module = target_module_at(debuginfo->target, address);
    return module ? debuginfo_image(debuginfo, module) : NULL;
}

// Libraries often have none, and that is no surprise to the user. A program may have only what a
// static library brought along, so its main function decides.
static void warn_if_program_lacks_dwarf(struct image *image)
{
    struct module *module = image->module;
    if (module != image->debuginfo->target->program || !image_own_file(image))
        return;
    const struct symbol *start = debuginfo_find_symbol(image->debuginfo, module, "main");
    if (start ? image_unit_at(image, start->address) != NULL : image_has_dwarf(image))
        return;
    // rustc never describes the C function that calls the program's own `main`.
    const struct symbol *rust_start = rust_main_symbol(image->debuginfo, module);
    if (!rust_start || !image_unit_at(image, rust_start->address))
        warning_add("%s has no debug info, so lines and variables are missing; build it with %s, "
                    "or give the folder of its debug file (build id %s) with --debug-dir",
                    module->path, rust_start ? "`debug = true`" : "-g",
                    build_id_text(&module->build_id).chars);
}

const uint8_t *debuginfo_debug_frame(struct debuginfo *debuginfo, struct module *module,
                                     size_t *size)
{
    struct image *image = debuginfo_image(debuginfo, module);
    struct debug_file *file = image_own_file(image);
    if (!file || !file->sections[SECTION_FRAME].bytes)
        file = image_debug_file(image);
    struct cursor frames =
        file ? section_read(&file->sections[SECTION_FRAME], 0, UINT64_MAX) : (struct cursor){0};
    *size = frames.left;
    return frames.next;
}

static struct unit *unit_holding(struct debuginfo *debuginfo, uint64_t pc)
{
    struct image *image = debuginfo_image_at(debuginfo, pc);
    struct unit *unit = image ? image_unit_at(image, pc) : NULL;
    if (image && !unit)
        warn_if_program_lacks_dwarf(image);
    return unit ? unit_contents(unit) : NULL;
}

const struct scope *debuginfo_function_at(struct debuginfo *debuginfo, uint64_t pc)
{
    struct unit *unit = unit_holding(debuginfo, pc);
    return unit ? function_scope(outline_function_at(unit, pc)) : NULL;
}

// Each unit that uses an inline function may claim the one copy that was kept.
static bool is_listed(const struct scope *function, const struct scope **listed, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct function_info *a = scope_function_info(function),
                                   *b = scope_function_info(listed[i]);
        if (same_string(a->qualified_name, b->qualified_name) &&
            same_string(a->linkage_name, b->linkage_name) && a->declared.line == b->declared.line)
            return true;
    }
    return false;
}

size_t debuginfo_functions_at(struct debuginfo *debuginfo, uint64_t pc, const struct scope **out,
                              size_t limit)
{
    struct image *image = debuginfo_image_at(debuginfo, pc);
    SCOPED(vector_deinit) struct unit_vector units = {0};
    if (image && image_has_dwarf(image))
        image_units_at(image, pc, &units);
    size_t count = 0;
    vector_each (skeleton, &units) {
        struct unit *unit = unit_contents(*skeleton);
        uint64_t offsets[FOLDED_LIMIT];
        for (size_t i = 0, found = outline_functions_at(unit, pc, offsets);
             i < found && count < limit; i++) {
            const struct scope *function = function_scope((struct entry){unit, offsets[i]});
            if (function && !is_listed(function, out, count))
                out[count++] = function;
        }
    }
    return count;
}

size_t debuginfo_lines_in(struct debuginfo *debuginfo, struct range range,
                          const struct line_row **out)
{
    struct unit *unit = unit_holding(debuginfo, range.start);
    *out = NULL;
    return unit ? unit_lines_in(unit, range, out) : 0;
}

// Of several rows at one address, the last describes the instruction there.
static bool debuginfo_line_at(struct debuginfo *debuginfo, uint64_t pc, struct source_place *out)
{
    const struct line_row *rows;
    size_t count = debuginfo_lines_in(debuginfo, (struct range){pc, pc + 1}, &rows);
    *out = count > 0 ? rows[count - 1].place : (struct source_place){0};
    return count > 0;
}

static const char *name_from_symbol(struct debuginfo *debuginfo, uint64_t pc)
{
    const struct symbol *symbol = debuginfo_symbol_at(debuginfo, pc);
    return symbol ? debuginfo_source_name(debuginfo, symbol->name) : NULL;
}

static void read_frames(struct debuginfo *debuginfo, uint64_t pc, struct frame_list *frames)
{
    struct source_frame frame = {0};
    debuginfo_line_at(debuginfo, pc, &frame.place);
    const struct scope *outermost = debuginfo_function_at(debuginfo, pc);
    frame.scope = outermost ? scope_innermost(outermost, pc) : NULL;
    // The C library, which may be linked in with no DWARF, has many aliases and no folding.
    struct image *image = debuginfo_image_at(debuginfo, pc);
    bool is_folded =
        outermost && !module_is_runtime(image->module) && image_has_twins_at(image, pc);
    do {
        const struct scope *function = frame.scope ? scope_function(frame.scope) : NULL;
        frame.is_inlined = function != outermost;
        frame.is_folded = is_folded;
        frame.function = function ? scope_function_info(function)->qualified_name : NULL;
        if (!frame.function && !frame.is_inlined)
            frame.function = name_from_symbol(debuginfo, pc);
        vector_push(frames, frame);
        if (function)
            frame = (struct source_frame){.place = function->call, .scope = function->parent};
    } while (frame.scope);
}

size_t debuginfo_frames_at(struct debuginfo *debuginfo, uint64_t pc,
                           const struct source_frame **out)
{
    static const struct source_frame unknown;
    struct image *image = debuginfo_image_at(debuginfo, pc);
    if (!image) {
        *out = &unknown;
        return 1;
    }
    struct frame_list *kept = map_get(&image->frames, pc);
    if (!kept) {
        SCOPED(vector_deinit) struct frame_list frames = {0};
        read_frames(debuginfo, pc, &frames);
        kept = map_insert(&image->frames, pc)->pointer = ARENA_NEW(image->arena, struct frame_list);
        kept->items = arena_copy(image->arena, frames.items, frames.count, sizeof(*frames.items));
        kept->count = frames.count;
    }
    *out = kept->items;
    return kept->count;
}

void debuginfo_expect_frames(struct debuginfo *debuginfo, const uint64_t *pcs, size_t count)
{
    enum {
        EXPECTED_LIMIT = 64
    };
    bool is_inflating[EXPECTED_LIMIT];
    count = min_u64(count, EXPECTED_LIMIT);
    for (size_t i = 0; i < count; i++) {
        struct image *image = debuginfo_image_at(debuginfo, pcs[i]);
        is_inflating[i] =
            image && !map_find(&image->frames, pcs[i]) && image_prepare_unit(image, pcs[i]);
    }
    const struct source_frame *frames;
    for (size_t i = 0; i < count; i++)
        if (!is_inflating[i])
            debuginfo_frames_at(debuginfo, pcs[i], &frames);
}

const struct type *debuginfo_find_type(struct debuginfo *debuginfo, uint64_t pc, const char *name)
{
    struct unit *unit = unit_holding(debuginfo, pc);
    struct entry entry = unit ? find_named_type(unit, pc, name) : (struct entry){0};
    return entry.unit ? type_at(entry) : NULL;
}
