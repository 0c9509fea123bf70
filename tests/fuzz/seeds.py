"""Fills a folder with a first corpus for each harness, from real programs and their cores."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import elf  # noqa: E402
from support.build import build, generated  # noqa: E402
from support.cores import crash  # noqa: E402

CRASH = "static int value, *pointer = &value;\nint main(void) { return pointer[1L << 40]; }\n"


def without_bulk(core):
    """A core with no more than two pages of each segment."""
    data = core.path.read_bytes()
    segments = elf.segments(data)
    small = bytearray(data[: 64 + 56 * len(segments)])
    for index, segment in enumerate(segments):
        size = min(segment.file_size, 8192 if segment.flags & elf.PF_W else 4096)
        size = segment.file_size if segment.type == elf.PT_NOTE else size
        elf.set_segment(small, index, segment._replace(offset=len(small), file_size=size))
        small += data[segment.offset : segment.offset + size]
    return small


def core_seeds():
    source = generated("crash.c", CRASH)
    for flags in (["-no-pie", "-Wl,--build-id=none"], ["-Wl,-z,pack-relative-relocs"]):
        program = build(source, flags=[*flags, "-s"])
        yield program.read_bytes()
        for gcore in (False, True):
            core = without_bulk(crash(program, gcore=gcore))
            yield bytes(core)
            elf.hide_note(core, elf.NT_FILE)
            yield bytes(core)


def main(folder):
    for name, seeds in {"core": core_seeds}.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / name / f"seed-{number}").write_bytes(seed)


main(Path(sys.argv[1]))
