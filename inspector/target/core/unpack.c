#include "target/core/unpack.h"

#include <archive.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/progress.h"
#include "base/warning.h"
#include "target/backend.h"
#include "target/core/core_file.h"
#include "target/file.h"

#define LIBARCHIVE "libarchive.so.13"

// A core may unpack to this size, or to this many times its packed size, whichever is more.
#define SIZE_ALLOWED (4 * GIB)
#define RATIO_ALLOWED 1000
// zstd packs zeros far better than the others do, and unpacks them ten times as fast.
#define ZSTD_ZEROS_FACTOR 8
// How much of an archive may come before the core.
#define SKIP_ALLOWED (2 * GIB)

enum {
    BLOCK_SIZE = 256 * KIB,
    PACKED_SIZE = 32 * KIB, // unpacks to a gigabyte at most, so the supervisor sees progress
    ENTRY_LIMIT = 10000,
};

#define LIBARCHIVE_FUNCTIONS(X)                                                                    \
    X(read_new)                                                                                    \
    X(read_free)                                                                                   \
    X(read_open)                                                                                   \
    X(read_next_header)                                                                            \
    X(read_data)                                                                                   \
    X(read_support_filter_gzip)                                                                    \
    X(read_support_filter_lz4)                                                                     \
    X(read_support_filter_xz)                                                                      \
    X(read_support_filter_zstd)                                                                    \
    X(read_support_format_raw)                                                                     \
    X(read_support_format_tar)                                                                     \
    X(format)                                                                                      \
    X(read_support_format_zip_streamable)                                                          \
    X(filter_code)                                                                                 \
    X(filter_bytes)                                                                                \
    X(error_string)

static struct {
#define DECLARE(name) __typeof__(archive_##name) *(name);
    LIBARCHIVE_FUNCTIONS(DECLARE)
} libarchive;

struct unpacking {
    const char *path;
    int input, output;
    uint64_t input_size, written;
    struct archive *archive;
    uint8_t *packed, *block;
    size_t filled; // of the block
    bool is_searching, failed;
};

static struct error *load_libarchive(const char *path)
{
    void *library = dlopen(LIBARCHIVE, RTLD_NOW);
    bool whole = library != NULL;
#define LOAD(name) whole = whole && (libarchive.name = dlsym(library, "archive_" #name));
    LIBARCHIVE_FUNCTIONS(LOAD)
    if (whole)
        return NULL;
    return error_new("%s is not a plain ELF core, and %s; install libarchive13, or unpack it first",
                     path, dlerror());
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **bytes)
{
    struct unpacking *unpacking = context;
    if (unpacking->is_searching && libarchive.filter_bytes(archive, 0) > (la_int64_t)SKIP_ALLOWED)
        return -1;
    *bytes = unpacking->packed;
    for (;;) {
        ssize_t count = read(unpacking->input, unpacking->packed, PACKED_SIZE);
        activity_beat();
        if (count >= 0 || (errno != EAGAIN && errno != EINTR))
            return count;
        activity_wait_begin();
        poll(&(struct pollfd){.fd = unpacking->input, .events = POLLIN}, 1, -1);
        activity_wait_end();
    }
}

// libarchive drops what it has gathered for a read that fails, so ask for little at a time.
static void read_block(struct unpacking *unpacking)
{
    unpacking->filled = 0;
    while (unpacking->filled < BLOCK_SIZE && !unpacking->failed) {
        la_ssize_t count = libarchive.read_data(unpacking->archive,
                                                unpacking->block + unpacking->filled, 32 * KIB);
        unpacking->failed = count < 0;
        if (count <= 0)
            break;
        unpacking->filled += count;
        if (count < (la_ssize_t)(32 * KIB))
            break;
    }
}

static const char *archive_failure(const struct unpacking *unpacking)
{
    const char *message = libarchive.error_string(unpacking->archive);
    return message ? message : "it is damaged";
}

static struct error *check_size(const struct unpacking *unpacking, uint64_t declared)
{
    uint64_t limit = max_u64(SIZE_ALLOWED, unpacking->input_size * RATIO_ALLOWED);
    if (unpacking->written <= limit &&
        libarchive.filter_code(unpacking->archive, 0) == ARCHIVE_FILTER_ZSTD)
        limit *= ZSTD_ZEROS_FACTOR;
    if (unpacking->input_size == 0 || max_u64(declared, unpacking->written) <= limit)
        return NULL;
    return error_new("%s would unpack to %" PRIu64 " GiB, past the limit of %" PRIu64
                     " GiB for its size; unpack it yourself, or pipe it to -c /dev/stdin",
                     unpacking->path, declared / GIB, limit / GIB);
}

// Leaves the core's first block read. In a tar or zip file, that is the first entry that is a core.
static struct error *find_core(struct unpacking *unpacking)
{
    struct archive *archive = unpacking->archive;
    struct archive_entry *entry;
    int status = libarchive.read_open(archive, unpacking, NULL, read_packed, NULL);
    unpacking->is_searching = true;
    for (size_t i = 0; i < ENTRY_LIMIT && status >= ARCHIVE_WARN && !unpacking->failed; i++) {
        status = libarchive.read_next_header(archive, &entry);
        if (status < ARCHIVE_WARN || status == ARCHIVE_EOF)
            break;
        read_block(unpacking);
        if (unpacking->failed && unpacking->filled == 0)
            break;
        struct error *error =
            core_check_header(unpacking->path, unpacking->block, unpacking->filled);
        if (!error || libarchive.format(archive) == ARCHIVE_FORMAT_RAW)
            return error;
        error_free(error);
    }
    if ((status >= ARCHIVE_WARN && !unpacking->failed) ||
        libarchive.filter_bytes(archive, 0) > (la_int64_t)SKIP_ALLOWED)
        return error_new("%s is an archive with no %s core near its start; give -c the core itself",
                         unpacking->path, architecture.name);
    return error_new("cannot unpack the core %s: %s; copy it again", unpacking->path,
                     archive_failure(unpacking));
}

