/* Scopes: which tasks belong to whom, how their errors travel, and waiting for them. */
#include "internal.h"

static void cancel_children(coro_scope *scope)
{
    for (coro_link *link = scope->children.first; link; link = link->next)
        coro_cancel(TASK_OF(link, sibling));
}

void coro_scope_dismiss_daemons_(coro_scope *scope)
{
    if (!scope->workers)
        cancel_children(scope);
}

void coro_scope_destroy_children_(coro_scope *scope)
{
    while (scope->children.first)
        coro_task_destroy(TASK_OF(scope->children.first, sibling));
}

void coro_scope_open_(coro_scope *scope, const coro_header *frame)
{
    coro_task *task = coro_current();
    if (!task || task->leaf != frame)
        coro_misuse_(frame, "owns a scope, which only a coroutine in a task can do");
    scope->scheduler = task->scope->scheduler;
    scope->owner = task;
    scope->frame = frame;
    scope->outer = task->open_scopes;
    task->open_scopes = scope;
}

void coro_scope_adopt_(coro_scope *scope, coro_task *task)
{
    task->scope = scope;
    task->parent = scope->owner;
    task->cancelled = scope->error || scope->decided;
    list_append(&scope->children, &task->sibling);
    if (!task->daemon) {
        scope->workers++;
        scope->cut_short |= scope->error != 0;
    }
}

static void require_open(const coro_scope *scope)
{
    if (!scope->scheduler)
        coro_misuse_(NULL, "a scope was used while it was not open: see CORO_BEGIN_SCOPE");
}

/* `cause` is NULL unless a child has failed. */
static void fail(coro_scope *scope, int error, bool cut_short, const coro_failure *cause)
{
    require_open(scope);
    if (error >= 0)
        coro_misuse_(NULL, "a scope can only fail with a negative error");
    if (scope->error)
        return;
    scope->error = error;
    scope->failure = cause ? *cause : (coro_failure){.error = error};
    scope->cut_short = cut_short;
    cancel_children(scope);
    if (scope->owner) {
        scope->owner->failed_scopes++;
        if (!scope->closing)
            coro_interrupt_(scope->owner);
    }
}

void coro_scope_fail(coro_scope *scope, int error)
{
    fail(scope, error, true, NULL);
}

void coro_scope_interrupt(coro_scope *scope, int error)
{
    fail(scope, error, scope->workers > 0, NULL);
}

void coro_scope_add_guard(coro_scope *scope, coro_guard *guard)
{
    require_open(scope);
    guard->next = scope->guards;
    scope->guards = guard;
}

/* ---- Groups: coro_all_of() and coro_first_of() ---- */

static void forget_failure(coro_task *task)
{
    if (task->scope)
        list_remove(&task->scope->unjoined, &task->sibling);
    task->scope = NULL;
}

static void forget_failures(coro_scope *scope)
{
    while (scope->unjoined.first)
        forget_failure(TASK_OF(scope->unjoined.first, sibling));
}

static int first_failure(const coro_scope *scope)
{
    return scope->unjoined.first ? TASK_OF(scope->unjoined.first, sibling)->status : 0;
}

static const coro_failure *first_cause(const coro_scope *scope)
{
    return &TASK_OF(scope->unjoined.first, sibling)->failure;
}

/* Daemons belong to no group. */
static void decide(coro_scope *scope, int outcome)
{
    scope->decided = true;
    scope->outcome = outcome;
    for (coro_link *link = scope->children.first; link; link = link->next)
        if (!TASK_OF(link, sibling)->daemon)
            coro_cancel(TASK_OF(link, sibling));
}

/* The group's outcome, or CORO_WAITING_ while a worker is left. */
static int advance_group(coro_scope *scope, coro_wait_kind kind, coro_task **winner)
{
    if (!scope->decided && kind == CORO_WAIT_FIRST && scope->any_ended)
        decide(scope, scope->first_status);
    if (!scope->decided && kind == CORO_WAIT_ALL && first_failure(scope))
        decide(scope, first_failure(scope));
    if (scope->workers)
        return CORO_WAITING_;

    int outcome = scope->decided ? scope->outcome : kind == CORO_WAIT_FIRST ? -ECHILD : 0;
    for (coro_link *link = scope->unjoined.first; outcome && link; link = link->next)
        if (TASK_OF(link, sibling)->status == outcome && !scope->owner->inherits_failure)
            coro_inherit_failure_(scope->owner, &TASK_OF(link, sibling)->failure);
    if (winner)
        *winner = scope->first;
    forget_failures(scope);
    scope->first = NULL;
    scope->any_ended = scope->decided = false;
    return outcome;
}

static bool withdraw_at_once(coro_task *task)
{
    (void)task;
    return true;
}

static coro_wait wait_for_group(coro_scope *scope, coro_wait_kind kind, coro_task **winner)
{
    coro_task *task = coro_require_task_();
    if (scope->owner != task)
        coro_misuse_(task->leaf, "waits for the children of a scope that its task does not own");
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    int outcome = advance_group(scope, kind, winner);
    if (outcome != CORO_WAITING_)
        return coro_done(outcome);
    return coro_block((coro_reason){kind, scope, .data = winner, .withdraw = withdraw_at_once});
}

coro_wait coro_all_of(coro_scope *scope)
{
    return wait_for_group(scope, CORO_WAIT_ALL, NULL);
}

