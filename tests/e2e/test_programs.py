"""However a program was built and shipped, coro gives the answer that it gives on the plain one."""

import contextlib
import functools
import re
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from support.build import build, check_run
from support.cores import TIMEOUT
from support.deliveries import FOLDER, PROGRAMS, SOURCES, Delivery, build_id, by_build_id, split_off
from support.run import coro_json

matrix = pytest.mark.matrix
# `make test` takes one program of the four.
each_program = pytest.mark.parametrize(
    ("language", "compiler"),
    [p if p == ("cxx", "gcc") else pytest.param(*p, marks=matrix) for p in PROGRAMS],
)
SECTIONS = ["-ffunction-sections", "-fdata-sections"]
BUILDS = {
    "dwarf4": ["-gdwarf-4"],
    "dwarf64": ["-gdwarf-5", "-gdwarf64", "-fuse-ld=lld"],
    "zlib": ["-gz=zlib"],
    "split-dwarf4": ["-gdwarf-4", "-gsplit-dwarf"],
    "split-dwarf5": ["-gdwarf-5", "-gsplit-dwarf"],
    "type-units4": ["-gdwarf-4", "-fdebug-types-section"],
    "type-units5": ["-gdwarf-5", "-fdebug-types-section"],
    "split-type-units": ["-gsplit-dwarf", "-fdebug-types-section"],
    "lto": ["-flto"],
    "static": ["-static"],
    "static-pie": ["-static-pie"],
    "non-pie": ["-no-pie"],
    "bfd-gc": [*SECTIONS, "-Wl,--gc-sections"],
    "lld-gc-icf": [*SECTIONS, "-fuse-ld=lld", "-Wl,--gc-sections,--icf=all"],
    "gold-gc-icf": [*SECTIONS, "-fuse-ld=gold", "-Wl,--gc-sections,--icf=all"],
}
QUICK_BUILDS = ("split-dwarf5", "bfd-gc")


@functools.cache
def plain_answer(language, compiler):
    return Delivery(language, compiler).check()


def check_as_plain(delivery, *options, **keywords):
    answer = delivery.check(*options, **keywords)
    assert answer == plain_answer(delivery.language, delivery.compiler)


@each_program
@pytest.mark.parametrize(
    "name", [name if name in QUICK_BUILDS else pytest.param(name, marks=matrix) for name in BUILDS]
)
def test_build(language, compiler, name):
    check_as_plain(Delivery(language, compiler, BUILDS[name]))


@matrix
@pytest.mark.parametrize("language", SOURCES)
@pytest.mark.parametrize("compiler", ["gcc-15", "clang-19", "clang-22"])
def test_newer_compilers(language, compiler):
    plain = Delivery(language, compiler, ["-O0"]).check()
    assert Delivery(language, compiler, ["-O0", "-gsplit-dwarf"]).check() == plain


@each_program
def test_shared_library(language, compiler, tmp_path):
    main, scales = SOURCES[language]
    flags = ["-shared", "-fPIC", "-Wl,--build-id"]
    library = build(FOLDER / scales, compiler, flags=flags, corolib=language == "c", name="lib.so")
    delivery = Delivery(language, compiler, [library], sources=[main])
    check_as_plain(delivery)

    moved = tmp_path / library.relative_to("/")
    moved.parent.mkdir(parents=True)
    split_off(shutil.copy(library, moved), by_build_id(tmp_path / "usr/lib/debug", library))
    check_as_plain(delivery, "--sysroot", tmp_path)


@each_program
def test_odd_and_moved_sources(language, compiler, private, tmp_path):
    folder = tmp_path / "mes données" / "projet d'été"
    shutil.copytree(FOLDER, folder)
    shutil.copytree(FOLDER.parent / "walk", folder.parent / "walk")
    delivery = private(language, compiler, folder=folder)
    program = delivery.copy_to(tmp_path / "là bas")
    split_off(program, program.with_name("détails en plus"), link=True)
    check_as_plain(delivery, "-e", program)
    shutil.rmtree(folder.parent)
    check_as_plain(delivery, "-e", program)


