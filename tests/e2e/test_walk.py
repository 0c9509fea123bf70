"""Native stacks, and how await chains are stitched into them."""

import pytest

from support.build import BASIC_BUILDS, build, line_of
from support.cores import crash
from support.run import coro_json, coroutines

FAULTS = "walk/faults.c"
CHAINS = "walk/chains.cc"
every_build = pytest.mark.parametrize(("compiler", "level"), BASIC_BUILDS)


def backtrace(core, *options):
    (only,) = coro_json("bt", "-c", core, *options)["backtraces"]
    return only


def places(frames):
    return [(frame["function"], frame["line"]) for frame in frames]


def marked(source, *marks):
    """The places of marks, each of which begins with its function's name."""
    return [(mark.split("-")[0], line_of(source, mark)) for mark in marks]


def fault(way, compiler="gcc", level="-O2", flags=(), **options):
    return backtrace(crash(build(FAULTS, compiler, level, flags), way, **options))


@every_build
@pytest.mark.parametrize(
    "marks",
    [
        ["leaf"],
        ["inner", "outer", "inlined"],
        ["leaf", "dynamic"],
        ["leaf", "realigned"],
        ["leaf", "halved", "split"],
        ["handler", "interrupted", "signalled"],
    ],
    ids=lambda marks: marks[-1],
)
def test_frames_are_those_of_the_source(compiler, level, marks):
    trace = fault(marks[-1], compiler, level)
    assert places(trace["frames"]) == marked(FAULTS, *marks, "run", "main")
    assert trace["end_reason"] is None


def test_a_signal_is_shown_as_a_link():
    links = [frame["link"] for frame in fault("signalled")["frames"]]
    assert "interrupted" in links[1]
    assert links[2] == links[3] != links[1]


@every_build
@pytest.mark.parametrize(
    "marks", [["call_pointer"], ["call_pointer", "wild"]], ids=["null", "data"]
)
def test_call_through_a_bad_pointer(compiler, level, marks):
    first, *rest = fault(marks[-1], compiler, level)["frames"]
    assert (first["function"], first["line"]) == (None, None)
    assert places(rest) == marked(FAULTS, *marks, "run", "main")


@every_build
def test_a_signal_handler_that_jumps_through_a_null_pointer(compiler, level):
    first, *rest = fault("chained", compiler, level)["frames"]
    assert first["function"] is None
    assert places(rest) == marked(FAULTS, "interrupted", "chained", "run", "main")


@pytest.mark.parametrize("gcore", [False, True])
def test_fault_in_the_vdso(gcore):
    frames = fault("vdso", gcore=gcore)["frames"]
    assert "vdso" in frames[0]["module"]
    assert places(frames[-3:]) == marked(FAULTS, "vdso", "run", "main")


@pytest.mark.parametrize(
    "flags",
    [
        ["-static"],
        ["-fuse-ld=lld"],
        ["-Wl,--no-eh-frame-hdr"],
        ["-fno-asynchronous-unwind-tables"],
        ["-fno-asynchronous-unwind-tables", "-gz", "-static"],
    ],
    ids=" ".join,
)
def test_tables_are_found_however_it_was_linked(flags):
    trace = fault("signalled", flags=flags)
    assert places(trace["frames"]) == marked(
        FAULTS, "handler", "interrupted", "signalled", "run", "main"
    )


