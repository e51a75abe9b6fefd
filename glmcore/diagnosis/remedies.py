"""Remedies that several checks offer."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from glmcore.design.series import Series
from glmcore.diagnosis.finding import Remedy
from glmcore.diagnosis.inputs.base import CheckInputs, FormulaPart
from glmcore.diagnosis.policy.thresholds import ROWS_FOR_LONG_TAILS, SERIES_FOR_A_VISIT
from glmcore.errors import listing
from glmcore.families import BaseFamily, Trait, related_family
from glmcore.families.links import link_title
from glmcore.formula.correlation import AR1, UNSTRUCTURED, CorrelationTerm
from glmcore.formula.editing import with_random, with_terms, without_columns, write_dispersion, write_formula
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Constant, Node, call, names_in
from glmcore.formula.terms import DISPERSION, ZERO, Formula, Term
from glmcore.models.model import Model, ModelSpec


def family_remedy(inputs: CheckInputs, family: BaseFamily, link: str | None = None) -> Remedy:
    formula = family.adapt_formula(inputs.formula, inputs.model.family)
    kept = inputs.spec.link if inputs.spec.link in family.links else family.links[0]
    label = f"Use the {family.title} model" + (f" with the {link_title(link)} link" if link and link != kept else "")
    text = inputs.spec.formula if formula == inputs.formula else write_formula(formula)
    return Remedy(label, replace(inputs.spec, formula=text, method=None).with_family(family, link or kept))


def related_family_remedies(inputs: CheckInputs, *traits: Trait) -> tuple[Remedy, ...]:
    """A remedy for each set of traits, to the related family that has just those, where there is one."""
    found = (related_family(inputs.family, each) for each in traits)
    return tuple(family_remedy(inputs, family) for family in found if family and family.name != inputs.family.name)


def long_tail_remedies(inputs: CheckInputs) -> tuple[Remedy, ...]:
    """The remedy of a long-tailed family, if there is one and there are rows to spare."""
    return (
        related_family_remedies(inputs, inputs.family.traits | Trait.LONG_TAILED)
        if inputs.df >= ROWS_FOR_LONG_TAILS
        else ()
    )


def dispersion_formula_remedies(inputs: CheckInputs, nodes: Sequence[Node]) -> tuple[Remedy, ...]:
    """The remedy that puts these in the dispersion formula, in place of any other form of their columns."""
    if (
        not (nodes and inputs.family.takes_dispersion_formula)
        or inputs.spec.smoothing == "gcv"
        or inputs.model.correlation
    ):
        return ()
    before = inputs.formula.dispersion or Formula(inputs.formula.response, ())
    kept = without_columns(before, names_in(*nodes))
    if (after := with_terms(kept, [*kept.terms, *((node,) for node in nodes)])) == before:
        return ()
    label = f"Let the spread depend on {listing(inputs.model.labels.titles(names_in(*nodes)), 3)}"
    return (inputs.remedy(label, dispersion=write_dispersion(after)),)


def constant_spread_remedies(spec: ModelSpec) -> tuple[Remedy, ...]:
    held = tuple(pair for pair in spec.smoothness if not pair[0].startswith(DISPERSION))
    remedy = Remedy("Use one spread for all rows", replace(spec, dispersion=None, smoothness=held))
    return (remedy,) if spec.dispersion else ()


def random_terms_remedy(inputs: CheckInputs, label: str, terms: Iterable[RandomTerm]) -> Remedy:
    """The remedy that has these random terms, which take the place of any robust errors."""
    spec = replace(inputs.spec, covariance=None, cluster=None)
    return Remedy(label, spec.with_formula(with_random(inputs.formula, terms)))


def formula_remedy(inputs: CheckInputs, label: str, formula: Formula, side: FormulaPart | None = None) -> Remedy:
    """The remedy in which `formula` takes the place of one part of a two-part model, or else of the whole."""
    if side is not None and side.part:
        count, zero = (formula if each is side else each.formula for each in inputs.sides)
        formula = count.with_part(ZERO, zero)
    kept = {smooth.label for smooth in inputs.model.smooths if smooth.node in formula.variables}
    held = tuple(pair for pair in inputs.spec.smoothness if pair[0] in kept)
    return inputs.remedy(label, formula=write_formula(formula), smoothness=held)


def drop_terms_remedy(inputs: CheckInputs, terms: Collection[Term], side: FormulaPart) -> Remedy:
    kept = [term for term in side.formula.terms if not any(set(gone) <= set(term) for gone in terms)]
    label = f"Drop {listing((title_of_term(inputs.model, term) for term in terms), 3)}{side.where}"
    return formula_remedy(inputs, label, with_terms(side.formula, kept), side)


def replace_variables(formula: Formula, nodes: dict[Node, Node]) -> Formula:
    return with_terms(formula, (tuple(nodes.get(n, n) for n in term) for term in formula.terms)) if nodes else formula


def as_splines(inputs: CheckInputs, nodes: Collection[Node]) -> dict[Node, Node]:
    """For those of the nodes that are smooths, a spline as supple, which can stand where a smooth cannot."""
    return {
        smooth.node: call("ns", term.x, df=Constant(float(max(round(smooth.edf), 1))))
        for smooth in inputs.model.smooths
        if smooth.node in nodes and (term := inputs.formula.all_smooths[smooth.node]).by is None and term.y is None
    }


def correlation_remedy(inputs: CheckInputs, term: CorrelationTerm) -> Remedy:
    """The remedy of correlated residuals, in place of any robust errors. An unstructured one replaces groups too."""
    spec, time = (
        replace(inputs.spec, covariance=None, cluster=None, correlation=str(term)),
        inputs.model.labels.of(term.time),
    )
    if term.kind == AR1:
        return Remedy(f"Let the residuals follow each other over {time}", spec)
    return Remedy(f"Use an unstructured covariance over {time}", spec.with_formula(with_random(inputs.formula, ())))


def unstructured_remedies(inputs: CheckInputs, term: CorrelationTerm, series: Series) -> tuple[Remedy, ...]:
    """The remedy of an unstructured covariance, if there are series enough for each visit."""
    is_affordable = series.count >= SERIES_FOR_A_VISIT * len(np.unique(series.times))
    is_new = not (inputs.model.correlation and inputs.model.correlation.unstructured)
    return (correlation_remedy(inputs, replace(term, kind=UNSTRUCTURED)),) if is_affordable and is_new else ()


def robust_error_remedies(inputs: CheckInputs) -> tuple[Remedy, ...]:
    model = inputs.model
    # Under censoring a wrong spread biases the estimates, which no errors mend.
    has_none = model.errors.is_robust or model.is_mixed or model.correlation or model.is_censored
    return () if has_none else (inputs.remedy("Use robust errors", covariance="HC3"),)


def title_of_term(model: Model, term: Term) -> str:
    return ":".join(map(model.labels.of, term))


def takes_random_terms(model: Model) -> bool:
    """A Poisson likelihood is wrong for 0/1 rows, and a hurdle's zero part would take no random term."""
    return not (model.gives_risk_ratios or model.spec.method == "firth" or Trait.HURDLE in model.family.traits)
