"""An unmodified tokio service, from cores and live."""

import json
import re
from collections import Counter

import pytest

from support.build import line_of
from support.cores import crash, running
from support.debugger import debugger
from support.run import coro, coro_json, coroutines, frames, variables
from support.rust import ARM64, SUITES, build_rust

pytestmark = pytest.mark.matrix

SOURCE = "rust/svc.rs"
# The functions that are pending once, each at the line that is marked with its name.
ONCE = ["values", "moves", "dynamic", "joined", "selected", "limited", "unordered", "streamed"]
ONCE += ["wrapped", "parent", "group", "holder", "former_holder", "locker", "receiver", "sender"]
ONCE += ["replied", "permitted", "notified", "reader", "local", "serve", "collected"]
# Who awaits each `nap`, by the tag that it was given.
NAPS = {
    "fetch": [0, 2, 5],
    "values": [1],
    "dynamic": [3],
    "joined": [4],
    "selected": [6],
    "limited": [7],
    "unordered": [8, 9, 10],
    "streamed": [11, 12],
    "collected": [30, 31, 32, 34],
    "wrapped": [20],
    "parent": [21],
    "group": [22, 23],
    "holder": [24],
    "former_holder": [25],
    "local": [26],
    "serve": [28],
}


def service(suite="trixie"):
    flags = ["-Cpanic=abort", "--cfg=has_task_ids"] if suite == "trixie" else []
    return build_rust(SOURCE, suite, flags)


@pytest.fixture(scope="module")
def core():
    return crash(service(), "multi", "abort")


def only(found, function):
    (match,) = [each for each in found if each["function"] == f"svc::{function}"]
    return match


def show(core, function):
    return coro_json("show", only(coroutines("-c", core), function)["address"], "-c", core)


def check_listing(*target):
    listing = coro_json("list", "--print", "tag", *target)
    assert not listing.get("warnings")
    found = listing["coroutines"]
    own = [each for each in found if not each["library"] and each["state"] != "finished"]
    expected = Counter((name, line_of(SOURCE, name)) for name in ONCE)
    expected["nap", line_of(SOURCE, "nap")] = sum(map(len, NAPS.values()))
    expected["fetch", line_of(SOURCE, "fetch")] = len(NAPS["fetch"])
    expected["serve::{async_block#1}", line_of(SOURCE, "block")] = 1
    expected["main::{async_block#0}", line_of(SOURCE, "main")] = 1
    assert Counter((e["function"].removeprefix("svc::"), e["line"]) for e in own) == expected
    assert all(each["model"] == "rust" and not each["inferred"] for each in found)
    assert len([each for each in found if each["state"] == "finished"]) == 1
    assert len([each for each in found if each["function"].endswith("::Sleep")]) == 2

    by_address = {each["address"]: each for each in found}
    naps = {}
    for nap in (each for each in own if each["function"] == "svc::nap"):
        awaiter = by_address[nap["awaited_by"][0]]
        while awaiter["library"]:
            awaiter = by_address[awaiter["awaited_by"][0]]
        name = awaiter["function"].removeprefix("svc::")
        naps[name] = sorted([*naps.get(name, []), nap["variables"][0]["data"]])
    assert naps == NAPS


@pytest.mark.parametrize("scheduler", ["multi", "current"])
@pytest.mark.parametrize("suite", SUITES)
def test_every_future_and_no_ghost(suite, scheduler):
    check_listing("-c", crash(service(suite), scheduler, "abort"))


def test_an_arm64_core():
    program = build_rust(SOURCE, flags=["-Cpanic=abort"], toolchain=ARM64)
    check_listing("-c", crash(program, "multi", "abort"))
    own = [
        f["function"] for f in frames("-c", crash(program, "multi", "panic")) if not f["library"]
    ]
    assert own[:4] == ["svc::check", "svc::doomed", "svc::supervised", "svc::supervisor"]


def test_a_live_process():
    with running(service(), "multi", "live") as process:
        check_listing("-p", process.pid)


def test_a_task_has_its_own_id_though_another_awaits_it(core):
    found = coroutines("-c", core)
    parent = only(found, "parent")
    (child,) = [each for each in found if each["awaited_by"] == [parent["address"]]]
    assert f"child of parent {child['task']['id']}\n" in core.output
    assert parent["task"]["id"] not in (None, child["task"]["id"])


def test_values_print_as_rust(core):
    values = variables(only(coroutines("-c", core), "values")["address"], "-c", core)
    values = {name: re.sub(r"^0x\w+ -> ", "", value) for name, value in values.items()}
    printed = dict(re.findall(r"^value (\w+) (.*)$", core.output, re.MULTILINE))
    assert len(printed) == 16
    assert {name: values[name] for name in printed} == printed


