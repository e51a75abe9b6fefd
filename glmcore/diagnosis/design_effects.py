"""By how much grouped rows put each interval off."""

import re

import numpy as np
import scipy

from glmcore.design.matrix import Indicators, Matrix
from glmcore.diagnosis.finding import Remedy, interval_error, interval_severity
from glmcore.diagnosis.remedies import term_name
from glmcore.diagnosis.study import Study, coefficient_root
from glmcore.errors import listing
from glmcore.support.arrays import Floats, Integers


def by_group(matrix: Matrix, codes: Integers, weights: Floats) -> Floats:
    """Groups by columns."""
    count = int(codes.max()) + 1
    if not matrix.groups:
        return np.array([np.bincount(codes, column * weights, count) for column in matrix.dense]).reshape(-1, count).T
    indicators = Indicators(codes, scipy.sparse.eye_array(count, format="csr"), np.arange(count))
    return Matrix(np.empty((0, len(codes))), np.empty(0, dtype=np.intp), (indicators,)).cross_gram(matrix, weights)


def factors_in_theory(study: Study, codes: Integers, correlation: float) -> Floats:
    """Moulton's: what each interval should be multiplied by, if any two rows of a group are equally alike."""
    block, model = study.blocks[0], study.model
    directions = block.root @ coefficient_root(model).T
    weights = np.sqrt(study.precision(0) * study.repeats)
    together = np.sum((by_group(block.matrix, codes, weights) @ directions) ** 2, axis=0)
    apart = np.sum(directions * (block.matrix.gram(study.precision(0)) @ directions), axis=0)
    factors = np.sqrt(1 + correlation * (together / apart - 1))
    if study.spec.cluster:
        factors = np.maximum(factors * model.with_errors().uncertainty.errors / model.uncertainty.errors, 1)
    return factors


def factors_under(study: Study, remedy: Remedy) -> Floats | None:
    other = study.refits.of(remedy.spec)
    if other is None or len(other.coefficients) != len(study.model.coefficients):
        return None
    return other.uncertainty.errors / study.model.uncertainty.errors


def by_term(study: Study, factors: Floats) -> dict[str, float]:
    """Each term's worst factor, and the intercept's under an empty name. Too narrow comes before too wide."""
    found: dict[str, float] = {}
    pairs = zip(study.model.coefficients, factors, study.model.finite, strict=True)
    usable = [(c, float(factor)) for c, factor, finite in pairs if finite and 0 < factor < np.inf]
    for coefficient, factor in sorted(usable, key=lambda pair: (pair[1] < 1.1, -abs(np.log(pair[1])))):
        if coefficient.part == study.model.coefficients[0].part or study.model.categories:
            found.setdefault(term_name(coefficient.term), factor)
    return found


def consequence(factors: dict[str, float]) -> str:
    off = [(name, factor) for name, factor in factors.items() if name and interval_severity(factor) != "remark"][:3]
    if off:
        ways = ([pair for pair in off if (pair[1] > 1) == is_narrow] for is_narrow in (True, False))
        return f"Intervals are {', and '.join(_for_each(pairs) for pairs in ways if pairs)}."
    overall = factors.get("", 1)
    if overall < 1.1:
        return "The intervals hardly change."
    if not any(factors):
        return f"The mean's interval is {interval_error(overall)}."
    return f"The effects' intervals hardly change, but that of the overall level is {interval_error(overall)}."


def _for_each(pairs: list[tuple[str, float]]) -> str:
    """As in '2.3 times too narrow for mined and 1.6 times for spp'."""
    first, *others = (f"{interval_error(factor)} for {name}" for name, factor in pairs)
    return listing([first, *(re.sub(" too (narrow|wide)", "", other, count=1) for other in others)])
