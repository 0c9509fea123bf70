// kv-server PORT: enough of Redis for redis-cli and redis-benchmark, with one task per client.
// It listens on loopback only. Port 0 picks a free one. SIGINT or SIGTERM ends it.
#include "commands.h"
#include "store.h"

#include <corolib/uv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    LEAST_READ = 128,
    FLUSH_SIZE = 64 << 10,
    LINGER_MS = 2000,
    ACCEPT_RETRY_MS = 100,
};

struct client {
    coro_stream *stream;
    struct buffer in, out;
    size_t parsed; // bytes of `in` that have been answered
    struct request request;
};

static CORO_DECLARE(void, send_replies, (struct client * client));

CORO_BEGIN(send_replies, await_room)
{
    if (self->client->out.failed)
        CORO_FAIL(-ENOMEM);
    CORO_WAIT(await_room,
              coro_write(self->client->stream, self->client->out.bytes, self->client->out.size));
    buffer_drop(&self->client->out, self->client->out.size);
}
CORO_END;

// Gives false at the end of the stream.
static CORO_DECLARE(bool, read_more, (coro_stream * stream, struct buffer *in), { size_t count; });

CORO_BEGIN(read_more, await_request)
{
    if (!buffer_reserve(self->in, LEAST_READ))
        CORO_FAIL(-ENOMEM);
    CORO_WAIT(await_request, coro_read(self->stream, self->in->bytes + self->in->size,
                                       self->in->capacity - self->in->size, &self->count));
    self->in->size += self->count;
    CORO_RETURN(self->count > 0);
}
CORO_END;

// The part of BLPOP that waits. A timeout or a hang-up interrupts its scope.
static CORO_DECLARE(
    void, blpop, (struct client * client, const char *key, size_t key_count, uint64_t timeout_ms), {
        coro_scope scope;
        struct blocked_pop pop;
    });

CORO_BEGIN_SCOPE(blpop, await_push)
{
    if (self->timeout_ms)
        CORO_CHECK(coro_timeout(&self->scope, self->timeout_ms));
    CORO_CHECK(coro_guard_hangup(&self->scope, self->client->stream));
    CORO_CHECK(blocked_pop_enter(&self->pop, self->client->request.words + 1, self->key_count));
    CORO_WAIT(await_push, coro_woken(&self->pop.waker));
    reply_popped(&self->client->out, self->client->request.words[1 + self->pop.key_index],
                 self->pop.item->word);
}
CORO_FINALLY
{
    blocked_pop_leave(&self->pop);
    free(self->pop.item);
}
CORO_END;

// Closing a socket with unread input resets it, and the client may never see the last reply.
static CORO_DECLARE(void, say_goodbye, (struct client * client), {
    coro_scope scope;
    CORO_EMBED(send_replies);
    CORO_EMBED(read_more);
});

CORO_BEGIN_SCOPE(say_goodbye, await_last_reply, await_hangup)
{
    CORO_AWAIT(await_last_reply, send_replies, self->client);
    CORO_CHECK(coro_stream_shutdown(self->client->stream));
    CORO_CHECK(coro_timeout(&self->scope, LINGER_MS));
    do {
        self->client->in.size = 0;
        CORO_AWAIT(await_hangup, read_more, self->client->stream, &self->client->in);
    } while (self->read_more.result);
}
CORO_END;

// Gives false if the connection is to be closed.
static CORO_DECLARE(bool, answer, (struct client * client), {
    struct call call;
    enum outcome outcome;
    int error;
    union {
        CORO_EMBED(send_replies);
        CORO_EMBED(blpop);
    };
});

CORO_BEGIN(answer, await_earlier_replies, await_item)
{
    self->call =
        (struct call){self->client->request.words, self->client->request.count, &self->client->out};
    // The lists may fill while earlier replies are sent, so the command is tried again after that.
    while ((self->outcome = run_command(&self->call)) == MUST_BLOCK && self->client->out.size > 0)
        CORO_AWAIT(await_earlier_replies, send_replies, self->client);
    if (self->outcome != MUST_BLOCK)
        CORO_RETURN(self->outcome == ANSWERED);
    CORO_TRY
    {
        CORO_AWAIT(await_item, blpop, self->client, self->call.words[1].text, self->call.count - 2,
                   self->call.timeout_ms);
    }
    CORO_CATCH(self->error)
    {
        if (self->error != -ETIMEDOUT)
            CORO_FAIL(self->error);
        reply_number(&self->client->out, '*', -1);
    }
    CORO_RETURN(true);
}
CORO_END;

