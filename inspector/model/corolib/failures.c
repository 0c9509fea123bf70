#include "model/corolib/failures.h"

#include "libc/libc.h"

enum {
    LAST_ERRNO = 133,
    STORAGE_LIMIT = 1 * MIB, // of one thread's variables that are searched
};

// `error -5 (Input/output error), raised in fetch at app.c:42 by task "loader"`
static void format_failure(struct corolib *corolib, const coro_failure *failure, struct text *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *function = corolib_string(corolib, failure->function, &arena);
    const char *file = corolib_string(corolib, failure->file, &arena);
    text_format(out, "error %d", failure->error);
    if (failure->error < 0 && failure->error >= -LAST_ERRNO)
        text_format(out, " (%s)", strerror(-failure->error));
    if (function && file)
        text_format(out, ", raised in %s at %s:%u", function, path_name(file), failure->line);
    if (failure->task_name[0])
        text_format(out, " by task \"%.*s\"", CORO_NAME_SIZE, failure->task_name);
}

static const char *describe(struct corolib *corolib, const coro_failure *failure,
                            struct arena *arena)
{
    SCOPED(text_deinit) struct text text = {0};
    if (failure->error >= 0)
        return NULL;
    format_failure(corolib, failure, &text);
    return arena_string(arena, text.chars);
}

// A scope fails with a child that was spawned, and will with one that is never joined.
static const char *describe_scope(struct corolib *corolib, uint64_t address, struct arena *arena)
{
    coro_scope scope;
    if (!address || !target_read(corolib->target, address, &scope, sizeof(scope)))
        return NULL;
    uint64_t child = ADDRESS(scope.unjoined.first) - offsetof(coro_task, sibling);
    if (!scope.error && (!scope.unjoined.first ||
                         !target_read(corolib->target, child + offsetof(coro_task, failure),
                                      &scope.failure, sizeof(scope.failure))))
        return NULL;
    return describe(corolib, &scope.failure, arena);
}

void corolib_task_failures(struct corolib *corolib, const struct corolib_task *task,
                           struct arena *arena, struct task_info *out)
{
    if (task->version < FORMAT_WITH_FAILURES)
        return;
    out->last_error = describe(corolib, &task->fields.failure, arena);
    out->failure = describe_scope(corolib, ADDRESS(task->fields.open_scopes), arena);
    if (!out->failure && TARGET_FLAG(task->fields.cancelled))
        out->failure = describe_scope(corolib, ADDRESS(task->fields.scope), arena);
}

// The record starts with a mark, so no symbol is needed to find it.
bool corolib_exception(struct model *model, const struct thread *thread, struct text *out)
{
    struct corolib *corolib = corolib_of(model);
    if (!records_in_module(corolib, corolib->target->program))
        return false;
    struct range storage = libc_thread_storage(model->context->libc, thread);
    storage.end = min_u64(storage.end, storage.start + STORAGE_LIMIT);
    for (uint64_t at = align_up(storage.start, WORD_SIZE), word; at < storage.end;
         at += WORD_SIZE) {
        const struct corolib_point *mark =
            target_read_word(corolib->target, at, &word) ? records_point_at(corolib, word) : NULL;
        coro_thread_failure found;
        if (mark && mark->record.kind == CORO_POINT_FAILURE &&
            target_read(corolib->target, at, &found, sizeof(found))) {
            text_append(out, "from the scheduler: ");
            format_failure(corolib, &found.failure, out);
            return true;
        }
    }
    return false;
}
