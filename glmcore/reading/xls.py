"""Measure an xls file from its records, since the library lays out every sheet as soon as it opens one."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from glmcore.reading.bounds import check_shape, check_unpacked
from glmcore.reading.layout import TOP_ROWS
from glmcore.reading.options import Job

_START, _PASSWORD, _TEXTS, _CONTINUE, _SHARED_TEXT, _RUN_OF_NUMBERS = 0x809, 0x2F, 0xFC, 0x3C, 0xFD, 0xBD
_CELLS = {0x06, 0xD6, 0x203, 0x204, 0x205, 0x27E, _SHARED_TEXT, _RUN_OF_NUMBERS}
_SMALL_STREAM, _SMALL_SECTOR = 4096, 64
_RECORD = struct.Struct("<HHHH")


def _chain(sectors: memoryview, size: int, following: list[int], at: int) -> bytes:
    parts = []
    for _ in range(len(sectors) // size + 1):  # so that a loop ends
        if at >= len(following):
            break
        parts.append(sectors[at * size : (at + 1) * size])
        at = following[at]
    return b"".join(parts)


def _numbers(data: bytes | memoryview) -> list[int]:
    return np.frombuffer(data, "<u4", len(data) // 4).tolist()


def _workbooks(content: bytes) -> Iterator[bytes]:
    """An xls file is a small file system, with tables that give the sector after each."""
    size, header = 512 if content[30] == 9 else 4096, _numbers(content[:512])
    sectors, places, at = memoryview(content)[size:], header[19:], header[17]
    count = len(sectors) // size + 1
    while len(places) < count and (more := _numbers(sectors[at * size : (at + 1) * size])):
        places, at = places + more[:-1], more[-1]
    following = _numbers(b"".join(sectors[at * size : (at + 1) * size] for at in places[: count * 4 // size + 1]))
    directory = _chain(sectors, size, following, header[12])
    entries = list(struct.iter_unpack("<64s52xII4x", directory))
    for title in ("Workbook\0", "Book\0"):
        named = (entry for entry in entries if entry[0].lower().startswith(title.lower().encode("utf-16-le")))
        _, start, length = next(named, (b"", 0, 0))
        if length >= _SMALL_STREAM:
            yield _chain(sectors, size, following, start)[:length]
        elif length:
            small = memoryview(_chain(sectors, size, following, entries[0][1]))
            yield _chain(small, _SMALL_SECTOR, _numbers(_chain(sectors, size, following, header[15])), start)[:length]


def _text_sizes(parts: list[bytes]) -> list[int]:
    """A text may run on into the next part, which then says again whether its characters take one byte or two."""
    data, ends, at, sizes = b"".join(parts), list(accumulate(map(len, parts))), 8, []
    starts = set(ends)
    while at + 3 <= len(data):
        left, flags = struct.unpack_from("<HB", data, at)
        sizes.append(left)
        runs, extra = at + 3, at + 3 + (flags & 8) // 4
        at = extra + (flags & 4)
        trailing = 4 * int.from_bytes(data[runs:extra], "little") + int.from_bytes(data[extra:at], "little")
        while left and at < len(data):
            end = ends[bisect_right(ends, at)]
            if at in starts:
                flags, at = data[at], at + 1
            width = 1 + (flags & 1)
            taken = min(left, (end - at) // width)
            left, at = left - taken, at + taken * width if taken == left else end
        at += trailing
    return sizes


def check_xls(content: bytes, job: Job) -> None:
    for stream in _workbooks(content):
        _check_records(stream, content, job)


def _check_records(stream: bytes, content: bytes, job: Job) -> None:
    at = rows = columns = earlier_cells = 0
    texts: list[bytes] = []
    used: list[bytes] = []
    last_text_end, end, unpack = -1, len(stream) - _RECORD.size, _RECORD.unpack_from
    while at <= end:
        kind, length, row, column = unpack(stream, at)
        start, at = at, at + 4 + length
        if kind in _CELLS:
            if kind == _RUN_OF_NUMBERS:
                column += length // 6 - 2
            elif kind == _SHARED_TEXT:
                used.append(stream[start + 10 : start + 14])
            if row >= rows or column >= columns:
                rows, columns = max(rows, row + 1), max(columns, column + 1)
                check_shape(rows, columns, job, spare_rows=TOP_ROWS, other_cells=earlier_cells)
        elif kind == _START:
            rows, columns, earlier_cells = 0, 0, earlier_cells + rows * columns
        elif kind == _TEXTS or (kind == _CONTINUE and start == last_text_end):
            texts.append(stream[start + 4 : at])
            last_text_end = at
        elif kind == _PASSWORD:
            return  # the rest is encrypted, and the library says so
    sizes = _text_sizes(texts)
    check_unpacked(sum(sizes[place] for place in _numbers(b"".join(used)) if place < len(sizes)), content, job)
