// One program in many shapes, for the sweep: shapes SHAPE SIZE SEED. It ends by crashing inside a
// coroutine, and prints how many coroutines it has.
#include <algorithm>
#include <coroutine>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>
#include <vector>

static long made;
static std::vector<std::coroutine_handle<>> parked;

struct park : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> self)
    {
        parked.push_back(self);
    }
};

// It starts at once, and any number may await it.
struct task {
    struct promise_type {
        std::vector<std::coroutine_handle<>> waiters;

        struct wake_all : std::suspend_always {
            static void await_suspend(std::coroutine_handle<promise_type> self) noexcept
            {
                for (std::coroutine_handle<> waiter : self.promise().waiters)
                    waiter.resume();
            }
        };

        task get_return_object()
        {
            made++;
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        wake_all final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };

    std::coroutine_handle<promise_type> handle;

    bool await_ready() const
    {
        return handle.done();
    }
    void await_suspend(std::coroutine_handle<> waiter) const
    {
        handle.promise().waiters.push_back(waiter);
    }
    void await_resume() const
    {
    }
};

static task leaf(long id)
{
    co_await park{};
    printf("%ld\n", id);
}

static task follow(task child, long id)
{
    co_await child;
    printf("%ld\n", id);
}

static task crash()
{
    co_await park{};
    printf("%ld\n", made);
    fflush(stdout);
    raise(SIGSEGV);
    co_await park{};
}

static std::vector<task> tasks;
static std::vector<void *> blocks;

// Blocks of up to `largest` bytes, with a chain after every 64, of which `percent` are then freed.
static void fill_heap(long count, size_t largest, unsigned percent, std::mt19937_64 &random)
{
    size_t first = blocks.size();
    for (long i = 0; i < count; i++) {
        blocks.push_back(calloc(1, 1 + random() % largest));
        if (i % 64 == 0)
            tasks.push_back(follow(leaf(i), i));
    }
    std::shuffle(blocks.begin() + (long)first, blocks.end(), random);
    for (long i = 0; i < count * percent / 100; i++) {
        free(blocks.back());
        blocks.pop_back();
    }
}

// Each thread stays until all have their own arena.
static void fill_arenas(int arenas, long count, std::mt19937_64 &random)
{
    fill_heap(count, 200, 30, random);
    if (arenas > 1)
        std::thread(fill_arenas, arenas - 1, count, std::ref(random)).join();
}

int main(int, char **argv)
{
    std::string shape = argv[1];
    long size = strtol(argv[2], nullptr, 10);
    std::mt19937_64 random(strtoul(argv[3], nullptr, 10));
    if (shape == "tiny" || shape == "freed")
        fill_heap(size * 16, 24, shape == "freed" ? 100 : 0, random);
    else if (shape == "fragmented")
        fill_heap(size * 4, 1000, 50, random);
    else if (shape == "arenas")
        fill_arenas(16, size / 2, random);
    else
        tasks.push_back(leaf(0));
    for (long i = 1; i < size && (shape == "wide" || shape == "deep" || shape == "shared"); i++)
        tasks.push_back(shape == "wide" ? leaf(i)
                                        : follow(shape == "deep" ? tasks.back() : tasks[0], i));
    tasks.push_back(crash());
    parked.back().resume();
}