coro_wait coro_first_of(coro_scope *scope, coro_task **winner)
{
    return wait_for_group(scope, CORO_WAIT_FIRST, winner);
}

/* ---- Joining ---- */

static bool withdraw_joiner(coro_task *task)
{
    list_remove(&((coro_task *)task->reason.object)->joiners, &task->queue);
    return true;
}

/* A task that has been joined is done with, and cannot win a later coro_first_of(). */
static void withdraw_from_race(const coro_task *joiner, const coro_task *task)
{
    for (coro_scope *scope = joiner->open_scopes; scope; scope = scope->outer) {
        if (scope->first == task) {
            scope->first = NULL;
            scope->any_ended = false;
        }
    }
}

coro_wait coro_join(coro_task *task)
{
    coro_task *self = coro_require_task_();
    if (!task->id || task->allocated_size)
        coro_misuse_(self->leaf, "joins a task that did not come from CORO_START");
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    if (task == self)
        return coro_done(-EDEADLK);
    if (task->state == CORO_TASK_ENDED) {
        forget_failure(task);
        withdraw_from_race(self, task);
        if (task->status)
            coro_inherit_failure_(self, &task->failure);
        return coro_done(task->status);
    }
    list_append(&task->joiners, &self->queue);
    return coro_block((coro_reason){CORO_WAIT_JOIN, task, .withdraw = withdraw_joiner});
}

/* ---- Ends ---- */

static void tell_owner(coro_scope *scope)
{
    coro_task *owner = scope->owner;
    if (!owner || owner->state != CORO_TASK_WAITING || owner->reason.object != scope)
        return;
    if (scope->closing) {
        /* An unjoined failure has to cancel the rest, and the last worker, the daemons. */
        if (!scope->children.first ||
            (!scope->decided && (!scope->workers || first_failure(scope))))
            coro_ready(owner, 0);
    } else if (owner->reason.kind == CORO_WAIT_ALL || owner->reason.kind == CORO_WAIT_FIRST) {
        int outcome = advance_group(scope, owner->reason.kind, owner->reason.data);
        if (outcome != CORO_WAITING_)
            coro_ready(owner, outcome);
    }
}

void coro_scope_child_ended_(coro_scope *scope, coro_task *task)
{
    bool joinable = !task->allocated_size;
    bool failed = task->status && !(task->status == -ECANCELED && task->cancelled);
    list_remove(&scope->children, &task->sibling);
    task->scope = NULL;
    if (!task->daemon) {
        scope->workers--;
        if (!scope->any_ended && !task->joiners.first) {
            scope->any_ended = true;
            scope->first = joinable ? task : NULL;
            scope->first_status = task->status;
        }
    }

    if (task->joiners.first) {
        for (coro_link *link = task->joiners.first; task->status && link; link = link->next)
            coro_inherit_failure_(TASK_OF(link, queue), &task->failure);
        queue_ready_all(&task->joiners, task->status);
    } else if (failed && joinable) {
        task->scope = scope;
        list_append(&scope->unjoined, &task->sibling);
    } else if (failed) {
        fail(scope, task->status, !task->daemon || scope->workers, &task->failure);
    }
    tell_owner(scope);
}

/* An interruption, or a daemon's failure, does not undo work that was completed all the same. */
static int final_status(const coro_scope *scope, int body)
{
    if (body && body != -ECANCELED)
        return body;
    if (scope->error && (body || scope->cut_short))
        return scope->error;
    return body ? body : first_failure(scope);
}

/* An interruption, such as a timeout, counts as raised at the wait that it cut short. */
static void find_cause(const coro_scope *scope, int body, int status, coro_failure *failure)
{
    if (status == scope->error && status != body && (scope->failure.file || !body))
        *failure = scope->failure;
    else if (!body && status == first_failure(scope))
        *failure = *first_cause(scope);
    failure->error = status;
}

int coro_scope_finish_(coro_scope *scope, int body, coro_failure *failure)
{
    int status = final_status(scope, body);
    if (CORO_UNLIKELY_(status < 0))
        find_cause(scope, body, status, failure);
    forget_failures(scope);
    for (coro_guard *guard; (guard = scope->guards);) {
        scope->guards = guard->next;
        guard->release(guard);
    }
    *scope = (coro_scope){0};
    return status;
}

int coro_scope_close_(coro_scope *scope, int status)
{
    coro_task *task = scope->owner;
    if (!scope->closing) {
        scope->closing = true;
        scope->decided = false;
        scope->outcome = status;
    }
    if (status == CORO_DESTROYING_) {
        scope->outcome = status;
        coro_scope_destroy_children_(scope);
    }
    bool cancelled = task->cancelled || task->failed_scopes > (scope->error != 0);
    if (cancelled && scope->workers && !scope->outcome && !scope->decided) {
        scope->outcome = -ECANCELED;
        coro_raised_at_(task, scope->frame, -ECANCELED);
    }
    if (!scope->decided && (scope->outcome || !scope->workers || first_failure(scope))) {
        scope->decided = true;
        cancel_children(scope);
    }
    if (scope->children.first)
        return coro_block((coro_reason){CORO_WAIT_ALL, scope, .withdraw = withdraw_at_once}).status;

    task->open_scopes = scope->outer;
    task->failed_scopes -= scope->error != 0;
    return coro_scope_finish_(scope, scope->outcome, &task->failure);
}
