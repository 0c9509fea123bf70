"""Runs AArch64 programs under a real arm64 kernel, in an emulated machine with no network.

A file has the same path there as here, so a core that comes out needs no --sysroot.
"""

import contextlib
import re
import shlex
import stat
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from support.build import ARM64, ARM64_LIBRARIES, check_run

ROOT = ARM64 / "root"
TIMEOUT = 180
_LOADER = "ld-linux-aarch64.so.1"
_MODULES = ["virtio", "virtio_ring", "virtio_mmio", "virtio_blk"]


def is_arm64(program):
    with contextlib.suppress(OSError), open(program, "rb") as file:
        head = file.read(20)
        return head[:4] == b"\x7fELF" and head[18:] == b"\xb7\0"
    return False


@cache
def _needs(program):
    """The libraries that it loads at its start, by the names that it knows them by."""
    dynamic = check_run(["readelf", "-d", program])
    own = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)
    folders = [Path(folder) for each in own for folder in each.split(":")] + ARM64_LIBRARIES
    found = set()
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        library = next(folder / name for folder in folders if (folder / name).exists())
        found |= {library, *_needs(library)}
    return found


def _archive(entries):
    """An initramfs of (path, mode, bytes), in cpio's "new ASCII" format."""
    folders = {parent for path, _, _ in entries for parent in Path(path).parents}
    entries = [(folder, stat.S_IFDIR | 0o755, b"") for folder in sorted(folders)] + entries
    out = bytearray()
    for number, (path, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        name = (str(path).lstrip("/") or ".").encode() + b"\0"
        fields = [number, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0]
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, data):
            out += part
            out += bytes(-len(out) % 4)
    return out


def machine(folder, script, files, pages="4k"):
    """The command that boots a machine, which runs the shell script in /out and then stops.

    What it leaves in /out ends up in `folder`/disk, as a tar file. Its serial port is the
    command's standard input and output.
    """
    kernel = ARM64 / f"kernel-{pages}"
    modules = [kernel / f"{name}.ko" for name in _MODULES if (kernel / f"{name}.ko").exists()]
    # The C library loads libgcc when a thread is cancelled or ends early.
    files = {*map(Path, files), ARM64_LIBRARIES[0] / _LOADER, ARM64_LIBRARIES[0] / "libgcc_s.so.1"}
    files |= {library for file in files if is_arm64(file) for library in _needs(file)}
    init = f"""#!/bin/busybox sh
        /bin/busybox mkdir -p /dev /proc /tmp /out; /bin/busybox --install -s /bin
        mount -t devtmpfs dev /dev; mount -t proc proc /proc; ifconfig lo up
        for module in {" ".join(map(str, modules))}; do insmod $module; done
        export LD_LIBRARY_PATH={":".join(map(str, ARM64_LIBRARIES))}
        ulimit -c unlimited; cd /out; sh /script; tar cf /dev/vda .; sync; poweroff -f
    """
    program = stat.S_IFREG | 0o755
    entries = [(path, program, path.read_bytes()) for path in sorted([*files, *modules])]
    entries += [
        ("/bin/busybox", program, (ROOT / "bin/busybox").read_bytes()),
        (f"/lib/{_LOADER}", stat.S_IFLNK | 0o777, bytes(ARM64_LIBRARIES[0] / _LOADER)),
        ("/init", program, init.encode()),
        ("/script", program, script.encode()),
    ]
    (folder / "initramfs").write_bytes(_archive(entries))
    with open(folder / "disk", "wb") as disk:
        disk.truncate(2 << 30)
    return [
        *("qemu-system-aarch64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-M", "virt", "-cpu", "max,pauth-impdef=on,sme=off"),
        *("-m", "768M", "-serial", "stdio", "-kernel", kernel / "image"),
        *(
            "-initrd",
            folder / "initramfs",
            "-append",
            "console=ttyAMA0 loglevel=0 panic=-1 cryptomgr.notests",
        ),
        *("-drive", f"file={folder}/disk,format=raw,if=none,id=disk"),
        *("-device", "virtio-blk-device,drive=disk"),
    ]


def run(script, files, out, **options):
    """Runs a shell script there, and puts the files that it makes in the folder `out`."""
    with tempfile.TemporaryDirectory() as work:
        console = check_run(
            machine(Path(work), script, files, **options), timeout=TIMEOUT, input=""
        )
        with tarfile.open(Path(work) / "disk", "r:") as disk:
            assert disk.getnames(), f"the machine did not finish: {console}"
            disk.extractall(out)
    return console


def dump_cores(commands, **options):
    """Runs the command of each folder, in one boot, and leaves its `core` and `output` there."""
    script, files = "", set()
    for index, command in enumerate(commands.values()):
        words = [str(word) for word in command]
        script += f"mkdir {index}; (cd {index}; {shlex.join(words)} >output)\n"
        files |= {word for word in words if word.startswith("/") and Path(word).is_file()}
    with tempfile.TemporaryDirectory(dir=next(iter(commands))) as out:
        console = run(script, files, out, **options)
        for index, (folder, command) in enumerate(commands.items()):
            assert Path(out, str(index), "core").exists(), f"{command} left no core: {console}"
            for name in ("core", "output"):
                Path(out, str(index), name).rename(folder / name)
