"""Rows whose outcomes are known, against which a model's forecasts are judged."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.frame import Frame
from glmcore.design.groups import Groups, group_codes
from glmcore.errors import InputError, counted, listing
from glmcore.families import FAMILIES, Response
from glmcore.families.base import is_fractional
from glmcore.families.traits import Trait
from glmcore.fitting.resampling import ResamplingUnits
from glmcore.formula.editing import write_formula
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.survival import INVALID, LEFT_CENSORED, OBSERVED, RIGHT_CENSORED, surv_of
from glmcore.formula.syntax import Call, Name, Node, column_name, names_in, parse, plain_name
from glmcore.formula.values import BasisColumns, Factor, as_factor
from glmcore.models.model import Model
from glmcore.models.weighting import weighted_response
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.tables.novelty import note_unseen_levels, unseen_levels
from glmcore.validation.inseparable import (
    FEWEST_TO_HOLD_OUT,
    holds_whole_sets,
    inseparable_sets,
    is_split_by_time,
    refuse_parted_sets,
    set_codes,
    time_blocks,
    times_of,
)


@dataclass(frozen=True)
class Cases:
    table: pd.DataFrame
    response: Response
    groups: Integers | None  # rows that belong together
    horizon: float | None = None  # the time by which to forecast each row's risk

    @classmethod
    def of(cls, model: Model, grouping: str | None, blocks: int | None = None) -> "Cases":
        """The rows that a model was fitted to. `grouping` names a column, or one of the model's own groupings.

        The time of a single series names so many `blocks` of it.
        """
        spec = model.spec
        columns = model.table.columns.isin(
            [*model.design.formula.names, spec.weights, spec.cluster, spec.folds, *spec.unpenalised, grouping]
        )
        table, groupings = model.table.loc[model.used, columns], (*_random_groupings(model), inseparable_sets(model))
        if grouping is None:
            return cls(table, model.response, None)
        if is_split_by_time(model):
            return cls(table, model.response, time_blocks(model.correlation.series.times, blocks))
        own = {groups.name: groups.codes for groups in groupings if groups}
        codes = own[grouping] if grouping in own else group_codes(table if grouping in table else model.table, grouping)
        refuse_parted_sets(model, grouping, codes)
        return cls(table, model.response, codes)

    def rows(self, rows: Integers) -> "Cases":
        groups = None if self.groups is None else self.groups[rows]
        return Cases(self.table.iloc[rows], self.response.rows(rows), groups, self.horizon)


def resampling_units(model: Model, cases: Cases) -> ResamplingUnits:
    outcomes = model.response.y if model.categories or model.is_binary else model.response.observed * 1.0
    return ResamplingUnits.of(cases.groups, model.frequencies, outcomes)


def main_grouping(model: Model) -> str | None:
    """What to hold out whole: the widest of the model's clusters, groups and sets of which there are enough."""
    if is_split_by_time(model):
        return model.correlation.time_name
    sets, cluster = inseparable_sets(model), model.spec.cluster
    groupings = [each for each in _random_groupings(model) if not sets or holds_whole_sets(each.codes, sets.codes)]
    enough = [groups for groups in groupings if groups.count >= FEWEST_TO_HOLD_OUT] or (
        [sets] if sets else groupings[:1]
    )
    if cluster is None or not enough:
        return enough[-1].name if enough else cluster
    clusters = group_codes(model.table.loc[model.used, [cluster]], cluster)
    is_wider = clusters.max() + 1 >= FEWEST_TO_HOLD_OUT and holds_whole_sets(clusters, enough[-1].codes)
    return cluster if is_wider else enough[-1].name


def _random_groupings(model: Model) -> list[Groups]:
    return model.random_effects.groupings if model.is_mixed else []


def counts_events(model: Model) -> bool:
    """Whether the response is whole successes out of whole trials, so that each trial can be ranked."""
    y, trials = model.response.y, model.response.trials
    return model.is_share and (trials is None or not is_fractional(y * trials).any())


