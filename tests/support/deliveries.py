"""Two small programs, one on corolib and one in C++, and all that coro should say of them."""

import re
import shutil
from pathlib import Path

from support.build import build, check_run, line_of
from support.cores import crash
from support.paths import FIXTURES
from support.run import coro_json

FOLDER = FIXTURES / "debuginfo"
SOURCES = {"c": ("depot.c", "depot_scales.c"), "cxx": ("market.cc", "market_scales.cc")}
PROGRAMS = [(language, compiler) for language in SOURCES for compiler in ("gcc", "clang")]


class Delivery:
    """One build of a program, and its core."""

    def __init__(self, language, compiler, flags=(), folder=FOLDER, sources=None):
        self.language, self.compiler, self.folder = language, compiler, folder
        sources = [folder / name for name in sources or SOURCES[language]]
        flags = ["-Wl,--build-id", *flags]
        self.program = build(sources, compiler, flags=flags, corolib=language == "c")
        self.core = crash(self.program)

    def copy_to(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(self.program, folder))

    def expected_frames(self):
        main, scales = SOURCES[self.language]
        scope, inspector = ("", "") if self.language == "c" else ("market::", "inspector::")
        marks = [
            ("fault", "fault.h", "fault"),
            (f"{scope}{inspector}inspect", scales, "inspect"),
            (f"{scope}weigh", scales, "weigh"),
            (f"{scope}ship", main, "ship"),
            ("main", main, "main"),
            (f"{scope}weigh", scales, "pause"),
            (f"{scope}ship", main, "ship"),
        ]
        return [(name, self.folder / file, line_of(FOLDER / file, m)) for name, file, m in marks]

    def check(self, *options, **keywords):
        """Checks the answer against the source, and returns it without its addresses."""
        answer = coro_json("bt", "--all", "--full", "-c", self.core, *options, **keywords)
        assert answer["warnings"] == [], answer["warnings"]
        thread, chains = answer["backtraces"]
        frames = [f for f in thread["frames"] + chains["frames"] if not _is_library(f)]
        found = [(frame["function"], Path(frame["file"]), frame["line"]) for frame in frames]
        assert (found, chains["count"]) == (self.expected_frames(), 2), found

        values = [{v["name"]: v["value"] for v in frame["variables"]} for frame in frames]
        assert values[0] == {"nowhere": "0x0"}
        for weigh, ship in (values[2:4], values[5:7]):
            order = int(weigh["order"])
            assert weigh["parcel"] == f"{{weight = {order * 10}, fragile = 1, shelf = -3}}"
            assert (int(ship["order"]), ship["carrier"]) == (order, f"{{fleet = {order + 1}}}")
        assert values[2]["order"] == "9"

        listed = coro_json("list", "-c", self.core, *options, **keywords)["coroutines"]
        keys = ("function", "state", "label", "line", "size", "inferred")
        return {
            "coroutines": sorted(str([coroutine[key] for key in keys]) for coroutine in listed),
            "variables": [
                [(v["name"], v["type"], _without_addresses(v["value"])) for v in f["variables"]]
                for f in frames[2:4]
            ],
        }


def _is_library(frame):
    return frame["function"].startswith(("coro_resume", "std::"))


def _without_addresses(value):
    return re.sub(r"0x[0-9a-f]+( <[\w.]+(\+\d+)?>)?", "ADDRESS", value)


def build_id(program):
    return re.search(r"Build ID: (\w+)", check_run(["readelf", "-n", program]))[1]


def by_build_id(folder, program):
    """Where a folder of debug files has this program's."""
    digits = build_id(program)
    path = folder / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def split_off(program, debug_file, link=False):
    """Moves a program's DWARF and symbols to a file of their own."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    check_run(["objcopy", "--only-keep-debug", program, debug_file])
    check_run(["objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, program])
    return debug_file
