// From the evidence to a line. Where the binary leaves a doubt, the points are aligned with the
// keywords of the source, provided that the source agrees with the binary.
#include "model/cxx/body/source.h"
#include "model/cxx/points/evidence.h"

enum {
    NEVER = 1 << 20,
    // An alignment is certain if every other one that changes the line costs this much more.
    CLEAR_LEAD = 2,
};

#define NO_KEYWORD SIZE_MAX

struct alignment {
    const struct body *body;
    const struct evidence *evidence;
    size_t count; // the points that are awaits or yields
    struct keyword_vector keywords;
    size_t *anchors;     // for each point, the keyword that the binary names
    bool has_copies;     // a keyword has several points, and so their order says little
    bool lacks_doubtful; // the keywords that are surely compiled account for all of GCC's points
    bool *is_anchored;   // for each keyword
    int *before, *after; // the cheapest alignments of the first and of the last so many of each
};

static void settle(struct cxx_point *point, struct source_place place, bool is_inferred,
                   int other_line)
{
    point->base.place = place;
    point->base.is_line_inferred = is_inferred && place.line != 0;
    point->base.other_line = is_inferred && other_line != place.line ? other_line : 0;
}

// With no code of its own, a point lies between its neighbours' code.
static void guess_between(struct cxx_point *point, const struct evidence *evidence)
{
    struct source_place before = evidence->before, after = evidence->after;
    if (before.line && after.line > before.line + 1) {
        before.line++;
        before.column = 0;
        settle(point, before, true, after.line - 1);
    } else if (before.line) {
        settle(point, before, true, before.line + 1);
    } else if (after.line) {
        settle(point, after, true, after.line - 1);
    }
}

static void decide_from_binary(struct cxx_point *point, const struct evidence *evidence,
                               const struct cxx_compiler *compiler)
{
    struct source_place inside = evidence->operand.line ? evidence->operand : evidence->hint;
    struct source_place statement = evidence->statement, before = evidence->before;
    if (evidence->keyword.line) {
        settle(point, evidence->keyword, false, 0);
    } else if (evidence->operand.line &&
               (compiler->records_keywords || inside.line == statement.line)) {
        settle(point, inside, false, 0);
    } else if (inside.line && statement.line && statement.line < inside.line) {
        // GCC names the operand's end. A call in it is named by its opening parenthesis.
        bool starts_earlier = before.line >= statement.line && before.line < inside.line;
        settle(point, starts_earlier ? before : inside, true,
               starts_earlier ? inside.line : statement.line);
    } else if (inside.line && (evidence->operand.line || !statement.line)) {
        settle(point, inside, true, 0);
    } else if (statement.line) {
        // Its own statement may span lines, or have left no mark.
        settle(point, before.line > statement.line ? before : statement, true, statement.line);
    } else {
        guess_between(point, evidence);
    }
}

static bool covers(const struct keyword *keyword, struct position position)
{
    if (position.column == 0)
        return position.line >= keyword->start.line && position.line <= keyword->end.line;
    return position_compare(keyword->macro, position) == 0 ||
           (position_compare(keyword->start, position) <= 0 &&
            position_compare(position, keyword->end) < 0);
}

// Inner keywords come first, so the first that covers a place is the one that it is about.
static size_t keyword_at(const struct alignment *alignment, struct source_place place)
{
    for (size_t i = 0; place.line && i < alignment->keywords.count; i++)
        if (covers(&alignment->keywords.items[i], position_of(place)))
            return i;
    return NO_KEYWORD;
}

static struct source_place anchor_place(const struct evidence *evidence)
{
    return evidence->keyword.line ? evidence->keyword : evidence->operand;
}

static bool keeps_all_points(const struct alignment *alignment)
{
    return alignment->body->type->compiler->keeps_all_points;
}

