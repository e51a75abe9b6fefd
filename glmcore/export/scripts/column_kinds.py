"""The three kinds of column that a script tells apart: numbers, truth values and text."""

import pandas as pd

from glmcore.formula.values import LOGICAL, Factor, from_column

NUMBER, TRUTH, TEXT = "number", "truth", "text"


def kind_of(column: pd.Series) -> str:
    values = from_column(column)
    return NUMBER if not isinstance(values, Factor) else TRUTH if values.levels == LOGICAL else TEXT
