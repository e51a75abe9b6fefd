"""An analysis as one file: a zip of its description in JSON and its original table in Parquet.

People keep these files, so every version of them must stay readable.
"""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import pandas as pd

from glmcore.errors import InputError
from glmcore.limits import LOCAL, Limits
from glmcore.models.model import ModelSpec
from glmcore.preparation.json_records import from_json, parse_json
from glmcore.preparation.steps import Steps, starting_table, steps_from_dicts, steps_to_dicts
from glmcore.reading import Origin, read_bytes
from glmcore.reading.size_limits import check_file_size
from glmcore.saving import version1
from glmcore.saving.choices import PIN_NAMES, AppliedRemedy, PageModel, Pin, View, split_tabulation
from glmcore.saving.report_items import SavedExhibit
from glmcore.study import Study
from glmcore.support.memory import claim

SUFFIX = ".glmx"
VERSION = 4
_DESCRIPTION, _TABLE, _REPORT = "analysis.json", "table.parquet", "report.json"
_LONGEST_DESCRIPTION = 2_000_000


@dataclass(frozen=True)
class SavedAnalysis:
    title: str
    example: str | None = None
    reading: Origin | None = None
    steps: Steps = ()
    models: tuple[PageModel, ...] = ()  # one for each page that was worked on, and the latest last
    pins: tuple[Pin, ...] = ()
    view: View = View()  # noqa: RUF009  (it is frozen)
    remedies: tuple[AppliedRemedy, ...] = ()
    exhibits: tuple[SavedExhibit, ...] = ()  # added to the report
    study: Study | None = None  # None before version 4


Prepared = TypeVar("Prepared", SavedAnalysis, Pin)


def save_analysis(analysis: SavedAnalysis, original: pd.DataFrame) -> bytes:
    pins = [asdict(pin) | {"steps": steps_to_dicts(pin.steps)} for pin in analysis.pins]
    description = {"version": VERSION} | asdict(analysis) | {"steps": steps_to_dicts(analysis.steps), "pins": pins}
    report = description.pop("exhibits")
    claim(3 * original.memory_usage(deep=True).sum())
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DESCRIPTION, json.dumps(description, indent=1))
        archive.writestr(_REPORT, json.dumps(report))
        archive.writestr(_TABLE, original.to_parquet(compression="zstd"))
    return file.getvalue()


def is_analysis(content: bytes, name: str) -> bool:
    return name.lower().endswith(SUFFIX) or (content[:2] == b"PK" and content.startswith(_DESCRIPTION.encode(), 30))


def open_analysis(content: bytes, name: str, limits: Limits = LOCAL) -> tuple[SavedAnalysis, pd.DataFrame]:
    """Read a saved file, and return its analysis and the table that its steps start from."""
    check_file_size(len(content), name, limits)
    entries = parse_json(_read_zip_member(content, name, _DESCRIPTION, _LONGEST_DESCRIPTION), name)
    if not isinstance(entries, dict) or (version := entries.pop("version", None)) not in (1, 2, 3, VERSION):
        raise InputError(f"{name} was saved by a newer version of GLM Explorer. Update this copy to open it.")
    # Version 3 added the trail and the report's additions, and version 4 the study. Nothing else differs from 2.
    entries["exhibits"] = (
        parse_json(_read_zip_member(content, name, _REPORT, len(content)), name) if version > 2 else []
    )
    analysis = _parse_version_1(entries, name) if version == 1 else _parse_analysis(entries, name)
    if not (_has_valid_view_and_pins(analysis) and all(each.content.is_whole for each in analysis.exhibits)):
        raise _damaged_error(name)
    # Parquet is compressed already, so a table that is much larger than its archive was not written here.
    table = _read_zip_member(content, name, _TABLE, min(limits.file_bytes, 10 * len(content)))
    if not table.startswith(b"PAR1\x15"):
        raise _damaged_error(name)
    return analysis, starting_table(read_bytes(table, name, limits=limits).table)


def _parse_with_steps(kind: type[Prepared], entries: Any, name: str) -> Prepared:
    if not isinstance(entries, dict):
        raise _damaged_error(name)
    return replace(from_json(kind, entries | {"steps": []}, name), steps=steps_from_dicts(entries.get("steps", [])))


def _parse_analysis(entries: dict[str, Any], name: str) -> SavedAnalysis:
    if not isinstance(pins := entries.pop("pins", []), list):
        raise _damaged_error(name)
    analysis = _parse_with_steps(SavedAnalysis, entries, name)
    return replace(analysis, pins=tuple(_parse_with_steps(Pin, pin, name) for pin in pins))


@dataclass(frozen=True)
class _ModelOfVersion1:
    name: str
    page: str
    spec: ModelSpec


@dataclass(frozen=True)
class _ModelsOfVersion1:
    model: _ModelOfVersion1 | None = None
    pinned: tuple[_ModelOfVersion1, ...] = ()


def _parse_version_1(entries: dict[str, Any], name: str) -> SavedAnalysis:
    """Read an analysis of version 1: one model, no view, steps shared by all pins, and HC0 as the clusters' default."""
    old = from_json(_ModelsOfVersion1, {key: entries.pop(key) for key in ("model", "pinned") if key in entries}, name)
    analysis = _parse_analysis(entries, name)
    analysis = replace(analysis, steps=version1.upgrade_steps(analysis.steps))

    def upgraded(saved: _ModelOfVersion1) -> tuple[Steps, PageModel]:
        spec = replace(saved.spec, formula=version1.upgrade_expression(saved.spec.formula))
        spec = replace(spec, covariance=spec.covariance or "HC0") if spec.cluster else spec
        steps, model = split_tabulation(saved.page, spec, analysis.steps)
        # Only the Log-linear page tabulated, so a pin from any other was made on the rows.
        return steps, model if saved is old.model or saved.page == "log_linear" else replace(model, tabulation=None)

    pins = tuple(Pin(saved.name, model, steps) for saved in old.pinned for steps, model in [upgraded(saved)])
    if old.model is None:
        return replace(analysis, pins=pins)
    steps, model = upgraded(old.model)
    return replace(analysis, steps=steps, models=(model,), pins=pins)


def _has_valid_view_and_pins(analysis: SavedAnalysis) -> bool:
    view, pins = analysis.view, analysis.pins
    return (
        0 < view.level < 1
        and view.scale in ("response", "link")
        and all(size > 0 for size in view.steps.values())
        and len({pin.name for pin in pins}) == len(pins) <= len(PIN_NAMES)
    )


def _read_zip_member(content: bytes, name: str, member: str, most: int) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(member) as stream:
            # zipfile unpacks bzip2 and LZMA whole, however little of them is asked for.
            bounded = archive.getinfo(member).compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            found = stream.read(most + 1) if bounded else b""
    except Exception as error:  # zipfile and each of its codecs fail in their own way
        raise _damaged_error(name) from error
    if len(found) > most:
        raise InputError(f"{name} unpacks to more than a saved analysis of its size can hold. Save it again.")
    return found


def _damaged_error(name: str) -> InputError:
    return InputError(f"{name} is not a saved analysis, or it is damaged. Save it again from the Data page.")
