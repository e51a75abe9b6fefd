"""Does one predictor's effect depend on another?

Every pair gets a quick look, which also gives the direction of its misfit. The best few are tested along that
direction, on the degrees of freedom of the whole interaction, so that no wide block of columns is ever built.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glmcore.design.matrix import BLOCK
from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs.base import CheckInputs, Covariate, FormulaPart
from glmcore.diagnosis.remedies import as_splines, formula_remedy, replace_variables
from glmcore.diagnosis.score_tests import AddedColumns, ScoreTest, log_evidence, strongest_test
from glmcore.formula.editing import with_terms
from glmcore.formula.syntax import names_in
from glmcore.support.arrays import Floats, chunks

MOST_TESTED = 3
MOST_WITH_FACTORS = 60
MOST_CELLS = 2500
MOST_COUNTED = 200  # past this many open pairs, all are taken to be open


@dataclass(frozen=True)
class Pair:
    """Two predictors, with a quick χ² for their interaction and the direction of its misfit."""

    first: Covariate
    second: Covariate
    statistic: float
    df: int
    direction: Callable[[], Floats]


def _check(inputs: CheckInputs) -> PendingTest | None:
    looks = [(side, *_screen_pairs(inputs, side, block)) for side in inputs.sides for block in side.blocks]
    tries = sum(count / len(side.blocks) for side, _, count in looks)
    ranked = sorted(
        ((side, pair) for side, pairs, _ in looks for pair in pairs),
        key=lambda found: -log_evidence(found[1].statistic / inputs.scale, found[1].df),
    )[:MOST_TESTED]
    found = []
    for side in inputs.sides:
        if pairs := [pair for owner, pair in ranked if owner is side]:
            added = AddedColumns(inputs, np.array([pair.direction() for pair in pairs]), side.blocks)
            tests = (added.score_test([j], tries, pair.df * len(side.blocks)) for j, pair in enumerate(pairs))
            found += [(test, side, pair) for test, pair in zip(tests, pairs, strict=True) if test]
    if not found:
        return None
    p_value, best = strongest_test([test for test, _, _ in found])
    _, side, pair = next(each for each in found if each[0] is best)
    clean = Finding(
        "interaction",
        "ok",
        "No pair of predictors shows an interaction.",
        title="No missed interaction",
        plot="interaction",
        columns=(*pair.first.columns, *pair.second.columns),
    )
    suspicion = f"an interaction of {pair.first.title} and {pair.second.title}"
    return PendingTest(p_value, clean, lambda: _describe_fault(inputs, clean, best, side, pair), suspicion)


def _screen_pairs(inputs: CheckInputs, side: FormulaPart, block: int) -> tuple[list[Pair], int]:
    """The pairs worth ranking, and how many there were to choose from."""
    present = {frozenset(pair) for term in side.formula.terms for pair in itertools.combinations(names_in(*term), 2)}

    def is_open(first: Covariate, second: Covariate) -> bool:
        return not any(a == b or frozenset((a, b)) in present for a in first.columns for b in second.columns)

    weights, scores = inputs.precision(block), inputs.blocks[block].scores
    # A factor with two levels is a number here.
    numbers = [p for p in side.predictors if len(p.levels) <= 2]
    factors = sorted((p for p in side.predictors if len(p.levels) > 2), key=lambda p: len(p.levels))
    pairs, count = _screen_products(weights, scores, numbers, is_open)
    mixed = ((other, f) for i, f in enumerate(factors) for other in (*factors[:i], *numbers) if is_open(other, f))
    for other, factor in itertools.islice(mixed, MOST_WITH_FACTORS):
        if len(factor.levels) * max(len(other.levels), 1) <= MOST_CELLS:
            pair = (_screen_two_factors if other.levels else _screen_number_by_factor)(weights, scores, other, factor)
            if pair.df > 0 and np.isfinite(pair.statistic):
                pairs, count = [*pairs, pair], count + 1
    return pairs, count


def _screen_products(
    weights: Floats, scores: Floats, numbers: list[Covariate], is_open: Callable[[Covariate, Covariate], bool]
) -> tuple[list[Pair], int]:
    """The most promising products of two numbers, and how many there were to choose from."""
    if len(numbers) < 2:
        return [], 0
    means = np.array([predictor.values @ weights for predictor in numbers]) / weights.sum()
    totals, sums, spreads = np.zeros((3, len(numbers), len(numbers)))
    for rows in chunks(len(weights), max(BLOCK // 2 // len(numbers), 2048)):
        values = np.array([predictor.values[rows] for predictor in numbers]) - means[:, None]
        totals += (values * scores[rows]) @ values.T
        rooted = values * np.sqrt(weights[rows])
        sums += rooted @ rooted.T
        rooted *= values
        spreads += rooted @ rooted.T
    statistics = np.nan_to_num(totals**2 / (spreads - (1 - 1e-9) * sums**2 / weights.sum()), posinf=0)
    firsts, seconds = np.triu_indices(len(numbers), 1)
    order = np.argsort(-statistics[firsts, seconds])
    ranked = ((i, j) for i, j in zip(firsts[order], seconds[order], strict=True) if is_open(numbers[i], numbers[j]))
    chosen = list(itertools.islice(ranked, MOST_COUNTED))

    def pair(i: int, j: int) -> Pair:
        first, second = numbers[i], numbers[j]
        return Pair(first, second, statistics[i, j], 1, lambda: (first.values - means[i]) * (second.values - means[j]))

    return [pair(i, j) for i, j in chosen[:MOST_TESTED]], len(chosen) if len(chosen) < MOST_COUNTED else len(order)


def _screen_two_factors(weights: Floats, scores: Floats, first: Covariate, second: Covariate) -> Pair:
    shape = len(first.levels), len(second.levels)
    cells = first.values * shape[1] + second.values
    totals = np.bincount(cells, scores, shape[0] * shape[1])
    sizes = np.bincount(cells, weights, len(totals))
    filled = (sizes > 0).reshape(shape)
    steps = totals / np.where(sizes > 0, sizes, np.inf)
    df = filled.sum() - filled.any(axis=0).sum() - filled.any(axis=1).sum() + 1
    return Pair(first, second, float(steps @ totals), int(df), lambda: steps[cells])


def _screen_number_by_factor(weights: Floats, scores: Floats, number: Covariate, factor: Covariate) -> Pair:
    x, codes = number.values, factor.values
    weighted = x * weights
    sizes, sums, squares = (np.bincount(codes, values) for values in (weights, weighted, weighted * x))
    means = sums / np.where(sizes > 0, sizes, np.inf)
    spreads, totals = squares - sums * means, np.bincount(codes, x * scores)
    varies = spreads > 1e-9 * np.abs(squares)
    slopes = totals / np.where(varies, spreads, np.inf)
    return Pair(
        number, factor, float(slopes @ totals), int(varies.sum()) - 1, lambda: slopes[codes] * (x - means[codes])
    )


def _describe_fault(inputs: CheckInputs, clean: Finding, test: ScoreTest, side: FormulaPart, pair: Pair) -> Finding:
    first, second = sorted((pair.first, pair.second), key=lambda predictor: len(predictor.levels))
    where = ""
    if len(second.levels) > 2:
        moves = test.moves()
        misfit = np.bincount(second.values, sum(moves[block] * inputs.blocks[block].scores for block in side.blocks))
        where = f", and stands out most where it is {second.level_title(int(misfit.argmax()))}"
    term = first.node, second.node
    formula = replace_variables(with_terms(side.formula, [*side.formula.terms, term]), as_splines(inputs, term))
    added = math.prod(max(len(p.levels) - 1, p.width) for p in (first, second))
    fits = max(part.design.width for part in inputs.model.parts) + added <= inputs.model.n
    return replace(
        clean,
        status=test.status,
        title="Missed interaction",
        message=f"The effect of {first.title}{side.where} depends on {second.title}{where}. {test.consequence}",
        advice=f"Add the interaction, and read the effect of {first.title} at each value of {second.title}.",
        remedies=(formula_remedy(inputs, f"Add {first.title} × {second.title}", formula, side),) if fits else (),
        columns=(*first.columns, *second.columns),
        evidence=test.evidence,
    )


CHECK = Check("interaction", "interactions", _check)