static int cost_of_match(const struct alignment *alignment, size_t point, size_t index)
{
    const struct evidence *evidence = &alignment->evidence[point];
    const struct keyword *keyword = &alignment->keywords.items[index];
    struct source_place anchor = anchor_place(evidence);
    bool may_be_several = keyword->macro.line || anchor.column == 0;
    bool is_named = anchor.line && (index == alignment->anchors[point] ||
                                    (may_be_several && covers(keyword, position_of(anchor))));
    if (is_named)
        return 0;
    // GCC keeps to the order of the source, which can outweigh a place that it has moved.
    int cost = anchor.line ? 6 : alignment->is_anchored[index] && !keyword->macro.line ? 3 : 0;
    if (cost > 0 &&
        (!keeps_all_points(alignment) || (anchor.line && alignment->anchors[point] == NO_KEYWORD)))
        return NEVER;
    struct position statement = position_of(evidence->statement);
    const struct type *awaiter = evidence->awaiter.type;
    bool can_suspend = awaiter ? !same_string(type_unalias(awaiter)->name, "suspend_never")
                               : !keeps_all_points(alignment);
    cost += keyword->is_macro + (keyword->never_suspends && can_suspend ? 4 : 0);
    cost += keyword->is_doubtful && alignment->lacks_doubtful ? 6 : 0;
    if (statement.line && statement.column &&
        (position_compare(statement, keyword->statement) < 0 ||
         position_compare(statement, keyword->end) > 0))
        cost += 3;
    if (evidence->hint.line && !keeps_all_points(alignment) &&
        !covers(keyword, position_of(evidence->hint)))
        cost += 2;
    if (evidence->is_yield != keyword->is_yield && evidence->is_yield && !keyword->is_macro)
        cost += 3;
    return cost;
}

// GCC keeps a point for every keyword that it compiles; Clang drops those that cannot suspend.
static int cost_of_unused_keyword(const struct alignment *alignment, size_t index)
{
    const struct keyword *keyword = &alignment->keywords.items[index];
    if (keyword->is_macro || keyword->is_doubtful ||
        (keyword->never_suspends && !keeps_all_points(alignment)))
        return 0;
    return alignment->is_anchored[index] ? 1 : keeps_all_points(alignment) ? 6 : 4;
}

// Clang may number points out of order, and a macro may not look like one.
static int cost_of_unplaced_point(const struct alignment *alignment, size_t point)
{
    if (!anchor_place(&alignment->evidence[point]).line)
        return 7;
    return alignment->anchors[point] == NO_KEYWORD ? 0 : keeps_all_points(alignment) ? 7 : 3;
}

static int *cell(const struct alignment *alignment, int *table, size_t points, size_t keywords)
{
    return &table[points * (alignment->keywords.count + 1) + keywords];
}

// A macro may hold several awaits, and Clang copies points as it peels loops.
static int cost_of_repeat(const struct alignment *alignment, size_t index)
{
    return alignment->keywords.items[index].is_macro ? 3 : keeps_all_points(alignment) ? NEVER : 4;
}

static void fill(const struct alignment *alignment, int *table, bool is_reversed)
{
    size_t point_count = alignment->count, keyword_count = alignment->keywords.count;
    for (size_t p = 0; p <= point_count; p++) {
        for (size_t k = p == 0; k <= keyword_count; k++) {
            size_t point = is_reversed ? point_count - p : p - 1;
            size_t index = is_reversed ? keyword_count - k : k - 1;
            uint64_t best = NEVER;
            if (k > 0)
                best = *cell(alignment, table, p, k - 1) + cost_of_unused_keyword(alignment, index);
            if (p > 0)
                best = min_u64(best, *cell(alignment, table, p - 1, k) +
                                         cost_of_unplaced_point(alignment, point));
            if (p > 0 && k > 0) {
                int match = cost_of_match(alignment, point, index);
                best = min_u64(best, *cell(alignment, table, p - 1, k - 1) + match);
                best = min_u64(best, *cell(alignment, table, p - 1, k) + match +
                                         cost_of_repeat(alignment, index));
            }
            *cell(alignment, table, p, k) = min_u64(best, NEVER);
        }
    }
}

