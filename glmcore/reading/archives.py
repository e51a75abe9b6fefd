"""Measure the sheets of an xlsx or ods file before the library lays them out in memory.

Two cells in opposite corners, or one cell with a repeat count, make a tiny file into billions of cells.
"""

import io
import re
import zipfile
from collections.abc import Iterator

from glmcore.errors import InputError
from glmcore.reading.bounds import check_shape, check_unpacked
from glmcore.reading.layout import TOP_ROWS
from glmcore.reading.options import Job

CHUNK_BYTES, GLANCE_BYTES = 2_000_000, 20_000
FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]+)(\d+)["'][^>/]*>(?!</)""")
ROW_NUMBER = re.compile(rb"""row r=["'](\d+)""")
CELL_TAG = re.compile(rb"<(?:\w+:)?c[ >/]")
SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]*><(?:\w+:)?v>(\d+)""")
ODS_REPEATS = {kind: re.compile(rb"""%b=["'](\d+)""" % kind) for kind in (b"rows-repeated", b"columns-repeated", b":c")}


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo, end: bytes) -> Iterator[bytes]:
    """A member in pieces that stop at `end`. Reading it through also exposes a false size, by its checksum."""
    pending = bytearray()
    with archive.open(member) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            pending += chunk
            if (cut := pending.rfind(end, -len(chunk))) >= 0:
                yield bytes(pending[: cut + len(end)])
                del pending[: cut + len(end)]
    yield bytes(pending)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper()[:8])))


def _measure_xlsx(pieces: Iterator[bytes], text_sizes: list[int]) -> Iterator[tuple[int, int, int]]:
    """Rows, columns and bytes of text so far, after each piece."""
    rows = columns = size = 0
    for piece in pieces:
        if cells := FILLED_CELL.findall(piece):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, numbers)), max(columns, *map(_column_number, letters))
        elif b"<c r=" not in piece and CELL_TAG.search(piece):  # cells may leave out their address
            lines = piece.split(b"row>")
            rows = max(rows + len(lines) - 1, *map(int, ROW_NUMBER.findall(piece)), 0)
            columns = max(columns, *(len(CELL_TAG.findall(line)) for line in lines))
        size += sum(text_sizes[place] for place in map(int, SHARED_TEXT.findall(piece)) if place < len(text_sizes))
        yield rows, columns, size


def _measure_ods(pieces: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    def repeats(kind: bytes, xml: bytes) -> int:
        return sum(int(count) - 1 for count in ODS_REPEATS[kind].findall(xml))

    passed = rows = columns = size = 0
    for piece in pieces:
        for row in piece.split(b"</table:table-row>"):
            if b"<table:table " in row:
                passed = columns = 0
            height = 1 + repeats(b"rows-repeated", row)
            passed += height
            # Writers pad every sheet to its full size with empty repeats, which cost nothing.
            if (last_value := row.rfind(b"value-type")) >= 0:
                used = row[max(0, row.rfind(b"<table:table-row")) : row.find(b">", last_value)]
                copies = repeats(b"columns-repeated", used)
                rows, columns = passed, max(columns, used.count(b"<table:table-cell") + copies)
                longest = max(map(len, re.findall(rb">([^<]+)", row)), default=0) if copies or height > 1 else 0
                size += (longest + repeats(b":c", row)) * (1 + copies) * height
                yield rows, columns, size


def check_archive(content: bytes, job: Job) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = sorted(archive.infolist(), key=lambda member: "sharedstrings" not in member.filename.lower())
        check_unpacked(sum(member.file_size for member in members), content, job)
        if not {"content.xml", "xl/workbook.xml"} & {member.filename.lower() for member in members}:
            raise InputError(
                f"{job.name} is a zip archive, not an xlsx or ods workbook. Unpack it, or save it as xlsx."
            )
        # The end of each piece is enough to refuse a sheet that is simply too long, and is far quicker to scan.
        for member in (member for member in members if "worksheets/" in member.filename.lower()):
            ends = (piece[-GLANCE_BYTES:] for piece in _pieces(archive, member, b"row>"))
            for rows, columns, _ in _measure_xlsx(ends, []):
                check_shape(rows, columns, job, spare_rows=TOP_ROWS)
        text_sizes: list[int] = []
        for member in members:
            if "sharedstrings" in member.filename.lower():
                for piece in _pieces(archive, member, b"</si>"):
                    text_sizes += map(len, piece.split(b"</si>")[:-1])
                continue
            if member.filename == "content.xml":
                sizes = _measure_ods(_pieces(archive, member, b"</table:table-row>"))
            else:
                sizes = _measure_xlsx(_pieces(archive, member, b"row>"), text_sizes)
            for rows, columns, size in sizes:
                if member.filename == "content.xml" or "worksheets/" in member.filename.lower():
                    check_shape(rows, columns, job, spare_rows=TOP_ROWS)
                    check_unpacked(size, content, job)
