#include "target/process/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/stat.h>

struct access_facts access_facts_gather(int folder, pid_t pid)
{
    struct access_facts facts = {.theirs = procfs_thread_status(folder, pid)};
    SCOPED(text_deinit) struct text text = {0};
    procfs_read(AT_FDCWD, &text, "/proc/self/status");
    facts.ours = procfs_parse_status(text_string(&text));
    procfs_read(AT_FDCWD, &text, "/proc/sys/kernel/yama/ptrace_scope");
    facts.ptrace_scope = (int)strtol(text_string(&text), NULL, 10);
    // The files of a process that is not dumpable belong to root.
    struct stat status;
    facts.dumpable =
        fstatat(folder, "mem", &status, 0) != 0 || status.st_uid == facts.theirs.users[1];
    return facts;
}

static bool all_equal(const uint64_t ids[3], uint64_t id)
{
    return ids[0] == id && ids[1] == id && ids[2] == id;
}

// In the order in which the kernel checks, for one who lacks CAP_SYS_PTRACE.
static char *find_unprivileged_cause(const struct access_facts *facts)
{
    const char *remedy = facts->ours.users[1] == 0
                             ? "give coro CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE)"
                             : "run coro with sudo, or with CAP_SYS_PTRACE";
    if (!all_equal(facts->theirs.users, facts->ours.users[0]))
        return must_format("it runs as another user (uid %" PRIu64 "); %s",
                           facts->theirs.users[facts->theirs.users[1] != facts->ours.users[0]],
                           remedy);
    if (!all_equal(facts->theirs.groups, facts->ours.groups[0]))
        return must_format("it runs in another group (gid %" PRIu64 "); %s",
                           facts->theirs.groups[1], remedy);
    if (!facts->dumpable)
        return must_format(
            "it is not dumpable (it changed its user, or cleared PR_SET_DUMPABLE); %s", remedy);
    if (facts->theirs.permitted & ~facts->ours.permitted)
        return must_format("it has capabilities that coro lacks; %s", remedy);
    if (facts->ptrace_scope > 0)
        return must_format("kernel.yama.ptrace_scope is %d; %s, or set that to 0 with sysctl",
                           facts->ptrace_scope, remedy);
    return NULL;
}

static bool is_denial(int number)
{
    return number == EPERM || number == EACCES || number == ENOSYS;
}

static char *find_cause(const struct access_facts *facts, int number)
{
    if (!is_denial(number))
        return must_format("%s; try again, or take its core with gcore", strerror(number));
    if (facts->ptrace_scope >= 3)
        return must_copy_string("kernel.yama.ptrace_scope is 3, which forbids it until the next "
                                "boot; inspect a core that the kernel wrote");
    char *cause =
        facts->ours.effective >> CAP_SYS_PTRACE & 1 ? NULL : find_unprivileged_cause(facts);
    if (cause)
        return cause;
    if (facts->ours.has_seccomp_filter)
        return must_copy_string("a seccomp filter on coro forbids ptrace; in a container, add "
                                "--cap-add SYS_PTRACE, or try --no-stop");
    return must_copy_string("a security module (SELinux, AppArmor) or a user namespace forbids "
                            "it; see the audit log, or run coro where the process runs");
}

struct error *explain_refusal(const struct access_facts *facts, pid_t pid, int number)
{
    SCOPED_FREE char *cause = find_cause(facts, number);
    return error_new("cannot attach to process %d: %s%s", pid,
                     is_denial(number) ? "permission denied, since " : "", cause);
}
