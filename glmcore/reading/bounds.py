"""Refuse a file that is too large, from as little of it as possible."""

from glmcore.errors import InputError
from glmcore.reading.options import Job

# Real tables seldom shrink this much, and the cap lets a small file be refused without unpacking gigabytes.
LARGEST_RATIO = 100
ANY_RATIO_BYTES = 100_000_000


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size:,} bytes"


def check_file_size(size: int, name: str, most: int) -> None:
    if size > most:
        raise InputError(f"{name} is {megabytes(size)}, and the limit is {megabytes(most)}. Save a part of the data.")


def unpacked_limit(packed: bytes, job: Job) -> int:
    return min(job.limits.unpacked_bytes, max(ANY_RATIO_BYTES, LARGEST_RATIO * len(packed)))


def check_unpacked(size: int, packed: bytes, job: Job) -> None:
    if size > unpacked_limit(packed, job):
        raise too_large(packed, job)


def too_large(packed: bytes, job: Job) -> InputError:
    return InputError(
        f"{job.name} unpacks to more than {megabytes(unpacked_limit(packed, job))}, the limit for this file. "
        "Save a part of the data, or save it as CSV."
    )


def check_shape(rows: int, columns: int, job: Job, spare_rows: int = 0) -> None:
    """`spare_rows` may be titles and headers, in a count made before those are known."""
    rows -= spare_rows
    for count, most, what in (
        (columns, job.limits.columns, "columns"),
        (rows, job.limits.rows, "rows"),
        (rows * columns, job.limits.cells, "cells"),
    ):
        if count > most:
            raise InputError(f"{job.name} has more than {most:,} {what}, which is the limit. Save a part of the data.")
