"""Read a table from any ordinary data file."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.labels import Labels
from glmcore.limits import LOCAL, Limits
from glmcore.reading.formats import SUFFIXES, find_format
from glmcore.reading.numbers import stray_words
from glmcore.reading.options import Origin, Question, Reading, ReadJob, ReadOptions
from glmcore.reading.size_limits import check_file_size
from glmcore.reading.standardise import finish_table
from glmcore.support.memory import claim

__all__ = ["SUFFIXES", "Origin", "Question", "ReadOptions", "Reading", "read_bytes", "read_table", "stray_words"]

GUESS = ReadOptions()


def read_bytes(
    content: bytes, name: str, options: ReadOptions = GUESS, limits: Limits = LOCAL, first_row: int = 0
) -> Reading:
    """Read a file's content in memory. While the result has questions, its table is only a preview."""
    check_file_size(len(content), name, limits)
    claim(3 * len(content))
    kind = find_format(content, name)
    job = ReadJob(name, options, limits, used=options)
    try:
        table = finish_table(kind.read(content, job), job, first_row)
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # each library fails in its own way, and a panic in Rust is not an Exception
        cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise InputError(
            f"{name} cannot be read as {kind.title}: it is damaged, or another kind of file ({cause}). "
            "Save it again, or export it as CSV."
        ) from error
    return Reading(table, job.used, job.sheets, tuple(job.notes), tuple(job.questions), job.faults, job.labels)


def file_content(path: str | PathLike[str]) -> bytes:
    file = Path(path).expanduser()
    try:
        check_file_size(file.stat().st_size, file.name, LOCAL)
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be opened: {error.strerror}.") from error


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """The table in a file. The options are the fields of ReadOptions; an ambiguous file raises InputError."""
    return require_answered(read_bytes(file_content(path), Path(path).name, ReadOptions(**options))).table


def read_labels(path: str | PathLike[str], **options: Any) -> Labels:
    """The labels that an SPSS, Stata, SAS or R file holds, for `fit`. The options are those of `read_table`."""
    return read_bytes(file_content(path), Path(path).name, ReadOptions(**options)).labels


def require_answered(reading: Reading) -> Reading:
    """The reading, if the file left no question open. Otherwise raises InputError with the first question."""
    for question in reading.questions:
        answers = listing((f'"{answer}"' for answer in question.answers), last="or")
        raise InputError(f"{question.text} Set the option {question.option} to {answers}.")
    return reading
