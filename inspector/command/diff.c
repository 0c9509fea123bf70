#include "analysis/memory/probably_dead.h"
#include "analysis/summary/saved_list.h"
#include "base/warning.h"
#include "command/library_option.h"
#include "command/top_option.h"
#include "report/diff_report.h"
#include "report/probably_dead_report.h"

struct comparison {
    struct call *call;
    struct diff diff;
    pid_t pids[SIDE_COUNT]; // 0 if unknown
};

static void look(void *inspection)
{
    mark_probably_dead(inspection);
}

static struct error *add_inspection(struct comparison *comparison, enum side side,
                                    struct inspection *inspection)
{
    TRY(inspection_pause(inspection, comparison->call->rule_files));
    look(inspection);
    if (inspection->target->kind == TARGET_PROCESS)
        inspection_resume(inspection);
    diff_add_snapshot(&comparison->diff, side, inspection);
    comparison->pids[side] = inspection->target->pid;
    return NULL;
}

static struct error *add_target(struct comparison *comparison, enum side side,
                                const struct target_options *options)
{
    struct target *target;
    TRY(target_open(options, &target));
    struct inspection *inspection = inspection_create(target);
    inspection_rehearse(inspection, comparison->call->rule_files, true, look, inspection);
    struct error *error = add_inspection(comparison, side, inspection);
    inspection_destroy(inspection);
    return error;
}

static struct error *add_file(struct comparison *comparison, enum side side, const char *path)
{
    if (strcmp(path, "-") == 0 && !comparison->call->in_debugger)
        path = "/dev/stdin";
    if (is_saved_list(path))
        return diff_add_saved_list(&comparison->diff, side, path, comparison->call->rule_files);
    struct target_options options = comparison->call->target_options;
    options.core = path;
    options.pid = 0;
    options.no_stop = false;
    return add_target(comparison, side, &options);
}

static struct error *add_both(struct comparison *comparison)
{
    struct call *call = comparison->call;
    bool has_target = call->target_options.core || call->target_options.pid;
    if (call->operands.count == 2 && has_target)
        return error_new("diff compares two things, and -c or -p makes three; leave one out");
    if (call->operands.count == 1 && !has_target && !call->in_debugger)
        return error_new("diff needs something to compare with; give a second file, or -p PID");
    TRY(add_file(comparison, SIDE_BEFORE, call->operands.items[0]));
    if (call->operands.count == 2)
        return add_file(comparison, SIDE_AFTER, call->operands.items[1]);
    return has_target ? add_target(comparison, SIDE_AFTER, &call->target_options)
                      : add_inspection(comparison, SIDE_AFTER, call->inspection);
}

static void answer(struct comparison *comparison, size_t limit)
{
    struct call *call = comparison->call;
    const pid_t *pids = comparison->pids;
    if (pids[SIDE_BEFORE] && pids[SIDE_AFTER] && pids[SIDE_BEFORE] != pids[SIDE_AFTER])
        warning_add("these are different processes, %d and %d, so an address in both need not be "
                    "the same coroutine",
                    (int)pids[SIDE_BEFORE], (int)pids[SIDE_AFTER]);
    diff_compare(&comparison->diff);
    if (!shows_library_frames(call))
        diff_fold_libraries(&comparison->diff);
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_diff(&json, &comparison->diff);
        json_end_answer(&json);
    } else {
        print_diff(call->output, &comparison->diff, limit);
        print_probably_dead(call->output, comparison->diff.probably_dead);
    }
}

static struct error *run(struct call *call)
{
    size_t limit;
    TRY(read_top_option(call, &limit));
    struct comparison comparison = {.call = call};
    struct error *error = add_both(&comparison);
    if (!error)
        answer(&comparison, limit);
    diff_deinit(&comparison.diff);
    return error;
}

const struct verb diff_verb = {
    .name = "diff",
    .operands = "BEFORE [AFTER]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "show which suspend points grew, and which coroutines have not moved",
    .details =
        "Each file is a core, or was saved from `coro list --json`. With one file, AFTER is\n"
        "the target: -p, -c, or in GDB the inferior.",
    .examples = "coro diff core.1 core.2\n"
                "coro list -p 4211 --json >before.json; sleep 60; coro diff before.json -p 4211",
    .options = (const struct option_spec[]){TOP_OPTION, LIBRARY_FRAMES_OPTION, {0}},
    .target = VERB_OPENS_TARGETS,
    .run = run,
};
