"""Random corolib programs: exactly the live frames, with the right labels, values and links."""

import json
import re

import pytest

from support.build import BASIC_BUILDS, build, generated
from support.cores import crash
from support.random_corolib import Program
from support.run import coroutines, frames, variables

VALUES_CHECKED = 3


def facts(coroutine, has_lines):
    """The ledger knows no label for the two ends, and a running line needs debug info."""
    state = coroutine["state"]
    known = {key: coroutine[key] for key in ("function", "state", "awaited_by")}
    if state == "suspended":
        known["label"] = coroutine["label"]
    if state == "suspended" or (state == "running" and has_lines):
        known["line"] = coroutine["line"]
    return known


def check_values(program, core, entry):
    shown = variables(entry["address"], "-c", core)
    expected = {} if entry["state"] == "finished" else {"id": str(entry["id"])}
    if entry["state"] in ("suspended", "running"):
        zeros = program.zeros(entry["function"])
        expected |= {f"v{i}": entry["values"][i] or zero for i, zero in enumerate(zeros)}
    assert {name: shown[name] for name in shown if re.fullmatch(r"id|v\d", name)} == expected


def check_backtrace(core, ledger):
    chain = [entry for entry in ledger.values() if entry["state"] == "running"]
    while chain and chain[-1]["awaited_by"]:
        chain.append(ledger[chain[-1]["awaited_by"][0]])
    found = [frame["address"] for frame in frames("-c", core) if frame["kind"] == "coroutine"]
    assert found == [entry["address"] for entry in chain]


def check(seed, compiler, level, flags=(), runs=2):
    program = Program(seed)
    source = generated(f"random{seed}.c", program.source)
    binary = build(source, compiler, level, flags, corolib=True)
    has_dwarf = "-s" not in flags
    for run in range(runs):
        # It dies inside a coroutine, and in every third run between two.
        core = crash(binary, seed + run, -400 if run % 3 == 1 else 3000 + 137 * run)
        ledger = {entry["address"]: entry for entry in map(json.loads, core.output.splitlines())}
        assert len(ledger) > 10
        found = coroutines("-c", core)
        assert {each["address"]: facts(each, has_dwarf) for each in found} == {
            address: facts(entry, has_dwarf) for address, entry in ledger.items()
        }
        assert not any(each["inferred"] for each in found)
        check_backtrace(core, ledger)
        if has_dwarf:
            assert {each["file"] for each in found} == {str(source)}
            richest = sorted(
                ledger.values(),
                key=lambda entry: (entry["state"] != "running", entry["values"].count("")),
            )
            for entry in [*richest[:VALUES_CHECKED], richest[-1]]:
                check_values(program, core, entry)


@pytest.mark.parametrize(
    ("seed", "compiler", "level"), [(i, *b) for i, b in enumerate(BASIC_BUILDS)]
)
def test_random_program(seed, compiler, level):
    check(seed, compiler, level)


WIDER_BUILDS = [
    ("gcc", "-O3", ["-flto", "-flto-partition=max"]),
    ("gcc", "-Os", ["-static", "-no-pie"]),
    ("gcc", "-O2", ["-s"]),
    ("gcc", "-O0", ["-s"]),
    ("gcc", "-O2", ["-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all,--gc-sections"]),
    ("gcc", "-O2", ["-Wl,-z,pack-relative-relocs", "-Wl,--no-as-needed", "-l:libjemalloc.so.2"]),
    ("clang", "-O2", ["-s"]),
    ("clang", "-O3", ["-flto", "-fuse-ld=lld", "-Wl,--icf=all,--gc-sections"]),
    ("clang", "-O1", ["-fuse-ld=lld", "-gdwarf-4", "-fno-pie", "-no-pie"]),
    ("gcc-15", "-O2", []),
    ("clang-19", "-O2", []),
    ("clang-22", "-O2", []),
]


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("seed", "compiler", "level", "flags"),
    [pytest.param(100 + i, *b, id=" ".join([*b[:2], *b[2]])) for i, b in enumerate(WIDER_BUILDS)],
)
def test_random_program_in_other_builds(seed, compiler, level, flags):
    check(seed, compiler, level, flags, runs=6)
