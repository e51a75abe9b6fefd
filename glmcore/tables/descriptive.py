"""What the rows are like before any model: Table 1, and how many rows each step kept."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.values import Factor, as_factor, is_missing
from glmcore.models.model import Model, rows_left_out
from glmcore.models.spec import wrong_type_message
from glmcore.preparation.steps import step_tables
from glmcore.support.arrays import Floats, Integers

ALL = "All"
MOST_GROUPS, MOST_LEVELS = 12, 50
FIGURES = ["n", "missing", "count", "share", "mean", "sd", "median", "q1", "q3"]


def describe(
    data: pd.DataFrame, columns: Iterable[str] | None = None, by: str | None = None, weights: str | None = None
) -> pd.DataFrame:
    """Table 1, with a row for each `column`, `level` and `group`. The group "All" stands first.

    `n` rows have a value and `missing` do not. A level has its `count` and `share` of `n`; a number has its `mean`,
    `sd`, `median`, `q1` and `q3`, and no level. One with two values counts as levels. `smd` is the
    standardised difference between the groups, or its mean over their pairs. `weights` names a column of frequencies.
    """
    if not isinstance(data, pd.DataFrame):
        raise InputError(wrong_type_message("data"))
    evaluator = Evaluator(data)
    names = [columns] if isinstance(columns, str) else data.columns if columns is None else list(columns)
    counts = np.ones(len(data)) if weights is None else evaluator.column(weights)
    if isinstance(counts, Factor) or np.any(counts < 0):
        raise InputError(f"{weights} cannot be frequencies, which are numbers from 0 up.")
    groups, counts = _groups(evaluator, by, len(data)), np.nan_to_num(counts)
    rows = [
        (name, *row)
        for name in dict.fromkeys(names)
        if name not in (by, weights)
        for row in _column_rows(name, evaluator.column(name), groups, counts, is_asked=columns is not None)
    ]
    table = pd.DataFrame(rows, columns=["column", "level", "group", *FIGURES, "smd"])
    return table.drop(columns="smd") if by is None else table


def _groups(evaluator: Evaluator, by: str | None, height: int) -> list[tuple[str, Integers]]:
    if by is None:
        return [(ALL, np.arange(height))]
    values = evaluator.column(by)
    if (
        count := len(values.seen_levels() if isinstance(values, Factor) else pd.Series(values).dropna().unique())
    ) > MOST_GROUPS:
        raise InputError(
            f"{by} has {count:,} values, and a table has room for {MOST_GROUPS} groups. Merge or cut them."
        )
    factor = as_factor(values)
    own = [(level, np.flatnonzero(factor.codes == factor.levels.index(level))) for level in factor.seen_levels()]
    return [(ALL, np.arange(height)), *own]


def _column_rows(
    name: str, values: Floats | Factor, groups: list[tuple[str, Integers]], counts: Floats, is_asked: bool
) -> Iterator[tuple[object, ...]]:
    gaps, blank = is_missing(values), [np.nan]
    known = [rows[~gaps[rows] & (counts[rows] > 0)] for _, rows in groups]
    sizes = [(counts[own].sum(), counts[rows[gaps[rows]]].sum()) for own, (_, rows) in zip(known, groups, strict=True)]
    if not isinstance(values, Factor) and len(pd.unique(np.asarray(values)[~gaps])) != 2:
        figures = np.array([_summary(np.asarray(values)[rows], counts[rows]) for rows in known])
        smd = _mean_over_pairs(figures[1:, :1], figures[1:, 1, None, None] ** 2)
        yield from (
            ("", g, *size, *blank * 2, *own, smd) for (g, _), size, own in zip(groups, sizes, figures, strict=True)
        )
        return
    factor = as_factor(values)
    if len(levels := factor.seen_levels()) > MOST_LEVELS:
        if is_asked:
            raise InputError(
                f"{name} has {len(levels):,} levels, and a table has room for {MOST_LEVELS}. Leave it out."
            )
        return
    codes = factor.recoded(levels).codes
    tallies = np.array([np.bincount(codes[rows], counts[rows], len(levels)) for rows in known])
    with np.errstate(invalid="ignore"):
        shares = tallies / tallies.sum(axis=1, keepdims=True)
    smd = _mean_over_pairs(shares[1:], np.array([np.diag(each) - np.outer(each, each) for each in shares[1:]]))
    for place, level in enumerate(levels):
        for (group, _), size, count, share in zip(groups, sizes, tallies[:, place], shares[:, place], strict=True):
            yield level, group, *size, count, share, *blank * 5, smd


def _summary(values: Floats, counts: Floats) -> list[float]:
    """The mean, SD, median and quartiles, as R gives them with each value repeated so many times."""
    if not len(values):
        return [np.nan] * 5
    total, mean, order = counts.sum(), float(np.average(values, weights=counts)), np.argsort(values)
    sd = np.sqrt(counts @ (values - mean) ** 2 / (total - 1)) if total > 1 else np.nan
    places, ends = np.array([0.5, 0.25, 0.75]) * max(total - 1, 0), np.cumsum(counts[order])
    below, above = (
        values[order[np.searchsorted(ends[:-1], at, "right")]] for at in (np.floor(places), np.ceil(places))
    )
    return [mean, sd, *(below + (above - below) * (places % 1))]


def _mean_over_pairs(means: Floats, covariances: Floats) -> float:
    """The mean Mahalanobis distance between two groups, under their average covariance (Yang and Dalton, 2012)."""
    found = []
    for i, j in zip(*np.triu_indices(len(means), 1), strict=True):
        gap, pooled = means[i] - means[j], (covariances[i] + covariances[j]) / 2
        if np.isfinite(gap.sum() + pooled.sum()):
            scaled = np.linalg.lstsq(pooled, gap, 1e-12)[0]
            # Groups that share no value are infinitely far apart.
            is_finite = np.allclose(pooled @ scaled, gap, atol=1e-9 * np.abs(gap).max(initial=0))
            found.append(np.sqrt(max(gap @ scaled, 0)) if is_finite else np.nan)
    return float(np.mean(found)) if found else np.nan


def rows_kept(model: Model) -> pd.DataFrame:
    """For each `step` that changed the rows, from the file to the model: those `dropped`, and the `rows` left."""
    found = [("As read", np.nan, len(model.recipe.original))]
    for step, before, table in step_tables(model.recipe.original, model.recipe.steps):
        if step in model.recipe.reshaping:
            found.append((step.sentence(), np.nan, len(table)))
        elif len(table) < len(before):
            found.append((step.sentence(), len(before) - len(table), len(table)))
    for why, count in (rows_left_out(model) | model.frame.dropped).items():
        found += [(f"Left out: {why}", count, found[-1][2] - count)] * bool(count)
    return pd.DataFrame(found, columns=["step", "dropped", "rows"])
