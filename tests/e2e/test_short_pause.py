"""A large process is searched while it runs, and the answer is still that of one instant."""

import itertools
import os
from pathlib import Path

import pytest

from support.build import build, line_of
from support.cores import running
from support.run import coro_json

SOURCE = "target/busy.cc"
SESSIONS = 500
LARGE, SMALL = 300, 10  # megabytes


def start(megabytes, mood, compiler="gcc"):
    return running(build(SOURCE, compiler), SESSIONS, megabytes, mood)


def check_one_instant(process, *options):
    """Gives the warnings."""
    answer = coro_json("list", "-p", process.pid, *options)
    found = {frame["address"]: frame for frame in answer["coroutines"]}
    sessions = [found[address] for address in process.output.split()[:-1]]
    lines = [frame["line"] for frame in sessions if frame["state"] == "suspended"]
    assert len(lines) >= SESSIONS - 1
    assert set(lines) <= {line_of(SOURCE, "ping"), line_of(SOURCE, "pong")}
    assert len(list(itertools.groupby(lines))) <= 2
    assert all(parent in found for frame in found.values() for parent in frame["awaited_by"])
    # Only the session whose turn it is may be between two requests.
    assert 3 * SESSIONS - 2 <= len(found) <= 3 * SESSIONS
    return " ".join(answer["warnings"])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_large_busy_process_may_have_new_frames_unless_it_is_paused_in_full(compiler):
    with start(LARGE, "busy", compiler) as process:
        for options in ([], ["--no-copy"]):
            assert "began meanwhile may be missing" in check_one_instant(process, *options)
        assert check_one_instant(process, "--full-pause") == ""
        assert coro_json("doctor", "-p", process.pid)["findings"] == []


def test_a_small_process_is_exact():
    with start(SMALL, "busy") as process:
        assert check_one_instant(process) == ""


def test_a_large_process_is_exact_if_no_thread_ran():
    with start(LARGE, "idle") as process:
        while Path(f"/proc/{process.pid}/stat").read_text().split()[2] != "S":
            os.sched_yield()
        assert check_one_instant(process) == ""


def test_record_keeps_to_its_share():
    with start(LARGE, "busy") as process:
        answer = coro_json("record", "-p", process.pid, "--duration", "300ms")
        assert 0 < answer["paused_ns"] <= answer["elapsed_ns"] / 10
