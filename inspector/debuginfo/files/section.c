#include "debuginfo/files/section.h"

#include <isa-l/igzip_lib.h>
#include <pthread.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/activity.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/warning.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

// Real sections shrink less than twentyfold, but for small and repetitive ones.
#define INFLATED_ALLOWANCE (64 * MIB)
#define INFLATED_RATIO_LIMIT 64
#define SMALLEST_STEP (16 * KIB)
#define LARGEST_STEP (128 * KIB)
#define WORTH_A_THREAD (256 * KIB)
#define LEFT_AT_ONCE (8 * MIB)

struct inflation {
    struct cursor input;
    bool is_zstd, is_damaged;
    struct inflate_state *zlib;
    ZSTD_DStream *zstd;

    // While `is_ahead`, the thread alone touches the fields above.
    pthread_mutex_t lock;
    pthread_cond_t stepped;
    pthread_t thread;
    bool is_ahead, has_thread;
    uint64_t goal, awaited;
};

static void begin_inflation(struct section *section, struct inflation inflation, uint64_t size)
{
    if (size == 0 || size > INFLATED_ALLOWANCE + INFLATED_RATIO_LIMIT * inflation.input.left) {
        warning_add("%s: %s claims to inflate to %ju bytes, and is ignored; if that is true, run "
                    "objcopy --decompress-debug-sections on the file",
                    section->path, section->name, (uintmax_t)size);
        return;
    }
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        out_of_memory();
    section->bytes = bytes;
    section->size = size;
    section->inflation = NEW(struct inflation);
    *section->inflation = inflation;
    pthread_mutex_init(&section->inflation->lock, NULL);
    pthread_cond_init(&section->inflation->stepped, NULL);
}

void section_init(struct section *section, Elf *elf, const Elf64_Shdr *header, const char *name,
                  const char *path)
{
    *section = (struct section){.name = name, .path = path};
    size_t file_size = 0;
    const char *file_bytes = elf_rawfile(elf, &file_size);
    if (header->sh_type == SHT_NOBITS || header->sh_size == 0 || !file_bytes)
        return;
    struct cursor file = cursor_over(file_bytes, file_size);
    cursor_take(&file, header->sh_offset);
    const uint8_t *bytes = cursor_take(&file, header->sh_size);
    if (!bytes) {
        warning_add("%s is cut short, and lacks its %s; copy it again", path, name);
        return;
    }

    struct cursor input = cursor_over(bytes, header->sh_size);
    Elf64_Chdr compression = {.ch_type = ELFCOMPRESS_ZLIB};
    if (header->sh_flags & SHF_COMPRESSED) {
        cursor_copy(&input, &compression, sizeof(compression));
    } else if (starts_with(name, ".zdebug")) {
        cursor_take(&input, strlen("ZLIB"));
        compression.ch_size = __builtin_bswap64(cursor_unsigned(&input, 8));
    } else {
        section->bytes = bytes;
        section->size = header->sh_size;
        section->ready = header->sh_size;
        return;
    }
    bool is_zstd = compression.ch_type == ELFCOMPRESS_ZSTD;
    if (!is_zstd && compression.ch_type != ELFCOMPRESS_ZLIB)
        warning_add("%s: %s is compressed in an unknown way; use zlib or zstd", path, name);
    else if (compression.ch_size > 0)
        begin_inflation(section, (struct inflation){input, is_zstd}, compression.ch_size);
}

static void end_streams(struct inflation *inflation)
{
    free(inflation->zlib);
    ZSTD_freeDStream(inflation->zstd);
    inflation->zlib = NULL;
    inflation->zstd = NULL;
}

void section_deinit(struct section *section)
{
    struct inflation *inflation = section->inflation;
    if (!inflation)
        return;
    pthread_mutex_lock(&inflation->lock);
    inflation->goal = 0;
    pthread_mutex_unlock(&inflation->lock);
    if (inflation->has_thread)
        pthread_join(inflation->thread, NULL);
    munmap((void *)section->bytes, section->size);
    end_streams(inflation);
    free(inflation);
}

static bool inflate_zlib(struct inflation *inflation, uint8_t *out, size_t size)
{
    struct inflate_state *state = inflation->zlib;
    if (!state) {
        state = inflation->zlib = must_resize(NULL, 1, sizeof(*state));
        isal_inflate_init(state);
        state->crc_flag = ISAL_ZLIB;
    }
    size_t offered = min_u64(inflation->input.left, GIB);
    state->next_in = (uint8_t *)inflation->input.next;
    state->avail_in = offered;
    state->next_out = out;
    state->avail_out = size;
    int status = isal_inflate(state);
    cursor_take(&inflation->input, offered - state->avail_in);
    return status == ISAL_DECOMP_OK && state->avail_out == 0;
}