static const char *temporary_folder(void)
{
    // /tmp is often held in memory, and a core is large.
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static int create_temporary(void)
{
    int fd = open(temporary_folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    // NFS and some overlays cannot make a file with no name.
    SCOPED_FREE char *name = must_format("%s/coro-XXXXXX", temporary_folder());
    fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0)
        unlink(name);
    return fd;
}

static struct error *write_failure(const struct unpacking *unpacking)
{
    return error_new("cannot unpack %s into %s: %s; set TMPDIR to a folder with room for it",
                     unpacking->path, temporary_folder(), strerror(errno));
}

static bool is_zero_page(const struct unpacking *unpacking, size_t at)
{
    static const uint8_t zeros[PAGE_BYTES];
    return memcmp(unpacking->block + at, zeros, min_u64(PAGE_BYTES, unpacking->filled - at)) == 0;
}

// Pages of zeros become holes, which take no room and are not scanned.
static bool write_block(struct unpacking *unpacking, uint64_t offset)
{
    for (size_t start = 0, end; start < unpacking->filled; start = end + PAGE_BYTES) {
        for (end = start; end < unpacking->filled && !is_zero_page(unpacking, end);)
            end += PAGE_BYTES;
        while (start < min_u64(end, unpacking->filled)) {
            ssize_t count =
                pwrite(unpacking->output, unpacking->block + start,
                       min_u64(end, unpacking->filled) - start, (off_t)(offset + start));
            if (count < 0)
                return false;
            start += count;
            unpacking->written += count;
        }
    }
    return true;
}

static void extend_to_segment(void *context, const Elf64_Phdr *segment)
{
    uint64_t *end = context;
    if ((segment->p_type == PT_LOAD || segment->p_type == PT_NOTE) && segment->p_filesz > 0)
        *end = max_u64(*end, segment->p_offset + segment->p_filesz);
}

// Where the core's own headers say that its contents end; 0 until they are all unpacked.
static uint64_t declared_end(const struct unpacking *unpacking, const Elf64_Ehdr *header)
{
    uint64_t end = 1;
    return core_visit_segments(unpacking->output, header, extend_to_segment, &end) ? end : 0;
}

static struct error *copy_core(struct unpacking *unpacking)
{
    Elf64_Ehdr header;
    memcpy(&header, unpacking->block, sizeof(header));
    uint64_t size = 0, end = 0, next_look = 0;
    while (unpacking->filled > 0) {
        if (!write_block(unpacking, size))
            return write_failure(unpacking);
        size += unpacking->filled;
        if (end == 0 && size >= next_look) {
            if (ftruncate(unpacking->output, (off_t)size) != 0)
                return write_failure(unpacking);
            end = declared_end(unpacking, &header);
            next_look = 2 * size;
        }
        TRY(check_size(unpacking, end));
        // Reading a little past the end lets the decompressor check its sum.
        if (size > (end > 0 ? end + MIB : 512 * MIB))
            break;
        activity_beat();
        progress_update("unpacking the core", size, end);
        read_block(unpacking);
    }
    if (unpacking->failed)
        warning_add("%s could be unpacked only up to byte %" PRIu64 " (%s); copy it again",
                    unpacking->path, size, archive_failure(unpacking));
    return ftruncate(unpacking->output, (off_t)size) == 0 ? NULL : write_failure(unpacking);
}

static struct error *unpack(struct unpacking *unpacking)
{
    struct archive *archive = unpacking->archive;
    libarchive.read_support_filter_gzip(archive);
    libarchive.read_support_filter_lz4(archive);
    libarchive.read_support_filter_xz(archive);
    libarchive.read_support_filter_zstd(archive);
    libarchive.read_support_format_tar(archive);
    libarchive.read_support_format_zip_streamable(archive);
    libarchive.read_support_format_raw(archive);
    TRY(find_core(unpacking));
    unpacking->is_searching = false;
    unpacking->output = create_temporary();
    return unpacking->output < 0 ? write_failure(unpacking) : copy_core(unpacking);
}

struct error *core_unpack(const char *path, int input, uint64_t input_size, int *out)
{
    if (activity_is_banned(ACTIVITY_CORE, path))
        return error_new("%s is too damaged to unpack; copy it again", path);
    TRY(load_libarchive(path));
    ACTIVITY(ACTIVITY_CORE, path);
    SCOPED_FREE uint8_t *buffers = must_resize(NULL, 2, BLOCK_SIZE);
    struct unpacking unpacking = {
        .path = path,
        .input = input,
        .output = -1,
        .input_size = input_size,
        .archive = libarchive.read_new(),
        .packed = buffers,
        .block = buffers + BLOCK_SIZE,
    };
    if (!unpacking.archive)
        out_of_memory();
    struct error *error = unpack(&unpacking);
    libarchive.read_free(unpacking.archive);
    progress_clear();
    if (error)
        file_close(&unpacking.output);
    else
        *out = unpacking.output;
    return error;
}