// True if a whole request was there to take.
static bool take_request(struct client *client)
{
    size_t size = client->parsed < client->in.size
                      ? parse_request(client->in.bytes + client->parsed,
                                      client->in.size - client->parsed, &client->request)
                      : 0;
    client->parsed += size;
    if (size == 0) {
        buffer_drop(&client->in, client->parsed);
        client->parsed = 0;
    }
    return size > 0;
}

static CORO_DECLARE(void, serve_client, (coro_stream * stream), {
    struct client client;
    int error;
    union {
        CORO_EMBED(read_more);
        CORO_EMBED(answer);
        CORO_EMBED(send_replies);
        CORO_EMBED(say_goodbye);
    };
});

CORO_BEGIN(serve_client, await_answer, await_flush, await_sent, await_input, await_goodbye)
{
    self->client.stream = self->stream;
    CORO_TRY
    {
        for (;;) {
            if (take_request(&self->client)) {
                if (self->client.request.count == 0)
                    continue;
                CORO_AWAIT(await_answer, answer, &self->client);
                if (!self->answer.result)
                    break;
                if (self->client.out.size >= FLUSH_SIZE)
                    CORO_AWAIT(await_flush, send_replies, &self->client);
            } else if (self->client.request.complaint) {
                reply_line(&self->client.out, '-', self->client.request.complaint);
                break;
            } else {
                CORO_AWAIT(await_sent, send_replies, &self->client);
                CORO_AWAIT(await_input, read_more, self->stream, &self->client.in);
                if (!self->read_more.result)
                    CORO_RETURN();
            }
        }
        CORO_AWAIT(await_goodbye, say_goodbye, &self->client);
    }
    CORO_CATCH(self->error)
    {
        // One client's trouble ends its own task, and must not fail the scope of them all.
    }
}
CORO_FINALLY
{
    coro_stream_close(self->stream);
    free(self->client.in.bytes);
    free(self->client.out.bytes);
    free(self->client.request.words);
}
CORO_END;

static CORO_DECLARE(void, accept_clients, (int port), {
    coro_scope scope;
    coro_stream *listener, *stream;
    unsigned long accepted;
    int error;
});

CORO_BEGIN_SCOPE(accept_clients, await_client, await_retry)
{
    CORO_CHECK(coro_tcp_listen("127.0.0.1", self->port, &self->listener));
    printf("ready on 127.0.0.1:%d\n", coro_tcp_port(self->listener));
    fflush(stdout);
    for (;;) {
        CORO_TRY
        {
            CORO_WAIT(await_client, coro_accept(self->listener, &self->stream));
            char name[CORO_NAME_SIZE];
            snprintf(name, sizeof name, "client-%lu", ++self->accepted);
            if (CORO_SPAWN(&self->scope, name, serve_client, self->stream) < 0)
                coro_stream_close(self->stream);
            self->stream = NULL;
        }
        CORO_CATCH(self->error)
        {
            fprintf(stderr, "kv-server: cannot accept a client: %s\n", uv_strerror(self->error));
            CORO_WAIT(await_retry, coro_sleep(ACCEPT_RETRY_MS));
        }
    }
}
CORO_FINALLY
{
    coro_stream_close(self->stream);
    coro_stream_close(self->listener);
}
CORO_END;

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    coro_cancel(handle->data);
}

static int serve(uv_loop_t *loop, int port)
{
    coro_uv uv;
    int error = coro_uv_init(&uv, loop);
    if (error)
        return error;
    CORO_TASK(accept_clients) server;
    CORO_START(&uv.scheduler.scope, &server, "server", accept_clients, port);

    uv_signal_t signals[2];
    for (int i = 0; i < 2; i++) {
        uv_signal_init(loop, &signals[i]);
        signals[i].data = &server.task;
        uv_signal_start(&signals[i], on_signal, i == 0 ? SIGINT : SIGTERM);
    }
    error = coro_uv_run(&uv);
    for (int i = 0; i < 2; i++)
        uv_close((uv_handle_t *)&signals[i], NULL);
    coro_uv_deinit(&uv);
    store_clear();
    return error;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long port = argc == 2 ? strtol(argv[1], &end, 10) : -1;
    if (port < 0 || port > UINT16_MAX || end == argv[1] || *end) {
        fprintf(stderr, "usage: kv-server PORT   (0 to 65535; 0 picks a free one)\n");
        return 2;
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    // Where Yama restricts ptrace, this lets the same user's debugger attach.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    uv_loop_t loop;
    int error = uv_loop_init(&loop);
    if (!error) {
        error = serve(&loop, (int)port);
        uv_loop_close(&loop);
    }
    if (error)
        fprintf(stderr, "kv-server: cannot serve on port %ld: %s\n", port, uv_strerror(error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
