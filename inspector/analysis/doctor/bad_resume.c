// Did a thread crash because it resumed a coroutine that was destroyed, or that had finished? Or is
// such a one still queued, so that it will?
#include <inttypes.h>

#include "analysis/doctor/crash.h"
#include "analysis/memory/queued_handles.h"

enum {
    IDENTIFIED_LIMIT = 16 // of the dead handles in one queue
};

enum victim_state {
    VICTIM_ALIVE,
    VICTIM_UNKNOWN, // no coroutine is there, and nothing shows that one ever was
    VICTIM_NULL,
    VICTIM_FINISHED,
    VICTIM_DESTROYED,
};

struct victim {
    enum victim_state state;
    struct coroutine finished;
    struct remains remains;
};

static struct victim identify(struct examination *examination, uint64_t handle)
{
    struct inspection *inspection = examination->inspection;
    struct victim victim = {VICTIM_NULL, .remains.address = handle};
    if (handle == 0)
        return victim;
    if (inspection->finder.at(&inspection->finder, handle, &victim.finished))
        victim.state = victim.finished.state == COROUTINE_FINISHED ? VICTIM_FINISHED : VICTIM_ALIVE;
    else if (models_remains(&inspection->models, handle, &victim.remains) ||
             heap_block_at(inspection->heap, handle).status == HEAP_FREE)
        victim.state = VICTIM_DESTROYED;
    else
        victim.state = VICTIM_UNKNOWN;
    return victim;
}

// To resume a frame is to call the function that its first word names, with the frame as the first
// argument. If that word is no function, the thread stops there or at the call itself.
static bool called_through_argument(struct examination *examination, const struct crash *crash,
                                    uint64_t *handle)
{
    const struct code_host *code = debuginfo_code(examination->inspection->debuginfo);
    const struct registers *registers = &crash->frame->native->activation->registers;
    uint64_t pc = registers_pc(registers), function = 0;
    if (!crash->is_fault || !registers_get(registers, architecture.arguments[0], handle))
        return false;
    bool is_readable = code_word(code, *handle, &function);
    if (!code_holds(code, pc))
        return is_readable && function == pc;
    struct instruction instruction;
    return code_instruction_at(code, pc, &instruction) &&
           (instruction.operation == OP_CALL || instruction.operation == OP_JUMP) &&
           !instruction_destination(&instruction) && !code_holds(code, function);
}

// The frames that were at work on the resumption. They end at the first of the user's own.
struct resumption {
    enum duty duty;
    const struct trace_frame *resumer; // the frame after them
    struct address_vector handles;
    const struct coroutine *refused; // if the refusal comes from the coroutine's own function
};

static void read_resumption(struct examination *examination, const struct crash *crash,
                            const struct trace_frame *frame, struct resumption *out)
{
    out->resumer = frame;
    for (; frame < crash->end && frame->native; frame++) {
        if (frame->coroutine &&
            (out->duty != DUTY_REFUSES || out->refused || frame != out->resumer))
            break;
        if (frame->coroutine) {
            out->refused = frame->coroutine;
            out->resumer = frame + 1;
            continue;
        }
        enum duty duty = models_duty(&examination->inspection->models, frame->native, NULL);
        if (duty == DUTY_RESUMES || duty == DUTY_REFUSES) {
            out->duty = out->duty == DUTY_REFUSES ? DUTY_REFUSES : duty;
            out->resumer = frame + 1;
            add_pointer_arguments(examination, frame, &out->handles);
        } else if (frame->function && !frame->library) {
            break;
        }
    }
}

static const char *name_victim(struct examination *examination, const struct victim *victim)
{
    struct arena *arena = examination->arena;
    const struct remains *remains = &victim->remains;
    switch (victim->state) {
    case VICTIM_NULL:
        return "a null handle";
    case VICTIM_FINISHED:
        return arena_format(arena, "%s 0x%" PRIx64 ", which had finished",
                            short_name(examination, victim->finished.point->type->function),
                            remains->address);
    case VICTIM_DESTROYED:
        return arena_format(arena, "%s at 0x%" PRIx64 ", which had been destroyed",
                            name_remains(examination, remains), remains->address);
    default:
        return remains->address
                   ? arena_format(arena, "0x%" PRIx64 ", where no coroutine is any more",
                                  remains->address)
                   : "a coroutine that had finished, or been destroyed";
    }
}

static void report(struct examination *examination, const struct crash *crash,
                   const struct trace_frame *resumer, const struct victim *victim, bool is_proven)
{
    const struct thread *thread = crash->trace->thread;
    resumer = users_frame_from(crash->trace, resumer);
    struct finding *finding = count_doubtful_case(
        examination, FINDING_BAD_RESUME, (uint64_t)thread->id,
        is_proven ? NULL
                  : "see whether that call resumes a handle; any object that starts with a "
                    "function pointer crashes in this way once it is freed");
    finding->message =
        arena_format(examination->arena, "%s resumed %s", name_frame(examination, resumer),
                     name_victim(examination, victim));
    if (victim->remains.address)
        vector_push(&finding->coroutines, victim->remains.address);
    if (victim->state == VICTIM_FINISHED)
        cite_coroutine(
            examination, finding,
            arena_copy(examination->arena, &victim->finished, 1, sizeof(victim->finished)),
            "has run to its end, so its handle was kept too long or queued twice");
    if (victim->state == VICTIM_DESTROYED)
        cite_remains(examination, finding, &victim->remains,
                     victim->remains.point
                         ? "last suspended here; it was destroyed while its handle was still "
                           "queued, or the handle was queued twice"
                         : "its handle was kept after its end, or queued twice");
    cite_frame(finding, thread, resumer, "resumed it");
}

