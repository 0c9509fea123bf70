// Pausing real children that do their best to get in the way.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/warning.h"
#include "target/backend.h"
#include "target/file.h"
#include "target/live.h"
#include "target/process/refusal.h"
#include "target/process/touched.h"
#include "unit.h"

// Shared with the child.
static struct {
    _Atomic uint64_t steps, handled;
    _Atomic bool lost_signal;
} * shared;

static pid_t child;
static struct target *target;

static void await_steps(uint64_t count)
{
    for (uint64_t goal = shared->steps + count; shared->steps < goal;)
        sched_yield();
}

static void start(void (*body)(void))
{
    memset(shared, 0, sizeof(*shared));
    child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        body();
        _exit(0);
    }
    while (shared->steps == 0)
        sched_yield();
    assert_null(target_open(&(struct target_options){.pid = child}, &target));
}

static int finish(__attribute__((unused)) void **state)
{
    target_close(target);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    warnings_clear();
    return 0;
}

static struct task_status status_of(pid_t id)
{
    SCOPED(text_deinit) struct text text = {0};
    procfs_read(AT_FDCWD, &text, "/proc/%d/status", id);
    return procfs_parse_status(text.chars);
}

static void await_state(pid_t id, char state)
{
    while (status_of(id).state != state)
        sched_yield();
}

static void count_signal(__attribute__((unused)) int number)
{
    shared->handled++;
}

static void signal_itself(void)
{
    signal(SIGUSR1, count_signal);
    for (;;) {
        raise(SIGUSR1);
        if (++shared->steps != shared->handled)
            shared->lost_signal = true;
    }
}

static void idle(void)
{
    shared->steps++;
    for (;;)
        pause();
}

static void no_signal_is_lost(__attribute__((unused)) void **state)
{
    start(signal_itself);
    for (int i = 0; i < 100; i++) {
        assert_null(target_pause(target));
        target_resume(target);
        await_steps(2);
    }
    assert_false(shared->lost_signal);
}

// Returns the status with which a second coro ends or stops, when it gets a signal mid-pause.
static int signal_a_holder(int number)
{
    pid_t holder = fork();
    if (holder == 0) {
        setpgid(0, 0); // an orphaned group would ignore SIGTSTP
        signal(SIGTSTP, SIG_DFL);
        if (!target_pause(target))
            raise(number);
        target_resume(target);
        _exit(1);
    }
    int status;
    waitpid(holder, &status, WUNTRACED);
    await_steps(2);
    assert_int_equal(status_of(child).tracer, 0);
    if (WIFSTOPPED(status)) {
        kill(holder, SIGKILL);
        waitpid(holder, NULL, 0);
    }
    return status;
}

static void it_runs_on_if_coro_is_killed_or_suspended(__attribute__((unused)) void **state)
{
    start(signal_itself);
    for (int i = 0; i < 30; i++)
        assert_true(WIFSIGNALED(signal_a_holder(SIGKILL)));
    assert_true(WIFSTOPPED(signal_a_holder(SIGTSTP)));
    assert_false(shared->lost_signal);
}

static void a_stopped_process_stays_stopped(__attribute__((unused)) void **state)
{
    start(signal_itself);
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
    uint64_t steps = shared->steps;
    for (int i = 0; i < 10; i++) {
        assert_null(target_pause(target));
        assert_false(target->may_be_torn);
        target_resume(target);
        await_state(child, 'T');
    }
    assert_int_equal(shared->steps, steps);
    kill(child, SIGCONT);
    await_steps(2);
}

static void *hand_over(void *argument)
{
    pthread_detach(pthread_self());
    shared->steps++;
    for (pthread_t next; pthread_create(&next, NULL, hand_over, NULL) != 0;)
        sched_yield();
    return argument;
}

// The first thread ends too, which empties most of the process's own files in /proc.
static void run_relays(void)
{
    for (int i = 0; i < 2; i++)
        pthread_create(&(pthread_t){0}, NULL, hand_over, NULL);
    syscall(SYS_exit, 0);
}

