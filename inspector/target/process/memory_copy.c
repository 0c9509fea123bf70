#include "target/process/memory_copy.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/parallel.h"
#include "target/backend.h"
#include "target/file.h"
#include "target/modules/module_file.h"
#include "target/process/spare_memory.h"
#include "target/process/touched.h"

#define COPY_LIMIT (4 * GIB)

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

// Returns their total size.
static uint64_t list_ranges(struct target *target, pid_t id, struct range_vector *out)
{
    target_data_ranges(target, out);
    touched_read_only_ranges(target, id, out);
    add_relocated_constants(target, out);
    vector_sort(out, compare_leading_u64);
    return ranges_total_size(out->items, out->count);
}

static void fault_in(void *room, size_t index, __attribute__((unused)) size_t worker)
{
    volatile uint8_t *span = (uint8_t *)room + index * PAGE_TABLE_SPAN;
    for (size_t offset = 0; offset < PAGE_TABLE_SPAN; offset += PAGE_BYTES)
        span[offset] = 0;
}

bool memory_copy_reserve(struct memory_copy *copy, struct target *target, pid_t id)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    uint64_t size = list_ranges(target, id, &ranges);
    uint64_t room_size = align_up(size + size / GROWTH_DIVISOR + LEAST_GROWTH, PAGE_TABLE_SPAN);
    if (size > COPY_LIMIT || room_size > spare_memory("") / SPARE_MEMORY_DIVISOR)
        return false;
    void *room = mmap(NULL, room_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    madvise(room, room_size, MADV_HUGEPAGE);
    madvise(room, room_size, MADV_DONTDUMP);
    parallel_for(size / PAGE_TABLE_SPAN + 1, fault_in, room);
    *copy = (struct memory_copy){room, room_size};
    return true;
}

struct copying {
    const struct copied_piece *pieces;
    pid_t id;
    atomic_bool has_failed;
};

static void copy_piece(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    struct copying *copying = context;
    const struct copied_piece *piece = &copying->pieces[index];
    uint64_t size = piece->range.end - piece->range.start;
    if (!copying->has_failed &&
        process_read_memory(copying->id, piece->range.start, piece->bytes, size) != (ssize_t)size)
        copying->has_failed = true;
}

static void cut_into_pieces(struct memory_copy *copy, const struct range_vector *ranges)
{
    uint8_t *bytes = copy->room;
    vector_each (range, ranges) {
        for (uint64_t start = range->start, size; start < range->end; start += size) {
            size = min_u64(PAGE_TABLE_SPAN - start % PAGE_TABLE_SPAN, range->end - start);
            vector_push(&copy->pieces, (struct copied_piece){{start, start + size}, bytes});
            bytes += size;
        }
    }
}

bool memory_copy_take(struct memory_copy *copy, struct target *target, pid_t id)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    if (list_ranges(target, id, &ranges) <= copy->room_size)
        cut_into_pieces(copy, &ranges);
    struct copying copying = {copy->pieces.items, id};
    parallel_for(copy->pieces.count, copy_piece, &copying);
    if (copying.has_failed || !memory_copy_is_taken(copy))
        memory_copy_release(copy);
    return memory_copy_is_taken(copy);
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
        const struct copied_piece *piece = vector_floor(&copy->pieces, range.start, at);
        if (piece && at < piece->range.end) {
            part = min_u64(piece->range.end - at, size - done);
            memcpy((char *)buffer + done, piece->bytes + (at - piece->range.start), part);
        } else {
            part = read_uncopied(target, memory, at, (char *)buffer + done,
                                 min_u64(PAGE_BYTES - at % PAGE_BYTES, size - done));
        }
    }
    return done;
}

void memory_copy_release(struct memory_copy *copy)
{
    if (copy->room)
        munmap(copy->room, copy->room_size);
    vector_deinit(&copy->pieces);
    *copy = (struct memory_copy){0};
}
