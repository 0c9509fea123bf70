"""The user's code comes first: runs of library frames fold, in every verb."""

import json
import re
import shutil

import pytest

from support.asio import QUEUES, WORKERS, each_queues, queues_program
from support.build import build, check_run, line_of
from support.cores import crash, running
from support.paths import FIXTURES
from support.run import coro, coro_json, coroutines, frames

VENDORED = "runtimes/vendored.cc"


def rows(text):
    """Each frame line of a backtrace, as its numbers and its name."""
    return re.findall(r"^#([\d-]+) +(.+?)(?: \((?!\d+ frame).*|  .*)?$", text, re.M)


@pytest.fixture(name="core")
def queues_core():
    return crash(queues_program())


@each_queues
def test_a_crash_has_the_users_frames_and_a_line_for_each_run(compiler, flags):
    core = crash(queues_program(compiler, flags))
    every = frames("-c", core)
    closure = f"main::{{lambda at queues.cc:{line_of(QUEUES, 'lambda')}}}"
    own, main = [number for number, frame in enumerate(every) if not frame["library"]]
    assert [every[own]["line"], every[main]["function"]] == [line_of(QUEUES, "abort"), "main"]
    assert rows(coro("bt", "-c", core).stdout) == [
        ("0", every[0]["function"]),
        (f"1-{own - 1}", f"libc: abort ({own - 1} frames)"),
        (f"{own}", closure),
        (f"{own + 1}", "asio: co_spawn (1 frame)"),
        (f"{own + 2}-{main - 1}", f"asio: io_context::run ({main - own - 2} frames)"),
        (f"{main}", "main"),
    ]
    whole = rows(coro("bt", "--library-frames", "-c", core).stdout)
    assert [number for number, _ in whole] == [str(number) for number in range(len(every))]


@each_queues
def test_chains_and_fibers_name_the_operation(compiler, flags):
    text = coro("bt", "--all", "-c", crash(queues_program(compiler, flags))).stdout
    chains = [[re.sub(r" \(.*", "", name) for _, name in rows(part)] for part in text.split("\n\n")]
    assert ["asio: async_receive", "worker", "asio: co_spawn"] in chains
    assert ["asio: async_read", "reader", "asio: co_spawn"] in chains
    (fiber,) = [chain for chain in chains if "fiber_reader" in chain]
    assert (fiber[0], fiber[-1]) == ("asio: async_read", "asio: spawn")


@pytest.mark.parametrize("verb", ["tree", "stats", "diff"])
def test_summaries_fold_unless_told_not_to(verb, core):
    arguments = [verb, core, core] if verb == "diff" else [verb, "-c", core]
    folded, whole = coro(*arguments).stdout, coro(*arguments, "--library-frames").stdout
    assert re.search(rf"{WORKERS} .*asio: async_receive", folded)
    assert "async_result" not in folded
    assert re.search(rf"{WORKERS} .*async_result<.*initiate", whole)
    assert folded.index("worker") < folded.index("asio: async_receive")


def test_a_saved_list_of_an_earlier_release_compares_and_folds(core, tmp_path):
    saved = coro_json("list", "-c", core)
    for each in saved["coroutines"]:
        assert each.pop("library") == ("queues.cc" not in each["file"])
        each["function"] = re.sub(r"\{lambda at [^}]*\}", "{lambda}", each["function"])
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(saved))
    assert {point["change"] for point in coro_json("diff", path, core)["points"]} == {0}
    assert "asio: async_receive" in coro("diff", path, path).stdout


def test_folded_stacks():
    with running(queues_program(), "stay") as process:
        folded, whole = (
            coro("record", "-p", process.pid, "-d", "1ms", *more).stdout.splitlines()[0]
            for more in ([], ["--library-frames"])
        )
    worker = f"worker [await_1] (queues.cc:{line_of(QUEUES, 'receive')})"
    assert folded.startswith(f"asio: co_spawn (1 frame);{worker};asio: async_receive (1 frame) ")
    assert "co_spawn_entry_point" in whole


def test_the_page(core):
    folded, whole = (
        coro("report", "-c", core, "-o", "-", *more).stdout for more in ([], ["--library-frames"])
    )
    for name in ("asio: io_context::run (", "asio: async_receive (1 frame)"):
        assert name in folded
        assert name not in whole


def test_in_gdb(core):
    output = coro("gdb", "-nx", "-batch", core.program, core, "-ex", "coro bt").stdout
    assert rows(coro("bt", "-c", core).stdout)[1:] == rows(output)[-5:]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_vendored_library_folds_but_not_where_it_faults(compiler):
    core = crash(build(VENDORED, compiler, "-O0"))
    assert [name for _, name in rows(coro("bt", "-c", core).stdout)] == [
        "courier::peek",
        "std::hash<parcel>::operator()",
        f"main::{{lambda at vendored.cc:{line_of(VENDORED, 'lambda')}}}",
        "courier: deliver (2 frames)",
        "main",
    ]
    assert [each["library"] for each in frames("-c", core)] == [
        True,
        False,
        False,
        True,
        True,
        False,
    ]
    assert "visitor<0ul>" in [each["function"] for each in coroutines("-c", core)]


def test_a_program_that_itself_lies_in_a_vendor_folder(tmp_path):
    folder = tmp_path / "vendor/shop"
    shutil.copytree(FIXTURES / "runtimes", folder)
    check_run(["g++", "-std=c++20", "-g", "vendored.cc", "-o", "shop"], cwd=folder)
    found = frames("-c", crash(folder / "shop"))
    assert [each["library"] for each in found] == [True, False, False, True, True, False]


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ("user namespace courier", "courier::hand_over"),
        ("user file third_party/courier/*", "courier::hand_over"),
        ("library post function courier::*", "post: courier::deliver (2 frames)"),
        ('operation "the round" function courier::deliver<*', "courier: the round (2 frames)"),
    ],
)
def test_rules_adjust_it(rule, line, tmp_path):
    rules = tmp_path / "own.rules"
    rules.write_text(rule)
    assert line in coro("bt", "--rules", rules, "-c", crash(build(VENDORED, "gcc", "-O0"))).stdout


def test_verbose_names_the_runtimes(core):
    assert "runtime: asio, recognised by" in coro("bt", "--verbose", "-c", core).stderr
