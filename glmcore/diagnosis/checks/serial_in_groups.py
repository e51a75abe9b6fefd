"""Within a group, are rows that are close in time more alike than the model says?"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from glmcore.design.groups import Groups
from glmcore.design.series import Series
from glmcore.diagnosis.check import Check, needs_spare_rows
from glmcore.diagnosis.design_effects import error_ratios_after, intervals_sentence, worst_factor_by_term
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, gravest, rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import ALIKE_IN_GROUPS, interval_status
from glmcore.diagnosis.remedies import correlation_remedy, random_terms_remedy, unstructured_remedies
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.errors import InputError
from glmcore.families import FAMILIES, Response
from glmcore.families.distributional import as_joint_family
from glmcore.families.links import LINKS
from glmcore.fitting.correlated.autoregressive import Autoregression, likelihood_ratio
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.formula.correlation import AR1, CorrelationTerm
from glmcore.formula.dates import calendar_of
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, names_in, plain_name
from glmcore.formula.values import Factor
from glmcore.models.correlated.build import WhitenedMixedModel, ordered_visits
from glmcore.models.mixed.build import why_no_clustering
from glmcore.models.model import Model
from glmcore.support.arrays import Floats

MOST_ROWS, MOST_COLUMNS = 20_000, 200
_NAMED_AS_TIME = re.compile(
    "time|day|week|month|year|hour|minute|date|visit|wave|occasion|period|session|trial|round|(^|[^a-z])(age|t)$", re.I
)
CLEAN = Finding("serial", "ok", "", title="Serial correlation", plot="lags")


def series_within_groups(model: Model) -> tuple[CorrelationTerm, Series] | None:
    """The times of a mixed model's smallest groups: dates, a column named as a time, or one that rises in steps."""
    groups, *others = model.random_effects.groupings
    if groups.count > model.n / 2.5 or not all(groups.is_constant(other.codes) for other in others):
        return None
    table, formula = model.table, model.design.formula
    taken = {*names_in(formula.response, *formula.group_variables), model.spec.weights}
    names = [name for name in table.columns[:MOST_COLUMNS].drop_duplicates(keep=False) if isinstance(name, str)]
    found = []
    for name in (name for name in names if name not in taken):
        if (times := _as_times(model, name, groups)) is not None and (series := Series(groups.codes, times)).gaps.all():
            found.append((not _NAMED_AS_TIME.search(name), len(np.unique(times)), name, series))
    if not found:
        return None
    *_, name, series = min(found, key=lambda each: each[:2])  # groups that are measured in step share few times
    return CorrelationTerm(AR1, Name(name), groups.variables), series


def _as_times(model: Model, name: str, groups: Groups) -> Floats | None:
    column, is_named = model.table[name], bool(_NAMED_AS_TIME.search(name))
    if not (is_named or column.dtype.kind in "iuM") or pd.isna(column).any():
        return None
    if isinstance(values := model.column(name), Factor):
        visits = ordered_visits(values, getattr(column.dtype, "ordered", False))
        return None if visits is None else visits.codes.astype(float)
    if is_named or calendar_of(values):
        return np.asarray(values)
    is_shared = len(np.unique(values)) <= 1.5 * groups.sizes.max()  # and so no mere number of the row
    steps = np.diff(values)[groups.codes[1:] == groups.codes[:-1]]
    return np.asarray(values) if is_shared and 2 * len(steps) > model.n and (steps > 0).all() else None


def _linearised(model: Model) -> WhitenedMixedModel:
    """The linear mixed model that the fit resembles at its optimum, which for a linear one is itself."""
    fit, weights = model.joint, model.joint.mean_weights + 1e-12
    predictor = fit.likelihood.predictors[0]
    working = fit.point.etas[0] + fit.point.rows.scores[0] * fit.likelihood.copies / weights
    gaussian, response = as_joint_family(FAMILIES["gaussian"]), Response(working, weights)
    likelihood = JointLikelihood([predictor.matrix], [predictor.offset], response, gaussian, LINKS["identity"])
    return WhitenedMixedModel(likelihood, list(model.random_effects.terms), reml=True)


def _first_groups(model: Model) -> Model:
    """The model on as many whole groups as make up `MOST_ROWS`, which show any correlation that matters."""
    groups = model.random_effects.groupings[0]
    is_kept = (groups.sizes.cumsum() - groups.sizes < MOST_ROWS)[groups.codes]
    return model if is_kept.all() else model.refit(model.table.take(np.flatnonzero(model.used)[is_kept]))


