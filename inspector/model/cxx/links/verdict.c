#include "model/cxx/links/verdict.h"

struct link_verdict link_stands(const struct reason *reason)
{
    return (struct link_verdict){reason_is_certain(reason) ? LINK_CERTAIN : LINK_INFERRED, reason};
}

static struct link_verdict settled(const struct reason *reason)
{
    return (struct link_verdict){LINK_MUTUAL, reason};
}

static struct link_verdict dropped(const struct reason *reason)
{
    return (struct link_verdict){LINK_DROPPED, reason};
}

static const struct link_verdict needs_code = {LINK_NEEDS_CODE, NULL};

static struct link_verdict drop_as_unrelated(const struct link_facts *facts)
{
    if (facts->tie == TIE_FOR_ANOTHER)
        return dropped(REASON(AGREEMENT, "its current awaiter is for another coroutine"));
    return dropped(REASON(AGREEMENT, "its current awaiter has nothing to do with this coroutine"));
}

static bool awaiter_agrees(const struct link_facts *facts)
{
    return facts->tie <= TIE_SHARES;
}

static bool awaiter_disagrees(const struct link_facts *facts)
{
    return facts->tie == TIE_FOR_ANOTHER || facts->tie == TIE_NONE || facts->tie == TIE_TYPE_UNFIT;
}

// The word is one of the child's own variables, or lies where one of them points.
static struct link_verdict judge_argument(const struct link_facts *facts)
{
    if (facts->tie == TIE_FOR_ANOTHER || facts->tie == TIE_UNKNOWN)
        return drop_as_unrelated(facts);
    if (facts->route == ROUTE_ARGUMENT)
        return facts->child_frees_itself && facts->tie != TIE_TYPE_UNFIT
                   ? link_stands(REASON(UNCONFIRMED,
                                        "this coroutine was handed its handle, and resumes "
                                        "it at the end"))
                   : dropped(REASON(CODE, "this coroutine only signals it"));
    if (awaiter_disagrees(facts))
        return drop_as_unrelated(facts);
    // A global that is counted down is as likely to be a lock, or a limit on work.
    if (facts->is_public)
        return dropped(
            REASON(UNCONFIRMED, "the counter is a global, which any code may count down"));
    if (awaiter_agrees(facts) && facts->child_frees_itself && facts->is_private)
        return link_stands(
            REASON(CODE, "this coroutine ends by counting down the latch that it awaits"));
    return link_stands(
        REASON(UNCONFIRMED, "this coroutine ends by counting down a latch that holds it"));
}

static struct link_verdict judge_resumed(const struct link_facts *facts)
{
    if (!awaiter_disagrees(facts) && (facts->tie != TIE_TYPE_MAY_FIT || facts->parent_stored_it ||
                                      facts->is_private || facts->counts_down))
        return link_stands(REASON(CODE, "this coroutine resumes it when it finishes"));
    // After a fork, the parent goes on with other work before it joins.
    if (facts->route == ROUTE_PROMISE && facts->counts_down)
        return link_stands(REASON(CODE,
                                  "this coroutine ends by counting down its children, and the "
                                  "last of them resumes it"));
    if (facts->tie == TIE_FOR_ANOTHER)
        return drop_as_unrelated(facts);
    if (facts->parent_stored_it && !facts->is_public)
        return link_stands(REASON(CODE,
                                  "its await_suspend stores it in the word that this coroutine "
                                  "resumes when it finishes"));
    if (facts->route == ROUTE_SHARED && awaiter_disagrees(facts))
        return drop_as_unrelated(facts);
    return link_stands(REASON(UNCONFIRMED, "this coroutine resumes it when it finishes, though its "
                                           "awaiter does not show that it still waits for that"));
}

