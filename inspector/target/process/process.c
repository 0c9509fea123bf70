// A live process. It is only ever read.
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/verbose.h"
#include "base/warning.h"
#include "target/backend.h"
#include "target/file.h"
#include "target/live.h"
#include "target/modules/module_file.h"
#include "target/process/hold.h"
#include "target/process/memory_copy.h"
#include "target/process/pause_plan.h"
#include "target/process/refusal.h"
#include "target/process/touched.h"

enum {
    RETRY_LIMIT = 3,
    RETRY_MICROSECONDS = 2000,
};

struct process {
    int folder;       // in /proc; it stays this process's even if the id is used again
    pid_t live_id;    // a thread that has not ended, as the first may have
    int memory;       // /proc/PID/mem
    struct text maps; // holds the regions' paths
    struct hold hold;
    struct memory_copy copy;
    struct pause_plan plan;
    struct range_vector searched; // in this pause, if that is not everything
    uint64_t stopped_at;          // 0 while it runs
    struct pause_times times;
    char *root;
    bool is_inspected; // in a pause that an answer rests on, not in a rehearsal for one
    bool has_begun_search;
    atomic_bool vanished;
};

static struct error *has_exited(const struct target *target)
{
    return error_new("process %d has exited; inspect its core with -c, if it left one",
                     target->pid);
}

ssize_t process_read_memory(pid_t id, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size}, remote = {(void *)address, size};
    ssize_t count = process_vm_readv(id, &local, 1, &remote, 1, 0);
    return count < 0 && errno == EFAULT ? 0 : count;
}

static size_t process_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
    struct process *process = target->state;
    const struct copied_piece *piece = memory_copy_find(&process->copy, address);
    if (process->copy.is_whole || (piece && size <= piece->range.end - address))
        return memory_copy_read(&process->copy, target, process->memory, address, buffer, size);
    if (!process->vanished) {
        ssize_t count = process_read_memory(process->live_id, address, buffer, size);
        if (count >= 0)
            return count;
        // The slower way outlasts that thread, and gives 0 only once the memory itself is gone.
        count = pread(process->memory, buffer, size, (off_t)address);
        if (count != 0)
            return count > 0 ? count : 0;
        process->vanished = true;
    }
    size_t done = modules_read_files(target, address, buffer, size);
    if (done < size && process->is_inspected) {
        target->lacks_memory = true;
        warning_add("process %d exited during inspection, or ran another program, so this answer "
                    "is incomplete",
                    target->pid);
    }
    return done;
}

static const uint8_t *process_lend(struct target *target, uint64_t address, struct range *out)
{
    const struct process *process = target->state;
    const struct copied_piece *piece = memory_copy_find(&process->copy, address);
    if (piece)
        *out = piece->range;
    return piece ? piece->bytes : NULL;
}

static struct error *refused(const struct target *target, int number)
{
    const struct process *process = target->state;
    struct access_facts facts = access_facts_gather(process->folder, process->live_id);
    if (number == ESRCH || number == ENOENT || task_has_ended(&facts.theirs))
        return has_exited(target);
    return explain_refusal(&facts, target->pid, number);
}

// Reads the mappings through one thread. With no error and no regions, that thread has ended.
static struct error *read_mappings(struct target *target, pid_t id, struct auxv *auxv)
{
    struct process *process = target->state;
    process->live_id = id;
    char path[64];
    snprintf(path, sizeof(path), "task/%d/mem", id);
    file_close(&process->memory);
    process->memory = openat(process->folder, path, O_RDONLY | O_CLOEXEC);
    SCOPED(text_deinit) struct text vector = {0};
    if (process->memory < 0 || !procfs_read(process->folder, &vector, "task/%d/auxv", id) ||
        !procfs_read(process->folder, &process->maps, "task/%d/maps", id)) {
        int number = errno;
        struct task_status status = procfs_thread_status(process->folder, id);
        return number == ESRCH || task_has_ended(&status) ? NULL : refused(target, number);
    }
    *auxv = auxv_parse(vector.chars, vector.length);
    procfs_parse_maps(process->maps.chars, &target->regions);
    return NULL;
}

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void find_root(struct target *target)
{
    struct process *process = target->state;
    SCOPED_FREE char *mounts = must_format("/proc/%d/ns/mnt", process->live_id);
    if (process->root || same_file(mounts, "/proc/self/ns/mnt"))
        return;
    process->root = must_format("/proc/%d/root", process->live_id);
    if (!target->root)
        target->root = process->root;
}

