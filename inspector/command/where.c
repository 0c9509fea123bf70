#include "command/where.h"

#include <inttypes.h>

#include "analysis/memory/probably_dead.h"
#include "base/progress.h"
#include "base/warning.h"
#include "command/options.h"

struct error *where_init(struct where *where, struct call *call)
{
    *where = (struct where){0};
    const char *const *parts = call_option_values(call, "where");
    const char *text = parts[0];
    for (size_t i = 1; text && parts[i]; i++)
        text = arena_format(&call->arena, i == 1 ? "(%s) && (%s)" : "%s && (%s)", text, parts[i]);
    return text ? frame_query_create(call->inspection, "--where", text, &where->query) : NULL;
}

void where_deinit(struct where *where)
{
    if (where->old_marks)
        memcpy(where->snapshot->marks, where->old_marks, where->snapshot->count);
    free(where->old_marks);
    frame_query_destroy(where->query);
}

enum standing {
    UNDECIDED,
    UNDER_MATCH, // it passes, or one that awaits it does
    APART,
};

static void find_those_under_matches(const struct snapshot *snapshot, uint8_t *standings)
{
    for (uint32_t i = 0; i < snapshot->count; i++) {
        uint32_t at = i;
        while (at != NO_COROUTINE && standings[at] == UNDECIDED)
            at = snapshot->parents[at];
        enum standing standing = at == NO_COROUTINE ? APART : standings[at];
        for (uint32_t between = i; between != at; between = snapshot->parents[between])
            standings[between] = standing;
    }
}

static void mark_matches(struct where *where)
{
    const struct snapshot *snapshot = where->snapshot;
    uint8_t *marks = snapshot->marks;
    SCOPED_FREE uint8_t *standings = must_allocate(snapshot->count, 1);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (!(marks[i] & SNAPSHOT_PROBABLY_DEAD) &&
            frame_query_matches(where->query, &snapshot->coroutines[i]))
            standings[i] = UNDER_MATCH;
        progress_step("searching coroutines", i, snapshot->count);
    }
    for (uint32_t i = 0; i < snapshot->count; i++) {
        marks[i] |= SNAPSHOT_LEFT_OUT | (standings[i] == UNDER_MATCH ? 0 : SNAPSHOT_UNMATCHED);
        // A task that many await stands under the first alone. For the others, the chain ends here.
        marks[i] &= ~SNAPSHOT_HAS_CHILD;
    }
    find_those_under_matches(snapshot, standings);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        for (uint32_t at = i, parent;
             standings[i] == UNDER_MATCH && at != NO_COROUTINE && marks[at] & SNAPSHOT_LEFT_OUT;
             at = parent) {
            marks[at] &= ~SNAPSHOT_LEFT_OUT;
            enum coroutine_state state = snapshot->coroutines[at].state;
            if ((parent = snapshot->parents[at]) != NO_COROUTINE &&
                (state == COROUTINE_SUSPENDED || state == COROUTINE_RUNNING))
                marks[parent] |= where->old_marks[parent] & SNAPSHOT_HAS_CHILD;
        }
    }
}

void where_mark(struct where *where, struct inspection *inspection)
{
    const struct snapshot *snapshot = where->snapshot = inspection_snapshot(inspection);
    where->probably_dead = mark_probably_dead(inspection);
    if (snapshot->count == 0 || (!where->query && where->probably_dead == 0))
        return;
    where->old_marks = memcpy(must_allocate(snapshot->count, 1), snapshot->marks, snapshot->count);
    if (where->query)
        mark_matches(where);
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (snapshot->marks[i] & SNAPSHOT_PROBABLY_DEAD)
            snapshot->marks[i] |= SNAPSHOT_UNMATCHED | SNAPSHOT_LEFT_OUT;
}

static bool is_chosen(const struct snapshot *snapshot, const struct coroutine *coroutine)
{
    uint32_t index = coroutine ? snapshot_find(snapshot, coroutine->address) : NO_COROUTINE;
    return index != NO_COROUTINE && !(snapshot->marks[index] & SNAPSHOT_UNMATCHED);
}

bool where_keeps_thread(const struct where *where, const struct trace *trace)
{
    if (!where->query)
        return true;
    bool is_kept =
        frame_query_matches_thread(where->query, trace) || is_chosen(where->snapshot, trace->host);
    for (size_t i = 0; !is_kept && i < trace->frame_count; i++)
        is_kept = is_chosen(where->snapshot, trace->frames[i].coroutine);
    return is_kept;
}

struct error *where_review(const struct where *where, const struct call *call)
{
    if (!where->query || call->inspection->target->is_rehearsing)
        return NULL;
    bool is_narrowed = call_option(call, "function") || call_option(call, "state") ||
                       call_option(call, "label") || call_option(call, "file");
    TRY(frame_query_review(where->query, is_narrowed
                                             ? "no frame that the other options choose has a"
                                             : "no frame has a"));
    const struct query_tally *tally = frame_query_tally(where->query);
    uint64_t lost = tally->optimised_out, others = tally->unjudged - lost;
    if (lost > 0)
        warning_add("%" PRIu64 " frame%s could not be judged, because a value that --where needs "
                    "is optimised out there",
                    lost, plural(lost));
    if (others > 0)
        warning_add("%" PRIu64 " frame%s could not be judged, because a value that --where needs "
                    "is not known there; the first is %s",
                    others, plural(others), tally->other_reason);
    if (tally->inferred > 0)
        warning_add("%" PRIu64 " frame%s matched by a value that is only inferred", tally->inferred,
                    plural(tally->inferred));
    return NULL;
}

bool where_print_if_none(const struct where *where, struct output *output)
{
    const struct query_tally *tally = where->query ? frame_query_tally(where->query) : NULL;
    if (!tally || tally->matched > 0 || tally->tried == 0)
        return false;
    output_format(output, "No coroutine matches, of %" PRIu64, tally->tried);
    if (tally->unjudged > 0)
        output_format(output, "; %" PRIu64 " could not be judged", tally->unjudged);
    output_string(output, ".\n");
    return true;
}

void json_put_where(struct json *json, const struct where *where)
{
    if (where->probably_dead > 0)
        json_put_number(json, "probably_dead", where->probably_dead);
    if (!where->query)
        return;
    const struct query_tally *tally = frame_query_tally(where->query);
    json_begin_object(json, "where");
    json_put_number(json, "tried", (int64_t)tally->tried);
    json_put_number(json, "matched", (int64_t)tally->matched);
    json_put_number(json, "unjudged", (int64_t)tally->unjudged);
    json_end_object(json);
}
