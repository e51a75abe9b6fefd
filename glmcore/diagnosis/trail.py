"""Each effect under every model on the way to the last, to show which conclusions survive."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.effects.average import quartile_effects
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.errors import InputError
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model, ModelSpec
from glmcore.study import NO_STUDY, Study
from glmcore.support.arrays import Mask
from glmcore.tables.statistics import wald_test

MOST_COLUMNS, MOST_LEVELS = 12, 12  # on a page
FIRST = "The first model"
KEY = ["column", "level", "category"]
FIGURES = ["from", "to", "estimate", "std_error", "conf_low", "conf_high", "p_value", "sign"]
_NO_EFFECTS = pd.DataFrame(columns=[*KEY, *FIGURES, "matters"])
CURVED = 2  # stands for a sign where a column clearly matters, but not in one direction


@dataclass(frozen=True)
class TrailStep:
    """One model on the way to the last, and the change that led to it."""

    label: str
    spec: ModelSpec
    suggested: bool = True  # by the data, through a remedy


def effects_of(model: Model, level: float = 0.95, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Each predictor's `quartile_effects`, in the units that `response` names.

    `p_value` is the Wald test of the coefficients behind an effect, and `matters` says whether that or the interval
    shows one. `sign` is 1 or −1 where its direction is clear, 0 where it is not, and NaN where there is no telling.
    """
    tables = [_NO_EFFECTS]
    if model.converged:
        for name in Counterfactuals(model).mean_predictors if columns is None else columns:
            with suppress(InputError):  # a derived factor can have levels that the fit never saw
                tables.append(_with_tests_and_signs(model, name, quartile_effects(model, [name], level), 1 - level))
    table = pd.concat(tables[1:] or tables, ignore_index=True).reindex(columns=tables[0].columns, fill_value="")
    if model.stratified and model.is_censored:  # a higher hazard is a shorter time
        table["sign"] = 0.0 - table["sign"]
    return _typed(table, model.stratified.link_name if model.stratified else model.original_name)


def _typed(table: pd.DataFrame, response: str) -> pd.DataFrame:
    return table.astype(dict.fromkeys(FIGURES, float) | {"matters": bool}).assign(response=response)


def followed_columns(model: Model, study: Study = NO_STUDY) -> tuple[list[str], list[str]]:
    """The predictors that a page has room and time to follow, and the others."""
    inputs = Counterfactuals(model)
    ordered = study.effects_first(inputs.mean_predictors)
    names = [name for name in ordered if len(inputs[name].levels) <= MOST_LEVELS][:MOST_COLUMNS]
    return names, [name for name in inputs.mean_predictors if name not in names]


def followed_effects(
    model_of: Callable[[ModelSpec], Model], spec: ModelSpec, level: float, study: Study = NO_STUDY
) -> pd.DataFrame:
    """The effects that a page follows. There are none for an earlier model that the present table no longer fits."""
    try:
        model = model_of(spec)
    except InputError as error:
        if isinstance(error.__context__, MemoryError):  # it may fit at another time
            raise
        return _typed(_NO_EFFECTS, "")
    return effects_of(model, level, followed_columns(model, study)[0])


def _with_tests_and_signs(model: Model, name: str, table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """A column's effects with `p_value`, `sign` and `matters`. A lone coefficient's own test decides its sign."""
    own = np.array([c.in_overall_test and name in names_in(*c.term) for c in model.coefficients]) & ~model.fit.aliased
    tests, counts = {}, {}
    for label in dict.fromkeys(table["level"]):
        of_level = own & [label in c.suffixes for c in model.coefficients] if label else own
        tested = of_level if of_level.any() else own
        tests[label], counts[label] = _p_value(model, name, tested), tested.sum()
    p_values, direction = table["level"].map(tests), np.sign(table["estimate"])
    is_lone = table["level"].map(counts).eq(1) & p_values.notna()
    if model.categories:  # an ordinal model's one slope moves its two end categories in opposite ways
        is_lone &= table["category"].isin([model.categories[0], model.categories[-1]])
    is_clear = (p_values < alpha).where(is_lone, table["conf_low"] * table["conf_high"] > 0)
    signs = (direction * is_clear + 0.0).where(is_lone | np.isfinite(table["conf_low"] + table["conf_high"]))
    return table.assign(p_value=p_values, sign=signs, matters=is_clear | (p_values < alpha))


def _p_value(model: Model, name: str, tested: Mask) -> float:
    if smooths := [smooth for smooth in model.smooths if name in smooth.coordinates and tested[smooth.columns].any()]:
        return float(np.minimum(np.fmin.reduce([smooth.test()[1] for smooth in smooths]) * len(smooths), 1))
    return wald_test(model, tested).p_value


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables of `effects_of` as one, numbered from 1 by `model`."""
    return pd.concat([each.assign(model=i) for i, each in enumerate(tables, 1)], ignore_index=True)


def effects_by_model(
    models: Sequence[Model], level: float = 0.95, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """By `model`, `column` and `level`: the effect, its interval, its clear `sign`, and whether it `matters`."""
    return joined([effects_of(model, level, columns) for model in models])


def fate(rows: pd.DataFrame) -> str:
    """What became of one effect over the models, such as "holds" or "reversed". It is "" if it could never be told."""
    signs = rows["sign"].mask(rows["sign"].eq(0) & rows["matters"].eq(True), CURVED)
    if not (known := signs.dropna().tolist()):
        return ""
    if np.isnan(signs.iloc[-1]):
        return "gone" if pd.isna(rows["response"].iloc[-1]) else "has no interval"
    first, last = known[0], known[-1]
    if len(set(known)) == 1:
        return "holds" if last else "never clear"
    if bool(first) != bool(last):
        return "now clear" if last else "no longer clear"
    if last and -last in known:
        return "reversed"
    if 0 in known or first == last != CURVED:
        return "wavers"
    return "not one way" if last == CURVED else "holds"