// A destroyed frame whose header is whole runs again, until it trips over what its end released.
static bool check_revived(struct examination *examination, const struct crash *crash)
{
    struct inspection *inspection = examination->inspection;
    const struct trace_frame *frame = crash->frame;
    while (frame < crash->end && !frame->coroutine)
        frame++;
    if (frame == crash->end || !frame->native || !frame->coroutine->address)
        return false;
    const struct trace_frame *caller = frame + 1;
    while (caller < crash->end && !caller->native)
        caller++;
    bool is_resumed = caller < crash->end && !caller->coroutine &&
                      models_duty(&inspection->models, caller->native, NULL) == DUTY_RESUMES;
    // An abort in a sound frame is common, and must not wait for the allocator's records.
    if (!is_resumed ||
        (models_duty(&inspection->models, frame->native, frame->coroutine) != DUTY_DESTROYS &&
         (!crash->is_fault ||
          heap_block_at(inspection->heap, coroutine_start(frame->coroutine)).status != HEAP_FREE)))
        return false;
    struct victim victim = {VICTIM_DESTROYED};
    if (!models_remains(&inspection->models, frame->coroutine->address, &victim.remains))
        victim.remains = (struct remains){
            frame->coroutine->address, 1, {frame->coroutine->point->type}, .is_certain = true};
    report(examination, crash, caller + 1, &victim, true);
    return true;
}

bool check_crashed_resume(struct examination *examination, const struct crash *crash)
{
    uint64_t handle;
    bool is_call = called_through_argument(examination, crash, &handle);
    // The frame that is making a symmetric transfer has nothing to say of the next.
    bool is_transfer = is_call && (crash->frame->coroutine || !crash->frame->function);
    struct resumption resumption = {DUTY_NONE};
    read_resumption(examination, crash, crash->frame + is_transfer, &resumption);
    struct victim victim = {VICTIM_ALIVE};
    if (is_call)
        victim = identify(examination, handle);
    for (size_t i = 0; !is_call && i < resumption.handles.count; i++) {
        struct victim candidate = identify(examination, resumption.handles.items[i]);
        if (candidate.state > VICTIM_NULL && victim.state == VICTIM_ALIVE)
            victim = candidate;
    }
    vector_deinit(&resumption.handles);
    if (resumption.refused && resumption.refused->address)
        victim =
            (struct victim){VICTIM_FINISHED, *resumption.refused, {resumption.refused->address}};
    if (victim.state == VICTIM_ALIVE && resumption.duty == DUTY_REFUSES)
        victim.state = VICTIM_UNKNOWN;
    if (victim.state == VICTIM_ALIVE)
        return check_revived(examination, crash);
    bool is_proven = resumption.duty != DUTY_NONE || victim.state == VICTIM_FINISHED ||
                     victim.remains.is_certain;
    if (!is_proven && victim.remains.type_count == 0)
        return false;
    report(examination, crash, resumption.resumer, &victim, is_proven);
    return true;
}

// While a thread works through an array or a list, it may still hold what has been resumed.
static void report_queued(void *context, const struct queued_handle *entry)
{
    struct examination *examination = context;
    struct victim victim = {VICTIM_DESTROYED};
    bool is_free = heap_block_at(examination->inspection->heap, entry->handle).status == HEAP_FREE;
    bool is_still = is_at_rest(examination);
    if (!is_still && entry->is_in_array)
        return;
    uint64_t shape = hash_string(entry->queue);
    if ((!is_free || !map_find(&examination->stale_queues, shape)) &&
        map_insert(&examination->stale_queues, shape)->number++ < IDENTIFIED_LIMIT)
        models_remains(&examination->inspection->models, entry->handle, &victim.remains);
    victim.remains.address = entry->handle;
    if (!is_free && !victim.remains.is_certain)
        return;
    struct finding *finding = count_doubtful_case(
        examination, FINDING_BAD_RESUME, shape,
        entry->has_companion
            ? "see whether the entry is marked as cancelled, so that it will be skipped"
        : !is_still ? "see whether a thread has just resumed it, and is about to remove it"
                    : NULL);
    vector_push(&finding->coroutines, entry->handle);
    if (finding->count > 1)
        return;
    finding->message = arena_format(examination->arena, "`%s` still holds the handle of %s",
                                    entry->queue, name_victim(examination, &victim));
    cite_remains(examination, finding, &victim.remains,
                 "to resume it will crash: take it out of the queue before destroying it");
}

void check_queued_handles(struct examination *examination)
{
    vector_each (finding, &examination->diagnosis->findings)
        if ((*finding)->kind == FINDING_BAD_RESUME)
            return;
    if (!visit_dead_queued_handles(examination->inspection, report_queued, examination))
        diagnosis_add_caveat(examination->diagnosis, FINDING_BAD_RESUME,
                             "the queues are too long to be read to their ends");
}
