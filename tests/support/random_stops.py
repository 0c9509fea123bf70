"""Stops healthy, busy programs at random instants, and collects what doctor finds there.

For a long run: `PYTHONPATH=tests python3 -m support.random_stops STOPS SEED`.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from support.build import BASIC_BUILDS, build
from support.cores import running
from support.run import coro_json

BUSY, ASIO, FIBERS, COROLIB = (
    f"diagnosis/{name}" for name in ("busy.cpp", "asio_load.cpp", "fiber_locks.cpp", "busy.c")
)
FIBER_FLAGS = ["-lboost_fiber", "-lboost_context"]


def busy_program(source, compiler, level):
    """The command that runs it."""
    flags = FIBER_FLAGS if source == FIBERS else []
    program = build(source, compiler, level, flags, corolib=source == COROLIB)
    return [program, "busy"] if source == FIBERS else [program]


def _is_stopped(pid):
    states = (
        task.read_text().rsplit(")", 1)[1] for task in Path(f"/proc/{pid}/task").glob("*/stat")
    )
    return all(state.split()[0] == "T" for state in states)


def findings_at_random_stops(command, stops, seed):
    """Yields the findings of each stop. Most are of a stopped process, which is as a core is."""
    chance = random.Random(seed)
    with running(*command) as process:
        for stop in range(stops):
            os.kill(process.pid, signal.SIGCONT)
            time.sleep(chance.uniform(0.0005, 0.004))
            if stop % 10:
                os.kill(process.pid, signal.SIGSTOP)
                while not _is_stopped(process.pid):
                    time.sleep(0.0005)
            yield coro_json("doctor", "-p", process.pid, status=None)["findings"]


def main(stops, seed):
    shares = {BUSY: 10, COROLIB: 3, FIBERS: 2, ASIO: 1}
    alarms = 0
    for source, share in shares.items():
        for compiler, level in BASIC_BUILDS:
            count = stops * share // sum(shares.values()) // len(BASIC_BUILDS)
            command = busy_program(source, compiler, level)
            found = [f for each in findings_at_random_stops(command, count, seed) for f in each]
            print(source, compiler, level, f"{count} stops, {len(found)} findings", flush=True)
            for finding in found:
                print("   ", finding["kind"], finding["message"], flush=True)
            alarms += len(found)
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
