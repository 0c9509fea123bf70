#include "command/filter.h"
#include "report/layout_report.h"

static int compare_names(const void *left, const void *right)
{
    const struct coroutine_type *a = *(const struct coroutine_type *const *)left;
    const struct coroutine_type *b = *(const struct coroutine_type *const *)right;
    int by_name = strcmp(a->function ? a->function : "", b->function ? b->function : "");
    return by_name ? by_name : compare_u64(a->size, b->size);
}

static struct error *run(struct call *call)
{
    call_release_target(call);
    SCOPED(filter_deinit) struct filter filter;
    TRY(filter_init(&filter, call));
    SCOPED(vector_deinit) struct coroutine_type_vector all = {0};
    SCOPED(vector_deinit) struct coroutine_type_vector types = {0};
    models_types(&call->inspection->models, &all);
    vector_each (type, &all)
        if (filter_passes_function(&filter, (*type)->function))
            vector_push(&types, *type);
    vector_sort(&types, compare_names);

    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_begin_array(&json, "types");
        vector_each (type, &types)
            json_put_type(&json, *type);
        json_end_array(&json);
        json_end_answer(&json);
        return NULL;
    }
    for (size_t i = 0; i < types.count; i++) {
        output_string(call->output, i > 0 ? "\n" : "");
        print_type(call->output, types.items[i]);
    }
    if (types.count == 0)
        output_string(call->output, all.count ? "No type matches.\n" : "No coroutine types.\n");
    return NULL;
}

const struct verb types_verb = {
    .name = "types",
    .summary = "show each coroutine type's layout, size and suspend points",
    .examples = "coro types -e ./server\n"
                "coro types -c core --function checkout",
    .options = (const struct option_spec[]){FUNCTION_OPTION, {0}},
    .target = VERB_TAKES_PROGRAM,
    .skips_scan = never_scans,
    .run = run,
};
