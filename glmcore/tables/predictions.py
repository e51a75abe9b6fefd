"""The mean response at new rows."""

import pandas as pd

from glmcore.errors import InputError
from glmcore.model import Model

COLUMNS = pd.Index(["estimate", "conf_low", "conf_high"])


def predict(model: Model, rows: pd.DataFrame, level: float = 0.95, scale: str = "response") -> pd.DataFrame:
    """The mean and its Wald interval, made on the link scale. A categorical response has a row for each category.

    NaN for a row that is incomplete, or whose mean the data does not determine (a cell that was never observed).
    """
    if scale not in ("response", "link"):
        raise InputError(f"There is no scale called {scale}. Choose response or link.")
    if not isinstance(rows, pd.DataFrame):
        raise InputError("predict takes the new rows as a pandas DataFrame.")
    return by_category(model, pd.DataFrame(model.band(rows, level, scale).T, columns=COLUMNS.copy()), rows.index)


def by_category(model: Model, table: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """Label a table that has one row for each entry of `index`, or one for each of its categories."""
    table.index = index.repeat(len(model.categories)) if model.categories else index
    if model.categories:
        table.insert(0, "category", list(model.categories) * len(index))
    return table
