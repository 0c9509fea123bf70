"""coroscope's commands for GDB. All that they know of coroutines comes from the engine."""

from . import (
    apply,
    breakpoints,
    command,
    dap,
    evaluation,
    frame_filter,
    navigation,
    printers,
    stepping,
    verbs,
)

for _part in command, verbs, navigation, evaluation, apply, breakpoints, stepping, dap:
    _part.register()
frame_filter.register()
printers.register()
