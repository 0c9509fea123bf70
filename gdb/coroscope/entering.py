"""What makes `coro step` stop sooner than `coro next`: the coroutine calls or awaits other code.

Nothing is single-stepped through a library. There are traps on the body's calls, and on the entry
of every coroutine of the user's. A hit counts if our coroutine is in the logical backtrace there.
"""

from __future__ import annotations

import gdb

from . import selection
from .follower import Follower, ask
from .selection import THREAD, Frame
from .traps import Site


class Entrances:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._address = follower, follower.address
        facts = ask("entrances", hex(self._address))
        self._calls: set[int] = {address for address, is_call in facts["places"] if is_call}
        self._sites = {
            site.entry: site for site in (Site(each["site"]) for each in facts["coroutines"])
        }
        self._inlined_lines: set[int] = {
            address for address, is_call in facts["places"] if not is_call
        }
        # What the last hit found: the coroutine that is being entered, or a call to take.
        self.child: int | None = None
        self.is_at_call = False

    def addresses(self) -> set[int]:
        if self._follower.address != self._address:  # it has ended
            return set()
        return self._calls | self._sites.keys() | self._inlined_lines

    def _frames_inside(self) -> list[Frame] | None:
        """Those between the innermost and our coroutine, if that is on this thread's chain."""
        frames = selection.read_chain(THREAD).frames
        own = next((frame for frame in frames if frame.address == self._address), None)
        return frames[: own.number] if own else None

    def on_hit(self, pc: int) -> bool:
        """Whether to stop."""
        if self._follower.address != self._address:
            return False
        site = self._sites.get(pc)
        if site and site.frame() != self._address and not site.is_destroying():
            # GCC destroys a frame through the same entry.
            state = ask("rest", site.frame()).get("state") if self._frames_inside() else None
            if state in ("unstarted", "suspended"):
                self.child = site.frame()
        elif pc in self._calls or pc in self._inlined_lines:
            self.is_at_call = self._frames_inside() is not None
        return self.is_at_call or self.child is not None

    def entered(self) -> Frame | None:
        """The innermost frame, if it is one to stay in. In start-up code it sets more traps."""
        frames = self._frames_inside()
        if not frames or not frames[0].is_worth_entering:
            return None
        if any(frame.runs_coroutines for frame in frames):
            return None
        start = ask("start", THREAD, 0)
        if "first_stops" in start:
            self._inlined_lines.update(start["first_stops"])
            return frames[0] if gdb.newest_frame().pc() in start["first_stops"] else None
        return frames[0] if start["is_in_body"] or not frames[0].is_stackless else None

    def calls_at(self, pc: int) -> bool:
        return pc in self._calls

    def is_hidden_from_gdb(self, frame: Frame) -> bool:
        """GDB shows an inlined function only once a `step` has gone into it."""
        return selection.place_of(gdb.newest_frame()) != frame.native
