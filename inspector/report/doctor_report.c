#include "report/doctor_report.h"

#include <inttypes.h>

#include "report/site_report.h"
#include "report/source_line.h"

enum {
    SHOWN_CAVEAT_LIMIT = 10, // for one check
    KIND_WIDTH = 10,
};

// "thread 12 in main", or "fetch [destroyed] 0x5610", and then the place.
static void print_subject(struct output *output, const struct evidence *step)
{
    if (step->thread)
        output_format(output, "thread %d%s", step->thread, step->function ? " in " : "");
    if (step->function || step->destroyed)
        print_function(output, step->function);
    if (step->destroyed) {
        output_styled(output, STYLE_LABEL, " [destroyed] ");
        output_address(output, step->destroyed);
    }
    SCOPED(text_deinit) struct text place = {0};
    format_place(step->place, &place);
    output_spaces(output, place.length > 0);
    output_styled(output, STYLE_FILE, text_string(&place));
    output_string(output, step->is_line_inferred ? " (line inferred)" : "");
}

static void print_step(struct output *output, struct inspection *inspection,
                       const struct evidence *step)
{
    output_spaces(output, 4);
    if (step->coroutine)
        print_coroutine(output, inspection, step->coroutine);
    else
        print_subject(output, step);
    if (step->coroutine && step->thread)
        output_format(output, ", on thread %d", step->thread);
    if (step->remark && (step->coroutine || step->thread || step->function || step->destroyed))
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
    if (finding->to_settle) {
        output_string(output, "    To settle it: ");
        output_styled(output, STYLE_PLAIN, finding->to_settle);
        output_string(output, "\n");
    }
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

bool diagnosis_is_partial(const struct diagnosis *diagnosis)
{
    return diagnosis->blind_spot || memchr(diagnosis->was_skipped, true, FINDING_KIND_COUNT);
}

static void format_skipped(const struct diagnosis *diagnosis, struct text *out)
{
    const char *separator = "";
    if (diagnosis->blind_spot) {
        text_format(out, "could not look for every coroutine (%s)", diagnosis->blind_spot);
        separator = ", and ";
    }
    if (!memchr(diagnosis->was_skipped, false, FINDING_KIND_COUNT)) {
        text_format(out, "%sno check could run", separator);
        return;
    }
    bool is_first = true;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (!diagnosis->was_skipped[kind])
            continue;
        text_format(out, "%s%s`%s`", is_first ? separator : ", ",
                    is_first ? "could not check for " : "", finding_kind_name(kind));
        is_first = false;
    }
}

void format_diagnosis_summary(const struct diagnosis *diagnosis, struct text *out)
{
    size_t count = diagnosis->findings.count, suspects = diagnosis->suspects.count;
    bool is_partial = diagnosis_is_partial(diagnosis);
    if (is_partial) {
        text_append(out, "Incomplete: ");
        format_skipped(diagnosis, out);
        text_append(out, ". Otherwise, ");
    }
    if (count == 0)
        text_append(out, is_partial ? "nothing was found" : "No findings");
    else
        text_format(out, "%zu finding%s", count, plural(count));
    text_format(out, " among %" PRIu32 " coroutine%s and %zu thread%s", diagnosis->coroutine_count,
                plural(diagnosis->coroutine_count), diagnosis->thread_count,
                plural(diagnosis->thread_count));
    if (suspects > 0)
        text_format(out, ", %s %zu suspect%s", count ? "and" : "but", suspects, plural(suspects));
    text_append(out, ".");
    if (count > SHOWN_FINDING_LIMIT || suspects > SHOWN_FINDING_LIMIT)
        text_format(out, " The first %d are shown; --json lists all.", SHOWN_FINDING_LIMIT);
}

static void print_findings(struct output *output, struct inspection *inspection,
                           const struct finding_vector *findings)
{
    for (size_t i = 0; i < min_u64(findings->count, SHOWN_FINDING_LIMIT); i++) {
        const struct finding *finding = findings->items[i];
        output_string(output, finding->to_settle ? "suspect, " : "");
        output_styled(output, finding->to_settle ? STYLE_LABEL : STYLE_ALERT,
                      finding_kind_name(finding->kind));
        output_string(output, ": ");
        output_styled(output, STYLE_HEADING, finding->message);
        output_string(output, "\n");
        print_evidence(output, inspection, finding);
        output_string(output, "\n");
    }
}

void print_diagnosis(struct output *output, struct inspection *inspection,
                     const struct diagnosis *diagnosis)
{
    SCOPED(text_deinit) struct text summary = {0};
    format_diagnosis_summary(diagnosis, &summary);
    // The first line is the worst finding, unless there is none or the answer has a gap.
    bool leads = diagnosis->findings.count == 0 || diagnosis_is_partial(diagnosis);
    if (leads) {
        output_styled(output, STYLE_PLAIN, summary.chars);
        output_string(output, "\n\n");
    }
    print_findings(output, inspection, &diagnosis->findings);
    print_findings(output, inspection, &diagnosis->suspects);
    if (!leads) {
        output_styled(output, STYLE_PLAIN, summary.chars);
        output_string(output, diagnosis->caveats.count > 0 ? "\n\n" : "\n");
    }
    if (leads || diagnosis->caveats.count > 0)
        print_checks(output, diagnosis);
}

static void json_put_step(struct json *json, struct inspection *inspection,
                          const struct evidence *step)
{
    SCOPED(text_deinit) struct text source = {0};
    json_begin_object(json, NULL);
    json_put_address(json, "address", step->coroutine ? step->coroutine->address : step->destroyed);
    json_put_known(json, "thread", (uint64_t)step->thread);
    json_put_string(json, "function", step->function);
    if (step->coroutine)
        json_put_state(json, step->coroutine);
    if (step->destroyed) {
        json_put_bool(json, "destroyed", true);
        json_begin_array(json, "inferred");
        if (step->is_line_inferred)
            json_put_string(json, NULL, "line");
        json_end_array(json);
    }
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

static void json_put_findings(struct json *json, const char *key, struct inspection *inspection,
                              const struct finding_vector *findings)
{
    json_begin_array(json, key);
    vector_each (item, findings) {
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
        if (finding->to_settle)
            json_put_string(json, "to_settle", finding->to_settle);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_put_diagnosis(struct json *json, struct inspection *inspection,
                        const struct diagnosis *diagnosis)
{
    SCOPED(text_deinit) struct text summary = {0};
    format_diagnosis_summary(diagnosis, &summary);
    json_put_string(json, "summary", summary.chars);
    json_put_bool(json, "complete", !diagnosis_is_partial(diagnosis));
    json_put_findings(json, "findings", inspection, &diagnosis->findings);
    json_put_findings(json, "suspects", inspection, &diagnosis->suspects);
    json_put_checks(json, diagnosis);
}
