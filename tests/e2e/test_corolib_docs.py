"""docs/corolib.md shows the examples' real code, and the frames that they really go through."""

import os
import re

import pytest

from support.build import build, check_run
from support.cores import GDB_BATCH, TIMEOUT
from support.paths import ROOT
from support.run import coro_json, coroutines

PAGE = (ROOT / "docs/corolib.md").read_text()
EXAMPLES = ROOT / "corolib/examples"
HEADERS = ROOT / "corolib/include/corolib"
CORE_AT_EACH_LINE_OF_OUTPUT = """
set breakpoint pending on
break puts
break printf
run
set $stop = 1
while $_isvoid($_exitcode)
  eval "gcore %d.core", $stop++
  continue
end
"""


def outermost_first(found):
    awaiters = []
    while below := [each for each in found if each["awaited_by"] == awaiters]:
        yield below[0]
        awaiters = [below[0]["address"]]


def dump(example, folder):
    program = build(EXAMPLES / f"{example}.c", level="-O0", corolib=True)
    (folder / "script").write_text(CORE_AT_EACH_LINE_OF_OUTPUT)
    check_run([*GDB_BATCH, "-x", "script", program], cwd=folder, timeout=TIMEOUT)
    rows = [("stop", "coroutine", "state", "label", "variables")]
    for core in sorted(folder.glob("*.core")):
        for depth, each in enumerate(outermost_first(coroutines("-c", core))):
            shown = coro_json("show", each["address"], "-c", core)["variables"]
            values = ", ".join(f"{variable['name']} = {variable['value']}" for variable in shown)
            stop = "" if depth else core.stem
            rows.append((stop, each["function"], each["state"], each["label"] or "", values))
    return "".join("{:6}{:11}{:11}{:16}{}".format(*row).rstrip() + "\n" for row in rows)


@pytest.mark.parametrize("example", ["two-awaits", "loop", "tail-await", "fibonacci"])
def test_frame_dump(example, tmp_path):
    section = PAGE[PAGE.index(f"examples/{example}.c") :]
    assert re.search(r"```text\n(.*?)```", section, re.S)[1] == dump(example, tmp_path)


def test_every_public_name_is_in_the_man_page_with_its_signature():
    manual = check_run(
        ["man", "-l", ROOT / "corolib/corolib.3"], env={**os.environ, "MANWIDTH": "200"}
    )
    manual = re.sub(r"\s+", " ", manual)
    # The other two hold the macros' machinery, and the layouts that only an inspector reads.
    headers = [path for path in HEADERS.glob("*.h") if path.stem not in ("expand", "format")]
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    code = re.sub(r"(#define \w+)(.*\\\n)*.*", r"\1", text)
    declared = r"(?:#define |typedef struct |(?=\w+ = \d))((?:CORO|coro)_\w*[A-Za-z])\b"
    names = set(re.findall(declared, code))
    signatures = re.findall(
        r"^(?:CORO_INLINE_ )?((?:const )?\w+ \*?coro_\w*[a-z]\([^)]*\))", code, re.M
    )
    wanted = names | {
        re.sub(r"\s+", " ", each).replace("CORO_WAITABLE", "coro_wait") for each in signatures
    }
    assert {"CORO_SEMAPHORE", "coro_send", "coro_uv", "CORO_SUSPENDED"} < wanted and len(
        signatures
    ) > 50
    assert [each for each in wanted if not re.search(re.escape(each) + r"(?!\w)", manual)] == []


def test_code_is_quoted_from_the_examples():
    sources = [re.sub(r"\s+", " ", path.read_text()) for path in EXAMPLES.rglob("*.c")]
    blocks = re.findall(r"```c\n(.*?)```", PAGE, re.S)
    assert len(blocks) >= 5
    for block in blocks:
        assert any(re.sub(r"\s+", " ", block) in source for source in sources), block
