"""Variables, lines and names where compilers, linkers and damage make them hard to get right."""

import re
import resource
import struct
import zlib

import pytest

from support import elf
from support.build import build, check_run, is_clang_14, line_of
from support.cores import crash
from support.deliveries import FOLDER, Delivery
from support.paths import PLAIN_CORO
from support.run import coro_json, frames

LOST = "<optimised out>"


def compilers(*newer):
    return ["gcc", "clang", *(pytest.param(name, marks=pytest.mark.matrix) for name in newer)]


@pytest.mark.parametrize("compiler", compilers("gcc-15", "clang-19", "clang-22"))
@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5", "-gsplit-dwarf"]], ids=" ".join)
def test_optimised_variables(compiler, flags):
    source = FOLDER / "locations.c"
    found = frames("--full", "-c", crash(build(source, compiler, flags=flags)))
    values = {v["name"]: v["value"] for frame in found for v in frame["variables"]}
    for mark, name, value in re.findall(r"// ([=?]) (\w+) (.*)", source.read_text()):
        assert values[name] == value or (mark == "?" and LOST in values[name]), name


@pytest.mark.parametrize("compiler", compilers("clang-19", "clang-22"))
def test_pointer_into_a_coroutine_frame_is_never_garbage(compiler):
    _, inspect, weigh, *_ = frames("--full", "-c", Delivery("cxx", compiler).core)
    (item,) = inspect["variables"]
    is_known = compiler == "gcc" or is_clang_14(compiler) or item["value"] != LOST
    assert not is_known or 16 <= int(item["value"], 16) - int(weigh["address"], 16) < 100


@pytest.mark.parametrize("linker", ["lld", "gold"])
def test_folded_function_has_its_own_line(linker):
    flags = ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    program = build(FOLDER / "twins.c", "clang", flags=flags)
    addresses = re.findall(r"(\w+) T (?:castor|pollux)", check_run(["nm", program]))
    assert addresses[0] == addresses[1]
    frame = frames("-c", crash(program))[0]
    assert frame["line"] == line_of(FOLDER / "twins.c", frame["function"])


@pytest.mark.parametrize(("compiler", "flag"), [("gcc", "-g1"), ("clang", "-gline-tables-only")])
def test_least_debug_info(compiler, flag):
    delivery = Delivery("cxx", compiler, [flag])
    found = frames("-c", delivery.core)
    expected = delivery.expected_frames()[:3]
    assert [frame["line"] for frame in found[:3]] == [line for _, _, line in expected]
    assert [found[0]["function"], found[2]["function"]] == ["fault", "market::weigh"]


def test_address_that_the_address_tables_miss():
    delivery = Delivery("c", "clang", ["-gdwarf-aranges", "-fbasic-block-sections=all"])
    lines = {frame["function"]: frame["line"] for frame in frames("-c", delivery.core)}
    assert all(lines[name] == line for name, _, line in delivery.expected_frames()[:5])


@pytest.mark.matrix
def test_fault_in_an_epilogue():
    """Newer Clangs mark its row in a way that libdwarf 20210528 takes for the table's end."""
    source = FOLDER / "epilogue.c"
    assert frames("-c", crash(build(source, "clang-19", "-O0")))[0]["line"] == line_of(
        source, "end"
    )


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("flags", "value"), [([], "{count = 7}"), (["-gsimple-template-names"], "<incomplete type>")]
)
def test_declared_template_never_takes_another_instance(flags, value):
    source = FOLDER / "boxes.cc"
    other = build(source, "clang-22", flags=[*flags, "-c", "-DDEFINITIONS"], name="boxes.o")
    frame = frames("--full", "-c", crash(build(source, "clang-22", "-O0", [*flags, other])))[0]
    assert frame["variables"][0]["value"].endswith(value)


def test_libc_has_lines():
    source = FOLDER.parent / "commands" / "rooms.c"
    found = frames("-c", crash(build(source, corolib=True)))
    (abort,) = [frame for frame in found if frame["function"] == "abort"]
    assert abort["file"].endswith("abort.c") and abort["line"] > 0


def replace_info(program, tmp_path, make):
    """A copy of a program whose compressed .debug_info is what `make` makes of the real one."""
    packed = tmp_path / "packed"
    check_run(["objcopy", "--compress-debug-sections=zlib", program, packed])
    data = bytearray(packed.read_bytes())
    place = elf.sections(data)[".debug_info"]
    replacement = make(data[place.start : place.stop])[: len(place)]
    data[place.start : place.start + len(replacement)] = replacement
    packed.write_bytes(data)
    return packed


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda real: real[:8] + struct.pack("<Q", 1 << 40),
            f"claims to inflate to {1 << 40} bytes",
        ),
        (lambda real: real[:24] + zlib.compress(b"\xff" * (1 << 20)), "damaged or unknown DWARF"),
        (lambda real: real[:30] + b"\xff" * 99, "the compressed .debug_info is damaged"),
        (lambda real: b"\x09" + real[1:], "compressed in an unknown way"),
    ],
)
def test_bad_compression_spoils_only_debug_info(make, message, tmp_path):
    delivery = Delivery("c", "gcc")
    program = replace_info(delivery.program, tmp_path, make)

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    answer = coro_json(
        "bt", "-c", delivery.core, "-e", program, program=PLAIN_CORO, preexec_fn=limit
    )
    assert any(message in text and str(program) in text for text in answer["warnings"])
    assert answer["backtraces"][0]["frames"][0]["function"] == "fault"


def test_types_that_hold_themselves(tmp_path):
    """Each type is made to refer to itself, and each member to its own struct."""
    delivery = Delivery("cxx", "gcc")
    data = bytearray(delivery.program.read_bytes())
    start = elf.sections(data)[".debug_info"].start
    dump = check_run(["readelf", "--debug-dump=info", "--wide", delivery.program])
    unit, open_entries, changed = 0, {}, 0
    for line in dump.splitlines():
        if match := re.search(r"Compilation Unit @ offset (\w+):", line):
            unit = int(match[1], 16)
        elif match := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            depth, tag = int(match[1]), match[3]
            open_entries[depth] = int(match[2], 16)
        elif (match := re.match(r" +<(\w+)> +DW_AT_type +: \(ref4\)", line)) and (
            tag.endswith("_type") or tag in ("member", "inheritance", "typedef")
        ):
            holder = open_entries[depth - (tag in ("member", "inheritance"))]
            struct.pack_into("<I", data, start + int(match[1], 16), holder - unit)
            changed += 1
    assert changed > 100
    (tmp_path / "cyclic").write_bytes(data)
    answer = coro_json("bt", "--all", "--full", "-c", delivery.core, "-e", tmp_path / "cyclic")
    assert answer["backtraces"][0]["frames"][0]["line"] == line_of(FOLDER / "fault.h", "fault")
