"""Makes a first corpus for each harness, from real programs and their cores."""

import sys
from pathlib import Path

from support import elf
from support.build import build, generated
from support.cores import crash, gcore, running
from support.paths import BUILD, FIXTURES, ROOT
from support.run import coro
from support.station import SOURCE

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
        for by_gdb in (False, True):
            core = without_bulk(crash(program, gcore=by_gdb))
            yield bytes(core)
            elf.hide_note(core, elf.NT_FILE)
            yield bytes(core)


def program_seeds():
    for compiler in ("gcc", "clang"):
        yield build(SOURCE, compiler).read_bytes()
        for flag in ("-gdwarf-4", "-gdwarf-5", "-gz", "-fdebug-types-section"):
            flags = [flag, "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]
            yield build("target/tiny.c", compiler, flags=flags).read_bytes()
    yield build(ROOT / "corolib/examples/fibonacci.c", corolib=True).read_bytes()


def text_seeds():
    yield (FIXTURES / "links/custom.rules").read_bytes()
    yield coro("list", "--json", "-c", crash(build(SOURCE), "crash")).stdout.encode()
    for name in ("maps", "smaps", "status", "syscall"):
        yield Path("/proc/self", name).read_bytes()[:2000]


def collect_cores(folder):
    """The cores whose memory fuzz_memory.c changes."""
    folder.mkdir(parents=True, exist_ok=True)
    cores = [crash(build(SOURCE, compiler), "crash", "thread") for compiler in ("gcc", "clang")]
    cores += [
        crash(BUILD / "demo/demo"),
        crash(build("fiber/contexts.c"), "zoo"),
        crash(build("fiber/boost.cc", flags=["-lboost_context", "-lboost_fiber"]), "zoo"),
        crash(build("links/styles.cc")),
        crash(build("values/library.cc", level="-O0")),
        crash(build("exceptions/throws.cc"), "nested", "coroutine"),
        crash(build("diagnosis/bugs.c", corolib=True), "lock_order", "buggy"),
    ]
    for number, core in enumerate(cores):
        (folder / f"crash-{number}").unlink(missing_ok=True)
        (folder / f"crash-{number}").symlink_to(core.path)
    with running(BUILD / "examples/deadlock") as process:
        gcore(process, folder / "hang")


def memory_seeds():
    return (bytes([core, verb]) + bytes(8) for core in range(10) for verb in range(8))


def main(folder):
    collect_cores(folder / "cores")
    for seeds in (core_seeds, memory_seeds, program_seeds, text_seeds):
        corpus = folder / "corpus" / seeds.__name__.removesuffix("_seeds")
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (corpus / f"seed-{number}").write_bytes(seed)


main(Path(sys.argv[1]))
