"""The answers are the same under every C library."""

import re
import struct

import pytest
from test_doctor import BUGS, COROLIB, assert_clean, findings

from support.c_libraries import C_LIBRARIES, build_on
from support.cores import crash, running
from support.elf import PT_LOAD, offset_of, segments
from support.run import coro, coro_json

THREADS, TRAFFIC = "heap/threads.c", "heap/traffic.cc"
each_library = pytest.mark.parametrize("library", C_LIBRARIES)


def assert_exact(printed, *target):
    answer = coro_json("list", *target)
    alive = {line for line in printed.split() if line.startswith("0x")}
    assert alive
    assert {found["address"] for found in answer["coroutines"]} == alive
    assert not [found for found in answer["coroutines"] if "state" in found["inferred"]]
    assert answer["warnings"] == []


@each_library
def test_clangs_frames_are_told_from_destroyed_ones(library):
    core = crash(build_on(library, TRAFFIC, "clang"))
    assert_exact(core.output, "-c", core)
    said = coro("list", "--verbose", "-c", core).stderr
    assert f"allocator: {'musl' if 'musl' in library else 'glibc'}'s malloc" in said


@pytest.mark.parametrize("library", [each for each in C_LIBRARIES if "musl" not in str(each)])
@pytest.mark.parametrize("growth", ["huge-pages", "blocked-brk"])
def test_arenas_that_grow_in_other_ways(library, growth):
    program = build_on(library, TRAFFIC, "clang")
    if growth == "blocked-brk":
        core = crash(program, growth)
    else:
        core = crash(program, env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"})
    assert_exact(core.output, "-c", core)


@each_library
def test_frames_on_threads_stacks(library):
    program = build_on(library, THREADS, corolib=True)
    core = crash(program, "stacks")
    assert_exact(core.output, "-c", core)
    with running(program, "stacks", "fixed", "live") as process:
        assert_exact(process.output, "-p", process.pid)


@each_library
def test_deadlocks_of_mutexes_rwlocks_and_joins(library):
    core = crash(build_on(library, THREADS, corolib=True), "locks")
    found = findings("-c", core)
    assert [finding["kind"] for finding in found] == ["deadlock"] * 3
    assert [len({step["thread"] for step in each["evidence"]}) for each in found] == [2] * 3
    text = coro("doctor", "-c", core, status=1).stdout
    for words in ("mutex .* <left>, held by", "rwlock .* <table_lock>, held by", r"\d+ to end"):
        assert re.search(words, text)


@pytest.mark.parametrize("library", C_LIBRARIES[1:])
@pytest.mark.parametrize("scenario", ["dropped_frame", "freed_heap", "returned_stack", "sleeping"])
def test_doctor_finds_the_same_bugs(library, scenario):
    (kind,) = [bug[2] for bug in BUGS if bug[:2] == (COROLIB, scenario)]
    program = build_on(library, COROLIB, corolib=True)
    assert [finding["kind"] for finding in findings("-c", crash(program, scenario, "buggy"))] == [
        kind
    ]
    assert_clean("-c", crash(program, scenario, "fixed"))


def test_an_unknown_layout_gives_a_warning_and_no_clean_bill(tmp_path):
    core = crash(build_on("system", THREADS, corolib=True), "locks")
    data = bytearray(core.path.read_bytes())
    # Each of glibc's records of a thread has a word that points 512 bytes before itself.
    for load in (each for each in segments(data) if each.type == PT_LOAD and each.file_size):
        last_page = load.address + load.file_size - 16384
        for address in range(max(load.address, last_page), last_page + 16384, 8):
            place = offset_of(data, address)
            if struct.unpack_from("<Q", data, place) == (address - 512,):
                struct.pack_into("<Q", data, place, 0)
    (tmp_path / "core").write_bytes(data)
    answer = coro_json("doctor", "-c", tmp_path / "core")
    assert "a layout that coro does not know" in answer["warnings"][0]
    assert answer["findings"] == [] and not answer["complete"]
