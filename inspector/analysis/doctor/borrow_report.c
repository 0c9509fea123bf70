#include "analysis/doctor/borrow_report.h"

#include <inttypes.h>

static const char *name_borrow(struct examination *examination, const struct borrow *borrow)
{
    static const char *const kinds[] = {
        [BORROW_REFERENCE] = "reference",
        [BORROW_POINTER] = "pointer",
        [BORROW_VIEW] = "view",
    };
    struct arena *arena = examination->arena;
    const char *name = borrow->name ? borrow->name : "??";
    switch (borrow->kind) {
    case BORROW_CLOSURE:
        return "the lambda's closure";
    case BORROW_THIS:
        return "`this`";
    case BORROW_CAPTURE:
        return arena_format(arena, "captured reference `%s`", name);
    case BORROW_INSIDE:
        return arena_format(arena, "%s `%s`", borrow->is_local ? "local" : "argument", name);
    case BORROW_UNNAMED:
        return "an unnamed reference or pointer";
    default:
        return arena_format(arena, borrow->is_local ? "local %s `%s`" : "%s argument `%s`",
                            kinds[borrow->kind], name);
    }
}

static const char *advice_for(const struct borrow *borrow)
{
    if (borrow->kind == BORROW_CLOSURE)
        return "captures live in the lambda object, not in the frame: pass them as arguments";
    if (borrow->is_local || borrow->kind == BORROW_UNNAMED)
        return "the object went away during the suspension: copy it, or look it up again";
    if (borrow->kind == BORROW_VIEW)
        return "the frame holds only the view: pass a string or a container that owns the data";
    return borrow->kind == BORROW_REFERENCE ? "the frame holds only the reference: pass it by value"
                                            : "the object must outlive the coroutine";
}

void cite_use(struct examination *examination, struct finding *finding,
              const struct dry_answer *answer)
{
    const struct source_frame *frames;
    struct debuginfo *debuginfo = examination->inspection->debuginfo;
    size_t count = answer->uses ? debuginfo_frames_at(debuginfo, answer->pc, &frames) : 0;
    if (count == 0 || !frames[count - 1].place.line)
        return;
    const char *callee =
        answer->callee && !same_string(answer->callee, "??")
            ? short_name(examination, debuginfo_source_name(debuginfo, answer->callee))
            : NULL;
    struct evidence evidence = {.function = finding->evidence.items[0].function,
                                .place = frames[count - 1].place,
                                .remark = arena_format(examination->arena, "%s %s%s here",
                                                       finding->to_settle ? "may" : "will",
                                                       callee ? "pass it to " : "use it",
                                                       callee ? callee : "")};
    vector_push(&finding->evidence, evidence);
}

const char *remark_on_borrow(struct examination *examination, const struct borrow *borrow,
                             struct fate fate)
{
    return arena_format(examination->arena, "it points to 0x%" PRIx64 "; %s", fate.dead.start,
                        advice_for(borrow));
}

static bool is_accounted_for(const struct borrows *borrows, const char *name)
{
    for (size_t i = 0; i < borrows->count; i++)
        if (borrows->items[i].is_in_frame && same_string(borrows->items[i].name, name))
            return true;
    return false;
}

const char *guess_borrow_name(struct examination *examination, const struct borrow *borrow,
                              const struct borrows *borrows, const struct dry_answer *answer)
{
    const struct source_frame *frames;
    size_t count =
        borrow->kind == BORROW_UNNAMED && answer->uses
            ? debuginfo_frames_at(examination->inspection->debuginfo, answer->pc, &frames)
            : 0;
    const struct scope_variable *only = NULL;
    for (const struct scope *scope = count ? frames[count - 1].scope : NULL; scope;
         scope = scope->parent) {
        const struct scope_variable *const *variables;
        for (size_t i = scope_variables(scope, &variables); i-- > 0;) {
            const struct scope_variable *variable = variables[i];
            enum type_kind kind = type_unalias(variable->type)->kind;
            if ((kind != TYPE_REFERENCE && kind != TYPE_POINTER) || !variable->name ||
                starts_with(variable->name, "__") || is_accounted_for(borrows, variable->name) ||
                (only && same_string(only->name, variable->name)))
                continue;
            if (only)
                return NULL;
            only = variable;
        }
    }
    return only ? only->name : NULL;
}

const char *describe_dead_borrow(struct examination *examination, const struct borrow *borrow,
                                 const char *guess, const char *coroutine, struct fate fate)
{
    const char *name =
        guess ? arena_format(examination->arena, "a reference or pointer (probably `%s`)", guess)
              : name_borrow(examination, borrow);
    return arena_format(examination->arena, "%s of %s points into %s", name, coroutine,
                        fate.description);
}
