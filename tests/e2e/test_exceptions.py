"""The type and message of the exception that a thread dies of."""

import re

import pytest

from support.build import LIBCXX, build
from support.cores import crash
from support.paths import FIXTURES
from support.run import coro, coro_json

SOURCE = "exceptions/throws.cc"
EXPECTED = dict(re.findall(r'how == "(\w+)".*// => (.*)', (FIXTURES / SOURCE).read_text()))
matrix = pytest.mark.matrix
each_build = pytest.mark.parametrize(
    ("compiler", "level", "flags"),
    [
        ("gcc", "-O2", []),
        ("clang", "-O0", []),
        pytest.param("gcc", "-O0", ["-static"], marks=matrix),
        pytest.param("gcc-15", "-O2", [], marks=matrix),
        pytest.param("clang-19", "-O2", LIBCXX, marks=matrix),
    ],
)


def reported(program, how, where="coroutine"):
    (backtrace,) = coro_json("bt", "-c", crash(program, how, where))["backtraces"]
    return backtrace["thread"]["exception"]


@each_build
def test_type_and_message(compiler, level, flags):
    program = build(SOURCE, compiler, level, flags)
    expected = dict(EXPECTED)
    if flags == LIBCXX:
        # Its c_str() makes a choice, so the members are given instead.
        expected["worded"] = 'worded_error: {words = "kept in a member of its own"}'
    assert {how: reported(program, how) for how in expected} == expected


@each_build
@pytest.mark.parametrize("where", ["resumer", "thread", "noexcept"])
def test_wherever_it_ends(compiler, level, flags, where):
    assert (
        reported(build(SOURCE, compiler, level, flags), "standard", where) == EXPECTED["standard"]
    )


@pytest.mark.parametrize("how", ["abort", "fault"])
def test_an_exception_that_was_handled_is_not_blamed(how):
    assert reported(build(SOURCE), how) is None


def test_the_text_has_it():
    core = crash(build(SOURCE), "nested", "coroutine")
    assert EXPECTED["nested"] in coro("bt", "-c", core).stdout
