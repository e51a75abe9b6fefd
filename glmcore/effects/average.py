"""Effects averaged over the rows that the model was fitted to, with errors by the delta method."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from glmcore.effects.counterfactuals import Counterfactuals, delta_method, weighted_total
from glmcore.errors import InputError
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.tables.coefficients import COLUMNS, wald_columns
from glmcore.tables.predictions import label_by_category


def marginal_effects(
    model: Model, columns: Iterable[str] | None = None, level: float = 0.95, back_transform: bool = False
) -> pd.DataFrame:
    """The average slope of each number, and the average change from the reference to each other level.

    They are in units of the response, or of each `category`'s probability. A number with only two values counts
    as two levels, and for any other `level` is empty.
    """
    inputs = Counterfactuals(model.averaged)
    names = inputs.mean_predictors if columns is None else [columns] if isinstance(columns, str) else list(columns)
    scale = "original" if back_transform else "response"
    effects = [(name, *effect) for name in names for effect in average_effect(inputs, name, inputs.rows, scale)]
    return _effects_table(inputs, effects, level)


@np.errstate(all="ignore")
def quartile_effects(
    model: Model, columns: Iterable[str], level: float = 0.95, held: tuple[str, Any] | None = None
) -> pd.DataFrame:
    """The average change as each number goes `from` its lower quartile `to` its upper, or a factor to each level.

    Unlike an average slope, that is not ruled by the few rows where a curve is steepest. It is in the response's own
    units, so it keeps its meaning from one family, link, curve or transformation to another. `held` sets another
    predictor to one value.
    """
    inputs, effects, spans = Counterfactuals(model.averaged), [], []
    shares = model.response.counts / model.response.counts.sum()
    rows = inputs.with_value(*held) if held else inputs.rows
    for name in columns:
        if inputs[name].contrast_levels:
            found, span = average_effect(inputs, name, rows, "original"), (np.nan, np.nan)
        else:
            span = inputs.quartiles(name)
            tables = (inputs.with_value(name, end, rows) for end in span)
            low, high = (weighted_total(inputs.model, each, shares, "original") for each in tables)
            found = [("", high - low)]
        effects += [(name, *effect) for effect in found]
        spans += [span] * len(found) * max(len(model.categories), 1)
    table = _effects_table(inputs, effects, level)
    table["from"], table["to"] = np.reshape(spans, (-1, 2)).T
    return table


def slopes(
    model: Model,
    of: str,
    by: str,
    at: Any = None,
    scale: str = "response",
    level: float = 0.95,
    back_transform: bool = False,
) -> pd.DataFrame:
    """The average effect of one predictor with another held `at` each of its levels, or at its quartiles."""
    if of == by or scale not in ("response", "link"):
        raise InputError("Slopes take two different predictors, and a scale of response or link.")
    inputs = Counterfactuals(model.averaged)
    effects, held, scale = [], [], "original" if back_transform and scale == "response" else scale
    for label, value in inputs.settings(by, at).items():
        found = average_effect(inputs, of, inputs.with_value(by, value), scale)
        effects += [(of, *effect) for effect in found]
        held += [label] * len(found) * max(len(model.categories), 1)
    table = _effects_table(inputs, effects, level)
    table.insert(0, "at", held)
    return table


@np.errstate(all="ignore")
def average_effect(inputs: Counterfactuals, name: str, rows: pd.DataFrame, scale: str) -> list[tuple[str, Floats]]:
    """A predictor's average slope, or each level's average change from the reference, with its gradient."""
    model, column = inputs.model, inputs[name]
    weights = model.response.counts
    if levels := column.contrast_levels:
        shares = weights / weights.sum()
        totals = [weighted_total(model, inputs.with_value(name, at, rows), shares, scale) for at in levels.values()]
        return [(label, at - totals[0]) for label, at in zip(levels, totals, strict=True)][1:]
    x = np.asarray(column.values)
    spread, known = np.nanstd(x) or 1.0, ~np.isnan(x)  # a row can be used without its value, as under is.na(x)
    # A step must not cross zero, in case the column is logged.
    steps = 1e-5 * (np.clip(x, 1e-6 * spread, spread) if np.nanmin(x) > 0 else spread)
    above, below = inputs.with_value(name, x + steps, rows), inputs.with_value(name, x - steps, rows)
    for node in column.factor_variables:  # a row that sits on a jump has no slope
        first, second = (Evaluator(side, model.design.learned).variable(node) for side in (above, below))
        if isinstance(first, Factor) and isinstance(second, Factor):
            weights = weights * (first.codes == second.recoded(first.levels).codes)
    shares = np.where(known, weights / (weights @ known) / ((x + steps) - (x - steps)), 0)
    return [("", weighted_total(model, above, shares, scale) - weighted_total(model, below, shares, scale))]


def _effects_table(
    inputs: Counterfactuals, effects: list[tuple[str, str, Floats]], level: float, name_pairs: bool = False
) -> pd.DataFrame:
    """Tabulate effects with Wald tests. A two-valued number goes by its own name, unless `name_pairs`."""
    model = inputs.model
    totals = np.vstack([np.empty((0, 1 + len(model.fit.information_root))), *(totals for _, _, totals in effects)])
    names, labels = (np.repeat([effect[i] for effect in effects], max(len(model.categories), 1)) for i in (0, 1))
    unsure = [name for name in set(names) if inputs.involves_infinity(name)]
    uncertainty = delta_method(model, totals).only(~np.isin(names, unsure))
    table = pd.DataFrame(wald_columns(totals[:, 0], uncertainty, level).T, columns=COLUMNS.copy())
    table.insert(0, "level", labels)
    table.insert(0, "column", names)
    terms = [name + label * bool(inputs[name].levels or name_pairs) for name, label, _ in effects]
    return label_by_category(model, table, pd.Index(terms, name="term"))


@np.errstate(all="ignore")
def risks(model: Model, columns: Iterable[str] | None = None, step: float = 1, level: float = 0.95) -> pd.DataFrame:
    """Risk differences and risk ratios, standardised to the fitted cases.

    Each level is set against the reference, the higher of two numbers against the lower, and any other number raised
    by `step` against its values as they are. The ratio's interval and `std_error` are made on the log scale.
    """
    if not (model.is_share or model.gives_risk_ratios):
        sources = "a binomial model, or a Poisson model of 0/1 rows"
        raise InputError(f"Risks come from {sources}, and this one is {model.family.title}.")
    inputs, shares = Counterfactuals(model.averaged), model.response.weights / model.response.weights.sum()
    names = inputs.mean_predictors if columns is None else [columns] if isinstance(columns, str) else list(columns)
    effects, pairs = [], []
    for name in names:
        x = inputs[name].values
        settings = inputs[name].contrast_levels or {"as they are": x, "": np.asarray(x) + step}
        tables = (inputs.with_value(name, value) for value in settings.values())
        reference, *others = (weighted_total(inputs.model, rows, shares) for rows in tables)
        for label, other in zip(list(settings)[1:], others, strict=True):
            log_ratio = other / other[0, 0] - reference / reference[0, 0]
            log_ratio[0, 0] = np.log(other[0, 0] / reference[0, 0])
            effects += [(name, label, other - reference), (name, label, log_ratio)]
            pairs += [(other[0, 0], reference[0, 0])] * 2
    table = _effects_table(inputs, effects, level, name_pairs=True)
    table.insert(2, "measure", ["difference", "ratio"] * (len(table) // 2))
    table["risk"], table["reference_risk"] = np.reshape(pairs, (-1, 2)).T
    for name in ("estimate", "conf_low", "conf_high"):
        table[name] = np.where(table["measure"] == "ratio", np.exp(table[name]), table[name])
    return table
