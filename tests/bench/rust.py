"""The rows for async Rust."""

from bench.inputs import HERE, discard
from bench.measure import in_turn, peak_megabytes, report
from support.build import check_run
from support.cores import crash
from support.paths import CORO
from support.run import coro_json, frames
from support.rust import TASK_DUMP, build_rust

CHAIN = ["tasks::read_request", "tasks::handle_request", "tasks::serve_client"]


def program():
    return build_rust(HERE / "tasks.rs", configuration=TASK_DUMP)


def tasks_core(count):
    """A quarter of its tasks wait at one point, and the rest at another."""
    core = crash(program(), count, "crash")
    traces = coro_json("bt", "--all", "-c", core)["backtraces"]
    waiting = [trace for trace in traces if "thread" not in trace]
    assert [trace["count"] for trace in waiting] == [count - count // 4, count // 4]
    assert all([frame["function"] for frame in trace["frames"]] == CHAIN for trace in waiting)
    return core


def rust_tasks():
    """tokio tasks, each three async functions deep"""
    count = 100_000

    def task_dump():
        """It times itself, so that spawning the tasks does not count."""
        dumped, seconds = check_run([program(), count, "dump"]).split()
        assert int(dumped) == count
        return float(seconds)

    core = tasks_core(count)
    ours, theirs = in_turn([CORO, "bt", "--all", "-c", core], task_dump)
    report("100,000 tasks: bt --all", ours, "task dump", theirs, 10)
    discard(core)

    core = tasks_core(1_000_000)
    command = [CORO, "bt", "--all", "-c", core]
    megabytes = peak_megabytes(command)
    note = f"{megabytes:.0f} MB (needs 200{', FALLS SHORT' if megabytes > 200 else ''})"
    report("a million tasks: bt --all", in_turn(command)[0], note=note)
    discard(core)


def rust_crash():
    """bt of a crash in a tokio task, with lines, inlined frames and the task that awaits it"""
    core = tasks_core(100)
    own = [frame["function"] for frame in frames("-c", core) if not frame["library"]]
    assert own[:3] == ["tasks::fail_check", "tasks::end_service", "tasks::main::{async_block#0}"]
    eu_stack = ["eu-stack", "-s", "-i", f"--core={core}", "-e", core.program]
    ours, theirs = in_turn([CORO, "bt", "-c", core], eu_stack)
    report("a task's crash", ours, "eu-stack", theirs, 2)
    discard(core)


ROWS = {"rust-tasks": rust_tasks, "rust-crash": rust_crash}
