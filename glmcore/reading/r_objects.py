"""Read data frames from R's rds and RData files."""

import bz2
import gzip
import io
import lzma
import re
import struct
import warnings
import zoneinfo
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.dates import SECONDS_A_DAY
from glmcore.reading.labelled import with_labels
from glmcore.reading.options import ReadJob
from glmcore.reading.size_limits import check_shape, check_unpacked, max_unpacked_bytes
from glmcore.reading.standardise import tidy_typed
from glmcore.reading.stored_dates import seconds_to_dates
from glmcore.reading.variable_labels import stored_labels
from glmcore.support.memory import claim

UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
R_STARTS = (b"RDX", b"RDA", b"RDB", b"X\n", b"A\n", b"A\r\n", b"B\n")
# A list with a class, its length, and the length of its first vector, which may be 1:n stored as its ends.
FIRST_FRAME = re.compile(
    rb"\0\0\x03\x13(.{4})(?:\0\0[\0-\3][\n\r\x0e\x10](.{4})|\0\0\0\xee.{16}compact_intseq.{0,60}?\x0e\0\0\0\x03(.{8}))",
    re.DOTALL,
)
# How a text starts (ASCII, UTF-8, Latin-1, NA), and about what the library's objects for each one take.
TEXT_STARTS = (b"\0\4\0\t", b"\0\0\x80\t", b"\0\0\x40\t", b"\0\0\0\t\xff\xff\xff\xff")
BYTES_PER_TEXT = 150

Attributes = Mapping[str, Any]
# The library warns of each class that it does not know, none of which matters to a table.
warnings.filterwarnings("ignore", category=UserWarning, module=r"rdata\.")


@dataclass
class RDataFrame:
    """A data frame as R stores it. Only the chosen one is made into a table."""

    columns: Any
    attributes: Attributes
    titles: tuple[str, ...] = ()  # each column's `label` attribute, as haven and Hmisc set it