// The cheapest alignment in which a point has a keyword.
static int cost_through(const struct alignment *alignment, size_t point, size_t index)
{
    size_t points_after = alignment->count - point - 1;
    size_t keywords_after = alignment->keywords.count - index - 1;
    uint64_t before = *cell(alignment, alignment->before, point, index);
    uint64_t after = *cell(alignment, alignment->after, points_after, keywords_after);
    int repeat = cost_of_repeat(alignment, index);
    before = min_u64(before, *cell(alignment, alignment->before, point, index + 1) + repeat);
    after = min_u64(after,
                    *cell(alignment, alignment->after, points_after, keywords_after + 1) + repeat);
    return before + cost_of_match(alignment, point, index) + after;
}

// The cheapest alignment in which a point has none.
static int cost_without(const struct alignment *alignment, size_t point)
{
    uint64_t best = NEVER;
    for (size_t k = 0, count = alignment->keywords.count; k <= count; k++)
        best = min_u64(
            best, *cell(alignment, alignment->before, point, k) +
                      *cell(alignment, alignment->after, alignment->count - point - 1, count - k));
    return best + cost_of_unplaced_point(alignment, point);
}

static void take_keyword(struct cxx_point *point, const struct keyword *keyword, bool is_inferred,
                         int other_line)
{
    const struct cxx_type *type = cxx_type_of(point->base.type);
    settle(point,
           (struct source_place){type->declared.file, keyword->start.line, keyword->start.column},
           is_inferred, other_line);
    if (!keyword->is_macro)
        point->kind = keyword->is_yield ? CXX_POINT_YIELD : CXX_POINT_AWAIT;
}

