#include "model/rust/tasks.h"

#include "base/verbose.h"
#include "base/warning.h"
#include "debuginfo/rust_names.h"
#include "model/rust/fields.h"
#include "model/rust/states.h"
#include "model/rust/task_names.h"

enum {
    HEADER_WORDS = 4, // among which the vtable is
    PATH_LIMIT = 4096,
};

#define VTABLE_SECTION_LIMIT (256 * MIB)

static const struct task_runtime *const runtimes[] = {&tokio_runtime, &smol_runtime};

const struct task_runtime *runtime_polling_in(const char *function)
{
    for (size_t i = 0; function && i < COUNT_OF(runtimes); i++)
        if (starts_with(function + (*function == '<'), runtimes[i]->frame_prefix) &&
            strstr(function, runtimes[i]->frame_word))
            return runtimes[i];
    return NULL;
}

static const struct task_runtime *runtime_of_symbol(const char *name)
{
    // This is asked of every symbol of every program, and C++ has no namespace that starts so.
    if (name[0] != '_' ||
        !(name[1] == 'R' || starts_with(name, "_ZN5tokio") || starts_with(name, "_ZN10async_task")))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        const char *module = strstr(name, runtimes[i]->poll_symbols[0]);
        if (module && strstr(module, runtimes[i]->poll_symbols[1]))
            return runtimes[i];
    }
    return NULL;
}

static bool is_poll_symbol(const char *name)
{
    return runtime_of_symbol(name) != NULL;
}

struct poll_search {
    struct debuginfo *debuginfo;
    struct map functions; // symbols, by address
};

// Other functions have the same words in their arguments.
static void note_poll_function(void *context, const struct symbol *symbol)
{
    struct poll_search *search = context;
    const char *name = debuginfo_demangle(search->debuginfo, symbol->name, false);
    if (symbol->is_function &&
        (starts_with(name, "tokio::runtime::task::raw::poll") ||
         (runtime_polling_in(name) == &smol_runtime && ends_with(name, "::run"))))
        map_insert(&search->functions, symbol->address)->pointer = (void *)symbol;
}

static bool find_vtables(struct rust *rust, struct module *module, const char *section,
                         const struct map *functions)
{
    struct range range;
    if (!module_section(module, section, &range) || range.end - range.start > VTABLE_SECTION_LIMIT)
        return false;
    range.start = align_down(range.start, WORD_SIZE);
    size_t count = (range.end - range.start) / WORD_SIZE, before = rust->task_kinds.count;
    SCOPED_FREE uint64_t *words = must_allocate(count, WORD_SIZE);
    count = target_read_block(rust->target, range.start, words, count * WORD_SIZE) / WORD_SIZE;
    for (size_t i = 0; i < count; i++) {
        const struct symbol *poll = map_get(functions, words[i]);
        if (!poll)
            continue;
        const struct task_runtime *runtime = runtime_of_symbol(poll->name);
        struct task_kind kind = {runtime, range.start + (i - runtime->poll_slot) * WORD_SIZE, poll};
        map_insert(&rust->task_kinds, kind.vtable)->pointer =
            arena_copy(&rust->arena, &kind, 1, sizeof(kind));
    }
    return rust->task_kinds.count > before;
}

static void find_task_kinds(struct rust *rust)
{
    if (rust->has_task_kinds)
        return;
    rust->has_task_kinds = true;
    vector_each (module, &rust->target->modules) {
        struct poll_search search = {rust->debuginfo};
        if (!module_is_runtime(*module))
            debuginfo_visit_symbols(rust->debuginfo, *module, is_poll_symbol, note_poll_function,
                                    &search);
        // A program at a fixed address has nothing to relocate, so they are among its constants.
        if (search.functions.count > 0 &&
            !find_vtables(rust, *module, ".data.rel.ro", &search.functions) &&
            !find_vtables(rust, *module, ".rodata", &search.functions))
            warning_add(
                "the vtables of the Rust tasks in %s cannot be read, so those tasks are missing",
                (*module)->path);
        map_deinit(&search.functions);
    }
}

static void prepare(struct rust *rust, struct task_kind *kind)
{
    if (kind->is_prepared)
        return;
    kind->is_prepared = true;
    kind->runtime->describe(rust, kind,
                            debuginfo_function_at(rust->debuginfo, kind->poll->address));
    if (kind->future)
        kind->plan = plan_for(rust, kind->future, OWNED_FUTURES);
    rust_type_init(rust, &kind->stand_in, task_name(rust, kind), kind->size, 1);
    verbose("%s task of %s, with its vtable at %s", kind->runtime->name,
            kind->stand_in.base.function ?: "an unknown future", address_text(kind->vtable).chars);
}

const struct task_kind *task_kind_at(struct rust *rust, uint64_t header)
{
    find_task_kinds(rust);
    uint64_t words[HEADER_WORDS];
    if (header % WORD_SIZE != 0 || !target_read(rust->target, header, words, sizeof(words)))
        return NULL;
    for (size_t i = 0; i < HEADER_WORDS; i++) {
        struct task_kind *kind = map_get(&rust->task_kinds, words[i]);
        if (kind)
            prepare(rust, kind);
        if (kind && kind->size > 0 && kind->vtable_offset == i * WORD_SIZE)
            return kind;
    }
    return NULL;
}

bool task_is_running(struct rust *rust, uint64_t header)
{
    const struct task_kind *kind = task_kind_at(rust, header);
    return kind && kind->runtime->status(kind, rust->target->reader, header).stage == TASK_RUNNING;
}

