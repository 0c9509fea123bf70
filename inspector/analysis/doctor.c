#include "analysis/doctor.h"

#include "analysis/checks.h"

static int compare_seriousness(const void *left, const void *right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    if (a->kind != b->kind)
        return compare_u64(a->kind, b->kind);
    if (a->count != b->count)
        return compare_u64(b->count, a->count);
    if (a->coroutines.count > 0 && b->coroutines.count > 0 &&
        a->coroutines.items[0] != b->coroutines.items[0])
        return compare_u64(a->coroutines.items[0], b->coroutines.items[0]);
    return strcmp(a->message, b->message);
}

static void run_checks(struct examination *examination)
{
    struct target *target = examination->inspection->target;
    if (target->may_be_torn) {
        for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
            skip_check(examination, kind, "memory changed as it was read; leave out --no-stop");
        return;
    }
    examination->thread_waits = thread_waits_read(examination->inspection);
    stacks_init(&examination->stacks, examination->inspection);
    check_overflow(examination);
    check_deadlock(examination);
    check_dangling(examination);
    check_lost(examination);
    check_blocking(examination);
    stacks_deinit(&examination->stacks);
    free(examination->thread_waits);
}

void diagnose(struct inspection *inspection, bool with_values, struct diagnosis *out)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    *out = (struct diagnosis){
        .coroutine_count = snapshot->count,
        .thread_count = inspection->target->threads.count,
    };
    struct examination examination = {
        .inspection = inspection,
        .snapshot = snapshot,
        .diagnosis = out,
        .arena = &out->arena,
        .with_values = with_values,
    };
    run_checks(&examination);
    map_deinit(&examination.findings_by_shape);
    map_deinit(&examination.guards_by_point);
    map_deinit(&examination.deadlocked_threads);
    vector_sort(&out->findings, compare_seriousness);
}
