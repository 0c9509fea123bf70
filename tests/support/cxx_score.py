"""Scores coro against the truth about generated programs.

`python3 -m support.cxx_score FIRST_SEED COUNT [COMPILER]...`, in tests/, prints the tables of
docs/cxx.md and docs/arm64.md.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from support.build import COMPILERS, build, check_run, generated
from support.cores import Core, crash
from support.cxx_programs import generate
from support.paths import FIXTURES
from support.run import coro_json, coroutines

LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")
RUNTIME = FIXTURES / "cxx_random" / "runtime.h"
FLAGS = ("-w", "-include", RUNTIME, f"-I{RUNTIME.parent}")


@dataclass(frozen=True)
class Truth:
    function: str
    state: str
    line: int
    site: int
    variables: dict[str, int]


@dataclass
class Subject:
    core: Core
    source: Path
    frames: dict[int, Truth]  # By address.


@dataclass
class Score:
    # Suspend points that are "right", "inferred" and right, "misguessed" or "unknown".
    lines: Counter[str] = field(default_factory=Counter)
    # Variables that are "right", "inferred" and right, "misguessed", "lost" or "unlisted".
    variables: Counter[str] = field(default_factory=Counter)
    undecided: int = 0  # Frames, dead or alive, whose state is inferred.
    frames: int = 0
    faults: list[str] = field(default_factory=list)  # What must never happen.
    misses: list[str] = field(default_factory=list)

    def add(self, other: "Score") -> None:
        self.lines += other.lines
        self.variables += other.variables
        self.undecided += other.undecided
        self.frames += other.frames
        self.faults += other.faults
        self.misses += other.misses

    def answered(self) -> float:
        return 1 - self.lines["unknown"] / self.lines.total()


def source_of(seed: int, traced: bool) -> Path:
    """Every fourth program has a function with more than 256 suspend points."""
    return generated(f"random{seed}.cpp", generate(seed, traced, long_body=seed % 4 == 0))


@cache
def truth_of(seed: int, compiler: str) -> dict[int, Truth]:
    """By each live coroutine's serial number, from a build of its own."""
    program = build(source_of(seed, True), compiler, "-O0", [*FLAGS, "-DTRUTH", "-g0"])
    truth = {}
    for row in check_run([program]).splitlines():
        serial, function, state, line, site, values = row.split("|")
        variables = {name: int(value) for name, value in re.findall(r"(\w+)=(\S+)", values)}
        truth[int(serial)] = Truth(function, state, int(line), int(site), variables)
    return truth


def subject(seed: int, compiler: str, level: str, *flags: str) -> Subject:
    """The program names its source by the current directory, so coro finds it only from there."""
    source = source_of(seed, False)
    remap = f"-fdebug-prefix-map={source.parent}=/proc/self/cwd"
    quiet = ["-fno-crash-diagnostics"] if compiler.startswith("clang") else []
    program = build(source, compiler, level, [*FLAGS, remap, *quiet, *flags])
    core = crash(program)
    addresses = dict(row.split("|") for row in core.output.splitlines())
    truth = truth_of(seed, compiler.removesuffix("-arm64"))
    assert {int(serial) for serial in addresses} == set(truth), "the two builds ran differently"
    return Subject(core, source, {int(addresses[str(s)], 16): truth[s] for s in truth})


def _judge_line(found: dict[str, Any], truth: Truth) -> str:
    if found["line"] is None:
        return "unknown"
    if "line" in found["inferred"]:
        return "inferred" if found["line"] == truth.line else "misguessed"
    return "right" if found["line"] == truth.line else "wrong"


