#include "command/library_option.h"
#include "report/tree_report.h"

static struct error *run(struct call *call)
{
    bool as_dot = call_option(call, "dot") != NULL;
    if (as_dot && call->json)
        return error_new("--dot and --json both choose a format; give one of them");
    SCOPED(tree_deinit) struct tree tree;
    tree_init(&tree, call->inspection, call_option(call, "full") != NULL);
    call_release_target(call);
    if (!shows_library_frames(call))
        tree_fold_libraries(&tree);
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_tree(&json, call->inspection, &tree);
        json_end_answer(&json);
    } else if (as_dot) {
        print_tree_as_dot(call->output, call->inspection, &tree);
    } else {
        print_tree(call->output, call->inspection, &tree);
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
                "coro tree -p 4211 --dot | dot -Tsvg >tree.svg",
    .options =
        (const struct option_spec[]){
            {"dot", 0, NULL, "answer in Graphviz's DOT"},
            {"full", 0, NULL, "keep the middle of very long chains"},
            LIBRARY_FRAMES_OPTION,
            {0},
        },
    .run = run,
};
