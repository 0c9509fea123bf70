// Says which setting keeps us from a process.
#pragma once

#include "target/process/procfs.h"

// All that the kernel's decision rests on.
struct access_facts {
    struct task_status ours, theirs;
    bool dumpable;
    int ptrace_scope; // Yama's; 0 without it
};

struct access_facts access_facts_gather(int folder, pid_t pid);

// `number` is the errno of the call that was refused.
struct error *explain_refusal(const struct access_facts *facts, pid_t pid, int number);
