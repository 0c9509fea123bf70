"""doctor finds each kind of bug, and nothing in the same program once it is mended."""

import re
import subprocess
from pathlib import Path

import pytest

from support.build import build, cached, check_run, line_of
from support.cores import TIMEOUT, crash, running
from support.elf import sections, segments, set_segment
from support.paths import BUILD
from support.run import coro, coro_json, coroutines

CXX, COROLIB = "diagnosis/bugs.cpp", "diagnosis/bugs.c"

BUILDS = [("gcc", "-O2"), ("clang", "-O2")] + [
    pytest.param(*build, marks=pytest.mark.matrix)
    for build in [("gcc", "-O0"), ("clang", "-O0"), ("gcc-15", "-O2"), ("clang-22", "-O2")]
]

# The scenario, the finding's kind, the functions of its coroutines, and words of its message.
BUGS = [
    (CXX, "overwritten_waiter", "lost", ["fetch", "request"] * 3, "3 chains"),
    (CXX, "own_event", "lost", ["subscriber"], "1 chain "),
    (CXX, "dropped_list", "lost", ["queued"] * 3, "3 chains"),
    (CXX, "returned_stack", "dangling", ["bill"], "`order` .* function that has returned"),
    (CXX, "ended_thread", "dangling", ["bill"], "`order` .* thread that has ended"),
    (CXX, "freed_heap", "dangling", ["bill"], "`order` .* freed"),
    (CXX, "freed_this", "dangling", ["Order::ship"], "`this` .* freed"),
    (CXX, "freed_pointer", "dangling", ["refund"], "`order` .* freed"),
    (CXX, "freed_view", "dangling", ["greet"], "view argument `name` .* freed"),
    (CXX, "unstarted", "dangling", ["audit"], "`order` .* returned"),
    (CXX, "dead_closure", "dangling", ["dead_closure"], "closure .* returned"),
    (CXX, "dead_capture", "dangling", ["start_capturing"], "`order` .* freed"),
    (CXX, "destroyed_parent", "dangling", ["orphan"], "destroyed frame"),
    (CXX, "lock_order", "deadlock", ["transfer"] * 2, "wait for each other"),
    (CXX, "guard_across_await", "deadlock", ["update"], "same thread holds"),
    (CXX, "joined_reader", "deadlock", ["reader"], "wait for each other"),
    (CXX, "ended_holder", "deadlock", ["latecomer"], "holder has ended"),
    (CXX, "await_cycle", "deadlock", ["depend_on"] * 2, "wait for each other"),
    (CXX, "sleeping", "blocking", ["poller"], "sleeps in .*sleep"),
    (CXX, "held_mutex", "blocking", ["latecomer"], "<accounts>, held by thread {holder}"),
    (CXX, "future", "blocking", ["impatient"], "waits in"),
    (COROLIB, "dropped_frame", "lost", ["step", "job"] * 3, "3 chains"),
    (COROLIB, "freed_heap", "dangling", ["bill"], "`order` .* freed"),
    (COROLIB, "returned_stack", "dangling", ["bill"], "`order` .* returned"),
    (COROLIB, "lock_order", "deadlock", ["transfer", "lock_both"] * 2, '"refund".* 5 more'),
    (COROLIB, "joined_holder", "deadlock", ["manager", "helper"], '"manager"'),
    (COROLIB, "first_of", "deadlock", ["manager", "helper"], '"manager"'),
    (COROLIB, "abandoned_mutex", "deadlock", ["helper"], "holder has ended"),
    (COROLIB, "forgotten_waker", "lost", ["ask"] * 2, "2 chains"),
    (COROLIB, "sleeping", "blocking", ["refresh"], "sleeps in sleep"),
    (COROLIB, "held_mutex", "blocking", ["refresh"], "<cache_lock>, held by thread {holder}"),
]


def scenario_core(source, scenario, mode, compiler="gcc", level="-O2", **options):
    program = build(source, compiler, level, corolib=source == COROLIB)
    return crash(program, scenario, mode, **options)


def holder(core):
    return core.output.removeprefix("holder ").strip()


def findings(*target):
    return coro_json("doctor", *target, status=1)["findings"]


def assert_clean(*target):
    """Returns the checks by kind."""
    answer = coro_json("doctor", *target)
    assert answer["findings"] == []
    return {check["kind"]: check for check in answer["checks"]}


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug[0].split('.')[1]}-{bug[1]}")
def test_bug_is_found_and_its_twin_is_clean(bug, compiler, level):
    source, scenario, kind, functions, words = bug
    core = scenario_core(source, scenario, "buggy", compiler, level)
    (finding,) = findings("-c", core)
    assert finding["kind"] == kind
    assert re.search(words.format(holder=holder(core)), finding["message"])
    names = {found["address"]: found["function"] for found in coroutines("-c", core)}
    culprits = sorted(names[address] for address in finding["coroutines"])
    assert len(culprits) == len(functions)
    assert all(map(str.startswith, culprits, sorted(functions))), culprits
    if scenario != "unstarted":
        cited = [step for step in finding["evidence"] if step["line"] == line_of(source, scenario)]
        assert f"@{scenario}" in cited[0]["source"]

    assert_clean("-c", scenario_core(source, scenario, "fixed", compiler, level))


