// Boost.Context. To await a child is to make a fiber for it; a plain call would cost nothing.
#include "measure.h"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

namespace
{

using boost::context::fiber;
constexpr std::size_t stack_size = 16 << 10;

long run_numbers(long count)
{
    long value = 0, sum = 0;
    fiber generator{[&](fiber &&consumer) {
        for (; value < count; value++)
            consumer = std::move(consumer).resume();
        return std::move(consumer);
    }};
    while ((generator = std::move(generator).resume()))
        sum += value;
    return sum;
}

template <class Stacks> long run_parent(long count)
{
    Stacks stacks(stack_size);
    long sum = 0;
    for (long i = 0; i < count; i++) {
        fiber child{std::allocator_arg, stacks, [&](fiber &&parent) {
                        parent = std::move(parent).resume();
                        sum += i;
                        return std::move(parent);
                    }};
        while (child)
            child = std::move(child).resume();
    }
    return sum;
}

} // namespace

int main()
{
    measure("resume", run_numbers);
    measure("yield", run_numbers);
    measure("await", run_parent<boost::context::fixedsize_stack>);
    measure("await-unallocated", run_parent<boost::context::pooled_fixedsize_stack>);
}