static struct error *refresh_mappings(struct target *target)
{
    struct process *process = target->state;
    struct auxv auxv = {0};
    target->regions.count = 0;
    process->vanished = target->lacks_memory = false;
    TRY(read_mappings(target, target->pid, &auxv));
    SCOPED(vector_deinit) struct id_vector ids = {0};
    if (target->regions.count == 0)
        procfs_list_threads(process->folder, &ids);
    for (size_t i = 0; i < ids.count && target->regions.count == 0; i++)
        TRY(read_mappings(target, ids.items[i], &auxv));
    if (target->regions.count == 0)
        return has_exited(target);
    find_root(target);
    struct error *error = target_find_modules(target, &auxv);
    if (!process->vanished)
        return error;
    error_free(error);
    return has_exited(target);
}

// `held` is NULL for a thread that we have not stopped.
static void add_thread(struct target *target, pid_t id, const struct held_thread *held)
{
    const struct process *process = target->state;
    struct thread thread = {.id = id, .syscall = -1};
    SCOPED(text_deinit) struct text text = {0};
    if (held) {
        for (size_t i = 0; i < THREAD_NOTE_LIMIT; i++)
            thread_take_note(&thread, architecture.thread_notes[i], held->notes[i].bytes,
                             held->notes[i].size);
    } else {
        struct task_status status = procfs_thread_status(process->folder, id);
        if (task_has_ended(&status))
            return;
        procfs_read(process->folder, &text, "task/%d/syscall", id);
        procfs_parse_syscall(text_string(&text), &thread);
    }
    if (procfs_read(process->folder, &text, "task/%d/comm", id) && text.length > 0)
        memcpy(thread.name, text.chars, min_u64(text.length, sizeof(thread.name)) - 1);
    vector_push(&target->threads, thread);
    // The user may have named a thread rather than its process.
    if (id == target->options.pid) {
        memmove(target->threads.items + 1, target->threads.items,
                (target->threads.count - 1) * sizeof(thread));
        target->threads.items[0] = thread;
    }
}

static void watch_threads(struct target *target)
{
    const struct process *process = target->state;
    SCOPED(vector_deinit) struct id_vector ids = {0};
    procfs_list_threads(process->folder, &ids);
    vector_each (id, &ids)
        add_thread(target, *id, NULL);
}

static struct error *stop_threads(struct target *target)
{
    struct process *process = target->state;
    struct hold *hold = &process->hold;
    process->stopped_at = monotonic_nanoseconds();
    hold_begin(hold, process->folder, target->pid);
    if (hold->refusal)
        return refused(target, hold->refusal);
    vector_each (held, &hold->threads) {
        if (held->grip != GRIP_ENDED)
            add_thread(target, held->id, held->grip == GRIP_STOPPED ? held : NULL);
        if (held->grip == GRIP_ASLEEP && !target->is_rehearsing)
            warning_add("thread %d is in an uninterruptible sleep, so most of its registers are "
                        "unknown and its backtrace may end early",
                        held->id);
        target->may_be_torn |= held->grip == GRIP_NONE;
    }
    if (hold->other_tracer) {
        SCOPED(text_deinit) struct text name = {0};
        procfs_read(AT_FDCWD, &name, "/proc/%d/comm", hold->other_tracer);
        warning_add("process %d is already traced by process %d (%.*s), so it is read without "
                    "being stopped; detach that tracer or, if it is GDB, use `coro` at its prompt",
                    target->pid, hold->other_tracer, (int)strcspn(name.chars, "\n"), name.chars);
    }
    return NULL;
}

