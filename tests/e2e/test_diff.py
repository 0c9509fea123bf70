"""diff compares cores, processes and saved lists, however those were saved or damaged."""

import gzip
import json
import random
import resource

import pytest

from support.cores import running
from support.diagnosis import CLIENTS, SESSIONS, advance, shapes_core, shop, shop_core
from support.paths import PLAIN_CORO
from support.run import coro, coro_json


def changes(answer):
    return {(p["function"], p["label"]): (p["change"], len(p["unmoved"])) for p in answer["points"]}


def saved_shop():
    return coro("list", "-c", shop_core(), "--json").stdout


def test_a_saved_list_against_the_live_process(tmp_path):
    before = tmp_path / "before.json"
    with running(shop(), CLIENTS) as process:
        before.write_text(coro("list", "-p", process.pid, "--json").stdout)
        advance(process)
        answer = coro_json("diff", before, "-p", process.pid)
        text = coro("diff", before, "-p", process.pid).stdout
    assert changes(answer) == {
        ("serve", "await_payment"): (5, CLIENTS),
        ("pay", "await_till"): (5, CLIENTS),
        ("run_clock", "await_second"): (1, 0),
        ("run_clock", "await_first"): (-1, 0),
        ("open_shop", "await_scope"): (0, 1),
        ("count_money", "await_auditor"): (0, 1),
    }
    old = json.loads(before.read_text())["coroutines"]
    assert answer["points"][0]["unmoved"] == [c["address"] for c in old if c["function"] == "pay"]
    grew, shrank = text.split("Shrank")
    assert "+5" in grew and "pay [await_till]" in grew
    assert "run_clock [await_first]" in shrank


def test_two_cores_one_of_them_compressed(tmp_path):
    before = tmp_path / "core.gz"
    before.write_bytes(gzip.compress(shapes_core().path.read_bytes(), 1))
    answer = coro_json("diff", before, shapes_core(SESSIONS + 7))
    assert [point["change"] for point in answer["points"]] == [7, 7, 0, 0]
    assert "different processes" in answer["warnings"][0]


FORMS = {
    "as written": lambda text: text.encode(),
    "with a byte order mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.encode("utf-16"),
    "indented and sorted": lambda text: json.dumps(
        json.loads(text), indent=4000, sort_keys=True
    ).encode("utf-16"),
    "as a reversed bare array": lambda text: json.dumps(
        json.loads(text)["coroutines"][::-1]
    ).encode(),
    "with a later key": lambda text: json.dumps({"new": ["x"] * 50000} | json.loads(text)).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_list_equals_its_core_however_it_was_saved(form, tmp_path):
    saved = tmp_path / "list"
    saved.write_bytes(FORMS[form](saved_shop()))
    answer = coro_json("diff", saved, shop_core())
    assert answer["before"] == answer["after"] == answer["unmoved_count"] == 2 * CLIENTS + 3
    assert len(answer["points"]) == 5


def test_a_list_from_a_pipe():
    answer = coro_json("diff", "-", shop_core(), input=saved_shop())
    assert answer["unmoved_count"] == 2 * CLIENTS + 3


ONE = '{"address": "0x10", "state": "suspended"}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("ADDRESS  STATE\n", "neither a core nor JSON"),
        ('{"schema": 1, "backtraces": []}', "another verb"),
        ('{"schema": 2, "coroutines": []}', "later release"),
        ('{"coroutines": [\n' + ONE + ",\n" + ONE[:20], "line 3: it is cut short"),
        ('{"coroutines": [' + ONE, "cut short"),
        ('{"coroutines": [{"address": 16}]}', '"address" is not'),
        ('{"coroutines": [{"address": "0x10", "line": -1}]}', '"line" is not'),
        ('{"coroutines": []}\n{"coroutines": []}', "line 2: more text follows"),
        ('{"coroutines": [' + "[" * 100000, "depth"),
        ('{"x": [' + " " * (33 << 20) + "]}", "limit of 32 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_lists_are_refused_by_name(text, cause, tmp_path):
    saved = tmp_path / "bad.json"
    saved.write_text(text)
    (message,) = coro("diff", saved, saved, status=2).stderr.splitlines()
    assert "bad.json" in message and cause in message


def test_damaged_lists_give_an_answer_or_a_message(tmp_path):
    original, saved, choices = saved_shop().encode(), tmp_path / "list.json", random.Random(6)
    for _ in range(25):
        damaged = bytearray(original)
        for _ in range(choices.choice([1, 1, 10])):
            start = choices.randrange(len(damaged))
            damaged[start : start + choices.randrange(3)] = choices.randbytes(choices.randrange(3))
        saved.write_bytes(damaged)
        done = coro("diff", saved, saved, status=None)
        assert done.returncode == 0 or (done.returncode == 2 and "list.json" in done.stderr)


def test_memory_does_not_grow_with_the_text(tmp_path):
    saved, count = tmp_path / "long.json", 60000
    items = (
        f'{{"address":"{16 * i:#x}","state":"suspended","awaited_by":[],"inferred":[],"line":1}}'
        for i in range(1, count + 1)
    )
    saved.write_text('{"schema":1,"coroutines":[' + ",".join(items) + "]}")

    def limit():
        # As one tree, jansson would need about 60 MB for it.
        resource.setrlimit(resource.RLIMIT_DATA, (20 << 20, 20 << 20))

    answer = coro_json("diff", saved, saved, program=PLAIN_CORO, preexec_fn=limit)
    assert answer["unmoved_count"] == count


def test_one_file_needs_a_target():
    assert "-p PID" in coro("diff", shop_core(), status=2).stderr
