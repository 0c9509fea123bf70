// Will a coroutine use memory that is gone, or continue in a frame that is? It is common, and
// sound, to keep a dead pointer and not use it, so the machine code decides: a use on every path is
// a finding, and a use that depends on a flag is a suspect.
#include <inttypes.h>

#include "analysis/doctor/borrow_report.h"
#include "analysis/doctor/borrow_table.h"
#include "analysis/doctor/crash.h"
#include "analysis/memory/pointed_at.h"
#include "base/progress.h"

enum {
    RECENT_OBJECTS = 256,
    SAMPLE_LIMIT = 8, // of the frames in which one word is dead, so many speak for the rest
};

// In rising order of weight.
enum use {
    USE_NONE,
    USE_POSSIBLE,
    USE_CERTAIN,
};

struct sample {
    uint32_t index;
    struct fate fate;
    enum use use;
    struct dry_answer answer;
};

// The frames at one suspend point in which one borrow is dead in one way.
struct dead_borrow {
    const struct borrow *borrow;
    const struct borrows *borrows;
    struct sample samples[SAMPLE_LIMIT];
    struct node_vector frames;
};

struct search {
    struct examination *examination;
    struct borrow_table table;
    struct map by_shape; // one more than an index into `dead`
    struct {
        VECTOR_OF(struct dead_borrow);
    } dead;
    struct address_vector
        pointed_at;       // sorted: the places in the samples' frames that are known to others
    uint32_t *children;   // one of each frame
    uint64_t blind_count; // of the user's frames with no debug info
    uint64_t known_alive[RECENT_OBJECTS];
};

static const char guarded[] = "see whether what the use depends on, such as a flag, a weak_ptr or "
                              "an error, is sure to skip it once the object is gone";

static bool lies_in(const struct coroutine *coroutine, uint64_t address)
{
    return address - coroutine_start(coroutine) < coroutine->point->type->size;
}

static void note_dead(struct search *search, uint32_t index, const struct borrows *borrows,
                      const struct borrow *borrow, struct fate fate)
{
    struct map_entry *entry =
        map_insert(&search->by_shape, hash_mix((uintptr_t)borrow, (uintptr_t)fate.description));
    if (!entry->number) {
        vector_push(&search->dead, (struct dead_borrow){borrow, borrows});
        entry->number = search->dead.count;
    }
    struct dead_borrow *dead = &search->dead.items[entry->number - 1];
    if (dead->frames.count < SAMPLE_LIMIT)
        dead->samples[dead->frames.count] = (struct sample){index, fate};
    vector_push(&dead->frames, index);
}

static void find_dead_borrows(struct search *search, uint32_t index)
{
    struct examination *examination = search->examination;
    const struct snapshot *snapshot = examination->snapshot;
    const struct coroutine *coroutine = &snapshot->coroutines[index];
    const struct point_borrows *point = borrow_table_at(&search->table, index);
    if (!point)
        return;
    const struct borrows *borrows = &point->borrows;
    search->blind_count += borrows->is_blind && !point_library(coroutine->point);
    uint32_t parent = snapshot->parents[index], child = search->children[index];
    if (child != NO_COROUTINE && snapshot->coroutines[child].flags & COROUTINE_STATE_INFERRED)
        child = NO_COROUTINE;
    for (size_t i = 0; i < borrows->count; i++) {
        const struct borrow *borrow = &borrows->items[i];
        uint64_t address = borrow_table_address(&search->table, index, point, i);
        uint64_t *recent = &search->known_alive[hash_scramble(address) % RECENT_OBJECTS];
        if (*recent == address || lies_in(coroutine, address) ||
            (parent != NO_COROUTINE && lies_in(&snapshot->coroutines[parent], address)) ||
            (child != NO_COROUTINE && lies_in(&snapshot->coroutines[child], address)))
            continue;
        struct fate fate = fate_of(examination, coroutine, borrow, address);
        // On a stack, the answer depends on the kind of borrow.
        if (!fate.description && fate.dead.start == 0)
            *recent = address;
        if (fate.description)
            note_dead(search, index, borrows, borrow, fate);
        if (fate.description && borrow->kind == BORROW_CLOSURE)
            return;
    }
}

static bool is_pointed_at(const struct search *search, struct range object)
{
    size_t below = count_up_to(search->pointed_at.items, search->pointed_at.count, sizeof(uint64_t),
                               0, object.end - 1);
    return below > 0 && search->pointed_at.items[below - 1] >= object.start;
}

