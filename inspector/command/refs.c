// `coro refs`: what keeps a frame alive.
#include "command/verb.h"
#include "report/references_report.h"

static struct error *run(struct call *call)
{
    struct inspection *inspection = call->inspection;
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    struct coroutine coroutine;
    TRY(inspection_resolve(inspection, call->operands.items[0], &coroutine));
    // What a rehearsal reads is read again in the pause, and the search reads everything.
    if (inspection->target->is_rehearsing)
        return NULL;
    SCOPED(reference_path_deinit) struct reference_path path = {0};
    uint32_t index = snapshot_find(snapshot, coroutine.address);
    if (index != NO_COROUTINE)
        find_reference_path(inspection, index, &path);
    call_release_target(call);
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_references(&json, inspection, &coroutine, &path);
        json_end_answer(&json);
    } else {
        print_references(call->output, inspection, &coroutine, &path);
    }
    return NULL;
}

const struct verb refs_verb = {
    .name = "refs",
    .operands = "ADDRESS",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "show what keeps a coroutine alive: a path to it from a global or a thread",
    .details =
        "It gives a shortest path of pointers, by the names of variables and members as far\n"
        "as their types lead.",
    .examples = "coro refs 0x55d0c840 -c core\n"
                "coro refs c840 -p 4211 --json",
    .run = run,
};
