"""Builds Rust fixtures. Cargo builds the crates once for each suite; rustc builds each program."""

import json
import os

from support.build import cached, check_run
from support.paths import FIXTURES, TOOLS

# Debian's suites, for their crates: tokio 1.24 and smol 1.3, then tokio 1.43 and smol 2.0.
SUITES = ["bookworm", "trixie"]
TASK_DUMP = ("--cfg", "tokio_unstable", "--cfg", "tokio_taskdump")

_RUSTC = TOOLS / "rust/bin/rustc"
_LINKER = ["-C", "linker=gcc"]
_CRATES = "tokio", "futures", "smol"
_MANIFEST = """
[package]
name = "crates"
version = "0.1.0"
edition = "2021"
[lib]
path = "empty.rs"
[dependencies]
tokio.version = "1"
tokio.features = ["rt-multi-thread", "macros", "sync", "time", "net", "io-util"]
futures = "0.3"
smol = "*"
[profile.release]
debug = true
[workspace]
"""


def _libraries(suite, configuration):
    """The flags that give rustc the suite's crates."""
    registry = TOOLS / f"crates-{suite}/registry"
    flags = [*_LINKER, "-C", "embed-bitcode=yes", *configuration]

    def make(folder):
        (folder / "Cargo.toml").write_text(_MANIFEST)
        (folder / "empty.rs").touch()
        command = [TOOLS / "rust/bin/cargo", "build", "--release", "--offline"]
        command += ["--message-format=json", "--config", 'source.crates-io.replace-with="debian"']
        command += ["--config", f'source.debian.directory="{registry}"']
        environment = {"RUSTC": str(_RUSTC), "RUSTFLAGS": " ".join(flags), "CARGO_HOME": "home"}
        output = check_run(command, cwd=folder, env={**os.environ, **environment})
        built = [json.loads(line) for line in output.splitlines()]
        paths = {
            each["target"]["name"]: each["filenames"][0] for each in built if "filenames" in each
        }
        (folder / "paths.json").write_text(json.dumps(paths))

    folder = cached(f"crates-{suite}", [_MANIFEST, str(registry), *flags], make)
    paths = json.loads((folder / "paths.json").read_text())
    search = f"-Ldependency={folder}/target/release/deps"
    return [search, *(f"--extern={name}={paths[name]}" for name in _CRATES)]


def build_rust(source, suite="trixie", flags=(), configuration=()):
    """The path of a program, built as a release with `debug = true` unless the flags say otherwise.

    The source is a whole path or relative to tests/fixtures. The crates share the `configuration`.
    """
    source = FIXTURES / source
    command = [_RUSTC, "--edition=2021", "-Copt-level=3", "-Cdebuginfo=2", *_LINKER, *flags]
    command += [*configuration, *_libraries(suite, configuration), source, "-o", source.stem]
    inputs = [*map(str, command), source, FIXTURES / "rust/rest.rs"]
    return cached(source.stem, inputs, lambda out: check_run(command, cwd=out)) / source.stem
