"""Recognise labels that look like numbers, and that would merge if they were read as numbers."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from glmcore.reading.numbers import is_number
from glmcore.support.memory import claim

LONG_NUMBER = 10**15  # a level is named by 15 digits, and a float holds little more
FEW_PARTS = 20
# 007, plot 1.10 and cage 1E2. The second part of a plot's label is a count, so it has no zero in front.
_LABEL = re.compile(r"-?\d+|\d+[.,](0|[1-9]\d*)|\d+[eE]\d+")
_NAMED_AS_LABEL = re.compile(r"(?i)(^|[\W_])(id|no|code|label|plot|site|subject|sample|item|version)$")


def could_be_labels(cells: Iterable[str]) -> bool:
    """Whether every number among the cells is written as a label could be. -0.5 and 2.05 are not."""
    return all(_LABEL.fullmatch(cell) or not is_number(cell) for cell in map(str.strip, cells))


def has_long_integers(column: pd.Series) -> bool:
    """Whether a column of integers has one with more digits than a model's numbers keep."""
    return (
        column.dtype.kind in "iu" and bool(column.count()) and max(int(column.max()), -int(column.min())) >= LONG_NUMBER
    )


def integers_as_text(column: pd.Series) -> pd.Series:
    """A column of integers as text with every digit, even beside a gap."""
    return column.astype("string").astype("str")


def merging_labels(text: pd.Series, values: pd.Series, name: str) -> list[str]:
    """Two labels in `text` that are one number in `values`. Empty if there are none, or if they are measurements."""
    claim(3 * text.nbytes + 60 * len(text))
    codes, distinct = pd.factorize(text, use_na_sentinel=False)
    read = np.empty(len(distinct))
    read[codes] = values.to_numpy(float, na_value=np.nan)
    numbers = pd.Series(read, distinct.str.strip()).dropna()
    is_long = numbers.abs() >= LONG_NUMBER
    numbers[is_long] = [float(f"{number:.15g}") for number in numbers[is_long]]
    merged = numbers[numbers.duplicated(keep=False)]
    merged = merged[~merged.index.duplicated()]
    if merged.empty or not could_be_labels(numbers.index):
        return []
    if numbers.index.str.contains("[.,]").any():
        merged = merged[merged.index.str.contains("[.,]") & _are_numbered_parts(numbers.index, name)]
    elif (is_power := merged.index.str.contains("[eE]")).any() and not _NAMED_AS_LABEL.search(name):
        # 1e3 beside 1000 or 1E3 is one measurement.
        merged = merged[is_power & ~merged.index.str.replace("[eE]0*", "e", regex=True).duplicated()]
    merged = merged[merged.duplicated(keep=False)]
    return merged.index[merged.isin(merged.iloc[:1])][:2].tolist()


def _are_numbered_parts(cells: pd.Index, name: str) -> bool:
    """Whether what follows the mark counts the parts of a whole, as in 1.9, 1.10, 1.11, and is not a fraction."""
    parts = {int(cell.replace(",", ".").partition(".")[2][:9] or 0) for cell in cells if not cell.startswith("-")}
    runs_past_ten = 11 in parts and max(parts) <= 2 * len(parts)
    counts_from_one = 0 not in parts and not cells.str.match("0[.,]").any()
    return runs_past_ten or sum([counts_from_one, max(parts) <= FEW_PARTS, bool(_NAMED_AS_LABEL.search(name))]) > 1


def merging_remark(labels: list[str]) -> str:
    """The start of a note that a column stays text because of these two labels."""
    return f"Kept labels such as “{labels[0]}” and “{labels[1]}” as text, since they would be one number,"