def beside(program, folder):
    split_off(program, program.with_name("details"), link=True)


def in_debug_folder(program, folder):
    split_off(program, program.parent / ".debug" / "details", link=True)


def linked_under_debug_dir(program, folder):
    split_off(program, folder / "details", link=True)


def by_id(program, folder):
    split_off(program, by_build_id(folder, program))


def unstripped_copy(program, folder):
    shutil.copy(program, folder)
    check_run(["strip", program])


def compressed(method):
    def ship(program, folder):
        debug_file = split_off(program, by_build_id(folder, program))
        check_run(["objcopy", f"--compress-debug-sections={method}", debug_file])
        assert re.search(r"\.zdebug_info|ZLIB|ZSTD", check_run(["readelf", "-t", debug_file]))

    return ship


SHIPMENTS = {
    "debuglink": beside,
    "debuglink-subfolder": in_debug_folder,
    "debuglink-debug-dir": linked_under_debug_dir,
    "build-id": by_id,
    "unstripped-copy": unstripped_copy,
    "zlib": compressed("zlib"),
    "zlib-gnu": compressed("zlib-gnu"),
    "zstd": compressed("zstd"),
}


@each_program
@pytest.mark.parametrize("name", SHIPMENTS)
def test_separate_debug_file(language, compiler, name, tmp_path):
    delivery = Delivery(language, compiler)
    program, folder = delivery.copy_to(tmp_path / "bin"), tmp_path / "debug"
    folder.mkdir()
    SHIPMENTS[name](program, folder)
    check_as_plain(delivery, "-e", program, "--debug-dir", folder)


@each_program
def test_sysroot(language, compiler, tmp_path):
    delivery = Delivery(language, compiler)
    home = delivery.program.parent.relative_to("/")
    program = delivery.copy_to(tmp_path / home)
    split_off(program, tmp_path / "usr/lib/debug" / home / "details", link=True)
    check_as_plain(delivery, "--sysroot", tmp_path)