static struct link_verdict judge_pointer_inside(const struct link_facts *facts)
{
    if (facts->route == ROUTE_SHARED)
        return dropped(REASON(UNCONFIRMED, "only an object that others share points into it"));
    if (facts->tie <= TIE_CONTAINS)
        return link_stands(REASON(AGREEMENT, "this coroutine continues into its current awaiter"));
    if (facts->tie == TIE_SHARES && facts->route == ROUTE_CONTINUATIONS)
        return link_stands(REASON(AGREEMENT,
                                  "this coroutine continues into an object in its frame, "
                                  "which its current awaiter points to"));
    if (tie_is_by_type(facts->tie) && !awaiter_disagrees(facts) &&
        facts->route == ROUTE_CONTINUATIONS)
        return link_stands(REASON(UNCONFIRMED, "this coroutine continues into its frame, where its "
                                               "awaiter may be"));
    return drop_as_unrelated(facts);
}

static struct link_verdict judge_in_promise(const struct link_facts *facts)
{
    if (awaiter_agrees(facts))
        return link_stands(REASON(AGREEMENT,
                                  "the promise points to it, and its current awaiter leads "
                                  "back here"));
    if (facts->tie == TIE_FOR_ANOTHER)
        return drop_as_unrelated(facts);
    if (facts->parent_stored_it)
        return link_stands(REASON(CODE, "its await_suspend stores it in that member of a promise"));
    if (facts->is_only_word && !awaiter_disagrees(facts))
        return link_stands(REASON(UNCONFIRMED, "the promise points to no other coroutine"));
    if (facts->is_only_word && facts->is_handle && facts->finish == FINISH_UNCLEAR)
        return link_stands(REASON(UNCONFIRMED, "it is in the only handle that the promise has"));
    if (awaiter_disagrees(facts))
        return drop_as_unrelated(facts);
    return dropped(REASON(CODE, "its await_suspend is not seen to store it in that member"));
}

static struct link_verdict judge_elsewhere(const struct link_facts *facts)
{
    bool is_chain = facts->route == ROUTE_CONTINUATIONS;
    if (facts->is_public)
        return dropped(REASON(UNCONFIRMED, "it is in an object that other coroutines share, such "
                                           "as a scheduler"));
    if (!is_chain && !facts->is_private && facts->tie != TIE_CONTAINS)
        return dropped(REASON(CODE, "this coroutine points to an object that holds it, but does "
                                    "not resume it"));
    if (awaiter_agrees(facts))
        return link_stands(is_chain
                               ? REASON(AGREEMENT, "this coroutine's continuations lead to it, and "
                                                   "its current awaiter leads to them")
                               : REASON(AGREEMENT, "the promise and its current awaiter point to "
                                                   "the same object, which holds it"));
    if (facts->tie == TIE_FOR_ANOTHER)
        return drop_as_unrelated(facts);
    if (facts->parent_stored_it && is_chain)
        return link_stands(REASON(CODE,
                                  "its await_suspend stores it in the last of this coroutine's "
                                  "continuations"));
    if (is_chain && (!awaiter_disagrees(facts) || facts->is_only_word))
        return link_stands(REASON(UNCONFIRMED, "this coroutine's continuations lead to it"));
    if (awaiter_disagrees(facts))
        return drop_as_unrelated(facts);
    return link_stands(REASON(UNCONFIRMED, "it is in an object that the promise points to, and its "
                                           "awaiter is made for such objects"));
}

// The types and the memory did not settle it.
static struct link_verdict judge_by_code(const struct link_facts *facts)
{
    if (facts->finish == FINISH_NOT_READ)
        return needs_code;
    if (facts->child_has_yielded && awaiter_disagrees(facts) && !facts->parent_stored_it)
        return dropped(REASON(AGREEMENT, "it yields a value of its own, and not this generator's"));
    if (facts->finish == FINISH_RESUMES && !facts->points_inside)
        return judge_resumed(facts);
    if (facts->finish == FINISH_IGNORES)
        return dropped(REASON(CODE, "this coroutine does not use that pointer when it finishes"));
    if (facts->wait_side_by_side &&
        !(facts->tie == TIE_CONTAINS && facts->route == ROUTE_CONTINUATIONS))
        return dropped(REASON(AGREEMENT, "the two wait side by side for the same thing"));
    if (facts->points_inside)
        return judge_pointer_inside(facts);
    return facts->route == ROUTE_PROMISE ? judge_in_promise(facts) : judge_elsewhere(facts);
}

