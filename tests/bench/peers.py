"""The rows that compare coro with another tool."""

import tempfile
from pathlib import Path

from bench.inputs import (
    BALLAST,
    CHAINS,
    HERE,
    check_chains,
    discard,
    dwarf_megabytes,
    large_program,
    service,
    service_core,
)
from bench.measure import in_turn, peak_megabytes, report, seconds
from support.build import build, check_run
from support.cores import GDB_BATCH, crash, running
from support.paths import CORO
from support.run import coro_json, frames


def as_options(commands):
    return [word for command in commands for word in ("-ex", command)]


def gdb(core, *commands):
    return [*GDB_BATCH, core.program, core, *as_options(commands)]


def coro_in_gdb(core, *commands):
    return [CORO, *gdb(core, *commands)]


def memory(command):
    return f"{peak_megabytes(command):.0f} MB"


LARGEST_GROUP = CHAINS - (CHAINS + 3) // 4


def time_walk(core):
    """The peer's seconds, with and without GDB's start-up."""
    walk = gdb(core, f"source {HERE / 'gdb_walk.py'}")
    assert f"{LARGEST_GROUP} chains of 3" in check_run(walk)
    whole, start_up = in_turn(walk, gdb(core))
    return whole, whole - start_up


def compare_with_walk(title, core, walk):
    whole_walk, bare_walk = walk
    ours, inside = [CORO, "bt", "--all", "-c", core], coro_in_gdb(core, "coro bt --all")
    assert f"{LARGEST_GROUP} suspended chains" in check_run(inside)
    read = ["dd", f"if={core}", "of=/dev/null", "bs=256K"]
    ours_time, read_time, inside_time, start_up = in_turn(ours, read, inside, gdb(core))
    note = f"{memory(ours)}; {ours_time / read_time:.1f} plain reads of {read_time * 1000:.0f} ms"
    report(f"{title}: bt --all", ours_time, "GDB walk", whole_walk, 30, note)
    report("  in GDB, less start-up", inside_time - start_up, "GDB walk", bare_walk, 10)
    with tempfile.TemporaryDirectory() as folder:
        for verb in ("list --json", "tree", "stats", "doctor", "report"):
            page = ["-o", Path(folder) / "report.html"] if verb == "report" else []
            command = [CORO, *verb.split(), *page, "-c", core]
            report(f"  {verb}", in_turn(command)[0], "GDB walk", whole_walk, 5, memory(command))
    discard(core)


def million():
    """a million coroutines, in chains of three, in a 1 GB core"""
    core = service_core(service())
    walk = time_walk(core)
    compare_with_walk("C++, GCC", core, walk)
    # GDB sees no members in Clang's optimised frames, so the walk of GCC's stands in.
    compare_with_walk("C++, Clang", service_core(service(compiler="clang")), walk)
    core = service_core(service("corolib"))
    compare_with_walk("corolib", core, time_walk(core))


def check_crash(core):
    stack = frames("-c", core)
    names = [frame["function"] for frame in stack]
    assert names[names.index("fail_check") :][:3] == ["fail_check", "end_service", "read_request"]
    assert all(frame["line"] for frame in stack), "libc6-dbg must be installed"


def crash_backtrace():
    """bt of a crash, with lines and inlined frames, libc's too"""
    for model, compiler in (("cxx", "gcc"), ("cxx", "clang"), ("corolib", "gcc")):
        for size, chains, ballast in (("small", 100, 1), ("1 GB", CHAINS, BALLAST)):
            core = service_core(service(model, compiler), chains, ballast=ballast)
            check_crash(core)
            eu_stack = ["eu-stack", "-s", "-i", f"--core={core}", "-e", core.program]
            ours, by_eu_stack, by_gdb = in_turn([CORO, "bt", "-c", core], eu_stack, gdb(core, "bt"))
            report(f"{model}, {compiler}, {size} core", ours, "eu-stack", by_eu_stack, 2)
            report("", ours, "gdb bt", by_gdb, 10)
            discard(core)


def large_dwarf():
    """the first answer on a program with over 100 MB of DWARF"""
    for compiler in ("gcc", "clang"):
        core = service_core(large_program(compiler), 100, ballast=1)
        check_crash(core)
        ours, peer = [CORO, "bt", "-c", core], gdb(core, "bt")
        title = f"{compiler}, {dwarf_megabytes(core.program):.0f} MB"
        ours_time, peer_time = in_turn(ours, peer)
        report(title, ours_time, "gdb bt", peer_time, 3, f"{memory(ours)} against {memory(peer)}")


def pause_during(process, command):
    def longest_gap():
        process.stdin.write("\n")
        process.stdin.flush()
        return float(process.stdout.readline())

    longest_gap()
    seconds(command)
    return longest_gap()


def compare_pauses(title, program):
    with (
        running(program, CHAINS, 3, BALLAST, 1, "live") as process,
        tempfile.TemporaryDirectory() as folder,
    ):
        check_chains(coro_json("bt", "--all", "-p", process.pid)["backtraces"], CHAINS)
        backtraces = [CORO, "bt", "--all", "-p", process.pid]
        ours, uncopied, theirs = in_turn(
            lambda: pause_during(process, backtraces),
            lambda: pause_during(process, [*backtraces, "--no-copy"]),
            lambda: pause_during(process, ["gcore", "-o", Path(folder) / "core", process.pid]),
        )
    report(title, ours, "gcore", theirs, 10)
    report(f"{title}, --no-copy", uncopied, "gcore", theirs)


def pause():
    """how long bt --all stops a live process of 1 GB, as the process measures it"""
    compare_pauses("C++, GCC", service())
    compare_pauses("C++, Clang", service(compiler="clang"))
    compare_pauses("corolib", service("corolib"))


def fibers(count=10_000, depth=20):
    """bt --all of 10,000 fibers, 20 frames deep"""
    program = build("fiber/many.c")
    core = crash(program, count, depth)
    _, waiting = coro_json("bt", "--all", "-c", core)["backtraces"]
    assert waiting["count"] == count
    assert sum(1 + frame.get("repeats", 0) for frame in waiting["frames"]) >= depth

    def switch_registers():
        steps = [f"run {count} {depth}", f"set $fibers = {count}", f"source {HERE}/gdb_switch.py"]
        output = check_run([*GDB_BATCH, program, *as_options(steps)])
        return float(output.split(f"{count} fibers in ")[1])

    ours, theirs = in_turn([CORO, "bt", "--all", "-c", core], switch_registers)
    report("makecontext", ours, "GDB script", theirs, 30)
    discard(core)


ROWS = {row.__name__: row for row in (million, crash_backtrace, large_dwarf, pause, fibers)}