def score_frames(case: Subject, with_source: bool = True) -> Score:
    score = Score(frames=len(case.frames))
    listed = coroutines("-c", case.core, cwd=case.source.parent if with_source else "/")
    by_address = {int(found["address"], 16): found for found in listed}
    verdicts = {}
    for address, found in by_address.items():
        score.undecided += "state" in found["inferred"]
        if address not in case.frames and "state" not in found["inferred"]:
            score.faults.append(f"ghost {found}")
        elif address not in case.frames:
            score.misses.append(f"possible ghost {found}")
    for address, truth in case.frames.items():
        found = by_address.get(address, {})
        if not found:
            score.faults.append(f"missing {address:#x} {truth}")
        elif "function" in found["inferred"]:
            continue
        elif not found["function"].endswith(truth.function) or found["state"] != truth.state:
            score.faults.append(f"{found} is not {truth}")
        elif truth.state == "suspended":
            verdicts[truth.site] = verdict = _judge_line(found, truth)
            if verdict != "right":
                remark = f"{verdict} {found['function']} {found['label']} {found['line']}"
                remarks = score.faults if verdict == "wrong" else score.misses
                remarks.append(f"{remark} for line {truth.line}")
    score.lines.update(verdicts.values())
    return score


def _judge_variable(shown: dict[str, Any] | None, value: int | None) -> str:
    """The true value is the last number in the text, which leaves out any zeros after a string."""
    text = re.sub(r'^"(-?\d+).*', r"\1", shown["value"]) if shown else ""
    numbers = re.findall(r"-?\d+", text)
    if not shown:
        return "unlisted"
    if text.rstrip("}").endswith("optimised out>"):
        return "lost" if value is not None else "early"
    if value is not None and numbers[-1:] == [str(value)]:
        return "inferred" if shown.get("inferred") else "right"
    return "misguessed" if shown.get("inferred") else "wrong"


def score_variables(case: Subject, with_source: bool = True) -> Score:
    """Of one frame at each suspend point."""
    score = Score()
    answer = coro_json(
        "bt", "--all", "--full", "-c", case.core, cwd=case.source.parent if with_source else "/"
    )
    seen = set()
    for frame in (frame for trace in answer["backtraces"] for frame in trace["frames"]):
        truth = case.frames.get(int(frame.get("address") or "0", 16))
        if not truth or truth.site in seen:
            continue
        seen.add(truth.site)
        shown = {variable["name"]: variable for variable in frame["variables"]}
        for name in (shown.keys() | truth.variables) - {"this", "promise", "awaiter"}:
            verdict = _judge_variable(shown.get(name), truth.variables.get(name))
            score.variables[verdict] += verdict != "early"
            remark = f"{verdict} at line {truth.line}: {name} = {truth.variables.get(name)}"
            if verdict in ("wrong", "misguessed", "lost", "unlisted", "early"):
                remarks = score.faults if verdict == "wrong" else score.misses
                remarks.append(f"{remark}, not {shown.get(name)}")
    return score


def _percentages(counts: Counter[str], *kinds: str) -> str:
    return " / ".join(f"{100 * counts[kind] / counts.total():.1f}" for kind in kinds)


def main(first_seed: int, count: int, compilers: list[str]) -> None:
    for compiler in compilers or COMPILERS:
        present, absent = Score(), Score()
        for seed in range(first_seed, first_seed + count):
            for level in LEVELS:
                try:
                    case = subject(seed, compiler, level)
                except AssertionError as failure:
                    if not re.search("PLEASE submit a bug report|ran differently", str(failure)):
                        raise
                    print(
                        f"{compiler} {level} crashes or misbehaves on seed {seed}", file=sys.stderr
                    )
                    continue
                present.add(score_frames(case))
                present.add(score_variables(case))
                absent.add(score_frames(case, with_source=False))
                absent.add(score_variables(case, with_source=False))
        kinds = ("right", "inferred", "misguessed", "unknown")
        cells = [
            compiler,
            present.frames,
            present.lines.total(),
            len(present.faults + absent.faults),
            present.undecided,
        ]
        cells += [_percentages(score.lines, *kinds) for score in (present, absent)]
        for score in (present, absent):
            score.variables["unknown"] = score.variables["lost"] + score.variables["unlisted"]
            del score.variables["lost"], score.variables["unlisted"]
            cells.append(_percentages(score.variables, *kinds))
        print(*present.faults, *absent.faults, sep="\n", file=sys.stderr)
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
