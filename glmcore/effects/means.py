"""Estimated marginal means and their pairwise contrasts, as in R's emmeans."""

import math
from collections.abc import Sequence
from functools import cache, partial
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from glmcore.effects.counterfactuals import Counterfactuals, delta_method, weighted_total
from glmcore.effects.multiplicity import (
    LargestOfMany,
    LargestT,
    StudentisedRange,
    compact_letters,
    holm_adjust,
)
from glmcore.errors import InputError, listing
from glmcore.formula.syntax import names_in
from glmcore.formula.values import level_name
from glmcore.inference.base import Uncertainty
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.tables import predictions
from glmcore.tables.coefficients import COLUMNS, wald_columns
from glmcore.tables.statistics import statistics

ADJUSTMENTS = ("tukey", "dunnett", "holm", "none")
MOST_GRID_ROWS, MOST_MEANS, MOST_COMPARED = 500_000, 2_000, 60


def marginal_means(
    model: Model,
    by: str | Sequence[str],
    at: dict[str, Any] | None = None,
    level: float = 0.95,
    back_transform: bool = False,
    letters: bool = False,
) -> pd.DataFrame:
    """The mean at each level of `by`, with the other factors' levels weighted equally and numbers at their means.

    `at` gives other values for any predictors. A number in `by` is taken at its quartiles. An exposure is at its
    mean unless `at` names it, and a column `at_NAME` says where. `attrs["notes"]` names any interaction that the
    means leave out of sight. With `back_transform`, a response such as log(y) is given in the units of y. With
    `letters`, two means share one exactly where Tukey's test does not tell them apart.
    """
    index, totals = _grid_means(model, by, at or {}, MOST_COMPARED if letters else MOST_MEANS)
    flat = totals.reshape(-1, totals.shape[-1])
    band = model.predictions.band_around(flat[:, 0], delta_method(model, flat), level)
    band = predictions.in_own_units(model, band) if back_transform else band
    table = pd.DataFrame(band.T, columns=predictions.COLUMNS.copy())
    for name, value in _exposure_values(Counterfactuals(model), at or {}).items():
        table[f"at_{name}"] = value
    if letters:
        table["letters"] = _letters(model, index, totals, level, table["estimate"].to_numpy())
    table = predictions.label_by_category(model, table, index)
    table.attrs["notes"] = _interaction_notes(model, list(map(str, index.names)), at or {})
    return table


def _letters(model: Model, index: pd.Index, totals: Floats, level: float, means: Floats) -> list[str]:
    """A mean that cannot be estimated has none."""
    if model.categories:
        raise InputError("Letters compare means, and this response has a probability for each category.")
    pairs, known = list(combinations(range(len(means)), 2)), ~np.isnan(means)
    first, second = np.reshape(pairs, (-1, 2)).T
    p_values = _test_pairs(model, index, totals, first, second, "tukey", level)[3] if pairs else []
    tested = [(pair, p) for pair, p in zip(pairs, p_values, strict=True) if known[list(pair)].all()]
    if any(np.isnan(p) for _, p in tested):
        raise InputError("Some of these means cannot be tested against each other, so they have no letters.")
    places, found = np.cumsum(known) - 1, np.full(len(means), "", dtype=object)
    differing = [(places[i], places[j]) for (i, j), p in tested if p < 1 - level]
    found[known] = compact_letters(np.argsort(means[known], kind="stable"), differing)
    return found.tolist()


def _interaction_notes(model: Model, by: list[str], at: dict[str, Any]) -> list[str]:
    """Warn, as emmeans does, of each interaction that the means average over or hold at one value."""
    inputs, notes, title = Counterfactuals(model), [], model.labels.title
    terms = [names_in(*term) for term in model.design.formula.all_terms if len(term) > 1]
    for name in by:
        interacting = {other for term in terms if name in term for other in term}
        others = [p for p in inputs.predictors if p in interacting and p not in by and np.size(at.get(p, [])) != 1]
        if factors := [other for other in others if inputs[other].contrast_levels]:
            notes.append(
                f"These means average over {listing(map(title, factors))}, "
                f"though the effect of {title(name)} depends on it."
            )
        if numbers := [other for other in others if other not in factors]:
            notes.append(
                f"The effect of {title(name)} depends on {listing(map(title, numbers))}, "
                "so these hold only at its mean."
            )
    return notes


