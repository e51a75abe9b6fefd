"""Are there too few events, or too few rows, for so many coefficients?"""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, Remedy, rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import DETECTABLE, FAR_TOO_FEW_EVENTS, FEWEST_EVENTS_PER_SLOPE
from glmcore.errors import counted
from glmcore.families import Kind
from glmcore.formula.editing import with_terms
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import MEAN, ZERO, Term
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.models.penalised.build import why_no_penalty
from glmcore.study import Study

FEWEST_SLOPES = 3  # with fewer there is nothing to simplify
CURED_BY_A_PENALTY = ("overfitting", "separation", "collinearity", "convergence")
MOST_SETTINGS = 5  # of a number that an experimenter chose


@dataclass(frozen=True)
class Support:
    """How many events, or rows, a model's slopes rest on."""

    count: float
    unit: str
    slopes: float

    @property
    def each(self) -> float:
        return self.count / self.slopes


def _support(model: Model) -> Support | None:
    """Whichever of the events and the rows leaves fewer for each slope."""
    kept = [c for c, lost in zip(model.coefficients, model.fit.aliased, strict=True) if c.in_overall_test and not lost]
    slopes, response = len(kept) - (model.fit.rank - model.fit.df_model), model.counted_response
    y, weights, kind = response.y, response.weights, model.family.kind
    found = []
    if kind is Kind.TRIALS or model.gives_risk_ratios:
        found.append(Support(response.rarer_outcomes, "event", slopes))
    elif model.is_censored:
        unit = "event" if model.is_time_to_event else "uncensored row"
        found.append(Support(float(response.observed @ weights), unit, slopes))
    elif model.categories:
        counts = np.bincount(y.astype(np.intp), weights)
        found.append(Support(counts.sum() - counts.max(), "rarer outcome", slopes))
    elif kind is Kind.COUNT and model.family.has_likelihood:
        found.append(Support(float(y @ weights), "event", slopes))
    if not (model.family.discrete and model.family.fixed_dispersion) and model.cases < FEWEST_EVENTS_PER_SLOPE * slopes:
        # An experiment spends its few rows on its own terms by design, and the linear model's tests allow for that.
        measured = min(sum(not _is_designed(model, coefficient.term) for coefficient in kept), slopes)
        if measured >= 2 * FEWEST_SLOPES:
            found.append(Support(model.cases, "row", measured))
    return min(found, key=lambda support: support.each, default=None) if slopes >= FEWEST_SLOPES else None


def _is_designed(model: Model, term: Term) -> bool:
    """Whether a term holds only factors, and numbers with few enough values to have been set by an experimenter."""
    values = (model.frame.values[node] for node in term)
    return all(
        isinstance(value, Factor) or (isinstance(value, np.ndarray) and len(np.unique(value[:200])) <= MOST_SETTINGS)
        for value in values
    )


def is_overfitted(model: Model) -> bool:
    return (support := _support(model)) is not None and support.each < FEWEST_EVENTS_PER_SLOPE


def _check(inputs: CheckInputs) -> Finding:
    model = inputs.model
    clean = Finding("overfitting", "ok", "There is enough data for the coefficients.", title="Enough data")
    if not is_overfitted(model) or (support := _support(model)) is None:
        return clean
    count = counted(round(support.count), support.unit)
    cause = f"{counted(round(support.slopes), 'slope')} rest on {count}, or {rounded(support.each)} for each."
    found = replace(clean, title="Too many coefficients", evidence=DETECTABLE)
    if model.spec.method == "firth":
        effect = "Firth's method curbs the exaggeration, but new rows will be predicted less well than these."
        return replace(found, status="remark", message=f"{cause} {effect}", advice="Prefer fewer terms.")
    fewer = "Keep fewer terms, chosen by what is known of the subject and not by their p-values."
    can_shrink = not (inputs.study.has_aim or why_no_penalty(model.spec, model.design.formula, model.family))
    effect = "Effects come out too large, and the" if support.unit != "row" else "The"
    return replace(
        found,
        status="serious" if support.each < FAR_TOO_FEW_EVENTS else "warning",
        message=f"{cause} {effect} fit is better here than it would be in new data.",
        advice=fewer + " If the aim is only to predict, use a penalty." * can_shrink,
        remedies=_remedies(model),
    )


def with_lasso(fault: Finding, model: Model, study: Study) -> Finding:
    """Where the aim is to predict, a fault that comes of too many coefficients has the lasso for its first remedy."""
    formula = model.design.formula
    if not (study.predicts and fault.check in CURED_BY_A_PENALTY and is_overfitted(model)):
        return fault
    if why_no_penalty(model.spec, formula, model.family):
        return fault
    spec = replace(model.spec.without_errors, penalty="lasso", unpenalised=study.spared(names_in(*formula.variables)))
    advice = "Shrink the coefficients by a penalty, whose strength cross-validation chooses."
    return replace(fault, advice=advice, remedies=(Remedy("Use the lasso", spec), *fault.remedies))


def _remedies(model: Model) -> tuple[Remedy, ...]:
    """Remedies for overfitting, none of which looks at which terms are significant."""
    formula, remedies = model.design.formula, []
    if (order := max(map(len, formula.all_terms))) > 1:
        plainer = formula.with_each_part(lambda p: with_terms(p, (t for t in p.terms if len(t) < order)), MEAN, ZERO)
        label = "Drop the interactions" if order == 2 else f"Drop the {order}-way interactions"
        remedies.append(Remedy(label, model.spec.with_formula(plainer)))
    if model.link.name in model.family.firth_links:
        remedies.append(Remedy("Use Firth's method", replace(model.spec, method="firth")))
    return tuple(remedies)


CHECK = Check("overfitting", "the number of coefficients", _check, reads_residuals=False)
