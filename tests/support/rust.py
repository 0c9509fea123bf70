"""Builds Rust fixtures. Cargo builds the crates once for each suite; rustc builds each program."""

import json
import os

from support.build import cached, check_run
from support.paths import FIXTURES, TOOLS

# Debian's suites, for their crates: tokio 1.24 and smol 1.3, then tokio 1.43 and smol 2.0.
SUITES = ["bookworm", "trixie"]
TASK_DUMP = ("--cfg", "tokio_unstable", "--cfg", "tokio_taskdump")

# The folder of the tools, rustc's name for the target, and the linker.
NATIVE = "rust", "x86_64-unknown-linux-gnu", "gcc"
ARM64 = "rust-arm64", "aarch64-unknown-linux-gnu", "aarch64-linux-gnu-gcc"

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


def _libraries(suite, configuration, toolchain):
    """The flags that give rustc the suite's crates."""
    registry = TOOLS / f"crates-{suite}/registry"
    tools, target, _ = toolchain
    flags = ["-C", "embed-bitcode=yes", *configuration]

    def make(folder):
        (folder / "Cargo.toml").write_text(_MANIFEST)
        (folder / "empty.rs").touch()
        command = [
            TOOLS / tools / "bin/cargo",
            "build",
            "--release",
            "--offline",
            "--target",
            target,
        ]
        command += ["--message-format=json", "--config", 'source.crates-io.replace-with="debian"']
        command += ["--config", f'source.debian.directory="{registry}"']
        environment = {
            "RUSTC": str(TOOLS / tools / "bin/rustc"),
            "RUSTFLAGS": " ".join(flags),
            "CARGO_HOME": "home",
        }
        environment["CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER"] = "gcc"
        output = check_run(command, cwd=folder, env={**os.environ, **environment})
        built = [json.loads(line) for line in output.splitlines()]
        paths = {
            each["target"]["name"]: each["filenames"][0] for each in built if "filenames" in each
        }
        (folder / "paths.json").write_text(json.dumps(paths))

    folder = cached(f"crates-{suite}", [_MANIFEST, str(registry), target, *flags], make)
    paths = json.loads((folder / "paths.json").read_text())
    search = [f"-Ldependency={folder}/target/{each}/release/deps" for each in (target, ".")]
    return [*search, *(f"--extern={name}={paths[name]}" for name in _CRATES)]


def build_rust(source, suite="trixie", flags=(), configuration=(), toolchain=NATIVE):
    """The path of a program, built as a release with `debug = true` unless the flags say otherwise.

    The source is a whole path or relative to tests/fixtures. The crates share the `configuration`.
    """
    source = FIXTURES / source
    tools, target, linker = toolchain
    command = [TOOLS / tools / "bin/rustc", f"--target={target}", f"-Clinker={linker}"]
    command += ["--edition=2021", "-Copt-level=3", "-Cdebuginfo=2", *flags, *configuration]
    command += [*_libraries(suite, configuration, toolchain), source, "-o", source.stem]
    inputs = [*map(str, command), source, FIXTURES / "rust/rest.rs"]
    return cached(source.stem, inputs, lambda out: check_run(command, cwd=out)) / source.stem
