"""Counters that tell when what is known of an inferior has gone out of date."""

import gdb

# Rises whenever memory, registers or modules may have changed.
contents = 0
# Rises whenever a thread that is not selected may have changed.
other_threads = 0
# Rises when the user lets an inferior run, or changes it for another. A call in an expression
# does not count.
runs = 0
# Since an inferior last ended.
threads_started = 0
_calls_under_way = 0


def note_memory() -> None:
    global contents
    contents += 1


def note_contents(_event: object = None) -> None:
    global other_threads
    other_threads += 1
    note_memory()


def _note_run(_event: object) -> None:
    global runs
    note_contents()
    runs += _calls_under_way == 0


def _note_call(event: gdb.Event) -> None:
    global _calls_under_way
    note_contents()
    starts = isinstance(event, gdb.InferiorCallPreEvent)
    _calls_under_way = _calls_under_way + 1 if starts else max(_calls_under_way - 1, 0)


def _count_threads(event: gdb.Event) -> None:
    global threads_started
    threads_started = 0 if isinstance(event, gdb.ExitedEvent) else threads_started + 1


for _registry in gdb.events.cont, gdb.events.exited, gdb.events.clear_objfiles:
    _registry.connect(_note_run)
for _name in "stop", "memory_changed", "register_changed", "new_objfile", "new_thread":
    getattr(gdb.events, _name).connect(note_contents)
gdb.events.inferior_call.connect(_note_call)
gdb.events.new_thread.connect(_count_threads)
gdb.events.exited.connect(_count_threads)
