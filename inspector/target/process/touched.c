#include "target/process/touched.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/activity.h"
#include "base/warning.h"
#include "target/backend.h"
#include "target/file.h"
#include "target/process/procfs.h"

// A mapping of a file that is no larger is read whole, with no questions.
#define SMALL_MAPPING (256 * KIB)
// Past this size, it is worth reading smaps, which walks all the process's page tables.
#define LARGE_MAPPING (64 * MIB)

// PAGEMAP_SCAN came with Linux 6.7, and older headers lack it.
struct pagemap_scan {
    uint64_t size, flags, start, end, walk_end, runs, run_limit, page_limit;
    uint64_t inverted, all_of, any_of, reported;
};

struct page_run {
    uint64_t start, end, categories;
};

#define PAGEMAP_SCAN_REQUEST _IOWR('f', 16, struct pagemap_scan)

enum {
    CATEGORY_PRESENT = 1 << 3,
    CATEGORY_SWAPPED = 1 << 4,
    CATEGORY_ZERO_PAGE = 1 << 5,
    // Since glibc 2.42 such a page lies below each thread's stack. It counts as swapped, but holds
    // nothing. Kernels before 6.15 refuse the category.
    CATEGORY_GUARD = 1 << 8,
};

#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_GUARD (UINT64_C(1) << 58)
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)

struct survey {
    struct target *target;
    pagemap_reader *read;
    void *context;
    pid_t id; // 0 if the process is on another machine, so that `read` is all we have
    int pagemap;
    bool cannot_scan, cannot_skip_guards;
    bool usages_read;
    struct usage_vector usages;
};

char *mapped_file_path(pid_t id, const struct region *region)
{
    return must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, id, region->start, region->end);
}

static const struct usage *usage_of(struct survey *survey, const struct region *region)
{
    if (survey->id && !survey->usages_read) {
        SCOPED(text_deinit) struct text text = {0};
        procfs_read(AT_FDCWD, &text, "/proc/%d/smaps", survey->id);
        procfs_parse_smaps(text_string(&text), &survey->usages);
        survey->usages_read = true;
    }
    const struct usage *usage = vector_floor(&survey->usages, start, region->start);
    return usage && usage->start == region->start ? usage : NULL;
}

// Each of these two returns the address up to which it has answered.
static uint64_t scan_page_tables(struct survey *survey, const struct region *region,
                                 struct range_vector *out)
{
    uint64_t at = region->start;
    while (at < region->end && !survey->cannot_scan) {
        struct page_run runs[256];
        uint64_t unwanted = CATEGORY_ZERO_PAGE | (survey->cannot_skip_guards ? 0 : CATEGORY_GUARD);
        struct pagemap_scan scan = {
            .size = sizeof(scan),
            .start = at,
            .end = region->end,
            .runs = (uintptr_t)runs,
            .run_limit = COUNT_OF(runs),
            .inverted = unwanted,
            .all_of = unwanted,
            .any_of = CATEGORY_PRESENT | CATEGORY_SWAPPED,
        };
        int count = ioctl(survey->pagemap, PAGEMAP_SCAN_REQUEST, &scan);
        if (count < 0 && !survey->cannot_skip_guards) {
            survey->cannot_skip_guards = true;
            continue;
        }
        survey->cannot_scan = count < 0 || scan.walk_end <= at;
        if (survey->cannot_scan)
            break;
        for (int i = 0; i < count; i++)
            ranges_append(out, (struct range){runs[i].start, runs[i].end});
        at = count > 0 ? max_u64(scan.walk_end, runs[count - 1].end) : scan.walk_end;
    }
    return at;
}

// An older kernel gives a word for each page, so stop once all that smaps counts has been seen.
// Only pages that surely count there are counted here: the shared page of zeros does not.
static uint64_t read_page_entries(struct survey *survey, const struct region *region, uint64_t at,
                                  struct range_vector *out)
{
    bool worth_counting = region->end - region->start > 16 * LARGE_MAPPING && !region->path;
    const struct usage *usage = worth_counting ? usage_of(survey, region) : NULL;
    uint64_t unseen =
        usage ? (usage->resident + usage->swapped) / architecture.page_size : UINT64_MAX;
    if (unseen > 0 &&
        target_is_moving(survey->target)) // pages may have come since they were counted
        unseen = UINT64_MAX;
    while (at < region->end && unseen > 0) {
        uint64_t entries[16384];
        size_t wanted = min_u64((region->end - at) / architecture.page_size, COUNT_OF(entries));
        size_t count = survey->read(survey->context, at / architecture.page_size * sizeof(*entries),
                                    entries, wanted * sizeof(*entries)) /
                       sizeof(*entries);
        if (count == 0)
            return at;
        for (size_t i = 0; i < count; i++, at += architecture.page_size) {
            if (!(entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED)) || entries[i] & ENTRY_GUARD)
                continue;
            ranges_append(out, (struct range){at, at + architecture.page_size});
            unseen -= unseen > 0 && entries[i] & ENTRY_EXCLUSIVE;
        }
        activity_beat();
    }
    return region->end;
}

