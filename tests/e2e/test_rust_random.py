"""Generated Rust programs: every pending future, no ghost, and no wrong line or variable."""

import os

import pytest

from support.build import generated
from support.cores import crash
from support.run import coro_json
from support.rust import build_rust
from support.rust_programs import Program

pytestmark = pytest.mark.matrix

V0 = "-Csymbol-mangling-version=v0"
CASES = [
    ("trixie", "multi", ()),
    ("trixie", "local", (V0, "-Ccodegen-units=1")),
    ("trixie", "smol", ("-Cpanic=abort",)),
    ("trixie", "multi", ("-Clto=fat", "-Ccodegen-units=1")),
    ("bookworm", "current", ("-Copt-level=0",)),
    ("bookworm", "smol", (V0, "-Copt-level=s")),
]
# Set it to try other programs.
FIRST_SEED = int(os.environ.get("RUST_SEED", "1"))


def own_awaiter(found, by_address):
    """The nearest awaiter that the program itself has written."""
    while found["awaited_by"]:
        found = by_address[found["awaited_by"][0]]
        if not found["library"]:
            return found
    return None


@pytest.mark.parametrize(("number", "case"), enumerate(CASES))
def test_every_future_and_no_ghost(number, case):
    suite, scheduler, flags = case
    program = Program(FIRST_SEED + number, scheduler)
    core = crash(build_rust(generated("random.rs", program.text), suite, flags))
    listing = coro_json("list", "-c", core)
    assert not listing.get("warnings")
    by_address = {each["address"]: each for each in listing["coroutines"]}
    own = [each for each in listing["coroutines"] if not each["library"]]
    expected = {f"random::{future.function}": future for future in program.pending}
    assert sorted(each["function"] for each in own) == sorted(expected)

    for found in own:
        future = expected[found["function"]]
        assert (found["state"], found["line"]) == ("suspended", future.line), found
        assert not found["inferred"], found
        awaiter = own_awaiter(found, by_address)
        assert (awaiter and expected[awaiter["function"]]) is future.parent, found
        shown = coro_json("show", found["address"], "-c", core)["variables"]
        values = {variable["name"]: variable["value"] for variable in shown}
        assert {name: values.get(name) for name in future.alive} == future.alive, found
        # With panic=abort, nothing may be left of the code that would drop the outermost future.
        may_doubt = "-Cpanic=abort" in flags and future.function == "root"
        trusted = {each["name"] for each in shown if not (may_doubt and each["inferred"])}
        assert not set(future.moved) & trusted, found
