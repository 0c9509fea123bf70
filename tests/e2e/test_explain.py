"""`explain` and `--verbose`: what a user attaches to a bug report."""

import shutil

import pytest

from support.build import build, check_run, line_of
from support.cores import crash
from support.run import coro, coro_json, coroutines

SOURCE = "commands/rooms.c"


@pytest.fixture(scope="module")
def core():
    core = crash(build(SOURCE, corolib=True))
    _, core.guest, core.booked, core.gone, core.size = core.output.split()
    return core


def reasons(address, core, about):
    answer = coro_json("explain", address, "-c", core)
    return [reason for reason in answer["reasons"] if reason["about"] == about]


def test_a_frame_has_a_reason_for_its_state_line_and_link(core):
    child = coroutines("-c", core, "--label", "await_lift")[0]
    assert {r["evidence"] for r in reasons(child["address"], core, "state")} == {
        "record",
        "agreement",
    }
    (line,) = reasons(child["address"], core, "line")
    assert line["text"].startswith(f"line {line_of(SOURCE, 'lift')}: ")
    (link,) = reasons(child["address"], core, "awaited_by")
    assert link["text"].startswith(child["awaited_by"][0]) and link["evidence"] == "agreement"


def test_an_address_that_is_not_listed_gets_a_reason_too(core):
    inside = hex(int(core.booked, 16) + 8)
    for address, words in (
        (inside, f"8 bytes inside the coroutine at {core.booked}"),
        ("0x123456789", "no memory is mapped"),
    ):
        assert coro_json("explain", address, "-c", core)["coroutine"] is None
        text = coro("explain", address, "-c", core).stdout
        assert text.startswith(f"No live coroutine is at {address}") and words in text


def test_verbose_names_the_files_that_were_tried(tmp_path):
    program = shutil.copy(build(SOURCE, corolib=True), tmp_path)
    (tmp_path / "symbols").mkdir()
    debug = tmp_path / "symbols/rooms.debug"
    check_run(["objcopy", "--only-keep-debug", program, debug])
    check_run(["strip", program])
    arguments = ["bt", "-c", crash(program), "--debug-dir", debug.parent]
    quiet, verbose = coro(*arguments), coro(*arguments, "--verbose")
    assert (quiet.stdout, quiet.stderr) == (verbose.stdout, "")
    assert f"{program}: used\n" in verbose.stderr
    assert f"{program}.debug: no such ELF file\n" in verbose.stderr
    assert f"debug info of {program}: using {debug}\n" in verbose.stderr
