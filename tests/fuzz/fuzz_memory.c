// All that is read from a target's memory: malloc's records, corolib's frames and tasks, C++
// frames, fibers, stacks and values. An input chooses one of the real cores in $FUZZ_CORES and a
// verb, and then lists words to change in that core.
#include <glob.h>
#include <inttypes.h>
#include <sched.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "target/backend.h"

enum {
    CORE_LIMIT = 16,
    SHOWN_LIMIT = 8,
};

struct word {
    uint64_t address, value;
};

struct word_vector {
    VECTOR_OF(struct word);
};

struct subject {
    struct inspection *inspection;
    const struct target_backend *real;
    struct target_backend patched;
    struct word_vector words; // those that are not zero, and the one after each
};

static struct subject subjects[CORE_LIMIT];
static size_t subject_count;
static struct word_vector patches;

static size_t read_patched(struct target *target, uint64_t address, void *buffer, size_t size)
{
    const struct subject *subject = CONTAINER_OF(target->backend, struct subject, patched);
    size = subject->real->read(target, address, buffer, size);
    vector_each (patch, &patches)
        for (uint64_t i = 0; i < WORD_SIZE; i++)
            if (patch->address + i - address < size)
                ((uint8_t *)buffer)[patch->address + i - address] = patch->value >> 8 * i;
    return size;
}

static void open_subject(struct subject *subject, const char *path)
{
    struct target *target;
    bool opened = fuzz_accepts(target_open(&(struct target_options){.core = path}, &target));
    assert(opened);
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    target_data_ranges(target, &ranges);
    vector_each (range, &ranges) {
        uint64_t before = 0, value = 0;
        for (uint64_t at = range->start; at < range->end; at += WORD_SIZE, before = value)
            if (target_read_word(target, at, &value) && (value || before))
                vector_push(&subject->words, (struct word){at, value});
    }
    subject->real = target->backend;
    subject->patched = *target->backend;
    subject->patched.read = read_patched;
    target->backend = &subject->patched;
    subject->inspection = inspection_create(target);
}

static void open_subjects(void)
{
    // With one processor the scan starts no threads, so coverage is the same each time.
    cpu_set_t processors = {0};
    CPU_SET(sched_getcpu(), &processors);
    sched_setaffinity(0, sizeof(processors), &processors);
    static glob_t paths;
    SCOPED_FREE char *pattern = must_format("%s/*", getenv("FUZZ_CORES"));
    glob(pattern, 0, NULL, &paths);
    assert(paths.gl_pathc > 0 && paths.gl_pathc <= CORE_LIMIT);
    for (; subject_count < paths.gl_pathc; subject_count++)
        open_subject(&subjects[subject_count], paths.gl_pathv[subject_count]);
}

static struct word read_patch(struct cursor *input, const struct word_vector *words)
{
    size_t index = cursor_unsigned(input, 3) % words->count, kind = cursor_unsigned(input, 1) % 8;
    struct word word = words->items[index];
    uint64_t operand = cursor_unsigned(input, 4);
    // A near word is likely to be of the same kind, which is how cycles come about.
    const struct word *other =
        &words->items[(kind % 2 ? operand : index + operand % 256 - 128) % words->count];
    word.value = kind < 2    ? other->value
                 : kind < 4  ? other->address
                 : kind == 4 ? word.value + (int8_t)operand * WORD_SIZE
                 : kind == 5 ? word.value ^ UINT64_C(1) << operand % 64
                 : kind == 6 ? (uint64_t)(int32_t)operand
                             : operand << 32;
    return word;
}

static void show_some(struct inspection *inspection, size_t first)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(vector_deinit) struct address_vector addresses = {0};
    for (size_t i = 0; i < min_u64(snapshot->count, SHOWN_LIMIT); i++)
        vector_push(&addresses, snapshot->coroutines[(first + i) % snapshot->count].address);
    vector_each (address, &addresses) {
        SCOPED_FREE char *name = must_format("%#" PRIx64, *address);
        fuzz_command(inspection, (const char *[]){"show", name, NULL});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const commands[][4] = {
        {"bt", "--full"},
        {"bt", "--all", "--full"},
        {"bt", "--all", "--json"},
        {"list", "--json"},
        {"list"},
        {"tree"},
        {"doctor"},
        {"stats"},
    };
    if (subject_count == 0)
        open_subjects();
    struct cursor input = cursor_over(data, size);
    struct subject *subject = &subjects[cursor_unsigned(&input, 1) % subject_count];
    size_t choice = cursor_unsigned(&input, 1);
    for (patches.count = 0; input.left > 0;)
        vector_push(&patches, read_patch(&input, &subject->words));
    reader_forget(subject->inspection->target->reader);
    fuzz_command(subject->inspection, commands[choice % COUNT_OF(commands)]);
    if (choice / COUNT_OF(commands) % 4 == 0)
        show_some(subject->inspection, choice);
    return 0;
}
