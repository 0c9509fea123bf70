"""What the inspector makes of corolib's frames, tasks and waits."""

import json
import re
import shutil
from datetime import datetime

import pytest

from support.build import BASIC_BUILDS, build, check_run, line_of
from support.cores import crash, running
from support.paths import BUILD, FIXTURES, ROOT
from support.run import coro, coro_json, coroutines, frames, variables

LIFETIMES, WAITS = "corolib/lifetimes.c", "corolib/waits.c"


def printed(core):
    return dict(line.split() for line in core.output.splitlines())


def lifetimes(compiler, level, flags=()):
    shared = [*flags, "-shared", "-fPIC"]
    library = build("corolib/lifetimes_library.c", compiler, level, shared, True, "libinner.so")
    return build(LIFETIMES, compiler, level, [*flags, library], corolib=True)


@pytest.mark.parametrize(
    ("compiler", "level", "flags"),
    [
        *((compiler, level, []) for compiler, level in BASIC_BUILDS[1:3]),
        ("gcc", "-O2", ["-s"]),
        *(
            pytest.param(compiler, level, flags, marks=pytest.mark.matrix)
            for compiler, level, flags in [
                ("gcc", "-O0", ["-s"]),
                ("clang", "-O2", ["-s", "-fuse-ld=lld"]),
                ("clang", "-O2", []),
                ("gcc", "-O3", ["-flto"]),
            ]
        ),
    ],
)
def test_only_live_frames_are_found(compiler, level, flags):
    core = crash(lifetimes(compiler, level, flags))
    at = printed(core)
    found = {each["address"]: each for each in coroutines("-c", core)}
    assert sorted(found) == sorted(at.values())
    # Optimised and stripped, nothing tells which of its two generators drain() had resumed.
    generator = None if "-s" in flags and level != "-O0" else at["running-generator"]
    states = {name: found[address]["state"] for name, address in at.items()}
    assert {name: state for name, state in states.items() if state != "suspended"} == {
        "finished": "finished",
        "failed": "finished",
        "unstarted": "unstarted",
        "drainer": "running",
    } | ({"running-generator": "running"} if generator else {})
    child = found[at["stack-child"]]
    assert (child["function"], child["label"], child["awaited_by"]) == (
        "inner",
        "await_turn",
        [at["stack"]],
    )
    assert child["line"] == line_of("corolib/lifetimes_library.c", "pause")

    shown = [frame for frame in frames("-c", core) if frame["kind"] == "coroutine"]
    assert [frame["address"] for frame in shown] == [generator, at["drainer"], at["top"]]
    if "-s" not in flags:
        assert [frame["line"] for frame in shown[:2]] == [
            line_of(LIFETIMES, mark) for mark in ("abort", "drain")
        ]


def test_show_gives_only_what_is_alive():
    core = crash(lifetimes("gcc", "-O2"))
    at = printed(core)
    for name, expected in {
        "unstarted": {"depth": "9"},
        "static": {"depth": "0"},
        "static-child": {"depth": "0", "local": "77"},
        "finished": {"result": "6"},
        "failed": {},
        "idle-generator": {"value": "1", "count": "1"},
        "running-generator": {"count": "2"},
    }.items():
        assert variables(at[name], "-c", core) == expected, name


def test_broken_links_are_explained():
    core = crash(lifetimes("gcc", "-O2"))
    for name, reason in [("orphan", "destroyed frame"), ("smashed", "wild pointer")]:
        shown = coro_json("show", printed(core)[name], "-c", core)["coroutine"]
        assert shown["awaited_by"] == [] and reason in shown["broken_link"]


@pytest.mark.parametrize("flags", [[], ["-fuse-ld=lld"]])
def test_types_need_only_the_program(flags):
    (each,) = coro_json(
        "types", "-e", build(ROOT / "corolib/examples/loop.c", flags=flags, corolib=True)
    )["types"]
    assert (each["function"], each["size"]) == ("sum_ticks", 32)
    assert [(member["name"], member["offset"]) for member in each["members"]] == [
        ("header", 0),
        ("result", 16),
        ("count", 20),
        ("i", 24),
        ("sum", 28),
    ]
    labels = [point["label"] for point in each["suspend_points"]]
    assert labels == ["start", "await_tick", "finished", "failed"]


def test_a_later_format_is_named_and_not_misread(tmp_path):
    program = tmp_path / "loop"
    shutil.copy(BUILD / "examples/loop", program)
    program.write_bytes(program.read_bytes().replace(b"coro\2\0", b"coro\3\0"))
    answer = coro_json("types", "-e", program)
    assert answer["types"] == [] and "format 3" in answer["warnings"][0]


