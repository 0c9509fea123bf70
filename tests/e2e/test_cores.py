"""Cores as production delivers them give the same answer as a plain one."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support import elf
from support.build import check_run
from support.cores import crash
from support.run import coro, frames
from support.station import announced, check_crash, listed, plugin, station

BOTH_WRITERS = pytest.mark.parametrize("gcore", [False, True], ids=["kernel", "gcore"])


def plain_core(gcore=False):
    return crash(station(), "crash", "self", plugin(), gcore=gcore)


def written(path, data):
    path.write_bytes(data)
    return path


def packed(packer, data):
    return subprocess.run([packer, "-1"], input=data, capture_output=True, check=True).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", check_run(["readelf", "-n", path]))[1]


def refusal(*target, **options):
    done = coro("list", *target, status=2, **options)
    assert done.stdout == ""
    return done.stderr.splitlines()[-1]


@pytest.fixture
def moved(tmp_path):
    """The core of a program and a plugin that are no longer where they ran."""
    folder = tmp_path / "déjà vu"
    folder.mkdir()
    program, library = shutil.copy(station(), folder), shutil.copy(plugin(), folder)
    core = crash(program, "crash", library)
    shutil.rmtree(folder)
    yield core
    shutil.rmtree(core.path.parent)


@BOTH_WRITERS
def test_plain_core(gcore):
    core = plain_core(gcore)
    check_crash(core, "-c", core)


@pytest.mark.matrix
@BOTH_WRITERS
def test_sparse_core_with_threads(gcore, tmp_path):
    core = crash(station(), "crash", "sparse", "thread", gcore=gcore)
    check_run(["cp", "--sparse=always", core, tmp_path / "core"])
    check_crash(core, "-c", tmp_path / "core")
    thread = re.search(r"^thread (\d+)", core.output, re.MULTILINE)[1]
    assert "keep_watch" in [f["function"] for f in frames("-c", core, "--thread", thread)]


@pytest.mark.parametrize("packer", ["zstd", "lz4", "xz", "gzip"])
def test_compressed_core_leaves_no_file(packer, tmp_path):
    core = plain_core()
    path = written(tmp_path / "packed", packed(packer, core.path.read_bytes()))
    check_crash(core, "-c", path, env={"TMPDIR": str(tmp_path)})
    assert list(tmp_path.iterdir()) == [path]
    assert "TMPDIR" in refusal("-c", path, env={"TMPDIR": f"{tmp_path}/absent"})


def test_core_in_a_tar_file_or_on_a_pipe(tmp_path):
    core = plain_core()
    check_run(["tar", "czf", tmp_path / "report.tgz", "-C", core.path.parent, "output", "core"])
    assert listed("-c", tmp_path / "report.tgz") == (announced(core.output), "")
    with subprocess.Popen(["cat", core.path], stdout=subprocess.PIPE) as cat:
        assert listed("-c", "/dev/stdin", stdin=cat.stdout) == (announced(core.output), "")


def test_a_core_that_would_unpack_past_the_limit_is_refused(tmp_path):
    data = bytearray(plain_core().path.read_bytes())
    elf.set_segment(data, 1, elf.segments(data)[1]._replace(file_size=1 << 40, size=1 << 40))
    assert "past the limit" in refusal("-c", written(tmp_path / "core.zst", packed("zstd", data)))


def with_many_segments(data, count):
    """Adds a page for each, below the real ones, in the kernel's layout for so many."""
    old = elf.segments(data)
    table_end = 64 + 56 * (len(old) + count)
    shift = table_end - (64 + 56 * len(old))
    old = [segment._replace(offset=segment.offset + shift) for segment in old]
    new = [(elf.PT_LOAD, 0, old[1].offset, 4096 * (i + 16), 0, 0, 4096, 4096) for i in range(count)]
    header = bytearray(data[:64])
    struct.pack_into("<Q", header, 40, len(data) + shift)
    struct.pack_into("<HHHH", header, 56, 0xFFFF, 64, 1, 0)
    table = b"".join(struct.pack("<IIQQQQQQ", *segment) for segment in [old[0], *new, *old[1:]])
    section = struct.pack("<IIQQQQIIQQ", 0, 0, 0, 0, 0, 1, 0, len(old) + count, 0, 0)
    return header + table + data[table_end - shift :] + section


