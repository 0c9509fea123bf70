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
    assert f"{CHAINS} chains of 3" in check_run(walk)
    whole, start_up = in_turn(walk, gdb(core))
    return whole, whole - start_up


def compare_with_walk(title, core, walk):
    whole_walk, bare_walk = walk
    ours, inside = [CORO, "bt", "--all", "-c", core], coro_in_gdb(core, "coro bt --all")
    assert f"{LARGEST_GROUP} suspended chains" in check_run(inside)
    read = ["dd", f"if={core}", "of=/dev/null", "bs=256K"]
    ours_time, read_time, inside_time, start_up = in_turn(ours, read, inside, gdb(core))
    note = f"{memory(ours)}; {ours_time / read_time:.1f} plain reads of {read_time * 1000:.0f} ms"
    report(f"{title}: bt --all", ours_time, "GDB walk", whole_walk, note=note)
    report("  in GDB, less start-up", inside_time - start_up, "GDB walk", bare_walk)
    with tempfile.TemporaryDirectory() as folder:
        for verb in ("list --json", "tree", "stats", "doctor", "report"):
            page = ["-o", Path(folder) / "report.html"] if verb == "report" else []
            command = [CORO, *verb.split(), *page, "-c", core]
            time, read_time = in_turn(command, read)
            note = f"{memory(command)}; {time / read_time:.1f} plain reads"
            report(f"  {verb}", time, "GDB walk", whole_walk, note=note)
    discard(core)


def million():
    """a million coroutines, in chains of three, in a 1 GB core"""
    for title, program in (
        ("C++, GCC", service()),
        ("C++, Clang", service(compiler="clang")),
        ("corolib", service("corolib")),
    ):
        core = service_core(program)
        compare_with_walk(title, core, time_walk(core))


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


def compare_pauses(title, program, chains, ballast):
    with (
        running(program, chains, 3, ballast, 1, "live") as process,
        tempfile.TemporaryDirectory() as folder,
    ):
        check_chains(coro_json("bt", "--all", "-p", process.pid)["backtraces"], chains)

        def pause_of(verb):
            return lambda: pause_during(process, [CORO, *verb.split(), "-p", process.pid])

        verbs = ["bt --all", "list --json", "stats", "doctor", f"report -o {folder}/page.html"]
        verbs.append("record -d 1")
        reading = pause_of("bt --all --full-pause --no-copy")
        whole, *pauses = in_turn(reading, *map(pause_of, verbs), rounds=5)
    for verb, time in zip(verbs, pauses):
        required = 20 if verb == "bt --all" and ballast > BALLAST else None
        report(f"{title}: {verb.split(' -o')[0]}", time, "reading it", whole, required)


def pause():
    """how long each verb stops a live process, as the process measures it"""
    for title, program in (
        ("GCC", service()),
        ("Clang", service(compiler="clang")),
        ("corolib", service("corolib")),
    ):
        compare_pauses(f"{title}, 20,000 in 6 GB", program, 6667, 6000)
    compare_pauses("GCC, a million in 1 GB", service(), CHAINS, BALLAST)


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
    for style in ("JMP_BUF", "PUSH", "LABEL"):
        other = crash(build(HERE / "fibers.c", flags=[f"-D{style}"]), count, depth)
        assert coro_json("bt", "--all", "-c", other)["backtraces"][1]["count"] == count
        ours, by_glibc = in_turn(*([CORO, "bt", "--all", "-c", each] for each in (other, core)))
        report(style, ours, "makecontext", by_glibc, 1 / 2)
        discard(other)
    discard(core)


def no_fibers():
    """what bt --all pays for the search, where there is a switch and setjmp(), but no fiber"""
    unused = build("fiber/none.c", flags=["-c", "-Dmain=unused_main", "-fPIC"], name="none.o")
    plain, suspect = service_core(service()), service_core(service(flags=[unused]))
    without, ours = in_turn(*([CORO, "bt", "--all", "-c", core] for core in (plain, suspect)))
    report("a million coroutines", ours, "with neither", without, 1 / 1.1)
    discard(plain)
    discard(suspect)


ROWS = {
    row.__name__: row for row in (million, crash_backtrace, large_dwarf, pause, fibers, no_fibers)
}
