"""An analysis as one file: a zip of its description in JSON and its original table in Parquet.

People keep these files, so every version of them must stay readable.
"""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, replace

import pandas as pd

from glmcore.errors import InputError
from glmcore.limits import LOCAL, Limits
from glmcore.models.spec import ModelSpec
from glmcore.preparation.records import from_plain, parse_json
from glmcore.preparation.steps import Steps, coded, steps_from_plain, steps_to_plain
from glmcore.reading import Origin, read_bytes
from glmcore.reading.bounds import check_file_size
from glmcore.saving import version1

SUFFIX = ".glmx"
VERSION = 2
_DESCRIPTION, _TABLE = "analysis.json", "table.parquet"
_LONGEST_DESCRIPTION = 2_000_000


@dataclass(frozen=True)
class SavedModel:
    name: str
    page: str
    spec: ModelSpec


@dataclass(frozen=True)
class Analysis:
    title: str
    example: str | None = None
    reading: Origin | None = None
    steps: Steps = ()
    model: SavedModel | None = None
    pinned: tuple[SavedModel, ...] = ()


def save_analysis(analysis: Analysis, original: pd.DataFrame) -> bytes:
    description = {"version": VERSION} | asdict(analysis) | {"steps": steps_to_plain(analysis.steps)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DESCRIPTION, json.dumps(description, indent=1))
        archive.writestr(_TABLE, original.to_parquet(compression="zstd"))
    return file.getvalue()


def is_analysis(content: bytes, name: str) -> bool:
    return name.lower().endswith(SUFFIX) or (content[:2] == b"PK" and content.startswith(_DESCRIPTION.encode(), 30))


def open_analysis(content: bytes, name: str, limits: Limits = LOCAL) -> tuple[Analysis, pd.DataFrame]:
    """The analysis, and the table that its steps start from."""
    check_file_size(len(content), name, limits.file_bytes)
    entries = parse_json(_member(content, name, _DESCRIPTION, _LONGEST_DESCRIPTION), name)
    if not isinstance(entries, dict) or (version := entries.pop("version", None)) not in (1, VERSION):
        raise InputError(f"{name} was saved by a newer version of GLM Explorer. Update this copy to open it.")
    steps = steps_from_plain(entries.pop("steps", []))
    analysis = replace(from_plain(Analysis, entries, name), steps=steps)
    analysis = _from_version_1(analysis) if version == 1 else analysis
    # Parquet is compressed already, so a table that is much larger than its archive was not written here.
    table = _member(content, name, _TABLE, min(limits.file_bytes, 10 * len(content)))
    if not table.startswith(b"PAR1\x15"):
        raise _damaged(name)
    return analysis, coded(read_bytes(table, name, limits=limits).table)


def _from_version_1(analysis: Analysis) -> Analysis:
    def reworded(saved: SavedModel) -> SavedModel:
        return replace(saved, spec=replace(saved.spec, formula=version1.expression(saved.spec.formula)))

    model, pinned = analysis.model and reworded(analysis.model), tuple(map(reworded, analysis.pinned))
    return replace(analysis, steps=version1.steps(analysis.steps), model=model, pinned=pinned)


def _member(content: bytes, name: str, member: str, most: int) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(member) as stream:
            # zipfile unpacks bzip2 and LZMA whole, however little of them is asked for.
            bounded = archive.getinfo(member).compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            found = stream.read(most + 1) if bounded else b""
    except Exception as error:  # zipfile and each of its codecs fail in their own way
        raise _damaged(name) from error
    if len(found) > most:
        raise InputError(f"{name} unpacks to more than a saved analysis of its size can hold. Save it again.")
    return found


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is not a saved analysis, or it is damaged. Save it again from the Data page.")
