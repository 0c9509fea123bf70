// The usual lazy task with symmetric transfer, and the usual generator, with nothing to spare:
// neither keeps an exception.
#include "measure.h"

#include <coroutine>
#include <utility>

namespace
{

struct default_allocation {
};

// One free list, for frames of one size or less.
struct pooled_allocation {
    static inline void *free_list;

    static void *operator new(std::size_t size)
    {
        if (size > 256)
            abort();
        return free_list ? std::exchange(free_list, *static_cast<void **>(free_list)) : malloc(256);
    }

    static void operator delete(void *block)
    {
        *static_cast<void **>(block) = std::exchange(free_list, block);
    }
};

template <class Allocation> struct task {
    struct promise_type;
    using handle = std::coroutine_handle<promise_type>;

    struct hand_over : std::suspend_always {
        std::coroutine_handle<> await_suspend(handle self) noexcept
        {
            return self.promise().continuation;
        }
    };

    struct promise_type : Allocation {
        std::coroutine_handle<> continuation = std::noop_coroutine();
        long value = 0;

        task get_return_object()
        {
            return task{handle::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        hand_over final_suspend() noexcept
        {
            return {};
        }
        std::suspend_always yield_value(long yielded)
        {
            value = yielded;
            return {};
        }
        void return_value(long result)
        {
            value = result;
        }
        void unhandled_exception()
        {
            abort();
        }
    };

    explicit task(handle owned) : frame(owned)
    {
    }
    task(task &&other) noexcept : frame(std::exchange(other.frame, {}))
    {
    }
    ~task()
    {
        if (frame)
            frame.destroy();
    }

    bool await_ready()
    {
        return false;
    }
    handle await_suspend(std::coroutine_handle<> parent)
    {
        frame.promise().continuation = parent;
        return frame;
    }
    long await_resume()
    {
        return frame.promise().value;
    }

    handle frame;
};

using plain_task = task<default_allocation>;

std::coroutine_handle<> parked;

struct park : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self)
    {
        parked = self;
    }
};

// The factories are not inlined, as if each were in another file, so no allocation is elided.
[[gnu::noinline]] plain_task add_up(long count)
{
    long i = 0;
    for (; i < count; i++)
        co_await std::suspend_always{};
    co_return (i * (i - 1) / 2);
}

[[gnu::noinline]] plain_task numbers(long count)
{
    for (long i = 0; i < count; i++)
        co_yield i;
    co_return 0;
}

template <class Allocation> [[gnu::noinline]] task<Allocation> echo(long value)
{
    co_await park{};
    co_return value;
}

template <class Allocation> [[gnu::noinline]] plain_task parent(long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++) {
        task<Allocation> (*factory)(long) = echo<Allocation>;
        OPAQUE(factory);
        sum += co_await factory(i);
    }
    co_return sum;
}

long run_add_up(long count)
{
    plain_task root = add_up(count);
    while (!root.frame.done())
        root.frame.resume();
    return root.frame.promise().value;
}

long run_numbers(long count)
{
    plain_task generator = numbers(count);
    long sum = 0;
    for (generator.frame.resume(); !generator.frame.done(); generator.frame.resume())
        sum += generator.frame.promise().value;
    return sum;
}

template <class Allocation> long run_parent(long count)
{
    plain_task root = parent<Allocation>(count);
    for (parked = root.frame; !root.frame.done();)
        parked.resume();
    return root.frame.promise().value;
}

} // namespace

int main()
{
    measure("resume", run_add_up);
    measure("yield", run_numbers);
    measure("await", run_parent<default_allocation>);
    measure("await-unallocated", run_parent<pooled_allocation>);
}
