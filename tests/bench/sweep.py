"""Every verb on many shapes of input, at two sizes, to find what grows faster than its job."""

import os
import tempfile
from pathlib import Path

from bench.inputs import HERE, discard, service, service_core
from bench.measure import in_turn, report, seconds
from bench.peers import coro_in_gdb, gdb
from support.build import build, check_run
from support.cores import crash
from support.paths import CORO
from support.run import coro_json

SEED = int(os.environ.get("SEED", "1"))
SIZE = 20_000
# Ten times the input may take ten times as long, and a little more once it outgrows the caches.
GROWTH_LIMIT = 15
ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]


def verbs_for(core, folder, variable):
    first = coro_json("bt", "--all", "-c", core)["backtraces"][-1]["frames"][0]["address"]
    verbs = ["bt", "bt --all", "list", "tree", "stats", "doctor", "types"]
    verbs.append(f"list --where {variable}==7")
    verbs += [f"{verb} {first}" for verb in ("show", "explain", "refs")]
    return {verb.replace(first, "ADDRESS"): verb for verb in verbs} | {
        "report": f"report -o {folder}/page.html"
    }


def time_verbs(core, variable):
    with tempfile.TemporaryDirectory() as folder:
        start_up = min(seconds(gdb(core)) for _ in range(2))
        times = {"diff": seconds([CORO, "diff", core, core])}
        for name, verb in verbs_for(core, folder, variable).items():
            times[name] = min(seconds([CORO, *verb.split(), "-c", core]) for _ in range(2))
            times[f"{name} in GDB"] = seconds(coro_in_gdb(core, f"coro {verb}")) - start_up
    discard(core)
    return times


def compare_sizes(title, make_core, variable="id"):
    small, large = (time_verbs(make_core(size), variable) for size in (1, 10))
    # GDB's start-up varies by more than a quick verb takes.
    growth = {verb: large[verb] / max(small[verb], 0.05 * ("GDB" in verb)) for verb in small}
    slowest, steepest = max(large, key=large.get), max(growth, key=growth.get)
    note = f"{slowest}; {steepest} grows most, {growth[steepest]:.1f} times"
    report(title, large[slowest], note=note + ", FALLS SHORT" * (growth[steepest] > GROWTH_LIMIT))


def shaped_core(shape, compiler, size, preload=None):
    program = build(HERE / "shapes.cc", compiler)
    core = crash(program, shape, size, SEED, env=preload and {"LD_PRELOAD": preload})
    assert coro_json("stats", "-c", core)["count"] == int(core.output)
    return core


def sweep():
    """the slowest verb on each shape, at ten times its size; SEED=N for other heaps"""
    for shape in ("tiny", "freed", "fragmented", "arenas", "wide", "deep", "shared"):
        for compiler in ("gcc", "clang"):
            compare_sizes(
                f"{shape}, {compiler}", lambda n, s=shape, c=compiler: shaped_core(s, c, SIZE * n)
            )
    for library in ALLOCATORS:
        compare_sizes(
            f"fragmented, {library}",
            lambda n, name=library: shaped_core("fragmented", "clang", SIZE * n, name),
        )
    compare_sizes(
        "800 types in one unit",
        lambda n: service_core(service(flags=[f"-DTYPES={80 * n}"]), 10_000, ballast=1),
        variable="client",
    )


def freed_blocks():
    """a program that has just freed 10 million small blocks"""
    times = {}
    for compiler in ("gcc", "clang"):
        core = shaped_core("freed", compiler, 625_000)
        eu_stack = ["eu-stack", "-s", "-i", f"--core={core}", "-e", core.program]
        backtrace = [CORO, "bt", "-c", core]
        ours, theirs, times[compiler] = in_turn(backtrace, eu_stack, [*backtrace, "--all"])
        report(f"{compiler}: bt", ours, "eu-stack", theirs, 2)
        discard(core)
    report("clang: bt --all", times["clang"], "GCC's build", times["gcc"], 1 / 3)


def evict(path):
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(descriptor)


def cold():
    """with the core and the program in no cache"""
    core = service_core(service())

    def from_disk(command):
        evict(core.path)
        evict(core.program)
        return seconds(command)

    eu_stack = ["eu-stack", "-s", "-i", f"--core={core}", "-e", core.program]
    read = ["dd", f"if={core}", "of=/dev/null", "bs=256K"]
    for verb, peer in ((["bt"], eu_stack), (["bt", "--all"], read)):
        ours, theirs = in_turn(
            lambda verb=verb: from_disk([CORO, *verb, "-c", core]),
            lambda peer=peer: from_disk(peer),
        )
        report(" ".join(verb), ours, Path(peer[0]).name, theirs)
    discard(core)


def apply():
    """coro apply over 10,000 frames, in GDB"""
    core = service_core(service(), 10_000, ballast=1)
    command = coro_in_gdb(core, "coro apply read_request -q print client")
    assert check_run(command).count(" = ") >= 10_000
    inside, start_up = in_turn(command, gdb(core))
    report("print a variable of each", inside - start_up)
    discard(core)


ROWS = {row.__name__: row for row in (sweep, freed_blocks, cold, apply)}
