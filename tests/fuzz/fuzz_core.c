// Cores and programs: headers, notes, the link map, build ids and relocations. Whatever opens must
// keep the promises of target.h.
#include <elf.h>

#include "base/warning.h"
#include "fuzz.h"
#include "target/target.h"

static void check_regions(struct target *target)
{
    uint64_t end = 0;
    vector_each (region, &target->regions) {
        assert(region->start >= end && region->start < region->end);
        assert(target_region_at(target, region->end - 1) == region);
        end = region->end;
        uint8_t direct[24], cached[sizeof(direct)];
        uint64_t address = region->end - sizeof(direct) / 2;
        size_t size = target_read_block(target, address, direct, sizeof(direct));
        if (target_read(target, address, cached, sizeof(cached)))
            assert(size == sizeof(direct) && memcmp(direct, cached, size) == 0);
    }
}

static void check_modules(struct target *target)
{
    uint64_t end = 0;
    vector_each (item, &target->modules) {
        struct module *module = *item;
        assert(module->start >= end && module->start < module->end);
        end = module->end;
        struct range range;
        if (module_section(module, ".text", &range) ||
            module_segment(module, PT_GNU_EH_FRAME, &range))
            assert(range.start >= module->start && range.end <= module->end);
    }
}

static void check_data_ranges(struct target *target, size_t file_size)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    target_data_ranges(target, &ranges);
    uint64_t end = 0, total = 0;
    vector_each (range, &ranges) {
        assert(range->start >= end && range->start < range->end);
        assert(range->start % WORD_SIZE == 0 && range->end % WORD_SIZE == 0);
        end = range->end;
        total += range->end - range->start;
    }
    assert(total <= 2 * file_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // A packed core is libarchive's to parse.
    if (size < sizeof(Elf64_Ehdr) || memcmp(data, ELFMAG, SELFMAG) != 0)
        return 0;
    struct target_options options = {0};
    bool is_core = data[offsetof(Elf64_Ehdr, e_type)] == ET_CORE;
    *(is_core ? &options.core : &options.program) = fuzz_file(data, size);
    struct target *target;
    if (fuzz_accepts(target_open(&options, &target))) {
        check_regions(target);
        check_modules(target);
        check_data_ranges(target, size);
        target_close(target);
    }
    warnings_clear();
    return 0;
}

// The structure lies near the start, or near an ELF header further on.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_limit, unsigned seed)
{
    if (size == 0 || seed % 32 == 0)
        return LLVMFuzzerMutate(data, size, size_limit);
    size_t start = rand_r(&seed) % size, reach = size - start;
    const uint8_t *image = memmem(data + start, reach, ELFMAG, SELFMAG);
    if (rand_r(&seed) % 4 > 0) {
        start = image ? (size_t)(image - data) : 0;
        reach = min_u64(size - start, start == 0 && rand_r(&seed) % 2 ? 8 * KIB : KIB);
    }
    fuzz_mutate_in_place(data, size, align_down(start + rand_r(&seed) % reach, WORD_SIZE));
    return size;
}