static void let_go(struct process *process)
{
    hold_end(&process->hold);
    if (!process->stopped_at)
        return;
    uint64_t pause = monotonic_nanoseconds() - process->stopped_at;
    verbose("the process was stopped for %.1f ms", (double)pause / 1e6);
    process->times.total += pause;
    process->times.longest = max_u64(process->times.longest, pause);
    process->stopped_at = 0;
}

static void process_resume(struct target *target)
{
    struct process *process = target->state;
    let_go(process);
    process->is_inspected = false;
    if (process->copy.pieces.count > 0)
        reader_forget(target->reader);
    memory_copy_drop(&process->copy);
}

struct pause_times target_pause_times(const struct target *target)
{
    return ((const struct process *)target->state)->times;
}

static void copy_whole(struct target *target)
{
    struct process *process = target->state;
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    memory_copy_list_whole(target, process->live_id, &ranges);
    process->copy.is_whole = memory_copy_take(&process->copy, process->live_id, &ranges);
    if (process->copy.is_whole)
        let_go(process);
}

static void copy_places(struct target *target)
{
    struct process *process = target->state;
    pause_plan_list_places(&process->plan, target, &process->searched);
    memory_copy_take(&process->copy, process->live_id, &process->searched);
    pause_plan_check_threads(&process->plan, process->folder, true);
    target->has_run_unseen = process->plan.has_run;
    if (target->has_run_unseen)
        warning_add(
            "the process ran on while its memory was searched, so a coroutine that began "
            "meanwhile may be missing; --full-pause finds every one, but stops it for longer");
}

static bool process_begin_search(struct target *target, struct range_vector *out)
{
    struct process *process = target->state;
    process->plan.has_searched |= target->is_rehearsing;
    if (!target->is_rehearsing && !process->has_begun_search) {
        process->has_begun_search = true;
        if (process->plan.kind == PLAN_WHOLE)
            copy_whole(target);
        else if (process->plan.kind == PLAN_PLACES)
            copy_places(target);
    }
    vector_each (range, &process->searched)
        vector_push(out, *range);
    return target->is_searched_in_part;
}

// A thread that runs shows its registers only if it is stopped, and its stack must fit them.
static struct error *glance_at_threads(struct target *target)
{
    struct process *process = target->state;
    memory_copy_reserve(&process->copy, 0);
    TRY(stop_threads(target));
    SCOPED(vector_deinit) struct range_vector stacks = {0};
    target_stack_tops(target, &stacks);
    memory_copy_take(&process->copy, process->live_id, &stacks);
    let_go(process);
    return NULL;
}

static struct error *try_pause(struct target *target)
{
    struct process *process = target->state;
    process_resume(target);
    target->threads.count = process->searched.count = 0;
    target->may_be_torn = target->options.no_stop;
    target->is_searched_in_part = process->plan.kind == PLAN_PLACES;
    target->has_run_unseen = process->has_begun_search = false;
    if (target->is_rehearsing || target->is_searched_in_part)
        pause_plan_check_threads(&process->plan, process->folder, false);
    if (target->options.no_stop || (target->is_rehearsing && !process->plan.has_run))
        watch_threads(target);
    else
        TRY(target->is_rehearsing ? glance_at_threads(target) : stop_threads(target));
    return target->threads.count > 0 ? refresh_mappings(target) : has_exited(target);
}

// In the middle of execve(), a process can seem for a moment to have ended, or to refuse us.
static struct error *persist(struct error *(*attempt)(struct target *), struct target *target)
{
    struct error *error = attempt(target);
    for (int i = 0; error && i < RETRY_LIMIT; i++) {
        process_resume(target);
        error_free(error);
        usleep(RETRY_MICROSECONDS);
        error = attempt(target);
    }
    if (error)
        process_resume(target);
    return error;
}

static struct error *process_pause(struct target *target)
{
    struct process *process = target->state;
    TRY(persist(try_pause, target));
    process->is_inspected = !target->is_rehearsing;
    return NULL;
}

