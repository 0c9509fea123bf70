"""Fibers, against what each one's own backtrace() recorded before it switched away."""

from dataclasses import dataclass

import pytest

from support.boost import NEWEST_BOOST
from support.build import BASIC_BUILDS, build, check_run, line_of
from support.cores import crash, running
from support.run import coro, coro_json, coroutines

CONTEXTS = "fiber/contexts.c"
BOOST = "fiber/boost.cc"
CHURN = "fiber/churn.c"
MIXED = "fiber/mixed.cc"
BOOST_LIBRARIES = ["-lboost_fiber", "-lboost_context"]
every_build = pytest.mark.parametrize(("compiler", "level"), BASIC_BUILDS)
# Boost's headers are slow to compile.
boost_builds = pytest.mark.parametrize(
    ("compiler", "level"),
    [
        ("gcc", "-O2"),
        ("clang", "-O0"),
        pytest.param("gcc", "-O0", marks=pytest.mark.matrix),
        pytest.param("clang", "-O2", marks=pytest.mark.matrix),
    ],
)


@dataclass
class Witnessed:
    address: str
    size: int
    offsets: list


def witnessed(output):
    """The live fibers, by name."""
    fibers = {}
    for name, *words in map(str.split, output.splitlines()):
        if words == ["gone"]:
            fibers.pop(name, None)
        elif len(words) >= 2:
            fibers[name] = Witnessed(words[0], int(words[1]), words[2:])
    return fibers


def own_lines(program, offsets, source):
    """The lines of the fixture's own source at some offsets, inlined calls too."""
    text = check_run(["addr2line", "-i", "-e", program, *offsets])
    places = [line.split()[0].rsplit(":", 1) for line in text.splitlines()]
    return [int(line) for file, line in places if file.endswith(source)]


def lines_in(frames, source):
    return [frame["line"] for frame in frames if (frame["file"] or "").endswith(source)]


def backtrace(*arguments):
    (only,) = coro_json("bt", *arguments)["backtraces"]
    return only


def check_zoo(target, program, output, source):
    expected = witnessed(output)
    found = {fiber["address"]: fiber for fiber in coroutines(*target)}
    names = {fiber.address: name for name, fiber in expected.items()}
    assert sorted(names.get(address, address) for address in found) == sorted(expected)
    suspended = []
    for name, fiber in expected.items():
        listed = found[fiber.address]
        state = "suspended" if fiber.offsets else "unstarted"
        assert (listed["model"], listed["state"], listed["size"]) == ("fiber", state, fiber.size), (
            name
        )
        assert listed["inferred"] == [], name
        if fiber.offsets:
            suspended.append(own_lines(program, fiber.offsets, source))
            assert listed["line"] == suspended[-1][0], name

    traces = [t for t in coro_json("bt", "--all", *target)["backtraces"] if "thread" not in t]
    assert [trace["end_reason"] for trace in traces] == [None] * len(traces)
    walked = [lines_in(t["frames"], source) for t in traces for _ in range(t["count"])]
    assert sorted(walked) == sorted(suspended)
    return {name: found[fiber.address] for name, fiber in expected.items()}, traces


def check_core(core, source):
    return check_zoo(["-c", core], core.program, core.output, source)


@every_build
def test_exactly_the_live_ucontext_fibers(compiler, level):
    fibers, traces = check_core(crash(build(CONTEXTS, compiler, level), "zoo"), CONTEXTS)
    assert fibers["mmap"]["function"] == fibers["unstarted"]["function"] == "worker"
    assert fibers["preempted"]["function"] == "preempted"
    assert traces[0]["count"] == 3
    assert traces[0]["frames"][-1]["function"] == "worker"


@every_build
@pytest.mark.parametrize("flags", [[], ["-DFCONTEXT", "-lboost_context"]], ids=["glibc", "boost"])
@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.matrix) for n in (2, 6, 12, 21, 40))]
)
def test_stale_frames_and_contexts_do_not_mislead(compiler, level, flags, seed):
    core = crash(build(CHURN, compiler, level, flags), seed)
    expected = {f.address: f.offsets for f in witnessed(core.output).values()}
    assert {f["address"]: f["inferred"] for f in coroutines("-c", core)} == dict.fromkeys(
        expected, []
    )
    traces = [t for t in coro_json("bt", "--all", "-c", core)["backtraces"] if "thread" not in t]
    depths = [sum(not f["inlined"] for f in t["frames"]) for t in traces for _ in range(t["count"])]
    assert sorted(depths) == sorted(map(len, expected.values()))
    # The first offset is that of the call that recorded the rest.
    for trace in traces:
        pcs = [int(frame["pc"], 16) for frame in trace["frames"] if not frame["inlined"]][1:]
        offsets = [int(offset, 16) for offset in expected[trace["fiber"]]][1:]
        assert [pc - pcs[0] for pc in pcs] == [offset - offsets[0] for offset in offsets]


