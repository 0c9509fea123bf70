"""What a newcomer gets: the demo, an installed tree, the package, the manual and completion."""

import os
import re
import shutil

import pytest

from support.build import build, check_run
from support.cores import crash
from support.paths import BUILD, CORO, FIXTURES, ROOT
from support.run import coro, coroutines, frames
from support.rust import build_rust

# These share the build folder.
pytestmark = pytest.mark.xdist_group("make")


def make(*arguments, folder=ROOT, **environment):
    inherited = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    return check_run(["make", "-s", *arguments], cwd=folder, env={**inherited, **environment})


def without_numbers(text):
    """Addresses and thread ids differ from run to run, and columns move with them."""
    return re.sub(" +", " ", re.sub(r"0x[0-9a-f]{6,}|(?<=Thread )\d+", "N", text))


def readme_block(start):
    (block,) = re.findall(rf"```\w+\n({start}.*?)```", (ROOT / "README.md").read_text(), re.S)
    return block


def test_the_readmes_cxx_example_is_true():
    source = FIXTURES / "commands/quote.cc"
    assert readme_block("Task ") in source.read_text()
    output = coro("bt", "--full", "-c", crash(build(source))).stdout
    assert without_numbers(readme_block('Thread \\d+ "quote"')) in without_numbers(output)


@pytest.mark.matrix
def test_the_readmes_rust_example_is_true():
    source = FIXTURES / "rust/quote.rs"
    assert readme_block("async fn ") in source.read_text()
    output = coro("bt", "--all", "--full", "-c", crash(build_rust(source))).stdout
    assert without_numbers(output).endswith(without_numbers(readme_block("1 suspended chain")))


@pytest.mark.parametrize("with_gdb", ["", "1"])
def test_the_demo_prints_what_the_readme_shows(with_gdb):
    output = make("demo", f"BUILD={BUILD.relative_to(ROOT)}", WITH_GDB=with_gdb)
    assert without_numbers(readme_block('Thread \\d+ "demo"')) in without_numbers(output)
    core = BUILD / "demo/core"
    assert len(coroutines("-c", core, "--state", "suspended")) >= 100
    stack = frames("-c", core)
    assert stack[0]["kind"] == "native"
    assert [frame.get("state") for frame in stack].count("suspended") >= 3


def check_main_job(prefix, folder, sysroot=""):
    """Builds a program on the installed corolib, and reads its core in the shell and in GDB."""
    found = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": sysroot}
    found |= {"PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1", "PKG_CONFIG_ALLOW_SYSTEM_LIBS": "1"}
    flags = check_run(["pkg-config", "--cflags", "--libs", "corolib"], env={**os.environ, **found})
    program = folder / "rooms"
    check_run(["gcc", "-g", "-O2", FIXTURES / "commands/rooms.c", *flags.split(), "-o", program])
    core = crash(program)
    installed = prefix / "bin/coro"
    assert "1500 suspended chains" in coro("bt", "--all", "-c", core, program=installed).stdout
    in_gdb = coro("gdb", "-nx", "-batch", program, core, "-ex", "coro bt --all", program=installed)
    assert "1500 suspended chains" in in_gdb.stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_install_and_uninstall_under_a_staging_folder(tmp_path):
    place = [f"BUILD={BUILD.relative_to(ROOT)}", "PREFIX=/opt/coro", f"DESTDIR={tmp_path}/stage"]
    make("install", *place)
    prefix = tmp_path / "stage/opt/coro"
    assert files_in(prefix) >= {
        "share/man/man1/coro.1",
        "share/man/man3/corolib.3",
        "share/bash-completion/completions/coro",
    }
    check_main_job(prefix, tmp_path, sysroot=str(tmp_path / "stage"))
    make("uninstall", *place)
    assert files_in(prefix) == set()


