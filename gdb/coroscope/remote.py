"""Files on the machine that gdbserver runs on."""

from __future__ import annotations

import re

import gdb

_ESCAPED = re.compile(rb"}(.)", re.DOTALL)
_PACKET_SIZE = 1 << 14


def _host_io(request: str) -> tuple[int, bytes]:
    """The result and the data of one of the remote protocol's Host I/O packets."""
    reply = gdb.selected_inferior().connection.send_packet(f"vFile:{request}")
    match = re.match(rb"F([0-9a-f]+)(?:;(.*))?\Z", reply, re.DOTALL)
    if not match:
        raise OSError(f"the remote target refused {request}")
    data = _ESCAPED.sub(lambda escape: bytes([escape[1][0] ^ 0x20]), match[2] or b"")
    return int(match[1], 16), data


def read_proc_file(path: str, offset: int, size: int) -> bytes:
    """Unlike `remote get`, this reads part of a file, as one the size of pagemap needs."""
    # This makes GDB point gdbserver at its own /proc, not that of the inferior's container.
    gdb.execute("info proc cwd", to_string=True)
    descriptor, _ = _host_io(f"open:{path.encode().hex()},0,0")
    data = bytearray()
    try:
        while len(data) < size:
            wanted = min(size - len(data), _PACKET_SIZE)
            # pagemap refuses a read that starts inside a word, where a reply may have been cut.
            count, part = _host_io(f"pread:{descriptor:x},{wanted:x},{offset + len(data):x}")
            if count == 0:
                break
            data += part[: count - count % 8] if path.endswith("/pagemap") else part
    finally:
        _host_io(f"close:{descriptor:x}")
    return bytes(data)
