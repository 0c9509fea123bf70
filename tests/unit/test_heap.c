// The heap reader against glibc's real malloc, in tests/fixtures/heap/churn.c, which says of each
// block whether it is allocated. That program is built beside this one, with no sanitizer.
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "heap/heap.h"
#include "snapshot/scan.h"
#include "unit.h"

static const char *this_program;

struct tally {
    unsigned blocks, unknown;
};

enum method {
    WALKING,
    WITH_SHORTCUTS,
    WITH_PREVIEWS,
};

static void check_block(struct heap *heap, enum method method, const char *line,
                        struct tally *tally)
{
    char *next;
    uint64_t address = strtoull(line, &next, 16), usable = strtoull(next, NULL, 10);
    struct heap_block block = heap_block_at(heap, address);
    tally->blocks++;
    if (block.status == HEAP_UNKNOWN) {
        tally->unknown++;
        return;
    }
    assert_int_equal(block.status, usable ? HEAP_ALLOCATED : HEAP_FREE);
    if (!usable)
        return;
    assert_int_equal(heap_block_from(heap, address).size, block.size);
    assert_int_equal(block.start, address);
    assert_in_range(block.size, usable, usable + block.slack);
    if (usable >= 100 * KIB)
        return;
    struct heap_block at_end = heap_block_at(heap, address + usable - 1);
    assert_int_equal(at_end.status, HEAP_ALLOCATED);
    assert_in_range(at_end.start, address, method == WITH_SHORTCUTS ? address + usable : address);
}

static void preview(void *heap, const struct scan_block *block)
{
    heap_preview(heap, block->reader, scan_block_range(block), NULL);
}

static void preview_all(struct heap *heap, struct target *target)
{
    heap_begin_previews(heap);
    scan_memory(target,
                &(struct scan){&(struct range){1, 2}, 1, .visit = preview, .context = heap});
    heap_end_previews(heap);
}

static struct tally check_heap(const char *library, const char *mode, enum method method)
{
    SCOPED_FREE char *command =
        must_format("LD_PRELOAD=%s exec '%s-churn' %s", library, this_program, mode);
    FILE *answers = popen(command, "r");
    char line[100];
    assert_non_null(fgets(line, sizeof(line), answers));
    pid_t pid = (pid_t)strtol(line, NULL, 10);

    struct target *target;
    assert_null(target_open(&(struct target_options){.pid = pid}, &target));
    assert_null(target_pause(target));
    target_resume(target);
    struct libc *libc = libc_create(target);
    struct heap *heap = heap_create(target, libc);
    heap_allow_shortcuts(heap, method == WITH_SHORTCUTS);
    if (method == WITH_PREVIEWS)
        preview_all(heap, target);
    assert_true(heap_is_readable(heap));
    struct tally tally = {0};
    while (fgets(line, sizeof(line), answers))
        check_block(heap, method, line, &tally);
    heap_destroy(heap);
    libc_destroy(libc);
    target_close(target);
    kill(pid, SIGKILL);
    pclose(answers);
    assert_true(tally.blocks > 5000);
    return tally;
}

static void every_block_in_every_arena_is_known(__attribute__((unused)) void **state)
{
    for (enum method method = WALKING; method <= WITH_PREVIEWS; method++)
        assert_int_equal(check_heap("", "whole", method).unknown, 0);
}

static void other_allocators_are_read_too(__attribute__((unused)) void **state)
{
    static const char *const libraries[] = {"libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                            "$(ls /usr/lib/*/libmimalloc.so.[23])"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        assert_int_equal(check_heap(libraries[i], "whole", WALKING).unknown, 0);
}

static void a_smashed_header_spoils_only_its_neighbours(__attribute__((unused)) void **state)
{
    assert_in_range(check_heap("", "smashed", WALKING).unknown, 1, 20);
    assert_in_range(check_heap("", "smashed", WITH_PREVIEWS).unknown, 1, 20);
}

int main(__attribute__((unused)) int argc, char **argv)
{
    this_program = argv[0];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_in_every_arena_is_known),
        cmocka_unit_test(other_allocators_are_read_too),
        cmocka_unit_test(a_smashed_header_spoils_only_its_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
