#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "analysis/summary/census.h"
#include "base/progress.h"
#include "base/warning.h"
#include "command/command.h"
#include "command/library_option.h"
#include "report/profile_report.h"
#include "report/saved_file.h"
#include "report/unmoved_report.h"
#include "target/live.h"

enum {
    MILLISECOND = 1000 * 1000,
    SECOND = 1000 * MILLISECOND,
    DEFAULT_SECONDS = 10,
    DEFAULT_RATE = 10,
    LONGEST_SECONDS = 365 * 24 * 3600,
    HIGHEST_RATE = 1000,
    // After a pause the process runs for at least this many times as long.
    DEFAULT_REST = 9,
    REST_AT_GIVEN_RATE = 1,
    WAKING_DIVISOR = 4,
};

static const struct profile_limits limits = {
    .stacks = 100000, .outer_frames = 64, .inner_frames = 192};

struct recording {
    struct call *call;
    struct inspection *inspection;
    double seconds, rate;
    unsigned rest;
    sigset_t stop_signals;
    struct profile profile;
    uint64_t samples, slowed_samples;
    uint64_t elapsed; // nanoseconds
    struct pause_times pauses;
    const char *ending;
    struct unmoved unmoved;
    bool is_last, has_compared;   // the look that is being taken
    struct output unmoved_report; // held; as keys of an object if the answer is JSON
};

struct unit {
    const char *suffix;
    double factor;
};

static struct error *read_amount(const struct call *call, const char *option,
                                 const struct unit *units, double limit, double *out)
{
    const char *text = call_option(call, option);
    if (!text)
        return NULL;
    char *suffix;
    double amount = strtod(text, &suffix);
    while (units->suffix && strcasecmp(suffix, units->suffix) != 0)
        units++;
    *out = amount * units->factor;
    if (*out > 0 && *out <= limit)
        return NULL;
    return error_new(
        "--%s takes a number above 0 and up to %.0f, not '%s'; see `coro record --help`", option,
        limit, text);
}

static struct error *read_options(struct recording *recording)
{
    static const struct unit times[] = {{"", 1},   {"s", 1},    {"ms", 1e-3},
                                        {"m", 60}, {"h", 3600}, {0}};
    static const struct unit rates[] = {{"", 1}, {"Hz", 1}, {0}};
    const struct call *call = recording->call;
    if (call->in_debugger)
        return error_new("record samples a running process, and GDB holds this one; detach, and "
                         "run `coro record -p PID` in a shell");
    if (!call->target_options.pid)
        return error_new("record samples a running process; give -p PID%s",
                         call->target_options.core ? ", or use `coro report` on a core" : "");
    recording->rest = call_option(call, "rate") ? REST_AT_GIVEN_RATE : DEFAULT_REST;
    TRY(read_amount(call, "duration", times, LONGEST_SECONDS, &recording->seconds));
    return read_amount(call, "rate", rates, HIGHEST_RATE, &recording->rate);
}

// The first look and the last also read the chains' values: in the rehearsal, if there is one.
static void compare_values(struct recording *recording)
{
    struct inspection *inspection = recording->inspection;
    struct output *report = &recording->unmoved_report;
    recording->has_compared = true;
    if (recording->samples == 0)
        unmoved_start(&recording->unmoved, inspection);
    if (!recording->is_last)
        return;
    unmoved_check_values(&recording->unmoved, inspection);
    text_truncate(&report->buffer, 0);
    if (recording->call->json)
        json_put_unmoved(&(struct json){report, .needs_comma = true}, inspection,
                         &recording->unmoved);
    else
        print_unmoved(report, inspection, &recording->unmoved);
}

static void rehearse(void *context)
{
    struct recording *recording = context;
    // Fibers are unwound in the pause.
    struct profile profile = {0};
    if (has_stackful(inspection_snapshot(recording->inspection)))
        profile_add_sample(&profile, recording->inspection, &limits);
    profile_deinit(&profile);
    compare_values(recording);
}

