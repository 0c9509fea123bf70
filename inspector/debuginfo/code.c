// Serves a target's memory and symbols to the reader of machine code.
#include "code/host.h"
#include "debuginfo/image.h"

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    struct target *target = ((struct debuginfo *)context)->target;
    // With a constant size the usual read needs no call.
    if (size == WORD_SIZE)
        return target_read(target, address, out, WORD_SIZE);
    return size < PAGE_BYTES ? target_read(target, address, out, size)
                             : target_read_block(target, address, out, size) == size;
}

static bool is_code(void *context, uint64_t address)
{
    struct target *target = ((struct debuginfo *)context)->target;
    const struct region *region = target_region_at(target, address);
    if (region && region->executable)
        return true;
    // A core need not say what a mapping that it leaves out was for, so only the file can tell.
    struct module *module = target_module_at(target, address);
    return module && !(region && region->writable) && !module_elf(module);
}

static const struct symbol *symbol_at(void *context, uint64_t address)
{
    return debuginfo_symbol_at(context, address);
}

static const char *import_at(void *context, uint64_t slot)
{
    return debuginfo_import_at(context, slot);
}

const struct code_host *debuginfo_code(struct debuginfo *debuginfo)
{
    const struct code_host code = {read_memory, is_code, symbol_at, import_at, debuginfo};
    if (!debuginfo->code)
        debuginfo->code = arena_copy(&debuginfo->arena, &code, 1, sizeof(code));
    return debuginfo->code;
}

struct debuginfo *debuginfo_of_code(const struct code_host *code)
{
    return code->context;
}

struct target *debuginfo_target(const struct debuginfo *debuginfo)
{
    return debuginfo->target;
}
