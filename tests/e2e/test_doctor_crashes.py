"""doctor names the classic crashes and hangs with the source absent, and raises no false alarm."""

import re

import pytest

from support import random_stops
from support.build import BASIC_BUILDS, build, line_of
from support.cores import crash, running
from support.paths import FIXTURES
from support.random_stops import BUSY, FIBER_FLAGS, FIBERS
from support.run import coro, coro_json, coroutines

CRASHES, HANGS, COROLIB = (
    f"diagnosis/{name}" for name in ("crashes.cpp", "hangs.cpp", "crashes.c")
)

BUILDS = [("gcc", "-O2"), ("clang", "-O2")] + [
    pytest.param(*build, marks=pytest.mark.matrix)
    for build in [("gcc", "-O0"), ("clang", "-O0"), ("gcc-15", "-O2"), ("clang-22", "-O2")]
]

# The scenario, the finding's kind, and words of its message.
CRASHED = [
    (CRASHES, "destroyed", "bad-resume", r"Loop::run \(.*\) resumed fetch.* had been destroyed"),
    (CRASHES, "handled", "bad-resume", r"Loop::run \(.*\) resumed fetch.* had been destroyed"),
    (CRASHES, "queued_twice", "bad-resume", "resumed notify.* had been destroyed"),
    (CRASHES, "finished", "bad-resume", "resumed fetch.* had finished"),
    (CRASHES, "overwritten", "bad-resume", r"Loop::run \(.*\) resumed"),
    (CRASHES, "two_threads", "race", "shared .* runs on two threads"),
    (
        CRASHES,
        "late_awaiter",
        "race",
        "Callback::await_suspend .* frame of .*call_back.* destroyed",
    ),
    (CRASHES, "relayed", "overflow", "resumed each other .* relay -> pass_on -> relay"),
    (CRASHES, "handled_overflow", "overflow", "relay -> pass_on -> relay"),
    (CRASHES, "rethrown", "exception", "co_await in mirror .* from download.* from read_block"),
    (CRASHES, "collected", "exception", "from download.* from read_block"),
    (CRASHES, "used_after_free", "dangling", "`this` of Session::serve .* freed"),
    (COROLIB, "finished", "bad-resume", r"wake \(.*\) resumed .*had finished"),
    (COROLIB, "destroyed", "bad-resume", r"wake \(.*\) resumed .*destroyed"),
    (COROLIB, "two_threads", "race", "step .* runs on two threads"),
]
STUCK = [
    (CRASHES, "queued", "bad-resume", "`loop.ready` still holds the handle of fetch"),
    (CRASHES, "listed", "bad-resume", "`shutdown_signal.listeners` still holds .* fetch"),
    (CRASHES, "timer", "bad-resume", "`timers` still holds .* fetch"),
    (CRASHES, "linked", "bad-resume", "`gate.first` still holds .*at_gate"),
    (HANGS, "own_awaiter", "deadlock", "audit .* <table_lock>, which its own awaiter update"),
    (HANGS, "lock_order", "deadlock", "transfer .* and transfer .* wait for each other"),
    (HANGS, "taken_twice", "deadlock", "transfer .* which it holds"),
    (HANGS, "guarded_mutex", "deadlock", r"same thread holds, since refresh \("),
    (HANGS, "bare_mutex", "deadlock", r"same thread holds, since refresh_by_hand \("),
    (HANGS, "local_reference", "dangling", "`account`.* of charge .* freed"),
    (HANGS, "iterator", "dangling", "of credit .* freed"),
    (HANGS, "passed_on", "dangling", "`balance`.* of store .* freed"),
    (HANGS, "next_round", "dangling", "`balance`.* of poll .* freed"),
    (HANGS, "printed", "dangling", "`name`.* of announce_name .* freed"),
    (HANGS, "dropped", "lost", "3 chains"),
]
SUSPECTS = [
    (HANGS, "behind_weak_pointer", "dangling", "`account`.* of if_alive"),
    (HANGS, "piped", "lost", "chains .* may never resume"),
    (HANGS, "on_pool", "blocking", "offloaded .* sleeps"),
    (HANGS, "busy_lock", "blocking", "look_up .* <cache_lock>"),
]
FIBER_DEADLOCKS = [
    (FIBERS, "lock_order", "deadlock", "transfer .* and transfer .* wait for each other"),
    (FIBERS, "joined_holder", "deadlock", "(?=.*manager)(?=.*helper).* wait for each other"),
    (FIBERS, "first_fiber", "deadlock", "(?=.*thread)(?=.*helper).* wait for each other"),
]


