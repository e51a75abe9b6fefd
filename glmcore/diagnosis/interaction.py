"""Does one predictor's effect depend on another?

Every pair gets a quick look, which also gives the direction of its misfit. The best few are tested along that
direction, on the degrees of freedom of the whole interaction, so that no wide block of columns is ever built.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from glmcore.arrays import Floats
from glmcore.diagnosis.finding import Finding, Trial
from glmcore.diagnosis.remedies import other_formula
from glmcore.diagnosis.scoring import Addition, Shift, strongest, surprise
from glmcore.diagnosis.study import Predictor, Study
from glmcore.formula.editing import with_terms
from glmcore.formula.syntax import names_in

MOST_TESTED = 3
MOST_WITH_FACTORS = 60
MOST_CELLS = 2500


@dataclass(frozen=True)
class Pair:
    first: Predictor
    second: Predictor
    statistic: float
    df: int
    direction: Callable[[], Floats]


def check(study: Study) -> Trial | None:
    present = {frozenset(pair) for term in study.formula.terms for pair in itertools.combinations(names_in(*term), 2)}

    def is_open(first: Predictor, second: Predictor) -> bool:
        return not any(a == b or frozenset((a, b)) in present for a in first.columns for b in second.columns)

    # A factor with two levels is a number here.
    numbers = [p for p in study.predictors if len(p.levels) <= 2]
    factors = sorted((p for p in study.predictors if len(p.levels) > 2), key=lambda p: len(p.levels))
    pairs, tries = _of_numbers(study, numbers, is_open)
    mixed = ((other, f) for i, f in enumerate(factors) for other in (*factors[:i], *numbers) if is_open(other, f))
    with_factors = list(_with_factors(study, itertools.islice(mixed, MOST_WITH_FACTORS)))
    pairs, tries = pairs + with_factors, tries + len(with_factors)
    scale = study.df / study.pearson if not study.is_table else 1
    pairs = sorted(pairs, key=lambda pair: -surprise(pair.statistic * scale, pair.df))[:MOST_TESTED]
    if not pairs:
        return None
    addition = Addition(study, np.array([pair.direction() for pair in pairs]), [0])
    found = [(shift, pair) for j, pair in enumerate(pairs) if (shift := addition.shift([j], tries, pair.df))]
    if not found:
        return None
    p_value, best = strongest([shift for shift, _ in found])
    pair = next(pair for shift, pair in found if shift is best)
    clean = Finding(
        "interaction",
        "ok",
        "No pair of predictors shows an interaction.",
        title="No missed interaction",
        plot="interaction",
        columns=(*pair.first.columns, *pair.second.columns),
    )
    return Trial(p_value, clean, lambda: _fault(study, clean, best, pair))


def _of_numbers(
    study: Study, numbers: list[Predictor], is_open: Callable[[Predictor, Predictor], bool]
) -> tuple[list[Pair], int]:
    """The most promising products, and how many there were to choose from."""
    if len(numbers) < 2:
        return [], 0
    weights, scores = study.information[0, 0], study.blocks[0].scores
    values = np.array([predictor.values for predictor in numbers], dtype=float)
    values -= (values @ weights / weights.sum())[:, None]
    squares, weighted = values * values, values * weights
    spreads = (squares * weights) @ squares.T
    spreads -= (1 - 1e-9) * (weighted @ values.T) ** 2 / weights.sum()
    statistics = np.nan_to_num(((values * scores) @ values.T) ** 2 / spreads, posinf=0)
    firsts, seconds = np.triu_indices(len(numbers), 1)
    order = np.argsort(-statistics[firsts, seconds])
    ranked = ((i, j) for i, j in zip(firsts[order], seconds[order], strict=True) if is_open(numbers[i], numbers[j]))
    chosen = list(itertools.islice(ranked, 200))

    def pair(i: int, j: int) -> Pair:
        return Pair(numbers[i], numbers[j], statistics[i, j], 1, lambda: values[i] * values[j])

    return [pair(i, j) for i, j in chosen[:MOST_TESTED]], len(chosen) if len(chosen) < 200 else len(order)


def _with_factors(study: Study, candidates: Iterator[tuple[Predictor, Predictor]]) -> Iterator[Pair]:
    for other, factor in candidates:
        if len(factor.levels) * max(len(other.levels), 1) <= MOST_CELLS:
            pair = (_of_factors if other.levels else _of_slopes)(study, other, factor)
            if pair.df > 0:
                yield pair


def _of_factors(study: Study, first: Predictor, second: Predictor) -> Pair:
    shape = len(first.levels), len(second.levels)
    cells = first.values * shape[1] + second.values
    totals = np.bincount(cells, study.blocks[0].scores, shape[0] * shape[1])
    sizes = np.bincount(cells, study.information[0, 0], len(totals))
    filled = (sizes > 0).reshape(shape)
    steps = totals / np.where(sizes > 0, sizes, np.inf)
    df = filled.sum() - filled.any(axis=0).sum() - filled.any(axis=1).sum() + 1
    return Pair(first, second, steps @ totals, int(df), lambda: steps[cells])


def _of_slopes(study: Study, number: Predictor, factor: Predictor) -> Pair:
    x, codes, weights = number.values, factor.values, study.information[0, 0]
    weighted = x * weights
    sizes, sums, squares = (np.bincount(codes, values) for values in (weights, weighted, weighted * x))
    means = sums / np.where(sizes > 0, sizes, np.inf)
    spreads, totals = squares - sums * means, np.bincount(codes, x * study.blocks[0].scores)
    varies = spreads > 1e-9 * np.abs(squares)
    slopes = totals / np.where(varies, spreads, np.inf)
    return Pair(number, factor, slopes @ totals, int(varies.sum()) - 1, lambda: slopes[codes] * (x - means[codes]))


def _fault(study: Study, clean: Finding, shift: Shift, pair: Pair) -> Finding:
    first, second = sorted((pair.first, pair.second), key=lambda predictor: len(predictor.levels))
    where = ""
    if len(second.levels) > 2:
        misfit = np.bincount(second.values, shift.moves[0] * study.blocks[0].scores)
        where = f", and stands out most where it is {second.levels[int(misfit.argmax())]}"
    formula = with_terms(study.formula, [*study.formula.terms, (first.node, second.node)])
    return replace(
        clean,
        status=shift.status,
        title="Missed interaction",
        message=f"The effect of {first.name} depends on {second.name}{where}. {shift.consequence}",
        advice=f"Add the interaction, and read the effect of {first.name} at each value of {second.name}.",
        remedies=(other_formula(study, f"Add {first.name} × {second.name}", formula),),
        columns=(*first.columns, *second.columns),
        evidence=shift.evidence,
    )