def has_independent_trials(model: Model) -> bool:
    """Whether a binomial row is only a tally of separate cases."""
    is_plain = model.is_share and model.family.traits == Trait.NONE
    return is_plain and model.spec.weighting != "sampling" and not is_fractional(model.response.weights).any()


def by_trial(model: Model) -> Model:
    """The same binomial fit as 0/1 rows with frequencies, so that a resample draws trials and not their tallies."""
    if model.response.trials is None and (model.frequencies is not None or model.spec.weights is None):
        return model
    table, (y, weights) = Cases.of(model, None).table, (model.response.y, model.response.weights)
    doubled, formula = with_response(model, pd.concat([table, table]), np.repeat([1.0, 0.0], len(y)))
    doubled[count := unused_name(doubled)] = np.rint(np.r_[y * weights, (1 - y) * weights])
    return refit_on_rows(model, doubled, formula=formula, weights=count, weighting="frequency")


def with_response(model: Model, table: pd.DataFrame, values: Floats | pd.Categorical) -> tuple[pd.DataFrame, str]:
    """The table with one more column, and the model's formula with that for its response."""
    name = unused_name(table)
    return table.assign(**{name: values}), write_formula(replace(model.design.formula, response=Name(name)))


def with_censored_response(model: Model, table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table with columns for the fitted rows' values and their status, and the model's formula with those."""
    columns, text = surv_columns(model.response, unused_name(table))
    return table.assign(**columns), write_formula(replace(model.design.formula, response=parse(text)))


def surv_columns(response: Response, name: str) -> tuple[dict[str, Floats], str]:
    """A censored response as columns whose names start with `name`, and the call of Surv that reads them."""
    assert response.censoring is not None
    codes = np.array([LEFT_CENSORED, OBSERVED, RIGHT_CENSORED])[response.censoring.astype(np.intp) + 1]
    columns = {name: response.y, f"{name}_code": codes}
    if response.start is not None:
        return columns | {f"{name}_start": response.start}, f"Surv({name}_start, {name}, {name}_code)"
    if (codes == LEFT_CENSORED).any():
        return columns, f'Surv({name}, {name}, {name}_code, type = "interval")'
    return columns, f"Surv({name}, {name}_code)"


def unused_name(table: pd.DataFrame) -> str:
    """A name with which no column's starts."""
    names = (f"response{i}" for i in itertools.count())
    return next(name for name in names if not any(str(column).startswith(name) for column in table.columns))


def refit_on_rows(model: Model, table: pd.DataFrame, **changes: Any) -> Model:
    """Refit a model to rows that have passed its filters, without its choice of errors, which no forecast needs."""
    cluster = model.spec.cluster if model.penalty else None  # whose folds it shapes
    spec = replace(model.spec, ranges=(), without=(), covariance=None, cluster=cluster, strata=None)
    return replace(spec, **changes).fit(table, model.limits)


def read_cases(model: Model, rows: pd.DataFrame, grouping: str | None) -> tuple[Cases, list[str]]:
    """The new rows that have an outcome and known levels, and a sentence on each kind that was left out."""
    node, weights = model.design.formula.response, model.spec.weights
    needed = [name for name in [*model.design.formula.names, weights] if name in model.table]
    optional = {column_name(variable) for variable in model.design.formula.group_variables}
    if lacking := [name for name in needed if name not in rows and name not in optional]:
        raise InputError(f"The rows to score need {listing(lacking, 8)}, as the model does. Add or rename the column.")
    if rows.empty:
        raise InputError("There are no rows to score.")
    evaluator, unseen = Evaluator(rows, model.frame.learned), unseen_levels(model, rows)
    outcome = evaluator.variable(node)
    for name in names_in(node) if isinstance(node, Call) else ():  # y == "yes" is false of a misspelt "yes" too
        if name in model.table and isinstance(fitted := Evaluator(model.table).column(name), Factor):
            note_unseen_levels(unseen, name, as_factor(evaluator.column(name)), fitted.seen_levels())
    if (levels := _outcome_levels(model, node)) and not isinstance(outcome, BasisColumns):
        note_unseen_levels(unseen, column_name(node), as_factor(outcome), levels)
        codes = as_factor(outcome).recoded(levels).codes
        outcome = np.where(codes < 0, np.nan, codes)
    values = {node: outcome} | ({} if weights is None else {Name(weights): evaluator.column(weights)})
    strata = tuple(model.design.formula.strata_variables)
    values |= {variable: evaluator.labels(variable) for variable in strata if variable not in values}
    frame, is_unseen = Frame(rows, slice(None), values, {}, {}), unseen != ""
    blank = ~is_unseen & np.any([_is_missing_value(value) for value in values.values()], axis=0)
    notes = []
    if is_unseen.any():
        named = listing(dict.fromkeys(level for words in pd.unique(unseen[is_unseen]) for level in words.split("; ")))
        notes.append(f"Left out: {counted(is_unseen.sum(), 'row')} with a level that the fit never saw ({named}).")
    if blank.any():
        without = listing(map(plain_name, values), last="or")
        notes.append(f"Left out: {counted(blank.sum(), 'row')} with no usable {without}.")
    if (is_unseen | blank).all():
        raise InputError(" ".join(["No row can be scored.", *notes]))
    frame = frame.without(is_unseen | blank, "left out")
    _refuse_other_coding(model, frame)
    # Levels are already numbered as in the fit, and the new rows need not show them all.
    reader = FAMILIES["gaussian"] if levels else model.family
    response = weighted_response(reader, frame, node, weights, model.spec.weighting)[0]
    response = replace(response, categories=model.categories, event=model.response.event)
    table = rows.iloc[frame.rows]
    response = replace(response, strata=set_codes(strata, table) if strata else None)
    cases = Cases(table, response, _new_groups(model, table, grouping))
    return cases.rows(np.flatnonzero(response.weights > 0)), notes


def _new_groups(model: Model, table: pd.DataFrame, grouping: str | None) -> Integers | None:
    if is_split_by_time(model):
        return time_blocks(times_of(model, table))
    if grouping is None or not (sets := inseparable_sets(model)):
        return group_codes(table, grouping) if grouping is not None and grouping in table else None
    codes = set_codes(sets.variables, table) if set(sets.columns) <= set(table.columns) else np.full(len(table), -1)
    codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(table)), codes))[0]  # an unnamed row is on its own
    if grouping == sets.name or grouping not in table:
        return codes
    refuse_parted_sets(model, grouping, groups := group_codes(table, grouping), codes)
    return groups


def _refuse_other_coding(model: Model, frame: Frame) -> None:
    """Raise InputError for a status that the fit's own coding has no meaning for."""
    new, fitted = (each.values[model.design.formula.response] for each in (frame, model.frame))
    surv = surv_of(model.design.formula.response)
    if not (surv and surv.status and isinstance(new, BasisColumns) and isinstance(fitted, BasisColumns)):
        return
    if (wrong := new.values[1] == INVALID).any():
        known = listing(f"{value:g}" for value in np.unique(fitted.values[2]))
        raise InputError(
            f"{plain_name(surv.status)} {frame.where(wrong, new.values[2])}, but in the fitted rows it is {known}. "
            "Code it in the same way."
        )


def _outcome_levels(model: Model, node: Node) -> tuple[str, ...]:
    fitted = model.frame.values[node]
    return model.categories or (fitted.seen_levels() if model.response.event and isinstance(fitted, Factor) else ())


def _is_missing_value(value: Floats | Factor | BasisColumns) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    return ~np.isfinite(value.values.sum(axis=0) if isinstance(value, BasisColumns) else value)
