"""From a linear model's design and series to a fit with correlated residuals, or to the reason why there is none."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmcore.design.frame import Frame
from glmcore.design.groups import Groups, RandomDesign
from glmcore.design.matrix import Matrix
from glmcore.design.series import Series, read_series
from glmcore.errors import InputError, counted, listing
from glmcore.families import BaseFamily, Response
from glmcore.fitting.correlated.autoregressive import Autoregression, estimate_autoregression, starting_correlation
from glmcore.fitting.correlated.least_squares import Correlation, CorrelationEstimate, LeastSquares, LinearSolution
from glmcore.fitting.correlated.unstructured import Visits, estimate_unstructured
from glmcore.fitting.glm.estimation import estimate
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.formula.correlation import UNSTRUCTURED, CorrelationTerm
from glmcore.formula.syntax import Name, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor, as_factor, has_ordered_levels
from glmcore.limits import Limits
from glmcore.models.correlated.fit import CorrelatedFit, CorrelatedMixedFit
from glmcore.models.correlation import ResidualCorrelation
from glmcore.models.glm import GlmFit
from glmcore.models.mixed.build import linear_random_effects
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.random_effects import RandomEffects
from glmcore.preparation.level_names import ordered_visits
from glmcore.support.arrays import Floats

MOST_VISITS = 30


def refuse_unsupported_correlation(formula: Formula, family: BaseFamily, link: str | None) -> None:
    """Raise InputError where a correlation clashes with the family or the options, before any row is read."""
    if formula.correlation is None:
        return
    if not family.is_linear(link):
        raise InputError(
            "Only a linear model takes a correlation over time. Leave it out, and cluster the errors by the series."
        )
    if formula.random and formula.correlation.kind == UNSTRUCTURED:
        raise InputError("An unstructured covariance already holds all that groups would add. Keep one of the two.")
    if formula.all_smooths:
        raise InputError("A model with correlated residuals takes no s() terms. For a curve, use ns(x, df = 4).")
    if formula.dispersion:
        raise InputError("A model with correlated residuals takes no formula for its spread. Keep one of the two.")


def _series_and_visits(term: CorrelationTerm, frame: Frame) -> tuple[Series, tuple[str, ...]]:
    values = frame.values[term.time]
    if not isinstance(values, Factor):
        names = as_factor(frame.numbers(term.time, "time")).levels if term.kind == UNSTRUCTURED else ()
        return read_series(term, frame, None), names
    is_ordered = isinstance(term.time, Name) and has_ordered_levels(frame.data[term.time.name])
    visits = ordered_visits(values, is_ordered)
    if visits is None and term.kind != UNSTRUCTURED:
        raise InputError(
            f"The names of {plain_name(term.time)} ({listing(values.seen_levels())}) do not show their order in time. "
            "Order them on the Data page, or use a column of numbers."
        )
    visits = visits or values.recoded(values.seen_levels())
    return read_series(term, frame, visits), visits.levels


def _visits_within_reach(
    term: CorrelationTerm, series: Series, names: tuple[str, ...], cells: int, limits: Limits
) -> Visits:
    time, subjects = plain_name(term.time), ":".join(map(plain_name, term.group))
    if len(names) > MOST_VISITS or cells * len(names) * series.count > 2 * limits.design_cells:
        raise InputError(
            f"{time} has {len(names):,} values, which is too many for each pair to have a covariance. Use AR(1)."
        )
    if not (together := (visits := Visits(series)).together).all():
        first, second = (names[place] for place in np.argwhere(together == 0)[0])
        raise InputError(
            f"No {subjects} has both {time} = {first} and {second}, so their covariance cannot be estimated. "
            "Merge visits that are meant as one, or use AR(1)."
        )
    return visits


def _no_maximum_error(term: CorrelationTerm, series: Series, visits: int) -> InputError:
    if term.kind != UNSTRUCTURED:
        return InputError(
            f"The residuals follow {plain_name(term.time)} exactly, so their correlation has no estimate."
        )
    asked = f"{visits * (visits + 1) // 2:,} variances and covariances"
    return InputError(
        f"The {series.count:,} levels of {':'.join(map(plain_name, term.group))} do not determine the {asked} of "
        f"{counted(visits, 'visit')}: some visit is rare, or follows exactly from the others. Use AR(1), or groups."
    )


def _whitened_rows(matrix: Matrix, offset: Floats | None, y: Floats, whiten: Any) -> tuple[Matrix, Response]:
    whitened = whiten(y if offset is None else y - offset)
    return Matrix.of(whiten(matrix.columns())), Response(whitened, np.ones(len(y)))


def fit_correlated(likelihood: Likelihood, data: dict[str, Any], limits: Limits) -> CorrelatedFit:
    """Fit a linear model without random terms. `data` holds the fields that describe the fit."""
    term, weights, reml = data["design"].formula.correlation, likelihood.response.weights, data["spec"].method is None
    rows = likelihood.matrix, likelihood.offset, likelihood.response.y
    series, names = _series_and_visits(term, data["frame"])
    matrix, response = _whitened_rows(*rows, lambda values: values * np.sqrt(weights))
    regression = LeastSquares(matrix, response.y, reml)
    if term.kind == UNSTRUCTURED:
        found = estimate_unstructured(_visits_within_reach(term, series, names, matrix.width, limits), regression)
    else:
        found = estimate_autoregression(starting_correlation(series, regression.columns[-1]), regression.solve)
    if found is None:
        raise _no_maximum_error(term, series, len(names))
    correlation = ResidualCorrelation(term, series, names, found, weights, reml)
    matrix, response = _whitened_rows(*rows, correlation.whiten)
    plain = replace(likelihood, matrix=matrix, response=response, offset=None)
    of_whitened: dict[str, Any] = data | {"response": response}
    whitened = GlmFit(**of_whitened, likelihood=plain, estimate=estimate(plain))
    fitted: dict[str, Any] = {"likelihood": likelihood, "estimate": whitened.estimate, "whitened": whitened}
    return CorrelatedFit(**data, **fitted, correlation=correlation)


class WhitenedMixedModel:
    """A linear mixed model, to be fitted at any correlation of its residuals. Each series lies within its groups."""

    def __init__(self, likelihood: JointLikelihood, varying: list[RandomDesign], reml: bool) -> None:
        self.likelihood, self.varying, self.reml = likelihood, varying, reml

    def fit(self, correlation: Correlation) -> tuple[JointLikelihood, RandomEffects]:
        likelihood, roots = self.likelihood, np.sqrt(self.likelihood.response.weights)

        def whiten(values: Floats) -> Floats:
            return correlation.whiten(values * roots)

        matrix, response = _whitened_rows(likelihood.matrices[0], likelihood.offsets[0], likelihood.response.y, whiten)
        plain = replace(likelihood, matrices=[matrix], offsets=[None], response=response)
        varying = [replace(each, columns=whiten(each.columns)) for each in self.varying]
        return plain, linear_random_effects(plain, varying, self.reml)

    def solve(self, correlation: Correlation) -> LinearSolution | None:
        try:
            found = self.fit(correlation)[1].estimate
        except InputError:
            return None
        estimated = ~found.aliased & (np.arange(len(found.aliased)) < self.likelihood.matrices[0].width)
        return LinearSolution(found.point.value, found.parameters, found.root, estimated, found.point.covariance_errors)

    def estimate(self, series: Series, tolerance: float = 1e-7) -> CorrelationEstimate | None:
        return estimate_autoregression(Autoregression.over(series), self.solve, tolerance)


def fit_correlated_groups(likelihood: JointLikelihood, varying: list[RandomDesign], data: dict[str, Any]) -> MixedFit:
    """Fit a linear mixed model with AR(1) residuals. `data` holds the fields that describe the fit."""
    term, reml = data["design"].formula.correlation, data["spec"].method is None
    series, names = _series_and_visits(term, data["frame"])
    for each in varying:
        _refuse_series_across_groups(term, series, each.groups)
    model = WhitenedMixedModel(likelihood, varying, reml)
    if (found := model.estimate(series)) is None:
        model.fit(Autoregression.over(series))  # which gives the reason, if it lies with the groups
        raise _no_maximum_error(term, series, len(names))
    correlation = ResidualCorrelation(term, series, names, found, likelihood.response.weights, reml)
    plain, random = model.fit(found.correlation)
    data = data | {"estimate": random.estimate}
    of_whitened: dict[str, Any] = data | {"response": plain.response}
    whitened = MixedFit(**of_whitened, likelihood=plain, random_effects=random)
    fitted: dict[str, Any] = {"random_effects": replace(random, terms=tuple(varying)), "whitened": whitened}
    return CorrelatedMixedFit(**data, **fitted, likelihood=likelihood, correlation=correlation)


def _refuse_series_across_groups(term: CorrelationTerm, series: Series, groups: Groups) -> None:
    earlier, later = series.pairs
    if (groups.codes[earlier] != groups.codes[later]).any():
        within = replace(term, group=tuple(dict.fromkeys([*term.group, *groups.variables])))
        raise InputError(
            f"A series over {listing(names_in(term.time))} runs through several levels of {groups.name}, and each "
            f"must lie within one group. Use {within}, or make {groups.name} a predictor."
        )