def _exposure_values(inputs: Counterfactuals, at: dict[str, Any]) -> dict[str, Any]:
    found = {
        name: [*inputs.settings(name, at[name]).values()] if name in at else [inputs.mean(name)]
        for name in inputs.exposures
    }
    if several := [name for name, values in found.items() if len(values) != 1]:
        raise InputError(f"{several[0]} is an exposure, so the means stand at one value of it.")
    return {name: value for name, (value,) in found.items()}


@np.errstate(all="ignore")
def contrasts(
    model: Model,
    by: str | Sequence[str],
    adjust: str | None = None,
    at: dict[str, Any] | None = None,
    level: float = 0.95,
    back_transform: bool = False,
    against: Any = None,
    reverse: bool = False,
) -> pd.DataFrame:
    """Every pair of marginal means, or each `against` a control: `first` minus `second`, on the `averaging_scale`.

    As in emmeans, the earlier level is `first`; with `reverse` the later is, as in the coefficients. `adjust` is
    Tukey's for every pair and Dunnett's against a control, unless it is given. Holm's p-values come with Bonferroni's
    intervals. Each category is adjusted on its own. Under a log or logit link, `ratio`, `ratio_low` and `ratio_high`
    give the same as ratios of means or odds. So they do for a logged response, with `back_transform`. A linear model
    adds `cohens_d`.
    """
    adjust = adjust or ("tukey" if against is None else "dunnett")
    if adjust not in ADJUSTMENTS:
        raise InputError(f"There is no adjustment called {adjust}. Choose {listing(ADJUSTMENTS, last='or')}.")
    index, totals = _grid_means(model, by, at or {}, MOST_COMPARED)
    if len(index) < 2:
        raise InputError("Contrasts need at least two levels or values to compare.")
    labels = [label if isinstance(label, str) else ", ".join(label) for label in index]
    first, second = _pairs(labels, labels[0] if against is None and adjust == "dunnett" else against, reverse)
    values = _test_pairs(model, index, totals, first, second, adjust, level)
    table = pd.DataFrame(values.T, columns=COLUMNS.copy())
    for name, places in (("second", second), ("first", first)):
        table.insert(0, name, np.repeat(np.array(labels)[places], totals.shape[1]))
    rate = 1.0 if model.predictions.averaging_scale == "link" and model.link.name in ("log", "logit") else None
    if back_transform and (back := model.back_transform):
        rate = back.log_rate if model.link.name == "identity" else None
    if rate is not None:
        log_ratios = [rate * values[0], *np.sort(rate * values[4:], 0)]
        table["ratio"], table["ratio_low"], table["ratio_high"] = np.exp(log_ratios)
    if np.isfinite(spread := _sd_of_rows(model)):
        table["cohens_d"] = values[0] / spread
    names = [f"{labels[i]} - {labels[j]}" for i, j in zip(first, second, strict=True)]
    return predictions.label_by_category(model, table, pd.Index(names, name="contrast"))


@np.errstate(all="ignore")
def _test_pairs(
    model: Model, index: pd.Index, totals: Floats, first: Integers, second: Integers, adjust: str, level: float
) -> Floats:
    """The `wald_columns` of the differences between these pairs of `_grid_means`, with the adjustment made."""
    differences = (totals[first] - totals[second]).reshape(-1, totals.shape[-1])
    uncertainty, pairs = delta_method(model, differences), len(first)
    scale = model.predictions.averaging_scale
    if scale == "response" and any(map(Counterfactuals(model).involves_infinity, map(str, index.names))):
        uncertainty = uncertainty.only(np.zeros(len(differences), dtype=bool))
    values = wald_columns(differences[:, 0], uncertainty, level)
    if adjust == "holm":
        values = wald_columns(differences[:, 0], uncertainty, 1 - (1 - level) / pairs)
        values[3] = np.apply_along_axis(holm_adjust, 0, values[3].reshape(pairs, -1)).ravel()
    elif adjust == "tukey" and pairs > 1:
        _adjust(values, np.arange(len(differences)), uncertainty, level, StudentisedRange(len(index)))
    elif adjust == "dunnett":
        root = differences[:, 1:] @ model.errors.for_contrasts.root
        for of_category in np.arange(len(root)).reshape(pairs, -1).T:
            if len(known := of_category[np.isfinite(values[3, of_category])]) > 1:
                _adjust(values, known, uncertainty, level, LargestT(root[known]))
    return values