static void add_mapped_pages(struct survey *survey, const struct region *region,
                             struct range_vector *out)
{
    uint64_t at = read_page_entries(survey, region, scan_page_tables(survey, region, out), out);
    ranges_append(out, (struct range){at, region->end});
}

static int open_backing_file(const struct survey *survey, const struct region *region)
{
    SCOPED_FREE char *offered = mapped_file_path(survey->id, region);
    int fd = file_open_regular(offered);
    if (fd >= 0 || !region->path)
        return fd;
    SCOPED_FREE char *named = must_format("/proc/%d/root%s", survey->id, region->path);
    struct stat status;
    return stat(named, &status) == 0 && status.st_ino == region->inode ? file_open_regular(named)
                                                                       : -1;
}

// Fills an empty vector with the pages that have contents in the file, whether or not this process
// has them mapped.
static bool list_file_pages(const struct survey *survey, const struct region *region,
                            struct range_vector *out)
{
    SCOPED(file_close) int fd = survey->id ? open_backing_file(survey, region) : -1;
    if (fd < 0)
        return false;
    file_list_data(fd, (struct range){region->offset, region->offset + region->end - region->start},
                   out);
    uint64_t shift = region->start - region->offset;
    vector_each (data, out)
        *data = (struct range){align_down(data->start + shift, architecture.page_size),
                               align_up(data->end + shift, architecture.page_size)};
    return true;
}

static bool lives_in_memory(const struct region *region)
{
    static const char *const prefixes[] = {"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV"};
    for (size_t i = 0; region->path && i < COUNT_OF(prefixes); i++)
        if (starts_with(region->path, prefixes[i]))
            return true;
    return !region->path;
}

// Reading untouched shared memory allocates it, and so much could exhaust the process's share.
static bool is_too_costly(struct survey *survey, const struct region *region)
{
    if (region->end - region->start <= LARGE_MAPPING || !lives_in_memory(region))
        return false;
    const struct usage *usage = usage_of(survey, region);
    if (!usage || usage->swapped > 0 ||
        region->end - region->start - usage->resident <= LARGE_MAPPING)
        return false;
    warning_add("of the shared memory at %#" PRIx64 ", only the pages that this process has used "
                "are searched; run as root to include those that only other processes have",
                region->start);
    return true;
}

static void add_backed_region(struct survey *survey, const struct region *region,
                              struct range_vector *out)
{
    SCOPED(vector_deinit) struct range_vector pages = {0};
    if (region->end - region->start <= SMALL_MAPPING ||
        !(list_file_pages(survey, region, &pages) || is_too_costly(survey, region))) {
        ranges_append(out, (struct range){region->start, region->end});
        return;
    }
    add_mapped_pages(survey, region, &pages);
    vector_sort(&pages, compare_leading_u64);
    uint64_t covered = 0;
    vector_each (range, &pages) {
        ranges_append(out, (struct range){max_u64(range->start, covered), range->end});
        covered = max_u64(covered, range->end);
    }
}

static void survey_regions(struct survey *survey, struct range_vector *out)
{
    vector_each (region, &survey->target->regions) {
        if (!region_may_hold_data(region))
            continue;
        // Asking another machine about a small mapping takes longer than reading it.
        if (region_is_private_anonymous(region) &&
            (survey->id || region->end - region->start > SMALL_MAPPING))
            add_mapped_pages(survey, region, out);
        else
            add_backed_region(survey, region, out);
    }
    vector_deinit(&survey->usages);
}

static size_t read_local_pagemap(void *context, uint64_t offset, void *buffer, size_t size)
{
    return file_read_at(*(const int *)context, offset, buffer, size);
}

static int open_pagemap(pid_t id)
{
    SCOPED_FREE char *path = must_format("/proc/%d/pagemap", id);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void touched_ranges(struct target *target, pid_t id, struct range_vector *out)
{
    SCOPED(file_close) int pagemap = open_pagemap(id);
    survey_regions(&(struct survey){target, read_local_pagemap, &pagemap, id, pagemap}, out);
}

void touched_read_only_ranges(struct target *target, pid_t id, struct range_vector *out)
{
    SCOPED(file_close) int pagemap = open_pagemap(id);
    struct survey survey = {target, read_local_pagemap, &pagemap, id, pagemap};
    vector_each (region, &target->regions) {
        bool is_kernels = region->start > INT64_MAX; // [vsyscall]
        if (region->readable && !region->writable && !is_kernels &&
            region_is_private_anonymous(region))
            add_mapped_pages(&survey, region, out);
    }
    vector_deinit(&survey.usages);
}

void touched_ranges_remotely(struct target *target, pagemap_reader *read, void *context,
                             struct range_vector *out)
{
    survey_regions(&(struct survey){target, read, context, .cannot_scan = true}, out);
}
