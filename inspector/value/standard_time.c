// std::chrono's durations and time points.

#include <inttypes.h>
#include <time.h>

#include "value/printer.h"

static const int64_t second = 1000000000;

struct ticks {
    struct object count;
    int64_t numerator, denominator; // of a second
};

// From the name: std::ratio has no members, so a compiler may only declare it.
static bool find_ticks(struct object duration, struct ticks *out)
{
    out->count = object_any_member(duration, "__r|__rep_");
    const char *ratio =
        out->count.type ? strstr(type_unalias(duration.type)->name, "ratio<") : NULL;
    if (!ratio)
        return false;
    char *rest;
    out->numerator = strtoll(ratio + strlen("ratio<"), &rest, 10);
    rest += strcspn(rest, ",>");
    out->denominator = *rest == ',' ? strtoll(rest + 1, NULL, 10) : 1;
    return out->numerator > 0 && out->denominator > 0;
}

static struct content read_duration(const struct value_context *context, const struct shape *shape,
                                    struct object object)
{
    struct content content = content_inner(shape_part(shape, 0, object));
    uint8_t byte;
    if (object_bytes(context->target, content.object, &byte, 1))
        content.after = shape->data;
    return content;
}

bool duration_shape(const struct value_context *context, struct object object, struct shape *out)
{
    static const struct {
        int64_t numerator, denominator;
        const char *suffix;
    } units[] = {{1, 1000000000, "ns"}, {1, 1000000, "us"}, {1, 1000, "ms"}, {1, 1, "s"},
                 {60, 1, "min"},        {3600, 1, "h"},     {86400, 1, "d"}};
    struct ticks ticks;
    if (!find_ticks(object, &ticks))
        return false;
    const char *suffix = NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].numerator == ticks.numerator && units[i].denominator == ticks.denominator)
            suffix = units[i].suffix;
    if (!suffix && context->shapes)
        suffix = arena_format(&context->shapes->arena, "[%" PRId64 "/%" PRId64 "]s",
                              ticks.numerator, ticks.denominator);
    *out = (struct shape){read_duration, {ticks.count}, .data = suffix};
    return true;
}

static void print_fraction(struct text *out, int64_t nanoseconds)
{
    int digits = 9;
    for (; nanoseconds > 0 && nanoseconds % 10 == 0; digits--)
        nanoseconds /= 10;
    if (nanoseconds > 0)
        text_format(out, ".%0*" PRId64, digits, nanoseconds);
}

bool standard_time_point(struct target *target, struct object object, __int128 *nanoseconds)
{
    struct object since = object_any_member(object, "__d|__d_");
    struct ticks ticks;
    uint64_t count;
    if (!since.type || !find_ticks(since, &ticks) || !object_integer(target, ticks.count, &count) ||
        count == INT64_MAX || second % ticks.denominator != 0 || ticks.numerator > INT32_MAX ||
        (int64_t)count / ticks.denominator > INT64_MAX / 2 / ticks.numerator)
        return false;
    *nanoseconds = (__int128)(int64_t)count * ticks.numerator * (second / ticks.denominator);
    return true;
}

static void print_time_point(struct printer *printer, const struct content *content)
{
    __int128 nanoseconds;
    if (!standard_time_point(printer->target, content->object, &nanoseconds) || nanoseconds < 0) {
        print_object(printer, object_any_member(content->object, "__d|__d_"));
        return;
    }
    const char *name = type_unalias(content->object.type)->name;
    time_t seconds = (time_t)(nanoseconds / second);
    struct tm date;
    char text[64];
    bool is_date = strstr(name, "system_clock") && gmtime_r(&seconds, &date) &&
                   strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S", &date) > 0;
    if (is_date)
        text_append(printer->out, text);
    else
        text_format(printer->out, "%" PRId64, (int64_t)seconds);
    print_fraction(printer->out, (int64_t)(nanoseconds % second));
    text_append(printer->out, is_date                        ? " UTC"
                              : strstr(name, "steady_clock") ? "s on the steady clock"
                                                             : "s from its clock's epoch");
}

static struct content read_time_point(__attribute__((unused)) const struct value_context *context,
                                      __attribute__((unused)) const struct shape *shape,
                                      struct object object)
{
    return (struct content){CONTENT_WORDS, object, .print = print_time_point};
}

bool time_point_shape(struct object object, struct shape *out)
{
    struct object since = object_any_member(object, "__d|__d_");
    *out = (struct shape){read_time_point};
    return since.type && find_ticks(since, &(struct ticks){0});
}
