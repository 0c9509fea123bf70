"""Runs commands in turn, and prints how they compare."""

import statistics
import subprocess
import time

ROUNDS = 21
# A slow command gets fewer rounds: no new one starts once it has had this long.
SECONDS_EACH = 4


def seconds(command, **options):
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
    )
    elapsed = time.perf_counter() - start
    assert done.returncode in (0, 1), f"{command}: {done.stderr}"
    return elapsed


def in_turn(*commands, rounds=ROUNDS):
    """The median seconds of each. A command is a list of words, or a function that times itself."""
    samples = [[] for _ in commands]
    for _ in range(rounds):
        for command, times in zip(commands, samples):
            if sum(times) < SECONDS_EACH:
                times.append(command() if callable(command) else seconds(command))
    return [statistics.median(times) for times in samples]


def peak_megabytes(command):
    """Of the command's largest process. GNU time, unlike this script, adds none of its own."""
    words = ["time", "-f", "%M", *map(str, command)]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def report(work, ours, peer=None, theirs=None, required=None, note=""):
    line = f"  {work:<40}{ours * 1000:9.1f} ms"
    if peer:
        line += f"  {peer:<13}{theirs * 1000:9.1f} ms {theirs / ours:7.1f}x"
    if required:
        line += f" (needs {required:.2g}x{', FALLS SHORT' if theirs / ours < required else ''})"
    print(f"{line}  {note}".rstrip(), flush=True)