@pytest.fixture(scope="module", params=["gcc", "clang"])
def waits(request):
    flags = [BUILD / "lib/libcorolib-uv.a", "-luv"]
    return crash(build(WAITS, request.param, flags=flags, corolib=True))


def wait_of(core, name):
    return coro_json("show", printed(core)[name], "-c", core)["coroutine"]["waits_for"]


def test_each_wait_is_described(waits):
    at = printed(waits)
    address = "0x[0-9a-f]+"
    for name, pattern in {
        "mutex": f'mutex "ledger" {at["ledger"]}, held by task "holder"',
        "abandoned": f"mutex {address} <abandoned>, held by a task that has ended",
        "semaphore": f"a permit of semaphore {address} <exhausted>",
        "send": f"room in channel {address} <full>, which holds 2 of 2",
        "receive": f"an item from channel {address} <empty>",
        "waker": f"waker {address} <silent>",
        "woken": "its turn to run",
        "read": f"data to read on descriptor {at['descriptor']}",
        "join": 'the end of task ".*join\'s child"',
        "first": "the end of one of 1 task in its scope",
        "scope": "the end of 1 task in its scope",
    }.items():
        assert re.fullmatch(pattern, wait_of(waits, name)["description"]), name
    assert wait_of(waits, "mutex")["coroutines"] == [at["holder"]]
    for name in ("sleep", "timeout"):
        due = re.search(r"(?:due|times out) at (.*) UTC", wait_of(waits, name)["description"])[1]
        seconds = datetime.fromisoformat(due + "+00:00").timestamp() - 3600
        assert int(at["before"]) <= seconds <= int(at["after"]) + 2


def test_a_task_has_its_name_spawn_site_and_parent(waits):
    at = printed(waits)
    parent = coro_json("show", at["join"], "-c", waits)["coroutine"]
    child = coro_json("show", parent["waits_for"]["coroutines"][0], "-c", waits)["coroutine"][
        "task"
    ]
    assert parent["line"] == line_of(WAITS, "wait")
    source = str(FIXTURES / WAITS)
    assert (parent["task"]["file"], parent["task"]["line"]) == (source, line_of(WAITS, "spawn"))
    assert (child["line"], child["parent"]) == (line_of(WAITS, "start"), at["join"])
    for verb in (["bt", "--all"], ["list"], ["show", at["join"]]):
        text = coro(*verb, "-c", waits).stdout
        assert "'s child" in text and "\033" not in text


def test_the_deadlock_example_hangs_on_two_mutexes():
    with running(BUILD / "examples/deadlock") as process:
        first, second = (
            coro_json("show", each["address"], "-p", process.pid)["coroutine"]
            for each in coroutines("-p", process.pid)
        )
        assert process.poll() is None
    assert {first["task"]["name"], second["task"]["name"]} == {"deposit", "withdrawal"}
    assert first["waits_for"]["coroutines"] == [second["address"]]
    assert second["waits_for"]["coroutines"] == [first["address"]]


@pytest.mark.parametrize(
    ("example", "last_line"),
    [("two-awaits", "30"), ("loop", "6"), ("tail-await", "200"), ("fibonacci", "5")],
)
def test_teaching_examples_run(example, last_line):
    assert check_run([BUILD / "examples" / example]).split()[-1] == last_line


STEP_THROUGH = """
python
import json
gdb.execute("break coro_unlock_if_held")
gdb.execute("run")
while gdb.newest_frame().name() != "coro_run_ready":
    if gdb.solib_name(gdb.newest_frame().pc()):
        gdb.execute("finish", to_string=True)
    answers = (gdb.execute(f"coro {verb} --json", to_string=True) for verb in ("doctor", "list"))
    print("STEP", json.dumps([json.loads(answer) for answer in answers]))
    gdb.execute("stepi", to_string=True)
end
"""


@pytest.mark.matrix
def test_no_instruction_of_a_handover_looks_like_a_fault(tmp_path):
    (tmp_path / "script").write_text(STEP_THROUGH)
    program = build("corolib/handover.c", corolib=True)
    output = coro("gdb", "-nx", "-batch", "-x", tmp_path / "script", program).stdout
    steps = [json.loads(line[5:]) for line in output.splitlines() if line.startswith("STEP ")]
    assert len(steps) > 100
    for diagnosis, listing in steps:
        assert diagnosis["findings"] == []
        assert [each["function"] for each in listing["coroutines"]].count("top") == 2
