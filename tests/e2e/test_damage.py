"""On any bytes as core, program or debug file, coro ends soon with an answer or a clear message."""

import json
import random
import re
import resource
import shutil
import struct
import subprocess

import pytest

from support import elf
from support.build import check_run
from support.cores import crash
from support.paths import PLAIN_CORO
from support.run import coro
from support.station import announced, listed, station

VERBS = [["bt", "--full"], ["bt", "--all", "--full"], ["list"], ["tree"], ["doctor"], ["stats"]]
SEEDS = [
    pytest.param(range(20), id="quick"),
    pytest.param(range(20, 120), id="long", marks=pytest.mark.matrix),
]
EDGES = [0, 1, 8, 0xFFFF, 1 << 31, (1 << 32) - 1, 1 << 40, (1 << 63) - 1, 1 << 63, (1 << 64) - 8]


def set_limits():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def check_survives(seed, damaged, *target):
    verb = VERBS[seed % len(VERBS)]
    form = ["--json"] if seed % 5 == 0 else []
    done = coro(*verb, *form, *target, status=None, program=PLAIN_CORO, preexec_fn=set_limits)
    context = f"seed {seed}: {verb}: {done.returncode}: {done.stderr}"
    assert done.returncode in (0, 1, 2), context
    assert not re.search("[\0-\x08\x0b-\x1f\x7f]", done.stdout + done.stderr), context
    if done.returncode == 2:
        assert damaged.name in done.stderr, context
    elif form:
        assert json.loads(done.stdout)["schema"] == 1


def mutated(original, places, seed):
    """A copy with some bytes and words changed, each within one of the ranges of `places`."""
    chance = random.Random(seed)
    data = bytearray(original)
    for _ in range(chance.choice([1, 3, 10, 100])):
        place = chance.choice(chance.choice(places))
        word, other = (
            min(p & ~7, len(data) - 8) for p in (place, chance.choice(chance.choice(places)))
        )
        kind = chance.randrange(4)
        if kind == 0:
            struct.pack_into("<Q", data, word, chance.choice(EDGES))
        elif kind == 1:
            data[word : word + 8] = original[other : other + 8]
        else:
            data[place] = chance.randrange(256)
    return data[: chance.randrange(len(data))] if chance.randrange(10) == 0 else data


def used_words(data, segment):
    span = range(segment.offset, segment.offset + segment.file_size, 8)
    return [place for place in span if data[place : place + 8] != bytes(8)]


@pytest.mark.parametrize("seeds", SEEDS)
def test_damaged_core(seeds, tmp_path):
    core = crash(station(), "crash")
    data, path = core.path.read_bytes(), tmp_path / "damaged-core"
    segments = elf.segments(data)
    structure = [range(64 + 56 * len(segments))]
    structure += [
        used_words(data, segment)[:150] for segment in segments if segment.type == elf.PT_NOTE
    ]
    memory = [used_words(data, segment) for segment in segments if segment.flags & elf.PF_W]
    memory = [words for words in memory if words]
    frames = [elf.offset_of(data, int(address, 16)) for address in announced(core.output)]
    frames = [range(start - 16, start + 64) for start in frames]
    for seed in seeds:
        for places in (structure, memory, frames):
            path.write_bytes(mutated(data, places, seed))
            check_survives(seed, path, "-c", path)


@pytest.mark.parametrize("packer", ["zstd", "lz4", "xz", "gzip"])
def test_damaged_compressed_core(packer, tmp_path):
    data = subprocess.check_output([packer, "-1", "-c", crash(station(), "crash").path])
    path = tmp_path / "damaged-pack"
    for seed in range(6):
        path.write_bytes(mutated(data, [range(32), range(len(data))], seed))
        check_survives(seed, path, "-c", path)


@pytest.mark.parametrize("seeds", SEEDS)
def test_damaged_program(seeds, tmp_path):
    core = crash(station(), "crash")
    data, path = station().read_bytes(), tmp_path / "damaged-program"
    for seed in seeds:
        path.write_bytes(mutated(data, [range(1024), *elf.sections(data).values()], seed))
        check_survives(seed, path, "-c", core, "-e", path)


@pytest.mark.parametrize("seeds", SEEDS)
def test_damaged_debug_file(seeds, tmp_path):
    core = crash(station(), "crash")
    path, stripped = tmp_path / "damaged.debug", tmp_path / "stripped"
    check_run(["objcopy", "--only-keep-debug", station(), path])
    check_run(["objcopy", "--strip-all", f"--add-gnu-debuglink={path}", station(), stripped])
    assert listed("-c", core, "-e", stripped) == (announced(core.output), "")
    data = path.read_bytes()
    places = [span for name, span in elf.sections(data).items() if "note" not in name]
    for seed in seeds:
        path.write_bytes(mutated(data, places, seed))
        check_survives(seed, path, "-c", core, "-e", stripped)


def test_escape_sequences_in_paths_and_strings_stay_text(tmp_path):
    program = tmp_path / "station\033[2J"
    shutil.copy(station(), program)
    core = crash(program, "crash")
    address = next(a for a, name in announced(core.output).items() if name == "read_order")
    shown = coro("show", address, "-c", core).stdout
    program.unlink()
    missing = coro("list", "-c", core).stderr
    shutil.rmtree(core.path.parent)
    assert "]0;title" in shown and "[2J" in missing
    assert "\033" not in shown + missing and "\a" not in shown
