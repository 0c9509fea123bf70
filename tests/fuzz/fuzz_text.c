// Every text that coro parses: rules, saved JSON and the files of /proc.
#include "analysis/summary/saved_list.h"
#include "base/warning.h"
#include "fuzz.h"
#include "report/diff_report.h"
#include "runtime/rules.h"
#include "target/process/procfs.h"

static void parse_as_rules(const uint8_t *data, size_t size)
{
    SCOPED(rules_deinit) struct rules rules = {0};
    fuzz_accepts(rules_parse(&rules, "rules", (const char *)data, size));
}

static void parse_as_saved_lists(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size), *const no_rules[] = {NULL};
    SCOPED(diff_deinit) struct diff diff = {0};
    if (!is_saved_list(path) ||
        !fuzz_accepts(diff_add_saved_list(&diff, SIDE_BEFORE, path, no_rules)) ||
        !fuzz_accepts(diff_add_saved_list(&diff, SIDE_AFTER, path, no_rules)))
        return;
    diff_compare(&diff);
    assert(diff.counts[SIDE_BEFORE] == diff.counts[SIDE_AFTER]);
    SCOPED(output_deinit) struct output output = fuzz_output();
    print_diff(&output, &diff, SIZE_MAX);
}

static void parse_as_procfs(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = strndup((const char *)data, size);
    procfs_parse_status(text);
    procfs_parse_syscall(text, &(struct thread){0});
    SCOPED(vector_deinit) struct usage_vector usages = {0};
    procfs_parse_smaps(text, &usages);
    SCOPED(vector_deinit) struct region_vector regions = {0};
    procfs_parse_maps(text, &regions);
    for (size_t i = 1; i < regions.count; i++)
        assert(regions.items[i - 1].end <= regions.items[i].start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_as_rules(data, size);
    parse_as_saved_lists(data, size);
    parse_as_procfs(data, size);
    warnings_clear();
    return 0;
}
