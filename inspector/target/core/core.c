// A core file, by the kernel or by GDB. Its contents are read with pread(), so that they never
// count towards coro's own memory.
#include <inttypes.h>
#include <sys/stat.h>

#include "base/warning.h"
#include "target/core/core_file.h"
#include "target/core/core_notes.h"
#include "target/modules/module_file.h"

// Memory that the core was meant to hold. What lies past the end of the file is lost.
struct extent {
    uint64_t start, end;
    uint64_t offset;
};

struct core {
    int fd;
    uint64_t size;
    struct {
        VECTOR_OF(struct extent);
    } extents;
    struct range_vector note_places; // in the file
    struct text notes;
    uint64_t declared_size;
    size_t bad_segments;
    struct path_vector warnings;
};

static size_t read_part(struct target *target, uint64_t address, void *buffer, size_t size)
{
    const struct core *core = target->state;
    size_t next = count_up_to(core->extents.items, core->extents.count, sizeof(struct extent),
                              offsetof(struct extent, start), address);
    if (next > 0 && address < core->extents.items[next - 1].end) {
        const struct extent *extent = &core->extents.items[next - 1];
        uint64_t offset = extent->offset + (address - extent->start);
        size = min_u64(size, extent->end - address);
        if (offset < core->size)
            return file_read_at(core->fd, offset, buffer, min_u64(size, core->size - offset));
    } else if (next < core->extents.count) {
        size = min_u64(size, core->extents.items[next].start - address);
    }
    return modules_read_files(target, address, buffer, size);
}

static size_t core_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (size_t part = 1; done < size && part > 0; done += part)
        part = read_part(target, address + done, (char *)buffer + done, size - done);
    return done;
}

// `data` is all of the file that is no hole.
static void add_extent_data(const struct extent *extent, const struct range_vector *data,
                            struct range_vector *out)
{
    uint64_t end = extent->offset + (extent->end - extent->start);
    uint64_t shift = extent->start - extent->offset;
    const struct range *stretch = vector_floor(data, start, extent->offset);
    for (size_t i = stretch ? stretch - data->items : 0;
         i < data->count && data->items[i].start < end; i++) {
        uint64_t first = max_u64(data->items[i].start, extent->offset);
        uint64_t last = min_u64(data->items[i].end, end);
        if (first < last)
            ranges_append(out, (struct range){align_down(first + shift, WORD_SIZE),
                                              align_down(last + shift, WORD_SIZE)});
    }
}

static void core_data_ranges(struct target *target, struct range_vector *out)
{
    const struct core *core = target->state;
    SCOPED(vector_deinit) struct range_vector data = {0};
    file_list_data(core->fd, (struct range){0, core->size}, &data);
    // GDB does not align segments in the file, so a word may straddle the start of a hole.
    vector_each (stretch, &data)
        stretch->end = min_u64(stretch->end + WORD_SIZE - 1, core->size);
    vector_each (extent, &core->extents) {
        const struct region *region = target_region_at(target, extent->start);
        if (region && region_may_hold_data(region))
            add_extent_data(extent, &data, out);
    }
}

static struct error *core_pause(struct target *target)
{
    const struct core *core = target->state;
    vector_each (warning, &core->warnings)
        warning_add("%s", *warning);
    return NULL;
}

static void core_close(struct target *target)
{
    struct core *core = target->state;
    file_close(&core->fd);
    vector_deinit(&core->extents);
    vector_deinit(&core->note_places);
    vector_each (warning, &core->warnings)
        free(*warning);
    vector_deinit(&core->warnings);
    text_deinit(&core->notes);
    free(core);
}

static const struct target_backend core_backend = {
    .read = core_read,
    .pause = core_pause,
    .data_ranges = core_data_ranges,
    .close = core_close,
};