def test_no_variable_that_was_moved_from(core):
    def values(function):
        return {each["name"]: each["value"] for each in show(core, function)["variables"]}

    assert values("moves") == {"kept": '"kept"', "stays": '"stays"'}
    assert values("serve::{async_block#1}") == {"label": '"captured"'}
    assert "guard" in values("holder") and "guard" not in values("former_holder")
    reasons = coro("explain", show(core, "moves")["coroutine"]["address"], "-c", core).stdout
    assert "dropped is left out" in reasons and "maybe is left out" in reasons


@pytest.mark.parametrize("suite", SUITES)
def test_what_each_waits_for(suite):
    core = crash(service(suite), "multi", "abort")
    descriptor = re.search(r"descriptor \d+", core.output)[0]
    for function, kind, words in [
        ("locker", "mutex", "held by svc::holder in task"),
        ("receiver", "channel", "a message from channel"),
        ("sender", "channel", "room in channel"),
        ("replied", "channel", "oneshot channel"),
        ("permitted", "semaphore", "semaphore 0x"),
        ("notified", "event", "Notify 0x"),
        ("reader", "descriptor", f"{descriptor} to be readable"),
        ("parent", "join", "svc::nap in task"),
        ("group", "first", "any of 2 tasks"),
        ("joined", "join", "svc::nap; and svc::fetch"),
        ("selected", "first", "svc::nap; or a message"),
    ]:
        wait = show(core, function)["coroutine"]["waits_for"]
        assert wait["kind"] == kind and words in wait["description"], function
    nap = next(each for each in coroutines("-c", core) if each["function"] == "svc::nap")
    assert (
        coro_json("show", nap["address"], "-c", core)["coroutine"]["waits_for"]["kind"] == "timer"
    )


@pytest.mark.parametrize("scheduler", ["multi", "current"])
@pytest.mark.parametrize(("suite", "ending"), [("trixie", "panic"), ("bookworm", "fault")])
def test_a_crash_has_the_tasks_that_await_it(suite, ending, scheduler):
    core = crash(service(suite), scheduler, ending, env={"RUST_BACKTRACE": "1"})
    own = [frame for frame in frames("-c", core) if not frame["library"]]
    marks = {"check": ending, "serve": "serve-joins", "main::{async_block#0}": "main"}
    names = ["check", "doomed", "supervised", "supervisor", "serve", "main::{async_block#0}"]
    expected = [(f"svc::{name}", line_of(SOURCE, marks.get(name, name))) for name in names]
    assert [(frame["function"], frame["line"]) for frame in own[: len(names)]] == expected
    done = coro("bt", "-c", core)
    assert not done.stderr and len(done.stdout.splitlines()) < 25
    assert ('panic: "order 77 is lost"' in done.stdout) == (ending == "panic")

    found = coroutines("-c", core)
    doomed, supervised = only(found, "doomed"), only(found, "supervised")
    assert (doomed["state"], doomed["line"]) == ("running", line_of(SOURCE, "doomed"))
    # Its stored state still names the await before, which is over.
    assert not [each for each in found if doomed["address"] in each["awaited_by"]]
    branches = [each["function"] for each in found if supervised["address"] in each["awaited_by"]]
    assert sorted(branches) == ["svc::doomed", "svc::nap"]


def test_every_verb_takes_a_shared_address(core, tmp_path):
    shared = [each for each in coroutines("-c", core) if "/" in each["address"]]
    inner = next(each for each in shared if each["function"] == "svc::nap")
    address = inner["address"]
    assert coro_json("show", address[-9:], "--raw", "-c", core)["coroutine"]["address"] == address
    assert frames(address, "-c", core)[0]["address"] == address
    assert coro_json("explain", address, "-c", core)["reasons"]
    saved = tmp_path / "saved.json"
    saved.write_text(coro("list", "--json", "-c", core).stdout)
    assert "svc::nap" in coro("diff", saved, core).stdout


def test_the_other_verbs(core, tmp_path):
    chosen = coroutines("--where", 'request.id == 4711 && request.user ~ "an"', "-c", core)
    assert [each["function"] for each in chosen] == ["svc::values"]
    for verb in ["bt", "--all"], ["stats"], ["tree"], ["types"]:
        assert "svc::locker" in coro(*verb, "-c", core).stdout
    coro("report", "-o", tmp_path / "page.html", "-c", core)
    assert "svc::locker" in (tmp_path / "page.html").read_text()
    diagnosis = coro_json("doctor", "-c", core)
    assert not diagnosis["findings"] and not diagnosis["suspects"]


