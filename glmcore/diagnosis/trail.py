"""Each effect under every model on the way to the last, to show which conclusions survive."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.effects.average import marginal_effects
from glmcore.effects.inputs import Counterfactuals
from glmcore.errors import InputError
from glmcore.formula.syntax import plain
from glmcore.models.base import Model
from glmcore.models.spec import ModelSpec

MOST_COLUMNS, MOST_LEVELS = 12, 12
KEY = ["column", "level", "category"]
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


@dataclass(frozen=True)
class Stop:
    label: str  # of the change that led to it
    spec: ModelSpec
    suggested: bool = True  # by the data, through a remedy


def effects_of(model: Model, level: float = 0.95) -> pd.DataFrame:
    """Average effects, which keep their meaning from one family, link or curve to another as coefficients do not.

    `response` says in what they are measured.
    """
    table = pd.DataFrame(columns=[*KEY, *FIGURES])
    if model.converged:
        inputs = Counterfactuals(model)
        names = [name for name in inputs.of_the_mean if len(inputs[name].levels) <= MOST_LEVELS][:MOST_COLUMNS]
        with suppress(InputError):  # a derived factor can have levels that the fit never saw
            table = marginal_effects(model, names, level) if names else table
    table = table.reindex(columns=[*KEY, *FIGURES], fill_value="").reset_index(drop=True)
    return table.astype(dict.fromkeys(FIGURES, float)).assign(response=plain(model.design.formula.response))


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables of `effects_of` as one, numbered from 1 by `model`.

    `sign` is 1 or −1 where the interval excludes zero, 0 where it does not, and NaN where there is none.
    """
    table = pd.concat([each.assign(model=i) for i, each in enumerate(tables, 1)], ignore_index=True)
    signs = (table["conf_low"] > 0).astype(float) - (table["conf_high"] < 0)
    return table.assign(sign=signs.where(np.isfinite(table["conf_low"] + table["conf_high"])))


def effects_by_model(models: Sequence[Model], level: float = 0.95) -> pd.DataFrame:
    """By `model`, `column` and `level`: the average effect, its interval, and the `sign` that it clearly has."""
    return joined([effects_of(model, level) for model in models])


def fate(signs: Sequence[float]) -> str:
    """Of one effect, from its `sign` in each model. It is "" if there was never an interval."""
    known, last = [sign for sign in signs if not np.isnan(sign)], signs[-1]
    if not known:
        return ""
    if np.isnan(last):
        return "gone"
    if len(set(known)) == 1:
        return "holds" if last else "never clear"
    if not last:
        return "no longer clear"
    return "reversed" if -last in known else "now clear" if known[0] != last else "wavers"
