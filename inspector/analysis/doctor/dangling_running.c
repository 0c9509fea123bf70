// Is a running coroutine about to use memory that is gone, or did it crash by doing so?
#include "analysis/doctor/borrow_report.h"
#include "analysis/doctor/crash.h"

enum {
    SAMPLE_LIMIT = 8
};

// `crash` is the thread's, if it faulted in this coroutine.
static void check_running(struct examination *examination, const struct trace *trace,
                          const struct trace_frame *frame, const struct crash *crash)
{
    const struct coroutine *coroutine = frame->coroutine;
    enum duty duty = models_duty(&examination->inspection->models, frame->native, coroutine);
    if (!coroutine->address || !frame->native || duty == DUTY_DESTROYS)
        return;
    struct borrows borrows =
        find_borrows(&examination->forecaster, coroutine, frame->native, examination->arena);
    SCOPED(vector_deinit) struct range_vector settled = {0};
    uint64_t start = coroutine_start(coroutine);
    for (const struct borrow *borrow = borrows.items; borrow < borrows.items + borrows.count;
         borrow++) {
        // A callee may be about to change a local, and a new frame may hold an old one's values.
        if (!crash && (borrow->is_local || duty == DUTY_CREATES))
            continue;
        struct fate fate = fate_of(examination, coroutine, borrow, borrow->value);
        if (!fate.description)
            continue;
        settled.count = 0;
        vector_push(&settled,
                    (struct range){start + borrow->offset, start + borrow->offset + WORD_SIZE});
        struct dry_answer answer =
            forecast_continuing(&examination->forecaster, frame->native->activation, coroutine,
                                &(struct forecast){fate.dead, .settled = &settled});
        bool has_hurt =
            crash && (!borrow_is_plain(borrow) || range_holds(fate.dead, crash->touched));
        if (!has_hurt && !dry_use_is_certain(&answer) && !crash)
            continue;
        struct finding *finding = count_doubtful_case(
            examination, FINDING_DANGLING,
            hash_mix((uintptr_t)coroutine->point->type, hash_string(borrow->name)),
            has_hurt || dry_use_is_certain(&answer)
                ? NULL
                : "see whether the code that crashed got its values through it");
        vector_push(&finding->coroutines, coroutine->address);
        if (finding->count == 1) {
            finding->message = describe_dead_borrow(examination, borrow, NULL,
                                                    name_frame(examination, frame), fate);
            cite_frame(finding, trace->thread, frame, remark_on_borrow(examination, borrow, fate));
            cite_use(examination, finding, &answer);
        }
        // What a dead closure seems to hold means nothing.
        if (borrow->kind == BORROW_CLOSURE)
            return;
    }
}

static const struct trace_frame *faulted_coroutine(const struct crash *crash)
{
    for (const struct trace_frame *frame = crash->frame; crash->is_fault && frame < crash->end;
         frame++)
        if (frame->coroutine)
            return frame;
    return NULL;
}

void check_crashed_dangling(struct examination *examination, const struct crash *crash)
{
    if (faulted_coroutine(crash))
        check_running(examination, crash->trace, faulted_coroutine(crash), crash);
}

// A few frames speak for all that run at the same place, as those of a deep recursion do.
void check_running_borrows(struct examination *examination, const struct crash *crash)
{
    const struct running_coroutine *running;
    const struct trace_frame *faulted = crash ? faulted_coroutine(crash) : NULL;
    SCOPED(map_deinit) struct map seen = {0};
    for (size_t i = 0, count = tracer_running(examination->inspection->tracer, &running); i < count;
         i++) {
        const struct trace_frame *frame = running[i].frame;
        if (frame->native &&
            !(faulted && faulted->coroutine->address == frame->coroutine->address) &&
            map_insert(&seen, frame->native->activation->pc)->number++ < SAMPLE_LIMIT)
            check_running(examination, running[i].trace, frame, NULL);
    }
}
