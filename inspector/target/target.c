#include <elf.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "target/backend.h"
#include "target/modules/module_file.h"
#include "target/tags.h"
#include "target/thread_state.h"

// Deeper frames have rested for a while, and a fiber's stack may share its mapping with anything.
#define STACK_TOP_SIZE (32 * KIB)

struct target *target_create(enum target_kind kind, const struct target_options *options,
                             const struct target_backend *backend, void *state)
{
    struct target *target = NEW(struct target);
    *target = (struct target){
        .kind = kind,
        .options = *options,
        .root = options->sysroot,
        .backend = backend,
        .state = state,
    };
    target->reader = reader_create(target);
    return target;
}

struct error *target_open(const struct target_options *options, struct target **out)
{
    if (!options->core && !options->pid && !options->program)
        return error_new("nothing to inspect; name a core with -c, or a process with -p");
    struct stat status;
    if (options->sysroot && (stat(options->sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
        return error_new("%s is no folder; give --sysroot a copy of the other machine's files",
                         options->sysroot);
    enum target_kind kind = options->core  ? TARGET_CORE
                            : options->pid ? TARGET_PROCESS
                                           : TARGET_PROGRAM;
    struct target *target = target_create(kind, options, NULL, NULL);
    architecture = *processor_of_host(); // until a file says otherwise
    struct error *error = kind == TARGET_CORE      ? core_open(target)
                          : kind == TARGET_PROCESS ? process_open(target)
                                                   : program_open(target);
    target->architecture = architecture;
    if (error)
        target_close(target);
    else
        *out = target;
    return error;
}

static void destroy_modules(struct module_vector *modules)
{
    vector_each (module, modules)
        module_destroy(*module);
    vector_deinit(modules);
}

void target_close(struct target *target)
{
    if (!target)
        return;
    if (target->backend)
        target->backend->close(target);
    destroy_modules(&target->modules);
    destroy_modules(&target->unloaded);
    vector_deinit(&target->threads);
    vector_deinit(&target->regions);
    vector_deinit(&target->data);
    memory_set_deinit(&target->noted);
    reader_destroy(target->reader);
    free(target);
}

struct error *target_pause(struct target *target)
{
    // What was learned of a file is kept, but each command must tell of it.
    vector_each (module, &target->modules)
        module_repeat_warning(*module);
    // Another target may have been opened meanwhile.
    if (target->architecture.name)
        architecture = target->architecture;
    if (!target->backend->pause)
        return NULL;
    reader_forget(target->reader);
    if (target->kind != TARGET_CORE)
        target->data.count = 0;
    TRY(target->backend->pause(target));
    settle_system_calls(target);
    strip_register_tags(target);
    target->architecture = architecture;
    return NULL;
}

void target_search_on(struct target *target)
{
    target_resume(target);
    target->is_searched_in_part = false;
    target->may_be_torn = true;
    reader_forget(target->reader);
}

void target_resume(struct target *target)
{
    if (target->backend->resume)
        target->backend->resume(target);
}

void target_begin_search(struct target *target, struct range_vector *out)
{
    if (!target->backend->begin_search || !target->backend->begin_search(target, out))
        target_data_ranges(target, out);
}

void target_note(struct target *target, struct range range)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!target->is_rehearsing)
        return;
    pthread_mutex_lock(&lock);
    memory_set_add(&target->noted, range);
    pthread_mutex_unlock(&lock);
}

void target_stack_tops(const struct target *target, struct range_vector *out)
{
    SCOPED(vector_deinit) struct range_vector tops = {0};
    vector_each (thread, &target->threads) {
        uint64_t sp = align_down(registers_sp(&thread->registers), WORD_SIZE);
        const struct region *region = target_region_at(target, sp);
        if (region && region->writable)
            vector_push(
                &tops,
                {max_u64(align_down(sp - architecture.red_zone, MEMORY_PIECE), region->start),
                 min_u64(align_down(sp + STACK_TOP_SIZE, MEMORY_PIECE), region->end)});
    }
    vector_sort(&tops, compare_leading_u64);
    vector_each (top, &tops)
        ranges_append(out, *top);
}

const struct region *target_region_at(const struct target *target, uint64_t address)
{
    const struct region *region = vector_floor(&target->regions, start, address);
    return region && address < region->end ? region : NULL;
}

struct module *target_module_at(const struct target *target, uint64_t address)
{
    size_t low = 0, high = target->modules.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct module *module = target->modules.items[middle];
        if (address < module->start)
            high = middle;
        else if (address >= module->end)
            low = middle + 1;
        else
            return module;
    }
    return NULL;
}

static bool names_device(const char *path)
{
    static const char *const memory[] = {"/dev/zero", "/dev/shm/", "/dev/hugepages"};
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        if (starts_with(path, memory[i]))
            return false;
    return starts_with(path, "/dev/") || starts_with(path, "/sys/") ||
           starts_with(path, "anon_inode:") || starts_with(path, "socket:");
}

bool region_may_hold_data(const struct region *region)
{
    return region->writable && !(region->path && names_device(region->path));
}

bool region_is_private_anonymous(const struct region *region)
{
    return !region->shared && (!region->path || starts_with(region->path, "/dev/zero") ||
                               starts_with(region->path, "/anon_hugepage"));
}

void target_data_ranges(struct target *target, struct range_vector *out)
{
    if (target->data.count == 0 && target->backend->data_ranges) {
        target->backend->data_ranges(target, &target->data);
    } else if (target->data.count == 0) {
        vector_each (region, &target->regions)
            if (region_may_hold_data(region))
                ranges_append(&target->data, (struct range){region->start, region->end});
    }
    vector_each (range, &target->data)
        vector_push(out, *range);
}

size_t target_read_block(struct target *target, uint64_t address, void *buffer, size_t size)
{
    size = target_read_with_tags(target, address, buffer, size);
    if (architecture.tag_mask)
        strip_tags(target, address, buffer, size);
    return size;
}

size_t target_read_with_tags(struct target *target, uint64_t address, void *buffer, size_t size)
{
    address = untagged(address);
    size = min_u64(size, UINT64_MAX - address);
    return size > 0 ? target->backend->read(target, address, buffer, size) : 0;
}

struct auxv auxv_parse(const void *bytes, size_t size)
{
    struct auxv auxv = {0};
    struct cursor cursor = cursor_over(bytes, size);
    for (Elf64_auxv_t entry; cursor_copy(&cursor, &entry, sizeof(entry)) && entry.a_type;) {
        if (entry.a_type == AT_PHDR)
            auxv.program_headers = entry.a_un.a_val;
        else if (entry.a_type == AT_PAGESZ)
            auxv.page_size = entry.a_un.a_val;
        else if (entry.a_type == AT_ENTRY)
            auxv.entry = entry.a_un.a_val;
        else if (entry.a_type == AT_SYSINFO_EHDR)
            auxv.vdso = entry.a_un.a_val;
        else if (entry.a_type == AT_EXECFN)
            auxv.program_name = entry.a_un.a_val;
    }
    return auxv;
}
