"""How much groups differ, in a small table and in sentences."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.design.coding import INTERCEPT
from glmcore.design.groups import Groups
from glmcore.effects.groups import population_coefficients, range_of_means
from glmcore.effects.scenario import Inputs
from glmcore.errors import listing
from glmcore.explain.effects import Effect, log_rate, ratio_name
from glmcore.explain.numbers import cell_value, fixed, interval, number, percent, ratio
from glmcore.formula.syntax import plain
from glmcore.formula.values import Factor
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.tables.groups import variance_shares

MOST_HELD_TO_NAME = 2


@dataclass(frozen=True)
class VarianceRow:
    """One row of `variance_components`, for a reader."""

    label: str
    detail: str
    value: str
    interval: str | None  # empty until the limits are known, and None where there will be none


def effect_name(name: str) -> str:
    return "intercept" if name == INTERCEPT else f"slope of {name}"


def spreads(model: Model, table: pd.DataFrame) -> list[VarianceRow]:
    """SDs stand before the correlations between them. Beside slopes, an intercept's holds only where those are zero."""
    origins = {groups.name: _origin(model, groups) for groups in model.random_effects.groupings}
    columns = {name: table[name].tolist() for name in table.columns}
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    found, pairs = [], Counter(row["group"] for row in rows if row["other"])
    for row in sorted(rows, key=lambda row: (columns["group"].index(row["group"]), bool(row["other"]))):
        low, high = row.get("conf_low", math.nan), row.get("conf_high", math.nan)
        zero, centre = origins[row["group"]] if row["term"] == INTERCEPT else ("", None)
        if row["other"]:
            both = f" of {effect_name(row['term'])} and {effect_name(row['other'])}" * (pairs[row["group"]] > 1)
            if not math.isnan(row["estimate"]):
                detail = f"correlation{both}{zero if centre else ''}"
                found.append(VarianceRow(row["group"], detail, _two(row["estimate"]), interval(low, high, _two)))
        else:
            detail = f"SD of the {effect_name(row['term'])}" if row["group"] else "SD"
            found.append(
                VarianceRow(row["group"] or "Residual", detail + zero, number(row["estimate"]), interval(low, high))
            )
            found += [centre] if centre else []
    return found


def _origin(model: Model, groups: Groups) -> tuple[str, VarianceRow | None]:
    """Where the groups' intercepts stand; and how they differ in the middle of the data, if that is far from there."""
    own = [
        (each, factor)
        for each, factor in zip(model.random_effects.terms, model.random_effects.effects.factors, strict=True)
        if each.groups is groups
    ]
    variables = dict.fromkeys(variable for each, _ in own for variable in each.term.variables)
    values = {variable: model.frame.values[variable] for variable in variables}
    places = [
        f"{plain(variable)} = {value.levels[0] if isinstance(value, Factor) else 0}"
        for variable, value in values.items()
    ]
    if not places:
        return "", None
    numbers = {plain(variable): value for variable, value in values.items() if isinstance(value, np.ndarray)}
    # Zero is far where it lies further from the data than the data is wide.
    if not any(np.abs(value).min() > np.ptp(value) for value in numbers.values()):
        return f", at {listing(places)}", None
    size = math.hypot(*(float(np.linalg.norm(each.columns.mean(axis=1) @ factor)) for each, factor in own))
    return f", at {listing(places)}", VarianceRow(groups.name, f"SD at the mean {listing(numbers)}", number(size), None)


def _two(value: float) -> str:
    return fixed(round(value, 2) + 0.0, 2)


def _subject(model: Model) -> str:
    name = model.response_name
    if model.categories:
        return f"the probability of {name} = {model.categories[-1]}"
    if model.back_transform:
        return model.back_transform.subject
    return f"the {'probability' if model.is_share else 'mean'} of {name}"


def how_groups_differ(model: Model, inputs: Inputs, level: float) -> str:
    """In the response's units, and then as the ICC. Empty if no groups differ."""
    scenario = inputs.scenario({})
    row, ranges = inputs.rows(scenario), []
    for groups in model.random_effects.groupings:
        low, high = range_of_means(model, groups, row, level)
        if high > low:
            ranges.append(f"{interval(low, high)} for {percent(level)} of the levels of {groups.name}")
    if not ranges:
        return ""
    held = [f"{name} = {value if isinstance(value, str) else cell_value(value, 4)}" for name, value in scenario.items()]
    at = f"At {listing(held)}, " if len(held) <= MOST_HELD_TO_NAME else "At typical values, "
    told = f"{at * bool(held)}{_subject(model)} is {', and '.join(ranges)}."
    return f"{told[0].upper()}{told[1:]} {_likeness(model)}".strip()


def _likeness(model: Model) -> str:
    if math.isnan(icc := variance_shares(model)["icc"]):
        return ""
    scale = "" if model.link.name == "identity" else f", on the {model.link.name} scale"
    scale = f" in {model.response_name}{scale}" if model.back_transform else scale
    scale = f" between single trials{scale}" if model.response.trials is not None else scale
    return f"ICC {fixed(icc, 2)}: groups hold {icc:.0%} of the variation that the predictors leave{scale}."


def sentences_on_groups(model: Model, effects: list[Effect], level: float) -> list[str]:
    single = {e.name.removeprefix(e.part.prefix): e for e in effects if e.role == "single" and e.part is model.parts[0]}
    return [*_on_slopes(model, single, level), *_on_the_population(model, single, level)]


def _on_slopes(model: Model, single: dict[str, Effect], level: float) -> Iterator[str]:
    measure = ratio_name(model, model.parts[0])
    for each, factor in zip(model.random_effects.terms, model.random_effects.effects.factors, strict=True):
        for name, size in zip(each.names, np.linalg.norm(factor, axis=1), strict=True):
            if (
                (effect := single.get(name))
                and size > 0
                and (measure or (model.link.name == "identity" and not model.back_transform))
            ):
                ends = (effect.estimate + wald_quantile(level) * size * np.array([-1, 1])) * effect.step
                low, high = np.sort(np.exp(ends * log_rate(model, effect.part))) if measure else ends
                yield (
                    f"{effect.label} acts differently from one {each.groups.name} to another: in {percent(level)} of "
                    f"them its {(measure or 'effect').lower()} ({effect.detail}) lies from "
                    f"{interval(low, high, ratio if measure else number)}."
                )


def _on_the_population(model: Model, single: dict[str, Effect], level: float) -> Iterator[str]:
    if model.parts[0].link != "logit" or not single or not any(model.random_effects.effects.ranks):
        return
    table = population_coefficients(model, level)[["estimate", "conf_low", "conf_high"]]
    for name, effect in single.items():
        value, low, high = np.exp(table.loc[name].to_numpy() * effect.step)
        if math.isfinite(value):
            yield (
                f"{effect.label} ({effect.detail}): averaged over the whole population, the odds ratio is "
                f"{ratio(value)} ({percent(level)} interval {interval(low, high, ratio)})."
            )
