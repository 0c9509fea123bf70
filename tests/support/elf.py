"""Reads and rewrites the headers of 64-bit ELF files, to make odd and damaged ones."""

import struct
from collections import namedtuple

PT_LOAD, PT_NOTE = 1, 4
PF_W = 2
NT_FILE = 0x46494C45

_SEGMENT = struct.Struct("<IIQQQQQQ")
Segment = namedtuple("Segment", "type flags offset address physical file_size size alignment")


def _segment_table(data):
    (start,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    return range(start, start + count * _SEGMENT.size, _SEGMENT.size)


def segments(data):
    return [Segment(*_SEGMENT.unpack_from(data, place)) for place in _segment_table(data)]


def set_segment(data, index, segment):
    _SEGMENT.pack_into(data, _segment_table(data)[index], *segment)


def offset_of(data, address):
    """Where a core holds an address."""
    loads = [s for s in segments(data) if s.type == PT_LOAD]
    (load,) = [s for s in loads if 0 <= address - s.address < s.file_size]
    return load.offset + address - load.address


def sections(data):
    """The range of each section's bytes, by name; the section headers are under ""."""
    (start,), (count, names) = (
        struct.unpack_from("<Q", data, 40),
        struct.unpack_from("<HH", data, 60),
    )
    headers = [struct.unpack_from("<IIQQQQ", data, start + 64 * i) for i in range(count)]
    found = {"": range(start, start + 64 * count)}
    for name, kind, _, _, offset, size in headers:
        first = headers[names][4] + name
        if size > 0 and kind != 8:  # SHT_NOBITS
            found[data[first : data.index(0, first)].decode()] = range(offset, offset + size)
    return found


def hide_note(data, kind):
    """Gives a core's notes of one type a type that means nothing."""
    (notes,) = [segment for segment in segments(data) if segment.type == PT_NOTE]
    place = notes.offset
    while place < notes.offset + notes.file_size:
        owner_size, size, found = struct.unpack_from("<III", data, place)
        if found == kind:
            struct.pack_into("<I", data, place + 8, 0x7FFFFFFF)
        place += 12 + (owner_size + 3) // 4 * 4 + (size + 3) // 4 * 4