// All the frame's objects that nobody else can change, less the other dead pointers in them, whose
// uses are not this one's.
static void find_settled(struct search *search, const struct dead_borrow *dead,
                         const struct coroutine *coroutine, struct range watched,
                         struct range_vector *out)
{
    struct target *target = search->examination->inspection->target;
    const struct borrows *borrows = dead->borrows;
    uint64_t start = coroutine_start(coroutine), own = start + dead->borrow->offset, word;
    for (size_t i = 0; i < borrows->object_count; i++) {
        struct range object = {start + borrows->objects[i].start, start + borrows->objects[i].end};
        // A pointer into an array of temporaries reaches only what follows it.
        for (uint64_t at = object.start, end; at < object.end; at = end) {
            end = min_u64(align_up(at + 1, WORD_SIZE), object.end);
            if (is_pointed_at(search, (struct range){object.start, end}))
                break;
            bool is_rival = at != own &&
                            (dead->borrow->kind == BORROW_UNNAMED || !range_holds(object, own)) &&
                            target_read_word(target, at, &word) && range_holds(watched, word);
            if (is_rival)
                continue;
            if (out->count > 0 && vector_last(out)->end == at)
                vector_last(out)->end = end;
            else
                vector_push(out, (struct range){at, end});
        }
    }
    if (dead->borrow->kind == BORROW_CAPTURE && target_read_word(target, own, &word))
        vector_push(out, (struct range){word + dead->borrow->capture_offset,
                                        word + dead->borrow->capture_offset + WORD_SIZE});
}

// A leaf of each chain.
static uint32_t leaf_of(const struct search *search, uint32_t index)
{
    while (search->children[index] != NO_COROUTINE)
        index = search->children[index];
    return index;
}

// To destroy a timer or a socket is to cancel what waits on it, which then resumes with an error.
static bool may_be_cancelled(struct search *search, const struct sample *sample,
                             struct forecast forecast)
{
    struct examination *examination = search->examination;
    const struct coroutine *all = examination->snapshot->coroutines;
    struct wait wait;
    if (!coroutine_wait(&all[leaf_of(search, sample->index)], false, examination->arena, &wait) ||
        wait.kind != WAIT_READY)
        return false;
    forecast.follows_frame = true;
    return forecast_resuming(&examination->forecaster, &all[sample->index], &forecast).throws;
}

static bool is_being_destroyed(struct examination *examination, uint32_t index)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct inspection *inspection = examination->inspection;
    for (; index != NO_COROUTINE; index = snapshot->parents[index]) {
        const struct running_coroutine *running =
            snapshot->coroutines[index].state == COROUTINE_RUNNING
                ? tracer_find_running(inspection->tracer, snapshot->coroutines[index].address)
                : NULL;
        if (running && models_duty(&inspection->models, running->frame->native,
                                   running->coroutine) == DUTY_DESTROYS)
            return true;
    }
    return false;
}

static void judge(struct search *search, const struct dead_borrow *dead, struct sample *sample)
{
    struct examination *examination = search->examination;
    const struct coroutine *coroutine = &examination->snapshot->coroutines[sample->index];
    SCOPED(vector_deinit) struct range_vector settled = {0};
    find_settled(search, dead, coroutine, sample->fate.dead, &settled);
    // A reference must be to an object, but a pointer may be kept only to be compared.
    struct forecast forecast = {sample->fate.dead, .settled = &settled,
                                .counts_escapes = dead->borrow->kind == BORROW_REFERENCE};
    struct dry_answer answer = forecast_resuming(&examination->forecaster, coroutine, &forecast);
    bool has_type = dead->borrow->kind < BORROW_INSIDE;
    if (!has_type && sample->fate.is_unmapped && (answer.callee || !dry_use_is_certain(&answer)))
        answer = (struct dry_answer){0};
    sample->answer = answer;
    if ((!answer.uses && !(answer.escapes && has_type)) ||
        is_being_destroyed(examination, sample->index))
        sample->use = USE_NONE;
    else if (dry_use_is_certain(&answer) && !may_be_cancelled(search, sample, forecast))
        sample->use = USE_CERTAIN;
    else
        sample->use = USE_POSSIBLE;
}

static size_t sample_count(const struct dead_borrow *dead)
{
    return min_u64(dead->frames.count, SAMPLE_LIMIT);
}

// A pointer that is handed out, as in `co_await queue.pop(&item)`, may be set before the coroutine
// resumes. That costs a scan to rule out, so it is done only for frames that would be reported.
static void judge_all(struct search *search)
{
    struct examination *examination = search->examination;
    SCOPED(vector_deinit) struct range_vector frames = {0};
    vector_each (dead, &search->dead) {
        for (struct sample *sample = dead->samples; sample < dead->samples + sample_count(dead);
             sample++) {
            const struct coroutine *coroutine = &examination->snapshot->coroutines[sample->index];
            uint64_t start = coroutine_start(coroutine);
            judge(search, dead, sample);
            if (sample->use != USE_NONE)
                vector_push(&frames, (struct range){start, start + coroutine->point->type->size});
        }
    }
    find_pointed_at(examination->inspection, &examination->stacks, &frames, &search->pointed_at);
    vector_each (dead, &search->dead)
        for (size_t i = 0; i < sample_count(dead); i++)
            if (dead->samples[i].use != USE_NONE)
                judge(search, dead, &dead->samples[i]);
}

