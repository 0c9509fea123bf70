"""Every attribute that the inspector uses, and every line row, against llvm-dwarfdump."""

import os
import re

import pytest

from support.build import build, check_run, generated
from support.cores import crash
from support.paths import BUILD, FIXTURES, ROOT
from support.run import frames

# The first three serve only to find other things, and the last is printed as a word.
NOT_COMPARED = {"DW_AT_sibling", "DW_AT_stmt_list", "DW_AT_signature", "DW_AT_language"}
USED = {
    name
    for source in (ROOT / "inspector/debuginfo").rglob("*.c")
    for name in re.findall(r"DW_AT_\w+", source.read_text())
} - NOT_COMPARED
ATTRIBUTE = re.compile(r"^ +(DW_AT_\w+) \[DW_FORM_(\w+)\]\t\((.*(?:\n +\[0x.*)*)\)$", re.MULTILINE)
RANGE = re.compile(r"\[(0x\w+), (0x\w+)\)(?:: ([<\w>]*))?")
# One more than fits in an index of two bytes, for strings, and for lines.
MANY = (1 << 16) + 1


def large_unit(fixture="debuginfo/after_many_names.cpp"):
    """A fixture after so many names and lines that indexes need more bytes."""
    names = "".join(f"name_{number},\n" for number in range(MANY))
    contents = (FIXTURES / fixture).read_text()
    return generated("large_unit.cpp", f"enum Many {{\n{names}}} many;\n{contents}")


def peer_value(name, form, text):
    if name.endswith("_file"):
        return os.path.normpath(text.strip('"'))
    if text.startswith('"'):
        return text[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
    if form == "exprloc":
        return re.match(r"[<\w>]*", text)[0] or "<empty>"
    if form.startswith("block") or form == "data16":
        return " ".join(re.findall(r"[0-9a-f]{2}", text.rpartition(">")[2]))
    if name in ("DW_AT_ranges", "DW_AT_location"):
        # A linker leaves the ranges of discarded functions near 0, and the inspector drops them.
        items = [(int(a, 16), int(b, 16), op) for a, b, op in RANGE.findall(text)]
        words = (
            f"{a}-{b}" + (f" {op or '<empty>'}" if name != "DW_AT_ranges" else "")
            for a, b, op in items
            if a >= 0x1000
        )
        return " ".join(words)
    word = text.split()[0]
    return word if word.startswith("DW_") else str(int(word.replace("true", "1"), 0) % 2**64)


def peer_reading(program):
    dump = "llvm-dwarfdump"
    parts = re.split(r"^(0x\w+): +(\w+)\n", check_run([dump, "--show-form", program]), flags=re.M)
    entries = {
        int(offset, 16): {"tag": tag}
        | {
            name: peer_value(name, form, text)
            for name, form, text in ATTRIBUTE.findall(body)
            if name in USED
        }
        for offset, tag, body in zip(parts[1::3], parts[2::3], parts[3::3])
        if tag != "NULL"
    }
    rows, sequence, files = set(), set(), {}
    pattern = r'file_names\[ *(\d+)\]:\n +name: "(.*)"|^(0x\w+) +(\d+) +(\d+) +(\d+) (.*)'
    for number, path, *row in re.findall(pattern, check_run([dump, "--debug-line", program]), re.M):
        if path:
            files[number] = os.path.basename(path)
        elif "end_sequence" in row[4]:
            # A row at the very end of its sequence describes no code.
            rows |= {text for text in sequence if not text.startswith(f"{int(row[0], 16)} ")}
            sequence.clear()
        elif int(row[0], 16) >= 0x1000:
            sequence.add(
                f"{int(row[0], 16)} {row[1]} {row[2]} {files[row[3]]} {int('is_stmt' in row[4])}"
            )
    return entries, rows


def own_reading(program):
    entries, rows = {}, set()
    for line in check_run([BUILD / "tools/dump_dwarf", program]).split("\n"):
        name, _, value = line.partition(" ")
        if name == "entry":
            offset, tag = value.split()
            entry = entries[int(offset)] = {"tag": tag}
        elif name == "row":
            rows.add(value)
        elif name in USED:
            # The peer cannot decode these operations.
            value = re.sub(r"DW_OP_\w*(parameter_ref|implicit_pointer)", "<decoding", value)
            entry[name] = os.path.normpath(value) if name.endswith("_file") else value
    return entries, rows


def addresses_in_functions(entries):
    addresses = set()
    for entry in entries.values():
        if entry["tag"] == "DW_TAG_subprogram":
            low = int(entry.get("DW_AT_low_pc", 0))
            addresses.update(range(low, low + int(entry.get("DW_AT_high_pc", 0))))
            for span in entry.get("DW_AT_ranges", "").split():
                addresses.update(range(*map(int, span.split("-"))))
    return addresses


def check(program):
    (peer, peer_rows), (own, own_rows) = peer_reading(program), own_reading(program)
    assert len(peer) > 1000 and len(peer_rows) > 10
    assert own.keys() == peer.keys()
    differences = {
        name: f"{at:#x} {name}: {own[at].get(name)}, not {peer[at].get(name)}"
        for at in peer
        if own[at] != peer[at]
        for name in own[at] | peer[at]
        if own[at].get(name) != peer[at].get(name)
    }
    assert not differences, "\n".join(differences.values())
    # The inspector reads rows by function, and a thunk has rows but no entry.
    described = addresses_in_functions(peer)
    assert (
        sorted(own_rows ^ {row for row in peer_rows if int(row.split()[0]) in described})[:5] == []
    )


def test_a_large_unit_with_coroutines():
    check(build(large_unit(), "clang"))


# This fixture has no coroutines: llvm-dwarfdump 14 recurses for ever on the frames of GCC 12.
@pytest.mark.matrix
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler", ["gcc", "gcc-15", "clang", "clang-22"])
def test_a_large_unit_full_of_the_standard_library(compiler, version):
    check(build(large_unit("debuginfo/library_types.cpp"), compiler, flags=[version]))


def test_names_in_a_large_unit():
    found = frames("--full", "-c", crash(build(large_unit(), "clang")))
    found = [frame for frame in found if "coroutine_handle" not in frame["function"]]
    assert [frame["function"] for frame in found[:3]] == ["fail", "look_up", "answer"]
    assert found[1]["line"] > MANY
    assert {v["name"]: v["value"] for v in found[2]["variables"]}["request"] == "41"