static struct error *take_sample(struct recording *recording)
{
    struct inspection *inspection = recording->inspection;
    recording->has_compared = false;
    inspection_rehearse(inspection, recording->call->rule_files, true, rehearse, recording);
    TRY(inspection_pause(inspection, recording->call->rule_files));
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    bool must_stay_paused = has_stackful(snapshot);
    if (must_stay_paused)
        profile_add_sample(&recording->profile, inspection, &limits);
    if (!recording->has_compared)
        compare_values(recording);
    inspection_resume(inspection);
    if (!must_stay_paused)
        profile_add_sample(&recording->profile, inspection, &limits);
    unmoved_check_places(&recording->unmoved, snapshot);
    recording->samples++;
    recording->pauses = target_pause_times(inspection->target);
    return NULL;
}

// False if the user asked to stop. The signals are blocked, so one never cuts a sample short.
static bool sleep_until(struct recording *recording, uint64_t start, uint64_t time)
{
    uint64_t now = monotonic_nanoseconds();
    do {
        uint64_t nap = min_u64(time - min_u64(now, time), SECOND / 4);
        if (sigtimedwait(&recording->stop_signals, NULL, &(struct timespec){0, (long)nap}) > 0)
            return false;
        now = monotonic_nanoseconds();
        progress_update("recording (Ctrl-C ends it early)", now - start,
                        (uint64_t)(recording->seconds * SECOND));
    } while (now < time);
    return true;
}

static struct error *take_samples(struct recording *recording)
{
    uint64_t start = monotonic_nanoseconds(), end = start + (uint64_t)(recording->seconds * SECOND);
    uint64_t interval = (uint64_t)ceil(fmin(1 / recording->rate, LONGEST_SECONDS) * SECOND);
    for (uint64_t due = start; due < end && !recording->ending;) {
        uint64_t begun = monotonic_nanoseconds(), paused_before = recording->pauses.total;
        struct error *error = take_sample(recording);
        if (error && recording->samples == 0)
            return error;
        if (error) {
            warning_add("recording ended early: %s", error->message);
            error_free(error);
            recording->ending = "target";
            break;
        }
        uint64_t pause = recording->pauses.total - paused_before;
        // The process also loses the time that its threads take to wake, so it rests a little more.
        uint64_t rested = max_u64(begun + (recording->rest + 1) * (pause + pause / WAKING_DIVISOR),
                                  monotonic_nanoseconds());
        recording->slowed_samples += rested > due + interval;
        due = max_u64(due + interval, rested);
        if (!sleep_until(recording, start, max_u64(min_u64(due, end), rested)))
            recording->ending = "signal";
    }
    recording->is_last = true;
    if (!same_string(recording->ending, "target"))
        error_free(take_sample(recording)); // if it has just ended, there is only that to leave out
    // The last look counts towards the share too, and the rests so far may not cover it.
    if (!recording->ending)
        sleep_until(recording, start, start + (recording->rest + 1) * recording->pauses.total);
    recording->elapsed = monotonic_nanoseconds() - start;
    if (recording->slowed_samples * 2 > recording->samples)
        warning_add("samples were taken less often than %g a second, so that the process was "
                    "paused for at most %u%% of the time%s",
                    recording->rate, 100 / (recording->rest + 1),
                    recording->rest == DEFAULT_REST ? "; --rate allows up to 50%" : "");
    return NULL;
}

static void print_pauses(const struct recording *recording)
{
    SCOPED_FREE char *summary = must_format(
        "%" PRIu64 " sample%s in %.1f s; the process was paused for %.1f ms in all (%.1f%%), and "
        "for %.1f ms at most",
        recording->samples, plural(recording->samples), (double)recording->elapsed / SECOND,
        (double)recording->pauses.total / MILLISECOND,
        100.0 * (double)recording->pauses.total / (double)recording->elapsed,
        (double)recording->pauses.longest / MILLISECOND);
    struct output messages = output_to_descriptor(STDERR_FILENO);
    print_message(&messages, "coro: ", summary);
    if (!recording->call->json)
        output_string(&messages, text_string(&recording->unmoved_report.buffer));
    output_deinit(&messages);
}

