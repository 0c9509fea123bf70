/* The ways to get a stream: listening, accepting, connecting and adopting a pipe. */
#include "adapter.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Hands the stream over, or closes it after an error. */
static int deliver(coro_stream *stream, int error, coro_stream **out)
{
    if (error)
        coro_stream_close(stream);
    else
        *out = stream;
    return error;
}

static int create_tcp(const char *text, int port, union address *address, coro_stream **out)
{
    *out = NULL;
    if (port < 0 || port > UINT16_MAX ||
        (uv_ip4_addr(text, port, &address->v4) && uv_ip6_addr(text, port, &address->v6)))
        return -EINVAL;
    *out = coro_stream_create_(coro_uv_current_loop_(), UV_TCP);
    return *out ? 0 : -ENOMEM;
}

static int take_client(coro_stream *listener, coro_stream **out)
{
    coro_stream *client = coro_stream_create_(listener->handle.loop, UV_TCP);
    if (!client)
        return -ENOMEM;
    listener->has_client = false;
    return deliver(client, uv_accept(&listener->stream, &client->stream), out);
}

static void on_client(uv_stream_t *handle, int status)
{
    coro_stream *listener = (coro_stream *)handle;
    listener->has_client = status == 0;
    if (listener->reader)
        ready_reader(listener,
                     status ? status : take_client(listener, listener->reader->reason.data));
}

int coro_tcp_listen(const char *address, int port, coro_stream **out)
{
    union address parsed;
    coro_stream *stream;
    int error = create_tcp(address, port, &parsed, &stream);
    if (!error)
        error = uv_tcp_bind(&stream->tcp, &parsed.any, 0);
    if (!error)
        error = uv_listen(&stream->stream, SOMAXCONN, on_client);
    return deliver(stream, error, out);
}

coro_wait coro_accept(coro_stream *listener, coro_stream **out)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    if (listener->reader)
        return coro_done(-EBUSY);
    if (listener->has_client)
        return coro_done(take_client(listener, out));
    return coro_stream_block_(listener, CORO_WAIT_ACCEPT, out, coro_stream_withdraw_);
}

static void on_connected(uv_connect_t *request, int status)
{
    coro_stream *stream = OWNER_OF(request, coro_stream, connection);
    if (!stream->reader)
        return;
    coro_stream **out = stream->reader->reason.data;
    ready_reader(stream, status);
    deliver(stream, status, out);
}

static bool withdraw_connect(coro_task *task)
{
    coro_stream_withdraw_(task);
    coro_stream_close(task->reason.object);
    return true;
}

coro_wait coro_tcp_connect(const char *address, int port, coro_stream **out)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    union address parsed;
    coro_stream *stream;
    int error = create_tcp(address, port, &parsed, &stream);
    if (!error)
        error = uv_tcp_connect(&stream->connection, &stream->tcp, &parsed.any, on_connected);
    if (error)
        return coro_done(deliver(stream, error, out));
    return coro_stream_block_(stream, CORO_WAIT_CONNECT, out, withdraw_connect);
}

int coro_pipe_open(int descriptor, coro_stream **out)
{
    /* libuv aborts on a descriptor that epoll refuses, such as a regular file's. */
    uv_handle_type type = uv_guess_handle(descriptor);
    if (type != UV_NAMED_PIPE && type != UV_TTY)
        return -EINVAL;
    coro_stream *stream = coro_stream_create_(coro_uv_current_loop_(), UV_NAMED_PIPE);
    return deliver(stream, stream ? uv_pipe_open(&stream->pipe, descriptor) : -ENOMEM, out);
}

int coro_tcp_port(const coro_stream *stream)
{
    union address address;
    int size = sizeof address;
    if (stream->handle.type != UV_TCP)
        return -ENOTSOCK;
    int error = uv_tcp_getsockname(&stream->tcp, &address.any, &size);
    if (error)
        return error;
    return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}
