"""The sentences of a methods paragraph on censored rows, matched sets and correlated residuals."""

import numpy as np

from glmcore.errors import counted, listing
from glmcore.explain.numbers import number, short
from glmcore.formula.survival import surv_of
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Mask


def design_sentences(model: Model) -> list[str]:
    """Sentences on how the rows were censored, compared or correlated. None for independent, exact rows."""
    if model.correlation:
        return _correlation_sentences(model)
    if model.is_matched:
        return [_matched_sets_sentence(model)]
    if model.is_time_to_event:
        return _event_sentences(model)
    return [_limits_sentence(model)] if surv_of(model.design.formula.response) else []


def _how_many(model: Model, chosen: Mask, noun: str = "") -> str:
    """A count of the chosen rows, or of their cases where the weights are frequencies."""
    total = float(np.sum(chosen * model.cases_per_row))
    noun = noun or ("row" if model.frequencies is None else "case")
    return f"{number(total)} {noun}s" if total % 1 else counted(int(total), noun)


def _event_sentences(model: Model) -> list[str]:
    surv, ended = surv_of(model.design.formula.response), model.response.observed
    censored = "no censoring" if ended.all() else f"{_how_many(model, ~ended)} censored on the right"
    marked = f", as given by {model.labels.of(surv.status)}" if surv and surv.status else ""
    lines = [f"The data held {_how_many(model, ended, 'event')}{marked}, with {censored}."]
    if surv and surv.start:
        start = model.labels.of(surv.start)
        lines.append(f"A row was at risk after its {start}, up to and at its {model.response_title}.")
    if not ended.all():
        lines.append("Censoring was taken to be independent of the event, given the predictors.")
    if model.stratified and (strata := model.stratified.strata):
        name = model.labels.of_term(strata.name)
        lines.append(f"Each of the {strata.count:,} strata of {name} had its own baseline hazard, of any shape.")
    elif model.stratified:
        lines.append("The baseline hazard could have any shape.")
    return lines


def _limits_sentence(model: Model) -> str:
    sides = []
    for side, bound, limit in ((-1, "at or below", "floor"), (1, "at or above", "ceiling")):
        if (rows := np.equal(np.asarray(model.response.censoring), side)).any():
            low, high = model.response.y[rows].min(), model.response.y[rows].max()
            place = f"a {limit} of {short(low)}" if low == high else f"{limit}s from {short(low)} to {short(high)}"
            sides.append(f"{bound} {place} in {_how_many(model, rows)}")
    if not sides:
        return "No row was at a limit, so none was censored."
    return f"The true value was known only to lie {listing(sides)}, which the likelihood treated as censored."


def _matched_sets_sentence(model: Model) -> str:
    sets = model.stratified.strata
    assert sets
    name = model.labels.of_term(sets.name)
    return (
        f"Rows were compared only within the {counted(sets.count, 'matched set')} of {name}, of which "
        f"{model.stratified.informative_sets:,} carried information, by having a case, a control, and rows that "
        "differed in some predictor."
    )


def _correlation_sentences(model: Model) -> list[str]:
    correlation = model.correlation
    time, series = map(model.labels.of_term, (correlation.time_name, correlation.series_name))
    within = f"Within each of the {counted(correlation.series.count, 'level')} of {series}, residuals"
    whose = within if correlation.term.group else "The rows were one series, whose residuals"
    if correlation.unstructured:
        return [
            f"{whose} had an unstructured covariance: a variance for each of the {len(correlation.visits)} values of "
            f"{time}, and a correlation for each pair."
        ]
    lines = [f"{whose} were autoregressive, AR(1), with a correlation of φ to the power of the distance in {time}."]
    if isinstance(model.frame.values[correlation.term.time], Factor):
        visits = model.labels.levels(correlation.time_name, correlation.visits)
        lines.append(f"Its values were one unit apart, in the order {listing(visits, 12)}.")
    return lines


def design_estimation_sentences(model: Model) -> list[str]:
    """How the model was fitted, where it is by a likelihood of its design's own. None otherwise."""
    if model.is_matched:
        return ["Coefficients were estimated by maximising the exact conditional likelihood."]
    if model.stratified:
        likelihood = f"{'weighted ' * (model.spec.weights is not None)}partial likelihood"
        return [f"Coefficients were estimated by maximising the {likelihood}, with Efron's rule for ties."]
    if not model.correlation:
        return []
    likelihood = "restricted maximum likelihood (REML)" if model.correlation.is_reml else "maximum likelihood"
    way = likelihood if model.is_mixed else f"generalized least squares, with its covariance by {likelihood}"
    phi = [f"We estimated φ as {number(model.shape['phi'])}."] if "phi" in model.shape else []
    return [f"The model was fitted by {way}.", *phi]


def correlated_errors_sentence(model: Model) -> str:
    if model.errors.is_small_sample:
        return (
            "Standard errors came from the model, and were widened in the manner of Kenward and Roger to allow for "
            "the estimation of the correlation."
        )
    return "Standard errors came from the model, and took the correlation as known."
