#include "command/library_option.h"
#include "command/top_option.h"
#include "command/where.h"
#include "report/stats_report.h"

static struct error *run(struct call *call)
{
    size_t limit;
    TRY(read_top_option(call, &limit));
    SCOPED(where_deinit) struct where where;
    TRY(where_init(&where, call));
    where_mark(&where, call->inspection);
    TRY(where_review(&where, call));
    SCOPED(stats_deinit) struct stats stats;
    stats_init(&stats, call->inspection, limit);
    call_release_target(call);
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_stats(&json, call->inspection, &stats);
        json_put_where(&json, &where);
        json_end_answer(&json);
    } else if (!where_print_if_none(&where, call->output)) {
        print_stats(call->output, call->inspection, &stats, limit, shows_library_frames(call));
        print_probably_dead(call->output, where.probably_dead);
    }
    return NULL;
}

const struct verb stats_verb = {
    .name = "stats",
    .summary = "show what takes the memory, and what has the most waiters",
    .details = "Counts and bytes by function and suspend point, the largest frames and their\n"
               "members, fibers' stacks, and the objects that the most coroutines wait on.",
    .examples = "coro stats -c core\n"
                "coro stats -p 4211 --top 5",
    .options =
        (const struct option_spec[]){
            TOP_OPTION, WHERE_OPTION("such frames"), LIBRARY_FRAMES_OPTION, {0}},
    .run = run,
};