static void add_segment(void *context, const Elf64_Phdr *segment)
{
    struct target *target = context;
    struct core *core = target->state;
    if (segment->p_type != PT_LOAD && segment->p_type != PT_NOTE)
        return;
    uint64_t start = segment->p_vaddr, offset = segment->p_offset, size = segment->p_filesz;
    if (offset > INT64_MAX || size > INT64_MAX - offset ||
        (segment->p_type == PT_LOAD &&
         (size > segment->p_memsz || start % WORD_SIZE != 0 ||
          segment->p_memsz > UINT64_MAX - PAGE_BYTES - start || start > UINT64_MAX - PAGE_BYTES))) {
        core->bad_segments++;
        return;
    }
    if (size > 0)
        core->declared_size = max_u64(core->declared_size, offset + size);
    if (segment->p_type == PT_NOTE) {
        vector_push(&core->note_places, (struct range){offset, offset + size});
        return;
    }
    if (size > 0)
        vector_push(&core->extents, (struct extent){start, start + size, offset});
    vector_push(&target->regions, (struct region){
                                      .start = start,
                                      .end = start + segment->p_memsz,
                                      .readable = segment->p_flags & PF_R,
                                      .writable = segment->p_flags & PF_W,
                                      .executable = segment->p_flags & PF_X,
                                  });
}

// Sorts items that begin with a range, unless they are in order already, and drops those that are
// empty or overlap an earlier one. Returns how many are left.
static size_t put_in_order(void *items, size_t count, size_t item_size)
{
    char *bytes = items;
    for (size_t i = 1; i < count; i++) {
        if (*(uint64_t *)(bytes + i * item_size) < *(uint64_t *)(bytes + (i - 1) * item_size)) {
            qsort(items, count, item_size, compare_leading_u64);
            break;
        }
    }
    size_t kept = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *range = (const uint64_t *)(bytes + i * item_size);
        if (range[0] < end || range[0] >= range[1])
            continue;
        end = range[1];
        if (kept++ != i)
            memcpy(bytes + (kept - 1) * item_size, range, item_size);
    }
    return kept;
}

#define PUT_IN_ORDER(vector)                                                                       \
    ((vector)->count = put_in_order((vector)->items, (vector)->count, sizeof(*(vector)->items)))

// No two segments of a real core share bytes. If they could, a small file could ask for a scan of
// terabytes.
static void drop_aliases(struct core *core)
{
    uint64_t total = 0;
    size_t kept = 0;
    vector_each (extent, &core->extents) {
        uint64_t end = min_u64(extent->offset + (extent->end - extent->start), core->size);
        uint64_t held = end - min_u64(extent->offset, end);
        if (total + held > 2 * core->size)
            continue;
        total += held;
        core->extents.items[kept++] = *extent;
    }
    core->extents.count = kept;
}

// Names the regions, and adds the file mappings that GDB leaves out altogether.
static void merge_files(struct region_vector *regions, struct region_vector *files)
{
    PUT_IN_ORDER(files);
    size_t count = regions->count, at = 0;
    vector_each (file, files) {
        while (at < count && regions->items[at].end <= file->start)
            at++;
        uint64_t covered = file->start;
        for (; at < count && regions->items[at].start < file->end; at++) {
            struct region *region = &regions->items[at];
            if (region->start >= file->start) {
                region->path = file->path;
                region->offset = file->offset + (region->start - file->start);
            }
            covered = region->end;
        }
        if (covered < file->end) {
            file->offset += covered - file->start;
            file->start = covered;
            vector_push(regions, *file);
        }
    }
    if (regions->count > count)
        PUT_IN_ORDER(regions);
}

static bool holds(const struct core *core, uint64_t address)
{
    const struct extent *extent = vector_floor(&core->extents, start, address);
    return extent && address < extent->end &&
           extent->offset + (address - extent->start) < core->size;
}

static size_t count_lost_stacks(const struct target *target)
{
    size_t count = 0;
    vector_each (thread, &target->threads) {
        // After an overflow, the stack pointer lies in no mapping, or in a guard page.
        uint64_t sp = registers_sp(&thread->registers);
        const struct region *region = target_region_at(target, sp);
        count += region && region->writable && !holds(target->state, sp);
    }
    return count;
}

