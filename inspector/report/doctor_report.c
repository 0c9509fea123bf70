#include "report/doctor_report.h"

#include <inttypes.h>

#include "analysis/doctor/source_lines.h"
#include "report/site_report.h"

enum {
    SHOWN_CAVEAT_LIMIT = 10, // for one check
    KIND_WIDTH = 8,
};

static void print_thread_step(struct output *output, const struct evidence *step)
{
    SCOPED(text_deinit) struct text place = {0};
    output_format(output, "thread %d", step->thread);
    if (step->function) {
        output_string(output, " in ");
        print_function(output, step->function);
    }
    format_place(step->place, &place);
    output_spaces(output, place.length > 0);
    output_styled(output, STYLE_FILE, text_string(&place));
}

static void print_step(struct output *output, struct inspection *inspection,
                       const struct evidence *step)
{
    output_spaces(output, 4);
    if (step->coroutine)
        print_coroutine(output, inspection, step->coroutine);
    else if (step->thread)
        print_thread_step(output, step);
    if (step->remark && (step->coroutine || step->thread))
        output_string(output, ": ");
    output_styled(output, STYLE_PLAIN, step->remark ? step->remark : "");
    output_string(output, "\n");

    SCOPED(text_deinit) struct text source = {0};
    text_format(&source, "%10d | ", step->place.line);
    if (source_line(inspection->debuginfo, step->place, &source)) {
        output_styled(output, STYLE_FAINT, source.chars);
        output_string(output, "\n");
    }
}

void print_evidence(struct output *output, struct inspection *inspection,
                    const struct finding *finding)
{
    vector_each (step, &finding->evidence)
        print_step(output, inspection, step);
    if (finding->count > 1)
        output_format(output, "    and %" PRIu64 " more like it\n", finding->count - 1);
}

static void print_check_line(struct output *output, const char *name, const char *prefix,
                             const char *text)
{
    output_spaces(output, 2);
    output_column(output, STYLE_PLAIN, name, KIND_WIDTH);
    output_string(output, prefix);
    output_styled(output, STYLE_PLAIN, text);
    output_string(output, "\n");
}

static void print_caveats(struct output *output, const struct diagnosis *diagnosis,
                          enum finding_kind kind)
{
    bool was_skipped = diagnosis->was_skipped[kind];
    size_t count = 0;
    vector_each (caveat, &diagnosis->caveats)
        if (caveat->kind == kind && count++ < SHOWN_CAVEAT_LIMIT)
            print_check_line(output, was_skipped ? finding_kind_name(kind) : "",
                             was_skipped ? "not checked: " : "here, ", caveat->text);
    if (count > SHOWN_CAVEAT_LIMIT)
        print_check_line(output, "", "", "and more; --json lists all");
}

void print_checks(struct output *output, const struct diagnosis *diagnosis)
{
    output_styled(output, STYLE_HEADING, "What was checked, and what was not");
    output_string(output, "\n");
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (!diagnosis->was_skipped[kind]) {
            print_check_line(output, finding_kind_name(kind), "", finding_kind_scope(kind));
            print_check_line(output, "", "but ", finding_kind_limits(kind));
        }
        print_caveats(output, diagnosis, kind);
    }
}

void print_diagnosis(struct output *output, struct inspection *inspection,
                     const struct diagnosis *diagnosis)
{
    size_t count = diagnosis->findings.count;
    for (size_t i = 0; i < min_u64(count, SHOWN_FINDING_LIMIT); i++) {
        const struct finding *finding = diagnosis->findings.items[i];
        output_styled(output, STYLE_ALERT, finding_kind_name(finding->kind));
        output_string(output, ": ");
        output_styled(output, STYLE_HEADING, finding->message);
        output_string(output, "\n");
        print_evidence(output, inspection, finding);
        output_string(output, "\n");
    }
    if (count == 0)
        output_string(output, "No findings");
    else
        output_format(output, "%zu finding%s", count, plural(count));
    output_format(output, " among %" PRIu32 " coroutine%s and %zu thread%s.",
                  diagnosis->coroutine_count, plural(diagnosis->coroutine_count),
                  diagnosis->thread_count, plural(diagnosis->thread_count));
    if (count > SHOWN_FINDING_LIMIT)
        output_format(output, " The first %d are shown; --json lists all.", SHOWN_FINDING_LIMIT);
    output_string(output, "\n");
    if (count == 0 || diagnosis->caveats.count > 0) {
        output_string(output, "\n");
        print_checks(output, diagnosis);
    }
}

static void json_put_step(struct json *json, struct inspection *inspection,
                          const struct evidence *step)
{
    SCOPED(text_deinit) struct text source = {0};
    json_begin_object(json, NULL);
    json_put_address(json, "address", step->coroutine ? step->coroutine->address : 0);
    json_put_known(json, "thread", (uint64_t)step->thread);
    json_put_string(json, "function", step->function);
    if (step->coroutine)
        json_put_state(json, step->coroutine);
    json_put_place(json, step->place);
    json_put_string(json, "source",
                    source_line(inspection->debuginfo, step->place, &source) ? source.chars : NULL);
    json_put_string(json, "remark", step->remark);
    json_end_object(json);
}

static void json_put_checks(struct json *json, const struct diagnosis *diagnosis)
{
    json_begin_array(json, "checks");
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        json_begin_object(json, NULL);
        json_put_string(json, "kind", finding_kind_name(kind));
        json_put_bool(json, "checked", !diagnosis->was_skipped[kind]);
        json_put_string(json, "looks_for", finding_kind_scope(kind));
        json_put_string(json, "limits", finding_kind_limits(kind));
        json_begin_array(json, "caveats");
        vector_each (caveat, &diagnosis->caveats)
            if (caveat->kind == kind)
                json_put_string(json, NULL, caveat->text);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_put_diagnosis(struct json *json, struct inspection *inspection,
                        const struct diagnosis *diagnosis)
{
    json_begin_array(json, "findings");
    vector_each (item, &diagnosis->findings) {
        const struct finding *finding = *item;
        json_begin_object(json, NULL);
        json_put_string(json, "kind", finding_kind_name(finding->kind));
        json_put_string(json, "message", finding->message);
        json_put_number(json, "count", (int64_t)finding->count);
        json_put_addresses(json, "coroutines", finding->coroutines.items,
                           finding->coroutines.count);
        json_begin_array(json, "evidence");
        vector_each (step, &finding->evidence)
            json_put_step(json, inspection, step);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_checks(json, diagnosis);
}