static void decide_from_source(const struct alignment *alignment, size_t number,
                               struct cxx_point *point)
{
    const struct keyword *keywords = alignment->keywords.items;
    size_t best = NO_KEYWORD, rival = NO_KEYWORD;
    int best_cost = NEVER, rival_cost = NEVER;
    for (size_t i = 0; i < alignment->keywords.count; i++) {
        int cost = cost_through(alignment, number, i);
        if (cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    for (size_t i = 0; best != NO_KEYWORD && i < alignment->keywords.count; i++) {
        int cost = cost_through(alignment, number, i);
        if (cost < rival_cost && keywords[i].start.line != keywords[best].start.line) {
            rival = i;
            rival_cost = cost;
        }
    }
    if (best == NO_KEYWORD)
        return;

    // A keyword that Clang has dropped costs much, and a macro that hides one would explain it.
    bool may_hide = rival != NO_KEYWORD && keywords[rival].is_macro && !keeps_all_points(alignment);
    bool has_rival = rival_cost < best_cost + CLEAR_LEAD * (may_hide ? 3 : 1);
    int without = cost_without(alignment, number);
    if (anchor_place(&alignment->evidence[number]).line)
        take_keyword(point, &keywords[best],
                     has_rival || cost_of_match(alignment, number, best) > 0,
                     has_rival ? keywords[rival].start.line : point->base.place.line);
    else if (best_cost <= without || !point->base.place.line)
        take_keyword(point, &keywords[best],
                     has_rival || without < best_cost + CLEAR_LEAD ||
                         (!keeps_all_points(alignment) &&
                          (alignment->has_copies || cost_of_match(alignment, number, best) > 1)),
                     has_rival ? keywords[rival].start.line : point->base.place.line);
}

// An edit moves text about, so some of the code's positions would fall on blanks.
static bool agrees(const struct source *source, const struct part *part,
                   const struct cxx_type *type)
{
    struct source_place last = {0};
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        struct source_place place = part->annotations[i].place;
        if (place.line < type->declared.line ||
            (place.line == last.line && place.column == last.column))
            continue;
        last = place;
        if (same_string(place.file, type->declared.file) &&
            !source_has_text(source, position_of(place)))
            return false;
    }
    return true;
}

static bool read_keywords(struct alignment *alignment)
{
    const struct body *body = alignment->body;
    const struct cxx_type *type = body->type;
    const struct source *source = source_open(cxx_model_of(type->base.model), type->declared.file);
    if (!source || !agrees(source, &body->resume, type) || !agrees(source, &body->ramp, type))
        return false;
    int last_line =
        source_keywords(source, position_of(evidence_function_place(body)), &alignment->keywords);
    return last_line != 0 && (type->last_line == 0 || last_line == type->last_line) &&
           (alignment->count + 1) * (alignment->keywords.count + 1) <= CELL_LIMIT;
}

// Before version 19, Clang may merge awaits that leave no code into one point, which has no place.
static void doubt_merged(const struct alignment *alignment, struct cxx_point *points)
{
    const char *producer = scope_function_info(alignment->body->type->function)->producer;
    const char *version = producer ? strstr(producer, "clang version ") : NULL;
    if (!version || strtol(version + strlen("clang version "), NULL, 10) >= 19)
        return;
    vector_each (keyword, &alignment->keywords) {
        bool is_used = keyword->never_suspends || keyword->is_doubtful;
        for (size_t i = 0; i < alignment->count; i++)
            is_used |= covers(keyword, position_of(points[i].base.place));
        for (size_t i = 0; !is_used && i < alignment->count; i++)
            if (!anchor_place(&alignment->evidence[i]).line && !points[i].base.other_line)
                settle(&points[i], points[i].base.place, true, keyword->start.line);
    }
}

static void align(struct alignment *alignment, struct cxx_point *points)
{
    SCOPED(arena_deinit) struct arena scratch = {0};
    size_t cells = (alignment->count + 1) * (alignment->keywords.count + 1);
    alignment->anchors = arena_allocate(&scratch, alignment->count, sizeof(size_t));
    alignment->is_anchored = arena_allocate(&scratch, alignment->keywords.count + 1, sizeof(bool));
    alignment->before = arena_allocate(&scratch, cells, sizeof(int));
    alignment->after = arena_allocate(&scratch, cells, sizeof(int));
    for (size_t i = 0; i < alignment->count; i++) {
        size_t anchor = keyword_at(alignment, anchor_place(&alignment->evidence[i]));
        alignment->anchors[i] = anchor;
        if (anchor == NO_KEYWORD)
            continue;
        alignment->has_copies |= alignment->is_anchored[anchor] &&
                                 anchor_place(&alignment->evidence[i]).column > 0 &&
                                 !alignment->keywords.items[anchor].macro.line &&
                                 !alignment->keywords.items[anchor].is_macro;
        alignment->is_anchored[anchor] = true;
    }
    size_t suspending = 0, compiled = 0;
    vector_each (keyword, &alignment->keywords) {
        suspending += !keyword->never_suspends;
        compiled += !keyword->is_doubtful && !keyword->is_macro;
    }
    alignment->has_copies |= alignment->count > suspending;
    alignment->lacks_doubtful = keeps_all_points(alignment) && compiled >= alignment->count;
    fill(alignment, alignment->before, false);
    fill(alignment, alignment->after, true);
    for (size_t i = 0; i < alignment->count; i++)
        if (points[i].base.is_line_inferred || !points[i].base.place.line)
            decide_from_source(alignment, i, &points[i]);
    doubt_merged(alignment, points);
}

void lines_decide(const struct body *body, const struct evidence *evidence)
{
    struct cxx_type *type = body->type;
    size_t first = type->points[0].kind == CXX_POINT_INITIAL;
    bool has_doubt = false;
    for (size_t ordinal = first; ordinal < type->point_count; ordinal++) {
        struct cxx_point *point = &type->points[ordinal];
        point->kind = evidence[ordinal].is_yield ? CXX_POINT_YIELD : CXX_POINT_AWAIT;
        decide_from_binary(point, &evidence[ordinal], type->compiler);
        has_doubt |= point->base.is_line_inferred || !point->base.place.line;
    }
    struct alignment alignment = {body, evidence + first, .count = type->point_count - first};
    if (has_doubt && type->function && read_keywords(&alignment))
        align(&alignment, type->points + first);
    vector_deinit(&alignment.keywords);
    // With no code at all around it, a point directly follows the one before.
    for (size_t ordinal = 1; ordinal < type->point_count; ordinal++) {
        struct source_place previous = type->points[ordinal - 1].base.place;
        if (!type->points[ordinal].base.place.line && previous.line)
            settle(&type->points[ordinal], (struct source_place){previous.file, previous.line + 1},
                   true, previous.line + 2);
    }
}
