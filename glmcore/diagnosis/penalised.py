"""The verdict on a penalised model. The tests need plain estimates, so they are made on a fit without the penalty."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.diagnosis.battery import CHECKS
from glmcore.diagnosis.checks import missing, strength
from glmcore.diagnosis.checks import study as study_check
from glmcore.diagnosis.finding import NOT_CHECKED, Finding, Remedy
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.policy.ranking import rank_findings
from glmcore.errors import InputError
from glmcore.families import FAMILIES, Kind
from glmcore.formula.editing import with_terms
from glmcore.formula.terms import Term
from glmcore.models.model import Model
from glmcore.models.penalised.build import why_no_penalty
from glmcore.study import Study

# A penalty is itself the cure for too many, related or separating columns, and the spread bears only on intervals.
OF_THE_PREDICTIONS = ("codes", "linearity", "interaction", "link", "proportional_hazards", "outliers")
EVENTS_PER_COEFFICIENT, MOST_COEFFICIENTS = 5, 100  # in the fit without the penalty
MOST_TRIED = 2  # of a fault's remedies, as each takes a cross-validation


def unpenalised_version(model: Model) -> Model | None:
    """The plain fit, on the same rows, of as many of the leading terms as the rows can bear."""
    plain = replace(model.chosen_spec.without_penalty, cluster=None, power=model.shape.get("power"))
    try:
        terms = _leading_terms(model)
        found = replace(model, chosen_spec=plain).on_same_rows(with_terms(model.design.formula, terms))
    except InputError:
        return None
    return found if found.converged else None


def _leading_terms(model: Model) -> list[Term]:
    """They are ranked at the best strength, so that the verdict does not change with the slider."""
    terms = [each for each in model.design.terms if each.term]
    events = model.counted_response.rarer_outcomes if model.family.kind is Kind.TRIALS else model.events
    room = min(min(model.cases, events) / EVENTS_PER_COEFFICIENT, MOST_COEFFICIENTS)
    if model.design.width <= room:
        return [each.term for each in terms]
    sizes = np.where(
        model.penalty.is_penalised, np.abs(model.penalty.path.coefficients[model.penalty.path.best]), np.inf
    )
    ranked = sorted((each for each in terms if sizes[each.columns].any()), key=lambda each: -sizes[each.columns].max())
    kept = {each.term for each, used in zip(ranked, np.cumsum([e.width for e in ranked]), strict=True) if used <= room}
    # An interaction is coded by the terms that it contains.
    return [each.term for each in terms if any(set(each.term) <= set(other) for other in kept)]


def penalised_findings(model: Model, brief: bool, study: Study) -> list[Finding]:
    own = [study_check.check(model, study), strength.check(model)]
    found = [*filter(None, own), *_of_unpenalised(model, brief, study)]
    for gaps in rank_findings(list(filter(None, [missing.check(model, study)])))[0]:
        advice = "A penalised model cannot fill them. Leave out any column that is often empty."
        found.append(
            replace(gaps, status="remark", message=f"{gaps.message.partition('. ')[0]}.", advice=advice, remedies=())
        )
    return sorted(found, key=lambda finding: (finding.status == "ok", finding.status == "remark"))


def _of_unpenalised(model: Model, brief: bool, study: Study) -> Iterator[Finding]:
    plain = unpenalised_version(model)
    if plain is None or not (inputs := inputs_of(plain, study)).n:
        yield _not_checked("the shapes of the terms, and outlying rows")
        return
    faults, others = rank_findings(list(filter(None, (CHECKS[name](inputs) for name in OF_THE_PREDICTIONS))))
    for place, fault in enumerate(faults):
        remedies = list(filter(None, (_under_penalty(remedy, plain, model) for remedy in fault.remedies)))[:MOST_TRIED]
        is_tried = not (brief and place)
        yield _with_remedies(
            fault, [remedy for remedy in remedies if is_tried and _predicts_better(remedy, model)], is_tried
        )
    yield from others
    if (count := len(plain.design.formula.terms)) < len(model.design.formula.terms):
        yield _not_checked(f"the shapes of {f'all but the {count} leading' if count else 'the'} terms")


def _with_remedies(fault: Finding, remedies: list[Remedy], is_tried: bool) -> Finding:
    """The fault's first sentence, as the others are about the plain fit. It is a remark unless something mends it."""
    message = fault.message if fault.check == "codes" else f"{fault.message.partition('. ')[0].rstrip('.')}."
    if not remedies:
        message += " Nothing that was tried predicts held-out rows clearly better." * is_tried
        return replace(fault, status="remark", message=message, advice="", remedies=(), plot=None)
    advice = fault.advice if fault.check in ("codes", "outliers") else f"{remedies[0].label}."
    return replace(fault, message=message, advice=advice, remedies=tuple(remedies), plot=None)


def _predicts_better(remedy: Remedy, model: Model) -> bool:
    """Whether it lowers the held-out deviance by more than the error of that gain, where the two can be compared."""
    try:
        other = remedy.spec.fit(model.recipe, model.limits)
        old, new = model.penalty.path, other.penalty.path
    except InputError:
        return False
    if other.family.name != model.family.name or not np.array_equal(other.response.y, model.response.y):
        return True
    return new.beats(old.by_fold[:, old.best])


def _not_checked(subject: str) -> Finding:
    message = f"{NOT_CHECKED}: {subject}, as there are too few rows to fit them without the penalty."
    return Finding("other_terms", "ok", message, title=NOT_CHECKED, unseen=subject)


def _under_penalty(remedy: Remedy, plain: Model, model: Model) -> Remedy | None:
    """The same change to the penalised model, if a penalty allows it."""
    new, before = remedy.spec, plain.design.formula.terms
    formula = new.parsed(model.table)
    formula = with_terms(
        formula, [*formula.terms, *(term for term in model.design.formula.terms if term not in before)]
    )
    spec = replace(model.spec, without=tuple(dict.fromkeys(model.spec.without + new.without)), strength=None)
    spec = (
        spec if (new.family, new.link) == (spec.family, spec.link) else spec.with_family(FAMILIES[new.family], new.link)
    )
    spec = spec if new.formula == plain.formula else spec.with_formula(formula)
    is_refused = why_no_penalty(spec, formula, FAMILIES[new.family]) or new.method or new.covariance or new.cluster
    return None if is_refused or spec == replace(model.spec, strength=None) else replace(remedy, spec=spec)
