"""Remedies that several checks offer."""

from collections.abc import Collection

from glmcore.diagnosis.finding import Remedy
from glmcore.diagnosis.study import Side, Study
from glmcore.errors import listing
from glmcore.families import FAMILIES, Family
from glmcore.families.links import link_title
from glmcore.formula.editing import with_terms, write
from glmcore.formula.syntax import Constant, Node, call, plain
from glmcore.formula.terms import ZERO, Formula, Term


def other_family(study: Study, name: str, link: str | None = None) -> Remedy:
    family = FAMILIES[name]
    formula = family.adopt(study.formula, study.model.family)
    kept = study.spec.link if study.spec.link in family.links else family.links[0]
    label = f"Use the {family.title} model" + (f" with the {link_title(link)} link" if link and link != kept else "")
    if not isinstance(family, Family):
        formula = replaced(formula, as_splines(study, formula.variables))
    text = study.spec.formula if formula == study.formula else write(formula)
    return study.remedy(label, formula=text, family=name, link=link or kept, method=None, smoothness=())


def other_formula(study: Study, label: str, formula: Formula, side: Side | None = None) -> Remedy:
    """`formula` takes the place of one side of a two-part model, or else of the whole."""
    if side is not None and side.part:
        count, zero = (formula if each is side else each.formula for each in study.sides)
        formula = count.with_part(ZERO, zero)
    kept = {smooth.label for smooth in study.model.smooths if smooth.node in formula.variables}
    held = tuple(pair for pair in study.spec.smoothness if pair[0] in kept)
    return study.remedy(label, formula=write(formula), smoothness=held)


def without_terms(study: Study, terms: Collection[Term], side: Side) -> Remedy:
    kept = [term for term in side.formula.terms if not any(set(gone) <= set(term) for gone in terms)]
    label = f"Drop {listing(map(term_name, terms), 3)}{side.where}"
    return other_formula(study, label, with_terms(side.formula, kept), side)


def replaced(formula: Formula, nodes: dict[Node, Node]) -> Formula:
    return with_terms(formula, (tuple(nodes.get(n, n) for n in term) for term in formula.terms)) if nodes else formula


def as_splines(study: Study, nodes: Collection[Node]) -> dict[Node, Node]:
    """For those of the nodes that are smooths, a spline as supple, which can stand where a smooth cannot."""
    return {
        smooth.node: call("ns", term.x, df=Constant(float(max(round(smooth.edf), 1))))
        for smooth in study.model.smooths
        if smooth.node in nodes and (term := study.formula.all_smooths[smooth.node]).by is None
    }


def robust_errors(study: Study) -> tuple[Remedy, ...]:
    return () if study.model.is_robust else (study.remedy("Use robust errors", covariance="HC3"),)


def term_name(term: Term) -> str:
    return ":".join(map(plain, term))
