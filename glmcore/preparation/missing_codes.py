"""Numbers such as 999 and −9 that stand for a missing value."""

from dataclasses import dataclass

import numpy as np

from glmcore.formula.values import level_name
from glmcore.reading.numbers import MISSING_CODES
from glmcore.support.arrays import TOO_LARGE, Floats


@dataclass(frozen=True)
class MissingCodes:
    """The codes in a column, and the range of its other values."""

    texts: tuple[str, ...]
    rows: int
    low: float
    high: float

    @property
    def contrast(self) -> str:
        return f"while its other values run from {self.low:,.6g} to {self.high:,.6g}".replace(" -", " −")


def missing_codes(values: Floats) -> MissingCodes | None:
    """The usual codes that stand further from the other values than those spread, or well below values of zero up."""
    if not (np.nanmin(values) in MISSING_CODES or np.nanmax(values) in MISSING_CODES):
        return None
    suspect = np.isin(values, MISSING_CODES)
    if not len(rest := values[~suspect & (np.abs(values) < TOO_LARGE)]) or (low := rest.min()) == (high := rest.max()):
        return None
    span = high - low
    codes = [c for c in np.unique(values[suspect]) if c < low - span or c > high + span or c <= -9 < 0 <= low]
    if not codes:
        return None
    others = values[~(is_code := np.isin(values, codes)) & (np.abs(values) < TOO_LARGE)]
    return MissingCodes(tuple(map(level_name, codes)), int(is_code.sum()), float(others.min()), float(others.max()))
