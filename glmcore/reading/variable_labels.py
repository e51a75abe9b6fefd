"""Turn the variable labels that a file stores into `Labels`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from glmcore.formula.values import level_name
from glmcore.labels import ColumnLabel, Labels
from glmcore.reading.text_cells import clean_cell

# Only a known unit is split off, as brackets also hold such remarks as (recoded) and (1 = yes).
_MEASURE = (
    r"(?:(?:[kcdmnpµμu]?(?:g|m|l|s|mol|eq|pa|hz|w|wh|j|v|iu|u)|mcg|lbs?|oz|ft|in|ha|h|hrs?|mins?|secs?|yrs?"
    r"|k?cal|mm ?hg|bpm|mph|ppm|ppb|db|usd|eur|gbp|inches|feet"
    r"|(?:year|month|week|day|hour|minute|second|mile|pound|dollar|euro|point"
    r"|(?:kilo|milli|centi)?(?:gram|metre|meter|litre|liter))s?)(?:\^?[23²³])?|[%$€£]|°[CF]?)"
)
_TRAILING_UNIT = re.compile(rf"(.*\S) ?[(\[](?:in )?({_MEASURE}(?:(?:/| per ){_MEASURE})*)[)\]]", re.IGNORECASE)


def stored_labels(
    table: pd.DataFrame, titles: Iterable[object], value_labels: Iterable[Mapping[Any, str]] = ()
) -> Labels:
    """The labels of a tidied table, from the file's variable labels and value labels, both in the columns' order."""
    found, by_column = [], dict(zip(table.columns, value_labels, strict=False))
    for name, stored in zip(table.columns, titles, strict=True):
        title, unit = clean_cell(stored) if isinstance(stored, str) else "", ""
        if table[name].dtype.kind in "iuf" and (parts := _TRAILING_UNIT.fullmatch(title)):
            title, unit = parts.groups()
        levels = tuple((level_name(code), clean_cell(label)) for code, label in by_column.get(name, {}).items())
        found.append(ColumnLabel(name, title * (title != name), unit, levels))
    return Labels(tuple(filter(None, found)))