// A rule names the first step. Where that is no coroutine, the rest is followed by types.
static struct link_verdict judge_ruled(const struct link_facts *facts)
{
    if (facts->points_inside)
        return judge_pointer_inside(facts);
    if (facts->route == ROUTE_PROMISE)
        return settled(REASON(RULE, "a rule for the library leads to it"));
    if (awaiter_agrees(facts) || (!awaiter_disagrees(facts) && facts->is_private))
        return link_stands(REASON(AGREEMENT,
                                  "the continuation that a rule names leads to it, and its "
                                  "current awaiter agrees"));
    if (facts->tie == TIE_FOR_ANOTHER)
        return drop_as_unrelated(facts);
    return link_stands(REASON(UNCONFIRMED, "the continuation that a rule names leads to it"));
}

// Many a promise has a handle to itself, and many an awaiter has too.
static struct link_verdict judge_self(const struct link_facts *facts)
{
    if (facts->tie == TIE_HOLDS_CHILD && facts->finish == FINISH_NOT_READ)
        return needs_code;
    if (facts->tie == TIE_HOLDS_CHILD && facts->finish == FINISH_RESUMES)
        return link_stands(REASON(CODE, "it has awaited its own task, and would resume itself"));
    return dropped(REASON(RECORD, "that is only the coroutine's pointer to itself"));
}

// Some libraries put a coroutine that is yet to start between the two, to change threads.
static struct link_verdict judge_unstarted(const struct link_facts *facts)
{
    bool is_direct = facts->route == ROUTE_PROMISE && !facts->points_inside;
    if (is_direct && facts->is_handle && facts->is_only_word)
        return link_stands(REASON(RECORD, "it is in the only handle that the promise has, and will "
                                          "start when this coroutine finishes"));
    if (!facts->points_inside && facts->finish == FINISH_NOT_READ)
        return needs_code;
    if (facts->finish == FINISH_RESUMES && !facts->points_inside &&
        (is_direct || !facts->is_public))
        return link_stands(REASON(CODE, "this coroutine starts it when it finishes"));
    return dropped(REASON(RECORD, "it has not started"));
}

struct link_verdict link_judge(const struct link_facts *facts)
{
    if (facts->is_same)
        return judge_self(facts);
    if (facts->child_has_yielded && facts->parent_state != COROUTINE_SUSPENDED)
        return dropped(REASON(RECORD, "this generator has yielded, and it has gone on with that"));
    if (facts->tie == TIE_HOLDS_CHILD)
        return settled(REASON(AGREEMENT, "this coroutine points to it, and its current awaiter "
                                         "points back"));
    if (facts->is_ruled && !facts->child_has_yielded)
        return judge_ruled(facts);
    if (facts->parent_state == COROUTINE_UNSTARTED)
        return judge_unstarted(facts);
    if (facts->child_awaits_parent)
        return dropped(REASON(AGREEMENT, "it is this coroutine that awaits it"));
    // A generator that yields another's values rests at a yield of its own meanwhile.
    if (facts->child_has_yielded && !awaiter_agrees(facts) && !facts->parent_has_yielded)
        return dropped(REASON(AGREEMENT, "this generator has yielded, and it awaits no new value"));
    if (facts->route == ROUTE_LATCH || facts->route == ROUTE_ARGUMENT)
        return judge_argument(facts);
    if (facts->is_ruled && !awaiter_disagrees(facts))
        return judge_ruled(facts);
    if (facts->route == ROUTE_PROMISE && facts->is_only_word && !facts->points_inside &&
        facts->tie == TIE_TYPE_NAMES_CHILD && !facts->wait_side_by_side)
        return link_stands(REASON(AGREEMENT,
                                  "the promise points to no other coroutine, and its current "
                                  "awaiter is made for coroutines of this kind"));
    return judge_by_code(facts);
}