void rust_markers(struct model *model, struct marker_vector *out)
{
    struct rust *rust = rust_of(model);
    find_task_kinds(rust);
    map_each (entry, &rust->task_kinds)
        vector_push(out, (struct marker){entry->key, entry->key, model, entry->pointer});
}

void rust_prepare(struct model *model, struct marker *marker)
{
    prepare(rust_of(model), marker->data);
}

static const struct task_kind *copy_for(const struct task_kind *kind, const struct type *boxed)
{
    const struct task_kind *copy = kind->next_copy;
    while (copy && copy->boxed != boxed)
        copy = copy->next_copy;
    return copy;
}

// Libraries spawn futures as `Pin<Box<dyn Future>>`, which would say nothing as a task's name.
static const struct task_kind *named_kind(const struct task_kind *kind, struct reader *reader,
                                          uint64_t header)
{
    struct rust *rust = rust_of(kind->stand_in.base.model);
    const struct type *boxed = boxed_type(rust, reader, kind->plan, header + kind->future_offset);
    const struct task_kind *known = boxed ? copy_for(kind, boxed) : kind;
    if (known)
        return known;
    pthread_mutex_lock(&model_preparation);
    if (!copy_for(kind, boxed)) {
        struct task_kind *copy = arena_copy(&rust->arena, kind, 1, sizeof(*kind));
        copy->boxed = boxed;
        rust_type_init(rust, &copy->stand_in, future_name(rust, type_spelling(boxed)), kind->size,
                       1);
        ((struct task_kind *)kind)->next_copy = copy;
    }
    pthread_mutex_unlock(&model_preparation);
    return copy_for(kind, boxed);
}

bool task_decode(const struct task_kind *kind, struct reader *reader, uint64_t header,
                 struct coroutine *out)
{
    static const enum coroutine_state states[] = {
        [TASK_PENDING] = COROUTINE_SUSPENDED,
        [TASK_RUNNING] = COROUTINE_RUNNING,
        [TASK_FINISHED] = COROUTINE_FINISHED,
    };
    struct task_status status = kind->size > 0 ? kind->runtime->status(kind, reader, header)
                                               : (struct task_status){TASK_DEAD};
    if (status.stage == TASK_DEAD)
        return false;
    if (status.stage == TASK_PENDING)
        kind = named_kind(kind, reader, header);
    *out = (struct coroutine){
        .address = header,
        .point = &kind->stand_in.points[0].base,
        .memo = {0, header},
        .flags = COROUTINE_ONLY_HOLDS | COROUTINE_STARTS_TASK |
                 (status.has_joiner ? RUST_HAS_JOINER : 0) |
                 (status.is_queued ? RUST_IS_QUEUED : 0) |
                 (status.is_listed && status.stage == TASK_PENDING ? 0 : COROUTINE_UNCONFIRMED),
        .state = states[status.stage],
    };
    return true;
}

bool rust_decode(const struct marker *marker, uint64_t address,
                 __attribute__((unused)) uint64_t word, struct reader *reader,
                 struct coroutine *out)
{
    struct task_kind *kind = marker->data;
    if (!task_decode(kind, reader, address - kind->vtable_offset, out))
        return false;
    if (!kind->was_seen)
        kind->was_seen = true;
    return true;
}

struct coroutine task_as_parent(const struct coroutine *stand_in)
{
    return (struct coroutine){.memo = {0, stand_in->memo[1]}, .flags = stand_in->flags};
}

void rust_children(struct model *model, const struct coroutine *parent, struct reader *reader,
                   struct coroutine_vector *out)
{
    const struct task_kind *kind = task_kind_of(parent);
    if (parent->state == COROUTINE_FINISHED)
        return;
    SCOPED(value_walk_deinit) struct value_walk walk = {rust_of(model), reader};
    walk_value(&walk, kind->plan, OWNED_FUTURES, parent->address + kind->future_offset);
    struct coroutine task = task_as_parent(parent);
    add_coroutines(&walk, &task, out);
}

uint64_t task_id(struct rust *rust, const struct task_kind *kind, uint64_t header)
{
    uint64_t id;
    return kind->id_offset && target_read_word(rust->target, header + kind->id_offset, &id) ? id
                                                                                            : 0;
}

// A core::panic::Location. Every rustc has laid it out so, and it is read with no debug info too.
static struct source_place read_location(struct rust *rust, uint64_t pointer, struct arena *arena)
{
    struct {
        uint64_t file, file_length;
        int32_t line, column;
    } location;
    uint64_t address;
    if (!target_read_word(rust->target, pointer, &address) ||
        !target_read(rust->target, address, &location, sizeof(location)) ||
        location.file_length > PATH_LIMIT)
        return (struct source_place){0};
    char *file = arena_allocate(arena, location.file_length + 1, 1);
    return target_read(rust->target, location.file, file, location.file_length)
               ? (struct source_place){file, location.line, location.column}
               : (struct source_place){0};
}

bool rust_task(struct model *model, const struct coroutine *coroutine, struct arena *arena,
               struct task_info *out)
{
    struct rust *rust = rust_of(model);
    uint64_t header = coroutine->memo[1];
    const struct task_kind *kind = header ? task_kind_at(rust, header) : NULL;
    if (coroutine->state == COROUTINE_RUNNING)
        out->thread_use =
            coroutine->flags & RUST_HAS_OWN_THREAD ? THREAD_IS_ITS_OWN : THREAD_IS_SHARED;
    if (!kind) {
        out->name = "block_on";
        return coroutine->flags & RUST_UNDER_BLOCK_ON;
    }
    out->id = task_id(rust, kind, header);
    if (kind->spawn_place_offset)
        out->spawned_at = read_location(rust, header + kind->spawn_place_offset, arena);
    return true;
}