# Debian's dwz cannot read Clang's DWARF 5, which corolib's objects have.
@matrix
@pytest.mark.parametrize(("language", "compiler"), [p for p in PROGRAMS if p != ("c", "clang")])
@pytest.mark.parametrize("form", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(language, compiler, form, tmp_path):
    delivery = Delivery(language, compiler, ["-gdwarf-4"] if compiler == "clang" else [])
    program, twin = delivery.copy_to(tmp_path / "bin"), delivery.copy_to(tmp_path / "twin")
    shared = tmp_path / "debug" / ".dwz" / "shared.debug"
    shared.parent.mkdir(parents=True)
    name = "/usr/lib/debug/.dwz/shared.debug"
    check_run(["dwz", *form, "-m", shared, "-M", name, program, twin])
    check_as_plain(delivery, "-e", program, "--debug-dir", tmp_path / "debug")
    assert f"keeps part of its debug info in {name}" in warnings(delivery, "-e", program)


def warnings(delivery, *options, **keywords):
    answer = coro_json("bt", "--all", "--full", "-c", delivery.core, *options, **keywords)
    return "\n".join(answer["warnings"])


@pytest.fixture
def private(tmp_path):
    """Makes deliveries that no other test shares, so that their files may be moved."""
    made = []

    def make(language, compiler, flags=(), **keywords):
        made.append(Delivery(language, compiler, [*flags, f"-DFOR={tmp_path}"], **keywords))
        return made[-1]

    yield make
    for delivery in made:
        shutil.rmtree(delivery.program.parent)
        shutil.rmtree(delivery.core.path.parent)


def take_dwo_files(delivery, folder):
    folder.mkdir()
    for part in delivery.program.parent.glob("*.dwo"):
        shutil.move(part, folder)
    return sorted(folder.iterdir())


@each_program
def test_moved_dwo_files(language, compiler, private, tmp_path):
    delivery = private(language, compiler, ["-gsplit-dwarf"])
    first, second = take_dwo_files(delivery, tmp_path / "parts")
    assert ".dwo is not found" in warnings(delivery)
    check_as_plain(delivery, "--debug-dir", first.parent)
    shutil.copy(first, second)
    assert f"{second.name} is from another build" in warnings(delivery, "--debug-dir", first.parent)


# Binutils' dwp knows only DWARF 4, and LLVM 14's never ends on GCC's DWARF 5.
@matrix
@pytest.mark.parametrize("language", SOURCES)
@pytest.mark.parametrize(
    ("compiler", "tool", "version"),
    [("gcc", "dwp", 4), ("clang", "llvm-dwp", 4), ("clang", "llvm-dwp", 5)],
)
def test_dwp(language, compiler, tool, version, private, tmp_path):
    flags = [f"-gdwarf-{version}", "-gsplit-dwarf", "-fdebug-types-section"]
    delivery = private(language, compiler, flags)
    parts = take_dwo_files(delivery, tmp_path / "parts")
    check_run([tool, *parts, "-o", f"{delivery.program}.dwp"], timeout=TIMEOUT)
    check_as_plain(delivery)


@contextlib.contextmanager
def debuginfod(folder, wanted_id):
    """The address of a server on loopback, once it has the file with this build id."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = ["debuginfod", "-d", ":memory:", "-p", str(port), "-c", "1", "-F", folder]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_serving(kind):
        with contextlib.suppress(OSError), direct.open(f"{url}/buildid/{wanted_id}/{kind}"):
            return True

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + TIMEOUT
            while not (is_serving("debuginfo") and is_serving("executable")):
                assert server.poll() is None and time.monotonic() < deadline
                with contextlib.suppress(subprocess.TimeoutExpired):
                    server.wait(0.05)
            yield url
        finally:
            server.kill()


@matrix
@pytest.mark.parametrize("language", SOURCES)
def test_debuginfod(language, private, tmp_path):
    delivery = private(language, "gcc")
    served = delivery.copy_to(tmp_path / "served")
    split_off(served, served.with_name("details"))
    program = shutil.copy(served, tmp_path)
    cache = tmp_path / "cache"
    with debuginfod(served.parent, build_id(served)) as url:
        env = {"DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "*"}
        assert "has no debug info" in warnings(delivery, "-e", program, env=env)
        assert not cache.exists()
        env["DEBUGINFOD_URLS"] = url
        check_as_plain(delivery, "-e", program, env=env)
        delivery.program.unlink()
        check_as_plain(delivery, env=env)


@each_program
def test_symbols_without_dwarf(language, compiler, tmp_path):
    delivery = Delivery(language, compiler)
    program = delivery.copy_to(tmp_path)
    check_run(["strip", "--strip-debug", program])
    answer = coro_json("list", "-c", delivery.core, "-e", program)
    names = [name for name, _, _ in delivery.expected_frames()[2:4]]
    assert sorted(found["function"] for found in answer["coroutines"]) == sorted(names * 3)
    (warning,) = answer["warnings"]
    assert all(
        word in warning for word in ("no debug info", "-g", "--debug-dir", build_id(program))
    )


def test_debug_info_of_a_static_library_alone_is_none():
    (warning,) = warnings(Delivery("c", "gcc", ["-g0"])).splitlines()
    assert "has no debug info" in warning


@pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_debug_file_of_another_build_is_refused(link, tmp_path):
    delivery = Delivery("c", "gcc", [link])
    program = delivery.copy_to(tmp_path)
    details = split_off(program, tmp_path / "details", link=True)
    check_as_plain(delivery, "-e", program)

    other = Delivery("c", "gcc", [link, "-O1"]).copy_to(tmp_path / "other")
    split_off(other, details)
    answer = coro_json("bt", "-c", delivery.core, "-e", program)
    assert f"{details} is from another build" in "\n".join(answer["warnings"])
    frames = answer["backtraces"][0]["frames"]
    assert (frames[0]["function"], frames[0]["line"]) == (None, None)
