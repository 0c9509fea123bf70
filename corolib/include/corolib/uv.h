/* Timers, TCP and pipes for corolib's tasks, from libuv. Link with corolib-uv.
 *
 * But for the first three, these functions are for tasks of a coro_uv's scheduler. Errors are
 * libuv's, which on Linux are negated errno values. Every wait here can be cancelled at once. */
#ifndef COROLIB_UV_H
#define COROLIB_UV_H

#include <corolib.h>
#include <uv.h>

/* A scheduler whose tasks run whenever a libuv loop does. */
typedef struct coro_uv {
    coro_scheduler scheduler;
    uv_async_t wake_up;
    uv_prepare_t before_poll;
    uv_idle_t keep_busy;
    bool stops_loop;
} coro_uv;

/* Ignores SIGPIPE, unless the program handles it, so that writing to a closed peer is an error.
 * The loop stays alive while any task does. */
int coro_uv_init(coro_uv *uv, uv_loop_t *loop);
/* Runs the loop until every task has ended. Returns 0, or the error of the scheduler's scope. */
int coro_uv_run(coro_uv *uv);
/* Destroys the tasks that are left, and turns the loop once to close its handles. Not from within
 * the loop. */
void coro_uv_deinit(coro_uv *uv);

CORO_WAITABLE coro_sleep(uint64_t milliseconds);
/* Interrupts the scope with -ETIMEDOUT, unless it has ended by then. Gives 0 or -ENOMEM. */
int coro_timeout(coro_scope *scope, uint64_t milliseconds);

/* A socket, a listener or a pipe. One task may read or accept while another writes. */
typedef struct coro_stream coro_stream;

/* `address` is an IPv4 or IPv6 literal. `*out` is set only on success, and is the caller's to
 * close. */
int coro_tcp_listen(const char *address, int port, coro_stream **out);
CORO_WAITABLE coro_tcp_connect(const char *address, int port, coro_stream **out);
CORO_WAITABLE coro_accept(coro_stream *listener, coro_stream **out);
/* Takes over, on success, one end of a pipe or a Unix socket. */
int coro_pipe_open(int descriptor, coro_stream **out);

/* Waits for at least one byte. `*count` is 0 at the end of the stream. */
CORO_WAITABLE coro_read(coro_stream *stream, void *buffer, size_t size, size_t *count);
/* Waits until the kernel has all the bytes. If the wait is cancelled the rest still follow, unless
 * the stream is closed first. */
CORO_WAITABLE coro_write(coro_stream *stream, const void *bytes, size_t size);

/* Interrupts the scope with -ECONNRESET when the peer stops sending, for a task that waits on
 * something else. What arrives meanwhile is kept for coro_read(); past 1 MiB the error is -ENOBUFS.
 * Gives 0, -ENOMEM, or -EBUSY if the stream already guards a scope. */
int coro_guard_hangup(coro_scope *scope, coro_stream *stream);

/* The local port, or an error. */
int coro_tcp_port(const coro_stream *stream);
/* Tells a socket's peer that nothing more will be written. */
int coro_stream_shutdown(coro_stream *stream);
/* Never waits, so it suits CORO_FINALLY. Accepts NULL. Tasks that wait on the stream get -EBADF. */
void coro_stream_close(coro_stream *stream);

#endif
