"""Remedies that several checks offer."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from glmcore.diagnosis.finding import Remedy
from glmcore.diagnosis.inputs.base import CheckInputs, FormulaPart
from glmcore.diagnosis.policy.thresholds import ROWS_FOR_LONG_TAILS
from glmcore.errors import listing
from glmcore.families import BaseFamily, Trait, relative
from glmcore.families.links import link_title
from glmcore.formula.editing import with_random, with_terms, without_columns, write, write_dispersion
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Constant, Node, call, names_in, plain
from glmcore.formula.terms import DISPERSION, ZERO, Formula, Term
from glmcore.models.model import ModelSpec


def other_family(inputs: CheckInputs, family: BaseFamily, link: str | None = None) -> Remedy:
    formula = family.adopt(inputs.formula, inputs.model.family)
    kept = inputs.spec.link if inputs.spec.link in family.links else family.links[0]
    label = f"Use the {family.title} model" + (f" with the {link_title(link)} link" if link and link != kept else "")
    text = inputs.spec.formula if formula == inputs.formula else write(formula)
    return Remedy(label, replace(inputs.spec, formula=text, method=None).with_family(family, link or kept))


def relatives(inputs: CheckInputs, *traits: Trait) -> tuple[Remedy, ...]:
    """For each set of traits, the model's own relative that has just those, where there is one."""
    found = (relative(inputs.family, each) for each in traits)
    return tuple(other_family(inputs, family) for family in found if family and family.name != inputs.family.name)


def longer_tails(inputs: CheckInputs) -> tuple[Remedy, ...]:
    """A heavy-tailed likelihood needs rows to spare, or it fits some exactly and calls the rest outliers."""
    return relatives(inputs, inputs.family.traits | Trait.LONG_TAILED) if inputs.df >= ROWS_FOR_LONG_TAILS else ()


def spread_by(inputs: CheckInputs, nodes: Sequence[Node]) -> tuple[Remedy, ...]:
    """With these in the dispersion formula, in place of any other form of their columns."""
    if not (nodes and inputs.family.takes_dispersion_formula) or inputs.spec.smoothing == "gcv":
        return ()
    before = inputs.formula.dispersion or Formula(inputs.formula.response, ())
    kept = without_columns(before, names_in(*nodes))
    if (after := with_terms(kept, [*kept.terms, *((node,) for node in nodes)])) == before:
        return ()
    label = f"Let the spread depend on {listing(names_in(*nodes), 3)}"
    return (inputs.remedy(label, dispersion=write_dispersion(after)),)


def one_spread(spec: ModelSpec) -> tuple[Remedy, ...]:
    held = tuple(pair for pair in spec.smoothness if not pair[0].startswith(DISPERSION))
    remedy = Remedy("Use one spread for all rows", replace(spec, dispersion=None, smoothness=held))
    return (remedy,) if spec.dispersion else ()


def with_random_terms(inputs: CheckInputs, label: str, terms: Iterable[RandomTerm]) -> Remedy:
    """Random terms take the place of robust errors."""
    spec = replace(inputs.spec, covariance=None, cluster=None)
    return Remedy(label, spec.with_formula(with_random(inputs.formula, terms)))


def other_formula(inputs: CheckInputs, label: str, formula: Formula, side: FormulaPart | None = None) -> Remedy:
    """`formula` takes the place of one side of a two-part model, or else of the whole."""
    if side is not None and side.part:
        count, zero = (formula if each is side else each.formula for each in inputs.sides)
        formula = count.with_part(ZERO, zero)
    kept = {smooth.label for smooth in inputs.model.smooths if smooth.node in formula.variables}
    held = tuple(pair for pair in inputs.spec.smoothness if pair[0] in kept)
    return inputs.remedy(label, formula=write(formula), smoothness=held)


def without_terms(inputs: CheckInputs, terms: Collection[Term], side: FormulaPart) -> Remedy:
    kept = [term for term in side.formula.terms if not any(set(gone) <= set(term) for gone in terms)]
    label = f"Drop {listing(map(term_name, terms), 3)}{side.where}"
    return other_formula(inputs, label, with_terms(side.formula, kept), side)


def replaced(formula: Formula, nodes: dict[Node, Node]) -> Formula:
    return with_terms(formula, (tuple(nodes.get(n, n) for n in term) for term in formula.terms)) if nodes else formula


def as_splines(inputs: CheckInputs, nodes: Collection[Node]) -> dict[Node, Node]:
    """For those of the nodes that are smooths, a spline as supple, which can stand where a smooth cannot."""
    return {
        smooth.node: call("ns", term.x, df=Constant(float(max(round(smooth.edf), 1))))
        for smooth in inputs.model.smooths
        if smooth.node in nodes and (term := inputs.formula.all_smooths[smooth.node]).by is None
    }


def robust_errors(inputs: CheckInputs) -> tuple[Remedy, ...]:
    model = inputs.model
    return () if model.errors.is_robust or model.is_mixed else (inputs.remedy("Use robust errors", covariance="HC3"),)


def term_name(term: Term) -> str:
    return ":".join(map(plain, term))
