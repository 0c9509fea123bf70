"""Checks that each folder includes only those before it, and each library has one user."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A folder's parts, in order. A part may include the parts before it, and the headers that lie
# directly in its folder. Files that lie directly in a folder may include all its parts.
ORDER = {
    "": """
        base processor code unwind target libc heap debuginfo value runtime model trace
        snapshot analysis report command engine cli
    """,
    "target": "modules core process debugger",
    "debuginfo": "files symbols dwarf types scopes locations source",
    "runtime": "libraries",
    "model/cxx": "body points links waits variables liveness running",
    "analysis": "threads waits memory summary doctor",
}
# No file outside a part of these folders may include its headers.
PRIVATE_PARTS = {"model"}
# In these folders no file may depend on itself through others. A header and its source are one.
WITHOUT_CIRCLES = ["model/cxx/links"]
SOLE_USERS = {
    "libdwarf": "debuginfo",
    "dwarf.h": "debuginfo",
    "libunwind": "unwind",
    "Zydis": "processor",
}


def folders(path):
    return Path(str(path).removeprefix("inspector/")).parts[:-1]


def order_fault(source, header):
    """Why a file in the folders `source` may not include one in `header`, or None."""
    for depth, used in enumerate(header):
        parent = "/".join(header[:depth])
        own = source[depth] if source[:depth] == header[:depth] and depth < len(source) else None
        parts = ORDER.get(parent, "").split()
        if parent in PRIVATE_PARTS and own != used:
            return f"it is private to {parent}/{used}"
        if own in parts and used in parts and parts.index(used) > parts.index(own):
            return f"{used} comes after {own}"
    return None


def faults(path):
    source = folders(path)
    for depth, part in enumerate(source):
        parent = "/".join(source[:depth])
        if parent in ORDER and part not in ORDER[parent].split():
            yield f"{path}: {part} has no place in the order of {Path(__file__).name}"
    for header in re.findall(r'^#\s*include [<"](.*)[">]', path.read_text(), re.MULTILINE):
        if fault := order_fault(source, folders(header)):
            yield f"{path}: may not include {header}: {fault}"
        for library, user in SOLE_USERS.items():
            if header.startswith(library) and source[0] != user:
                yield f"{path}: only {user} may include {header}"


def circles(folder):
    needs: dict[str, set[str]] = {}
    for path in Path("inspector", folder).glob("*.[ch]"):
        included = re.findall(rf'^#\s*include "{folder}/(\w+)\.h"', path.read_text(), re.MULTILINE)
        needs.setdefault(path.stem, set()).update(set(included) - {path.stem})
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield f"inspector/{folder}: a circle of includes: {' -> '.join(reversed(error.args[1]))}"


sources = [path for top in ("inspector", "unwind") for path in Path(top).rglob("*.[ch]")]
found = [fault for path in sources for fault in faults(path)]
found += [fault for folder in WITHOUT_CIRCLES for fault in circles(folder)]
sys.exit("\n".join(found) or 0)
