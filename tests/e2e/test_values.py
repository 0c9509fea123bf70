"""How values print. The fixtures say what each must look like."""

import re

import pytest
from support.build import LIBCXX, build
from support.cores import crash
from support.paths import FIXTURES
from support.run import frames

matrix = pytest.mark.matrix


def expected_values(source):
    expected = {}
    for line in (FIXTURES / source).read_text().splitlines():
        code, _, comment = line.partition(" // ")
        if comment.startswith("=> "):
            declarator = re.split(r" = |[{;]|\((?!\*)|\[\d", re.sub(r"<.*?>+(?= \w)", "", code))[0]
            expected[re.findall(r"\w+", declarator)[-1]] = comment[3:]
        elif " => " in comment:
            expected.update(each.split(" => ") for each in comment.split("; "))
    return expected


def printed_values(source, compiler, flags=()):
    core = crash(build(source, compiler, "-O0", flags))
    (frame,) = [each for each in frames("-c", core, "--full") if each["function"] == "stop"]
    return {variable["name"]: variable["value"] for variable in frame["variables"]}


def check(source, compiler, flags=()):
    printed, wrong = printed_values(source, compiler, flags), {}
    for name, text in expected_values(source).items():
        pattern = re.escape(text).replace("ADDRESS", "0x[0-9a-f]+").replace("ANY", ".+")
        if not re.fullmatch(pattern, printed[name]):
            wrong[name] = printed[name]
    assert wrong == {}


@pytest.mark.parametrize("compiler", ["gcc", "clang", pytest.param("gcc-15", marks=matrix)])
def test_c_values(compiler):
    check("values/plain.c", compiler)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", []),
        ("clang", []),
        pytest.param("gcc-15", [], marks=matrix),
        pytest.param("clang-19", LIBCXX, marks=matrix),
        pytest.param("clang-22", [], marks=matrix),
    ],
)
def test_standard_library(compiler, flags):
    check("values/library.cc", compiler, flags)


def test_large_values_are_cut_and_say_so():
    printed = printed_values("values/plain.c", "gcc")
    assert printed["many"] == "{" + ", ".join(map(str, range(200))) + ", ... <1000 in all>}"
    assert printed["essay"] == '"' + "x" * 1024 + '"... <3000 in all>'
    assert len(printed["crowd"]) < 4200 and printed["crowd"].endswith("... <150 in all>}")
