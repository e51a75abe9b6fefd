"""Type II tests of a model's terms, as in R's `car::Anova`."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from glmcore.formula.terms import DISPERSION, Term, term_label, variable_label
from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.models.smooths import Smooth
from glmcore.support.arrays import Mask
from glmcore.tables.statistics import deviance_test, wald_test


@np.errstate(all="ignore")
def term_tests(model: Model) -> pd.DataFrame:
    """Test each term given all the others that do not contain it (type II), over every part that it is in.

    By term: `df`, `statistic`, `p_value`, and the kind of `test`. That is a likelihood ratio, or F where a variance
    is estimated. Robust errors, Firth's method, smooths and a linear mixed model bring Wald tests, as do the terms of
    a dispersion formula, which follow. Where each term has its own `df_denominator`, that is a column too.
    """
    terms = model.design.formula.all_terms
    without = cache(lambda left_out: model.submodels.without_terms(list(left_out)))
    tests: dict[str, JointTest] = {}
    for term in terms:
        higher, label = tuple(other for other in terms if set(term) < set(other)), ":".join(map(variable_label, term))
        if smooths := [smooth for smooth in model.smooths if smooth.node == term[0] and not _is_in_dispersion(smooth)]:
            tests |= _smooth_tests(smooths)
            continue
        tested, given = _term_mask(model, (term,)), _term_mask(model, higher)
        if model.submodels and model.submodels.can_test_terms and not model.errors.is_robust:
            rise, df = np.subtract(without(frozenset([term, *higher])), without(frozenset(higher)))
            tests[label] = deviance_test(model, "likelihood ratio", rise, int(df), tested, given)
        else:
            tests[label] = wald_test(model, tested, given)
    tests |= _dispersion_term_tests(model)
    rows = [(test.df, test.statistic, test.p_value, test.kind, test.df_denominator) for test in tests.values()]
    columns = ["df", "statistic", "p_value", "test", "df_denominator"]
    table = pd.DataFrame(rows, pd.Index(list(tests), name="term"), columns)
    has_own_df = model.errors.is_small_sample or (model.is_linear and not model.glm) or model.imputation
    return table if has_own_df else table.drop(columns="df_denominator")


def _is_in_dispersion(smooth: Smooth) -> bool:
    return smooth.fit.parts[smooth.part].name == DISPERSION


def _smooth_tests(smooths: Iterable[Smooth]) -> dict[str, JointTest]:
    tests = {}
    for smooth in smooths:
        kind, (statistic, p_value) = "Wald" if smooth.errors.inference.df == np.inf else "F", smooth.test()
        tests[smooth.label] = JointTest(kind, statistic, smooth.reference_df, p_value)
    return tests


def _dispersion_term_tests(model: Model) -> dict[str, JointTest]:
    if (spread := model.design.formula.dispersion) is None:
        return {}
    tests = {}
    for term in (term for term in spread.terms if term[0] not in spread.smooths):
        higher = tuple(other for other in spread.terms if set(term) < set(other))
        tested, given = (_term_mask(model, terms, of_spread=True) for terms in ((term,), higher))
        tests[f"{model.parts[-1].prefix}{term_label(term)}"] = wald_test(model, tested, given)
    return tests | _smooth_tests(filter(_is_in_dispersion, model.smooths))


def _term_mask(model: Model, terms: tuple[Term, ...], of_spread: bool = False) -> Mask:
    wanted = set(map(frozenset, terms))
    return np.array([frozenset(c.term) in wanted and (c.part == DISPERSION) == of_spread for c in model.coefficients])