def test_more_segments_than_the_header_can_count(tmp_path):
    core = plain_core()
    data = with_many_segments(core.path.read_bytes(), 70_000)
    check_crash(core, "-c", written(tmp_path / "core", data))
    # The count is at the very end, so it is the first thing to be cut off.
    assert listed("-c", written(tmp_path / "core", data[:-64]))[0] == announced(core.output)


@BOTH_WRITERS
def test_core_with_no_list_of_files(gcore, tmp_path):
    core = plain_core(gcore)
    data = bytearray(core.path.read_bytes())
    elf.hide_note(data, elf.NT_FILE)
    check_crash(core, "-c", written(tmp_path / "core", data))


def test_segments_in_any_order(tmp_path):
    """Some kernels write the smallest first. Here the file's order is the reverse of memory's."""
    core = plain_core()
    data = core.path.read_bytes()
    notes, *loads = sorted(elf.segments(data), key=lambda segment: segment.type == elf.PT_LOAD)
    head = bytearray(data[: 64 + 56 * (1 + len(loads))])
    with open(tmp_path / "core", "wb") as file:
        place = 1 << 16
        for index, segment in enumerate([notes, *reversed(loads)]):
            elf.set_segment(head, index, segment._replace(offset=place))
            os.pwrite(file.fileno(), data[segment.offset :][: segment.file_size], place)
            place += segment.file_size + (1 << 16) + 4
        file.write(head)
    check_crash(core, "-c", tmp_path / "core")


def test_core_with_no_headers_still_tells_builds_apart(tmp_path):
    """As when bit 4 of coredump_filter is clear."""
    core = crash(station(), "crash")
    data = bytearray(core.path.read_bytes())
    for index, segment in enumerate(elf.segments(data)):
        if data[segment.offset :].startswith(b"\x7fELF"):
            elf.set_segment(data, index, segment._replace(file_size=0))
    path = written(tmp_path / "core", data)
    found, warnings = listed("-c", path)
    assert found == announced(core.output) and "lacks the build ids" in warnings
    assert "headers differ" in refusal("-c", path, "-e", station("-O1"))


def test_program_run_by_naming_the_dynamic_linker():
    core = crash("/lib64/ld-linux-x86-64.so.2", station(), "crash")
    check_crash(core, "-c", core, "-e", station())


@BOTH_WRITERS
@pytest.mark.parametrize("packer", [None, "gzip"])
def test_a_core_cut_short_gives_what_it_holds(gcore, packer, tmp_path):
    core = crash(station(), "crash", gcore=gcore)
    data = core.path.read_bytes()
    last_frame = max(elf.offset_of(data, int(address, 16)) for address in announced(core.output))
    data = data[: last_frame + 200_000]
    path = written(tmp_path / "cut", packed(packer, data)[:-100] if packer else data)
    shutil.copy(core.program, tmp_path / "renamed")  # GDB writes the program's name last
    found, warnings = listed("-c", path)
    assert warnings.count("cannot find") <= 1  # the library that the cut goes through
    assert found == announced(core.output)
    assert re.search(f"{path} is truncated .* missing memory from 0x", warnings)


def test_moved_program(moved, tmp_path):
    found, warnings = listed("-c", moved)
    assert found == {}
    assert str(moved.program) in warnings and build_id(station()) in warnings and "-e" in warnings
    found, warnings = listed("-c", moved, "-e", station())
    assert found.items() < announced(moved.output).items()
    assert "plugin.so" in warnings and "--sysroot" in warnings
    # Files that were collected into one folder are found there, even under other names.
    for file, name in ((moved.path, "core"), (station(), "v2"), (plugin(), "plugin.so.1")):
        shutil.copy(file, tmp_path / name)
    check_crash(moved, "-c", tmp_path / "core")


