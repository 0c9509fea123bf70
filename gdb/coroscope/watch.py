"""One breakpoint on resuming, with the traps that serve it.

The breakpoint that the user sees is where resuming from the point reaches the body. Code may also
get there without having suspended, so a trap at the resume function's entry tells which it is.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import gdb

from . import engine, expression, selection, traps
from .traps import Site, Trap

_PAGE = 4096


def _shift(kind: Any) -> int | None:
    """From the engine's addresses to GDB's, which may differ while there is no process. None if
    GDB does not agree on where the type's symbol is."""
    if not re.fullmatch(r"[\w.$]+", kind["symbol"] or ""):
        return None
    try:
        shift: int = int(gdb.parse_and_eval(f"&'{kind['symbol']}'")) - kind["symbol_address"]
    except gdb.error:
        return None
    return None if (shift if gdb.selected_inferior().pid else shift % _PAGE) else shift


def _landing(kind: Any, point: Any) -> int:
    is_safe = traps.is_safe(point["landing"] + (_shift(kind) or 0))
    return int(point["landing"] if is_safe else kind["site"]["entry"])


def _location(kind: Any, address: int) -> str:
    """By a symbol if that can be, so that it holds when the program is run again."""
    if _shift(kind) is not None:
        return f"*(char *) &'{kind['symbol']}' {address - kind['symbol_address']:+}"
    if not gdb.selected_inferior().pid:
        raise gdb.GdbError(f"coro: {kind['function']} has no symbol; `start` the program first")
    return f"*{address:#x}"


def module_stamp(objfile: gdb.Objfile | None) -> tuple[str | None, object]:
    """Its name, and what changes when it is built anew."""
    objfile = objfile and (objfile.owner or objfile)
    if not objfile:
        return None, None
    is_local = os.path.exists(objfile.filename)
    return objfile.filename, objfile.build_id or (is_local and os.path.getmtime(objfile.filename))


class _Visible(gdb.Breakpoint):
    def __init__(self, location: str, should_stop: Callable[[], bool], is_temporary: bool) -> None:
        self._should_stop = should_stop
        super().__init__(location, temporary=is_temporary)

    def stop(self) -> bool:
        return traps.decide(self._should_stop)


class Watch:
    def __init__(
        self, kind: Any, point: Any, condition: str | None, instance: int | None = None
    ) -> None:
        """With no point, it is for whichever the instance will next resume from."""
        self.kind, self.point, self.condition, self.instance = kind, point, condition, instance
        self.is_spent = self.has_stopped = self.has_started = False
        self.inferior = gdb.selected_inferior()
        self._site = Site(kind["site"])
        self._resuming: set[gdb.InferiorThread] = set()
        self.traps: list[gdb.Breakpoint] = []

        entry = self._site.entry
        landings = {_landing(kind, each) for each in ([point] if point else kind["points"])}
        shown = _landing(kind, point) if point else entry
        symtab = gdb.current_progspace().find_pc_line(entry + (_shift(kind) or 0)).symtab
        self.module = module_stamp(symtab and symtab.objfile)
        self._lands_at_entry = entry in landings
        decide = self._on_entry if shown == entry else self._on_landing
        self.visible = _Visible(_location(kind, shown), decide, instance is not None)
        if shown != entry:
            self.traps.append(Trap(_location(kind, entry), self._on_entry))
        for address in landings - {shown, entry}:
            self.traps.append(Trap(_location(kind, address), self._on_unlisted_landing))
        for address in self._site.destroy_entries if instance else ():
            self.traps.append(Trap(f"*{address:#x}", self._on_destroy))

    def _rests_at_point(self, frame: int) -> bool:
        point = self.point
        data = gdb.selected_inferior().read_memory(frame + point["mark_offset"], point["mark_size"])
        moved = gdb.newest_frame().pc() - self._site.entry if point["mark_is_address"] else 0
        return bool(int.from_bytes(data, "little") == point["mark"] + moved)

    def _is_replaced(self) -> bool:
        """A frame may end and be freed unseen, and a new one take its address."""
        state = engine.query("rest", self._site.frame(), selected_thread_only=True).get("state")
        had_started, self.has_started = self.has_started, True
        return had_started and state == "unstarted"

    def _on_destroy(self) -> bool:
        if self._site.frame() == self.instance and not self.is_spent:
            self.is_spent = True
            gdb.write(
                f"Breakpoint {self.visible.number} is deleted: coroutine {self.instance:#x} "
                "was destroyed before it resumed.\n"
            )
        return False

    def _on_entry(self) -> bool:
        self._resuming.discard(gdb.selected_thread())
        if self.is_spent or not self.visible.is_valid() or not self.visible.enabled:
            return False
        if self._site.is_destroying():
            return self._on_destroy()
        frame = self._site.frame()
        if frame == self.instance and self._is_replaced():
            return self._on_destroy()
        has_mark = self.point and self.point["mark_size"]
        if frame == self.instance if self.instance else not has_mark or self._rests_at_point(frame):
            self._resuming.add(gdb.selected_thread())
        return self._lands_at_entry and self._on_landing()

    def _on_landing(self) -> bool:
        thread = gdb.selected_thread()
        if thread not in self._resuming:
            return False
        self._resuming.remove(thread)
        if self.condition:
            frame = selection.running_coroutine() or selection.current()[1]
            if not expression.evaluate(self.condition, frame):
                return False
        self.has_stopped = True
        return True

    def _on_unlisted_landing(self) -> bool:
        if not self._on_landing():
            return False
        self.is_spent = True
        return True
