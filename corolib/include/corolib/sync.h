/* What tasks wait on. Waiters are served in order of arrival. A wait that is cancelled has taken
 * nothing, and one that has been served succeeds even if its task is cancelled before it runs. */
#ifndef COROLIB_SYNC_H
#define COROLIB_SYNC_H

#include "task.h"

/* Raises -EDEADLK if the running task holds the mutex already. */
CORO_WAITABLE coro_lock(coro_mutex *mutex);
bool coro_try_lock(coro_mutex *mutex);
/* Aborts unless the running task holds the mutex. */
void coro_unlock(coro_mutex *mutex);
/* For CORO_FINALLY, which does not know how far the body came. */
void coro_unlock_if_held(coro_mutex *mutex);

/* An event stays set, letting every waiter through, until it is reset. */
CORO_WAITABLE coro_event_wait(coro_event *event);
void coro_event_set(coro_event *event);
void coro_event_reset(coro_event *event);

/* A semaphore that starts with so many permits. One that is zeroed has none. */
#define CORO_SEMAPHORE(count)                                                                      \
    {                                                                                              \
        .permits = (count)                                                                         \
    }
CORO_WAITABLE coro_semaphore_acquire(coro_semaphore *semaphore);
void coro_semaphore_release(coro_semaphore *semaphore);
/* The same through a zeroed coro_permit in the frame. Releasing does nothing unless it holds one,
 * so it suits CORO_FINALLY. Acquiring raises -EDEADLK if it does already. */
CORO_WAITABLE coro_permit_acquire(coro_permit *permit, coro_semaphore *semaphore);
void coro_permit_release(coro_permit *permit);

/* A channel that buffers in the caller's array. */
#define CORO_CHANNEL(array)                                                                        \
    {                                                                                              \
        .items = (array), .item_size = sizeof(__typeof__((array)[0])),                             \
        .capacity = sizeof(array) / sizeof(__typeof__((array)[0]))                                 \
    }
/* A channel with no buffer: each send waits for its receive. */
#define CORO_RENDEZVOUS(type)                                                                      \
    {                                                                                              \
        .item_size = sizeof(type)                                                                  \
    }

/* These copy `*item`, which must outlive the wait, and abort if its size is not the channel's.
 * They raise -EPIPE once the channel is closed and, for receivers, empty. */
#define coro_send(channel, item) coro_send_(channel, item, sizeof(__typeof__(*(item))))
#define coro_receive(channel, item) coro_receive_(channel, item, sizeof(__typeof__(*(item))))
/* The same without waiting, for plain C too: 0, -EAGAIN or -EPIPE. */
#define coro_try_send(channel, item) coro_try_send_(channel, item, sizeof(__typeof__(*(item))))
#define coro_try_receive(channel, item)                                                            \
    coro_try_receive_(channel, item, sizeof(__typeof__(*(item))))
void coro_channel_close(coro_channel *channel);

CORO_WAITABLE coro_send_(coro_channel *channel, const void *item, size_t size);
CORO_WAITABLE coro_receive_(coro_channel *channel, void *item, size_t size);
int coro_try_send_(coro_channel *channel, const void *item, size_t size);
int coro_try_receive_(coro_channel *channel, void *item, size_t size);

/* Waits for one coro_wake(), which may have come already, and raises its error. The value is then
 * in `waker->value`, and the waker can be used again. */
CORO_WAITABLE coro_woken(coro_waker *waker);
/* Safe from any thread. `error` is 0 or negative. The waker may be gone when this returns. */
void coro_wake(coro_waker *waker, void *value, int error);

#endif
