#include "report/unmoved_report.h"

#include <inttypes.h>

#include "analysis/summary/groups.h"
#include "report/coroutine_report.h"

enum {
    SHOWN_GROUP_LIMIT = 20,
};

void print_unmoved(struct output *output, struct inspection *inspection,
                   const struct unmoved *unmoved)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(vector_deinit) struct unmoved_groups groups = {0};
    SCOPED(arena_deinit) struct arena arena = {0};
    unmoved_group(unmoved, snapshot, &groups);
    if (unmoved->count == 0)
        output_string(output, "Every chain moved.\n");
    else
        output_format(output, "%zu chain%s never moved, being stuck or idle:\n", unmoved->count,
                      plural(unmoved->count));
    for (size_t i = 0; i < min_u64(groups.count, SHOWN_GROUP_LIMIT); i++) {
        const struct unmoved_group *group = &groups.items[i];
        output_format(output, "%9" PRIu64 "  ", group->count);
        print_coroutine(output, inspection,
                        &snapshot->coroutines[snapshot_users_frame(snapshot, group->innermost)]);
        struct wait wait;
        if (coroutine_wait(&snapshot->coroutines[group->innermost], true, &arena, &wait) &&
            wait.description)
            output_styled(output, STYLE_PLAIN,
                          arena_format(&arena, ": waits for %s", wait.description));
        output_string(output, "\n");
    }
    if (groups.count > SHOWN_GROUP_LIMIT)
        output_format(output, "and %zu more groups, which --json gives\n",
                      groups.count - SHOWN_GROUP_LIMIT);
}

void json_put_unmoved(struct json *json, struct inspection *inspection,
                      const struct unmoved *unmoved)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(vector_deinit) struct unmoved_groups groups = {0};
    SCOPED(arena_deinit) struct arena arena = {0};
    unmoved_group(unmoved, snapshot, &groups);
    json_put_number(json, "unmoved_count", (int64_t)unmoved->count);
    json_begin_array(json, "unmoved");
    vector_each (group, &groups) {
        const struct coroutine *own =
            &snapshot->coroutines[snapshot_users_frame(snapshot, group->innermost)];
        json_begin_object(json, NULL);
        json_put_number(json, "count", (int64_t)group->count);
        json_put_address(json, "address", own->address);
        json_put_shared_keys(json, inspection, own);
        struct wait wait;
        if (coroutine_wait(&snapshot->coroutines[group->innermost], true, &arena, &wait))
            json_put_wait(json, &wait);
        json_end_object(json);
    }
    json_end_array(json);
}