def test_fibers_in_a_gcore_core():
    check_core(crash(build(CONTEXTS), "zoo", gcore=True), CONTEXTS)


def test_fibers_in_a_live_process():
    program = build(CONTEXTS)
    with running(program, "live") as process:
        check_zoo(["-p", process.pid], program, process.output, CONTEXTS)


def test_under_another_allocator_freed_stacks_are_marked_as_inferred():
    # AddressSanitizer replaces malloc, and also wraps swapcontext().
    with running(build(CONTEXTS, flags=["-fsanitize=address"]), "live") as process:
        found = {fiber["address"]: fiber["inferred"] for fiber in coroutines("-p", process.pid)}
    for fiber in witnessed(process.output).values():
        del found[fiber.address]
    assert all(inferred == ["state"] for inferred in found.values())


@pytest.mark.parametrize("flags", [["-static-pie"], ["-fno-plt", "-fcf-protection"]], ids=" ".join)
def test_fibers_however_it_was_linked(flags):
    core = crash(build(CONTEXTS, flags=flags), "zoo")
    found = {fiber["address"] for fiber in coroutines("-c", core)}
    assert found == {fiber.address for fiber in witnessed(core.output).values()}


@every_build
def test_variables_in_a_fibers_frames(compiler, level):
    core = crash(build(CONTEXTS, compiler, level), "zoo")
    address = witnessed(core.output)["mmap"].address
    frames = backtrace(address, "--full", "-c", core)["frames"]
    values = [
        {variable["name"]: variable["value"] for variable in frame["variables"]}
        for frame in frames
        if frame["function"] == "descend"
    ]
    assert [frame["doubled"] for frame in values] == ["95", "47", "23", "11"]
    assert [frame["depth"] for frame in values] == ["0", "1", "2", "3"]
    shown = coro_json("show", address, "-c", core)["variables"]
    assert [v["value"] for v in shown if v["name"] == "doubled"] == ["95", "47", "23", "11"]


def lines_of(source, *marks):
    return [line_of(source, mark) for mark in marks]


@every_build
@pytest.mark.parametrize("way", ["running", "thread"])
def test_a_running_fiber_is_followed_by_its_scheduler(compiler, level, way):
    core = crash(build(CONTEXTS, compiler, level), way)
    trace = backtrace("-c", core)
    marks = ["crasher", "resume_from", "resume", "run_crasher"]
    marks += ["main-running"] if way == "running" else []
    assert lines_in(trace["frames"], CONTEXTS) == lines_of(CONTEXTS, *marks)
    assert "switch" in trace["frames"][1]["link"]
    fibers = witnessed(core.output)
    assert trace["fiber"] == fibers["crasher"].address
    assert {f["address"]: (f["state"], f["line"]) for f in coroutines("-c", core)} == {
        fibers["crasher"].address: ("running", line_of(CONTEXTS, "crasher")),
        fibers["other"].address: ("suspended", line_of(CONTEXTS, "park")),
    }


def test_a_fiber_that_another_fiber_runs():
    frames = backtrace("-c", crash(build(CONTEXTS), "nested"))["frames"]
    marks = ["crasher", "resume_from", "parent", "resume_from", "resume"]
    assert lines_in(frames, CONTEXTS)[:5] == lines_of(CONTEXTS, *marks)
    assert frames[-1]["function"] == "main"


def test_stacks_whose_bounds_are_not_recorded():
    core = crash(build(CONTEXTS), "pool")
    fibers = witnessed(core.output)
    sizes = {fiber["address"]: fiber["size"] for fiber in coroutines("-c", core)}
    assert sizes.pop(fibers.pop("block").address) >= 32768
    assert sizes == {fiber.address: None for fiber in fibers.values()}


def test_a_fiber_with_a_smashed_stack_is_still_running():
    core = crash(build(CONTEXTS), "smashed")
    assert [(f["address"], f["state"]) for f in coroutines("-c", core)] == [
        (witnessed(core.output)["smasher"].address, "running")
    ]


def overflowed(core):
    findings = coro_json("doctor", "-c", core, status=1)["findings"]
    addresses = {a for f in findings if "overflow" in f["kind"] for a in f["coroutines"]}
    return {name for name, fiber in witnessed(core.output).items() if fiber.address in addresses}


@every_build
def test_overflow_into_a_guard_page(compiler, level):
    core = crash(build(CONTEXTS, compiler, level), "overflow")
    assert overflowed(core) == {"bottomless"}
    assert backtrace("-c", core)["frames"][-1]["function"] == "main"


@every_build
def test_overflow_with_no_guard_page_now_or_earlier(compiler, level):
    assert overflowed(crash(build(CONTEXTS, compiler, level), "spill")) == {"below", "returned"}


