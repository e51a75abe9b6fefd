"""Do the predictors add up on another scale than the link's? Pregibon's test, on functions of the linear predictor."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, Trial
from glmcore.diagnosis.refitting import gains
from glmcore.diagnosis.scoring import Addition, Shift, strongest, surprise
from glmcore.diagnosis.study import Study
from glmcore.families.links import LINKS, link_title


def _check(study: Study) -> Trial | None:
    link = study.model.link.name
    eta, targets = study.linked
    if not (np.ptp(study.eta) and (spread := eta.std(axis=-1).max()) > 1e-9 * np.abs(eta).max()):
        return None
    eta = (eta - eta.mean()) / spread
    square = eta * eta
    if "cauchit" in study.family.links:
        second, tests = square * eta, {(0,): 0.8, (0, 1): 0.2}
    elif link != "log" and study.mu.min() > 0:
        second, tests = np.log(study.mu) * (study.mu if link == "identity" else 1), {(0,): 0.6, (1,): 0.4}
    else:
        second, tests = square, {(0,): 1.0}
    addition = Addition(study, np.stack([square, second][: len(tests)], axis=-2), targets)
    shifts = [shift for chosen, share in tests.items() if (shift := addition.shift(chosen, 1 / share))]
    if not shifts:
        return None
    p_value, best = strongest(shifts)
    plot = "binned" if study.model.is_binary else "residuals"
    clean = Finding("link", "ok", f"Nothing speaks against the {link_title(link)} link.", title="Link fits", plot=plot)
    return Trial(p_value, clean, lambda: _fault(study, clean, best))


def _has_a_choice(study: Study) -> bool:
    """An exposure has a meaning under the log link only."""
    return len(study.family.links) > 1 and not (study.formula.offsets and study.model.link.name == "log")


def _is_promising(study: Study, name: str) -> bool:
    """Whether the link covers the fitted means, and bends the way that the residuals do."""
    if not study.has_one_mean:
        return True
    other = LINKS[name]
    if name == "inverse_squared" or (name != "identity" and np.mean(study.mu <= 0) > 0.1):
        return False
    mu = study.mu if name == "identity" or study.mu.min() > 0 else np.maximum(study.mu, study.mu.max() / 50)
    eta = other.of_mean(mu)
    return bool((eta @ study.blocks[0].scores) * ((eta - eta.mean()) @ study.eta) < 0 or study.formula.offsets)


def _fault(study: Study, clean: Finding, shift: Shift) -> Finding:
    name, link = study.family.name, study.model.link.name
    links = study.family.firth_links if study.model.spec.method else study.family.links
    # The inverse link is the slowest to fit, and the least often right.
    others = sorted((other for other in links if other != link and _is_promising(study, other)), key="inverse".__eq__)
    found = gains(study, [(name, other) for other in others], enough=0.95 * shift.gain)
    best = max(found.values(), default=0)
    better = [
        other for (_, other), gain in found.items() if gain > max(shift.gain / 3, best - 4, 0.9 * best * (best > 40))
    ][:2]
    # A bend that no link takes away is more likely a curve or an interaction.
    gain = np.clip(best, shift.gain / 2, shift.gain * 1.5) + bool(better)  # a link costs no coefficient
    if better:
        cause = f"The {link_title(link)} link misses a bend in the data that the {link_title(better[0])} link follows."
        advice = f"Use the {link_title(better[0])} link. The coefficients then have another meaning."
    else:
        cause = (
            f"The residuals bend with the fitted values, so effects do not add up under the {link_title(link)} link."
        )
        advice = "No other link fits much better. Try curves or interactions for the strongest predictors."
    return replace(
        clean,
        status=shift.status,
        title="Wrong link" if better else "Effects not additive",
        message=f"{cause} {shift.consequence}",
        advice=advice,
        remedies=tuple(study.remedy(f"Use the {link_title(other)} link", link=other) for other in better),
        evidence=surprise(gain, 1, shift.tries),
    )


CHECK = Check("link", "the link", _check, _has_a_choice)