def test_sysroot_wins_over_other_builds_at_the_same_paths(moved, tmp_path):
    folder = moved.program.parent
    copies = tmp_path / "root" / folder.relative_to("/")
    for where, flags in ((folder, ["-O1"]), (copies, [])):
        where.mkdir(parents=True)
        shutil.copy(station(*flags), where)
        shutil.copy(plugin(*flags), where)
    check_crash(moved, "-c", moved, "--sysroot", tmp_path / "root")
    found, warnings = listed("-c", moved)
    assert found == {}
    for make in (station, plugin):
        assert build_id(make()) in warnings and build_id(make("-O1")) in warnings


def test_sysroot_with_absolute_links(moved, tmp_path):
    """As in an unpacked container image, whose links lead within the image."""
    root = tmp_path / "root"
    link = root / moved.program.parent.relative_to("/")
    link.parent.mkdir(parents=True)
    link.symlink_to("/releases/7")
    (root / "releases/7").mkdir(parents=True)
    for file in (station(), plugin()):
        shutil.copy(file, root / "releases/7")
    check_crash(moved, "-c", moved, "--sysroot", root)


def test_a_debug_file_is_not_taken_for_the_program(tmp_path):
    check_run(["objcopy", "--only-keep-debug", station(), tmp_path / "station.debug"])
    assert "--debug-dir" in refusal("-c", plain_core(), "-e", tmp_path / "station.debug")


def test_a_wrong_program_is_refused_with_both_ids():
    message = refusal("-c", plain_core(), "-e", station("-O1"))
    assert build_id(station()) in message and build_id(station("-O1")) in message


@pytest.mark.matrix
def test_with_no_build_id_the_headers_decide(tmp_path):
    program = station("-Wl,--build-id=none")
    core = crash(program, "crash")
    check_crash(core, "-c", core)
    other = station("-Wl,--build-id=none", '-DEDITION="a second and longer one"')
    assert "headers differ" in refusal("-c", core, "-e", other)
    check_run(["strip", program, "-o", tmp_path / "stripped"])
    core = crash(tmp_path / "stripped", "crash")
    check_crash(core, "-c", core, "-e", program)
    os.utime(core.path, (0, 0))
    assert "newer than the core" in listed("-c", core)[1]
    shutil.rmtree(core.path.parent)


@pytest.mark.parametrize(
    ("identity", "machine", "name"),
    [(b"\2\1", b"\xf3\0", "RISC-V"), (b"\1\1", b"\3\0", "i386"), (b"\2\2", b"\0\x16", "s390")],
)
def test_another_architecture_is_refused_by_name(identity, machine, name, tmp_path):
    data = bytearray(plain_core().path.read_bytes()[:4096])
    data[4:6], data[18:20] = identity, machine
    assert name in refusal("-c", written(tmp_path / "core", data))


def test_what_is_no_core_is_named_with_the_cause(tmp_path):
    core = plain_core()
    causes = {
        tmp_path / "absent": "No such file",
        tmp_path: "Is a directory",
        Path("/dev/zero"): "not a regular file",
        core.program: "give it to -e",
        written(tmp_path / "nothing", b""): "is empty",
        written(tmp_path / "text", b"Segmentation fault\n" * 100): "not a core",
        written(tmp_path / "zeros.gz", packed("gzip", bytes(1 << 20))): "no x86-64 core",
        written(tmp_path / "stub", core.path.read_bytes()[:100]): "truncated",
    }
    for path, cause in causes.items():
        message = refusal("-c", path)
        assert str(path) in message and cause in message
    assert "a core" in refusal("-c", core, "-e", core)
    assert "--sysroot" in refusal("-c", core, "--sysroot", tmp_path / "absent")
