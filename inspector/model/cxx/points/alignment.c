#include "model/cxx/points/alignment.h"

// What speaks against an alignment. The amounts are fitted on generated programs; their order is
// what matters: what the binary records outweighs what it only suggests.
enum cost {
    COST_HIDDEN_IN_MACRO = 1,  // a macro has a point, though no keyword shows
    COST_UNUSED_RECORDED = 1,  // the binary names the keyword, but for a point that is out of order
    COST_OUTSIDE_HINT = 2,     // the awaiter's code is not in the keyword's operand
    COST_OTHER_STATEMENT = 3,  // the point's statement is not the keyword's
    COST_NO_YIELD = 3,         // the point calls yield_value, but the keyword is co_await
    COST_TAKEN = 3,            // the binary gives the keyword to another point
    COST_OUT_OF_ORDER = 3,     // Clang has numbered a point out of order
    COST_SEVERAL_IN_MACRO = 3, // one macro has a further point
    COST_COPIED = 4,           // Clang has copied a point, as when it peels a loop
    COST_DROPPED = 4,          // Clang has dropped a keyword's point
    COST_NEVER_SUSPENDS = 4,   // the operand is suspend_never, but the point's awaiter is not
    COST_MOVED = 6,            // GCC has recorded another keyword's place for the point
    COST_NOT_COMPILED = 6,     // it is under #if, and the other keywords account for all points
    COST_LOST_BY_GCC = 6,      // a keyword has no point, though GCC keeps them all
    COST_NO_KEYWORD = 7,       // a point has none, as in a macro that does not look like one
    NEVER = 1 << 20,

    // A line is certain if every alignment that changes it costs this much more.
    CLEAR_MARGIN = 2,
    // A keyword that Clang has dropped costs much, and a macro that hides one would explain it. So
    // would one that may not be compiled, since that costs nothing to leave out.
    CLEAR_MARGIN_TO_HIDDEN = 6,
};

#define NO_KEYWORD SIZE_MAX

struct alignment {
    struct alignment_input input;
    size_t *recorded;    // for each point, the keyword that the binary names
    bool *is_recorded;   // for each keyword, whether the binary names it
    bool has_copies;     // a keyword has several points, and so their order says little
    bool lacks_doubtful; // the keywords that are surely compiled account for all of GCC's points
    int *before, *after; // the cheapest alignments of the first and of the last so many of each
};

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
    for (size_t i = 0; place.line && i < alignment->input.keywords.count; i++)
        if (covers(&alignment->input.keywords.items[i], position_of(place)))
            return i;
    return NO_KEYWORD;
}

static struct source_place recorded_place(const struct evidence *evidence)
{
    return evidence->keyword.line ? evidence->keyword : evidence->operand;
}

static int cost_of_match(const struct alignment *alignment, size_t point, size_t index)
{
    const struct evidence *evidence = &alignment->input.evidence[point];
    const struct keyword *keyword = &alignment->input.keywords.items[index];
    struct source_place recorded = recorded_place(evidence);
    bool may_be_several = keyword->macro.line || recorded.column == 0;
    bool is_named = recorded.line && (index == alignment->recorded[point] ||
                                      (may_be_several && covers(keyword, position_of(recorded))));
    if (is_named)
        return 0;
    // GCC keeps to the order of the source, which can outweigh a place that it has moved.
    int cost = recorded.line                                           ? COST_MOVED
               : alignment->is_recorded[index] && !keyword->macro.line ? COST_TAKEN
                                                                       : 0;
    if (cost > 0 && (!alignment->input.keeps_all_points ||
                     (recorded.line && alignment->recorded[point] == NO_KEYWORD)))
        return NEVER;
    struct position statement = position_of(evidence->statement);
    const struct type *awaiter = evidence->awaiter.type;
    bool can_suspend = awaiter ? !same_string(type_unalias(awaiter)->name, "suspend_never")
                               : !alignment->input.keeps_all_points;
    cost += keyword->is_macro ? COST_HIDDEN_IN_MACRO : 0;
    cost += keyword->never_suspends && can_suspend ? COST_NEVER_SUSPENDS : 0;
    cost += keyword->is_doubtful && alignment->lacks_doubtful ? COST_NOT_COMPILED : 0;
    if (statement.line && statement.column &&
        (position_compare(statement, keyword->statement) < 0 ||
         position_compare(statement, keyword->end) > 0))
        cost += COST_OTHER_STATEMENT;
    if (evidence->hint.line && !alignment->input.keeps_all_points &&
        !covers(keyword, position_of(evidence->hint)))
        cost += COST_OUTSIDE_HINT;
    if (evidence->is_yield && !keyword->is_yield && !keyword->is_macro)
        cost += COST_NO_YIELD;
    return cost;
}

