#include "trace/tracer.h"

static struct target *target_of(void *context)
{
    return ((const struct model_context *)context)->target;
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    // With a constant size the usual read needs no call.
    return size == WORD_SIZE ? target_read(target_of(context), address, out, WORD_SIZE)
                             : target_read(target_of(context), address, out, size);
}

static bool module_at(void *context, uint64_t address, struct unwind_module *out)
{
    struct module *module = target_module_at(target_of(context), address);
    if (!module)
        return false;
    *out = (struct unwind_module){
        .name = module->path, .range = {module->start, module->end}, .bias = module->bias};
    if (module_elf(module)) {
        const char *path = module_local_path(module);
        out->path = path ? path : module->path;
    }
    module_segment(module, PT_GNU_EH_FRAME, &out->eh_frame_hdr);
    module_section(module, ".eh_frame", &out->eh_frame);
    return true;
}

static bool is_code(void *context, uint64_t address)
{
    const struct region *region = target_region_at(target_of(context), address);
    if (region && region->executable)
        return true;
    // A core need not say what a mapping that it leaves out was for, so only the file can tell.
    struct module *module = target_module_at(target_of(context), address);
    return module && !(region && region->writable) && !module_elf(module);
}

static struct range function_at(void *context, uint64_t address)
{
    const struct symbol *symbol =
        debuginfo_symbol_at(((const struct model_context *)context)->debuginfo, address);
    if (!symbol || !symbol->is_function)
        return (struct range){0};
    return (struct range){symbol->address, symbol->address + symbol->size};
}

static const uint8_t *debug_frame(void *context, uint64_t address, size_t *size)
{
    return debuginfo_debug_frame(((const struct model_context *)context)->debuginfo,
                                 target_module_at(target_of(context), address), size);
}

struct unwind_host target_unwind_host(const struct model_context *context)
{
    return (struct unwind_host){read_memory, module_at,   is_code,
                                function_at, debug_frame, (void *)context};
}