static void print_json(const struct recording *recording, bool with_stacks)
{
    struct json json = json_begin_answer(recording->call->output);
    json_put_number(&json, "samples", (int64_t)recording->samples);
    json_put_number(&json, "elapsed_ns", (int64_t)recording->elapsed);
    json_put_number(&json, "paused_ns", (int64_t)recording->pauses.total);
    json_put_number(&json, "longest_pause_ns", (int64_t)recording->pauses.longest);
    json_put_string(&json, "ended_by", recording->ending ? recording->ending : "duration");
    if (with_stacks)
        json_put_profile(&json, &recording->profile);
    output_string(json.output, text_string(&recording->unmoved_report.buffer));
    json_end_answer(&json);
}

static struct error *record(struct recording *recording)
{
    struct call *call = recording->call;
    const char *path = call_option(call, "output");
    path = same_string(path, "-") ? NULL : path;
    if (path)
        TRY(check_can_save(path, recording->inspection->target));
    TRY(take_samples(recording));
    if (!call_option(call, "library-frames") && (path || !call->json))
        profile_fold_libraries(&recording->profile);
    profile_sort(&recording->profile);
    if (recording->profile.chain_count == 0)
        warning_add("no coroutine was suspended or running in any sample");
    if (path) {
        struct output folded = {.is_held = true};
        print_folded(&folded, &recording->profile);
        struct error *error = save_file(path, &folded.buffer, false);
        text_deinit(&folded.buffer);
        TRY(error);
    }
    if (call->json)
        print_json(recording, !path);
    else if (!path)
        print_folded(call->output, &recording->profile);
    output_flush(call->output);
    print_pauses(recording);
    return NULL;
}

static struct error *run(struct call *call)
{
    struct recording recording = {call, .seconds = DEFAULT_SECONDS, .rate = DEFAULT_RATE,
                                  .unmoved_report.is_held = true};
    TRY(read_options(&recording));
    // They stay blocked: Ctrl-C comes twice, from the terminal and from the supervisor.
    sigemptyset(&recording.stop_signals);
    sigaddset(&recording.stop_signals, SIGINT);
    sigaddset(&recording.stop_signals, SIGTERM);
    sigaddset(&recording.stop_signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &recording.stop_signals, NULL);

    struct target *target;
    TRY(target_open(&call->target_options, &target));
    recording.inspection = inspection_create(target);
    struct error *error = record(&recording);
    inspection_destroy(recording.inspection);
    profile_deinit(&recording.profile);
    vector_deinit(&recording.unmoved);
    text_deinit(&recording.unmoved_report.buffer);
    return error;
}

const struct verb record_verb = {
    .name = "record",
    .summary = "sample where a running process's coroutines wait, for a flame graph",
    .details =
        "Writes folded stacks, which flamegraph.pl, inferno and speedscope open, and reports\n"
        "how long the process was paused. Sampling slows down so that it is paused for a\n"
        "tenth of the time at most; with --rate, half. Ctrl-C keeps what was gathered.\n"
        "It ends by listing the chains that never moved.",
    .examples = "coro record -p 4211 -o waits.folded\n"
                "coro record -p 4211 --duration 2m --rate 20 | flamegraph.pl >waits.svg",
    .options =
        (const struct option_spec[]){
            {"duration", 'd', "TIME", "how long: seconds, or 500ms, 2m, 1h; 10 if not given"},
            {"rate", 'r', "HZ", "samples a second; 10 if not given"},
            {"output", 'o', "FILE", "write the stacks there, not to standard output"},
            LIBRARY_FRAMES_OPTION,
            {0},
        },
    .target = VERB_OPENS_TARGETS,
    .run = run,
};