static bool inflate_zstd(struct inflation *inflation, uint8_t *out, size_t size)
{
    if (!inflation->zstd && !(inflation->zstd = ZSTD_createDStream()))
        out_of_memory();
    ZSTD_inBuffer input = {inflation->input.next, inflation->input.left, 0};
    ZSTD_outBuffer output = {out, size, 0};
    // Each call ends with a frame, and linkers write many.
    for (size_t before = SIZE_MAX; output.pos < size && before != input.pos + output.pos;) {
        before = input.pos + output.pos;
        if (ZSTD_isError(ZSTD_decompressStream(inflation->zstd, &output, &input)))
            return false;
    }
    cursor_take(&inflation->input, input.pos);
    return output.pos == size;
}

static void inflate_towards(struct section *section, uint64_t end)
{
    struct inflation *inflation = section->inflation;
    uint64_t step = align_up(max_u64(end - section->ready, SMALLEST_STEP), PAGE_BYTES);
    step = min_u64(min_u64(step, LARGEST_STEP), section->size - section->ready);
    uint8_t *out = (uint8_t *)section->bytes + section->ready;
    madvise(out, step, MADV_POPULATE_WRITE); // cheaper than a fault for each page
    if ((inflation->is_zstd ? inflate_zstd : inflate_zlib)(inflation, out, step))
        section->ready += step;
    else
        inflation->is_damaged = true;
    if (inflation->is_damaged || section->ready == section->size)
        end_streams(inflation);
    activity_beat();
}

static void *inflate_ahead(void *argument)
{
    struct section *section = argument;
    struct inflation *inflation = section->inflation;
    pthread_mutex_lock(&inflation->lock);
    for (uint64_t goal; section->ready < (goal = inflation->goal) && !inflation->is_damaged;) {
        pthread_mutex_unlock(&inflation->lock);
        inflate_towards(section, goal);
        pthread_mutex_lock(&inflation->lock);
        if (section->ready >= inflation->awaited)
            pthread_cond_signal(&inflation->stepped);
    }
    inflation->is_ahead = false;
    pthread_cond_signal(&inflation->stepped);
    pthread_mutex_unlock(&inflation->lock);
    return NULL;
}

void section_prepare_ahead(struct section *section, uint64_t end)
{
    struct inflation *inflation = section->inflation;
    end = min_u64(end, section->size);
    if (end <= section->ready)
        return;
    pthread_mutex_lock(&inflation->lock);
    inflation->goal = max_u64(inflation->goal, end);
    if (!inflation->is_ahead && !inflation->is_damaged && end >= section->ready + WORTH_A_THREAD) {
        if (inflation->has_thread)
            pthread_join(inflation->thread, NULL);
        inflation->has_thread =
            pthread_create(&inflation->thread, NULL, inflate_ahead, section) == 0;
        inflation->is_ahead = inflation->has_thread;
    }
    pthread_mutex_unlock(&inflation->lock);
}

void section_prepare(struct section *section, uint64_t end)
{
    struct inflation *inflation = section->inflation;
    end = min_u64(end, section->size);
    if (end <= section->ready)
        return;
    pthread_mutex_lock(&inflation->lock);
    inflation->awaited = end;
    while (inflation->is_ahead && section->ready < end)
        pthread_cond_wait(&inflation->stepped, &inflation->lock);
    while (section->ready < end && !inflation->is_damaged)
        inflate_towards(section, end);
    pthread_mutex_unlock(&inflation->lock);
    if (section->ready < end)
        warning_add("%s: the compressed %s is damaged; copy the file again", section->path,
                    section->name);
}

void section_leave_behind(const struct section *section, uint64_t start, uint64_t end)
{
    uintptr_t base = (uintptr_t)section->bytes;
    uintptr_t first = max_u64(align_down(base + start, LEFT_AT_ONCE), align_up(base, PAGE_BYTES));
    uintptr_t last = align_down(base + end, LEFT_AT_ONCE);
    // Only a file can give the bytes back. The vdso is a copy, but a small one.
    if (!section->inflation && section->size > LEFT_AT_ONCE && first < last)
        madvise((void *)first, last - first, MADV_DONTNEED);
}

static uint64_t read_length(struct cursor *cursor, uint8_t *offset_size)
{
    uint64_t length = cursor_unsigned(cursor, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? cursor_unsigned(cursor, 8) : length;
}

struct cursor cursor_table(struct cursor *cursor, uint8_t *offset_size)
{
    return cursor_part(cursor, read_length(cursor, offset_size));
}

struct cursor section_table(struct section *section, uint64_t offset, uint8_t *offset_size)
{
    const uint64_t longest_prefix = 12;
    struct cursor start = section_read(section, offset, longest_prefix);
    uint64_t length = min_u64(read_length(&start, offset_size), section->size);
    struct cursor whole = section_read(section, offset, longest_prefix + length);
    return cursor_table(&whole, offset_size);
}
