"""Fibers of runtimes that coro does not know, against what each recorded of its own stack."""

import shutil

import pytest

from support.build import build, check_run, generated, line_of
from support.c_libraries import C_LIBRARIES, build_on
from support.cores import crash, running
from support.paths import FIXTURES, TOOLS
from support.run import coro_json, coroutines

SOURCE = "fiber/runtime.c"
STYLES = ["PUSH", "RECORD", "LABEL", "HAND_OVER", "POINTER", "JMP_BUF"]
every_style = pytest.mark.parametrize("style", STYLES)
every_build = pytest.mark.parametrize(
    ("compiler", "level"),
    [
        ("gcc", "-O2"),
        ("clang", "-O0"),
        pytest.param("gcc", "-O0", marks=pytest.mark.matrix),
        pytest.param("clang", "-O2", marks=pytest.mark.matrix),
    ],
)


def recorded(core, state):
    rows = [line.split() for line in core.output.splitlines()]
    return [[int(line) for line in row[2:]] for row in rows if row[0] == state]


def own_lines(trace, source=SOURCE):
    """Of the calls that the fixture notes, which that of the switch itself is not."""
    frames = [f for f in trace["frames"] if (f["file"] or "").endswith(source)]
    return [frame["line"] for frame in frames if frame["function"] != "yield"]


def chains(core, *options):
    traces = coro_json("bt", "--all", "-c", core, *options)["backtraces"]
    waiting = [trace for trace in traces if "thread" not in trace]
    assert [trace["end_reason"] for trace in traces] == [None] * len(traces)
    return [trace for trace in waiting for _ in range(trace["count"])]


@every_style
@every_build
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.matrix) for n in (2, 3))])
def test_exactly_the_live_fibers(style, compiler, level, seed):
    core = crash(build(SOURCE, compiler, level, [f"-D{style}"]), seed)
    assert sorted(map(own_lines, chains(core))) == sorted(recorded(core, "suspended"))
    found = coroutines("-c", core)
    assert sum(f["state"] == "finished" for f in found) == len(recorded(core, "finished")) > 0
    assert [fiber["inferred"] for fiber in found] == [[]] * len(found)


@every_style
def test_no_symbols_are_needed(style, tmp_path):
    program = shutil.copy(build(SOURCE, flags=[f"-D{style}"]), tmp_path)
    check_run(["strip", program])
    core = crash(program, 1)
    assert len(chains(core)) == len(recorded(core, "suspended"))


@every_style
@every_build
def test_a_crash_on_a_fiber_shows_who_switched_to_it(style, compiler, level):
    core = crash(build(SOURCE, compiler, level, [f"-D{style}"]), 1, "crash")
    (trace,) = coro_json("bt", "-c", core)["backtraces"]
    assert trace["end_reason"] is None
    lines = own_lines(trace)
    assert lines[0] == line_of(SOURCE, "crash")
    assert lines[-2:] == [line_of(SOURCE, "resume"), line_of(SOURCE, "last")]
    assert [f["function"] for f in trace["frames"][-3:]] == ["trampoline", "run", "main"]
    states = [fiber["state"] for fiber in coroutines("-c", core)]
    assert states.count("running") == 1
    assert states.count("suspended") == len(recorded(core, "suspended")) - 1


@pytest.mark.matrix
def test_qemus_requests_and_not_its_pool():
    reads, writes = ["-c", "aio_read 0 4k"] * 8, ["-c", "aio_write 0 4k"] * 5
    disk = ["--image-opts", "driver=null-co,size=1G,latency-ns=500000000"]
    core = crash(shutil.which("qemu-io"), *disk, *reads, "-c", "aio_flush", *writes, "-c", "abort")
    waiting = chains(core)
    assert len(waiting) == 5
    assert all("bdrv_co_pwritev_part" in [f["function"] for f in t["frames"]] for t in waiting)


@pytest.mark.matrix
def test_follys_fibers_and_not_its_pool():
    source, folly = "fiber/folly.cc", TOOLS / "folly"
    flags = ["-DGLOG_USE_GLOG_EXPORT", f"-isystem{folly}/include", f"-L{folly}/lib", "-lfolly"]
    flags += ["-lglog", "-lboost_context", "-lfmt", f"-Wl,--disable-new-dtags,-rpath,{folly}/lib"]
    program = build(source, "gcc-15", flags=flags)

    def marked(*marks):
        return [line_of(source, mark) for mark in marks]

    assert [own_lines(t, source) for t in chains(crash(program))] == [marked("wait", "task")] * 5
    (trace,) = coro_json("bt", "-c", crash(program, "crash"))["backtraces"]
    assert (own_lines(trace, source), trace["end_reason"]) == (marked("crash", "loop"), None)


@pytest.mark.parametrize("library", C_LIBRARIES[1:])
def test_on_other_c_libraries(library):
    # musl has no makecontext(), and the old glibcs keep its jump table among their code.
    style = "PUSH" if library.startswith("musl") else "JMP_BUF"
    source = generated("runtime.c", f'#define {style}\n#include "{FIXTURES / SOURCE}"\n')
    core = crash(build_on(library, source), 1)
    assert sorted(map(own_lines, chains(core))) == sorted(recorded(core, "suspended"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_error_handlers_and_threads_are_no_fibers(level):
    with running(build("fiber/none.c", level=level)) as process:
        for _ in range(10):
            answer = coro_json("list", "-p", process.pid)
            assert (answer["coroutines"], answer["warnings"]) == ([], [])


@pytest.mark.matrix
def test_a_runtime_that_cannot_be_read_is_named():
    core = crash("/usr/bin/python3", "-c", "import greenlet, os; os.abort()")
    assert "has greenlet, which copies" in " ".join(coro_json("list", "-c", core)["warnings"])
