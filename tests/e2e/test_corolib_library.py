"""corolib's self-checking programs under other compilers, the sanitizers and valgrind."""

import os
import re
import shlex

import pytest

from support.build import build, check_run
from support.cores import TIMEOUT
from support.corolib_builds import ADDRESS_SANITIZER, corolib_build, make, sanitized_build
from support.paths import BUILD, FIXTURES, ROOT

PROGRAMS = {
    path.stem.removeprefix("test_corolib_"): path
    for path in [*ROOT.glob("tests/unit/test_corolib_*.c"), *FIXTURES.glob("corolib/uv_*.c")]
}
VALGRIND = ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full"]


def passes(name, folder, compiler, flags, runner=()):
    libraries = [folder / "lib/libcorolib-uv.a", folder / "lib/libcorolib.a", "-luv", "-lcmocka"]
    flags = [*flags, f"-I{ROOT}/corolib/include", *libraries]
    program = build(PROGRAMS[name], compiler, flags[0], flags[1:])
    return "[       OK ]" in check_run([*runner, program], timeout=TIMEOUT)


# `make test` runs the rest under these sanitizers, as unit tests.
@pytest.mark.parametrize("name", ["uv_edges", "uv_faults"])
def test_adapter_under_address_sanitizer(name):
    assert passes(name, sanitized_build(), "gcc", ADDRESS_SANITIZER)


@pytest.mark.parametrize("name", ["sync", "uv_edges"])
def test_wake_ups_under_thread_sanitizer(name):
    flags = ["-O1", "-fsanitize=thread"]
    assert passes(name, corolib_build("gcc", flags), "gcc", flags)


@pytest.mark.parametrize(
    "name",
    [n if "faults" in n else pytest.param(n, marks=pytest.mark.matrix) for n in sorted(PROGRAMS)],
)
def test_under_valgrind(name):
    assert passes(name, corolib_build("gcc", ["-O2"]), "gcc", ["-O2", "-DDEPTH=5000L"], VALGRIND)


# Without optimisation no tail call can hide a recursion.
@pytest.mark.parametrize("name", ["frames", "tasks"])
def test_with_clang_unoptimised(name):
    assert passes(name, corolib_build("clang", ["-O0"]), "clang", ["-O0"])


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("compiler", "level"), [("gcc", "-O0"), ("clang", "-O2"), ("clang-22", "-O3")]
)
def test_with_other_compilers(compiler, level):
    folder = corolib_build(compiler, [level])
    for name in PROGRAMS:
        assert passes(name, folder, compiler, [level])


def test_the_manual_s_example_builds_against_an_installed_copy(tmp_path):
    prefix = tmp_path / "prefix"
    make(f"BUILD={BUILD}", f"PREFIX={prefix}", "install-corolib")
    page = (prefix / "share/man/man3/corolib.3").read_text()
    example = re.search(r"\.SH EXAMPLE\n\.nf\n(.*?)\.fi", page, re.S)[1]
    (tmp_path / "app.c").write_text(example.replace("\\-", "-").replace("\\e", "\\"))
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = check_run(["pkg-config", "--cflags", "--libs", "corolib-uv"], env=environment)
    check_run(["gcc", "-Wall", "-Werror", "app.c", *shlex.split(flags)], cwd=tmp_path)
    assert check_run([tmp_path / "a.out"]) == "3\n2\n1\n"

    make(f"PREFIX={prefix}", "uninstall-corolib")
    assert [path for path in prefix.rglob("*") if path.is_file()] == []
