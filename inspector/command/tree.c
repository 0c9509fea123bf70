#include "command/library_option.h"
#include "command/where.h"
#include "report/tree_report.h"

static struct error *run(struct call *call)
{
    bool as_dot = call_option(call, "dot") != NULL;
    if (as_dot && call->json)
        return error_new("--dot and --json both choose a format; give one of them");
    SCOPED(where_deinit) struct where where;
    TRY(where_init(&where, call));
    where_mark(&where, call->inspection);
    TRY(where_review(&where, call));
    SCOPED(tree_deinit) struct tree tree;
    tree_init(&tree, call->inspection, call_option(call, "full") != NULL);
    call_release_target(call);
    if (!shows_library_frames(call))
        tree_fold_libraries(&tree);
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_tree(&json, call->inspection, &tree);
        json_put_where(&json, &where);
        json_end_answer(&json);
    } else if (as_dot) {
        print_tree_as_dot(call->output, call->inspection, &tree);
    } else if (!where_print_if_none(&where, call->output)) {
        print_tree(call->output, call->inspection, &tree);
        print_probably_dead(call->output, where.probably_dead);
    }
    return NULL;
}

const struct verb tree_verb = {
    .name = "tree",
    .summary = "show who awaits whom, and who spawned whom",
    .details = "A coroutine stands under the one that awaits it or, if marked, spawned it.\n"
               "Siblings at the same point are folded, and so are their children: each count is\n"
               "a total.",
    .examples = "coro tree -c core\n"
                "coro tree -c core --where 'request.id == 4711'\n"
                "coro tree -p 4211 --dot | dot -Tsvg >tree.svg",
    .options =
        (const struct option_spec[]){
            {"dot", 0, NULL, "answer in Graphviz's DOT"},
            {"full", 0, NULL, "keep the middle of very long chains"},
            WHERE_OPTION("chains with such a frame"),
            LIBRARY_FRAMES_OPTION,
            {0},
        },
    .run = run,
};
