"""By how much grouped rows put each interval off."""

import re
from typing import Any

import numpy as np
import scipy

from glmcore.design.matrix import Matrix
from glmcore.diagnosis.finding import Remedy, gravest, interval_error
from glmcore.diagnosis.inputs.base import CHEAP, CheckInputs
from glmcore.diagnosis.policy.thresholds import NARROW_INTERVALS, interval_status
from glmcore.diagnosis.remedies import title_of_term
from glmcore.errors import listing
from glmcore.support.arrays import Floats, Integers


def column_totals_by_group(matrix: Matrix, codes: Integers, weights: Floats) -> Any:
    """The weighted total of each column in each group. Sparse for a large design, whose factors may be wide."""
    count = int(codes.max()) + 1
    is_small = matrix.height * matrix.width <= CHEAP
    columns = matrix.columns() if is_small else matrix.dense
    totals = np.array([np.bincount(codes, column * weights, count) for column in columns]).reshape(-1, count).T
    if is_small or not matrix.groups:
        return totals
    parts = [scipy.sparse.csr_array(totals)]
    for group in matrix.groups:
        cells = scipy.sparse.csr_array((weights, (codes, group.cells)), (count, group.table.shape[0]))
        parts.append(cells @ scipy.sparse.csr_array(group.table))
    places = np.concatenate([matrix.dense_columns, *(group.columns for group in matrix.groups)])
    return scipy.sparse.hstack(parts, "csc")[:, np.argsort(places)]


def moulton_factors(inputs: CheckInputs, codes: Integers, correlation: float) -> Floats:
    """What each interval should be multiplied by, if any two rows of a group are equally alike (Moulton, 1986)."""
    block, model = inputs.blocks[0], inputs.model
    directions = block.root @ model.fit.coefficient_root.T
    weights = np.sqrt(inputs.precision(0) * inputs.repeats)
    totals = column_totals_by_group(block.matrix, codes, weights)
    together = np.sum(directions * (totals.T @ totals @ directions), axis=0)
    apart = np.sum(directions * (block.matrix.gram(inputs.precision(0)) @ directions), axis=0)
    factors = np.sqrt(1 + correlation * (together / apart - 1))
    if inputs.spec.cluster:
        factors = np.maximum(
            factors * model.with_errors().errors.uncertainty.errors / model.errors.uncertainty.errors, 1
        )
    return factors


def error_ratios_after(inputs: CheckInputs, remedy: Remedy) -> Floats | None:
    """Each standard error after a remedy, over the present one. None if the coefficients are not the same."""
    other = inputs.refits.of(remedy.spec)
    if other is None or len(other.coefficients) != len(inputs.model.coefficients):
        return None
    return other.errors.uncertainty.errors / inputs.model.errors.uncertainty.errors


def worst_factor_by_term(inputs: CheckInputs, factors: Floats) -> dict[str, float]:
    """Each term's worst factor, and the intercept's under an empty name. Too narrow comes before too wide."""
    found: dict[str, float] = {}
    pairs = zip(inputs.model.coefficients, factors, inputs.model.fit.finite, strict=True)
    usable = [(c, float(factor)) for c, factor, finite in pairs if finite and 0 < factor < np.inf]
    for coefficient, factor in sorted(
        usable, key=lambda pair: (pair[1] < NARROW_INTERVALS.warning, -abs(np.log(pair[1])))
    ):
        if coefficient.part == inputs.model.coefficients[0].part or inputs.model.categories:
            found.setdefault(title_of_term(inputs.model, coefficient.term), factor)
    return found


def status_of_effects(factors: dict[str, float]) -> str:
    """The gravest status of any term's interval, too narrow or too wide. The intercept's does not count."""
    return gravest("remark", *(interval_status(factor) for name, factor in factors.items() if name))


def intervals_sentence(factors: dict[str, float]) -> str:
    """A sentence on how far off each term's interval is."""
    off = [(name, factor) for name, factor in factors.items() if name and interval_status(factor) != "remark"][:3]
    if off:
        ways = ([pair for pair in off if (pair[1] > 1) == is_narrow] for is_narrow in (True, False))
        return f"Intervals are {', and '.join(_factors_phrase(pairs) for pairs in ways if pairs)}."
    overall = factors.get("", 1)
    if overall < NARROW_INTERVALS.warning:
        return "The intervals hardly change."
    if not any(factors):
        return f"The mean's interval is {interval_error(overall)}."
    return f"The effects' intervals hardly change, but that of the overall level is {interval_error(overall)}."


def _factors_phrase(pairs: list[tuple[str, float]]) -> str:
    """A phrase such as "2.3 times too narrow for mined and 1.6 times for spp"."""
    first, *others = (f"{interval_error(factor)} for {name}" for name, factor in pairs)
    return listing([first, *(re.sub(" too (narrow|wide)", "", other, count=1) for other in others)])
