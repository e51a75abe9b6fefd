"""Pick the reader from a file's first bytes, since names are often wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

import pandas as pd

from glmcore.errors import InputError
from glmcore.reading.delimited import read_delimited
from glmcore.reading.labelled import read_labelled
from glmcore.reading.options import ReadJob
from glmcore.reading.parquet import read_parquet
from glmcore.reading.r_objects import read_r
from glmcore.reading.spreadsheets import read_workbook


@dataclass(frozen=True)
class Format:
    title: str
    read: Callable[[bytes, ReadJob], pd.DataFrame]
    suffixes: tuple[str, ...]
    magic_bytes: tuple[bytes, ...] = ()


TEXT = Format("delimited text", read_delimited, (".csv", ".tsv", ".txt", ".tab", ".dat"))
FORMATS = (
    TEXT,
    Format("a workbook", read_workbook, (".xlsx", ".xlsm", ".xls", ".ods"), (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")),
    Format("an SPSS file", partial(read_labelled, "read_sav"), (".sav", ".zsav"), (b"$FL2", b"$FL3")),
    Format("a Stata file", partial(read_labelled, "read_dta"), (".dta",), (b"<stata_dta>",)),
    Format("a SAS file", partial(read_labelled, "read_sas7bdat"), (".sas7bdat",), (bytes(12) + b"\xc2\xea\x81\x60",)),
    Format("a SAS transport file", partial(read_labelled, "read_xport"), (".xpt",), (b"HEADER RECORD*******LIB",)),
    Format("an R file", read_r, (".rds", ".rdata", ".rda"), (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"RDX2\n", b"RDX3\n")),
    Format("a Parquet file", read_parquet, (".parquet",), (b"PAR1\x15",)),
)
SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)


def find_format(content: bytes, name: str) -> Format:
    if not content:
        raise InputError(f"{name} is empty.")
    suffix = PurePath(name).suffix.lower()
    by_content = (known for known in FORMATS if content.startswith(known.magic_bytes))
    # Many instruments and web sites export plain text under the name .xls.
    by_name = (known for known in FORMATS if suffix in known.suffixes and suffix != ".xls")
    return next(by_content, None) or next(by_name, TEXT)