@pytest.mark.matrix
def test_a_clone_installs_and_packages_and_is_not_needed_afterwards(tmp_path):
    clone = tmp_path / "clone"
    check_run(["git", "clone", "-q", "--depth=1", f"file://{ROOT}", clone])
    make("-j2", "install", f"PREFIX={tmp_path}/prefix", "CFLAGS=-O0", folder=clone)
    make("deb", "CFLAGS=-O0", folder=clone)
    (package,) = clone.glob("build/coroscope_*.deb")
    check_run(["dpkg-deb", "-x", package, tmp_path / "root"])
    assert "libdwarf" in check_run(["dpkg-deb", "-f", package, "Depends"])
    check_run(["apt-get", "install", "--simulate", package])
    shutil.rmtree(clone)
    check_main_job(tmp_path / "prefix", tmp_path)
    check_main_job(tmp_path / "root/usr", tmp_path, sysroot=str(tmp_path / "root"))


def verbs():
    return re.findall(r"^  ([a-z]+)  ", coro("--help").stdout.split("Examples")[0], re.M)


def test_the_manual_has_every_verb_and_option():
    page = ROOT / "inspector/cli/coro.1"
    manual = check_run(["sh", "-c", 'groff -man -Tascii -P-cbu -rHY=0 -ww "$0" 2>&1', page])
    assert "warning:" not in manual
    assert len(verbs()) >= 11
    for verb in set(verbs()) - {"gdb"}:
        usage = coro(verb, "--help").stdout
        assert f"coro {verb}" in usage.split("Examples:")[1]
        assert re.search(rf"^ +{verb}\b", manual, re.M)
        assert {word for word in re.findall(r"--[a-z-]+", usage) if word not in manual} == set()
    assert re.fullmatch(r"coro \(coroscope\) \d+\.\d+\.\d+\n", coro("--version").stdout)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("t", "tree types"),
        ("bt --f", "--full --full-pause"),
        ("list --state s", "suspended"),
        ("bt -c x", ""),
    ],
)
def test_completion(line, offered):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _coro "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    words = [ROOT / "inspector/cli/coro.bash", CORO, *line.split()]
    assert sorted(check_run(["bash", "-c", script, *words]).split()) == offered.split()


@pytest.mark.matrix
def test_the_archive_runs_from_any_folder_on_its_own_libraries(tmp_path):
    archive = ROOT / make("dist", f"BUILD={BUILD.relative_to(ROOT)}").splitlines()[-1]
    folder = tmp_path / "any folder"
    folder.mkdir()
    check_run(["tar", "-xf", archive, "-C", folder])
    (top,) = folder.iterdir()
    link = tmp_path / "coro"
    link.symlink_to(top / "bin/coro")
    core = crash(build("commands/rooms.c", corolib=True))
    packed = tmp_path / "core.xz"
    check_run(["sh", "-c", 'xz -0 <"$0" >"$1"', core.path, packed])

    done = coro("bt", "--all", "-c", packed, program=link, env={"LD_DEBUG": "files"})
    assert "1500 suspended chains" in done.stdout
    since_start = done.stderr.split("/lib/coro [0]", 1)[1]
    loaded = re.findall(r"calling init: (.*)", since_start)
    assert any("libarchive" in path for path in loaded)
    assert [path for path in loaded if not path.startswith(str(top))] == []

    in_gdb = coro("gdb", "-nx", "-batch", core.program, core, "-ex", "coro bt --all", program=link)
    assert "1500 suspended chains" in in_gdb.stdout


def test_deps_asks_for_little_unless_tests_are_wanted(tmp_path):
    def listed(*goals):
        """Runs only the first step, on a system that has no apt."""
        return check_run(
            ["sh", "-c", make("-n", *goals).splitlines()[0]], cwd=ROOT, env={"PATH": str(tmp_path)}
        )

    for tool in ("sh", "sed"):
        (tmp_path / tool).symlink_to(f"/bin/{tool}")
    for_install = listed("deps", "uninstall")
    assert "libdwarf-dev" in for_install
    assert not re.search("clang|boost|valgrind|redis", for_install)
    assert "libboost1.81-dev or libboost1.83-dev" in listed("deps-all")
