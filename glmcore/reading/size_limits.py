"""Refuse a file that is too large, from as little of it as possible."""

from glmcore.errors import InputError
from glmcore.limits import Limits
from glmcore.reading.options import ReadJob
from glmcore.support.memory import claim

# Real tables seldom shrink this much, and the cap lets a small file be refused without unpacking gigabytes.
LARGEST_RATIO = 100
ANY_RATIO_BYTES = 100_000_000
BYTES_PER_CELL = 35  # of memory, while it is read


def size_in_words(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size:,} bytes"


def check_file_size(size: int, name: str, limits: Limits) -> None:
    if size > limits.file_bytes:
        given, most = size_in_words(size), size_in_words(limits.file_bytes)
        raise InputError(f"{name} is {given}, and the limit is {most}. Save a part of the data.{limits.advice}")


def max_unpacked_bytes(packed: bytes, job: ReadJob) -> int:
    return min(job.limits.unpacked_bytes, max(ANY_RATIO_BYTES, LARGEST_RATIO * len(packed)))


def check_unpacked(size: int, packed: bytes, job: ReadJob) -> None:
    if size > max_unpacked_bytes(packed, job):
        raise too_large_error(packed, job)
    claim(3 * size)


def too_large_error(packed: bytes, job: ReadJob) -> InputError:
    return InputError(
        f"{job.name} unpacks to more than {size_in_words(max_unpacked_bytes(packed, job))}, the limit for this file. "
        f"Save a part of the data, or save it as CSV.{job.limits.advice}"
    )


def check_shape(rows: int, columns: int, job: ReadJob, spare_rows: int = 0) -> None:
    """Refuse too many rows, columns or cells. `spare_rows` allows for titles and headers that are not yet known."""
    rows -= spare_rows
    for count, most, what in (
        (columns, job.limits.columns, "columns"),
        (rows, job.limits.rows, "rows"),
        (rows * columns, job.limits.cells, "cells"),
    ):
        if count > most:
            advice = "Save a part of the data." + job.limits.advice * (what != "columns")
            raise InputError(f"{job.name} has more than {most:,} {what}, which is the limit. {advice}")
    claim(BYTES_PER_CELL * rows * columns)
