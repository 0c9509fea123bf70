// How is a wait put in words?
#include "base/names.h"
#include "runtime/awaited.h"
#include "value/standard.h"

void runtimes_format_time_left(struct runtimes *runtimes, enum clock_kind clock, __int128 deadline,
                               struct text *out)
{
    struct runtimes_pause *pause = &runtimes->pause;
    if (!pause->has_clocks)
        pause->clocks = clocks_read(runtimes->values->target);
    pause->has_clocks = true;
    format_time_left(&pause->clocks, clock, deadline, out);
}

void runtimes_format_descriptor_end(struct runtimes *runtimes, int descriptor, struct text *out)
{
    format_descriptor_end(&runtimes->sockets, runtimes->values->target, descriptor, out);
}

static bool read_ticks(struct runtimes *runtimes, struct object time, uint64_t *out)
{
    return time.type && object_integer(runtimes->values->target,
                                       object_any_member(time, "__d.__r|__d_.__rep_"), out);
}

// Such a timer is only ever cancelled.
static bool is_endless(struct runtimes *runtimes, const struct awaited *awaited)
{
    uint64_t ticks;
    return read_ticks(runtimes, awaited->time, &ticks) && ticks == INT64_MAX;
}

static void describe_timer(struct runtimes *runtimes, const struct awaited *awaited,
                           struct text *out)
{
    struct object time = awaited->time;
    if (awaited->steady_deadline) {
        text_format(out, "a timer with deadline %.3fs on the steady clock",
                    (double)awaited->steady_deadline / 1e9);
        runtimes_format_time_left(runtimes, CLOCK_OF_STEADY, awaited->steady_deadline, out);
        return;
    }
    text_append(out, is_endless(runtimes, awaited) ? "a timer that never expires" : "a timer");
    if (is_endless(runtimes, awaited) || !time.type)
        return;
    text_append(out, is_standard(time.type, "duration") ? " set for " : " with deadline ");
    value_format(runtimes->values, time, out);
    __int128 deadline;
    const char *name = type_unalias(time.type)->name ?: "";
    bool is_date = strstr(name, "system_clock");
    if ((is_date || awaited->is_steady || strstr(name, "steady_clock")) &&
        standard_time_point(runtimes->values->target, time, &deadline))
        runtimes_format_time_left(runtimes, is_date ? CLOCK_OF_WALL : CLOCK_OF_STEADY, deadline,
                                  out);
}

static void describe(struct runtimes *runtimes, const struct awaited *awaited, struct text *out)
{
    if (awaited->kind == WAIT_TIMER) {
        describe_timer(runtimes, awaited, out);
    } else if (awaited->kind == WAIT_DESCRIPTOR) {
        if (awaited->descriptor < 0)
            text_append(out, "a descriptor");
        else
            text_format(out, "descriptor %d", awaited->descriptor);
        if (awaited->words)
            text_format(out, " %s", awaited->words);
        runtimes_format_descriptor_end(runtimes, awaited->descriptor, out);
    } else if (awaited->kind == WAIT_JOIN) {
        text_append(out, "another to end");
    } else if (awaited->kind == WAIT_READY) {
        text_append(out, "its turn to run");
    } else {
        if (awaited->words)
            text_append(out, awaited->words);
        else if (awaited->type)
            name_shorten(type_spelling(type_unalias(awaited->type)), out);
        else
            text_format(out, "%s %s", awaited->kind == WAIT_EVENT ? "an" : "a",
                        wait_kind_name(awaited->kind));
        if (awaited->object) {
            text_append_char(out, ' ');
            value_format_address(runtimes->values, awaited->object, out);
        }
    }
}

void awaited_set_add(struct runtimes *runtimes, struct awaited_set *set,
                     const struct awaited *awaited)
{
    for (size_t i = 0; i < min_u64(set->count, DESCRIBED_LIMIT); i++)
        if (set->first[i] == awaited)
            return;
    if (set->count < DESCRIBED_LIMIT) {
        // Beside anything else, a timer is only the timeout.
        size_t place = set->count;
        for (;
             place > 0 && awaited->kind != WAIT_TIMER && set->first[place - 1]->kind == WAIT_TIMER;
             place--)
            set->first[place] = set->first[place - 1];
        set->first[place] = awaited;
    }
    set->count++;
    set->has_timeout =
        set->has_timeout || (awaited->kind == WAIT_TIMER && !is_endless(runtimes, awaited));
}

bool awaited_set_wait(struct runtimes *runtimes, const struct awaited_set *set, struct arena *arena,
                      struct wait *out)
{
    if (set->count == 0)
        return false;
    *out = (struct wait){.kind = set->first[0]->kind,
                         .object = set->first[0]->object,
                         .has_timeout = set->has_timeout,
                         .reason = set->first[0]->reason};
    for (size_t i = 0; i < min_u64(set->count, DESCRIBED_LIMIT) && !out->deadline; i++)
        if (!read_ticks(runtimes, set->first[i]->time, &out->deadline))
            out->deadline = set->first[i]->steady_deadline;
    if (!arena)
        return true;
    SCOPED(text_deinit) struct text text = {0};
    for (size_t i = 0; i < min_u64(set->count, DESCRIBED_LIMIT); i++) {
        text_append(&text, i > 0 ? "; " : "");
        describe(runtimes, set->first[i], &text);
    }
    if (set->count > DESCRIBED_LIMIT)
        text_format(&text, "; and %zu more", set->count - DESCRIBED_LIMIT);
    out->description = arena_string(arena, text.chars);
    return true;
}

struct wait awaited_wait(struct runtimes *runtimes, const struct awaited *awaited,
                         struct arena *arena)
{
    struct awaited_set set = {0};
    struct wait wait;
    awaited_set_add(runtimes, &set, awaited);
    awaited_set_wait(runtimes, &set, arena, &wait);
    return wait;
}
