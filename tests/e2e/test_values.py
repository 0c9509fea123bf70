"""How values print. The fixtures say what each must look like."""

import random
import re
import struct

import pytest

from support.build import LIBCXX, build, generated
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
    core = crash(build(source, compiler, "-O0", flags, corolib=source == "values/frames.c"))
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
        pytest.param("gcc", ["-D_GLIBCXX_USE_CXX11_ABI=0"], marks=matrix),
    ],
)
def test_standard_library(compiler, flags):
    check("values/library.cc", compiler, flags)


@matrix
@pytest.mark.parametrize(("compiler", "flags"), [("gcc-15", []), ("clang-19", LIBCXX)])
def test_newer_standard_library(compiler, flags):
    check("values/newer.cc", compiler, [*flags, "-std=c++23"])


def test_a_local_is_not_shown_before_its_declaration():
    assert "too_late" not in printed_values("values/plain.c", "gcc")


def test_corolib_frames():
    check("values/frames.c", "gcc")


def test_large_values_are_cut_and_say_so():
    printed = printed_values("values/plain.c", "gcc")
    assert printed["many"] == "{" + ", ".join(map(str, range(200))) + ", ... <1000 in all>}"
    assert printed["essay"] == '"' + "x" * 1024 + '"... <3000 in all>'
    assert len(printed["crowd"]) < 4200 and printed["crowd"].endswith("... <150 in all>}")


def random_struct(chance, depth=0):
    """The declaration of a struct with random members, an initialiser, and how that must print."""
    members, values, texts = [], [], []
    for name in (f"m{number}" for number in range(chance.randint(1, 6))):
        if depth < 2 and chance.random() < 0.2:
            declaration, value, text = random_struct(chance, depth + 1)
            members.append(f"{declaration} {name};")
        else:
            kind, size = chance.choice([("short", 16), ("int", 32), ("long", 64)])
            bits, is_signed = chance.choice([size, chance.randint(1, size)]), chance.random() < 0.5
            text = chance.getrandbits(bits) - (is_signed << (bits - 1))
            value = f"{text % 2**64}UL"
            width = f" : {bits}" if bits < size else ""
            members.append(f"{'signed' if is_signed else 'unsigned'} {kind} {name}{width};")
        values.append(value)
        texts.append(f"{name} = {text}")
    packing = chance.choice(["", "__attribute__((packed))"])
    parts = (" ".join(members), ", ".join(values), ", ".join(texts))
    return f"struct {packing} {{{parts[0]}}}", f"{{{parts[1]}}}", f"{{{parts[2]}}}"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_random_structs_and_numbers(compiler, dwarf):
    chance = random.Random(7)
    structs = {f"s{number}": random_struct(chance) for number in range(80)}
    # Without the top bit of the exponent, so that none is a NaN.
    bits = (chance.getrandbits(64) & ~(1 << chance.randint(52, 62)) for _ in range(80))
    doubles = {
        f"d{n}": struct.unpack("d", struct.pack("Q", each))[0] for n, each in enumerate(bits)
    }
    lines = [
        f"{declaration} {name} = {value};" for name, (declaration, value, _) in structs.items()
    ]
    lines += [f"double {name} = {value.hex()};" for name, value in doubles.items()]
    text = "void stop(void) {\n" + "\n".join(lines) + "\n__builtin_trap(); }\n"
    source = generated("random.c", text + "int main(void) { stop(); }\n")

    printed = printed_values(source, compiler, [dwarf, "-w"])
    assert {name: printed[name] for name in structs} == {n: each[2] for n, each in structs.items()}
    assert {name: float(printed[name]) for name in doubles} == doubles