def _decompress(content: bytes, job: ReadJob) -> bytes:
    unpack = next((unpack for start, unpack in UNPACKERS.items() if content.startswith(start)), nullcontext)
    with unpack(io.BytesIO(content)) as stream:
        if first := FIRST_FRAME.search(stream.read(1000)):
            rows = int.from_bytes(first[2]) if first[2] else int(struct.unpack(">d", first[3])[0])
            check_shape(rows, int.from_bytes(first[1]), job)
        # Seeking measures the content without holding it in memory.
        if unpack is not nullcontext:
            check_unpacked(stream.seek(max_unpacked_bytes(content, job) + 1), content, job)
        stream.seek(0)
        data = stream.read()
    if (texts := sum(map(data.count, TEXT_STARTS))) > (most := job.limits.unpacked_bytes // BYTES_PER_TEXT):
        raise InputError(
            f"{job.name} has more than {most:,} cells of text, which is the limit for an R file. "
            f"Make factors of them, or save it as CSV.{job.limits.advice}"
        )
    claim(3 * len(data) + 3 * BYTES_PER_TEXT * texts)
    return data


def _as_series(vector: Any) -> pd.Series:
    return pd.Series(vector if isinstance(vector, np.ma.MaskedArray | pd.Categorical | pd.Series) else np.ravel(vector))


def _convert_factor(codes: Any, attributes: Attributes) -> pd.Categorical:
    levels = pd.Series(attributes["levels"], dtype="str")
    positions, distinct = pd.factorize(levels)  # NA can be a level in R
    codes = np.append(-1, positions)[_as_series(codes).fillna(0).to_numpy("int64")]
    return pd.Categorical.from_codes(codes, distinct, ordered="ordered" in attributes["class"])


def _convert_time(seconds_each: int, values: Any, attributes: Attributes) -> pd.Series:
    numbers = _as_series(values).to_numpy("float64", na_value=np.nan)
    times = seconds_to_dates(np.where(np.isfinite(numbers), numbers, np.nan) * seconds_each)
    if seconds_each > 1:
        return times
    # Without a zone, R shows the zone of whoever opens the file.
    zone = str(np.ravel(attributes.get("tzone", ""))[0])
    return times.dt.tz_localize("UTC").dt.tz_convert(zone if zone in zoneinfo.available_timezones() else "UTC")


def _convert_labelled(values: Any, attributes: Attributes) -> pd.Series:
    column = _as_series(values)
    codes = np.ravel(attributes.get("na_values", ())).tolist()
    low, high = np.ravel(attributes.get("na_range", (np.inf, -np.inf)))

    def is_missing(cells: pd.Series) -> pd.Series:
        return cells.isin(codes) | (cells.between(low, high) if low <= high else False)

    column = column.mask(is_missing(column))
    labels: Any = attributes.get("labels")
    if isinstance(labels, dict):
        named = pd.Series(labels)
    elif hasattr(labels, "dims"):
        named = pd.Series(labels.to_numpy().tolist(), labels[labels.dims[0]].to_numpy().tolist())
    else:
        return column
    return with_labels(column, {code: name for name, code in named[~is_missing(named)].items()})


def _parse_r_objects(content: bytes, job: ReadJob) -> Any:
    import rdata

    from glmcore.reading.r_parser import parse_r

    expanded, kinds = 0, rdata.parser.RObjectType

    def check_sequence(length: int) -> None:
        """Refuse a sequence such as 1:n, which R stores as its two ends, if it is past the limits."""
        nonlocal expanded
        expanded += 8 * length
        check_shape(length, 1, job)
        check_unpacked(expanded, content, job)

    classes: dict[str | bytes, Any] = {
        "data.frame": RDataFrame,
        "factor": _convert_factor,
        "Date": partial(_convert_time, SECONDS_A_DAY),
        "POSIXct": partial(_convert_time, 1),
        "haven_labelled": _convert_labelled,
        "integer64": lambda values, attributes: pd.Series(values.view("int64"), dtype="Int64").replace(-(2**63), pd.NA),
    }
    data = _decompress(content, job)
    if not data.startswith(R_STARTS):
        raise InputError(
            f"{job.name} was not written by R's saveRDS() or save(). If it is compressed, unpack it first."
        )
    try:
        parsed = parse_r(data, check_sequence)
    except InputError:
        raise
    except (ValueError, KeyError, NotImplementedError, AssertionError, RecursionError) as error:
        raise InputError(
            f"{job.name} is damaged, or holds an object that only R can read. "
            'In R, save the table alone: saveRDS(my_table, "table.rds").'
        ) from error

    def convert(node: Any) -> Any:
        encoding = job.options.encoding or parsed.extra.encoding or "utf-8"
        return rdata.conversion.convert(node, classes, default_encoding=encoding)

    def named_items(pairs: Any) -> Iterator[tuple[str, Any]]:
        while pairs is not None and pairs.info.type is kinds.LIST:
            yield convert(pairs.tag), pairs.value[0]
            pairs = pairs.value[1]

    def with_text_labels(frame: Any) -> Any:
        """Convert a frame, keeping its text value labels. The library keeps a list's names, and not a vector's."""
        titles = []
        for column in frame.value if frame.info.type is kinds.VEC else ():
            labels, title = map(dict(named_items(column.attributes)).get, ("labels", "label"))
            is_text = title is not None and title.info.type is kinds.STR and len(title.value) == 1
            titles.append(convert(title.value[0]) if is_text and title else "")
            if labels is not None and labels.info.type is kinds.STR:
                labels.info.type = kinds.VEC
        converted = convert(frame)
        return replace(converted, titles=tuple(titles)) if isinstance(converted, RDataFrame) else converted

    if not data.startswith(b"RD"):
        attributes = dict(named_items(parsed.object.attributes))
        return None if "class" in attributes and "row.names" not in attributes else with_text_labels(parsed.object)
    # A workspace also holds functions and models, which the library cannot always convert.
    saved = named_items(parsed.object)
    return {name: with_text_labels(node) for name, node in saved if "row.names" in dict(named_items(node.attributes))}


def _as_table(frame: RDataFrame, job: ReadJob) -> pd.DataFrame:
    row_names = frame.attributes["row.names"]
    numbered = np.ma.is_masked(row_names)  # stored as NA and the count
    rows = abs(int(row_names[1])) if numbered else len(row_names)
    check_shape(rows, len(frame.columns), job)
    if len(frame.attributes.get("names", ())) != len(frame.columns):
        raise InputError(f"Some columns of {job.name} share a name. Apply make.unique() to the names in R.")
    columns, nested = {}, []
    for name, vector in dict(frame.columns).items():
        if isinstance(vector, list | dict | RDataFrame) or np.size(vector) != rows:
            nested.append(name)
        else:
            columns[name] = _as_series(vector.ravel() if isinstance(vector, np.ndarray) else vector)
    if nested:
        job.notes.append(f"Skipped columns that hold lists or matrices: {listing(nested)}.")
    table = tidy_typed(pd.DataFrame(columns), job)
    job.labels = stored_labels(table, map(dict(zip(frame.columns, frame.titles, strict=False)).get, columns))
    return table if numbered or table.empty else table.set_axis(pd.Index(row_names.tolist()))


def read_r(content: bytes, job: ReadJob) -> pd.DataFrame:
    saved = _parse_r_objects(content, job)
    if isinstance(saved, RDataFrame):
        return _as_table(saved, job)
    objects = saved if isinstance(saved, dict) else {}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, RDataFrame)}
    if not frames:
        raise InputError(f"{job.name} holds no data frame. In R, convert the data with as.data.frame() and save it.")
    return _as_table(frames[job.choose_sheet(list(frames), next(iter(frames)))], job)