def name_of(case):
    return f"{case[0].split('/')[1]}-{case[1]}"


def program(source, compiler="gcc", level="-O2"):
    flags = [f"-fdebug-prefix-map={FIXTURES}/diagnosis=/absent"]
    flags += FIBER_FLAGS if source == FIBERS else []
    return build(source, compiler, level, flags, corolib=source == COROLIB)


def scenario_core(source, scenario, mode="buggy", compiler="gcc", level="-O2"):
    return crash(program(source, compiler, level), scenario, mode)


def check_case(case, compiler, level, listed="findings"):
    """Returns the one finding or suspect, and checks that the twin has neither."""
    source, scenario, kind, words = case
    core = scenario_core(source, scenario, "buggy", compiler, level)
    answer = coro_json("doctor", "-c", core, status=int(listed == "findings"))
    assert answer["suspects" if listed == "findings" else "findings"] == []
    (found,) = answer[listed]
    assert found["kind"] == kind
    assert re.search(words, found["message"])
    assert not any(step["source"] for step in found["evidence"])
    if re.search(rf"@{scenario}\b", (FIXTURES / source).read_text()):
        assert line_of(source, scenario) in [step["line"] for step in found["evidence"]]

    twin = coro_json("doctor", "-c", scenario_core(source, scenario, "fixed", compiler, level))
    assert (twin["findings"], twin["suspects"], twin["complete"]) == ([], [], True)
    return found


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize("case", CRASHED, ids=name_of)
def test_crash_is_named_by_doctor_and_in_the_backtrace(case, compiler, level):
    check_case(case, compiler, level)
    source, scenario, kind, words = case
    text = coro("bt", "-c", scenario_core(source, scenario, "buggy", compiler, level)).stdout
    assert re.search(rf"^ +{kind}: .*{words}", text, re.MULTILINE)
    assert text.count("\n") < 50
    twin = scenario_core(source, scenario, "fixed", compiler, level)
    assert "diagnosis" not in coro_json("bt", "-c", twin)["backtraces"][0]


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize("case", STUCK, ids=name_of)
def test_bug_is_named_before_it_crashes(case, compiler, level):
    check_case(case, compiler, level)


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize("case", SUSPECTS, ids=name_of)
def test_what_is_not_proven_is_a_suspect(case, compiler, level):
    assert check_case(case, compiler, level, "suspects")["to_settle"]


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize("scenario", ["to_be_set", "disguised"])
def test_what_is_sound_is_not_even_a_suspect(scenario, compiler, level):
    answer = coro_json("doctor", "-c", scenario_core(HANGS, scenario, "fixed", compiler, level))
    assert (answer["findings"], answer["suspects"]) == ([], [])
    assert "among 0 " not in answer["summary"]


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.matrix)])
@pytest.mark.parametrize("case", FIBER_DEADLOCKS, ids=name_of)
def test_fibers_deadlock(case, compiler):
    check_case(case, compiler, "-O2")


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
def test_the_await_that_rethrew_is_the_frames_line(compiler, level):
    core = scenario_core(CRASHES, "rethrown", "buggy", compiler, level)
    (trace,) = coro_json("bt", "-c", core)["backtraces"]
    (frame,) = [frame for frame in trace["frames"] if frame["function"] == "mirror"]
    assert frame["line"] == line_of(CRASHES, "rethrown")
    (finding,) = coro_json("doctor", "-c", core, status=1)["findings"]
    (passed,) = [step for step in finding["evidence"] if step["function"] == "download"]
    assert passed["destroyed"] and passed["line"] == line_of(CRASHES, "passed_on")


