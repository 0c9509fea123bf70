#include "debuginfo/frame_row.h"
#include "trace/tracer.h"

static struct target *target_of(void *context)
{
    return ((const struct model_context *)context)->target;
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

static const uint8_t *debug_frame(void *context, uint64_t address, size_t *size)
{
    return debuginfo_debug_frame(((const struct model_context *)context)->debuginfo,
                                 target_module_at(target_of(context), address), size);
}

struct unwind_host target_unwind_host(const struct model_context *context)
{
    return (struct unwind_host){debuginfo_code(context->debuginfo), module_at, debug_frame,
                                (void *)context, debuginfo_frame_row};
}
