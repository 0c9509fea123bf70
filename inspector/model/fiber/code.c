#include "model/fiber/code.h"

#include <gelf.h>

#include "base/activity.h"
#include "base/warning.h"
#include "code/calls.h"

struct module_code {
    uint64_t entries[ROUTINE_COUNT]; // 0 for those that it does not define
    bool imports_makecontext, imports_setjmp, has_imports;
    struct range bases[LIBRARY_COUNT];
};

static enum routine routine_named(const char *name)
{
    // Recent releases of Boost export only C++ functions that jump to the real ones.
    static const struct {
        const char *name, *mangled_prefix;
    } routines[ROUTINE_COUNT] = {
        [ROUTINE_MAKECONTEXT] = {"makecontext"},
        [ROUTINE_GETCONTEXT] = {"getcontext"},
        [ROUTINE_SETCONTEXT] = {"setcontext"},
        [ROUTINE_SWAPCONTEXT] = {"swapcontext"},
        [ROUTINE_MAKE_FCONTEXT] = {"make_fcontext", "13make_fcontextE"},
        [ROUTINE_JUMP_FCONTEXT] = {"jump_fcontext", "13jump_fcontextE"},
        [ROUTINE_ONTOP_FCONTEXT] = {"ontop_fcontext", "14ontop_fcontextE"},
        [ROUTINE_GREENLET] = {"PyInit__greenlet"},
        [ROUTINE_LIBACO] = {"acosw"},
    };
    static const char scope[] = "_ZN5boost7context6detail";
    bool is_mangled = name[0] == '_' && starts_with(name, scope);
    if (name[0] == '_' && !is_mangled)
        return ROUTINE_OTHER;
    for (enum routine i = ROUTINE_OTHER + 1; i < ROUTINE_COUNT; i++)
        if (is_mangled ? routines[i].mangled_prefix &&
                             starts_with(name + strlen(scope), routines[i].mangled_prefix)
                       : strcmp(name, routines[i].name) == 0)
            return i;
    return ROUTINE_OTHER;
}

static bool is_routine_name(const char *name)
{
    return routine_named(name) != ROUTINE_OTHER;
}

static void note_routine(void *context, const struct symbol *symbol)
{
    ((struct module_code *)context)->entries[routine_named(symbol->name)] = symbol->address;
}

// These alone tell what is imported, and they spare opening the runtime's debug files.
static void read_dynamic_symbols(struct module *module, struct module_code *code)
{
    Elf *elf = module_elf(module);
    if (!elf || activity_is_banned(ACTIVITY_DEBUG_INFO, module_local_path(module)))
        return;
    ACTIVITY(ACTIVITY_DEBUG_INFO, module_local_path(module));
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    do
        section = elf_nextscn(elf, section);
    while (section && !(gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM));
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        enum routine routine = name ? routine_named(name) : ROUTINE_OTHER;
        if (symbol.st_shndx == SHN_UNDEF && name && *name) {
            code->has_imports = true;
            code->imports_makecontext |= routine == ROUTINE_MAKECONTEXT;
            code->imports_setjmp |= ends_with(name, "setjmp");
        } else if (routine != ROUTINE_OTHER) {
            code->entries[routine] = symbol.st_value + module->bias;
        }
    }
}

// makecontext() also takes the address of its jump table, which old linkers put after the code, in
// the same segment.
static struct range find_start_context(struct fibers *fibers, uint64_t makecontext)
{
    struct range taken = code_addresses_taken(fibers_code(fibers), makecontext);
    return (struct range){taken.start, taken.start + (taken.end != 0)};
}

