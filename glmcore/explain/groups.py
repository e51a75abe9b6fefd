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
from glmcore.effects.scenario import ModelInputs
from glmcore.errors import listing, upper_first
from glmcore.explain.effects import Effect, log_ratio_per_unit, ratio_name
from glmcore.explain.labels import measured_column, typical_subject
from glmcore.explain.numbers import cell_value, fixed, interval, number, percent, ratio
from glmcore.formula.values import Factor
from glmcore.inference.base import wald_quantile
from glmcore.labels import NO_LABELS, Labels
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


def random_effect_name(name: str, labels: Labels = NO_LABELS) -> str:
    return "intercept" if name == INTERCEPT else f"slope of {labels.of_term(name)}"


def variance_rows(model: Model, table: pd.DataFrame) -> list[VarianceRow]:
    """The table of `variance_components` as text, SDs before correlations. An intercept's says where it holds."""
    origins = {groups.name: _intercept_position(model, groups) for groups in model.random_effects.groupings}
    rows, order = table.to_dict("records"), table["group"].tolist()
    found, pairs = [], Counter(row["group"] for row in rows if row["other"])
    for row in sorted(rows, key=lambda row: (order.index(row["group"]), bool(row["other"]))):
        low, high = row.get("conf_low", math.nan), row.get("conf_high", math.nan)
        zero, centre = origins[row["group"]] if row["term"] == INTERCEPT else ("", None)
        if row["other"]:
            effects = " and ".join(random_effect_name(row[side], model.labels) for side in ("term", "other"))
            both = f" of {effects}" * (pairs[row["group"]] > 1)
            if not math.isnan(row["estimate"]):
                detail = f"correlation{both}{zero if centre else ''}"
                limits = interval(low, high, _two_decimals)
                found.append(
                    VarianceRow(model.labels.of_term(row["group"]), detail, _two_decimals(row["estimate"]), limits)
                )
        else:
            detail = f"SD of the {random_effect_name(row['term'], model.labels)}" if row["group"] else "SD"
            label = model.labels.of_term(row["group"]) or "Residual"
            found.append(VarianceRow(label, detail + zero, number(row["estimate"]), interval(low, high)))
            found += [centre] if centre else []
    return found


def _intercept_position(model: Model, groups: Groups) -> tuple[str, VarianceRow | None]:
    """The phrase for where random intercepts apply (', at x = 0'), and the SD at the mean if zero is far from it."""
    pairs = zip(model.random_effects.terms, model.random_effects.effects.factors, strict=True)
    own = [(each, factor) for each, factor in pairs if each.groups is groups]
    variables = dict.fromkeys(variable for each, _ in own for variable in each.term.variables)
    values = {variable: model.frame.values[variable] for variable in variables}
    labels = model.labels
    origins = {node: v.levels[0] if isinstance(v, Factor) else "0" for node, v in values.items()}
    places = [f"{labels.of(node)} = {labels.level_of(node, origin)}" for node, origin in origins.items()]
    if not places:
        return "", None
    numbers = {labels.of(variable): value for variable, value in values.items() if isinstance(value, np.ndarray)}
    # Zero is far where it lies further from the data than the data is wide.
    if not any(np.abs(value).min() > np.ptp(value) for value in numbers.values()):
        return f", at {listing(places)}", None
    size = math.hypot(*(float(np.linalg.norm(each.columns.mean(axis=1) @ factor)) for each, factor in own))
    return f", at {listing(places)}", VarianceRow(
        labels.of_term(groups.name), f"SD at the mean {listing(numbers)}", number(size), None
    )


def _two_decimals(value: float) -> str:
    return fixed(round(value, 2) + 0.0, 2)


def _mean_phrase(model: Model) -> str:
    name = model.response_title
    if model.categories:
        return f"the probability of {name} = {model.category_title(model.categories[-1])}"
    if model.back_transform:
        return typical_subject(model)
    return f"the {'probability' if model.is_share else 'mean'} of {name}"


def how_groups_differ(model: Model, inputs: ModelInputs, level: float) -> str:
    """Sentences on how much groups differ, in the response's units and then as the ICC. Empty if none differ."""
    scenario = inputs.scenario({})
    row, ranges = inputs.rows(scenario), []
    for groups in model.random_effects.groupings:
        low, high = range_of_means(model, groups, row, level)
        if high > low:
            span = model.labels.amount(measured_column(model), interval(low, high))
            ranges.append(f"{span} for {percent(level)} of the levels of {model.labels.of_term(groups.name)}")
    if not ranges:
        return ""
    held = [model.labels.setting(name, v if isinstance(v, str) else cell_value(v, 4)) for name, v in scenario.items()]
    at = f"At {listing(held)}, " if len(held) <= MOST_HELD_TO_NAME else "At typical values, "
    sentence = f"{at * bool(held)}{_mean_phrase(model)} is {', and '.join(ranges)}."
    return f"{upper_first(sentence)} {_icc_sentence(model)}".strip()


def _icc_sentence(model: Model) -> str:
    if math.isnan(icc := variance_shares(model)["icc"]):
        return ""
    scale = "" if model.link.name == "identity" else f", on the {model.link.name} scale"
    scale = f" in {model.response_title}{scale}" if model.back_transform else scale
    scale = f" between single trials{scale}" if model.response.trials is not None else scale
    return f"ICC {fixed(icc, 2)}: groups hold {icc:.0%} of the variation that the predictors leave{scale}."


def sentences_on_groups(model: Model, effects: list[Effect], level: float) -> list[str]:
    """Sentences on how each random slope varies between groups, and on population-averaged odds ratios."""
    single = {e.name.removeprefix(e.part.prefix): e for e in effects if e.role == "single" and e.part is model.parts[0]}
    return [*_random_slope_sentences(model, single, level), *_population_average_sentences(model, single, level)]


def _random_slope_sentences(model: Model, single: dict[str, Effect], level: float) -> Iterator[str]:
    measure = ratio_name(model, model.parts[0])
    is_readable = measure or (model.link.name == "identity" and not model.back_transform)
    for each, factor in zip(model.random_effects.terms, model.random_effects.effects.factors, strict=True):
        for name, size in zip(each.names, np.linalg.norm(factor, axis=1), strict=True):
            if (effect := single.get(name)) and size > 0 and is_readable:
                ends = (effect.estimate + wald_quantile(level) * size * np.array([-1, 1])) * effect.step
                low, high = np.sort(np.exp(ends * log_ratio_per_unit(model, effect.part))) if measure else ends
                group = model.labels.of_term(each.groups.name)
                yield (
                    f"{effect.label} acts differently from one {group} to another: in {percent(level)} of "
                    f"them its {(measure or 'effect').lower()} ({effect.detail}) lies from "
                    f"{interval(low, high, ratio if measure else number)}."
                )


def _population_average_sentences(model: Model, single: dict[str, Effect], level: float) -> Iterator[str]:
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
