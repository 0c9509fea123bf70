// Is a thread dying of an exception that left a coroutine, and which frames did it come through?
#include "analysis/doctor/crash.h"

enum {
    NAMED_FRAME_LIMIT = 6
};

static void describe_frames(struct examination *examination, struct finding *finding,
                            const struct exception_path *path, struct text *out)
{
    size_t count = path->frames.count;
    for (size_t i = 0; i < count; i++) {
        const struct remains *frame = &path->frames.items[i];
        bool is_last = i + 1 == count;
        struct coroutine finished;
        const char *remark = !is_last       ? "rethrew it"
                             : frame->point ? NULL
                                            : "is the innermost frame that is left of its path";
        struct frame_finder *finder = &examination->inspection->finder;
        cite_remains(examination, finding, frame, remark);
        if (finder->at(finder, frame->address, &finished)) {
            vector_last(&finding->evidence)->destroyed = 0;
            vector_last(&finding->evidence)->coroutine =
                arena_copy(examination->arena, &finished, 1, sizeof(finished));
        }
        if (i >= NAMED_FRAME_LIMIT && !is_last)
            continue;
        text_append(out, i == 0                  ? "; it came from "
                         : i > NAMED_FRAME_LIMIT ? ", ..., from "
                                                 : ", from ");
        text_append(out, name_at(examination, name_remains(examination, frame),
                                 vector_last(&finding->evidence)->place,
                                 vector_last(&finding->evidence)->is_line_inferred));
    }
}

// For one that cannot be traced to a coroutine.
static void mention_exception(struct examination *examination, const struct crash *crash)
{
    const struct thread *thread = crash->trace->thread;
    SCOPED(text_deinit) struct text exception = {0};
    if (!models_exception(&examination->inspection->models, thread, &exception))
        return;
    struct finding *finding =
        count_doubtful_case(examination, FINDING_EXCEPTION, (uint64_t)thread->id,
                            "no frame shows that it came out of a coroutine; `catch throw` in GDB "
                            "stops where it is thrown");
    finding->message =
        arena_format(examination->arena, "%s ended the program",
                     examination->with_values ? text_string(&exception) : "an exception");
    cite_frame(finding, thread, users_frame_from(crash->trace, crash->frame), "was at work");
}

bool check_exception(struct examination *examination, const struct crash *crash)
{
    struct inspection *inspection = examination->inspection;
    const struct trace_frame *frame = crash->frame;
    while (frame < crash->end && !frame->coroutine)
        frame++;
    if (frame == crash->end || !frame->native)
        frame = users_frame_from(crash->trace, crash->frame);
    struct exception_path path = {0};
    if (crash->is_fault || !frame->native ||
        !models_exception_path(&inspection->models, frame->native, frame->coroutine,
                               examination->snapshot != NULL, &path)) {
        vector_deinit(&path.frames);
        if (examination->snapshot && !crash->is_fault)
            mention_exception(examination, crash);
        return false;
    }
    const struct thread *thread = crash->trace->thread;
    struct finding *finding = count_case(examination, FINDING_EXCEPTION, (uint64_t)thread->id);
    SCOPED(text_deinit) struct text message = {0};
    // A backtrace has named the exception already.
    if (!examination->snapshot || !examination->with_values ||
        !models_exception(&inspection->models, thread, &message))
        text_append(&message, "an exception");
    bool was_rethrown = path.rethrown_at || path.frames.count > 0;
    if (path.rethrown_at)
        text_format(&message, " was %srethrown by the co_await in %s",
                    path.is_inferred ? "probably " : "", name_frame(examination, frame));
    else if (frame->coroutine)
        text_format(&message, " %s %s", was_rethrown ? "was rethrown in" : "escaped from",
                    short_name(examination, frame->function));
    else
        text_format(&message, " was rethrown in %s", name_frame(examination, frame));
    text_append(&message, ", and nothing caught it");
    cite_frame(finding, thread, frame, was_rethrown ? "rethrew it" : "let it escape");
    if (frame->coroutine && frame->coroutine->address)
        vector_push(&finding->coroutines, frame->coroutine->address);
    describe_frames(examination, finding, &path, &message);
    finding->message = arena_string(examination->arena, message.chars);
    vector_deinit(&path.frames);
    return true;
}
