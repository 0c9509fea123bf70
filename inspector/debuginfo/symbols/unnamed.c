// Where do the functions of a stripped C++ module start? Its unwind table lists them all.
#include "debuginfo/files/search.h"
#include "debuginfo/symbols/symbols.h"
#include "unwind/table.h"

enum {
    FUNCTION_LIMIT = 1 << 22, // several times as many as the largest programs have
};

static void read_starts(struct image *image, struct address_vector *out)
{
    struct module *module = image->module;
    struct unwind_host host = {debuginfo_code(image->debuginfo)};
    struct unwind_module loaded = {
        .name = module->path, .range = {module->start, module->end}, .bias = module->bias};
    module_segment(module, PT_GNU_EH_FRAME, &loaded.eh_frame_hdr);
    module_section(module, ".eh_frame", &loaded.eh_frame);
    SCOPED(table_deinit) struct table table;
    table_init(&table, &host, &loaded, TABLE_EH_FRAME);
    size_t count = min_u64(table.count, FUNCTION_LIMIT), size = count * sizeof(struct table_entry);
    SCOPED_FREE struct table_entry *entries = must_allocate(count + 1, sizeof(*entries));
    if (!table_read_window(&table, table.address, entries, size) &&
        !code_read(host.code, table.address, entries, size))
        return;
    for (size_t i = 0, previous = 0; i < count; i++) {
        uint64_t start = (table.is_built ? module->start : table.base) + entries[i].code;
        if (range_holds(loaded.range, start) && start > previous)
            vector_push(out, previous = start);
    }
}

bool debuginfo_is_stripped(struct debuginfo *debuginfo, struct module *module)
{
    if (!module || module_is_runtime(module))
        return false;
    struct image *image = debuginfo_image(debuginfo, module);
    if (!image->sought_locals) {
        const struct debug_file *file = image_own_file(image);
        image->sought_locals = true;
        image->is_stripped = file && !image_has_local_functions(image) &&
                             (!file->dynsym || image_has_cxx_imports(image));
    }
    return image->is_stripped;
}

const struct address_vector *debuginfo_function_starts(struct debuginfo *debuginfo,
                                                       struct module *module)
{
    struct image *image = debuginfo_image(debuginfo, module);
    if (!image->has_function_starts)
        read_starts(image, &image->function_starts);
    image->has_function_starts = true;
    return &image->function_starts;
}
