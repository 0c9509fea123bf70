"""Who awaits whom, by the names of functions."""

import re

from support.paths import FIXTURES
from support.run import coro_json, coroutines


def marked_awaiters(source):
    """For each function of a fixture whose first line ends with `// <- NAMES`, those names."""
    marked = re.findall(r"^\S.*? (\w+)\(.*// <-(.*)", (FIXTURES / source).read_text(), re.MULTILINE)
    return {name: sorted(awaiters.split()) for name, awaiters in marked}


def named_links(core, *options):
    """Each coroutine, with the sorted names of those that await it."""
    found = coroutines("-c", core, *options)
    names = {each["address"]: each["function"] for each in found}
    return [(each, sorted(names[address] for address in each["awaited_by"])) for each in found]


def shown(function, *target):
    """What `coro show` says of the one coroutine of a function."""
    (found,) = [each for each in coroutines(*target) if each["function"] == function]
    return coro_json("show", found["address"], *target)["coroutine"]
