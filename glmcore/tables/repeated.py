"""Tables of repeated measures: the correlation at each lag, and the numbers at each visit."""

import numpy as np
import pandas as pd

from glmcore.design.series import Series
from glmcore.errors import InputError
from glmcore.formula.values import Factor, as_factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers

MOST_LAGS = 12


def _pairs_at_lag(series: Series, lag: int) -> tuple[Integers, Integers]:
    earlier, later = series.order[:-lag], series.order[lag:]
    is_pair = series.codes[earlier] == series.codes[later]
    return earlier[is_pair], later[is_pair]


def _standardised(values: Floats, series: Series) -> Floats:
    """The residuals over their SD, which is each visit's own where every visit has several rows."""
    visits = np.unique(series.times, return_inverse=True)[1]
    visits *= np.bincount(visits).min() >= 5
    return values / np.sqrt(np.bincount(visits, values**2) / np.bincount(visits))[visits]


@np.errstate(all="ignore")
def correlation_by_lag(model: Model, series: Series | None = None) -> pd.DataFrame:
    """By `lag`, in rows of a series: the correlation that the residuals show, the one `fitted`, and their `pairs`.

    Residuals are from a typical group's mean, so any groups' effects count as correlation. A mixed model without a
    correlation of its own needs the `series`.
    """
    series, means, loads = series or model.correlation.series, model.fit.fitted, np.empty((0, model.n))
    if model.is_mixed:
        random = model.random_effects
        means = means - random.effects.totals(random.effects.modes, random.placements)
        loads = np.vstack([f.T @ each.columns for f, each in zip(random.effects.factors, random.terms, strict=True)])
    own = model.shape["sigma"] / np.sqrt(model.response.weights)
    sds = np.sqrt(own**2 + np.sum(loads**2, axis=0))
    residuals, rows = _standardised((model.response.y - means) / sds, series), {}
    for lag in range(1, min(MOST_LAGS, model.n - 1) + 1):
        earlier, later = _pairs_at_lag(series, lag)
        if len(earlier) < 3:
            break
        serial = model.correlation.between(earlier, later) * own[earlier] * own[later] if model.correlation else 0
        fitted = (serial + np.sum(loads[:, earlier] * loads[:, later], axis=0)) / (sds[earlier] * sds[later])
        first, second = residuals[earlier], residuals[later]
        rows[lag] = first @ second / np.sqrt((first @ first) * (second @ second)), np.mean(fitted), len(earlier)
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="lag"), ["observed", "fitted", "pairs"])


def arm_columns(model: Model) -> list[str]:
    """The predictors with few values that are the same throughout each series, as the arm of a trial is."""
    (earlier, later), found = model.correlation.series.pairs, []
    for name in model.design.formula.names:
        if name in model.frame.data and name not in model.correlation.term.names:
            values = model.frame.column(name)
            codes = values.codes if isinstance(values, Factor) else values
            if np.array_equal(codes[earlier], codes[later]) and 1 < len(pd.unique(codes)) <= 8:
                found.append(name)
    return found


def numbers_by_visit(model: Model, by: str | None = None) -> pd.DataFrame:
    """For each `level` of `by` and each `visit`: the number of rows used, and their response's `mean` and `sd`."""
    correlation = model.correlation
    names = correlation.visits or as_factor(model.frame.numbers(correlation.term.time, "time")).levels
    visits = np.unique(correlation.series.times, return_inverse=True)[1]
    arms = Factor(np.zeros(model.n, dtype=np.intp), ("all",)) if by is None else as_factor(model.column(by))
    cells = {"level": pd.Categorical.from_codes(arms.codes, pd.Index(arms.levels))}
    cells["visit"] = pd.Categorical.from_codes(visits, pd.Index(names))
    groups = pd.DataFrame(cells | {"y": model.response.y}).groupby(list(cells), observed=True)["y"]
    return groups.agg(n="size", mean="mean", sd="std").reset_index().astype(dict.fromkeys(cells, str))


def correlation_by_visit(model: Model) -> pd.DataFrame:
    """By visit, under an unstructured correlation: its `sd`, and its correlation with each visit."""
    if not (related := model.correlation).unstructured:
        raise InputError("Only an unstructured correlation has an SD for each visit. See correlation_by_lag.")
    covariance = related.unstructured.covariance * model.shape["sigma"] ** 2
    sds = np.sqrt(covariance.diagonal())
    table = pd.DataFrame(covariance / np.outer(sds, sds), list(related.visits), list(related.visits))
    table.insert(0, "sd", sds, allow_duplicates=True)
    return table
