"""Clang leaves a destroyed frame as it was, so the allocator must tell it from a live one."""

import json
from ctypes.util import find_library

import pytest
from test_c_libraries import TRAFFIC, assert_exact
from test_doctor import BUGS, CXX, assert_clean, findings

from support.build import build
from support.c_libraries import debian_libraries, link_flags
from support.cores import crash
from support.paths import TOOLS
from support.run import coro, coro_json, coroutines

LIBRARIES = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": find_library("mimalloc"),
}
each_allocator = pytest.mark.parametrize("allocator", LIBRARIES)


def check_traffic(allocator, program, **options):
    core = crash(program, **options)
    assert_exact(core.output, "-c", core)
    assert f"allocator: {allocator}" in coro("list", "--verbose", "-c", core).stderr


@each_allocator
@pytest.mark.parametrize(
    "compiler", ["clang", *(pytest.param(f"clang-{n}", marks=pytest.mark.matrix) for n in (19, 22))]
)
def test_no_ghost_and_no_doubt(allocator, compiler):
    check_traffic(allocator, build(TRAFFIC, compiler), env={"LD_PRELOAD": LIBRARIES[allocator]})


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("allocator", "archive"), [("jemalloc",) * 2, ("tcmalloc", "tcmalloc_minimal")]
)
@pytest.mark.parametrize("compiler", ["clang", "clang-22"])
def test_linked_statically(allocator, archive, compiler):
    check_traffic(allocator, build(TRAFFIC, compiler, flags=[f"-l:lib{archive}.a", "-lm"]))


def traffic_with(allocator, source):
    name = LIBRARIES[allocator].replace("mimalloc.so.2", "mimalloc.so.3")
    if source in ("trixie", "sid"):
        flags = [
            "-Wl,--no-as-needed",
            debian_libraries(source) / name,
            "-Wl,--allow-shlib-undefined",
        ]
        flags += link_flags(source)
    else:
        folder = TOOLS / f"allocators-{source}"
        flags = [folder / "lib" / name, f"-Wl,-rpath,{folder}/lib", "-Wl,--allow-shlib-undefined"]
        # conda-forge's mimalloc replaces nothing by itself.
        if allocator == "mimalloc":
            flags += [f"-include{folder}/include/mimalloc-new-delete.h", f"-I{folder}/include"]
    return build(TRAFFIC, "clang-19", flags=flags)


@pytest.mark.matrix
@each_allocator
@pytest.mark.parametrize("source", ["old", "new", "trixie", "sid"])
def test_other_versions(allocator, source):
    check_traffic(allocator, traffic_with(allocator, source))


@pytest.mark.matrix
@pytest.mark.parametrize("run", range(12))
def test_freed_pages_that_stay_in_mimallocs_map(run):
    """The threads' race decides whether one overlaps a live page: in about one run of four."""
    check_traffic("mimalloc", traffic_with("mimalloc", "trixie"), env={"RUN": run})


@each_allocator
@pytest.mark.parametrize("scenario", ["overwritten_waiter", "dropped_list", "freed_heap"])
def test_doctor_sees_freed_and_lost_memory(allocator, scenario):
    (bug,) = [bug for bug in BUGS if bug[:2] == (CXX, scenario)]
    program, env = build(CXX, "clang"), {"LD_PRELOAD": LIBRARIES[allocator]}
    (finding,) = findings("-c", crash(program, scenario, "buggy", env=env))
    assert (finding["kind"], len(finding["coroutines"])) == (bug[2], len(bug[3]))
    checks = assert_clean("-c", crash(program, scenario, "fixed", env=env))
    assert checks[bug[2]]["checked"]