def _pairs(labels: list[str], against: Any, reverse: bool) -> Integers:
    """The places of each contrast's first level, and those of its second."""
    if against is None:
        return np.array(list(combinations(range(len(labels)), 2))).T[:: -1 if reverse else 1]
    name = ", ".join(map(level_name, against)) if isinstance(against, tuple | list) else level_name(against)
    if name not in labels:
        raise InputError(f"There is no level {name} to compare against. Choose {listing(labels, 8, 'or')}.")
    return np.array([(place, labels.index(name)) for place, label in enumerate(labels) if label != name]).T


def _adjust(values: Floats, places: Integers, uncertainty: Uncertainty, level: float, largest: LargestOfMany) -> None:
    """Change these places' p-values and limits among the `wald_columns`, for the distribution of their `largest`."""
    dfs, quantile = np.broadcast_to(uncertainty.df, values.shape[1]), cache(partial(largest.quantile, level))
    for i in places[np.isfinite(values[3, places])]:
        values[3, i] = largest.p_value(values[2, i], dfs[i])
        values[4:, i] = values[0, i] + quantile(round(dfs[i], 2)) * values[1, i] * np.array([-1, 1])


def _sd_of_rows(model: Model) -> float:
    """The SD about the means, that of any groups included. NaN unless the model is linear and gives all rows one."""
    is_uneven = model.spec.dispersion or model.spec.weighting == "precision" or model.correlation
    if not model.is_linear or is_uneven or model.is_censored or model.fit.is_exact:
        return np.nan
    return float(np.sqrt(model.fit.dispersion / (1 - (statistics(model)["icc"] if model.is_mixed else 0))))


def _grid_means(model: Model, by: str | Sequence[str], at: dict[str, Any], most: int) -> tuple[pd.Index, Floats]:
    """The labels of the marginal means, and each one's value and gradient over its part of the reference grid."""
    model = model.for_groups("typical")
    inputs, names = Counterfactuals(model), [by] if isinstance(by, str) else list(dict.fromkeys(by or ()))
    if not names:
        raise InputError("Say which predictor to give the means by.")
    shown = [inputs.settings(inputs[name].name, at.get(name)) for name in names]
    others = {name: list(inputs.settings(name, at[name]).values()) for name in at if name not in names}
    others |= {name: [value] for name, value in _exposure_values(inputs, at).items()}
    for name, column in inputs.all.items():
        if name not in names and name not in others:
            # As in emmeans, a number with only two values counts as a factor.
            others[name] = list(column.contrast_levels.values()) or [inputs.mean(name)]
    count, size = math.prod(map(len, shown)), math.prod(map(len, others.values()))
    if count > most:
        raise InputError(f"That is {count:,} means, and the limit is {most:,}. Choose some levels with at.")
    if count * size > MOST_GRID_ROWS:
        raise InputError(
            f"The factors have more than {MOST_GRID_ROWS:,} combinations to average over. "
            "Hold some at one level with at, or use marginal_effects."
        )
    grid, repeats = pd.DataFrame(index=pd.RangeIndex(size)), 1
    for name, values in others.items():
        grid[name] = inputs.all[name].filled(np.array(values)[np.arange(size) // repeats % len(values)], size)
        repeats *= len(values)
    totals = []
    for cell in product(*(settings.values() for settings in shown)):
        for name, value in zip(names, cell, strict=True):
            grid = inputs.with_value(name, value, grid)
        totals.append(weighted_total(model, grid, np.full(size, 1 / size), model.predictions.averaging_scale))
    index = pd.MultiIndex.from_product([list(settings) for settings in shown], names=names)
    return index if len(names) > 1 else index.get_level_values(0), np.array(totals)
