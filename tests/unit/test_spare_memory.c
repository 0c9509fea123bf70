// Made-up /proc and /sys folders, laid out as hosts and containers have them.
#include <stdio.h>

#include "base/alloc.h"
#include "target/process/spare_memory.h"
#include "unit.h"

// The script runs in a folder whose machine has 8 MiB available. `put FILE TEXT` writes a file.
static uint64_t spare_after(const char *script)
{
    char root[] = "/tmp/coro-test-XXXXXX";
    assert_non_null(mkdtemp(root));
    SCOPED_FREE char *make =
        must_format("cd %s; put() { mkdir -p $(dirname $1); printf \"$2\\n\" >$1; };"
                    "put proc/meminfo 'MemFree: 1 kB\\nMemAvailable:    8192 kB';"
                    "v2=sys/fs/cgroup; v1=$v2/memory; %s",
                    root, script);
    SCOPED_FREE char *remove = must_format("rm -r %s", root);
    assert_int_equal(system(make), 0);
    uint64_t spare = spare_memory(root);
    assert_int_equal(system(remove), 0);
    return spare;
}

static void the_machine_is_the_last_limit(__attribute__((unused)) void **state)
{
    assert_int_equal(spare_after(""), 8 * MIB);
    assert_int_equal(spare_after("put proc/self/cgroup 0::/a; put $v2/a/memory.max max;"
                                 "put $v2/a/memory.current 5000"),
                     8 * MIB);
    assert_int_equal(spare_after("rm proc/meminfo"), 0);
}

static void the_tightest_group_counts(__attribute__((unused)) void **state)
{
    assert_int_equal(spare_after("put proc/self/cgroup 0::/pod/app;"
                                 "put $v2/pod/app/memory.max 9000;"
                                 "put $v2/pod/memory.max max; put $v2/pod/memory.high 7000;"
                                 "put $v2/pod/memory.current 6000;"
                                 "put $v2/pod/memory.stat 'inactive_file 200\\nactive_file 30'"),
                     1230);
    assert_int_equal(spare_after("put proc/self/cgroup 0::/; put $v2/memory.max 10;"
                                 "put $v2/memory.current 11"),
                     0);
}

static void a_container_sees_its_group_as_the_root(__attribute__((unused)) void **state)
{
    assert_int_equal(spare_after("put proc/self/cgroup '5:cpu:/\\n4:memory:/docker/f00\\n0::/';"
                                 "put $v1/memory.limit_in_bytes 4000;"
                                 "put $v1/memory.usage_in_bytes 3000;"
                                 "put $v1/memory.stat 'inactive_file 1\\ntotal_inactive_file 50'"),
                     1050);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_machine_is_the_last_limit),
        cmocka_unit_test(the_tightest_group_counts),
        cmocka_unit_test(a_container_sees_its_group_as_the_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
