"""Variables that Clang's DWARF loses or misplaces, and the reasons that explain gives."""

import pytest

from support.build import BASIC_BUILDS, build
from support.cores import crash
from support.paths import FIXTURES
from support.run import coro_json, variables

SOURCE = "cxx_frames/locals.cpp"
NEWER = [
    pytest.param(c, "-O2", marks=pytest.mark.matrix) for c in ("gcc-15", "clang-19", "clang-22")
]
each_build = pytest.mark.parametrize(("compiler", "level"), BASIC_BUILDS + NEWER)
with_and_without_source = pytest.mark.parametrize("folder", [FIXTURES, "/"], ids=["source", "none"])


def dead(compiler, level="-O2", source=SOURCE):
    """Its source is found only from the folder of fixtures."""
    core = crash(build(source, compiler, level, [f"-fdebug-prefix-map={FIXTURES}=/proc/self/cwd"]))
    return core, dict(line.split() for line in core.output.splitlines())


@each_build
@with_and_without_source
def test_buffers_and_a_counter(compiler, level, folder):
    core, at = dead(compiler, level)
    shown = variables(at["echo"], "-c", core, cwd=folder)
    assert shown["request"].startswith('"hello') and shown["reply"].startswith('"ready')
    assert shown["round"] == "2"


@each_build
@with_and_without_source
def test_this_a_guard_a_reference_and_split_values(compiler, level, folder):
    core, at = dead(compiler, level)
    shown = variables(at["pay"], "-c", core, cwd=folder)
    assert at["account"] in shown["this"] and at["mutex"] in shown["guard"]
    assert shown["own"].endswith("4711") and shown["limit"] == "250"
    assert (shown["payee"], shown["amount"], shown["frame_ptr"]) == ('"bob"', "2.5", "77")
    assert shown["spent"] in ("5", "<optimised out>")
    if compiler.startswith("clang-"):  # Clang 14 and GCC describe no bindings.
        assert shown["tens"].endswith("4") and shown["ones"].endswith("2")


@each_build
def test_an_argument_that_points_to_the_promise(compiler, level):
    core, at = dead(compiler, level)
    promise = hex(int(at["tied"], 16) + 16)
    may_be_lost = compiler.startswith("clang") and level != "-O0"
    allowed = (f"{{promise = {promise}", *["<optimised out>"] * may_be_lost)
    assert variables(at["tied"], "-c", core)["context"].startswith(allowed)


def reasons(about, address, core, folder):
    answer = coro_json("explain", address, "-c", core, cwd=folder)
    return "\n".join(reason["text"] for reason in answer["reasons"] if reason["about"] == about)


def test_explain_says_why_a_variable_is_missing_or_in_doubt():
    core, at = dead("clang")
    assert "spent is optimised out: " in reasons("variable", at["pay"], core, FIXTURES)
    assert "round" not in reasons("variable", at["echo"], core, FIXTURES)
    assert "round is in doubt: " in reasons("variable", at["echo"], core, "/")


def test_explain_says_where_a_line_came_from():
    core, at = dead("gcc")
    assert "the source fits the binary" in reasons("line", at["tied"], core, FIXTURES)
    assert "was not found" in reasons("line", at["tied"], core, "/")


@each_build
@with_and_without_source
def test_results_that_others_wrote_during_a_suspension(compiler, level, folder):
    core, at = dead(compiler, level, "cxx_frames/results.cpp")
    shown = variables(at["gather"], "-c", core, cwd=folder)
    names = ("limit", "from_zero", "from_limit", "from_call", "from_child")
    # Clang 14 gives the results no location, and only the source shows when Clang 22's holds.
    are_lost = (compiler, level) == ("clang", "-O2") or (compiler, folder) == ("clang-22", "/")
    results = ["<optimised out>"] * 4 if are_lost else ["101", "102", "103", "42"]
    assert [shown[name] for name in names] == ["21", *results]