// GCC keeps a point for every keyword that it compiles; Clang drops those that cannot suspend.
static int cost_of_unused_keyword(const struct alignment *alignment, size_t index)
{
    const struct keyword *keyword = &alignment->input.keywords.items[index];
    if (keyword->is_macro || keyword->is_doubtful ||
        (keyword->never_suspends && !alignment->input.keeps_all_points))
        return 0;
    return alignment->is_recorded[index]       ? COST_UNUSED_RECORDED
           : alignment->input.keeps_all_points ? COST_LOST_BY_GCC
                                               : COST_DROPPED;
}

// Clang may number points out of order, and a macro may not look like one.
static int cost_of_unplaced_point(const struct alignment *alignment, size_t point)
{
    if (!recorded_place(&alignment->input.evidence[point]).line)
        return COST_NO_KEYWORD;
    return alignment->recorded[point] == NO_KEYWORD ? 0
           : alignment->input.keeps_all_points      ? COST_NO_KEYWORD
                                                    : COST_OUT_OF_ORDER;
}

static int *cell(const struct alignment *alignment, int *table, size_t points, size_t keywords)
{
    return &table[points * (alignment->input.keywords.count + 1) + keywords];
}

// A macro may hold several awaits, and Clang copies points as it peels loops.
static int cost_of_repeat(const struct alignment *alignment, size_t index)
{
    return alignment->input.keywords.items[index].is_macro ? COST_SEVERAL_IN_MACRO
           : alignment->input.keeps_all_points             ? NEVER
                                                           : COST_COPIED;
}

static void fill(const struct alignment *alignment, int *table, bool is_reversed)
{
    size_t point_count = alignment->input.count, keyword_count = alignment->input.keywords.count;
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
    size_t points_after = alignment->input.count - point - 1;
    size_t keywords_after = alignment->input.keywords.count - index - 1;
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
    for (size_t k = 0, count = alignment->input.keywords.count; k <= count; k++)
        best = min_u64(best, *cell(alignment, alignment->before, point, k) +
                                 *cell(alignment, alignment->after,
                                       alignment->input.count - point - 1, count - k));
    return best + cost_of_unplaced_point(alignment, point);
}

// Whether the code on both sides of a point is far from a keyword. Clang may have put a copy of
// another await where the order suggests this one.
static bool lies_elsewhere(const struct evidence *evidence, const struct keyword *keywords,
                           size_t index)
{
    int before = evidence->before.line, after = evidence->after.line;
    if (!before || !after)
        return false;
    return (before > keywords[index].end.line && after > keywords[index].end.line) ||
           (index > 0 && before <= keywords[index - 1].start.line &&
            after < keywords[index].start.line);
}

