#include "command/filter.h"

#include <fnmatch.h>

#include "command/options.h"

enum {
    UNDECIDED,
    PASSES,
    FAILS,
};

static struct error *read_states(const char *list, unsigned *states)
{
    *states = list ? 0 : ~0U;
    while (list) {
        size_t length = strcspn(list, ",");
        unsigned state = COROUTINE_UNSTARTED;
        while (state <= COROUTINE_FINISHED && (strlen(coroutine_state_name(state)) != length ||
                                               !starts_with(list, coroutine_state_name(state))))
            state++;
        if (state > COROUTINE_FINISHED)
            return error_new("'%.*s' is no state; use unstarted, suspended, running or finished",
                             (int)length, list);
        *states |= 1U << state;
        list = list[length] ? list + length + 1 : NULL;
    }
    return NULL;
}

struct error *filter_init(struct filter *filter, struct call *call)
{
    *filter = (struct filter){
        .inspection = call->inspection,
        .function = call_option(call, "function"),
        .label = call_option(call, "label"),
        .file = call_option(call, "file"),
    };
    const char *colon = filter->file ? strrchr(filter->file, ':') : NULL;
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        TRY(parse_id("file FILE:LINE", colon + 1, &filter->line));
        filter->file = arena_substring(&call->arena, filter->file, (size_t)(colon - filter->file));
    }
    return read_states(call_option(call, "state"), &filter->states);
}

void filter_deinit(struct filter *filter)
{
    map_deinit(&filter->verdicts);
}

static bool matches_glob(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

bool filter_passes_function(const struct filter *filter, const char *function)
{
    return !filter->function || (function && (strstr(function, filter->function) ||
                                              matches_glob(filter->function, function)));
}

static bool passes_label(const struct filter *filter, const struct coroutine *coroutine)
{
    if (!filter->label)
        return true;
    const char *label = point_located(coroutine->point)->label;
    return label && coroutine->state != COROUTINE_RUNNING &&
           (strcmp(filter->label, label) == 0 || matches_glob(filter->label, label));
}

static bool passes_place(const struct filter *filter, const struct coroutine *coroutine)
{
    if (!filter->file)
        return true;
    struct source_place place = inspection_place(filter->inspection, coroutine);
    return place.file && (!filter->line || filter->line == place.line) &&
           (strstr(place.file, filter->file) || matches_glob(filter->file, place.file) ||
            matches_glob(filter->file, path_name(place.file)));
}

static bool passes_names(const struct filter *filter, const struct coroutine *coroutine)
{
    return filter_passes_function(filter, coroutine->point->type->function) &&
           passes_label(filter, coroutine) && passes_place(filter, coroutine);
}

bool filter_passes(struct filter *filter, const struct coroutine *coroutine)
{
    if (!(filter->states >> coroutine->state & 1))
        return false;
    if (coroutine->state == COROUTINE_RUNNING)
        return passes_names(filter, coroutine);
    struct map_entry *verdict = map_insert(&filter->verdicts, (uintptr_t)coroutine->point);
    if (verdict->number == UNDECIDED)
        verdict->number = passes_names(filter, coroutine) ? PASSES : FAILS;
    return verdict->number == PASSES;
}
