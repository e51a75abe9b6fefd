"""From a spec and a table with gaps to the parts of a pooled model."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from glmcore.design.frame import Frame
from glmcore.errors import InputError, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Node
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor, from_column
from glmcore.imputation.sampler import Draw
from glmcore.limits import Limits
from glmcore.models.build import status_coding
from glmcore.models.data import ModelData
from glmcore.models.imputed.filling import Filler
from glmcore.models.imputed.gaps import fillable_columns, find_gaps, with_auxiliaries, with_columns
from glmcore.models.imputed.pooled import (
    PooledErrors,
    PooledFit,
    PooledSubmodels,
    SetSummary,
    at_pooled_estimates,
    most_typical,
)
from glmcore.models.imputed.sets import Imputation, M, SetFitter
from glmcore.models.spec import FitOptions
from glmcore.support.interruption import report_progress

FEWEST_SETS, MOST_CHOSEN_SETS = 20, 100
# The Monte Carlo error of a standard error, as a share of it, that the number of sets aims at (von Hippel, 2020).
ERROR_OF_ERRORS = 0.08
S = TypeVar("S", bound=FitOptions)


def impute(
    spec: S, table: pd.DataFrame, limits: Limits, fit_table: Callable[[S, pd.DataFrame, dict[Node, Any]], M]
) -> dict[str, Any] | None:
    """The parts that turn the typical set's model into the pooled one. None if there is nothing to fill.

    `fit_table` fits a spec to a filled table, with the knots and centres that all sets share.
    """
    formula, plain = spec.parsed(table), spec.on_complete_rows
    for name in spec.auxiliary:
        Evaluator(table).column(name)
    if not (gaps := find_gaps(formula, spec, table, kept := spec.kept_rows(table))):
        return None
    # Whether a gap lies within its own column's range is known only once it is filled.
    wider = replace(plain, ranges=tuple(r for r in spec.ranges if r.column not in [each.name for each in gaps]))
    rows, full = wider.kept_rows(table), with_auxiliaries(formula, spec)
    if wider != plain or full is not formula:
        gaps = find_gaps(full, spec, table, rows)
    filler = Filler(wider if full is formula else wider.with_formula(full), table, rows, gaps, limits)
    learned, sampler = _learned_from_observed(formula, table if kept is None else table.take(kept)), filler.sampler
    columns = [each for each in filler.columns if each.name in formula.names and len(each.places)]

    def fit_set(own: S, filled: pd.DataFrame) -> M:
        learned.update((model := fit_table(own, filled, learned)).fit.frame.learned)  # only a fit learns a smooth
        return model

    whole = quick = SetFitter(table, slice(None), partial(fit_set, plain))
    if rows is not None and spec.weights is None:  # a survey's errors depend on the rows outside too
        later = replace(plain, ranges=tuple(r for r in spec.ranges if r not in wider.ranges), without=())
        needed = table.columns.isin([*formula.names, spec.cluster])
        quick = SetFitter(
            _with_coded_text(table.loc[:, needed].take(rows), fillable_columns(formula, spec)),
            rows,
            partial(fit_set, later),
        )
        learned |= status_coding(formula, table)
    sets, draws = Imputation(columns, whole, quick, sampler.sweeps, sampler.has_settled), sampler.draws()
    parts = pool(spec, sets, draws, spec.imputations or FEWEST_SETS)
    if spec.imputations or (needed := _sets_needed(parts["errors"])) <= len(sets):
        return parts
    return pool(spec, sets, draws, needed, parts["fit"].summaries)


def pool(
    spec: FitOptions, sets: Imputation, draws: Iterator[Draw], count: int, done: Sequence[SetSummary] = ()
) -> dict[str, Any]:
    """Fit the sets that are not `done`, drawing any that are lacking, and give the pooled model's parts."""
    summaries = list(done)
    for place in range(len(done), count):
        report_progress(f"Fitting set {place + 1} of {count}", (1 + place / count) / 2)
        if place == len(sets):
            sets.draws.append(next(draws))
        summaries.append(SetSummary.of(sets[place]))
        _refuse_other_levels(summaries[0], summaries[-1])
    sets.typical = most_typical(summaries)
    return _pooled_parts(spec, sets.on_whole_table(sets.typical), summaries, sets)


def _with_coded_text(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table with any text among these columns turned to levels once, and not by each set's fit."""
    columns = {name: from_column(table[name]) for name in names if name in table}
    return with_columns(table, {name: each for name, each in columns.items() if isinstance(each, Factor)})


def _learned_from_observed(formula: Formula, rows: pd.DataFrame) -> dict[Node, Any]:
    """Knots and centres from the values that were seen, as a fit to the complete rows has them."""
    evaluator = Evaluator(rows)
    for node in formula.all_variables:
        evaluator.variable(node)
    return evaluator.learned


def _refuse_other_levels(first: SetSummary, other: SetSummary) -> None:
    if names := set(first.names) ^ set(other.names):
        raise InputError(
            f"Only some of the filled sets have rows for {listing(sorted(names))}, so they cannot be pooled. "
            "Widen the ranges, or merge the rare levels."
        )


def _sets_needed(errors: PooledErrors) -> int:
    fit = errors.fit
    slopes = fit.finite & np.array([bool(each.term) and not each.in_smooth for each in fit.coefficients])
    worst = np.nan_to_num(errors.inference.missing_information(fit.reported[slopes])).max(initial=0)
    return min(math.ceil((1 + (worst / ERROR_OF_ERRORS) ** 2 / 2) / 10) * 10, MOST_CHOSEN_SETS)


def _pooled_parts(spec: FitOptions, typical: Any, summaries: list[SetSummary], sets: Imputation) -> dict[str, Any]:
    own_spec = typical.spec.filled_as(spec)
    centre = at_pooled_estimates(typical.fit, summaries)
    shared = {each.name: getattr(centre, each.name) for each in fields(ModelData)} | {"spec": own_spec}
    shared["frame"] = frame = _with_unfilled_causes(typical, sets.names)
    shared |= {name: getattr(centre, name) for name in ("smoothing", "random_effects", "correlation")}
    fit = PooledFit(**shared, typical=typical.fit, summaries=tuple(summaries), has_settled=sets.has_settled)
    errors = PooledErrors(fit, typical.errors.choice, typical.errors)
    parts = {"spec": own_spec, "frame": frame, "chosen_spec": spec, "imputation": sets, "fit": fit, "errors": errors}
    parts |= {"submodels": PooledSubmodels(fit), "predictions": replace(typical.predictions, fit=centre, errors=errors)}
    return parts | {name: centre for name in ("glm", "joint", "stratified") if getattr(typical, name)}


def _with_unfilled_causes(typical: Any, filled: list[str]) -> Frame:
    """The set's frame. A row that lacks its response keeps its other gaps too, but those are not why it is left out."""
    frame, names = typical.frame, [*typical.design.formula.names, typical.spec.weights]
    if not (why := next((why for why in frame.dropped if why.startswith("missing")), None)):
        return frame
    causes = [name for name in names if name in frame.data and name not in filled and frame.data[name].hasnans]
    own = f"missing {listing(causes, last='or')}" if causes else why
    return replace(frame, dropped={own if reason == why else reason: count for reason, count in frame.dropped.items()})