static void report(struct examination *examination, const struct dead_borrow *dead)
{
    const struct coroutine *all = examination->snapshot->coroutines;
    enum use least = USE_CERTAIN;
    for (size_t i = 0; i < sample_count(dead); i++)
        least = dead->samples[i].use < least ? dead->samples[i].use : least;
    for (size_t i = 0; i < dead->frames.count; i++) {
        const struct sample *sample = &dead->samples[i < SAMPLE_LIMIT ? i : 0];
        enum use use = i < SAMPLE_LIMIT ? sample->use : least;
        if (use == USE_NONE)
            continue;
        // Two pointers to one dead object are one bug.
        uint64_t key = hash_mix(all[dead->frames.items[i]].address, sample->fate.dead.end);
        if (i < SAMPLE_LIMIT && use == USE_CERTAIN && !map_add(&examination->dead_objects, key))
            continue;
        struct finding *finding = count_doubtful_case(
            examination, FINDING_DANGLING, (uintptr_t)dead, use == USE_CERTAIN ? NULL : guarded);
        vector_push(&finding->coroutines, all[dead->frames.items[i]].address);
        if (finding->count > 1)
            continue;
        finding->message = describe_dead_borrow(
            examination, dead->borrow,
            guess_borrow_name(examination, dead->borrow, dead->borrows, &sample->answer),
            name_and_place(examination, &all[sample->index]), sample->fate);
        cite_chain(examination, finding, sample->index,
                   remark_on_borrow(examination, dead->borrow, sample->fate));
        cite_use(examination, finding, &sample->answer);
    }
}

static void check_continuation(struct examination *examination, uint32_t index)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct inspection *inspection = examination->inspection;
    if (!(snapshot->marks[index] & SNAPSHOT_BROKEN) ||
        snapshot_broken_reason(snapshot, index) != LINK_DESTROYED)
        return;
    const struct coroutine *coroutine = &snapshot->coroutines[index];
    const struct running_coroutine *running =
        tracer_find_running(inspection->tracer, coroutine->address);
    // Until its promise is built, a new frame holds what the last one in its place left.
    if (running &&
        models_duty(&inspection->models, running->frame->native, running->coroutine) != DUTY_NONE)
        return;
    struct finding *finding =
        count_case(examination, FINDING_DANGLING, (uintptr_t)coroutine->point);
    vector_push(&finding->coroutines, coroutine->address);
    if (finding->count > 1)
        return;
    finding->message =
        arena_format(examination->arena, "the continuation of %s points to a destroyed frame",
                     name_and_place(examination, coroutine));
    cite_coroutine(examination, finding, coroutine,
                   "when it finishes, it will resume a coroutine that no longer exists");
}

void check_dangling(struct examination *examination, const struct crash *crash)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct search search = {.examination = examination, .children = snapshot_children(snapshot)};
    borrow_table_init(&search.table, &examination->forecaster, snapshot, examination->arena);
    uint64_t doubtful = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        progress_step("looking for dangling references", i, snapshot->count);
        if (coroutine->state == COROUTINE_FINISHED || coroutine_is_stackful(coroutine))
            continue;
        if (coroutine->flags & COROUTINE_STATE_INFERRED) {
            doubtful++;
            continue;
        }
        check_continuation(examination, i);
        find_dead_borrows(&search, i);
    }
    check_running_borrows(examination, crash);
    judge_all(&search);
    vector_each (dead, &search.dead) {
        report(examination, dead);
        vector_deinit(&dead->frames);
    }
    vector_deinit(&search.dead);
    vector_deinit(&search.pointed_at);
    borrow_table_deinit(&search.table);
    map_deinit(&search.by_shape);
    free(search.children);

    if (search.blind_count > 0)
        skip_check(examination, FINDING_DANGLING,
                   arena_format(examination->arena,
                                "%" PRIu64 " frame%s no debug info; build with -g",
                                search.blind_count, search.blind_count == 1 ? " has" : "s have"));
    if (doubtful > 0)
        diagnosis_add_caveat(examination->diagnosis, FINDING_DANGLING,
                             "%" PRIu64 " frame%s may be destroyed already, and went unchecked",
                             doubtful, plural(doubtful));
    if (snapshot->count > 0 && !heap_is_readable(examination->inspection->heap))
        skip_check(examination, FINDING_DANGLING,
                   "the allocator is not known, so only stacks were checked, and no freed memory");
}
