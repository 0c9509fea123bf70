#include "report/references_report.h"

#include <inttypes.h>

#include "report/site_report.h"

enum {
    SHOWN_AT_EACH_END = 12 // of a long path, such as one along a list of waiters
};

static const char *const kind_names[] = {
    [HELD_BY_GLOBAL] = "global", [HELD_BY_THREAD] = "thread", [HELD_BY_KERNEL] = "kernel",
    [HELD_BY_MEMORY] = "memory", [HELD_BY_BLOCK] = "block",   [HELD_BY_FRAME] = "coroutine",
};

static void print_holder(struct output *output, struct inspection *inspection,
                         const struct reference_step *step)
{
    switch (step->kind) {
    case HELD_BY_GLOBAL:
        if (step->thread)
            output_format(output, "thread-local of thread %d", step->thread);
        else
            output_string(output, "global");
        break;
    case HELD_BY_THREAD:
        output_format(output, "thread %d%s", step->thread, step->function ? " in " : "");
        if (step->function)
            print_function(output, step->function);
        break;
    case HELD_BY_KERNEL:
        output_string(output, "the kernel, as epoll data");
        break;
    case HELD_BY_MEMORY:
        output_string(output, "memory outside the heap");
        break;
    case HELD_BY_BLOCK:
        output_format(output, "a block of %" PRIu64 " bytes at ",
                      step->block.end - step->block.start);
        output_address(output, step->block.start);
        break;
    case HELD_BY_FRAME:
        print_coroutine(output, inspection, step->frame);
    }
}

static void print_step(struct output *output, struct inspection *inspection,
                       const struct reference_step *step)
{
    print_holder(output, inspection, step);
    uint64_t start = step->frame ? coroutine_start(step->frame) : step->block.start;
    if (step->expression) {
        output_string(output, ": ");
        output_styled(output, STYLE_VARIABLE, step->expression);
    } else if (start) {
        output_format(output, ": at offset %" PRId64, (int64_t)(step->source - start));
    } else if (step->kind == HELD_BY_THREAD && (!step->source || step->source == step->value)) {
        output_string(output, step->source ? ", on whose stack lies" : ", which runs");
    } else if (step->source) {
        output_string(output,
                      step->kind == HELD_BY_THREAD ? ": a word on its stack, at " : ": at ");
        output_address(output, step->source);
    }
    output_string(output, "\n");
}

void print_references(struct output *output, struct inspection *inspection,
                      const struct coroutine *coroutine, const struct reference_path *path)
{
    if (path->count == 0) {
        output_string(output, "No path leads from a global or a thread to ");
        print_coroutine(output, inspection, coroutine);
        output_string(output, ".\n`coro doctor` says whether it is lost: it also looks for tagged "
                              "and packed pointers.\n");
    }
    for (size_t i = 0; i < path->count; i++) {
        if (i == SHOWN_AT_EACH_END && path->count > 2 * SHOWN_AT_EACH_END + 1) {
            i = path->count - SHOWN_AT_EACH_END;
            output_format(output, "   ... %zu more; --json lists all\n", i - SHOWN_AT_EACH_END);
        }
        output_string(output, i > 0 ? "-> " : "");
        print_step(output, inspection, &path->items[i]);
    }
    if (path->count > 0) {
        output_string(output, "-> ");
        print_coroutine(output, inspection, coroutine);
        output_string(output, "\n");
    }
    if (path->is_estimate)
        output_string(output,
                      "The process ran while it was searched; --full-pause gives one instant.\n");
}

void json_put_references(struct json *json, struct inspection *inspection,
                         const struct coroutine *coroutine, const struct reference_path *path)
{
    json_begin_object(json, "coroutine");
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    uint32_t index = snapshot_find(snapshot, coroutine->address);
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    if (index != NO_COROUTINE)
        snapshot_awaiters(snapshot, index, &awaiters);
    json_put_coroutine(json, inspection, coroutine, &awaiters);
    json_end_object(json);
    json_begin_array(json, "path");
    vector_each (step, path) {
        json_begin_object(json, NULL);
        json_put_string(json, "kind", kind_names[step->kind]);
        json_put_string(json, "expression", step->expression);
        json_put_string(json, "function",
                        step->frame ? step->frame->point->type->function : step->function);
        json_put_known(json, "thread", (uint64_t)step->thread);
        json_put_address(json, "address", step->frame ? step->frame->address : step->block.start);
        json_put_address(json, "pointer_at", step->source);
        json_put_address(json, "points_to", step->value);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_bool(json, "exact", !path->is_estimate);
}
