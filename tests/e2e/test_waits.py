"""What a chain waits for: Asio's queues, fibers, deadlines, peers, and the user's own rules."""

import re

import pytest

from support.asio import QUEUES, WORKERS, each_queues, queues_program
from support.awaiting import shown
from support.build import build, line_of
from support.cores import crash, gcore, running
from support.paths import FIXTURES
from support.run import coro, coro_json, variables

FIBERS = "runtimes/fibers.cc"
VENDORED = "runtimes/vendored.cc"
RULES = ["--rules", FIXTURES / "runtimes/courier.rules"]


def printed(run):
    return dict(line.split() for line in run.output.splitlines() if " " in line)


def waits_by(key, *target):
    """The wait of each chain, by a key of its innermost frame of the user's."""
    return {
        next(frame[key] for frame in each["frames"] if not frame["library"]): each.get("waits_for")
        for each in coro_json("bt", "--all", *target)["backtraces"]
        if "thread" not in each
    }


def has_clock(core):
    """Only the kernel puts its shared clocks in a core."""
    return not (core.path.parent / "gdb.log").exists()


@each_queues
def test_each_queue_of_asio(compiler, flags):
    core = crash(queues_program(compiler, flags))
    facts, waits = printed(core), waits_by("function", "-c", core)
    expected = {
        "worker": ("channel", f"an item from channel {facts['jobs']}"),
        "producer": ("channel", f"room in channel {facts['results']}"),
        "reader": ("descriptor", f"descriptor {facts['served']} to be readable"),
        "fiber_reader": ("descriptor", f"descriptor {facts['client']} to be readable"),
        "on_signal": (None, "SIGHUP or SIGUSR1"),
    }
    assert {
        name: (waits[name]["kind"], waits[name]["description"]) for name in expected
    } == expected
    for name, ending in (("hidden", ", in 5 h"), ("late", ", overdue by 3 h")):
        assert waits[name]["description"].endswith(ending) == has_clock(core)


def test_stats_counts_a_channels_waiters_under_the_users_frame():
    core = crash(queues_program())
    busiest = coro_json("stats", "-c", core)["objects"][0]
    assert (busiest["waiters"], busiest["waits_for"]["object"]) == (WORKERS, printed(core)["jobs"])
    assert re.search(rf"{WORKERS} wait on .*\n +such as worker ", coro("stats", "-c", core).stdout)


def test_explain_and_a_sockets_value():
    core = crash(queues_program())
    address = shown("reader", "-c", core)["address"]
    descriptor = f"descriptor {printed(core)['served']}"
    reasons = coro_json("explain", address, "-c", core)["reasons"]
    (reason,) = [each["text"] for each in reasons if each["about"] == "waits_for"]
    assert re.match(f"it waits for {descriptor} .*queue of Asio", reason)
    assert variables(address, "-c", core)["socket"] == descriptor


def test_a_live_process_has_peers_and_a_core_by_gdb_has_no_clock(tmp_path):
    with running(queues_program(), "stay") as process:
        facts, waits = printed(process), waits_by("function", "-p", process.pid)
        in_gdb = coro("gdb", "-nx", "-batch", "-p", process.pid, "-ex", "coro bt --all").stdout
        core = gcore(process, tmp_path / "core")
    peer = f"(TCP peer 127.0.0.1:{facts['peer']}, local 127.0.0.1:{facts['port']})"
    assert waits["reader"]["description"].endswith(peer)
    assert waits["hidden"]["description"].endswith(", in 5 h")
    assert peer in in_gdb
    assert ", overdue by 3 h" in in_gdb
    assert waits_by("function", "-c", core)["hidden"]["description"].endswith(" clock")


def test_record_ends_with_the_chains_that_never_moved():
    with running(queues_program(), "stay") as process:
        answer = coro_json("record", "-p", process.pid, "-d", "200ms")
        text = coro("record", "-p", process.pid, "-d", "200ms").stderr
    unmoved = {each["line"]: each["count"] for each in answer["unmoved"]}
    assert [unmoved[line_of(QUEUES, mark)] for mark in ("receive", "read", "fiber_read")] == [
        WORKERS,
        1,
        1,
    ]
    assert answer["unmoved_count"] == WORKERS + 6
    assert re.search(rf"never moved.*\n +{WORKERS}  worker .*waits for an item from channel", text)
    assert "ticker" not in text


@pytest.mark.parametrize(
    ("compiler", "level"), [("gcc", "-O2"), pytest.param("clang", "-O0", marks=pytest.mark.matrix)]
)
def test_boost_fibers(compiler, level):
    core = crash(build(FIBERS, compiler, level, ["-lboost_fiber", "-lboost_context"]))
    facts, by_line = printed(core), waits_by("line", "-c", core)
    waits = {
        mark: by_line[line_of(FIBERS, mark)] for mark in ("sleep", "lock", "condition", "channel")
    }
    assert {mark: (wait["kind"], wait["object"]) for mark, wait in waits.items()} == {
        "sleep": ("timer", None),
        "lock": ("mutex", facts["held"]),
        "condition": ("event", facts["changed"]),
        "channel": ("channel", facts["jobs"]),
    }
    assert waits["sleep"]["description"].endswith("steady clock" + ", in 5 h" * has_clock(core))
    (holder,) = waits["lock"]["coroutines"]
    assert coro_json("show", holder, "-c", core)["coroutine"]["line"] == line_of(FIBERS, "sleep")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_rules_for_waits_holders_and_values(compiler):
    core = crash(build(VENDORED, compiler, "-O0"))
    sleeper = shown("sleeper", "-c", core)
    assert sleeper["waits_for"]["description"] == "an awaiter of type courier::alarm"

    waits = waits_by("function", *RULES, "-c", core)
    assert waits["sleeper"]["description"].endswith(" UTC" + ", in 7 h" * has_clock(core))
    lock = waits["visitor<0ul>"]
    assert (lock["kind"], lock["coroutines"]) == ("mutex", [sleeper["address"]])
    values = variables(sleeper["address"], *RULES, "-c", core)
    assert [values[name] for name in ("brief", "wordy", "port")] == [
        '"short"',
        '"a longer label"',
        "descriptor 42",
    ]
    found = coro_json("list", "--where", 'wordy ~ "longer" && port == 42', *RULES, "-c", core)
    assert [each["function"] for each in found["coroutines"]] == ["sleeper"]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("awaiter a waits-for lunch", "expected `mutex`"),
        ("print a as text b[1", "expected `]`"),
        ("library a", "expected `namespace`"),
        ('user file "a b', "expected a closing quote"),
        ("lock a holds b", "expected `held-by`"),
        ("promise a awaited-by b[1]", "expected the end of the rule"),
        ("print courier::port as missing", "there is no member `missing`"),
    ],
)
def test_a_mistake_in_a_rule_names_its_line(rule, complaint, tmp_path):
    rules = tmp_path / "own.rules"
    rules.write_text(f"# first\n{rule}\n")
    core = crash(build(VENDORED, "gcc", "-O0"))
    errors = coro("bt", "--all", "--full", "--rules", rules, "-c", core, status=None).stderr
    assert re.search(rf"own.rules:2: .*{re.escape(complaint)}", errors)
