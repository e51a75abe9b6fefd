"""What is checked in a mixed model, and what is not."""

from dataclasses import replace

from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.errors import counted, listing
from glmcore.formula.editing import with_random, without_term
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import names_in
from glmcore.models.mixed.model import MixedModel
from glmcore.support.arrays import Mask

NOT_CHECKED = (
    "The fit converged. With groups, the curves, the spread and outlying rows are not tested: "
    "judge those from the residual plots."
)


def findings(model: MixedModel) -> list[Finding]:
    found = [_convergence(model)]
    if model.converged and model.family.has_point_mass:
        found.append(_separation(model))
    if model.converged and model.aliased.any():
        found.append(_aliasing(model))
    return sorted(found, key=lambda finding: finding.status == "ok")


def _convergence(model: MixedModel) -> Finding:
    if model.converged:
        return Finding("convergence", "ok", "The fit converged.", title="Fit converged")
    formula, link, remedies = model.design.formula, model.family.safe_link, []
    if model.link.name != link:
        remedies.append(Remedy(f"Use the {link} link", replace(model.spec, link=link)))
    if any(term.slopes for term in formula.random):
        plain = with_random(formula, (RandomTerm(term.group) for term in formula.random))
        remedies.append(Remedy("Let only the intercepts vary", model.spec.with_formula(plain)))
    message = "The fit did not converge: the likelihood has no peak that it could find. No estimates are given."
    return Finding("convergence", "serious", message, "Fit a simpler model.", tuple(remedies), title="No convergence")


def _dropping(model: MixedModel, chosen: Mask) -> tuple[tuple[str, ...], tuple[Remedy, ...]]:
    """The columns behind these coefficients, and the model without their last term."""
    terms = [c.term for c, is_chosen in zip(model.coefficients, chosen, strict=True) if is_chosen and c.moves_the_mean]
    if not terms:
        return (), ()
    smaller = model.spec.with_formula(without_term(model.design.formula, terms[-1]))
    return tuple(names_in(*(node for term in terms for node in term))), (
        Remedy(f"Drop {':'.join(names_in(*terms[-1]))}", smaller),
    )


def _separation(model: MixedModel) -> Finding:
    if not (count := int(model.infinite.sum())):
        return Finding("separation", "ok", "Every coefficient has a finite estimate.", title="Finite estimates")
    columns, remedies = _dropping(model, model.infinite)
    cause = f"For some values of {listing(columns)}" if columns else "In some rows"
    lost = f"{counted(count, 'coefficient')} {'has' if count == 1 else 'have'} no finite estimate"
    message = f"{cause} the fit gives an outcome no chance at all, so {lost}."
    advice = "Merge levels or drop the predictor." if columns else "Use a simpler family."
    return Finding("separation", "serious", message, advice, remedies, title="Perfect prediction", columns=columns)


def _aliasing(model: MixedModel) -> Finding:
    names = [c.name for c, lost in zip(model.coefficients, model.aliased, strict=True) if lost]
    message = f"{listing(names)} cannot be estimated: the earlier terms leave nothing more to tell."
    columns = _dropping(model, model.aliased)[0]
    return Finding(
        "collinearity", "remark", message, "The other estimates hold.", title="Redundant terms", columns=columns
    )
