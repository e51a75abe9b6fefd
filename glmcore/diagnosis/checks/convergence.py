"""Did the iterations reach a maximum of the likelihood?"""

from dataclasses import replace

from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.remedies import constant_spread_remedies
from glmcore.families import Trait, related_family
from glmcore.formula.editing import with_random
from glmcore.formula.random_terms import RandomTerm
from glmcore.models.model import Model


def check(model: Model) -> Finding:
    outcome, family, link = model.fit.outcome, model.family, model.link.name
    if outcome == "converged":
        return Finding("convergence", "ok", "The fit converged.", title="Fit converged")
    if model.fit.smoothing and model.fit.smoothing.ran_out:
        held = tuple((smooth.label, round(smooth.smoothness, 2)) for smooth in model.smooths)
        return Finding(
            "convergence",
            "serious",
            "The search for the smoothness did not settle. No estimates are given.",
            "Set the smoothness by hand, or use a smaller k.",
            (Remedy("Hold the smoothness where it stopped", replace(model.spec, smoothness=held)),),
            title="No convergence",
        )
    is_share, safe = family.mean_range == (0, 1), family.safe_link
    remedies: tuple[Remedy, ...]
    remedies = (Remedy(f"Use the {safe} link", replace(model.spec, link=safe)),) if link != safe else ()
    advice = f"Use the {safe} link, which always gives a valid mean." if remedies else "Fit a simpler model."
    if link == safe:
        remedies = constant_spread_remedies(model.spec)
        formula = model.design.formula
        if any(term.slopes for term in formula.random):
            plain = with_random(formula, (RandomTerm(term.group) for term in formula.random))
            remedies += (Remedy("Let only the intercepts vary", model.spec.with_formula(plain)),)
        if (plainer := related_family(family, family.traits & ~Trait.LONG_TAILED)) and plainer.is_limit_of(family):
            remedies += (Remedy(f"Use the {plainer.title} model", replace(model.spec, family=plainer.name)),)
    if outcome == "on_edge":
        edge = "a probability of exactly 0 or 1" if is_share else "a mean of exactly 0"
        cause = f"Under the {link} link the best fit gives some rows {edge}, where errors and intervals do not hold"
    elif link == safe and (
        why := "the spread of some rows runs to zero" if model.spec.dispersion else family.why_no_maximum
    ):
        cause = f"The fit did not converge, most likely because {why}"
    else:
        cause = (
            f"The fit did not converge: under the {link.replace('_', ' ')} link it finds no best set of coefficients"
        )
    title = "Fit at its limit" if outcome == "on_edge" else "No convergence"
    way_round = " With the logit link, the Effects tab still gives risk ratios." * (is_share and link == "log")
    return Finding(
        "convergence", "serious", f"{cause}. No estimates are given.{way_round}", advice, remedies, title=title
    )
