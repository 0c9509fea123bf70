#include "analysis/doctor/doctor.h"

#include "analysis/doctor/checks.h"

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

static struct error *examine(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    struct diagnosis *diagnosis = examination->diagnosis;
    examination->thread_waits = thread_waits_read(inspection);
    if (!inspection->target->may_be_torn)
        TRY(watch_contention(examination));
    kernel_pointers_read(inspection->target, &examination->kernel_pointers);
    examination->snapshot = inspection_snapshot(inspection);
    diagnosis->coroutine_count = examination->snapshot->count;
    diagnosis->thread_count = inspection->target->threads.count;
    if (inspection->target->may_be_torn) {
        for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
            skip_check(examination, kind, "memory changed as it was read; leave out --no-stop");
        return NULL;
    }
    leaf_waits_init(&examination->leaves, examination->snapshot);
    stacks_init(&examination->stacks, inspection);
    check_overflow(examination);
    check_deadlock(examination);
    check_dangling(examination);
    check_lost(examination);
    check_blocking(examination);
    vector_sort(&diagnosis->findings, compare_seriousness);
    vector_sort(&diagnosis->suspects, compare_seriousness);
    return NULL;
}

struct error *diagnose(struct inspection *inspection, const char *const *rule_files,
                       bool with_values, struct diagnosis *out)
{
    *out = (struct diagnosis){0};
    struct examination examination = {
        .inspection = inspection,
        .diagnosis = out,
        .arena = &out->arena,
        .rule_files = rule_files,
        .with_values = with_values,
    };
    struct error *error = examine(&examination);
    free(examination.thread_waits);
    vector_deinit(&examination.kernel_pointers.values);
    leaf_waits_deinit(&examination.leaves);
    stacks_deinit(&examination.stacks);
    map_deinit(&examination.findings_by_shape);
    map_deinit(&examination.guards_by_point);
    map_deinit(&examination.moving_threads);
    map_deinit(&examination.deadlocked_threads);
    return error;
}
