"""Is each of a Cox model's hazard ratios the same early and late?"""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.check import Check, Need
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, at_most_100
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import CHANGING_HAZARD
from glmcore.diagnosis.remedies import family_remedy, title_of_term
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.families import FAMILIES
from glmcore.formula.censoring import compared
from glmcore.formula.editing import with_strata
from glmcore.formula.survival import STRATA
from glmcore.formula.syntax import call, names_in
from glmcore.formula.terms import Term
from glmcore.formula.values import Factor
from glmcore.support.arrays import Mask
from glmcore.tables.survival import MOST_CURVES, ChangingEffects

FEWEST_EVENTS = 10


def _check(inputs: CheckInputs) -> PendingTest | None:
    if not inputs.model.fit.finite.any():
        return None
    effects = ChangingEffects(inputs.model)
    masks = effects.by_term()
    evidence = {}
    for term, mask in masks.items():
        statistic, df, _ = effects.test(mask)
        statistic *= inputs.shrinkage  # importance weights are worth less than their sum
        if np.isfinite(statistic):
            evidence[term] = log_evidence(statistic, df, len(masks))
    if not evidence:
        return None
    term = max(evidence, key=evidence.__getitem__)
    message, columns = "No hazard ratio clearly changes over time.", tuple(names_in(*term))
    clean = Finding(
        "proportional_hazards", "ok", message, title="Hazards proportional", plot="over_time", columns=columns
    )

    def fault() -> Finding:
        return _describe_fault(inputs, replace(clean, evidence=evidence[term]), effects, term, masks[term])

    p_value = float(min(np.exp(-evidence[term] / 2), 1))
    return PendingTest(
        p_value, clean, fault, f"a hazard ratio of {title_of_term(inputs.model, term)} that changes over time"
    )


def _describe_fault(inputs: CheckInputs, found: Finding, effects: ChangingEffects, term: Term, mask: Mask) -> Finding:
    model, name, own = inputs.model, title_of_term(inputs.model, term), mask & effects.estimated
    columns = model.joint.likelihood.matrices[0].keep(own).columns()
    fitted, change = model.fit.estimates[own] @ columns, effects.changes(mask) @ columns
    size, agreement = 2 * float(change.std()), float((fitted - fitted.mean()) @ change) / model.n
    way = "changes" if abs(agreement) < fitted.std() * change.std() / 2 else "grows" if agreement > 0 else "fades"
    is_reversed = size / 4 > 1.5 * fitted.std()
    has_two_values = len(np.unique(fitted[:1000])) <= 2
    ratio = "Its hazard ratio" if has_two_values else "The ratio between high and low hazards"
    amount = f"{ratio} shifts by a factor of {at_most_100(np.exp(min(size, 5)))} from the first event to the last"
    cause = f"The effect of {name} {'changes direction' if is_reversed else way} over time. {amount}."
    remedies, status = _remedies(inputs, term, way == "fades"), CHANGING_HAZARD.status(size)
    advice = "Compare the groups by their survival curves, and do not quote one ratio for the whole follow-up."
    if remedies and remedies[0].spec.family == model.spec.family:
        advice = f"Stratify by {name}. It then has survival curves to compare, and no ratio."
    elif remedies:
        advice = "Use a model in which effects stretch time, as its hazard ratios fade by themselves."
    effect = "The table gives an average over the follow-up."
    return replace(
        found,
        status=status,
        title="Hazards not proportional",
        message=f"{cause} {effect}",
        advice=advice,
        remedies=remedies,
    )


def _strata_remedy(inputs: CheckInputs, name: str) -> Remedy:
    """Strata for each of a column's values, or for its thirds where it has many."""
    formula, values = inputs.formula, inputs.model.frame.column(name)
    title = inputs.model.labels.title(name)
    label, variables = f"Stratify by {title}", [*formula.strata_variables]
    if not isinstance(values, Factor) and len(np.unique(values)) > MOST_CURVES:
        cuts = np.unique(np.quantile(values, [1 / 3, 2 / 3], method="lower")).tolist()
        label, variables = f"Stratify by thirds of {title}", [*variables, *(compared(">", name, cut) for cut in cuts)]
    formula = replace(formula, strata_terms=(call(STRATA, *variables),))
    return Remedy(label, inputs.spec.with_formula(with_strata(formula, [*names_in(*variables), name])))


def _remedies(inputs: CheckInputs, term: Term, fades: bool) -> tuple[Remedy, ...]:
    """Strata for a lone column, and the lognormal model where a fading effect suits that better than the Weibull."""
    name, *others = names_in(*term)
    remedies = [] if others else [_strata_remedy(inputs, name)]
    if fades:
        ways = [family_remedy(inputs, FAMILIES[each]) for each in ("lognormal", "weibull")]
        lognormal, weibull = (inputs.refits.of(way.spec) for way in ways)
        remedies += (
            ways[:1] if lognormal and weibull and lognormal.fit.log_likelihood > weibull.fit.log_likelihood else []
        )
    return tuple(remedies)


CHECK = Check(
    "proportional_hazards",
    "whether hazards are proportional",
    _check,
    lambda inputs: bool(inputs.model.stratified) and inputs.model.is_censored,
    (Need(lambda inputs: inputs.model.events >= FEWEST_EVENTS, "there are too few events"),),
)
