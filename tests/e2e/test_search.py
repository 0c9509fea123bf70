"""--where, --print, the values of expressions, and what a GDB user types by habit."""

import re

import pytest

from support.build import build
from support.cores import crash, running
from support.debugger import debugger
from support.run import coro, coro_json, coroutines, frames

CALLS = 12


@pytest.fixture(scope="module", params=["gcc", "clang"])
def core(request):
    return crash(build("values/desk.cc", request.param, "-O0"), CALLS)


@pytest.fixture(scope="module")
def gcc_core():
    return crash(build("values/desk.cc", "gcc", "-O0"), CALLS)


def printed(core, where, expression):
    found = coroutines("-c", core, "--where", where, "--print", expression)
    return sorted(each["variables"][0]["data"] for each in found)


def call_five(core):
    (found,) = coroutines("-c", core, "--where", "request.id == 4705")
    return found["address"]


def test_expressions_choose_frames(core):
    cases = {
        "request.id == 4711": lambda n: n == 11,
        'request.id > 4701 && user->name ~ "ann"': lambda n: n > 1 and n % 3 < 2,
        "user.name == 'ann' || request.id - 4700 == 2": lambda n: n % 3 == 0 or n == 2,
        "!user": lambda n: n % 3 == 2,
        "user != nullptr && user->years == 7": lambda n: n % 3 < 2,
        "!(request.id % 4 == 1)": lambda n: n % 4 != 1,
        "request.level == high": lambda n: n % 2,
        'request.level != urgency::high && request.level == "low"': lambda n: n % 2 == 0,
        "request.load == 0.1 && floor == 3 && this->floor >= 3": lambda n: True,
        "request.token == 0xfffffffffffffffc": lambda n: n == 3,
        "request.retry == 2": lambda n: n == 5,
        "request.retry == nullopt": lambda n: n != 5,
        "request.lines[2] > 3": lambda n: n % 4 == 3 and n > 3,
        "request.lines.size() == 2 && (*user).name[0] == 'a'": lambda n: n == 6,
        'request.headers["host"] == "host7"': lambda n: n == 7,
        'request ~ "host10"': lambda n: n == 10,
        'buffer ~ "\\0end" && n & 8': lambda n: n >= 8,
    }
    for text, is_wanted in cases.items():
        assert printed(core, text, "n") == [n for n in range(CALLS) if is_wanted(n)], text


def test_captures_and_fibers_can_be_searched(core):
    assert printed(core, 'guest == "bob"', "guest") == ["bob"]
    assert printed(core, "ticket >= 2 && place != 2", "ticket * 10") == [20]


def test_chains_that_hold_a_match(core):
    for text in ("request.id == 4705", "key == 50"):
        answer = coro_json("bt", "--all", "-c", core, "--where", text)
        (chain,) = answer["backtraces"]
        assert [frame["function"] for frame in chain["frames"]] == ["look_up", "desk::answer"]
        assert call_five(core) in coro("bt", "--all", "-c", core, "--where", text).stdout
        assert answer["where"]["matched"] == 1
    (thread,) = coro_json("bt", "--all", "-c", core, "--where", "opened == 99")["backtraces"]
    assert "main" in [frame["function"] for frame in thread["frames"]]

    tree = coro("tree", "-c", core, "--where", "key < 30").stdout.splitlines()
    assert len(tree) == 2 and "3 x desk::answer" in tree[0] and "3 x look_up" in tree[1]
    stats = coro_json("stats", "-c", core, "--where", "key < 30")
    assert [(each["function"], each["count"]) for each in stats["functions"]] == [("look_up", 3)]
    assert "No coroutine matches, of" in coro("tree", "-c", core, "--where", "key < 0").stdout