def test_frame_pointers_serve_where_there_are_no_tables():
    frames = fault("dynamic", level="-O0", flags=["-fno-asynchronous-unwind-tables", "-g0"])[
        "frames"
    ]
    assert [frame["function"] for frame in frames] == ["leaf", "dynamic", "run", "main"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_code_serves_where_there_are_no_tables_or_frame_pointers(compiler):
    trace = fault("hundred", compiler, flags=["-fno-asynchronous-unwind-tables", "-g0"])
    functions = [frame["function"] for frame in trace["frames"]]
    assert functions == ["leaf", *["counted"] * 100, "hundred", "run", "main"]
    assert trace["end_reason"] is None


UNTABLED = "walk/untabled.cc"


@pytest.mark.parametrize("way", ["framed", "bare", "generated-framed", "generated-bare"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_coroutine_runs_below_assembly_or_generated_code(compiler, way):
    core = crash(build(UNTABLED, compiler), way)
    frames = backtrace(core)["frames"]
    own = [place for place in places(frames) if place[0] in ("fail", "inner", "outer", "main")]
    assert own == marked(UNTABLED, "fail", "inner", "outer", "main")
    listed = {
        each["function"]: (each["state"], each["inferred"]) for each in coroutines("-c", core)
    }
    assert listed == {"inner": ("running", []), "outer": ("suspended", [])}


@pytest.mark.parametrize("way", ["dynamic", "generated-dynamic", "opaque", "generated-opaque"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_coroutine_below_code_that_hides_its_frame_is_not_surely_suspended(compiler, way):
    core = crash(build(UNTABLED, compiler, "-O2", ["-fno-omit-frame-pointer"]), way)
    trace = backtrace(core)
    if way.endswith("opaque"):
        assert "unwind tables" in trace["end_reason"]
    else:
        assert {*marked(UNTABLED, "inner", "main")} <= {*places(trace["frames"])}
    inner = [each for each in coroutines("-c", core) if each["function"] == "inner"]
    assert inner
    assert all(each["state"] == "running" or "state" in each["inferred"] for each in inner)


def test_a_thread_ends_cleanly_in_the_c_library():
    trace = fault("threaded")
    assert places(trace["frames"][:2]) == marked(FAULTS, "leaf", "start")
    assert all("libc" in frame["module"] for frame in trace["frames"][2:])
    assert trace["end_reason"] is None


def test_a_smashed_stack_says_so():
    trace = fault("smashed")
    assert places(trace["frames"]) == marked(FAULTS, "leaf", "smashed")
    assert "0x4141414141414141" in trace["end_reason"]


def unfolded(frames):
    whole = []
    for frame in frames:
        whole += places([frame])
        for _ in range(frame.get("repeats", 0)):
            whole.append(whole[-frame["period"]])
    return whole


@pytest.mark.parametrize(("way", "depth"), [("hundred", 100), ("thousand", 1000)])
def test_folding_loses_no_frame(way, depth):
    frames = fault(way)["frames"]
    recursion = ["counted"] * (depth - 1)
    assert unfolded(frames) == marked(
        FAULTS, "leaf", "counted-last", *recursion, way, "run", "main"
    )
    assert len(frames) == 104 if depth == 100 else len(frames) < 20


@every_build
@pytest.mark.parametrize("cycle", [["recurse"], ["relay", "pong", "ping"]], ids=["self", "mutual"])
def test_stack_overflow_is_folded(compiler, level, cycle):
    trace = fault(cycle[-1], compiler, level)
    assert len(trace["frames"]) < 30
    whole = unfolded(trace["frames"])
    assert whole[-9002:] == marked(FAULTS, *cycle) * (9000 // len(cycle)) + marked(
        FAULTS, "run", "main"
    )
    assert trace["end_reason"] is None


def test_recursion_with_no_pattern_is_cut():
    frames = fault("irregular")["frames"]
    (cut,) = [frame for frame in frames if "repeats" in frame]
    assert cut["repeats"] > 10000
    assert not cut["period"]
    assert places(frames[-3:]) == marked(FAULTS, "irregular", "run", "main")


def own_frames(trace):
    """Without the library's: a handle's resume(), and the awaiters that call it."""
    return [
        frame
        for frame in trace["frames"]
        if frame["kind"] == "coroutine" or not frame["function"].startswith(("std::", "task::"))
    ]


def chain_core(compiler, level, flags, *arguments):
    return crash(build(CHAINS, compiler, level, flags), *arguments)


DRIVE = [("drive", line_of("walk/task.h", "drive"))]
every_transfer = pytest.mark.parametrize("flags", [[], ["-DDIRECT"]], ids=["symmetric", "direct"])


@every_build
@every_transfer
@pytest.mark.parametrize("rounds", [3, 2000])
def test_each_coroutine_appears_once(compiler, level, flags, rounds):
    core = chain_core(compiler, level, flags, "rounds", rounds)
    trace = backtrace(core)
    chain = marked(CHAINS, "fault", "bottom", "middle", "top")
    assert places(own_frames(trace)) == chain + DRIVE + marked(CHAINS, "main-rounds")
    assert len(trace["frames"]) < 60
    states = {found["function"]: found["state"] for found in coroutines("-c", core)}
    assert states == {"bottom": "running", "middle": "suspended", "top": "suspended"}


@every_build
@every_transfer
def test_a_coroutine_that_drives_another_through_plain_functions(compiler, level, flags):
    frames = own_frames(backtrace(chain_core(compiler, level, flags, "driven")))
    assert places(frames) == [
        *marked(CHAINS, "fault", "bottom", "middle", "top"),
        *DRIVE,
        *marked(CHAINS, "blocking_call", "driver", "above_driver"),
        *DRIVE,
        *marked(CHAINS, "main-driven"),
    ]
    running = [frame["function"] for frame in frames if frame.get("state") == "running"]
    assert running == ["bottom", "driver"]


@every_build
def test_a_parent_that_destroys_its_child_is_running(compiler, level):
    frames = backtrace(chain_core(compiler, level, [], "cancelled"))["frames"]
    child, parent = [frame for frame in frames if frame["kind"] == "coroutine"]
    assert (child["function"], parent["state"]) == ("victim", "running")
    assert places([parent]) == marked(CHAINS, "canceller")


def test_many_hidden_leftovers_are_warned_of():
    for rounds, count in [(3, 0), (2000, 1)]:
        warnings = coro_json("bt", "-c", chain_core("gcc", "-O0", [], "rounds", rounds))["warnings"]
        assert sum("overflow" in warning for warning in warnings) == count


def test_a_cycle_ends_the_chain_and_not_the_backtrace():
    trace = backtrace(chain_core("gcc", "-O2", [], "cycle", 2))
    chain = marked(CHAINS, "fault", "sleeper", "link_to", "link_to")
    assert places(own_frames(trace)) == chain + DRIVE + marked(CHAINS, "main-chain")
    assert "cycle" in trace["end_reason"]


@pytest.mark.parametrize("depth", [5000, pytest.param(1_000_000, marks=pytest.mark.matrix)])
def test_a_very_deep_await_chain(depth):
    trace = backtrace(chain_core("gcc", "-O2", [], "chain", depth))
    awaiters = [frame for frame in trace["frames"] if frame["function"] == "link_to"]
    assert len({frame["address"] for frame in awaiters}) == depth
    assert trace["frames"][-1]["function"] == "main"
    assert trace["end_reason"] is None