static const struct module_code *code_of(struct fibers *fibers, struct module *module)
{
    static const struct module_code none;
    if (!module)
        return &none;
    struct module_code *code = map_get(&fibers->module_code, (uintptr_t)module);
    if (code)
        return code;
    code = ARENA_NEW(&fibers->arena, struct module_code);
    map_insert(&fibers->module_code, (uintptr_t)module)->pointer = code;
    read_dynamic_symbols(module, code);
    if (!module_is_runtime(module))
        debuginfo_visit_symbols(fibers->model.context->debuginfo, module, is_routine_name,
                                note_routine, code);

    const struct code_host *host = fibers->walker->host.code;
    for (enum routine i = ROUTINE_OTHER + 1; i < ROUTINE_COUNT; i++)
        if (code->entries[i])
            code->entries[i] = skip_stubs(host, code->entries[i]);
    // What they put at a base has no exported name, so it is read from their code.
    if (code->entries[ROUTINE_MAKECONTEXT])
        code->bases[LIBRARY_UCONTEXT] =
            find_start_context(fibers, code->entries[ROUTINE_MAKECONTEXT]);
    if (code->entries[ROUTINE_MAKE_FCONTEXT])
        code->bases[LIBRARY_FCONTEXT] =
            code_addresses_taken(host, code->entries[ROUTINE_MAKE_FCONTEXT]);
    return code;
}

static const struct module_code *code_at(struct fibers *fibers, uint64_t address)
{
    return code_of(fibers, target_module_at(fibers_target(fibers), address));
}

struct range base_addresses(struct fibers *fibers, struct module *module, enum library_kind library)
{
    return code_of(fibers, module)->bases[library];
}

bool is_base_address(struct fibers *fibers, uint64_t address, enum library_kind *out)
{
    struct map_entry *entry = map_find(&fibers->base_sites, address);
    if (!entry) {
        const struct module_code *code = code_at(fibers, address);
        entry = map_insert(&fibers->base_sites, address);
        for (enum library_kind library = 0; library < LIBRARY_COUNT; library++)
            if (range_holds(code->bases[library], address))
                entry->number = 1 + library;
    }
    if (entry->number > 0)
        *out = entry->number - 1;
    return entry->number > 0;
}

bool uses_library(struct fibers *fibers, enum library_kind library)
{
    vector_each (module, &fibers_target(fibers)->modules) {
        if (module_is_runtime(*module))
            continue;
        const struct module_code *code = code_of(fibers, *module);
        if (code->bases[library].end || (library == LIBRARY_UCONTEXT && code->imports_makecontext))
            return true;
    }
    return false;
}

bool may_call_setjmp(struct fibers *fibers, struct module *module)
{
    const struct module_code *code = code_of(fibers, module);
    return code->imports_setjmp || (!code->has_imports && module == fibers_target(fibers)->program);
}

void warn_of_unreadable_runtimes(struct fibers *fibers)
{
    vector_each (module, &fibers_target(fibers)->modules) {
        const uint64_t *entries =
            module_is_runtime(*module) ? NULL : code_of(fibers, *module)->entries;
        if (entries && (entries[ROUTINE_GREENLET] || entries[ROUTINE_LIBACO]))
            warning_add("%s has %s, which copies a suspended fiber's stack elsewhere; such fibers "
                        "cannot be read, and are missing",
                        (*module)->path, entries[ROUTINE_GREENLET] ? "greenlet" : "libaco");
    }
}

enum routine routine_called(struct fibers *fibers, uint64_t return_address)
{
    struct map_entry *known = map_find(&fibers->routines_called, return_address);
    if (known)
        return known->number;
    uint64_t target = call_target(fibers->walker->host.code, return_address);
    const struct module_code *code = code_at(fibers, target);
    enum routine routine = ROUTINE_COUNT - 1;
    while (routine != ROUTINE_OTHER && (target == 0 || code->entries[routine] != target))
        routine--;
    map_insert(&fibers->routines_called, return_address)->number = routine;
    return routine;
}

bool can_reach(struct fibers *fibers, uint64_t return_address, uint64_t pc)
{
    uint64_t key = hash_mix(return_address, pc);
    struct map_entry *known = map_find(&fibers->reaches, key);
    if (known)
        return known->number;
    bool reaches = call_can_reach(fibers->walker->host.code, return_address, pc);
    map_insert(&fibers->reaches, key)->number = reaches;
    return reaches;
}