@pytest.mark.parametrize(("compiler", "level"), BUILDS)
@pytest.mark.parametrize(
    "scenario", ["containers", "interior_pointers", "references", "live_temporary", "idle_workers"]
)
def test_sound_programs_that_look_suspicious(scenario, compiler, level):
    core = scenario_core("diagnosis/healthy.cpp", scenario, "fixed", compiler, level)
    assert any(found["state"] == "suspended" for found in coroutines("-c", core))
    assert all(check["checked"] for check in assert_clean("-c", core).values())


def test_epoll_data_is_read_from_a_process_and_doubted_in_a_core():
    program = build("diagnosis/epoll.cpp")
    with running(program, "epoll_data", "fixed", "live") as process:
        assert assert_clean("-p", process.pid)["lost"]["caveats"] == []
    with running(program, "epoll_data", "buggy", "live") as process:
        (finding,) = findings("-p", process.pid)
        assert (finding["kind"], finding["count"]) == ("lost", 1)
    (caveat,) = assert_clean("-c", crash(program, "epoll_data", "fixed"))["lost"]["caveats"]
    assert "epoll" in caveat


def test_text_shows_the_cycle_and_who_suspended_with_the_lock():
    text = coro("doctor", "-c", scenario_core(CXX, "guard_across_await", "buggy"), status=1).stdout
    assert re.findall(r"^(\w+): ", text, re.MULTILINE) == ["deadlock"]
    assert f"bugs.cpp:{line_of(CXX, 'guard_holder')}: suspended while its `guard` holds" in text
    assert "| std::unique_lock guard(accounts);" in text


def test_clean_text_says_what_was_and_was_not_checked():
    text = coro("doctor", "-c", scenario_core(COROLIB, "lock_order", "fixed")).stdout
    assert text.startswith("No findings among 14 coroutines and 1 thread.")
    assert "stale pointer" in text


def test_the_example_server_under_load():
    with running(BUILD / "examples/kv-server", 0) as server:
        port = server.output.rsplit(":", 1)[1].strip()
        load = [
            "redis-benchmark",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-l",
            "-q",
            "-c",
            "20",
            "-n",
            "999",
        ]
        with subprocess.Popen([*load, "-t", "set,get"], stdout=subprocess.PIPE) as clients:
            try:
                clients.stdout.read(1)
                for _ in range(10):
                    assert_clean("-p", server.pid)
            finally:
                clients.kill()


@pytest.mark.matrix
def test_asio_under_load():
    with running(build("diagnosis/asio_load.cpp")) as service:
        for _ in range(10):
            assert assert_clean("-p", service.pid)["lost"]["caveats"] == []
    with running(build("diagnosis/asio_load.cpp"), "buggy") as service:
        # At most instants the event loop's frames lie over the dead one, and at some a coroutine's.
        answers = (coro_json("doctor", "-p", service.pid, status=None) for _ in range(100))
        (finding,) = next(filter(None, (answer["findings"] for answer in answers)))
    assert "`name` of greet" in finding["message"]


def test_a_live_process_is_judged_like_its_core_and_left_running():
    with running(build(CXX), "lock_order", "buggy", "live") as process:
        (finding,) = findings("-p", process.pid)
        assert (finding["kind"], len(finding["coroutines"])) == ("deadlock", 2)
        assert not any(c["checked"] for c in assert_clean("-p", process.pid, "--no-stop").values())
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0


def test_a_lock_that_stays_held_survives_the_second_look():
    with running(build(CXX), "held_mutex", "buggy", "live") as process:
        (finding,) = findings("-p", process.pid)
    assert f"held by thread {process.pid}" in finding["message"]


def test_a_sleep_is_still_seen_after_an_earlier_pause():
    with running(build(CXX), "sleeping", "buggy", "live") as process:
        for _ in range(2):
            assert [finding["kind"] for finding in findings("-p", process.pid)] == ["blocking"]


@pytest.mark.parametrize("scenario", ["joined_reader", "ended_holder", "held_mutex", "own_event"])
def test_libc_needs_no_debug_info(scenario):
    def make(folder):
        libc = bytearray(original.read_bytes())
        libc[sections(libc)[".note.gnu.build-id"].stop - 1] ^= 0xFF
        (folder / "libc.so.6").write_bytes(libc)

    original = Path(check_run(["gcc", "-print-file-name=libc.so.6"]).strip())
    folder = cached("unknown-libc", [original], make)
    core = scenario_core(CXX, scenario, "buggy", env={"LD_LIBRARY_PATH": folder})
    (finding,) = findings("-c", core)
    (expected,) = [bug for bug in BUGS if bug[:2] == (CXX, scenario)]
    assert finding["kind"] == expected[2]
    assert re.search(expected[4].format(holder=holder(core)), finding["message"])


def test_lost_is_not_claimed_where_pointers_may_be_missing(tmp_path):
    whole = bytearray(scenario_core(CXX, "dropped_list", "buggy").path.read_bytes())
    stack = max(segments(whole), key=lambda s: s.address if s.address < 1 << 47 else 0)
    set_segment(whole, segments(whole).index(stack), stack._replace(offset=len(whole)))
    (tmp_path / "core").write_bytes(whole)
    assert not assert_clean("-c", tmp_path / "core")["lost"]["checked"]
