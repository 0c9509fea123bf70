"""The benchmark's programs and cores, and the checks of coro's answers on them."""

import shutil
from pathlib import Path

from support.build import COMPILERS, build, cached, check_run
from support.cores import crash
from support.run import coro_json

HERE = Path(__file__).parent
CHAINS = 333_334  # of three: a million coroutines
BALLAST = 900  # megabytes, for a core of 1 GB


def service(model="cxx", compiler="gcc", flags=()):
    if model == "corolib":
        return build(HERE / "service.c", compiler, corolib=True, flags=flags)
    return build(HERE / "service.cc", compiler, flags=flags)


def check_chains(backtraces, chains, depth=3):
    """A quarter of the service's chains wait at one point, and the rest at another."""
    waiting = [trace for trace in backtraces if "thread" not in trace]
    assert sum(trace["count"] for trace in waiting) == chains
    by_line = {}
    for trace in waiting:
        frames = trace["frames"]
        assert sum(1 + frame.get("repeats", 0) for frame in frames) == depth
        assert frames[0]["function"] == "read_request"
        assert frames[-1]["function"].startswith("serve_client")
        by_line[frames[0]["line"]] = by_line.get(frames[0]["line"], 0) + trace["count"]
    assert sorted(by_line.values())[0] == (chains + 3) // 4


def service_core(program, chains=CHAINS, depth=3, ballast=BALLAST, threads=1, env=None):
    core = crash(program, chains, depth, ballast, threads, "crash", env=env)
    check_chains(coro_json("bt", "--all", "-c", core)["backtraces"], chains, depth)
    return core


def discard(core):
    shutil.rmtree(core.path.parent)


def dwarf_megabytes(program):
    sections = [line.split() for line in check_run(["size", "-A", program]).splitlines()]
    return sum(int(row[1]) for row in sections if row and row[0].startswith(".debug_")) / 1e6


def large_program(compiler, megabytes=110):
    """The service, linked after as many copies of a unit full of templates as it takes."""
    unit = build(HERE / "templates.cc", compiler, flags=["-c"], name="templates.o")
    main = build(HERE / "service.cc", compiler, flags=["-c"], name="service.o")

    def link(folder, copies):
        objects = [unit] * copies + [main] + [unit] * copies
        check_run([COMPILERS[compiler][1], "-pthread", *objects, "-o", folder / "large"])
        return dwarf_megabytes(folder / "large")

    def make(folder):
        one, two = link(folder, 1), link(folder, 2)
        assert link(folder, int(megabytes / (two - one)) + 1) > 100

    return cached("large", [unit, main], make) / "large"
