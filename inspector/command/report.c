#include "analysis/doctor/doctor.h"
#include "command/library_option.h"
#include "report/doctor_report.h"
#include "report/page.h"
#include "report/saved_file.h"

// These keep the page within about a megabyte, however many coroutines there are.
static const struct profile_limits limits = {
    .stacks = 2000, .outer_frames = 12, .inner_frames = 36};

static void confirm(struct call *call, const char *path, const struct diagnosis *diagnosis)
{
    size_t findings = diagnosis->findings.count;
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_string(&json, "output", path);
        json_put_number(&json, "coroutine_count", diagnosis->coroutine_count);
        json_put_number(&json, "finding_count", (int64_t)findings);
        json_end_answer(&json);
        return;
    }
    output_string(call->output, "Wrote ");
    output_styled(call->output, STYLE_FILE, path);
    SCOPED(text_deinit) struct text summary = {0};
    format_diagnosis_summary(diagnosis, &summary);
    const struct thread_vector *threads = &call->inspection->target->threads;
    output_string(call->output,
                  threads->count > 0 && threads->items->signal ? ", with the crash. " : ". ");
    output_styled(call->output, STYLE_PLAIN, summary.chars);
    output_string(call->output, "\n");
}

static struct error *run(struct call *call)
{
    const char *path = call_option(call, "output");
    if (!path)
        return error_new("report writes a page to a file; give -o FILE.html");
    bool to_output = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    if (to_output && call->json)
        return error_new("the page and --json would share standard output; give -o FILE.html");
    if (!to_output)
        TRY(check_can_save(path, call->inspection->target));

    bool with_values = call_option(call, "full") != NULL;
    SCOPED(diagnosis_deinit) struct diagnosis diagnosis;
    TRY(diagnose(call->inspection, call->rule_files, with_values, &diagnosis));
    SCOPED(profile_deinit) struct profile profile = {0};
    profile_add_sample(&profile, call->inspection, &limits);
    bool with_library_frames = call_option(call, "library-frames") != NULL;
    if (!with_library_frames)
        profile_fold_libraries(&profile);
    profile_sort(&profile);
    struct output html = {.is_held = true};
    print_page(to_output ? call->output : &html,
               &(struct page){call->inspection, &diagnosis, &profile, with_values,
                              with_library_frames, call->rule_files});
    call_release_target(call);
    if (to_output || call->inspection->target->is_rehearsing) {
        text_deinit(&html.buffer);
        return NULL;
    }

    struct error *error = save_file(path, &html.buffer, with_values);
    text_deinit(&html.buffer);
    if (!error)
        confirm(call, path, &diagnosis);
    return error;
}

const struct verb report_verb = {
    .name = "report",
    .summary = "write one HTML page to attach to an incident",
    .details = "The page holds the findings, the crash, a flame graph of the chains and their\n"
               "groups, with source lines. Cores hold secrets, so it has no value from memory,\n"
               "not even a task's name, unless --full is given.",
    .examples = "coro report -c core -o incident.html\n"
                "coro report -p 4211 -o incident.html --full",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "FILE", "the page to write; - for standard output"},
            {"full", 0, NULL, "add variables, task names and exception messages"},
            LIBRARY_FRAMES_OPTION,
            {0},
        },
    .run = run,
};