static void threads_that_start_meanwhile_are_stopped(__attribute__((unused)) void **state)
{
    start(run_relays);
    SCOPED_FREE char *path = must_format("/proc/%d", child);
    SCOPED(file_close) int folder = open(path, O_RDONLY);
    SCOPED(vector_deinit) struct id_vector ids = {0};
    for (int i = 0; i < 40; i++) {
        assert_null(target_pause(target));
        uint64_t steps;
        assert_true(target_read_word(target, (uintptr_t)&shared->steps, &steps));
        assert_true(procfs_list_threads(folder, &ids));
        size_t stopped = 0;
        vector_each (id, &ids) {
            struct task_status status = procfs_thread_status(folder, *id);
            assert_true(status.state == 't' || task_has_ended(&status));
            stopped += status.state == 't';
        }
        assert_int_equal(target->threads.count, stopped);
        assert_int_equal(shared->steps, steps);
        target_resume(target);
        await_steps(3);
    }
}

static int outlast_parent(__attribute__((unused)) void *argument)
{
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    shared->handled = syscall(SYS_getpid);
    shared->steps++;
    return (int)syscall(SYS_pause);
}

static void wait_in_vfork(void)
{
    static char stack[64 * KIB] __attribute__((aligned(16)));
    clone(outlast_parent, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL);
    idle();
}

static void a_thread_that_cannot_stop_is_not_awaited(__attribute__((unused)) void **state)
{
    start(wait_in_vfork);
    await_state(child, 'D');
    assert_null(target_pause(target));
    assert_int_equal(target->threads.items[0].syscall, SYS_clone);
    assert_non_null(target_module_at(target, registers_pc(&target->threads.items[0].registers)));
    assert_non_null(strstr(warning_at(0), "uninterruptible"));
    target_resume(target);
    kill((pid_t)shared->handled, SIGKILL);
    while (shared->steps < 2)
        sched_yield();
}

static void an_exit_during_the_pause_is_told(__attribute__((unused)) void **state)
{
    start(idle);
    assert_null(target_pause(target));
    kill(child, SIGKILL);
    await_state(child, 'Z');
    uint64_t word;
    assert_false(target_read_word(target, (uintptr_t)&child, &word));
    assert_non_null(strstr(warning_at(0), "exited during inspection"));
    struct error *error = target_pause(target);
    assert_non_null(strstr(error->message, "has exited"));
    error_free(error);
}

#define RESERVATION (2 * GIB)
static char *reservation;

static void touch_a_little(void)
{
    madvise(reservation, RESERVATION, MADV_NOHUGEPAGE);
    for (uint64_t page = 0; page < 1000; page += 2)
        reservation[page * PAGE_BYTES] = 1;
    reservation[RESERVATION - 1] = 1;
    idle();
}

static volatile uint64_t private_steps;

static void count_steps(void)
{
    for (;;) {
        private_steps++;
        shared->steps++;
    }
}

static uint64_t word_at(const volatile void *address)
{
    uint64_t word;
    assert_int_equal(target_read_block(target, (uintptr_t)address, &word, sizeof(word)),
                     sizeof(word));
    return word;
}

static void *map_page(int protection, int flags, int fd)
{
    return mmap(NULL, PAGE_BYTES, protection, MAP_PRIVATE | flags, fd, 0);
}

static void plan_whole_copy(void)
{
    assert_null(target_begin_rehearsal(target));
    assert_true(target_plan_whole_copy(target));
    target_end_rehearsal(target);
}

static void begin_search(void)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    target_begin_search(target, &ranges);
}

