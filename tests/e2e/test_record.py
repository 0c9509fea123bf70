"""record samples a live process into folded stacks, and leaves it running."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import line_of
from support.cores import TIMEOUT, running
from support.diagnosis import CLIENTS, SHOP, advance, shop, shop_core
from support.paths import CORO
from support.run import coro, coro_json

PAYING = (
    f"serve [await_payment] (shop.c:{line_of(SHOP, 'serve')});"
    f"pay [await_till] (shop.c:{line_of(SHOP, 'pay')})"
)


def folded(text):
    return {stack: int(count) for stack, count in (x.rsplit(" ", 1) for x in text.splitlines())}


def test_stacks_go_to_standard_output_and_pauses_to_standard_error():
    with running(shop(), CLIENTS) as process:
        done = coro("record", "-p", process.pid, "--duration", "200ms", "--rate", 50)
        advance(process)
    samples = int(done.stderr.split()[1])
    stacks = folded(done.stdout)
    assert stacks.pop(PAYING) == CLIENTS * samples
    assert list(stacks.values()) == [samples] * 3
    assert "paused for" in done.stderr


def test_json_reports_the_pauses():
    with running(shop(), CLIENTS) as process:
        answer = coro_json("record", "-p", process.pid, "-d", 0.1)
    assert 0 < answer["longest_pause_ns"] <= answer["paused_ns"] <= answer["elapsed_ns"]
    assert answer["ended_by"] == "duration"
    first = answer["stacks"][0]
    assert first["count"] == CLIENTS * answer["samples"]
    assert [frame["function"] for frame in first["frames"]] == ["pay", "serve"]


def await_samples(process, recorder):
    """Returns once an idle process has been woken often enough for a whole sample."""

    def switches():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    enough = switches() + 6
    while switches() < enough:
        assert recorder.poll() is None
        os.sched_yield()


@pytest.mark.parametrize("ending", ["signal", "target"])
def test_an_early_end_keeps_what_was_gathered(ending, tmp_path):
    output = tmp_path / "waits.folded"
    with running(shop(), CLIENTS) as process:
        command = [CORO, "record", "-p", str(process.pid), "-d", "1h", "-r", "100", "--json"]
        with subprocess.Popen(
            [*command, "-o", output], stdout=subprocess.PIPE, start_new_session=True
        ) as recorder:
            await_samples(process, recorder)
            if ending == "signal":
                os.killpg(recorder.pid, signal.SIGINT)
            else:
                process.kill()
            answer = json.loads(recorder.communicate(timeout=TIMEOUT)[0])
        if ending == "signal":
            advance(process)
    assert (recorder.returncode, answer["ended_by"]) == (0, ending)
    assert folded(output.read_text())[PAYING] >= CLIENTS


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["-d", "soon"], "--duration"), (["-r", "0"], "--rate"), (["-o", "/none/x"], "/none/x")],
)
def test_bad_options_are_refused_before_sampling(options, cause):
    with running(shop(), 1) as process:
        assert cause in coro("record", "-p", process.pid, "-d", "1h", *options, status=2).stderr


def test_a_core_is_refused():
    assert "-p PID" in coro("record", "-c", shop_core(), status=2).stderr
