/* Mutex, event, semaphore and channel. What a waiter asked for is handed to it directly, so that
 * nobody can take it while the waiter is in the ready queue. */
#include "internal.h"

#include <string.h>

#define SAME_WAITERS(type) (offsetof(type, waiters) == offsetof(coro_mutex, waiters))
_Static_assert(SAME_WAITERS(coro_event) && SAME_WAITERS(coro_semaphore) &&
                   SAME_WAITERS(coro_channel),
               "waiters_of() serves them all");

static coro_list *waiters_of(void *object)
{
    return (coro_list *)(void *)((char *)object + offsetof(coro_mutex, waiters));
}

static bool leave_queue(coro_task *task)
{
    list_remove(waiters_of(task->reason.object), &task->queue);
    return true;
}

static coro_wait join_queue(coro_wait_kind kind, void *object, void *data)
{
    list_append(waiters_of(object), &coro_require_task_()->queue);
    return coro_block((coro_reason){kind, object, .data = data, .withdraw = leave_queue});
}

static bool holds(const coro_mutex *mutex, const coro_task *task)
{
    return task && mutex->holder == task && mutex->holder_id == task->id;
}

/* An inspector may stop the program anywhere, and must not see one task with another's id. */
static void set_holder(coro_mutex *mutex, coro_task *task)
{
    mutex->holder = NULL;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    mutex->holder_id = task ? task->id : 0;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    mutex->holder = task;
}

bool coro_try_lock(coro_mutex *mutex)
{
    if (mutex->holder)
        return false;
    set_holder(mutex, coro_require_task_());
    return true;
}

coro_wait coro_lock(coro_mutex *mutex)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    if (coro_try_lock(mutex))
        return coro_done(0);
    if (holds(mutex, coro_current()))
        return coro_done(-EDEADLK);
    return join_queue(CORO_WAIT_MUTEX, mutex, NULL);
}

/* Ready first, or for a moment the next task would seem to wait for itself. */
static void pass_on(coro_mutex *mutex)
{
    coro_task *next = queue_pop(&mutex->waiters);
    if (next)
        coro_ready(next, 0);
    set_holder(mutex, next);
}

void coro_unlock(coro_mutex *mutex)
{
    coro_task *task = coro_require_task_();
    if (!holds(mutex, task))
        coro_misuse_(task->leaf, "unlocked a mutex that its task does not hold");
    pass_on(mutex);
}

void coro_unlock_if_held(coro_mutex *mutex)
{
    if (holds(mutex, coro_current()))
        pass_on(mutex);
}

coro_wait coro_event_wait(coro_event *event)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    return event->is_set ? coro_done(0) : join_queue(CORO_WAIT_EVENT, event, NULL);
}

void coro_event_set(coro_event *event)
{
    event->is_set = true;
    queue_ready_all(&event->waiters, 0);
}

void coro_event_reset(coro_event *event)
{
    event->is_set = false;
}

coro_wait coro_permit_acquire(coro_permit *permit, coro_semaphore *semaphore)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    if (permit && permit->semaphore)
        return coro_done(-EDEADLK);
    if (!semaphore->permits)
        return join_queue(CORO_WAIT_SEMAPHORE, semaphore, permit);
    semaphore->permits--;
    if (permit)
        permit->semaphore = semaphore;
    return coro_done(0);
}

coro_wait coro_semaphore_acquire(coro_semaphore *semaphore)
{
    return coro_permit_acquire(NULL, semaphore);
}

void coro_semaphore_release(coro_semaphore *semaphore)
{
    coro_task *next = queue_pop(&semaphore->waiters);
    if (!next) {
        semaphore->permits++;
        return;
    }
    coro_permit *permit = next->reason.data;
    if (permit)
        permit->semaphore = semaphore;
    coro_ready(next, 0);
}

void coro_permit_release(coro_permit *permit)
{
    coro_semaphore *semaphore = permit->semaphore;
    permit->semaphore = NULL;
    if (semaphore)
        coro_semaphore_release(semaphore);
}

/* For a task that is destroyed after being served, before it could know. */
void coro_give_back_(coro_task *task)
{
    if (task->status)
        return;
    if (task->reason.kind == CORO_WAIT_MUTEX)
        pass_on(task->reason.object);
    else if (task->reason.kind == CORO_WAIT_SEMAPHORE && task->reason.data)
        coro_permit_release(task->reason.data);
    else if (task->reason.kind == CORO_WAIT_SEMAPHORE)
        coro_semaphore_release(task->reason.object);
}

static void check_size(const coro_channel *channel, size_t size)
{
    if (size != channel->item_size)
        coro_misuse_(NULL, "an item's size is not that of its channel");
}

static coro_task *pop_waiter(coro_channel *channel, coro_wait_kind kind)
{
    coro_link *first = channel->waiters.first;
    return first && TASK_OF(first, queue)->reason.kind == kind ? queue_pop(&channel->waiters)
                                                               : NULL;
}

static void *item_at(const coro_channel *channel, size_t position)
{
    return (char *)channel->items +
           (channel->head + position) % channel->capacity * channel->item_size;
}

int coro_try_send_(coro_channel *channel, const void *item, size_t size)
{
    check_size(channel, size);
    if (channel->closed)
        return -EPIPE;
    coro_task *receiver = pop_waiter(channel, CORO_WAIT_RECEIVE);
    if (receiver) {
        memcpy(receiver->reason.data, item, size);
        coro_ready(receiver, 0);
        return 0;
    }
    if (channel->count == channel->capacity)
        return -EAGAIN;
    memcpy(item_at(channel, channel->count++), item, size);
    return 0;
}

int coro_try_receive_(coro_channel *channel, void *item, size_t size)
{
    check_size(channel, size);
    coro_task *sender = pop_waiter(channel, CORO_WAIT_SEND);
    if (channel->count) {
        memcpy(item, item_at(channel, 0), size);
        channel->head = (channel->head + 1) % channel->capacity;
        channel->count--;
        if (sender)
            memcpy(item_at(channel, channel->count++), sender->reason.data, size);
    } else if (sender) {
        memcpy(item, sender->reason.data, size);
    } else {
        return channel->closed ? -EPIPE : -EAGAIN;
    }
    if (sender)
        coro_ready(sender, 0);
    return 0;
}

coro_wait coro_send_(coro_channel *channel, const void *item, size_t size)
{
    int status = coro_cancelled() ? -ECANCELED : coro_try_send_(channel, item, size);
    return status == -EAGAIN ? join_queue(CORO_WAIT_SEND, channel, (void *)item)
                             : coro_done(status);
}

coro_wait coro_receive_(coro_channel *channel, void *item, size_t size)
{
    int status = coro_cancelled() ? -ECANCELED : coro_try_receive_(channel, item, size);
    return status == -EAGAIN ? join_queue(CORO_WAIT_RECEIVE, channel, item) : coro_done(status);
}

void coro_channel_close(coro_channel *channel)
{
    channel->closed = true;
    queue_ready_all(&channel->waiters, -EPIPE);
}
