"""Live processes in every state are read rightly, and left as they were."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cores import GDB_BATCH, running
from support.paths import CORO
from support.run import coro, frames
from support.station import announced, listed, plugin, station


def status(process, key):
    return re.search(rf"^{key}:\s*(\S+)", Path(f"/proc/{process.pid}/status").read_text(), re.M)[1]


def check_runs_on(process):
    process.stdin.write("echo\n")
    process.stdin.flush()
    assert process.stdout.readline() == "echo\n"
    assert status(process, "TracerPid") == "0"


def check_answer(process):
    assert listed("-p", process.pid) == (announced(process.output), "")
    assert listed("-p", process.pid, "--no-copy") == (announced(process.output), "")
    assert "main" in [frame["function"] for frame in frames("-p", process.pid)]


def test_frames_are_found_in_every_kind_of_memory():
    with running(station(), "wait", "shared", "vast", "self", "thread", plugin()) as process:
        page_tables = int(status(process, "VmPTE"))
        check_answer(process)
        # Reading what it never touched would have given it 64 MB of page tables.
        assert int(status(process, "VmPTE")) < page_tables + 1024
        check_runs_on(process)


def test_a_thread_may_be_named_for_its_process():
    with running(station(), "wait", "thread") as process:
        thread = re.search(r"^thread (\d+)", process.output, re.MULTILINE)[1]
        text = coro("bt", "-p", thread).stdout
        assert "keep_watch" in text and "watch\\" in text and "\033" not in text


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_program_that_is_gone_from_the_disk(replaced, tmp_path):
    program = shutil.copy(station(), tmp_path)
    with running(program, "wait") as process:
        os.unlink(program)
        if replaced:
            shutil.copy(station("-O1"), program)
        check_answer(process)


@pytest.mark.matrix
def test_process_in_another_mount_namespace(tmp_path):
    script = (
        'mount -t tmpfs none "$0" && cp "$1" "$2" "$0" && exec "$0"/station wait "$0"/plugin.so'
    )
    shutil.copy(station("-O1"), tmp_path)
    with running("unshare", "-rm", "sh", "-c", script, tmp_path, station(), plugin()) as process:
        check_answer(process)


def test_a_stopped_process_stays_stopped():
    with running(station(), "wait") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        check_answer(process)
        # The kernel wakes it for a moment, to move it from the one kind of stop to the other.
        while status(process, "State") == "R":
            os.sched_yield()
        assert status(process, "State") == "T"
        process.send_signal(signal.SIGCONT)
        check_runs_on(process)


def test_a_traced_process_is_read_and_its_tracer_named():
    with running(station(), "wait") as process:
        wait = ["-ex", "python import os; os.write(1, b'ready\\n'); os.read(0, 1)"]
        with running(*GDB_BATCH, "-p", process.pid, *wait) as gdb:
            found, warnings = listed("-p", process.pid)
            assert found == announced(process.output)
            assert f"traced by process {gdb.pid} (gdb)" in warnings
            assert "main" in [frame["function"] for frame in frames("-p", process.pid)]


def test_no_stop_never_wakes_the_process():
    with running(station(), "wait") as process:
        while not Path(f"/proc/{process.pid}/syscall").read_text().startswith("0 "):
            os.sched_yield()
        switches = status(process, "voluntary_ctxt_switches")
        found, warnings = listed("-p", process.pid, "--no-stop")
        assert found == announced(process.output) and "torn" in warnings
        assert "main" in [f["function"] for f in frames("-p", process.pid, "--no-stop")]
        assert status(process, "voluntary_ctxt_switches") == switches


def test_a_refusal_names_its_cause():
    as_root = os.geteuid() == 0
    # Root's process has capabilities that a coro with fewer may not inspect.
    command = [*(["setpriv", "--bounding-set=-sys_ptrace"] if as_root else []), CORO]
    with running(station(), "wait", "private") as process:
        done = coro(*command[1:], "bt", "-p", process.pid, program=command[0], status=2)
        assert re.search("capabilities|not dumpable", done.stderr)
        assert "CAP_SYS_PTRACE" in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_process_that_has_ended():
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert "has exited" in coro("bt", "-p", process.pid, status=2).stderr
        process.wait()
        assert "no process" in coro("bt", "-p", process.pid, status=2).stderr