static void a_copy_outlasts_the_process(__attribute__((unused)) void **state)
{
    static void (*const relocated[])(void) = {count_steps};
    static const uint64_t constant = 41;
    uint64_t *untouched = map_page(PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
    uint64_t *sealed = map_page(PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
    *sealed = 42;
    mprotect(sealed, PAGE_BYTES, PROT_READ);
    FILE *file = tmpfile();
    assert_int_equal(ftruncate(fileno(file), PAGE_BYTES), 0);
    void *mapped = map_page(PROT_READ, 0, fileno(file));
    fclose(file);

    start(count_steps);
    plan_whole_copy();
    assert_null(target_pause(target));
    uint64_t steps = shared->steps;
    begin_search();
    await_steps(1000);
    assert_int_equal(status_of(child).tracer, 0);
    assert_int_equal(word_at(&shared->steps), steps);
    assert_in_range(word_at(&private_steps), steps, steps + 1);
    // Another file may be mapped there by now.
    assert_int_equal(target_read_block(target, (uintptr_t)mapped, &steps, sizeof(steps)), 0);

    kill(child, SIGKILL);
    await_state(child, 'Z');
    assert_int_equal(word_at(relocated), (uintptr_t)count_steps);
    assert_int_equal(word_at(&constant), 41);
    assert_int_equal(word_at(sealed), 42);
    assert_int_equal(word_at(untouched), 0);
    assert_int_equal(warning_count(), 0);
}

static void grow_when_told(void)
{
    shared->steps++;
    while (!shared->handled)
        sched_yield();
    void *more = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    shared->handled = (uintptr_t)memset(more, 1, 64 * MIB);
    idle();
}

static void a_process_that_outgrows_the_room_stays_paused(__attribute__((unused)) void **state)
{
    start(grow_when_told);
    plan_whole_copy();
    shared->handled = 1;
    while (shared->steps < 2)
        sched_yield();
    assert_null(target_pause(target));
    begin_search();
    assert_int_equal(status_of(child).state, 't');
    assert_int_equal(word_at((char *)shared->handled + 63 * MIB), 0x0101010101010101);
}

static bool is_old_kernel;

// Stands in for libc's, to refuse PAGEMAP_SCAN as kernels before 6.7 do.
int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return (int)syscall(SYS_ioctl, fd, is_old_kernel ? 0 : request, argument);
}

static void only_touched_pages_are_offered(__attribute__((unused)) void **state)
{
    reservation = mmap(NULL, RESERVATION, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    start(touch_a_little);
    assert_null(target_pause(target));
    uint64_t base = (uintptr_t)reservation;
    target->regions.items[0] = *target_region_at(target, base);
    target->regions.count = 1;
    for (int age = 0; age < 2; age++) {
        is_old_kernel = age > 0;
        SCOPED(vector_deinit) struct range_vector ranges = {0};
        touched_ranges(target, child, &ranges);
        assert_int_equal(ranges.count, 501);
        for (size_t i = 0; i < ranges.count; i++) {
            uint64_t start = i < 500 ? 2 * i * PAGE_BYTES : RESERVATION - PAGE_BYTES;
            assert_int_equal(ranges.items[i].start, base + start);
            assert_int_equal(ranges.items[i].end, base + start + PAGE_BYTES);
        }
    }
    munmap(reservation, RESERVATION);
}

static void check_refusal(struct access_facts facts, const char *cause)
{
    struct error *error = explain_refusal(&facts, 1, EPERM);
    assert_non_null(strstr(error->message, cause));
    error_free(error);
}

static void a_refusal_names_its_cause(__attribute__((unused)) void **state)
{
    struct task_status user = procfs_parse_status("Uid:\t7\t7\t7\t7\nGid:\t8\t8\t8\t8\n");
    struct task_status able = user, filtered = user;
    able.permitted = able.effective = UINT32_MAX;
    filtered.has_seccomp_filter = true;
    check_refusal((struct access_facts){user, {.users = {9, 9, 9}}, true, 1}, "(uid 9)");
    check_refusal((struct access_facts){user, {.users = {7, 7, 7}}, true, 1}, "(gid 0)");
    check_refusal((struct access_facts){user, user, false, 1}, "not dumpable");
    check_refusal((struct access_facts){user, able, true, 1}, "capabilities");
    check_refusal((struct access_facts){user, user, true, 1}, "ptrace_scope is 1");
    check_refusal((struct access_facts){able, user, true, 3}, "ptrace_scope is 3");
    check_refusal((struct access_facts){filtered, user, true, 0}, "seccomp");
    check_refusal((struct access_facts){able, user, true, 1}, "security module");
}

int main(void)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    alarm(600); // a process that is left stopped shows as an endless wait
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(no_signal_is_lost, finish),
        cmocka_unit_test_teardown(it_runs_on_if_coro_is_killed_or_suspended, finish),
        cmocka_unit_test_teardown(a_stopped_process_stays_stopped, finish),
        cmocka_unit_test_teardown(threads_that_start_meanwhile_are_stopped, finish),
        cmocka_unit_test_teardown(a_thread_that_cannot_stop_is_not_awaited, finish),
        cmocka_unit_test_teardown(an_exit_during_the_pause_is_told, finish),
        cmocka_unit_test_teardown(only_touched_pages_are_offered, finish),
        cmocka_unit_test_teardown(a_copy_outlasts_the_process, finish),
        cmocka_unit_test_teardown(a_process_that_outgrows_the_room_stays_paused, finish),
        cmocka_unit_test(a_refusal_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
