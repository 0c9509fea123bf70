#include "model/cxx/points/lines.h"

#include "model/cxx/points/alignment.h"

enum {
    CLANG_KEEPING_POINTS_APART = 19 // earlier versions merge awaits that leave no code
};

// With no code of its own, a point lies between its neighbours' code.
static struct line_verdict guess_between(struct source_place before, struct source_place after)
{
    const struct reason *reason = REASON(
        UNCONFIRMED,
        "the await left no code of its own, so this is a guess from the code before and after it");
    if (before.line && after.line > before.line + 1)
        return (struct line_verdict){{before.file, before.line + 1}, reason, after.line - 1};
    if (before.line)
        return (struct line_verdict){before, reason, before.line + 1};
    return after.line ? (struct line_verdict){after, reason, after.line - 1}
                      : (struct line_verdict){0};
}

static struct line_verdict decide_from_binary(const struct evidence *evidence,
                                              const struct cxx_compiler *compiler)
{
    struct source_place inside = evidence->operand.line ? evidence->operand : evidence->hint;
    struct source_place statement = evidence->statement, before = evidence->before;
    if (evidence->keyword.line)
        return (struct line_verdict){
            evidence->keyword,
            REASON(RECORD, "the debug info puts the code that suspends with this index there")};
    if (evidence->operand.line && compiler->records_keywords)
        return (struct line_verdict){
            inside, REASON(RECORD, "the debug info puts its call of yield_value there")};
    if (evidence->operand.line && inside.line == statement.line)
        return (struct line_verdict){
            inside, REASON(AGREEMENT, "the debug info puts both the start of its statement and the "
                                      "end of its operand on that line")};
    if (inside.line && statement.line && statement.line < inside.line) {
        // GCC names the operand's end. A call in it is named by its opening parenthesis.
        const struct reason *reason = REASON(
            UNCONFIRMED,
            "its statement spans lines, and the debug info does not say which has the keyword");
        return before.line >= statement.line && before.line < inside.line
                   ? (struct line_verdict){before, reason, inside.line}
                   : (struct line_verdict){inside, reason, statement.line};
    }
    if (inside.line && (evidence->operand.line || !statement.line))
        return (struct line_verdict){
            inside,
            REASON(
                UNCONFIRMED,
                "a call of its awaiter is on that line, but the keyword may be on an earlier one")};
    if (statement.line)
        return (struct line_verdict){
            before.line > statement.line ? before : statement,
            REASON(UNCONFIRMED, "that is the last statement that left a mark on the way to it"),
            statement.line};
    return guess_between(before, evidence->after);
}

static bool may_merge_points(const struct cxx_type *type)
{
    static const char prefix[] = "clang version ";
    const char *producer = scope_function_info(type->function)->producer;
    const char *version = producer ? strstr(producer, prefix) : NULL;
    return version && strtol(version + strlen(prefix), NULL, 10) < CLANG_KEEPING_POINTS_APART;
}

static void settle(struct cxx_point *point, struct line_verdict verdict)
{
    bool is_inferred = verdict.place.line && !reason_is_certain(verdict.reason);
    point->kind = verdict.is_yield ? CXX_POINT_YIELD : CXX_POINT_AWAIT;
    point->line_reason = verdict.reason;
    point->base.place = verdict.place;
    point->base.is_line_inferred = is_inferred;
    point->base.other_line =
        is_inferred && verdict.other_line != verdict.place.line ? verdict.other_line : 0;
}

void lines_decide(const struct body *body, const struct evidence *evidence)
{
    struct cxx_type *type = body->type;
    size_t first = type->points[0].kind == CXX_POINT_INITIAL;
    struct alignment_input input = {evidence + first, type->point_count - first,
                                    .file = type->declared.file,
                                    .keeps_all_points = type->compiler->keeps_all_points};
    SCOPED_FREE struct line_verdict *verdicts = must_allocate(input.count + 1, sizeof(*verdicts));
    bool has_doubt = false;
    for (size_t i = 0; i < input.count; i++) {
        verdicts[i] = decide_from_binary(&input.evidence[i], type->compiler);
        verdicts[i].is_yield = input.evidence[i].is_yield;
        has_doubt |= !reason_is_certain(verdicts[i].reason);
    }
    if (has_doubt && body_keywords(body, &input.keywords)) {
        input.may_merge_points = may_merge_points(type);
        alignment_improve(&input, verdicts);
    }
    vector_deinit(&input.keywords);

    for (size_t i = 0; i < input.count; i++) {
        struct cxx_point *point = &type->points[first + i];
        struct source_place previous = first + i > 0 ? point[-1].base.place : verdicts[i].place;
        if (!verdicts[i].place.line && previous.line)
            verdicts[i] = (struct line_verdict){
                {previous.file, previous.line + 1},
                REASON(UNCONFIRMED, "there is no code around it, so it is taken to follow the "
                                    "suspend point before"),
                previous.line + 2,
                verdicts[i].is_yield};
        settle(point, verdicts[i]);
    }
}

void lines_explain(const struct cxx_point *point, struct explanation *out)
{
    const struct cxx_type *type = cxx_type_of(point->base.type);
    if (!point->base.place.line) {
        explain(out, ABOUT_LINE, NULL, "it has no line: %s",
                !type->function ? "there is no debug info for its function"
                : point->kind == CXX_POINT_UNKNOWN
                    ? "no code was found that stores its index"
                    : "the debug info gives none to the code around its suspend point");
        return;
    }
    explain(out, ABOUT_LINE, point->line_reason, "it rests at line %d", point->base.place.line);
    if (point->base.other_line)
        explain(out, ABOUT_LINE, NULL, "line %d is possible too", point->base.other_line);
    if (point->base.is_line_inferred &&
        !source_of_function(cxx_context(type)->debuginfo, type->function, type->declared.file))
        explain(out, ABOUT_LINE, NULL,
                "%s might settle it, but was not found, or has been edited since the build",
                type->declared.file);
}
