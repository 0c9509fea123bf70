#include "snapshot/scan.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "base/progress.h"
#include "base/warning.h"
#include "snapshot/word_search.h"

enum {
    BLOCK_SIZE = 256 * KIB,    // stays in the processor's cache between the read and the search
    LEAST_JOB_SIZE = 64 * KIB, // less is not worth handing to another thread
};

struct worker {
    uint64_t *words;
    uint32_t *hits;
    struct reader *reader;
};

struct pass {
    struct target *target;
    const struct scan *scan;
    word_matcher *matcher;
    struct range_vector values, blocks;
    struct range_vector jobs; // of block indexes
    uint64_t job_size;        // of the last, in bytes
    struct worker workers[WORKER_LIMIT];
    _Atomic uint64_t unreadable;
};

// Covers the values with few ranges, by keeping only the widest gaps between them.
static void join_values(const struct scan *scan, struct range_vector *out)
{
    SCOPED(vector_deinit) struct address_vector gaps = {0};
    for (size_t i = 1; i < scan->value_count; i++)
        vector_push(&gaps, scan->values[i].start - scan->values[i - 1].end);
    vector_sort(&gaps, compare_leading_u64);
    // A chance hit in a narrow gap is cheaper than testing every word against one more range.
    uint64_t widest_joined = 64 * KIB;
    if (gaps.count >= SCAN_RANGE_LIMIT)
        widest_joined = max_u64(widest_joined, gaps.items[gaps.count - SCAN_RANGE_LIMIT]);

    for (size_t i = 0; i < scan->value_count; i++) {
        if (out->count > 0 && scan->values[i].start - vector_last(out)->end <= widest_joined)
            vector_last(out)->end = scan->values[i].end;
        else
            vector_push(out, scan->values[i]);
    }
}

static void add_block(struct pass *pass, struct range block)
{
    size_t index = pass->blocks.count;
    if (index == 0 ||
        (pass->job_size >= LEAST_JOB_SIZE &&
         vector_last(&pass->blocks)->start / PAGE_TABLE_SPAN != block.start / PAGE_TABLE_SPAN)) {
        vector_push(&pass->jobs, (struct range){index, index});
        pass->job_size = 0;
    }
    vector_last(&pass->jobs)->end++;
    pass->job_size += block.end - block.start;
    vector_push(&pass->blocks, block);
}

static void cut_into_blocks(struct pass *pass)
{
    SCOPED(vector_deinit) struct range_vector data = {0};
    if (!pass->scan->within)
        target_begin_search(pass->target, &data);
    vector_each (range, pass->scan->within ?: &data) {
        for (uint64_t start = range->start, size; start < range->end; start += size) {
            size = min_u64(BLOCK_SIZE - start % BLOCK_SIZE, range->end - start);
            add_block(pass, (struct range){start, start + size});
        }
    }
}

// Pages that cannot be read are left as zeros. Returns the size up to the first of them.
static size_t read_block(struct pass *pass, struct range block, uint8_t *bytes)
{
    size_t size = block.end - block.start;
    size_t leading = target_read_block(pass->target, block.start, bytes, size);
    for (size_t done = leading; done < size;) {
        size_t skipped = min_u64(PAGE_BYTES - (block.start + done) % PAGE_BYTES, size - done);
        memset(bytes + done, 0, skipped);
        pass->unreadable += skipped;
        done += skipped;
        done += target_read_block(pass->target, block.start + done, bytes + done, size - done);
    }
    return leading;
}

static void worker_init(struct worker *worker, struct target *target)
{
    worker->words = must_allocate_pages(BLOCK_SIZE / PAGE_BYTES);
    worker->hits = must_allocate(BLOCK_SIZE / WORD_SIZE, sizeof(*worker->hits));
    worker->reader = reader_create(target);
}

static void worker_deinit(struct worker *worker)
{
    free(worker->words);
    free(worker->hits);
    if (worker->reader)
        reader_destroy(worker->reader);
}

static void scan_block(struct pass *pass, size_t index, size_t worker_index)
{
    struct worker *worker = &pass->workers[worker_index];
    if (!worker->words)
        worker_init(worker, pass->target);

    struct range range = pass->blocks.items[index];
    size_t readable = read_block(pass, range, (uint8_t *)worker->words);
    size_t count = (range.end - range.start) / WORD_SIZE;
    memset(worker->words + count, 0, (align_up(count, SEARCH_STRIDE) - count) * WORD_SIZE);
    reader_lend(worker->reader, range.start, worker->words, readable);
    struct scan_block block = {
        .index = index,
        .worker = worker_index,
        .address = range.start,
        .words = worker->words,
        .word_count = count,
        .hits = worker->hits,
        .hit_count = search_words(pass->matcher, worker->words, count, &pass->values, worker->hits),
        .reader = worker->reader,
    };
    pass->scan->visit(pass->scan->context, &block);
}

static void run_job(void *context, size_t job, size_t worker)
{
    struct pass *pass = context;
    struct range blocks = pass->jobs.items[job];
    for (size_t index = blocks.start; index < blocks.end; index++)
        scan_block(pass, index, worker);
    progress_update(pass->scan->purpose, blocks.end, pass->blocks.count);
}

void scan_memory(struct target *target, const struct scan *scan)
{
    word_matcher *const *matchers;
    word_matchers(&matchers);
    struct pass pass = {.target = target, .scan = scan, .matcher = matchers[0]};
    join_values(scan, &pass.values);
    if (pass.values.count > 0 || scan->within)
        cut_into_blocks(&pass);
    if (scan->begin)
        scan->begin(scan->context, pass.blocks.count);

    parallel_for(pass.jobs.count, run_job, &pass);

    if (pass.unreadable > 0 && !target_is_moving(target) && !scan->within)
        warning_add("%" PRIu64 " KiB of memory could not be read; anything there is missing",
                    (uint64_t)pass.unreadable / KIB);
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        worker_deinit(&pass.workers[i]);
    vector_deinit(&pass.values);
    vector_deinit(&pass.blocks);
    vector_deinit(&pass.jobs);
}
