"""bt, list, show and types as a user meets them: options, names, colour, errors."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import build, line_of
from support.cores import TIMEOUT, crash, running
from support.paths import CORO, PLAIN_CORO
from support.run import coro, coro_json, coroutines, frames

SOURCE = "commands/rooms.c"
GUESTS = 2000


@pytest.fixture(scope="module")
def core():
    core = crash(build(SOURCE, corolib=True))
    _, core.guest, core.booked, core.gone, core.size = core.output.split()
    return core


def test_identical_chains_are_merged_most_common_first(core):
    thread, *chains = coro_json("bt", "--all", "-c", core)["backtraces"]
    assert thread["thread"]["signal"] == "SIGABRT"
    assert [
        (chain["count"], [(frame["label"], frame["line"]) for frame in chain["frames"]])
        for chain in chains
    ] == [
        (count, [(f"await_{mark}", line_of(SOURCE, mark)) for mark in (inner, "rest")])
        for count, inner in ((GUESTS * 3 // 4, "lift"), (GUESTS // 4, "morning"))
    ]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ([], 2 * GUESTS + 2),
        (["--function", "res"], GUESTS),
        (["--function", "s*y", "--state", "suspended"], GUESTS),
        (["--state", "unstarted,finished"], 2),
        (["--label", "await_morning"], GUESTS // 4),
        (["--label", "await"], 0),
        (["--file", f"rooms.c:{line_of(SOURCE, 'lift')}"], GUESTS * 3 // 4),
        (["--file", "*.cc"], 0),
    ],
)
def test_filters(core, options, count):
    assert len(coroutines("-c", core, *options)) == count
    assert len(re.findall("^0x", coro("list", "-c", core, *options).stdout, re.M)) == count


def test_list_and_show_agree(core):
    listed = {entry["address"]: entry for entry in coroutines("-c", core)}
    states = {core.guest: "suspended", core.booked: "unstarted", core.gone: "finished"}
    for address, state in states.items():
        assert (listed[address]["state"], listed[address]["size"]) == (state, int(core.size))
        assert Path(listed[address]["file"]).is_absolute()
        shown = coro_json("show", address, "-c", core)["coroutine"]
        assert listed[address].items() <= shown.items()


def test_a_tail_of_digits_names_a_coroutine(core):
    for name in (core.guest[-7:], core.guest[2:].upper()):
        assert frames(name, "-c", core)[0]["address"] == core.guest
    assert "give more digits" in coro("show", core.guest[-1], "-c", core, status=2).stderr
    inside = hex(int(core.guest, 16) + 20)
    assert (
        f"inside the coroutine at {core.guest}" in coro("bt", inside, "-c", core, status=2).stderr
    )


def test_raw_bytes_lie_where_types_says(core):
    (stay,) = coro_json("types", "-e", core.program, "--function", "stay")["types"]
    assert stay["size"] == int(core.size)
    lines = {point["label"]: point["line"] for point in stay["suspend_points"]}
    assert lines["await_rest"] == line_of(SOURCE, "rest")
    (room,) = [member for member in stay["members"] if member["name"] == "room"]
    raw = bytes.fromhex(coro_json("show", core.guest, "--raw", "-c", core)["raw"]["bytes"])
    assert raw[room["offset"] :][: room["size"]] == (7).to_bytes(4, "little")
    text = coro("show", core.guest, "--raw", "-c", core).stdout
    assert re.search(rf"^ +{room['offset']}  07 00 00 00 +room$", text, re.M)


def test_text_from_the_target_stays_text(core):
    for json in ([], ["--json"]):
        output = coro("bt", "--all", "--full", "-c", core, *json).stdout
        assert "owned" in output and "hotel" in output and "café" in output
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", output)


def on_terminal(*arguments, **environment):
    reader, writer = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **environment}
    with subprocess.Popen([CORO, *map(str, arguments)], stdout=writer, env=environment):
        os.close(writer)
        return os.fdopen(reader, "rb").readline()


def test_colour_is_only_for_a_terminal_that_wants_it(core):
    assert b"\033[" in on_terminal("show", core.guest, "-c", core)
    for environment in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert on_terminal("show", core.guest, "-c", core, **environment).startswith(b"stay [")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give a verb"),
        ("backtrace", "not a verb"),
        ("-c CORE bt", "the verb comes first"),
        ("bt", "needs a target"),
        ("list -e CORE", "needs a target"),
        ("bt -c", "needs its FILE"),
        ("bt --colour -c CORE", "no option --colour"),
        ("bt -c CORE -p 1", "give one of them"),
        ("bt -p me", "takes a number"),
        ("bt -c CORE --thread 1", "no thread has the id 1"),
        ("bt -c CORE --all 8a0", "only one of"),
        ("bt -c CORE --registers pc=1", "needs both pc and sp"),
        ("bt -c CORE --registers ip=1,sp=2", "does not understand 'ip'"),
        ("list -c CORE extra", "does not expect 'extra'"),
        ("list -c CORE --state asleep", "'asleep' is no state"),
        ("show -c CORE", "needs ADDRESS"),
        ("show -c CORE stay", "not a coroutine's address"),
        ("show -c CORE 0x123456789", "no live coroutine"),
    ],
)
def test_wrong_usage_gets_one_line(core, words, cause):
    done = coro(*(core if word == "CORE" else word for word in words.split()), status=2)
    assert done.stdout == ""
    assert re.fullmatch(rf"coro: .*{cause}.*\n", done.stderr)


def test_a_full_disk_is_an_error_and_a_closed_pipe_is_quiet(core):
    command = [CORO, "list", "-c", core.path]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "No space left" in done.stderr
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)


def test_a_slow_reader_does_not_keep_the_target_paused(core):
    with running(core.program, "live") as target:
        command = [CORO, "list", "-p", str(target.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as listing:
            listing.stdout.read(1)
            target.stdin.close()
            assert target.wait(TIMEOUT) == 1
            assert listing.poll() is None
            assert listing.stdout.read().count(b"\n") == 2 * GUESTS + 3


def test_reading_without_a_pause_marks_everything(core):
    with running(core.program, "live") as target:
        paused = coro_json("list", "-p", target.pid)
        torn = coro_json("list", "-p", target.pid, "--no-stop")
    assert paused["warnings"] == [] and "torn" in torn["warnings"][0]
    assert {tuple(entry["inferred"]) for entry in paused["coroutines"]} == {()}
    assert ["state" in entry["inferred"] for entry in torn["coroutines"]] == [True] * (
        2 * GUESTS + 2
    )


@pytest.mark.parametrize("linker", ["lld", "gold"])
def test_a_function_that_was_folded_with_another_is_marked(linker):
    flags = ["-ffunction-sections", f"-fuse-ld={linker}"]
    apart = crash(build("commands/twins.c", "clang", flags=flags))
    assert [(f["function"], f["inferred"]) for f in frames("-c", apart)] == [
        ("read_stock", []),
        ("main", []),
    ]
    folded = crash(build("commands/twins.c", "clang", flags=[*flags, "-Wl,--icf=all"]))
    assert [f["inferred"] for f in frames("-c", folded)] == [["function", "file", "line"], []]
    assert coro("bt", "-c", folded).stdout.count("(function inferred)") == 1


def test_a_limit_on_files_or_memory_is_named_and_the_core_is_not_blamed(core, tmp_path):
    packed = tmp_path / "core.zst"
    subprocess.run(["zstd", "-q", core.path, "-o", packed], check=True)

    def under(limit, path):
        script = f'ulimit {limit}; exec "$0" bt --all -c "$1"'
        return coro("-c", script, PLAIN_CORO, path, program="sh", status=None)

    done = under("-f 10", packed)
    assert done.returncode == 2 and "ulimit -f" in done.stderr and "damaged" not in done.stderr
    for kibibytes in range(16_000, 80_000, 8_000):
        done = under(f"-v {kibibytes}", core.path)
        assert (done.returncode, done.stderr) == (0, "") or "ulimit -v" in done.stderr
    assert done.returncode == 0
