// The model of async Rust. Each pending async function or block is a coroutine. They are found
// from their tasks, parent to child; a task is listed itself only if it has none to show.
#include "base/warning.h"
#include "model/rust/joins.h"
#include "model/rust/panic.h"
#include "model/rust/stacks.h"
#include "model/rust/states.h"
#include "model/rust/variables.h"
#include "model/rust/waits.h"

extern const struct model_ops rust_model;

static struct error *create(const struct model_context *context, struct model **out)
{
    struct rust *rust = NEW(struct rust);
    rust->base = (struct model){&rust_model, context};
    rust->target = context->target;
    rust->debuginfo = context->debuginfo;
    *out = &rust->base;
    return NULL;
}

static void forget(struct model *model)
{
    struct rust_pause *pause = &rust_of(model)->pause;
    struct map *maps[] = {&pause->known,    &pause->threads,
                          &pause->running,  &pause->joiners,
                          &pause->searched, &pause->claims,
                          &pause->frames,   &pause->unplaced_joins,
                          &pause->unpolled, &pause->searched_for_unpolled};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_deinit(maps[i]);
    arena_deinit(&pause->arena);
    *pause = (struct rust_pause){0};
}

static void destroy(struct model *model)
{
    struct rust *rust = rust_of(model);
    forget(model);
    function_index_destroy(rust->functions);
    for (size_t i = 0; i < QUARRY_COUNT; i++)
        map_deinit(&rust->plans[i]);
    map_deinit(&rust->types);
    map_deinit(&rust->fields);
    map_deinit(&rust->needs_drop);
    map_deinit(&rust->task_kinds);
    map_deinit(&rust->blocked_on);
    arena_deinit(&rust->arena);
    free(rust);
}

// Nothing marks a future's own bytes, so only those that were reached from a stack are known.
static bool decode_at(struct model *model, uint64_t address, struct coroutine *out)
{
    const struct coroutine *known = map_get(&rust_of(model)->pause.known, address);
    if (known)
        *out = *known;
    return known != NULL;
}

// Why a task that looks alive is not; NULL if it is.
static const struct reason *reject(struct rust *rust, uint64_t header)
{
    struct heap_block block = heap_block_at(rust->base.context->heap, header);
    if (block.status == HEAP_FREE)
        return REASON(RECORD, "the allocator's records have its block as free");
    if (libc_stack_owner(rust->base.context->libc, header))
        return REASON(RECORD, "it is on a stack, where a task is only built");
    return NULL;
}

// What the scan has read of a running task is stale. A stack gives the truth, if one is found.
static bool confirm(struct model *model, struct coroutine *coroutine)
{
    struct rust *rust = rust_of(model);
    struct rust_pause *pause = &rust->pause;
    uint64_t header = coroutine->memo[1];
    if (pause->judged_task != header) {
        pause->judged_task = header;
        pause->is_in_doubt = task_is_running(rust, header);
        for (size_t i = 0; pause->is_in_doubt && i < rust->target->threads.count; i++)
            polling_of(rust, &rust->target->threads.items[i]);
        pause->is_rejected = map_find(&pause->running, header) || reject(rust, header);
    }
    if (pause->is_in_doubt)
        coroutine->flags |= COROUTINE_STATE_INFERRED;
    return !pause->is_rejected;
}

static const char *awaiters(struct model *model, struct coroutine *coroutine,
                            struct address_vector *out)
{
    uint64_t awaiter = coroutine->memo[0];
    if (!awaiter && coroutine->flags & RUST_HAS_JOINER)
        awaiter = joiner_of(rust_of(model), coroutine->memo[1]);
    if (awaiter)
        vector_push(out, awaiter);
    return awaiter || coroutine->flags & COROUTINE_STARTS_TASK
               ? NULL
               : "the state of the future that polls it was not found";
}

static bool is_plain_link(__attribute__((unused)) struct model *model,
                          __attribute__((unused)) struct coroutine *child,
                          __attribute__((unused)) const struct coroutine *parent)
{
    return true;
}

static void review(struct model *model)
{
    struct rust *rust = rust_of(model);
    map_each (entry, &rust->task_kinds) {
        const struct task_kind *kind = entry->pointer;
        if (kind->was_seen && !kind->future) {
            warning_add("%s has no types in its debug info, so only its tasks are listed; with "
                        "`debug = true` in its Cargo profile, each future is, with its line, "
                        "variables and what it waits for",
                        target_module_at(rust->target, kind->vtable)->path);
            return;
        }
    }
    if (rust->has_met_unknown_type)
        warning_add("the type of a boxed Rust future is not in the debug info, so what it awaits "
                    "is missing; build its crate with `debug = true`");
}

struct type_visit {
    struct rust *rust;
    struct map seen;
    void (*visit)(void *context, const struct coroutine_type *);
    void *context;
};