def _check_groups(inputs: CheckInputs) -> PendingTest | None:
    try:
        found = series_within_groups(tested := _first_groups(inputs.model))
    except InputError:
        return None
    if found is None:
        return None
    term, series = found
    in_turn = Series(series.codes, np.argsort(series.order).astype(float))
    statistic, correlation = likelihood_ratio(Autoregression.over(in_turn), _linearised(tested).solve)
    time, group = plain_name(term.time), inputs.model.random_effects.groupings[0].name
    message = f"Within a level of {group}, rows that are close in {time} are no more alike than others."
    clean = replace(CLEAN, message=message, title="No serial correlation", columns=(time,))

    def fault() -> Finding:
        way = "follow" if correlation > 0 else "oppose"
        cause = f"Within a level of {group}, each residual tends to {way} the one before in {time}"
        remedies = [correlation_remedy(inputs, term), *unstructured_remedies(inputs, term, series)]
        largest = inputs.model.random_effects.groupings[-1]
        clustered = [inputs.remedy(f"Cluster errors by {largest.name}", cluster=largest.name)]
        found = replace(CLEAN, columns=(time,), evidence=log_evidence(statistic, 1))
        cause += f" (correlation {rounded(correlation)})." if inputs.model.is_linear else "."
        return _with_harm(inputs, found, cause, remedies * inputs.model.is_linear + clustered, abs(correlation))

    return PendingTest(float(special.chdtrc(1, statistic)), clean, fault, f"serial correlation over {time}")


def _check_series(inputs: CheckInputs) -> PendingTest | None:
    """The test that an AR(1) model leaves a whole series high or low, as its correlation then never dies away."""
    related, residuals = inputs.model.correlation, inputs.winsorised_residuals[0]
    series, time, name = related.series, related.time_name, related.series_name
    if series.count < 5:
        return None
    # The score of a variance between series, beside those of σ and of the correlation, which are spent already.
    ones, (earlier, later) = related.whiten(np.ones(inputs.n)), series.pairs
    residuals, totals = residuals / residuals.std(), lambda values: np.bincount(series.codes, values)
    scores = totals(ones * residuals) ** 2 - totals(ones**2)
    before = np.zeros(inputs.n)
    before[later] = (inputs.response.y - inputs.mu)[earlier]
    spent = np.array([totals(residuals**2 - 1), totals(residuals * before)]).T
    spent -= spent.mean(axis=0)
    left = scores - spent @ np.linalg.lstsq(spent, scores)[0]
    z = float(left.mean() / left.std() * np.sqrt(len(left) - 3))
    clean = replace(CLEAN, message=f"The correlation falls over {time} as AR(1) has it.", title="Correlation fits")

    def fault() -> Finding:
        cause = f"Rows of one {name} stay alike however far apart they are in {time}, which AR(1) alone does not allow."
        intercept = random_terms_remedy(inputs, f"Add a random intercept for {name}", [RandomTerm(related.term.group)])
        remedies = [intercept, *unstructured_remedies(inputs, related.term, series)]
        found = replace(
            CLEAN, title="Lasting correlation", evidence=log_evidence(max(inputs.refits.gain(intercept.spec), 0), 1)
        )
        return _with_harm(inputs, found, cause, remedies, 0)

    return PendingTest(
        float(special.stdtr(len(left) - 3, -z)), clean, fault, f"lasting differences between levels of {name}"
    )


def _with_harm(inputs: CheckInputs, found: Finding, cause: str, remedies: list[Remedy], correlation: float) -> Finding:
    ratios = next((each for remedy in remedies if (each := error_ratios_after(inputs, remedy)) is not None), None)
    factors = {} if ratios is None else worst_factor_by_term(inputs, ratios)
    effects = [factor for name, factor in factors.items() if name]
    status = gravest(interval_status(max([*effects, 1])), interval_status(min([*effects, 1])))
    status = gravest(status, "warning" if correlation > 2 * ALIKE_IN_GROUPS else "remark")
    message = f"{cause} {intervals_sentence(factors)}" if factors else cause
    return replace(found, status=status, message=message, advice=f"{remedies[0].label}.", remedies=tuple(remedies))


def _check(inputs: CheckInputs) -> PendingTest | None:
    return _check_groups(inputs) if inputs.model.is_mixed else _check_series(inputs)


def can_test(inputs: CheckInputs) -> bool:
    """Whether the check applies to a mixed model, and finds a column of times."""
    return _applies(inputs) and series_within_groups(inputs.model) is not None


def _applies(inputs: CheckInputs) -> bool:
    model = inputs.model
    if model.correlation:
        return bool(model.correlation.autoregression) and not model.is_mixed
    is_allowed_for = model.errors.is_robust or model.frequencies is not None
    return model.is_mixed and not (is_allowed_for or why_no_clustering(inputs.formula, inputs.family))


CHECK = Check("serial", "serial correlation within groups", _check, _applies, (needs_spare_rows(12),))
