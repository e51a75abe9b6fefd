"""Within a group, are rows that are close in time more alike than the model says?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.design.series import Series
from glmcore.diagnosis.check import Check, needs_spare_rows
from glmcore.diagnosis.design_effects import (
    error_ratios_after,
    intervals_sentence,
    status_of_effects,
    worst_factor_by_term,
)
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, gravest, rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import layout_of
from glmcore.diagnosis.policy.thresholds import ALIKE_IN_GROUPS
from glmcore.diagnosis.remedies import correlation_remedy, random_terms_remedy, unstructured_remedies
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.errors import InputError
from glmcore.families import FAMILIES, Response
from glmcore.families.distributional import as_joint_family
from glmcore.families.links import LINKS
from glmcore.fitting.correlated.autoregressive import Autoregression, likelihood_ratio
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.formula.correlation import AR1, CorrelationTerm
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, plain_name
from glmcore.models.correlated.build import WhitenedMixedModel
from glmcore.models.mixed.build import why_no_clustering
from glmcore.models.model import Model
from glmcore.proposals.times import series_within
from glmcore.study import NO_STUDY, TIME, Fact, Study

MOST_ROWS = 20_000
CLEAN = Finding("serial", "ok", "", title="Serial correlation", plot="lags")


def series_within_groups(model: Model, study: Study = NO_STUDY) -> tuple[CorrelationTerm, Series] | None:
    """The likeliest times of a mixed model's smallest groups, unless the study denies that they are any."""
    groups, *others = model.random_effects.groupings
    if not all(groups.is_constant(other.codes) for other in others):
        return None
    found = [each for each in series_within(layout_of(model), groups.codes) if each.name not in groups.columns]
    time = next((each for each in found if each.name == study.time), found[0] if found else None)
    if time is None or study.denies(Fact(TIME, time.name)):
        return None
    return CorrelationTerm(AR1, Name(time.name), groups.variables), time.series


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
        found = series_within_groups(tested := _first_groups(inputs.model), inputs.study)
    except InputError:
        return None
    if found is None:
        return None
    term, series = found
    in_turn = Series(series.codes, np.argsort(series.order).astype(float))
    statistic, correlation = likelihood_ratio(Autoregression.over(in_turn), _linearised(tested).solve)
    labels, column = inputs.model.labels, plain_name(term.time)
    time, group = labels.title(column), labels.of_term(inputs.model.random_effects.groupings[0].name)
    message = f"Within a level of {group}, rows that are close in {time} are no more alike than others."
    clean = replace(CLEAN, message=message, title="No serial correlation", columns=(column,))

    def fault() -> Finding:
        way = "follow" if correlation > 0 else "oppose"
        cause = f"Within a level of {group}, each residual tends to {way} the one before in {time}"
        remedies = [correlation_remedy(inputs, term), *unstructured_remedies(inputs, term, series)]
        largest = inputs.model.random_effects.groupings[-1]
        clustered = [inputs.remedy(f"Cluster errors by {labels.of_term(largest.name)}", cluster=largest.name)]
        found = replace(CLEAN, columns=(column,), evidence=log_evidence(statistic, 1), premise=Fact(TIME, column))
        cause += f" (correlation {rounded(correlation)})." if inputs.model.is_linear else "."
        return _with_harm(inputs, found, cause, remedies * inputs.model.is_linear + clustered, abs(correlation))

    return PendingTest(float(special.chdtrc(1, statistic)), clean, fault, f"serial correlation over {time}")


def _check_series(inputs: CheckInputs) -> PendingTest | None:
    """The test that an AR(1) model leaves a whole series high or low, as its correlation then never dies away."""
    related, residuals = inputs.model.correlation, inputs.winsorised_residuals[0]
    series, (time, name) = related.series, map(inputs.model.labels.of_term, (related.time_name, related.series_name))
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
    status = gravest(status_of_effects(factors), "warning" if correlation > 2 * ALIKE_IN_GROUPS else "remark")
    message = f"{cause} {intervals_sentence(factors)}" if factors else cause
    return replace(found, status=status, message=message, advice=f"{remedies[0].label}.", remedies=tuple(remedies))


def _check(inputs: CheckInputs) -> PendingTest | None:
    return _check_groups(inputs) if inputs.model.is_mixed else _check_series(inputs)


def can_test(inputs: CheckInputs) -> bool:
    """Whether the check applies to a mixed model, and finds a column of times."""
    return _applies(inputs) and series_within_groups(inputs.model, inputs.study) is not None


def _applies(inputs: CheckInputs) -> bool:
    model = inputs.model
    if model.correlation:
        return bool(model.correlation.autoregression) and not model.is_mixed
    is_allowed_for = model.errors.is_robust or model.frequencies is not None
    return model.is_mixed and not (is_allowed_for or why_no_clustering(inputs.formula, inputs.family))


CHECK = Check("serial", "serial correlation within groups", _check, _applies, (needs_spare_rows(12),))
