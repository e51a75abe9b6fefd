"""Do the predictors add up on another scale than the link's? The goodness-of-link test of Pregibon (1980)."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.score_tests import AddedColumns, ScoreTest, log_evidence, strongest_test
from glmcore.families import Kind
from glmcore.families.links import LINKS, link_title


def _check(inputs: CheckInputs) -> PendingTest | None:
    link = inputs.model.link.name
    eta, targets = inputs.linked
    if not (np.ptp(inputs.typical_eta) and (spread := eta.std(axis=-1).max()) > 1e-9 * np.abs(eta).max()):
        return None
    eta = (eta - eta.mean()) / spread
    square = eta * eta
    if "cauchit" in inputs.family.links:
        second, tests = square * eta, {(0,): 0.8, (0, 1): 0.2}
    elif link != "log" and (mu := inputs.model.link.mean(inputs.typical_eta)).min() > 0:
        second, tests = np.log(mu) * (mu if link == "identity" else 1), {(0,): 0.6, (1,): 0.4}
    else:
        second, tests = square, {(0,): 1.0}
    added = AddedColumns(inputs, np.stack([square, second][: len(tests)], axis=-2), targets)
    shifts = [shift for chosen, share in tests.items() if (shift := added.score_test(chosen, 1 / share))]
    if not shifts:
        return None
    p_value, best = strongest_test(shifts)
    plot = "binned" if inputs.model.is_binary else "residuals"
    clean = Finding("link", "ok", f"Nothing speaks against the {link_title(link)} link.", title="Link fits", plot=plot)
    return PendingTest(p_value, clean, lambda: _describe_fault(inputs, clean, best), "a wrong link")


def _has_a_choice(inputs: CheckInputs) -> bool:
    """Whether another link could be used. An exposure, or a risk ratio, has a meaning under the log link only."""
    needs_log = inputs.model.link.name == "log" and (inputs.formula.offsets or inputs.model.gives_risk_ratios)
    return len(inputs.family.links) > 1 and not (needs_log or inputs.model.correlation)


def _is_promising(inputs: CheckInputs, name: str) -> bool:
    """Whether the link covers the fitted means, and bends the way that the residuals do."""
    # Few could say what a coefficient means under these, and a curve or an interaction does as much.
    if name in ("sqrt", "inverse_squared") or (name == "inverse" and inputs.family.kind is not Kind.POSITIVE):
        return False
    if inputs.model.back_transform:  # a bent link would transform the response a second time
        return name == "identity"
    if not inputs.has_one_mean or (name == "log" and inputs.response.y.min() > 0 and inputs.mu.min() <= 0):
        return True
    other = LINKS[name]
    # Rare counts under a link that can reach zero soon give a negative mean, or no fit, as the model is changed.
    if inputs.family.kind is Kind.COUNT and name != "log" and np.quantile(inputs.mu, 0.05) < 1:
        return False
    if name != "identity" and np.mean(inputs.mu <= 0) > 0.1:
        return False
    mu = inputs.mu if name == "identity" or inputs.mu.min() > 0 else np.maximum(inputs.mu, inputs.mu.max() / 50)
    eta = other.to_eta(mu)
    return bool((eta @ inputs.blocks[0].scores) * ((eta - eta.mean()) @ inputs.eta) < 0 or inputs.formula.offsets)


def _describe_fault(inputs: CheckInputs, clean: Finding, shift: ScoreTest) -> Finding:
    link = inputs.model.link.name
    links = inputs.family.firth_links if inputs.model.spec.method else inputs.family.links
    # The inverse link is the slowest to fit, and the least often right.
    others = sorted((other for other in links if other != link and _is_promising(inputs, other)), key="inverse".__eq__)
    found = inputs.refits.gains({other: replace(inputs.spec, link=other) for other in others}, 0.95 * shift.gain)
    best = max(found.values(), default=0)
    better = [other for other, gain in found.items() if gain > max(shift.gain / 3, best - 4, 0.9 * best * (best > 40))]
    better = better[:2]
    # A bend that no link takes away is more likely a curve or an interaction.
    gain = np.clip(best, shift.gain / 2, shift.gain * 1.5) + bool(better)  # a link costs no coefficient
    if better:
        cause = f"The {link_title(link)} link misses a bend in the data that the {link_title(better[0])} link follows."
        advice = f"Use the {link_title(better[0])} link. The coefficients then have another meaning."
    else:
        cause = (
            f"The residuals bend with the fitted values, so effects do not add up under the {link_title(link)} link."
        )
        advice = "None of the usual links fits much better. Try curves or interactions for the strongest predictors."
    return replace(
        clean,
        status=shift.status if better or shift.status == "serious" else "remark",
        title="Wrong link" if better else "Effects not additive",
        message=f"{cause} {shift.consequence}",
        advice=advice,
        remedies=tuple(inputs.remedy(f"Use the {link_title(other)} link", link=other) for other in better),
        evidence=log_evidence(gain, 1, shift.tries),
    )


CHECK = Check("link", "the link", _check, _has_a_choice)
