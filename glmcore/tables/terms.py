"""One test for each term."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from glmcore.formula.terms import DISPERSION, Term, term_label, variable_label
from glmcore.inference.base import JointTest
from glmcore.models.base import Model
from glmcore.models.mixed.model import MixedModel
from glmcore.models.smooth import Smooth
from glmcore.support.arrays import Mask
from glmcore.tables.groups import as_mixed
from glmcore.tables.statistics import chi_squared_test, wald_test


@np.errstate(all="ignore")
def term_tests(model: Model) -> pd.DataFrame:
    """Type II: each term given all the others that do not contain it, over every part that it is in.

    By term: `df`, `statistic`, `p_value`, and the kind of `test`. That is a likelihood ratio, or F where the dispersion
    is estimated. Robust errors, Firth's method and smooths bring Wald tests, and a linear mixed model F tests
    with Satterthwaite's `df_denominator`. The terms of a dispersion formula follow, with Wald tests.
    """
    terms = model.design.formula.all_terms
    without = cache(lambda left_out: model.without_terms(list(left_out)))
    tests: dict[str, JointTest] = {}
    for term in terms:
        higher, label = tuple(other for other in terms if set(term) < set(other)), ":".join(map(variable_label, term))
        if smooths := [smooth for smooth in model.smooths if smooth.node == term[0] and not _is_of_spread(smooth)]:
            tests |= _smooth_tests(smooths)
        elif model.has_nested_fits:
            rise, df = np.subtract(without(frozenset([term, *higher])), without(frozenset(higher)))
            tests[label] = chi_squared_test(model, "likelihood ratio", rise, int(df))
        elif model.is_mixed and not model.smooths:
            tests[label] = _as_in_lmer_test(as_mixed(model), term, higher)
        else:
            tests[label] = wald_test(model, _coefficients_of(model, (term,)), _coefficients_of(model, higher))
    tests |= _spread_tests(model)
    rows = [(test.df, test.statistic, test.p_value, test.kind, test.df_denominator) for test in tests.values()]
    table = pd.DataFrame(
        rows, pd.Index(list(tests), name="term"), ["df", "statistic", "p_value", "test", "df_denominator"]
    )
    return table if model.is_mixed and model.is_linear else table.drop(columns="df_denominator")


def _is_of_spread(smooth: Smooth) -> bool:
    return smooth.model.parts[smooth.part].name == DISPERSION


def _smooth_tests(smooths: Iterable[Smooth]) -> dict[str, JointTest]:
    tests = {}
    for smooth in smooths:
        kind, (statistic, p_value) = "Wald" if smooth.model.inference.df == np.inf else "F", smooth.test()
        tests[smooth.label] = JointTest(kind, statistic, smooth.reference_df, p_value)
    return tests


def _spread_tests(model: Model) -> dict[str, JointTest]:
    if (spread := model.design.formula.dispersion) is None:
        return {}
    tests = {}
    for term in (term for term in spread.terms if term[0] not in spread.smooths):
        higher = tuple(other for other in spread.terms if set(term) < set(other))
        tested, given = (_coefficients_of(model, terms, of_spread=True) for terms in ((term,), higher))
        tests[f"{model.parts[-1].prefix}{term_label(term)}"] = wald_test(model, tested, given)
    return tests | _smooth_tests(filter(_is_of_spread, model.smooths))


def _as_in_lmer_test(model: MixedModel, term: Term, higher: tuple[Term, ...]) -> JointTest:
    """SAS's type II hypotheses, which the design alone decides. A term contains another only by adding factors."""
    added = ((other, set(other) - set(term)) for other in higher)
    containing = tuple(
        other for other, nodes in added if not any(isinstance(model.frame.values[n], np.ndarray) for n in nodes)
    )
    tested, after = (_coefficients_of(model, terms) & ~model.aliased for terms in ((term,), containing))
    order = np.concatenate([np.flatnonzero(chosen) for chosen in (~model.aliased & ~tested & ~after, tested, after)])
    upper, matrix = np.empty((0, len(order))), model.likelihood.matrices[0]
    for rows in matrix.blocks(matrix.width):
        upper = np.asarray(np.linalg.qr(np.vstack([upper, matrix.rows(rows).columns()[order].T]), mode="r"))
    contrasts = np.zeros((tested.sum(), len(tested)))
    contrasts[:, order] = (upper / upper.diagonal()[:, None])[tested[order]]
    return model.inference.test(contrasts @ model.reported, contrasts @ np.where(model.aliased, 0, model.estimates))


def _coefficients_of(model: Model, terms: tuple[Term, ...], of_spread: bool = False) -> Mask:
    wanted = set(map(frozenset, terms))
    return np.array([frozenset(c.term) in wanted and (c.part == DISPERSION) == of_spread for c in model.coefficients])