static void decide(const struct alignment *alignment, size_t point, struct line_verdict *verdict)
{
    const struct alignment_input *input = &alignment->input;
    const struct keyword *keywords = input->keywords.items;
    size_t best = NO_KEYWORD, rival = NO_KEYWORD;
    int best_cost = NEVER, rival_cost = NEVER;
    for (size_t i = 0; i < input->keywords.count; i++) {
        int cost = cost_through(alignment, point, i);
        if (cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    for (size_t i = 0; best != NO_KEYWORD && i < input->keywords.count; i++) {
        int cost = cost_through(alignment, point, i);
        if (cost < rival_cost && keywords[i].start.line != keywords[best].start.line) {
            rival = i;
            rival_cost = cost;
        }
    }
    bool is_recorded = recorded_place(&input->evidence[point]).line;
    int without = cost_without(alignment, point);
    if (best == NO_KEYWORD || (!is_recorded && best_cost > without && verdict->place.line))
        return;

    bool may_hide = rival != NO_KEYWORD &&
                    (keywords[rival].is_macro || keywords[rival].is_doubtful) &&
                    !input->keeps_all_points;
    bool has_rival = rival_cost < best_cost + (may_hide ? CLEAR_MARGIN_TO_HIDDEN : CLEAR_MARGIN);
    int own_cost = cost_of_match(alignment, point, best);
    const struct reason *reason;
    if (has_rival)
        reason = REASON(UNCONFIRMED,
                        "that keyword of the source fits best, but another fits nearly as well");
    else if (is_recorded ? own_cost > 0
                         : !input->keeps_all_points &&
                               (own_cost > COST_HIDDEN_IN_MACRO ||
                                lies_elsewhere(&input->evidence[point], keywords, best)))
        reason = REASON(
            UNCONFIRMED,
            "the order of the source's keywords puts it there, but its code points elsewhere");
    else if (!is_recorded && without < best_cost + CLEAR_MARGIN)
        reason = REASON(UNCONFIRMED,
                        "that keyword of the source fits best, but a macro may hide another");
    else if (!is_recorded && !input->keeps_all_points && alignment->has_copies)
        reason = REASON(UNCONFIRMED, "that keyword of the source fits best, but the compiler has "
                                     "copied suspend points, so their order says little");
    else
        reason = REASON(AGREEMENT, "the source fits the binary, and only that keyword fits this "
                                   "suspend point and the order of the others");
    *verdict = (struct line_verdict){
        {input->file, keywords[best].start.line, keywords[best].start.column},
        reason,
        has_rival ? keywords[rival].start.line : verdict->place.line,
        keywords[best].is_macro ? verdict->is_yield : keywords[best].is_yield};
}

// A keyword that got no point may have been merged into any point that has no place of its own.
static void doubt_merged(const struct alignment_input *input, struct line_verdict *verdicts)
{
    vector_each (keyword, &input->keywords) {
        bool is_used = keyword->never_suspends || keyword->is_doubtful;
        for (size_t i = 0; i < input->count; i++)
            is_used |= covers(keyword, position_of(verdicts[i].place));
        for (size_t i = 0; !is_used && i < input->count; i++) {
            struct line_verdict *verdict = &verdicts[i];
            bool has_other = !reason_is_certain(verdict->reason) && verdict->other_line &&
                             verdict->other_line != verdict->place.line;
            if (recorded_place(&input->evidence[i]).line || has_other)
                continue;
            verdict->reason = REASON(
                UNCONFIRMED,
                "this version of Clang may have merged it with another await that left no code");
            verdict->other_line = keyword->start.line;
        }
    }
}

static void find_recorded(struct alignment *alignment)
{
    const struct alignment_input *input = &alignment->input;
    for (size_t i = 0; i < input->count; i++) {
        struct source_place place = recorded_place(&input->evidence[i]);
        size_t index = alignment->recorded[i] = keyword_at(alignment, place);
        if (index == NO_KEYWORD)
            continue;
        const struct keyword *keyword = &input->keywords.items[index];
        alignment->has_copies |= alignment->is_recorded[index] && place.column > 0 &&
                                 !keyword->macro.line && !keyword->is_macro;
        alignment->is_recorded[index] = true;
    }
}

void alignment_improve(const struct alignment_input *input, struct line_verdict *verdicts)
{
    size_t cells = (input->count + 1) * (input->keywords.count + 1);
    if (cells > CELL_LIMIT)
        return;
    SCOPED(arena_deinit) struct arena scratch = {0};
    struct alignment alignment = {
        .input = *input,
        .recorded = arena_allocate(&scratch, input->count + 1, sizeof(size_t)),
        .is_recorded = arena_allocate(&scratch, input->keywords.count + 1, sizeof(bool)),
        .before = arena_allocate(&scratch, cells, sizeof(int)),
        .after = arena_allocate(&scratch, cells, sizeof(int)),
    };
    find_recorded(&alignment);
    size_t suspending = 0, compiled = 0;
    vector_each (keyword, &input->keywords) {
        suspending +=
            !keyword->never_suspends && (input->keeps_all_points || !keyword->is_doubtful);
        compiled += !keyword->is_doubtful && !keyword->is_macro;
    }
    // Copies could pass for the awaits of a branch that was never compiled, so those do not count.
    alignment.has_copies |= input->count > suspending;
    alignment.lacks_doubtful = input->keeps_all_points && compiled >= input->count;
    fill(&alignment, alignment.before, false);
    fill(&alignment, alignment.after, true);
    for (size_t i = 0; i < input->count; i++)
        if (!reason_is_certain(verdicts[i].reason))
            decide(&alignment, i, &verdicts[i]);
    if (input->may_merge_points)
        doubt_merged(input, verdicts);
}
