"""Rows whose outcomes are known, against which a model's forecasts are judged."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.frame import Frame
from glmcore.design.groups import Groups
from glmcore.errors import InputError, counted, listing
from glmcore.families import FAMILIES, Response
from glmcore.families.base import is_fractional
from glmcore.families.traits import Kind, Trait
from glmcore.formula.editing import write_formula
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Call, Name, Node, column_name, names_in, plain_name
from glmcore.formula.values import BasisColumns, Factor, as_factor
from glmcore.models.model import Model
from glmcore.models.weighting import weighted_response
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.tables.novelty import note_unseen_levels, unseen_levels

FEWEST_TO_HOLD_OUT = 5


@dataclass(frozen=True)
class Cases:
    table: pd.DataFrame
    response: Response
    groups: Integers | None  # rows that belong together

    @classmethod
    def of(cls, model: Model, grouping: str | None) -> "Cases":
        """The rows that a model was fitted to. `grouping` names a column, or one of a mixed model's groupings."""
        columns = model.table.columns.isin([*model.design.formula.names, model.spec.weights, grouping])
        table, own = model.table.loc[model.used, columns], {groups.name: groups for groups in _random_groupings(model)}
        if grouping in own:
            return cls(table, model.response, own[grouping].codes)
        return cls(table, model.response, _group_codes(table if grouping in table else model.table, grouping))

    def rows(self, rows: Integers) -> "Cases":
        groups = None if self.groups is None else self.groups[rows]
        return Cases(self.table.iloc[rows], self.response.rows(rows), groups)


def main_grouping(model: Model) -> str | None:
    """The grouping to hold out whole: the model's widest groups of which there are enough, or its clusters."""
    groupings = _random_groupings(model)
    enough = [groups for groups in groupings if groups.count >= FEWEST_TO_HOLD_OUT] or groupings[:1]
    return enough[-1].name if enough else model.spec.cluster


def _random_groupings(model: Model) -> list[Groups]:
    return model.random_effects.groupings if model.is_mixed else []


def _group_codes(table: pd.DataFrame, name: str | None) -> Integers | None:
    if name is None:
        return None
    codes = Evaluator(table).labels(Name(name)).codes
    if (unknown := codes < 0).any():
        raise InputError(f"{name} is empty in row {table.index[np.argmax(unknown)]}, and every row needs a group.")
    return pd.factorize(codes)[0]


def counts_events(model: Model) -> bool:
    """Whether the response is whole successes out of whole trials, so that each trial can be ranked."""
    y, trials = model.response.y, model.response.trials
    return model.family.kind is Kind.TRIALS and (trials is None or not is_fractional(y * trials).any())


def has_independent_trials(model: Model) -> bool:
    """Whether a binomial row is only a tally of separate cases."""
    is_plain = model.family.kind is Kind.TRIALS and model.family.traits == Trait.NONE
    return is_plain and model.spec.weighting != "sampling" and not is_fractional(model.response.weights).any()


def by_trial(model: Model) -> Model:
    """The same binomial fit as 0/1 rows with frequencies, so that a resample draws trials and not their tallies."""
    if model.response.trials is None and (model.frequencies is not None or model.spec.weights is None):
        return model
    table, (y, weights) = Cases.of(model, None).table, (model.response.y, model.response.weights)
    doubled, formula = with_response(model, pd.concat([table, table]), np.repeat([1.0, 0.0], len(y)))
    doubled[count := _unused_name(doubled)] = np.rint(np.r_[y * weights, (1 - y) * weights])
    return refit_on_rows(model, doubled, formula=formula, weights=count, weighting="frequency")


def with_response(model: Model, table: pd.DataFrame, values: Floats | pd.Categorical) -> tuple[pd.DataFrame, str]:
    """The table with one more column, and the model's formula with that for its response."""
    name = _unused_name(table)
    return table.assign(**{name: values}), write_formula(replace(model.design.formula, response=Name(name)))


def _unused_name(table: pd.DataFrame) -> str:
    return next(name for i in itertools.count() if (name := f"response{i or ''}") not in table)


def refit_on_rows(model: Model, table: pd.DataFrame, **changes: Any) -> Model:
    """Refit a model to rows that have passed its filters, without its choice of errors, which no forecast needs."""
    spec = replace(model.spec, ranges=(), without=(), covariance=None, cluster=None, strata=None, **changes)
    return spec.fit(table, model.limits)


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
    # Levels are already numbered as in the fit, and the new rows need not show them all.
    reader = FAMILIES["gaussian"] if levels else model.family
    response = weighted_response(reader, frame, node, weights, model.spec.weighting)[0]
    response = replace(response, categories=model.categories, event=model.response.event)
    table = rows.iloc[frame.rows]
    cases = Cases(table, response, _group_codes(table, grouping if grouping in table else None))
    return cases.rows(np.flatnonzero(response.weights > 0)), notes


def _outcome_levels(model: Model, node: Node) -> tuple[str, ...]:
    fitted = model.frame.values[node]
    return model.categories or (fitted.seen_levels() if model.response.event and isinstance(fitted, Factor) else ())


def _is_missing_value(value: Floats | Factor | BasisColumns) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    return ~np.isfinite(value.values.sum(axis=0) if isinstance(value, BasisColumns) else value)
