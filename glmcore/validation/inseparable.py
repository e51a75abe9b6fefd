"""Rows that no split may part: matched sets, small strata, whole series, and stretches of a single series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.design.groups import Groups
from glmcore.errors import InputError
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Name, Node, call, plain_name
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers

FEWEST_TO_HOLD_OUT = 5
SMALL_STRATUM = 10  # rows, below which ten folds would leave most rows none of their stratum to be compared with


def inseparable_sets(model: Model) -> Groups | None:
    """The matched sets, a Cox model's strata if they are as small as those, or the series if there are enough."""
    if model.stratified and (strata := model.stratified.strata):
        are_small = strata.count >= FEWEST_TO_HOLD_OUT and model.cases < SMALL_STRATUM * strata.count
        return strata if model.is_matched or are_small else None
    if model.correlation and not is_split_by_time(model):
        return Groups.of(model.correlation.term.group, model.frame)
    return None


def is_split_by_time(model: Model) -> bool:
    """Whether the model has too few series to hold any out, so that blocks of time take their place."""
    return bool(model.correlation) and model.correlation.series.count < FEWEST_TO_HOLD_OUT


def holds_whole_sets(groups: Integers | Floats, sets: Integers) -> bool:
    return np.array_equal(groups, groups[np.unique(sets, return_index=True)[1]][pd.factorize(sets, sort=True)[0]])


def refuse_parted_sets(model: Model, name: str, groups: Integers | Floats, codes: Integers | None = None) -> None:
    """Raise InputError unless each set lies in one of the groups. `codes` are the sets of other rows than the fit's."""
    if (sets := inseparable_sets(model)) and not holds_whole_sets(groups, sets.codes if codes is None else codes):
        raise InputError(
            f"The rows of each {sets.name} must stay together, and {name} would part them. "
            f"Choose a column that is the same throughout each {sets.name}."
        )


def set_codes(variables: tuple[Node, ...], rows: pd.DataFrame) -> Integers:
    """A code for each combination of the variables in any rows, and -1 where one of them is empty."""
    labels = np.array([Evaluator(rows).labels(variable).codes for variable in variables])
    return np.where((labels < 0).any(axis=0), -1, np.unique(labels, axis=1, return_inverse=True)[1].ravel())


def times_of(model: Model, rows: pd.DataFrame) -> Floats:
    """Numbers that put any rows of a correlated model in order of time."""
    values = Evaluator(rows, model.frame.learned).variable((correlation := model.correlation).term.time)
    if isinstance(values, Factor):
        return values.recoded(correlation.visits).codes.astype(float)
    if not isinstance(values, np.ndarray):
        raise InputError(f"{plain_name(correlation.term.time)} must be one column of times.")
    return values


def time_blocks(times: Floats, count: int | None = None) -> Integers:
    """Each row's block among `count` unbroken ones. Without a count, there are 3 to 10, of ten times or more if so."""
    distinct, ranks = np.unique(times, return_inverse=True)
    return ranks * min(count or int(np.clip(len(distinct) // 10, 3, 10)), len(distinct)) // len(distinct)


def repeated_rows(times: Floats) -> tuple[Integers, Integers]:
    """The positions of the rows, each taken so many times, and which copy of its row each one is."""
    counts = times.astype(np.intp)
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]


def with_copies_apart(formula: Formula, column: str) -> Formula:
    """The formula with a column that numbers a set's copies, so that one drawn twice is two sets, or two series."""
    if (term := formula.correlation) is not None:
        return replace(formula, correlation=replace(term, group=(*term.group, Name(column))))
    return replace(formula, strata_terms=(call("strata", *formula.strata_variables, Name(column)),))