static void visit_body(void *context, const struct scope *body)
{
    struct type_visit *visit = context;
    const struct rust_type *type = async_type_of_body(visit->rust, body);
    if (type && map_add(&visit->seen, (uintptr_t)type))
        visit->visit(visit->context, &type->base);
}

static void types(struct model *model, void (*visit)(void *, const struct coroutine_type *),
                  void *context)
{
    struct rust *rust = rust_of(model);
    struct type_visit state = {rust, .visit = visit, .context = context};
    vector_each (module, &rust->target->modules)
        function_index_visit_bodies(rust_functions(rust), rust->debuginfo, *module, visit_body,
                                    &state);
    map_deinit(&state.seen);
}

static const struct reason *reason_for_state(const struct coroutine *coroutine)
{
    if (coroutine->flags & COROUTINE_STATE_INFERRED)
        return REASON(
            UNCONFIRMED,
            "its task is being polled, or the variable that holds it may have been moved from");
    if (coroutine->state == COROUTINE_RUNNING)
        return REASON(RECORD, "a thread's stack has its function");
    if (coroutine->memo[0])
        return REASON(RECORD, "its parent owns it at the await where that is suspended");
    return coroutine->flags & RUST_UNDER_BLOCK_ON
               ? REASON(CODE, "a thread is in block_on, whose code polls this address")
               : REASON(RECORD, "its task's header has references, and a state that says so");
}

static void explain_coroutine(struct model *model, const struct coroutine *coroutine,
                              const struct native_frame *running, struct explanation *out)
{
    struct rust *rust = rust_of(model);
    explain(out, ABOUT_STATE, reason_for_state(coroutine), "%s",
            coroutine_state_name(coroutine->state));
    const struct suspend_point *point = point_located(coroutine->point);
    if (running)
        explain(out, ABOUT_LINE,
                REASON(RECORD, "the line table has it for the instruction that runs"), "line %d",
                running->source->place.line);
    else if (!point->place.line)
        explain(out, ABOUT_LINE, NULL,
                "no line: the task has no async function that is pending and described");
    else
        explain(
            out, ABOUT_LINE,
            point->is_line_inferred
                ? REASON(
                      UNCONFIRMED,
                      "the await is in a macro, and the debug info does not tell which use of it")
                : REASON(RECORD, "the debug info has it for the state that is stored"),
            "line %d", point->place.line);
    uint64_t joiner = coroutine->flags & RUST_HAS_JOINER ? joiner_of(rust, coroutine->memo[1]) : 0;
    if (coroutine->memo[0])
        explain(out, ABOUT_AWAITED_BY,
                REASON(RECORD, "that future owns this one, or is polling it"), "%s",
                address_text(coroutine->memo[0]).chars);
    else if (joiner)
        explain(out, ABOUT_AWAITED_BY,
                REASON(AGREEMENT, "it polls this task's handle, and this task has its waker"), "%s",
                address_text(joiner).chars);
    else
        explain(out, ABOUT_AWAITED_BY, NULL,
                "nothing: it is outermost, and no future is known to poll a handle of its task");
    struct wait wait;
    if (coroutine_wait(coroutine, true, out->arena, &wait))
        explain(out, ABOUT_WAITS_FOR, REASON(RECORD, "that is what its await polls"), "%s",
                wait.description);
    explain_variables(rust, coroutine, out);
}

static void explain_absence(struct model *model, uint64_t address, struct explanation *out)
{
    struct rust *rust = rust_of(model);
    const struct task_kind *kind = task_kind_at(rust, address);
    struct coroutine task;
    if (!kind)
        return;
    const struct reason *reason =
        task_decode(kind, rust->target->reader, address, &task)
            ? reject(rust, address)
            : REASON(RECORD,
                     "its header has no references or no owner, or it has given up its future");
    if (reason)
        explain(out, ABOUT_STATE, reason, "it has the vtable of a %s task, but is not listed",
                kind->runtime->name);
    else
        explain(out, ABOUT_STATE, NULL, "it is the header of a task, whose future is at %s",
                address_text(address + kind->future_offset).chars);
}

const struct model_ops rust_model = {
    .name = "rust",
    .create = create,
    .destroy = destroy,
    .forget = forget,
    .markers = rust_markers,
    .prepare = rust_prepare,
    .decode = rust_decode,
    .decode_at = decode_at,
    .confirm = confirm,
    .children = rust_children,
    .on_stacks = rust_on_stacks,
    .awaiters = awaiters,
    .is_plain_link = is_plain_link,
    .review = review,
    .wait = rust_wait,
    .task = rust_task,
    .claim = rust_claim,
    .exception = rust_exception,
    .locate = rust_locate,
    .variables = rust_variables,
    .types = types,
    .layout = rust_layout,
    .explain = explain_coroutine,
    .explain_absence = explain_absence,
};
