// `coro explain`: why the other verbs say what they say of a frame, or list none at an address.
#include <inttypes.h>

#include "analysis/memory/probably_dead.h"
#include "command/verb.h"
#include "report/explanation_report.h"

enum {
    EXPLAINED_CHILD_LIMIT = 8
};

static void explain_running(const struct running_coroutine *running, struct explanation *out)
{
    const struct reason *reason = REASON(CODE, "a native frame there executes its body");
    if (running->trace->thread)
        explain(out, ABOUT_STATE, reason, "it is running on thread %d", running->trace->thread->id);
    else
        explain(out, ABOUT_STATE, reason, "it is running on a fiber that is suspended");
}

static void explain_wait(const struct coroutine *coroutine, struct explanation *out)
{
    struct wait wait;
    if (!coroutine_wait(coroutine, true, out->arena, &wait))
        explain(
            out, ABOUT_WAITS_FOR, NULL,
            "nothing tells what it waits for: no child, no queue of an event loop, and no rule");
    else if (wait.description)
        explain(out, ABOUT_WAITS_FOR, wait.reason, "it waits for %s", wait.description);
    else
        for (size_t i = 0; i < min_u64(wait.blocker_count, EXPLAINED_CHILD_LIMIT); i++)
            explain(out, ABOUT_WAITS_FOR, wait.reason, "it awaits %s",
                    address_text(wait.blockers[i]).chars);
}

static void explain_frame(struct inspection *inspection, const struct coroutine *coroutine,
                          struct explanation *out)
{
    const struct running_coroutine *running =
        tracer_find_running(inspection->tracer, coroutine->address);
    const struct reason *doubt = tracer_may_be_running(inspection->tracer, coroutine);
    if (running)
        explain_running(running, out);
    else if (doubt)
        explain(out, ABOUT_STATE, doubt, "it is not surely at rest");
    if (inspection->target->may_be_torn)
        explain(out, ABOUT_STATE, REASON(UNCONFIRMED, "the process ran on while it was read"),
                "its bytes may be torn");
    struct model *model = coroutine_model(coroutine);
    if (model->ops->explain)
        model->ops->explain(model, coroutine, running ? running->frame->native : NULL, out);
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    uint32_t index = snapshot_find(snapshot, coroutine->address);
    if (index != NO_COROUTINE && snapshot->coroutines[index].flags & COROUTINE_BLOCK_DISPUTED)
        explain(
            out, ABOUT_STATE,
            REASON(UNCONFIRMED,
                   "an empty container points to its block too, and either pointer may be stale"),
            "it may be dead");
    if (index != NO_COROUTINE && snapshot->marks[index] & SNAPSHOT_PROBABLY_DEAD)
        explain(out, ABOUT_STATE, REASON(UNCONFIRMED, "no waker or owner points into its chain"),
                "probably dead, and so left out of counts");
    if (coroutine->state == COROUTINE_SUSPENDED)
        explain_wait(coroutine, out);
}

static void explain_memory(struct inspection *inspection, uint64_t address, struct explanation *out)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    uint32_t holder = snapshot_find_holder(snapshot, address);
    struct heap_block block = heap_block_at(inspection->heap, address);
    if (holder != NO_COROUTINE)
        explain(
            out, ABOUT_STATE, NULL, "it lies %" PRIu64 " bytes inside the coroutine at 0x%" PRIx64,
            address - snapshot->coroutines[holder].address, snapshot->coroutines[holder].address);
    else if (block.status == HEAP_FREE)
        explain(out, ABOUT_STATE, REASON(RECORD, "the allocator's records have its block as free"),
                "it is freed memory");
    else if (block.start)
        explain(out, ABOUT_STATE, REASON(RECORD, "the allocator's records say so"),
                "it is in an allocated block of %" PRIu64 " bytes at 0x%" PRIx64, block.size,
                block.start);
    else if (libc_is_dead_stack(inspection->libc, address))
        explain(out, ABOUT_STATE, REASON(RECORD, "it lies below the thread's stack pointer"),
                "it is on a part of a stack that is no longer in use");
}

static void explain_absence(struct inspection *inspection, uint64_t address,
                            struct explanation *out)
{
    uint64_t word;
    if (!target_read_word(inspection->target, address, &word)) {
        explain(out, ABOUT_STATE, NULL, "%s",
                target_region_at(inspection->target, address)
                    ? "the memory there is mapped, but cannot be read, or was left out of the core"
                    : "no memory is mapped there, and no coroutine's address ends in these digits");
        return;
    }
    models_explain_absence(&inspection->models, address, out);
    if (out->count == 0)
        explain(out, ABOUT_STATE, NULL,
                "its first word, 0x%" PRIx64 ", and those after it are not how any frame begins",
                word);
    explain_memory(inspection, address, out);
}

static struct error *run(struct call *call)
{
    SCOPED(vector_deinit) struct explanation explanation = {.arena = &call->arena};
    struct coroutine coroutine;
    bool is_found;
    mark_probably_dead(call->inspection);
    TRY(inspection_look_up(call->inspection, call->operands.items[0], &coroutine, &is_found));
    if (is_found)
        explain_frame(call->inspection, &coroutine, &explanation);
    else
        explain_absence(call->inspection, coroutine.address, &explanation);
    report_explanation(call->output, call->json, call->inspection, coroutine.address,
                       is_found ? &coroutine : NULL, &explanation);
    return NULL;
}

const struct verb explain_verb = {
    .name = "explain",
    .operands = "ADDRESS",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "give the reasons for what is said of a coroutine, or why none is listed there",
    .details = "It says why the frame counts as alive, where its line came from, why each link\n"
               "stands or was dropped, and why a variable is missing or in doubt.\n"
               "With --verbose, this is what to attach to a bug report.",
    .examples = "coro explain 0x55d0c840 -c core\n"
                "coro explain c840 --verbose -p 4211",
    .skips_scan = never_scans,
    .run = run,
};
