"""Checks that each folder includes only those before it, and each library has one user."""

import re
import sys
from pathlib import Path

LAYERS = [
    "base",
    "unwind",
    "target",
    "heap",
    "debuginfo",
    "value",
    "model",
    "trace",
    "snapshot",
    "analysis",
    "report",
    "command",
    "engine",
    "cli",
]
SOLE_USERS = {"libdwarf": "debuginfo", "dwarf.h": "debuginfo", "libunwind": "unwind"}


def faults(path):
    layer = path.parts[1] if path.parts[0] == "inspector" else path.parts[0]
    for header in re.findall(r'^#\s*include [<"](.*)[">]', path.read_text(), re.MULTILINE):
        used = header.split("/")[0]
        if used in LAYERS and LAYERS.index(used) > LAYERS.index(layer):
            yield f"{path}: {layer} may not include {header}"
        for library, user in SOLE_USERS.items():
            if header.startswith(library) and layer != user:
                yield f"{path}: only {user} may include {header}"


sources = [path for top in ("inspector", "unwind") for path in Path(top).rglob("*.[ch]")]
sys.exit("\n".join(fault for path in sources for fault in faults(path)) or 0)
