"""An error keeps the place where it was raised, for the program and the inspector."""

import pytest

from support.build import build, check_run, line_of
from support.cores import crash
from support.run import coro, coro_json, coroutines

SOURCE = "corolib/failures.c"
IO = "-5 (Input/output error)"
# By the way that it travels: the error, the function, the mark of its line, and the task.
ORIGINS = {
    "fail": (IO, "fetch", "fail", "loader"),
    "check": (IO, "fetch", "check", "loader"),
    "wait": ("-32 (Broken pipe)", "fetch", "wait", "loader"),
    "timeout": ("-110 (Connection timed out)", "boss", "timeout", "boss"),
}
ORIGINS |= dict.fromkeys(["join", "late-join", "unjoined", "all", "first"], ORIGINS["fail"])


def expected(way):
    error, function, mark, task = ORIGINS[way]
    place = f"failures.c:{line_of(SOURCE, mark)}"
    return f'error {error}, raised in {function} at {place} by task "{task}"'


@pytest.mark.parametrize("way", ORIGINS)
def test_main_and_bt_learn_where_it_was_raised(way):
    program = build(SOURCE, "clang" if way == "check" else "gcc", corolib=True)
    core = crash(program, way)
    said = core.output.strip()
    assert said.replace(said.split(" at ")[1].rpartition("/")[0] + "/", "") == expected(way)
    assert f"from the scheduler: {expected(way)}" in coro("bt", "-c", core).stdout


def test_a_stripped_program_tells_too(tmp_path):
    core = crash(build(SOURCE, corolib=True), "fail")
    check_run(["strip", "-o", tmp_path / "stripped", core.program])
    assert expected("fail") in coro("bt", "-c", core, "-e", tmp_path / "stripped").stdout


def test_tasks_of_a_failing_scope_say_why():
    core = crash(build(SOURCE, corolib=True), "fail", "early")
    tasks = {each["task"]["name"]: each["task"].get("failure") for each in coroutines("-c", core)}
    assert tasks == {"boss": expected("fail"), "bystander": expected("fail")}
    assert expected("fail") in coro("bt", "-c", core).stdout


def test_records_of_version_one_are_still_read():
    core = crash(build("corolib/version_one.c", level="-O0"))
    (found,) = coroutines("-c", core)
    assert (found["function"], found["label"], found["line"]) == ("idler", "await_bell", 12)
    assert (found["task"]["name"], found["task"]["line"]) == ("old-timer", 30)
    shown = coro_json("show", found["address"], "-c", core)["coroutine"]
    assert 'event "bell"' in shown["waits_for"]["description"] and "failure" not in shown["task"]
