"""What corolib costs at run time, beside C++20 and Boost.Context. Usage: cost.py FOLDER"""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
COROLIB = HERE.parents[2] / "corolib"
CASES = ["resume", "yield", "await", "await-unallocated", "await-queued"]
# Contenders take turns, so that a busy spell does not fall on one of them alone.
TURNS = 15
# At five cycles an operation, where a loop happens to lie matters more than what is in it.
FLAGS = ["-O2", "-g", "-DNDEBUG", "-falign-functions=64", "-falign-loops=64"]

Figures = dict[str, float]


def build(folder: Path) -> dict[str, Path]:
    library = [f"-I{COROLIB}/include", *map(str, sorted(COROLIB.glob("src/*.c")))]
    commands = {}
    for c, cxx in (("gcc", "g++"), ("clang", "clang++")):
        commands[f"corolib, {c}"] = [c, "-std=gnu11", f"{HERE}/corolib.c", *library]
        commands[f"C++20, {c}"] = [cxx, "-std=c++20", f"{HERE}/cxx20.cc"]
    commands["Boost.Context"] = ["g++", f"{HERE}/context.cc", "-lboost_context"]
    folder.mkdir(parents=True, exist_ok=True)
    programs = {name: folder / name.replace(", ", "-") for name in commands}
    for name, command in commands.items():
        subprocess.run([*command, *FLAGS, "-o", programs[name]], check=True)
    return programs


def measure(programs: dict[str, Path]) -> dict[str, Figures]:
    best: dict[str, Figures] = {name: {} for name in programs}
    for _ in range(TURNS):
        for name, program in programs.items():
            for line in subprocess.check_output([program], text=True).splitlines():
                case, figure = line.split()
                best[name][case] = min(float(figure), best[name].get(case, float("inf")))
    return best


def judge(compiler: str, ours: Figures, theirs: Figures) -> None:
    resume, step = (ours[case] / theirs[case] for case in ("resume", "yield"))
    embedded = theirs["await"] / ours["await-unallocated"]
    for claim, figure, holds in (
        ("resume, times C++20's (at most 1.25)", f"{resume:.2f}", resume <= 1.25),
        ("yield, times C++20's (at most 1.25)", f"{step:.2f}", step <= 1.25),
        ("embedded await, times faster (at least 2)", f"{embedded:.2f}", embedded >= 2),
        ("allocations by embedded awaits (none)", ours["allocations"], not ours["allocations"]),
        ("header bytes (16)", ours["header"], ours["header"] == 16),
    ):
        shown = figure if isinstance(figure, str) else int(figure)
        print(f"{compiler:6} {claim:44} {shown:>5}  {'ok' if holds else 'SHORT'}")


def main() -> None:
    figures = measure(build(Path(sys.argv[1])))
    print(f"{'ns of CPU':16}" + "".join(f"{case:>19}" for case in CASES))
    for name, row in figures.items():
        cells = (f"{row[case]:19.2f}" if case in row else f"{'-':>19}" for case in CASES)
        print(f"{name:16}" + "".join(cells))
    print()
    for compiler in ("gcc", "clang"):
        judge(compiler, figures[f"corolib, {compiler}"], figures[f"C++20, {compiler}"])


if __name__ == "__main__":
    main()
