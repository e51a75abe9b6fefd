"""Tests of a model's terms, of type II or III, as in R's `car::Anova`."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pandas as pd

from glmcore.design.sum_contrasts import averaged_effect
from glmcore.errors import InputError, listing
from glmcore.formula.terms import DISPERSION, Term, term_label, variable_label
from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.models.smooths import Smooth
from glmcore.support.arrays import Floats, Mask
from glmcore.tables.statistics import deviance_test, wald_test, wald_test_of


@np.errstate(all="ignore")
def term_tests(model: Model, type: int = 2) -> pd.DataFrame:
    """Test each term over every part that it is in: given the others that do not contain it, or with `type=3` all.

    By term: `df`, `statistic`, `p_value`, and the kind of `test`. That is a likelihood ratio, or F where a variance
    is estimated. Robust errors, Firth's method, smooths and a linear mixed model bring Wald tests, as do the terms of
    a dispersion formula, which follow. Where each term has its own `df_denominator`, that is a column too. A linear
    model adds `sum_sq` and `partial_eta_squared`. Type III is as under sum contrasts, whatever the reference levels.
    """
    model.require_errors()
    if type not in (2, 3):
        raise InputError(f"There are no tests of type {type}. Choose 2 or 3.")
    without = cache(lambda left_out: model.submodels.without_terms(list(left_out)))
    tests: dict[str, JointTest] = {}
    squares: dict[str, float] = {}
    for term in model.design.formula.all_terms:
        label, higher = ":".join(map(variable_label, term)), _containing(model, term)
        if smooths := [smooth for smooth in model.smooths if smooth.node == term[0] and not _is_in_dispersion(smooth)]:
            tests |= _smooth_tests(smooths)
            continue
        is_averaged = type == 3 and bool(higher)
        tests[label] = _averaged_test(model, term) if is_averaged else term_test(model, term, without)
        if has_sums_of_squares(model):
            squares[label] = _sum_of_squares(model, term, tests[label], is_averaged)
    tests |= _dispersion_term_tests(model, type)
    rows = [(test.df, test.statistic, test.p_value, test.kind, test.df_denominator) for test in tests.values()]
    columns = ["df", "statistic", "p_value", "test", "df_denominator"]
    table = pd.DataFrame(rows, pd.Index(list(tests), name="term"), columns)
    if squares:
        sums = pd.Series(squares)
        return table.assign(sum_sq=sums, partial_eta_squared=sums / (sums + model.fit.deviance))
    has_own_df = model.errors.is_small_sample or (model.is_linear and not model.glm) or model.imputation
    return table if has_own_df else table.drop(columns="df_denominator")


def has_sums_of_squares(model: Model) -> bool:
    is_plain = model.is_linear and model.glm and model.submodels and not (model.smooths or model.imputation)
    return bool(is_plain) and model.spec.weighting != "sampling"


@np.errstate(all="ignore")
def term_test(
    model: Model, term: Term, without: Callable[[frozenset[Term]], tuple[float, int]] | None = None
) -> JointTest:
    """One term's test of type II. `without` may remember the smaller models that several tests share."""
    higher = _containing(model, term)
    tested, given = _term_mask(model, (term,)), _term_mask(model, higher)
    if not _tests_by_deviance(model):
        return wald_test(model, tested, given)
    without = without or (lambda left_out: model.submodels.without_terms(list(left_out)))
    rise, df = np.subtract(without(frozenset([term, *higher])), without(frozenset(higher)))
    return deviance_test(model, "likelihood ratio", rise, int(df), tested, given)


def _containing(model: Model, term: Term) -> tuple[Term, ...]:
    return tuple(other for other in model.design.formula.all_terms if set(term) < set(other))


def _tests_by_deviance(model: Model) -> bool:
    return bool(model.submodels and model.submodels.can_test_terms and not model.errors.is_robust)


def _averaged_weights(model: Model, term: Term, of_spread: bool = False) -> Floats:
    """Weights on all the coefficients that give the term's effect, averaged over the factors that it interacts with."""
    blocks = []
    for part in (part for part in model.parts if (part.name == DISPERSION) == of_spread):
        own = averaged_effect(part.design, term)
        blocks.append(np.zeros((len(own), len(model.coefficients))))
        blocks[-1][:, part.columns.stop - part.design.width : part.columns.stop] = own
    weights = np.vstack(blocks)
    if len(lacking := np.flatnonzero(weights.any(axis=0) & model.fit.aliased)):
        names = listing(model.coefficients[i].name for i in lacking)
        raise InputError(f"Type III tests average over every cell, and {names} cannot be estimated. Use type II.")
    return weights


def _wald_test_of_sums(model: Model, weights: Floats) -> JointTest:
    return wald_test_of(model, weights, np.abs(weights).sum(axis=0) > 0)


def _averaged_test(model: Model, term: Term) -> JointTest:
    weights = _averaged_weights(model, term)
    if not _tests_by_deviance(model):
        return _wald_test_of_sums(model, weights)
    contrasts = weights @ model.fit.reported if model.errors.is_small_sample else np.empty((0, 0))
    rise, df = model.submodels.without_terms([term], averaged=True)
    return model.errors.deviance_test("likelihood ratio", rise, df, contrasts)


def _sum_of_squares(model: Model, term: Term, test: JointTest, is_averaged: bool) -> float:
    if _tests_by_deviance(model) and np.isfinite(test.statistic):
        return test.statistic * test.df * model.fit.dispersion
    if is_averaged:
        return model.submodels.without_terms([term], averaged=True)[0]
    higher = list(_containing(model, term))
    rise = model.submodels.without_terms([term, *higher])[0] - model.submodels.without_terms(higher)[0]
    return max(rise, 0) if test.df else np.nan


def _is_in_dispersion(smooth: Smooth) -> bool:
    return smooth.fit.parts[smooth.part].name == DISPERSION


def _smooth_tests(smooths: Iterable[Smooth]) -> dict[str, JointTest]:
    tests = {}
    for smooth in smooths:
        kind, (statistic, p_value) = "Wald" if smooth.errors.inference.df == np.inf else "F", smooth.test()
        tests[smooth.label] = JointTest(kind, statistic, smooth.reference_df, p_value)
    return tests


def _dispersion_term_tests(model: Model, type: int) -> dict[str, JointTest]:
    if (spread := model.design.formula.dispersion) is None:
        return {}
    tests = {}
    for term in (term for term in spread.terms if term[0] not in spread.smooths):
        higher = tuple(other for other in spread.terms if set(term) < set(other))
        tested, given = (_term_mask(model, terms, of_spread=True) for terms in ((term,), higher))
        label = f"{model.parts[-1].prefix}{term_label(term)}"
        if type == 3 and higher:
            weights = _averaged_weights(model, term, of_spread=True)
            tests[label] = _wald_test_of_sums(model, weights)
        else:
            tests[label] = wald_test(model, tested, given)
    return tests | _smooth_tests(filter(_is_in_dispersion, model.smooths))


def _term_mask(model: Model, terms: tuple[Term, ...], of_spread: bool = False) -> Mask:
    wanted = set(map(frozenset, terms))
    return np.array([frozenset(c.term) in wanted and (c.part == DISPERSION) == of_spread for c in model.coefficients])