def test_evidence_gives_the_use_and_stats_the_holder():
    core = scenario_core(HANGS, "local_reference")
    text = coro("doctor", "-c", core, status=1).stdout
    assert f"hangs.cpp:{line_of(HANGS, 'charges')}: will use it here" in text
    text = coro("stats", "-c", scenario_core(HANGS, "own_awaiter")).stdout
    assert re.search(rf"holder: update .* hangs.cpp:{line_of(HANGS, 'holds_key')}", text)


def test_the_first_line_says_what_could_not_be_checked():
    with running(program(HANGS), "lock_order", "buggy", "live") as process:
        text = coro("doctor", "-p", process.pid, "--no-stop").stdout
    assert text.startswith("Incomplete: no check could run.")
    stripped = build(CRASHES, flags=["-s"])
    for scenario, gap in ("queued", "check for `dangling`"), ("relayed", "look for"):
        first = coro("doctor", "-c", crash(stripped, scenario, "fixed")).stdout.splitlines()[0]
        assert first.startswith("Incomplete: could not") and "No findings" not in first
        assert gap in first


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
def test_stats_counts_the_heap_that_only_a_group_keeps(compiler, level):
    core = scenario_core(HANGS, "keepers", "fixed", compiler, level)
    answer = coro_json("stats", "-c", core)
    groups = {group["line"]: group for group in answer["groups"]}
    readers, uploads = groups[line_of(HANGS, "reads")], groups[line_of(HANGS, "uploads")]
    assert (readers["count"], readers["functions"]) == (20, ["read_request", "serve"])
    # A stale pointer may hold one chain's buffers. The catalogue belongs to a global.
    assert 19 * 10000 <= readers["retained_bytes"] <= 20 * 10100
    assert 19 * 3000 <= uploads["retained_bytes"] <= 20 * 3300
    assert answer["shared_bytes"] in (0, *range(50000, 50200))
    assert re.search(
        r"20 .* 1\d\d\.\d KiB +read_request .* under serve", coro("stats", "-c", core).stdout
    )


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
def test_refs_names_the_path_to_a_frame(compiler, level):
    core = scenario_core(HANGS, "keepers", "fixed", compiler, level)
    outer = core.output.strip()
    (inner,) = [each["address"] for each in coroutines("-c", core) if each["awaited_by"] == [outer]]
    first, second = coro_json("refs", inner, "-c", core)["path"]
    assert (first["kind"], first["expression"]) == (
        "global",
        'server.connections["peer-7"]->job.frame',
    )
    assert (second["kind"], second["address"], second["points_to"]) == ("coroutine", outer, inner)


def test_refs_passes_over_popped_slots_and_admits_when_there_is_no_path():
    core = scenario_core(HANGS, "own_awaiter")
    for each in coroutines("-c", core):
        assert coro("refs", each["address"], "-c", core).stdout.startswith(
            "global: table_lock.first"
        )
    core = scenario_core(HANGS, "dropped")
    (lost,) = coro_json("doctor", "-c", core, status=1)["findings"]
    assert coro("refs", lost["coroutines"][0], "-c", core).stdout.startswith("No path")


def test_refs_in_a_live_process():
    with running(program(HANGS), "keepers", "fixed", "live") as process:
        address = process.output.split()[0]
        assert '["peer-7"]' in coro("refs", address, "-p", process.pid).stdout


def test_refs_in_gdb():
    core = scenario_core(HANGS, "keepers", "fixed")
    address = core.output.strip()
    command = ["gdb", "-nx", "-q", "-batch", core.program, core.path, "-ex", f"coro refs {address}"]
    assert coro("refs", address, "-c", core).stdout in coro(*command).stdout


@pytest.mark.parametrize(
    ("source", "compiler", "level", "stops"),
    [(BUSY, "gcc", "-O2", 20), (BUSY, "clang", "-O2", 20)]
    + [
        pytest.param(source, *build, 40, marks=pytest.mark.matrix)
        for source in (BUSY, random_stops.COROLIB, FIBERS)
        for build in BASIC_BUILDS
    ],
)
def test_no_finding_at_random_stops(source, compiler, level, stops):
    command = random_stops.busy_program(source, compiler, level)
    assert not any(random_stops.findings_at_random_stops(command, stops, seed=stops))
