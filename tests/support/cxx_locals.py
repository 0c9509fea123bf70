"""How many of the variables that GCC's build of a program shows does Clang's build show too?

`python3 -m support.cxx_locals GCC_PROGRAM CLANG_PROGRAM...`, in tests/, takes pairs of programs.
It needs no core: it compares every suspend point that both builds have on the same line.
"""

import sys
from collections import Counter, defaultdict

from support.build import check_run
from support.paths import BUILD

KINDS = ("certain", "inferred", "partial", "lost", "unlisted")


def points_of(program):
    """By file and line, the variables of each point there: for each name, its kind and details."""
    points = defaultdict(list)
    for row in check_run([BUILD / "tools/dump_variables", program]).splitlines():
        kind, name, *details = row.split("\t")
        if kind == "point":
            variables = {"": ("", details[1:])}
            points[name.rpartition("/")[2], int(details[0])].append(variables)
        else:
            variables[name.replace("__closure", "this").partition("#")[0]] = (kind, details)
    return points


def compare(gcc_program, clang_program):
    """Yields each line, variable and kind once, however many instances a template has."""
    clang = points_of(clang_program)
    for place, instances in sorted(points_of(gcc_program).items()):
        shown = {
            name
            for each in instances
            for name, (kind, _) in each.items()
            if kind not in ("", "lost")
        }
        for name in sorted(shown) if place in clang else []:
            found = [(*each.get(name, ("unlisted", [])), each[""][1]) for each in clang[place]]
            # Of several awaits on a line, some may come before the declaration.
            if any(name not in each for each in instances):
                found = [each for each in found if each[0] != "unlisted"] or found
            kind, details, point = max(found, key=lambda each: KINDS.index(each[0]))  # The worst.
            yield place, name, kind, details, point


def main(programs):
    seen = {}
    for pair in zip(programs[::2], programs[1::2]):
        for place, name, kind, *_ in compare(*pair):
            seen[place, name] = kind
    counts = Counter(seen.values())
    print(len(seen), *(f"{kind} {100 * counts[kind] / len(seen):.1f}%" for kind in KINDS))


if __name__ == "__main__":
    main(sys.argv[1:])
