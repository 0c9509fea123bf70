"""The rows that compare coro with itself: on larger inputs, and verb by verb."""

import os
import shutil
import tempfile
from pathlib import Path

from bench.inputs import BALLAST, CHAINS, discard, service, service_core
from bench.measure import in_turn, peak_megabytes, report
from bench.peers import coro_in_gdb, gdb
from support.build import build, generated
from support.paths import CORO
from support.run import coro_json


def grow(title, make_core):
    costs = []
    for factor in (1, 10):
        core = make_core(factor)
        command = [CORO, "bt", "--all", "-c", core]
        costs.append((in_turn(command)[0], peak_megabytes(command)))
        discard(core)
    (time, memory), (more_time, more_memory) = costs
    growth = f"{more_time / time:.1f} times the time, {more_memory / memory:.1f} times the memory"
    report(title, more_time, note=growth)


def with_libraries(count, folder):
    library = build(generated("empty.c", "int empty;\n"), flags=["-shared", "-fPIC"])
    copies = [shutil.copy(library, Path(folder) / f"{i}.so") for i in range(count)]
    return service_core(
        service(), 1000, ballast=1, env={"LD_PRELOAD": os.pathsep.join(map(str, copies))}
    )


def ten_times():
    """bt --all at ten times each usual size"""
    grow("10 million coroutines", lambda n: service_core(service(), CHAINS * n, ballast=10))
    grow("a 10 GB core", lambda n: service_core(service(), ballast=1000 * n))
    grow("chains 100,000 deep", lambda n: service_core(service(), 8, 10_000 * n, 1))
    grow(
        "800 types",
        lambda n: service_core(service(flags=[f"-DTYPES={80 * n}"]), 10_000, ballast=1),
    )
    grow("5,000 threads", lambda n: service_core(service(), 1000, ballast=1, threads=500 * n))
    with tempfile.TemporaryDirectory() as folder:
        grow("1,000 libraries", lambda n: with_libraries(100 * n, folder))


def time_verbs(title, core):
    address = coro_json("bt", "--all", "-c", core)["backtraces"][-1]["frames"][0]["address"]
    verbs = ["bt", "bt --full", "bt --all --full", f"bt {address}", f"show {address}"]
    verbs += [f"show {address[-9:]}", "types", "list --state running", "tree", "stats", "doctor"]
    (start_up,) = in_turn(gdb(core))
    for verb in verbs:
        shell, inside = in_turn(
            [CORO, *verb.split(), "-c", core], coro_in_gdb(core, f"coro {verb}")
        )
        name = verb.replace(address, "ADDRESS").replace(address[-9:], "TAIL")
        note = f"{(inside - start_up) * 1000:7.0f} ms in GDB, less start-up"
        report(f"{title}: {name}", shell, note=note)
    report(f"{title}: list", in_turn([CORO, "list", "-c", core])[0])
    report(f"{title}: diff", in_turn([CORO, "diff", core, core])[0])
    discard(core)


def verbs():
    """the other verbs, through the shell and through GDB"""
    time_verbs("small", service_core(service(), 100, ballast=1))
    time_verbs("1 GB", service_core(service(), CHAINS, ballast=BALLAST))


ROWS = {row.__name__: row for row in (ten_times, verbs)}
