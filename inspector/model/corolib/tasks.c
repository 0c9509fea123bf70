#include "model/corolib/tasks.h"

#include "model/corolib/failures.h"

enum {
    // Each leaf looks outwards on its own, so a deep tree of tasks must not be walked whole.
    SCOPE_DEPTH_LIMIT = 64
};

bool corolib_task_at(struct corolib *corolib, uint64_t address, struct corolib_task *out)
{
    coro_header header;
    if (!target_read(corolib->target, address, &header, sizeof(header)) ||
        ADDRESS(header.continuation) != address)
        return false;
    const struct corolib_point *point = records_point_at(corolib, ADDRESS(header.state));
    if (!point || point->record.kind != CORO_POINT_TASK)
        return false;
    *out = (struct corolib_task){address, point->record.version};
    return target_read(corolib->target, address, &out->fields, task_size_in(out->version));
}

// After a scan, the table of frames has the answer, which spares a read.
static bool continuation_of(struct corolib *corolib, uint64_t frame, uint64_t *out)
{
    struct frame_finder *finder = corolib->base.context->finder;
    struct coroutine known;
    if (finder->around && finder->at(finder, frame, &known) &&
        coroutine_model(&known) == &corolib->base) {
        *out = known.memo[MEMO_CONTINUATION];
        return true;
    }
    struct corolib_header header = corolib_header_at(corolib, corolib->target->reader, frame);
    *out = header.continuation;
    return header.point && header.point->base.type;
}

bool corolib_task_above(struct corolib *corolib, const struct coroutine *coroutine,
                        struct corolib_task *out)
{
    uint64_t address = coroutine->memo[MEMO_CONTINUATION], landmark = coroutine->address;
    // Brent's method ends a chain that runs in a cycle, as an outermost frame's does.
    for (uint64_t steps = 1; address != landmark; steps++) {
        uint64_t next;
        if (!continuation_of(corolib, address, &next))
            return corolib_task_at(corolib, address, out);
        if ((steps & (steps - 1)) == 0)
            landmark = address;
        address = next;
    }
    return false;
}

uint64_t corolib_task_outermost(struct corolib *corolib, const struct corolib_task *task)
{
    struct corolib_header header = {
        task->address,
        .point = records_point_at(corolib, ADDRESS(task->fields.header.state)),
    };
    return corolib_child_of(corolib->target->reader, &header);
}

const char *corolib_task_name(const struct corolib_task *task, struct arena *arena)
{
    size_t length = strnlen(task->fields.name, sizeof(task->fields.name));
    return length > 0 ? arena_substring(arena, task->fields.name, length) : NULL;
}

void corolib_scope_children(struct corolib *corolib, const coro_scope *scope,
                            struct address_vector *out)
{
    // Checking each backward link also rules out a cycle.
    struct corolib_task child;
    for (uint64_t previous = 0, link = ADDRESS(scope->children.first);
         link && corolib_task_at(corolib, link - offsetof(coro_task, sibling), &child) &&
         ADDRESS(child.fields.sibling.previous) == previous;
         previous = link, link = ADDRESS(child.fields.sibling.next))
        if (scope->workers == 0 || !TARGET_FLAG(child.fields.daemon))
            vector_push(out, corolib_task_outermost(corolib, &child));
}

int64_t corolib_task_deadline(struct corolib *corolib, const struct corolib_task *task)
{
    int64_t nearest = 0;
    uint64_t owner = task->address, address = ADDRESS(task->fields.open_scopes);
    for (unsigned depth = 0; depth < SCOPE_DEPTH_LIMIT && owner; depth++) {
        coro_scope scope;
        if (!address &&
            !target_read_word(corolib->target, owner + offsetof(coro_task, scope), &address))
            break;
        if (!target_read(corolib->target, address, &scope, FIRST_SCOPE_SIZE))
            break;
        if (scope.deadline > 0 && !scope.error && (!nearest || scope.deadline < nearest))
            nearest = scope.deadline;
        owner = ADDRESS(scope.owner);
        address = ADDRESS(scope.outer);
    }
    return nearest;
}

// A site has no address in the code, so its function has to be found by name.
static uint64_t function_address(struct corolib *corolib, uint64_t site, const char *name)
{
    const struct symbol *symbol =
        name ? debuginfo_find_symbol(corolib->base.context->debuginfo,
                                     target_module_at(corolib->target, site), name)
             : NULL;
    return symbol ? symbol->address : 0;
}

// Also for a function that was inlined, any coroutine in its file knows the whole path.
static uint64_t code_in_file(struct corolib *corolib, const void *file)
{
    vector_each (table, &corolib->tables)
        vector_each (type, &(*table)->types)
            if (type->points[0]->record.file == file)
                return type->resume;
    return 0;
}

static struct source_place site_place(struct corolib *corolib, uint64_t address)
{
    struct source_place *place = map_get(&corolib->sites, address);
    coro_site site;
    if (place)
        return *place;
    if (!target_module_at(corolib->target, address) ||
        !target_read(corolib->target, address, &site, sizeof(site)))
        return (struct source_place){0};

    uint64_t pc = code_in_file(corolib, site.file);
    if (!pc)
        pc = function_address(corolib, address,
                              corolib_string(corolib, site.function, &corolib->arena));
    place = ARENA_NEW(&corolib->arena, struct source_place);
    place->file =
        corolib_whole_path(corolib, corolib_string(corolib, site.file, &corolib->arena), pc);
    place->line = (int)site.line;
    map_insert(&corolib->sites, address)->pointer = place;
    return *place;
}

bool corolib_task(struct model *model, const struct coroutine *coroutine, struct arena *arena,
                  struct task_info *out)
{
    struct corolib *corolib = corolib_of(model);
    struct corolib_task task, parent;
    if (coroutine->flags & (COROLIB_OUTERMOST | COROUTINE_EMBEDDED) ||
        !corolib_task_at(corolib, coroutine->memo[MEMO_CONTINUATION], &task))
        return false;
    out->name = corolib_task_name(&task, arena);
    corolib_task_failures(corolib, &task, arena, out);
    out->spawned_at = site_place(corolib, ADDRESS(task.fields.site));
    if (task.fields.parent && corolib_task_at(corolib, ADDRESS(task.fields.parent), &parent)) {
        out->parent_name = corolib_task_name(&parent, arena);
        uint64_t owner = ADDRESS(task.fields.scope) + offsetof(coro_scope, frame);
        if (!target_read_word(corolib->target, owner, &out->parent))
            out->parent = corolib_task_outermost(corolib, &parent);
    }
    return true;
}