@pytest.mark.parametrize(
    "flags",
    [["-Cdebuginfo=1"], ["-Cdebuginfo=0"], ["-Cdebuginfo=0", "-Csymbol-mangling-version=v0"]],
)
def test_tasks_are_named_with_little_debug_info(flags):
    core = crash(build_rust("rust/bugs.rs", flags=["-Copt-level=1", *flags]), "mutexes")
    done = coro("list", "-c", core)
    assert "only its tasks are listed; with `debug = true`" in done.stderr
    assert "is in block_on, but the state of its future was not found" in done.stderr
    found = [each for each in coroutines("-c", core) if each["task"]["id"]]
    assert [each["function"] for each in found] == ["bugs::transfer"] * 2
    assert len({each["task"]["id"] for each in found}) == 2


@pytest.mark.parametrize(
    ("bug", "kind", "marks"),
    [
        ("mutexes", "deadlock", ["transfer"]),
        ("join-holding", "deadlock", ["close_books", "audit"]),
        ("joins", "deadlock", ["await_other"]),
        ("blocking", "blocking", ["compress"]),
        ("no-waker", "lost", ["forgotten"]),
        ("unpolled-holder", "deadlock", ["update-holds", "neglect", "audit"]),
        ("unpolled-waiter", "deadlock", ["update", "neglect", "audit"]),
    ],
)
def test_doctor_finds(bug, kind, marks):
    core = crash(build_rust("rust/bugs.rs"), bug)
    (finding,) = coro_json("doctor", "-c", core, status=1)["findings"]
    assert finding["kind"] == kind
    lines = {step["line"] for step in finding["evidence"]}
    assert lines == {line_of("rust/bugs.rs", mark) for mark in marks}


def test_doctor_passes_the_near_misses():
    diagnosis = coro_json("doctor", "-c", crash(build_rust("rust/bugs.rs"), "healthy"))
    assert not diagnosis["findings"] and not diagnosis["suspects"]


def test_the_future_of_every_block_on():
    core = crash(build_rust("rust/blocked.rs"), "rest")
    listing = coro_json("list", "--print", "tag", "-c", core)
    idle = [each for each in listing["coroutines"] if each["function"] == "blocked::idle"]
    assert sorted(each["variables"][0]["data"] for each in idle) == list(range(1, 13))
    # Nothing takes the address of this one, so the optimiser leaves it none.
    (bare,) = [each for each in listing["coroutines"] if each["function"] == "blocked::bare"]
    assert bare["line"] == line_of("rust/blocked.rs", "bare")
    assert [each["awaited_by"] for each in idle if each["task"]["id"]] == [[bare["address"]]]
    assert not listing["warnings"]


def test_a_crash_in_the_first_poll_of_one_of_several_alike():
    source = "rust/blocked.rs"
    core = crash(build_rust(source), "crash")
    chain = [frame for frame in frames("-c", core) if frame.get("model")]
    marks = ["worker-aborts", "pool", "twins"]
    assert [frame["line"] for frame in chain] == [line_of(source, mark) for mark in marks]
    workers = coroutines("--function", "worker", "--print", "tag", "-c", core)
    idle = [each for each in workers if each["state"] == "suspended"]
    assert sorted(each["variables"][0]["data"] for each in idle) == [20, 21]
    assert chain[0]["address"] not in [each["address"] for each in idle]
    assert not any(each["inferred"] for each in idle)


def test_in_gdb(core):
    found = coroutines("-c", core)
    inner = next(e for e in found if "/" in e["address"] and e["function"] == "svc::nap")
    with debugger(core.program, core) as gdb:
        assert inner["address"] in gdb(f"coro select {inner['address']}")
        assert re.fullmatch(r"tag = \d+\n", gdb("coro locals"))
        assert inner["awaited_by"][0] in gdb("coro up")
        gdb(f"coro select {only(found, 'values')['address']}")
        assert {"some = Some(5)", "numbers = [1, -2, 3]"} <= set(gdb("coro locals").splitlines())
        assert gdb.value("coro print request.id * 2") == "9422"
        assert gdb.value("coro print request.user") == '"ann"'
        assert gdb.value("coro print numbers[1]") == "-2"
        assert gdb.value("coro print bad") == 'Err("no")'
        assert "use `break` on a line" in gdb("coro break svc::nap")


def test_gdb_stops_at_a_line_and_shows_the_chain():
    with debugger("--args", service(), "current", "fault") as gdb:
        gdb(f"break svc.rs:{line_of(SOURCE, 'fault')}")
        gdb("run")
        assert re.search(r"svc::doomed.*svc::supervisor.*svc::serve", gdb("coro bt"), re.DOTALL)
        assert "[async] svc::supervisor" in gdb("bt")
        found = json.loads(gdb("coro list --json"))["coroutines"]
        gdb(f"coro select {only(found, 'doomed')['address']}")
        assert "no resume function" in gdb("coro next")
