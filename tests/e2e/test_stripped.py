"""Coroutines of a library or program that has no symbols are known by their code."""

import pytest

from support.build import BASIC_BUILDS, build
from support.cores import crash
from support.run import coro, coro_json, coroutines, frames

NEWER = [
    pytest.param(c, "-O2", marks=pytest.mark.matrix) for c in ("gcc-15", "clang-19", "clang-22")
]
QUICK = [b if b[1] == "-O2" else pytest.param(*b, marks=pytest.mark.matrix) for b in BASIC_BUILDS]
each_build = pytest.mark.parametrize(("compiler", "level"), QUICK + NEWER)


def with_library(compiler, level):
    flags = ["-fPIC", "-shared", "-s"]
    library = build("cxx_frames/in_library.cpp", compiler, level, flags, name="libretry.so")
    return build("cxx_frames/uses_library.cpp", compiler, level, [library])


def owners(chain):
    return [
        "library" if "libretry.so" in frame["function"] else frame["function"]
        for frame in chain
        if frame["kind"] != "native"
    ]


@each_build
def test_a_chain_through_a_stripped_library_is_whole(compiler, level):
    core = crash(with_library(compiler, level))
    assert [each["state"] for each in coroutines("-c", core)] == ["suspended"] * 4
    (chain,) = (
        t for t in coro_json("bt", "--all", "-c", core)["backtraces"] if owners(t["frames"])
    )
    assert owners(chain["frames"]) == ["work", "library", "library", "serve"]
    assert "no live coroutine" not in coro("bt", "--all", "--full", "-c", core).stdout


@each_build
def test_a_crash_under_a_stripped_coroutine(compiler, level):
    core = crash(with_library(compiler, level), "die")
    assert owners(frames("-c", core)) == ["library", "library", "serve"]


@pytest.mark.parametrize(
    "flags", [["-s"], pytest.param(["-s", "-static"], marks=pytest.mark.matrix)]
)
def test_a_stripped_program(flags):
    sources = ["cxx_frames/uses_library.cpp", "cxx_frames/in_library.cpp"]
    found = coroutines("-c", crash(build(sources, flags=flags)))
    assert len(found) == 4
    assert sum(each["awaited_by"] != [] for each in found) == 3
