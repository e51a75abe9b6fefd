"""Did the iterations reach a maximum of the likelihood?"""

from dataclasses import replace

from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.models.base import Model


def check(model: Model) -> Finding:
    outcome, family, link = model.outcome, model.family, model.link.name
    if outcome == "converged":
        return Finding("convergence", "ok", "The fit converged.", title="Fit converged")
    is_share = family.mean_range == (0, 1)
    safe = "logit" if is_share or family.two_part else "identity" if family.name == "gaussian" else "log"
    remedies = (Remedy(f"Use the {safe} link", replace(model.spec, link=safe)),) if link != safe else ()
    advice = f"Use the {safe} link, which always gives a valid mean." if remedies else "Fit a simpler model."
    if outcome == "on_edge":
        edge = "a probability of exactly 0 or 1" if is_share else "a mean of exactly 0"
        cause = f"Under the {link} link the best fit gives some rows {edge}, where errors and intervals do not hold"
    else:
        cause = (
            f"The fit did not converge: under the {link.replace('_', ' ')} link it finds no best set of coefficients"
        )
    title = "Fit at its limit" if outcome == "on_edge" else "No convergence"
    way_round = " With the logit link, the Effects tab still gives risk ratios." * (is_share and link == "log")
    return Finding(
        "convergence", "serious", f"{cause}. No estimates are given.{way_round}", advice, remedies, title=title
    )