struct error *target_begin_rehearsal(struct target *target)
{
    struct process *process = target->state;
    target->is_rehearsing = true;
    target->data.count = 0;
    memory_set_deinit(&target->noted);
    reader_forget(target->reader);
    pause_plan_begin(&process->plan, process->folder);
    return persist(refresh_mappings, target);
}

static void reserve_room(struct target *target, const struct range_vector *ranges)
{
    struct process *process = target->state;
    if (!target->options.no_copy)
        memory_copy_reserve(&process->copy, ranges_total_size(ranges->items, ranges->count));
}

bool target_plan_whole_copy(struct target *target)
{
    struct process *process = target->state;
    if (target->options.no_copy || !pause_plan_prefers_whole(target))
        return false;
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    memory_copy_list_whole(target, process->live_id, &ranges);
    process_resume(target);
    reserve_room(target, &ranges);
    process->plan.kind = process->copy.room ? PLAN_WHOLE : PLAN_NO_COPY;
    return process->copy.room != NULL;
}

void target_end_rehearsal(struct target *target)
{
    struct process *process = target->state;
    struct pause_plan *plan = &process->plan;
    process_resume(target);
    if (plan->has_searched && plan->kind == PLAN_NO_COPY && !target_plan_whole_copy(target) &&
        !pause_plan_prefers_whole(target)) {
        pause_plan_keep_places(plan, target);
        reserve_room(target, &plan->places);
    }
    target->is_rehearsing = false;
}

static void process_data_ranges(struct target *target, struct range_vector *out)
{
    const struct process *process = target->state;
    if (process->plan.kind != PLAN_PLACES)
        touched_ranges(target, process->live_id, out);
    vector_each (range, &process->plan.data)
        vector_push(out, *range);
}

// A file that was deleted or replaced lives on for as long as it is mapped.
static void process_suggest_files(struct target *target, const struct module *module,
                                  struct path_vector *out)
{
    const struct process *process = target->state;
    const struct region *region = target_region_at(target, module->start);
    if (!region || same_string(region->path, module->path))
        vector_push(out, must_format("%s%s", process->root ? process->root : "", module->path));
    if (module == target->program)
        vector_push(out, must_format("/proc/%d/exe", process->live_id));
    if (region)
        vector_push(out, mapped_file_path(process->live_id, region));
}

static void process_close(struct target *target)
{
    struct process *process = target->state;
    process_resume(target);
    memory_copy_deinit(&process->copy);
    pause_plan_deinit(&process->plan);
    vector_deinit(&process->searched);
    vector_deinit(&process->hold.threads);
    text_deinit(&process->maps);
    file_close(&process->memory);
    file_close(&process->folder);
    free(process->root);
    free(process);
}

static const struct target_backend process_backend = {
    .read = process_read,
    .pause = process_pause,
    .resume = process_resume,
    .begin_search = process_begin_search,
    .lend = process_lend,
    .data_ranges = process_data_ranges,
    .suggest_files = process_suggest_files,
    .close = process_close,
};

struct error *process_open(struct target *target)
{
    pid_t named = target->options.pid;
    SCOPED(text_deinit) struct text text = {0};
    if (!procfs_read(AT_FDCWD, &text, "/proc/%d/status", named))
        return error_new("there is no process %d%s; find the id with pidof or ps", named,
                         errno == ENOENT || errno == ESRCH ? "" : " that /proc lets us see");
    struct task_status status = procfs_parse_status(text.chars);
    target->pid = status.process;
    if (target->pid == getpid())
        return error_new("process %d is coro itself; give -p the program's id", named);
    // Those are kthreadd and its children.
    if (!status.has_memory && !task_has_ended(&status) && (named == 2 || status.parent == 2))
        return error_new("process %d is a kernel thread; give -p a program's id", named);

    struct process *process = target->state = NEW(struct process);
    target->backend = &process_backend;
    SCOPED_FREE char *folder = must_format("/proc/%d", target->pid);
    process->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    process->memory = -1;
    return persist(refresh_mappings, target);
}
