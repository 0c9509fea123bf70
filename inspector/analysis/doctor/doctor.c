#include "analysis/doctor/doctor.h"

#include "analysis/doctor/crash.h"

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

static bool explain_crash(struct examination *examination, const struct crash *crash)
{
    return check_thread_overflow(examination, crash) || check_crashed_resume(examination, crash) ||
           check_exception(examination, crash);
}

// Why some coroutines may not have been found, or NULL.
static const char *find_blind_spot(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    struct target *target = inspection->target;
    if (!target->program)
        return "the program's file is not known";
    vector_each (module, &target->modules)
        if ((*module == target->program || !module_is_runtime(*module)) && !module_elf(*module))
            return arena_format(examination->arena, "%s is missing", path_name((*module)->path));
    if (target->lacks_memory)
        return "the core lacks some memory";
    if (examination->snapshot->count == 0 &&
        !debuginfo_find_symbol(inspection->debuginfo, target->program, "main"))
        return "the program has no symbols";
    return NULL;
}

static struct error *examine(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    struct diagnosis *diagnosis = examination->diagnosis;
    examination->thread_waits = thread_waits_read(inspection);
    if (!target_is_moving(inspection->target))
        TRY(watch_contention(examination));
    kernel_pointers_read(inspection->target, &examination->kernel_pointers);
    examination->snapshot = inspection_snapshot(inspection);
    diagnosis->coroutine_count = examination->snapshot->count;
    diagnosis->thread_count = inspection->target->threads.count;
    diagnosis->blind_spot = find_blind_spot(examination);
    if (inspection->target->may_be_torn) {
        for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
            skip_check(examination, kind, "memory changed as it was read; leave out --no-stop");
        return NULL;
    }
    leaf_waits_init(&examination->leaves, &examination->forecaster);
    find_mutex_holders(examination);
    stacks_init(&examination->stacks, inspection);
    struct crash crash;
    bool has_crashed = diagnosis->thread_count > 0 &&
                       find_crash(examination, inspection->target->threads.items, &crash);
    if (has_crashed && !explain_crash(examination, &crash))
        check_crashed_dangling(examination, &crash);
    check_fiber_overflow(examination);
    check_queued_handles(examination);
    check_race(examination);
    check_deadlock(examination);
    check_polling(examination);
    check_dangling(examination, has_crashed ? &crash : NULL);
    check_lost(examination);
    check_blocking(examination);
    vector_sort(&diagnosis->findings, compare_seriousness);
    vector_sort(&diagnosis->suspects, compare_seriousness);
    return NULL;
}

static void examination_deinit(struct examination *examination)
{
    free(examination->thread_waits);
    vector_deinit(&examination->kernel_pointers.values);
    leaf_waits_deinit(&examination->leaves);
    stacks_deinit(&examination->stacks);
    forecaster_deinit(&examination->forecaster);
    map_deinit(&examination->findings_by_shape);
    vector_deinit(&examination->mutex_holders);
    map_deinit(&examination->exposure_by_pc);
    map_deinit(&examination->dead_objects);
    map_deinit(&examination->stale_queues);
    map_deinit(&examination->moving_threads);
    map_deinit(&examination->deadlocked_threads);
}

static struct examination begin(struct inspection *inspection, struct diagnosis *out)
{
    *out = (struct diagnosis){0};
    return (struct examination){.inspection = inspection,
                                .diagnosis = out,
                                .arena = &out->arena,
                                .forecaster.inspection = inspection};
}

struct error *diagnose(struct inspection *inspection, const char *const *rule_files,
                       bool with_values, struct diagnosis *out)
{
    SCOPED(examination_deinit) struct examination examination = begin(inspection, out);
    examination.rule_files = rule_files;
    examination.with_values = with_values;
    return examine(&examination);
}

const struct finding *diagnose_crash(struct inspection *inspection, const struct thread *thread,
                                     struct diagnosis *out)
{
    SCOPED(examination_deinit) struct examination examination = begin(inspection, out);
    struct crash crash;
    if (!inspection->target->may_be_torn && find_crash(&examination, thread, &crash) &&
        !explain_crash(&examination, &crash)) {
        check_crashed_race(&examination, &crash);
        if (out->findings.count == 0)
            check_crashed_dangling(&examination, &crash);
    }
    return out->findings.count > 0 ? out->findings.items[0] : NULL;
}
