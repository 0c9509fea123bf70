// A service of C++20 coroutines, for the benchmark. With -DTYPES=N it has N kinds of chain.
#include <array>
#include <coroutine>
#include <exception>
#include <utility>

#include "service.h"

#ifndef TYPES
#define TYPES 1
#endif

struct task {
    struct promise_type {
        std::coroutine_handle<> continuation = std::noop_coroutine();

        struct return_to_caller : std::suspend_always {
            static std::coroutine_handle<>
            await_suspend(std::coroutine_handle<promise_type> self) noexcept
            {
                return self.promise().continuation;
            }
        };

        task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        return_to_caller final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }
    };

    std::coroutine_handle<promise_type> handle;

    bool await_ready() const
    {
        return false;
    }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) const
    {
        handle.promise().continuation = caller;
        return handle;
    }
    void await_resume() const
    {
        handle.destroy();
    }
};

// For the peer: what the outermost frame of each chain continues with.
void *chain_end = std::noop_coroutine().address();

struct readable : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> self)
    {
        add_leaf(self.address());
    }
};

static task read_request(long client, uint64_t *buffer)
{
    if (client < 0)
        end_service();
    if (client % 4 == 0) {
        co_await readable{};
        buffer[0] = client;
    }
    co_await readable{};
    buffer[0]++;
}

static task handle_request(long client, uint64_t *buffer, long depth)
{
    if (depth > 1)
        co_await handle_request(client, buffer, depth - 1);
    else
        co_await read_request(client, buffer);
    buffer[0]++;
}

template <size_t kind> static task serve_client(long client)
{
    uint64_t *buffer = make_ballast();
    co_await handle_request(client, buffer, service.depth - 2);
    buffer[0] += kind;
    free(buffer);
}

template <size_t... kinds> static auto all_servers(std::index_sequence<kinds...>)
{
    return std::array{serve_client<kinds>...};
}

int main(int, char **argv)
{
    start_service(argv);
    auto servers = all_servers(std::make_index_sequence<TYPES>());
    auto *clients = new task[service.chains];
    for (long client = 0; client < service.chains; client++) {
        clients[client] = servers[client % TYPES](client);
        clients[client].handle.resume();
    }
    servers[0](-1).handle.resume();
    delete[] clients;
}
