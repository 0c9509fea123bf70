// What the benchmark's programs share: their arguments, their ballast, and how they end.
//
//   PROGRAM CHAINS DEPTH MEGABYTES THREADS crash|live
//
// Each chain is DEPTH coroutines deep. The ballast is spread between the chains, and is a mix of
// numbers, text and pointers, some of them to code. Both endings run inside a coroutine. A live
// program answers each line on its input with the longest that it stood still, in seconds.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../fixtures/traceable.h"

static struct {
    long chains, depth, megabytes, threads;
    int is_live;
} service;

// For the peer, which cannot find frames by itself.
static void **volatile leaves;
static volatile long leaf_count;

static volatile double longest_gap;

static void *idle(void *unused)
{
    (void)unused;
    for (;;)
        pause();
}

static void start_service(char **argv)
{
    service.chains = strtol(argv[1], NULL, 10);
    service.depth = strtol(argv[2], NULL, 10);
    service.megabytes = strtol(argv[3], NULL, 10);
    service.threads = strtol(argv[4], NULL, 10);
    service.is_live = strcmp(argv[5], "live") == 0;
    leaves = (void **)calloc(service.chains, sizeof(*leaves));
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (long i = 1; i < service.threads; i++) {
        pthread_t thread;
        pthread_create(&thread, &small, idle, NULL);
    }
}

static void add_leaf(void *frame)
{
    leaves[leaf_count] = frame;
    leaf_count = leaf_count + 1;
}

static uint64_t *make_ballast(void)
{
    static uint64_t seed = 1;
    size_t words = ((size_t)service.megabytes << 20) / service.chains / sizeof(uint64_t) + 1;
    uint64_t *ballast = (uint64_t *)malloc(words * sizeof(uint64_t));
    for (size_t i = 0; i < words; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        const uint64_t kinds[] = {seed, seed >> 50, (uintptr_t)ballast, 0x6f6c6c6548202020};
        ballast[i] = seed >> 56 == 0 ? (uintptr_t)idle : kinds[seed >> 40 & 3];
    }
    return ballast;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *watch_clock(void *unused)
{
    (void)unused;
    for (double before = now();; usleep(200)) {
        double after = now();
        if (after - before > longest_gap)
            longest_gap = after - before;
        before = after;
    }
}

static inline __attribute__((always_inline)) void fail_check(void)
{
    abort();
}

static __attribute__((noinline)) void end_service(void)
{
    if (!service.is_live)
        fail_check();
    pthread_t thread;
    pthread_create(&thread, NULL, watch_clock, NULL);
    puts("ready");
    for (char line[16]; fflush(stdout) == 0 && fgets(line, sizeof(line), stdin);) {
        usleep(20000); // lets the clock's thread see the end of a pause
        printf("%f\n", longest_gap);
        longest_gap = 0;
    }
    _exit(0);
}