@pytest.mark.parametrize("memory", ["pmr", "spares", "linked"])
@pytest.mark.parametrize("waiters", ["list", "vector", "deque"])
def test_frames_that_nothing_points_to_are_not_counted(memory, waiters):
    core = crash(build("heap/pool.cc", "clang"), memory, waiters)
    found = coroutines("-c", core)
    counted = {each["address"] for each in found if not each.get("probably_dead")}
    assert counted == set(core.output.split())
    answer = coro_json("bt", "--all", "-c", core)
    assert answer.get("probably_dead", 0) == len(found) - len(counted)
    assert sum(trace["count"] for trace in answer["backtraces"][1:]) == len(counted)


def test_each_summary_says_how_many_it_leaves_out(tmp_path):
    core = crash(build("heap/pool.cc", "clang"), "pmr", "list")
    for verb in (["bt", "--all"], ["tree"], ["stats"]):
        text = coro(*verb, "-c", core).stdout
        assert (
            "Not counted: 200 frames that are probably dead" in text and "203" not in text.split()
        )
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(coro_json("list", "-c", core)))
    answer = coro_json("diff", saved, core)
    assert (answer["probably_dead"], answer["unmoved_count"]) == (400, 3)
    assert coro("list", "-c", core).stdout.count("(probably dead)") == 200


def frames_among_buffers(*arguments):
    """The core, and the frames that it lists though they are dead."""
    env = {"LD_PRELOAD": LIBRARIES["jemalloc"]}
    core = crash(build(TRAFFIC, "clang"), "buffers", *arguments, env=env)
    listed = coro_json("list", "-c", core)["coroutines"]
    certain = {each["address"] for each in listed if "state" not in each["inferred"]}
    assert certain == set(core.output.split())
    return core, [each["address"] for each in listed if each["address"] not in certain]


def test_an_empty_vector_in_a_frames_old_block_is_no_frame():
    # By chance, the ended thread's cache leaves its pointers in a block that is in use.
    core, doubted = frames_among_buffers()
    assert len(doubted) < len(core.output.split()) / 8


def test_a_block_that_a_vector_and_a_stale_pointer_share_is_in_doubt():
    core, doubted = frames_among_buffers("stale")
    assert len(doubted) > len(core.output.split()) / 8
    assert "an empty container points" in coro("explain", doubted[0], "-c", core).stdout


def test_a_threads_cache_is_no_empty_vector():
    core = crash(build(TRAFFIC, "clang"), "cached-twice", env={"LD_PRELOAD": LIBRARIES["jemalloc"]})
    assert_exact(core.output, "-c", core)


def test_an_allocator_in_an_unknown_layout_gives_marks_and_a_warning():
    library = build("heap/other_malloc.c", flags=["-shared", "-fPIC"], name="libothermalloc.so")
    core = crash(build(TRAFFIC, "clang"), env={"LD_PRELOAD": library})
    answer = coro_json("list", "-c", core)
    assert "libothermalloc.so have a layout that coro does not know" in answer["warnings"][0]
    assert all("state" in found["inferred"] for found in answer["coroutines"])
    counted = {each["address"] for each in answer["coroutines"] if not each.get("probably_dead")}
    alive = set(core.output.split())
    assert alive <= counted and len(counted) < 1.1 * len(alive) < len(answer["coroutines"])


def test_explain_gives_the_allocators_word():
    core = crash(build(TRAFFIC, "clang"), env={"LD_PRELOAD": LIBRARIES["jemalloc"]})
    reasons = coro_json("explain", core.output.split()[0], "-c", core)["reasons"]
    assert any("records have its block as allocated" in reason["text"] for reason in reasons)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("source", ["cxx_frames/crowd.cpp", "corolib/crowd.c"])
def test_a_crowd_of_live_and_dead_frames(source, compiler):
    core = crash(build(source, compiler, corolib=source.endswith(".c")))
    found = coroutines("-c", core)
    awaiters = {frame["address"]: " ".join(frame["awaited_by"]) or "none" for frame in found}
    assert awaiters == dict(line.split() for line in core.output.splitlines())
    assert not any(frame["inferred"] for frame in found)
