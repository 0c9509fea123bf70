// The same timing for each contender. A case does `count` operations and returns a sum, which is
// checked. Output is one line a case: its name and the best nanoseconds of CPU an operation.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    OPERATIONS = 20000,
    ROUNDS = 250,
};

static double cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void measure(const char *name, long (*run)(long count))
{
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_nanoseconds();
        long sum = run(OPERATIONS);
        double each = (cpu_nanoseconds() - start) / (double)OPERATIONS;
        if (sum != (long)OPERATIONS * (OPERATIONS - 1) / 2) {
            fprintf(stderr, "%s: wrong sum %ld\n", name, sum);
            exit(1);
        }
        best = round == 0 || each < best ? each : best;
    }
    printf("%s %.3f\n", name, best);
}

// Hides a pointer from the optimiser, as a queue or another file would.
#define OPAQUE(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")