static char *describe_cut(const struct target *target)
{
    const struct core *core = target->state;
    SCOPED(text_deinit) struct text lost = {0};
    vector_each (extent, &core->extents) {
        if (!holds(core, extent->end - 1)) {
            uint64_t held = core->size - min_u64(extent->offset, core->size);
            text_format(&lost, "memory from %#" PRIx64 " up, ", extent->start + held);
            break;
        }
    }
    if (target->threads.count == 0)
        text_append(&lost, "all threads and their registers, ");
    else if (count_lost_stacks(target) > 0)
        text_format(&lost, "the stacks of %zu of %zu threads, ", count_lost_stacks(target),
                    target->threads.count);
    return must_format("%s is truncated (cut short at %" PRIu64 " of %" PRIu64
                       " bytes), so it is missing %s%s; raise the limit on core size, or free "
                       "disk space, and take it again",
                       target->options.core, core->size, core->declared_size, text_string(&lost),
                       lost.length > 0 ? "and any coroutines there" : "some of its notes");
}

static void note_what_is_missing(struct target *target, const struct core_notes *notes)
{
    struct core *core = target->state;
    const char *path = target->options.core;
    if (core->declared_size > core->size)
        vector_push(&core->warnings, describe_cut(target));
    else if (notes->damaged || target->threads.count == 0)
        vector_push(&core->warnings,
                    must_format("%s has damaged notes, so threads or libraries may be missing; "
                                "copy or take it again",
                                path));
    else if (count_lost_stacks(target) > 0)
        vector_push(&core->warnings,
                    must_format("%s leaves out the stacks of %zu threads, and perhaps coroutines "
                                "too; set /proc/PID/coredump_filter to 0x33 and take it again",
                                path, count_lost_stacks(target)));
    if (target->threads.count == 0 || count_lost_stacks(target) > 0)
        vector_push(
            &core->warnings,
            must_copy_string("with a thread's stack missing, a coroutine that was running on it "
                             "may be shown as it was when it last suspended, or as unstarted"));
    if (core->bad_segments > 0)
        vector_push(&core->warnings,
                    must_format("%s has %zu damaged segments, whose memory is missing; copy or "
                                "take it again",
                                path, core->bad_segments));
}

static struct error *read_segments(struct target *target)
{
    struct core *core = target->state;
    const char *path = target->options.core;
    Elf64_Ehdr header;
    TRY(core_check_header(path, &header, file_read_at(core->fd, 0, &header, sizeof(header))));
    architecture = *elf_processor(&header);
    bool whole = core_visit_segments(core->fd, &header, add_segment, target);
    if (target->regions.count == 0)
        return error_new("%s is %s and holds no memory; copy or take the core again", path,
                         whole ? "damaged" : "truncated");
    size_t listed = core->extents.count;
    PUT_IN_ORDER(&target->regions);
    PUT_IN_ORDER(&core->extents);
    drop_aliases(core);
    core->bad_segments += listed - core->extents.count;
    return NULL;
}

struct error *core_open(struct target *target)
{
    struct core *core = target->state = NEW(struct core);
    core->fd = -1;
    target->backend = &core_backend;
    TRY(core_file_open(target->options.core, &core->fd));
    struct stat status;
    core->size = fstat(core->fd, &status) == 0 ? status.st_size : 0;
    TRY(read_segments(target));

    SCOPED(core_notes_deinit) struct core_notes notes = {0};
    PUT_IN_ORDER(&core->note_places);
    vector_each (place, &core->note_places)
        notes.damaged |= !core_notes_gather(
            core->fd, (struct range){place->start, min_u64(place->end, core->size)}, &core->notes);
    core_notes_parse(&notes, cursor_over(core->notes.chars, core->notes.length));
    merge_files(&target->regions, &notes.files);
    target->pid = notes.pid;
    target->threads = notes.threads;
    notes.threads = (struct thread_vector){0};
    note_what_is_missing(target, &notes);
    target->lacks_memory = core->warnings.count > 0;
    TRY(core_pause(target));
    return target_find_modules(target, &notes.auxv);
}
