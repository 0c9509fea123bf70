#include "target/process/memory_copy.h"

#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/parallel.h"
#include "target/backend.h"
#include "target/file.h"
#include "target/modules/module_file.h"
#include "target/process/spare_memory.h"
#include "target/process/touched.h"

#define COPY_LIMIT (4 * GIB)
#define KEPT_ROOM_LIMIT (512 * MIB)

enum {
    SPARE_MEMORY_DIVISOR = 4,
    // The process may grow before it is paused. Room that stays unused costs nothing.
    GROWTH_DIVISOR = 8,
    LEAST_GROWTH = 16 * MIB,
};

// The loader writes these and then protects them, so the module's file does not have them.
static void add_relocated_constants(struct target *target, struct range_vector *out)
{
    vector_each (module, &target->modules) {
        struct range constants;
        if (!module_segment(*module, PT_GNU_RELRO, &constants))
            continue;
        const struct region *region = target_region_at(target, constants.start);
        if (region && region->readable && !region->writable)
            vector_push(out, (struct range){region->start, region->end});
    }
}

void memory_copy_list_whole(struct target *target, pid_t id, struct range_vector *out)
{
    target_data_ranges(target, out);
    touched_read_only_ranges(target, id, out);
    add_relocated_constants(target, out);
    vector_sort(out, compare_leading_u64);
}

static void fault_in(void *room, size_t index, __attribute__((unused)) size_t worker)
{
    volatile uint8_t *span = (uint8_t *)room + index * PAGE_TABLE_SPAN;
    for (size_t offset = 0; offset < PAGE_TABLE_SPAN; offset += PAGE_BYTES)
        span[offset] = 0;
}

void memory_copy_reserve(struct memory_copy *copy, uint64_t size)
{
    uint64_t room_size = align_up(size + size / GROWTH_DIVISOR + LEAST_GROWTH, PAGE_TABLE_SPAN);
    if (room_size > copy->room_size) {
        memory_copy_deinit(copy);
        if (size > COPY_LIMIT || room_size > spare_memory("") / SPARE_MEMORY_DIVISOR)
            return;
        void *room =
            mmap(NULL, room_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (room == MAP_FAILED)
            return;
        madvise(room, room_size, MADV_HUGEPAGE);
        madvise(room, room_size, MADV_DONTDUMP);
        *copy = (struct memory_copy){room, room_size};
    }
    parallel_for(size / PAGE_TABLE_SPAN + 1, fault_in, copy->room);
}

struct copying {
    struct copied_piece *pieces;
    struct range_vector batches; // of indexes; each takes one system call
    pid_t id;
    atomic_bool has_failed;
};

// A piece that cannot be read whole is left empty.
static void copy_batch(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    struct copying *copying = context;
    struct copied_piece *piece = copying->pieces + copying->batches.items[index].start;
    struct copied_piece *end = copying->pieces + copying->batches.items[index].end;
    while (piece < end) {
        struct iovec local = {piece->bytes}, remote[IOV_MAX];
        size_t count = end - piece;
        for (size_t i = 0; i < count; i++) {
            remote[i] = (struct iovec){(void *)piece[i].range.start,
                                       piece[i].range.end - piece[i].range.start};
            local.iov_len += remote[i].iov_len;
        }
        ssize_t done = process_vm_readv(copying->id, &local, 1, remote, count, 0);
        for (size_t i = 0; i < count && done >= (ssize_t)remote[i].iov_len; i++, piece++)
            done -= (ssize_t)remote[i].iov_len;
        if (piece < end) {
            piece->range.end = piece->range.start;
            piece++;
            copying->has_failed = true;
        }
    }
}

static void cut_into_pieces(struct memory_copy *copy, const struct range_vector *ranges,
                            struct range_vector *batches)
{
    uint8_t *bytes = copy->room, *batch_bytes = NULL;
    vector_each (range, ranges) {
        for (uint64_t start = range->start, size; start < range->end; start += size) {
            size = min_u64(PAGE_TABLE_SPAN - start % PAGE_TABLE_SPAN, range->end - start);
            size_t index = copy->pieces.count;
            if (index % IOV_MAX == 0 || bytes - batch_bytes >= PAGE_TABLE_SPAN / 2) {
                vector_push(batches, {index, index});
                batch_bytes = bytes;
            }
            vector_last(batches)->end++;
            vector_push(&copy->pieces, (struct copied_piece){{start, start + size}, bytes});
            bytes += size;
        }
    }
}

bool memory_copy_take(struct memory_copy *copy, pid_t id, const struct range_vector *ranges)
{
    copy->pieces.count = 0;
    if (!copy->room || ranges_total_size(ranges->items, ranges->count) > copy->room_size)
        return false;
    struct copying copying = {.id = id};
    cut_into_pieces(copy, ranges, &copying.batches);
    copying.pieces = copy->pieces.items;
    parallel_for(copying.batches.count, copy_batch, &copying);
    vector_deinit(&copying.batches);
    return !copying.has_failed;
}

const struct copied_piece *memory_copy_find(const struct memory_copy *copy, uint64_t address)
{
    const struct copied_piece *piece = vector_floor(&copy->pieces, range.start, address);
    return piece && address < piece->range.end ? piece : NULL;
}

// For at most a page that was not copied. By now the process may have anything at that address.
static size_t read_uncopied(struct target *target, int memory, uint64_t address, void *buffer,
                            size_t size)
{
    const struct region *region = target_region_at(target, address);
    if (!region || !region->readable)
        return 0;
    if (!region->writable && target_module_at(target, address))
        return modules_read_files(target, address, buffer, size)
                   ?: file_read_at(memory, address, buffer, size);
    if (!region_is_private_anonymous(region))
        return 0;
    memset(buffer, 0, size);
    return size;
}

size_t memory_copy_read(const struct memory_copy *copy, struct target *target, int memory,
                        uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (size_t part = 1; done < size && part > 0; done += part) {
        uint64_t at = address + done;
        const struct copied_piece *piece = memory_copy_find(copy, at);
        if (piece) {
            part = min_u64(piece->range.end - at, size - done);
            memcpy((char *)buffer + done, piece->bytes + (at - piece->range.start), part);
        } else {
            part = read_uncopied(target, memory, at, (char *)buffer + done,
                                 min_u64(PAGE_BYTES - at % PAGE_BYTES, size - done));
        }
    }
    return done;
}

void memory_copy_drop(struct memory_copy *copy)
{
    if (copy->pieces.count > 0 && copy->room_size > KEPT_ROOM_LIMIT)
        memory_copy_deinit(copy);
    copy->pieces.count = 0;
    copy->is_whole = false;
}

void memory_copy_deinit(struct memory_copy *copy)
{
    if (copy->room)
        munmap(copy->room, copy->room_size);
    vector_deinit(&copy->pieces);
    *copy = (struct memory_copy){0};
}