@every_build
@pytest.mark.parametrize(("kind", "mark"), [("ucontext", "getcontext"), ("jmp_buf", "setjmp")])
def test_backtrace_from_a_saved_context(compiler, level, kind, mark):
    core = crash(build(CONTEXTS, compiler, level), "saver")
    address = dict(map(str.split, core.output.splitlines()))[kind]
    frames = backtrace("--context", address, "-c", core)["frames"]
    assert [frame["line"] for frame in frames] == lines_of(CONTEXTS, mark, "main-saver")
    assert coroutines("-c", core) == []


def test_a_context_whose_stack_has_run_on_says_so():
    core = crash(build(CONTEXTS), "zoo")
    address = core.output.split("stale-context=")[1].split()[0]
    trace = backtrace("--context", address, "-c", core)
    assert [frame["function"] for frame in trace["frames"]] == ["park", "padded_park"]
    assert "has run on" in trace["end_reason"]


def test_an_address_that_holds_no_context_is_refused():
    core = crash(build(CONTEXTS), "zoo")
    address = witnessed(core.output)["unstarted"].address
    assert "no ucontext_t" in coro("bt", "--context", address, "-c", core, status=2).stderr
    assert "cannot be read" in coro("bt", "--context", "0x10", "-c", core, status=2).stderr


def test_stats_gives_stack_reserved_and_used():
    answer = coro_json("stats", "-c", crash(build(CONTEXTS), "spill"))
    (spiller,) = answer["functions"]
    assert (spiller["count"], spiller["stack_reserved"]) == (3, 3 * 32768)
    # One of the three waits below its stack, and two near the top.
    assert 32768 < spiller["most_stack_used"] < spiller["stack_used"] < 2 * 32768


def test_many_fibers_merge():
    core = crash(build("fiber/many.c"), 300, 20)
    (trace,) = [t for t in coro_json("bt", "--all", "-c", core)["backtraces"] if "thread" not in t]
    assert trace["count"] == 300
    assert [frame["function"] for frame in trace["frames"]] == ["descend"] * 19 + ["serve"]


def boost_core(compiler, level, way, flags=BOOST_LIBRARIES):
    return crash(build(BOOST, compiler, level, flags), way)


@boost_builds
def test_exactly_the_live_boost_fibers(compiler, level):
    fibers, _ = check_core(boost_core(compiler, level, "zoo"), BOOST)
    assert fibers["plain"]["function"] == "entry::operator()"
    assert fibers["locker-1"]["function"] == "locker"
    assert "mutex::lock" in fibers["locker-1"]["label"]


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc-15", [*NEWEST_BOOST, *BOOST_LIBRARIES]),
        ("gcc", ["-DNDEBUG", "-Wl,-Bstatic", *BOOST_LIBRARIES, "-Wl,-Bdynamic"]),
    ],
    ids=["newest", "static"],
)
def test_other_builds_of_boost(compiler, flags):
    check_core(boost_core(compiler, "-O2", "zoo", flags), BOOST)


@boost_builds
@pytest.mark.parametrize(
    ("way", "marks"),
    [("running", ["resume", "main-running"]), ("scheduled", ["main-scheduled"])],
)
def test_a_running_boost_fiber_is_followed_by_its_scheduler(compiler, level, way, marks):
    core = boost_core(compiler, level, way)
    trace = backtrace("-c", core)
    lines = lines_in(trace["frames"], BOOST)
    assert lines[0] == line_of(BOOST, "crasher" if way == "running" else "fiber_crasher")
    assert lines[-len(marks) :] == lines_of(BOOST, *marks)
    assert trace["fiber"] == witnessed(core.output)["crasher"].address
    assert [(f["address"], f["state"]) for f in coroutines("-c", core)] == [
        (trace["fiber"], "running")
    ]


@boost_builds
def test_boost_fiber_that_overflowed(compiler, level):
    assert overflowed(boost_core(compiler, level, "overflow")) == {"bottomless"}


@every_build
def test_stackless_coroutines_on_fibers(compiler, level):
    core = crash(build(MIXED, compiler, level))
    traces = coro_json("bt", "--all", "-c", core)["backtraces"]
    assert sorted(lines_in(trace["frames"], MIXED) for trace in traces) == sorted(
        [
            lines_of(MIXED, "crash", "query", "writer", "serve", "start", "main"),
            lines_of(MIXED, "block", "query", "reader", "serve"),
            lines_of(MIXED, "block", "query", "writer", "serve"),
        ]
    )
    queries = coroutines("-c", core, "--function", "query")
    assert [(q["state"], q["line"]) for q in queries] == [("running", line_of(MIXED, "query"))] * 3


@pytest.mark.matrix
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_boosts_ucontext_fibers_that_have_ended_are_not_suspended(level):
    source = "fiber/boost_ucontext.cc"
    core = crash(build(source, level=level))
    found = [(fiber["state"], fiber["line"]) for fiber in coroutines("-c", core)]
    assert found == [("suspended", line_of(source, "wait"))] * 2