@pytest.mark.parametrize(
    ("text", "fault", "words"),
    [
        ("reqest.id == 1", "reqest", "no frame has a variable 'reqest'; did you mean 'request'?"),
        ("n == -1 && request.lvel == 1", "lvel", "has no member 'lvel'; did you mean 'level'?"),
        ("request.level == hihg", "hihg", "did you mean 'high'?"),
        ("request.id = 4711", "=", "use == to compare"),
        ('request.id == "4711"', "==", "int cannot be compared with a string"),
        ("user->name == 'ann", "'ann", "no closing quote"),
        ("request.headers.count(1)", "count(", "never run"),
        ("n == 12x", "12x", "not a number"),
    ],
)
def test_a_mistake_is_pointed_at(gcc_core, text, fault, words):
    done = coro("list", "-c", gcc_core, "--where", text, status=2)
    message, excerpt, pointer = done.stderr.splitlines()
    assert words in message and done.stdout == ""
    assert excerpt[pointer.index("^") : len(pointer)] == fault


def test_frames_that_cannot_be_judged_are_counted():
    core = crash(build("values/desk.cc", "clang", "-O2"), CALLS)
    done = coro("list", "-c", core, "--where", "spent == 3")  # not used after the await
    assert f"{CALLS} frames could not be judged" in done.stderr and "optimised out" in done.stderr
    assert printed(core, "spent == 3 || request.id == 4704", "request.id") == [4704]


def test_data_for_scripts(core):
    shown = coro_json("show", call_five(core), "-c", core)
    data = {each["name"]: each["data"] for each in shown["variables"]}
    assert data["request"] == {
        "id": 4705,
        "level": "high",
        "load": 0.1,
        "token": str(2**64 - 6),
        "retry": 2,
        "lines": [5],
        "headers": [["host", "host5"]],
    }
    assert data["buffer"] == "GET" + "\0" * 2000 + "end" and data["user"] is None
    assert printed(core, "n == 3", "user") == [{"name": "ann", "years": 7}]
    (cut,) = coro_json("show", call_five(core), "request", "--depth", 1, "-c", core)["variables"]
    assert cut["data_cut"] and cut["data"]["lines"] is None and "lines = {...}" in cut["value"]


def test_long_values_break_into_lines(gcc_core):
    arguments = ["show", call_five(gcc_core), "request", "buffer", "essay", "n + 1", "-c", gcc_core]
    lines = coro(*arguments, env={"COLUMNS": "60"}).stdout.splitlines()
    assert lines[:3] == ["request = {", "  id = 4705,", "  level = high,"]
    assert 'buffer = "GET" <2000 NULs> "end"' in lines and lines[-1] == "n + 1 = 6"
    assert max(map(len, lines)) <= 60 and "".join(lines).count("x") == 300


def test_a_gdb_users_habits(gcc_core):
    core, whole = gcc_core, frames("-c", gcc_core)
    assert frames(core) == frames(core.program, core) == frames(core, core.program) == whole
    assert frames("2", "-c", core) == frames(core, "2") == whole[:2]
    assert "opened = 99" in coro("bt", "full", core).stdout
    assert len(coroutines(core)) == len(coroutines("-c", core))
    assert "coro bt " + str(core) in coro(core, status=2).stderr
    assert "-p 10" in coro("bt", "10", status=2).stderr
    assert "no file ./core.1" in coro("bt", "./core.1", status=2).stderr


def test_a_number_alone_is_a_process():
    with running(build("values/desk.cc", "gcc", "-O0"), CALLS, "wait") as process:
        by_habit = coro("bt", process.pid, status=None)
        # A short number could be a count of frames.
        assert "main" in by_habit.stdout if process.pid > 999 else "-p" in by_habit.stderr
        found = coroutines("-p", process.pid, "--where", "n == 4", "--print", "user->name")
        assert [each["variables"][0]["data"] for each in found] == ["joanna"]


def test_search_at_gdbs_prompt(gcc_core):
    with debugger(gcc_core.program, gcc_core.path) as gdb:
        said = gdb("""coro apply --where 'request.id > 4709 || ticket == 3' -q -c print n""")
        assert re.findall(r"^\$\d+ = (.*)", said, re.MULTILINE) == ["10", "11"]
        assert said.count('No symbol "n"') == 1
        assert (
            gdb(f"coro show {call_five(gcc_core)} 'request.lines[0]'") == "request.lines[0] = 5\n"
        )
        assert gdb("coro list --where 'n = 5'").endswith("compare\n  n = 5\n    ^\n")
        assert len(gdb.json("coro bt 2")["backtraces"][0]["frames"]) == 2
