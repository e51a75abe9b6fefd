"""Are there more zeros, or fewer, than the fitted distribution gives?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.arrays import Floats, Integers
from glmcore.diagnosis.chance import Chance
from glmcore.diagnosis.finding import Finding, Remedy, Trial, severity
from glmcore.diagnosis.remedies import other_family
from glmcore.diagnosis.scoring import surprise
from glmcore.diagnosis.study import SAMPLE, Study
from glmcore.families import FAMILIES

INFLATION = 0.15  # the share of extra zeros against which the test is most powerful


def check(study: Study) -> Trial | None:
    family, point = study.family, study.point
    if not (family.discrete and family.has_likelihood) or study.model.is_binary:
        return None
    mu, each = point.mu, study.response.weights / study.weights * study.shrinkage
    chances, is_zero = _chances(study, mu), study.response.y == 0
    emphasis = each / (chances + INFLATION * (1 - chances)) * INFLATION
    excess, spread = emphasis @ (is_zero - chances), chances * (1 - chances) / study.repeats
    # What the coefficients, and θ, have already taken up.
    slopes = emphasis * chances * study.weights * mu / family.variance(mu) * study.model.link.slope(point.eta, mu)
    block = study.blocks[0]
    absorbed = block.matrix.cross(slopes) @ block.root
    whole = emphasis**2 @ spread
    variance = whole - absorbed @ absorbed
    if np.isfinite(theta := getattr(family, "theta", np.inf)):
        by_theta = (emphasis * chances) @ (mu / (theta + mu) - np.log1p(mu / theta))
        variance -= by_theta**2 * getattr(family, "theta_std_error", 0) ** 2 / study.shrinkage
        variance = max(variance, 0.1 * (whole - absorbed @ absorbed))
    if not variance > 1e-6 * whole:
        return None if whole > 1e-12 else _when_none_expected(study, is_zero)
    third = (emphasis**2 * emphasis / study.repeats) @ (spread * (1 - 2 * chances))
    chance = Chance(0, variance, float(np.clip(third / whole**1.5, 1e-3, 4)), np.empty(0), np.empty(0))
    step = variance / whole * (emphasis**2 @ spread) / (emphasis @ (spread * study.repeats)) / 2  # for continuity
    p_value = min(chance.tails(excess + step)[0] / 0.25, chance.tails(excess - step)[1] / 0.75, 1)
    observed, expected = study.repeats @ is_zero, study.repeats @ chances
    if expected < 1:
        p_value = max(p_value, special.gammainc(observed, expected) if observed else 1)
    clean = _clean(observed, expected)
    return Trial(p_value, clean, lambda: _fault(study, clean, observed, expected, excess > 0, excess**2 / variance))


def _clean(observed: float, expected: float) -> Finding:
    message = f"The number of zeros fits: {observed:,.0f} seen and {_about(expected)} expected."
    return Finding("zeros", "ok", message, title="Zeros fit", plot="rootogram")


def _when_none_expected(study: Study, is_zero: Floats) -> Trial:
    observed = study.repeats @ is_zero
    clean = _clean(observed, 0)
    return Trial(float(observed == 0), clean, lambda: _fault(study, clean, observed, 0, True, np.inf))


def _about(count: float) -> str:
    return "almost none" if count < 0.5 else f"about {count:,.0f}"


def _chances(study: Study, mu: Floats, rows: Integers | slice = slice(None)) -> Floats:
    """A zero is certain under the saturated model, so its deviance is −2 log of its chance."""
    return np.exp(-0.5 * study.weights[rows] * study.family.unit_deviance(np.zeros(1), mu))


def _gain(study: Study) -> tuple[float, float]:
    """What a free share of zeros gains, and the dispersion ratio of the counts above zero in that model."""
    rows, family = study.sample(SAMPLE), study.family
    y, mu, weights, repeats = (v[rows] for v in (study.response.y, study.point.mu, study.weights, study.repeats))
    above, moved = y > 0, mu
    if not above.any():
        return 0.0, 1.0
    for _ in range(6):
        means = moved / np.maximum(1 - _chances(study, moved, rows), 1e-12)
        moved = np.minimum(
            moved * ((repeats * weights) @ y) / ((repeats * weights * above) @ means), family.mean_range[1] - 1e-9
        )
    chances = _chances(study, moved, rows)
    observed, expected, total = repeats @ ~above, repeats @ chances, repeats.sum()
    share = (observed - expected) / (total - expected)
    changed = np.clip(share + (1 - share) * chances if share > 0 else chances * observed / expected, 1e-300, 1 - 1e-12)
    positive = np.log((1 - changed) / np.maximum(1 - chances, 1e-300)) - weights * family.unit_deviance(y, moved) / 2
    gain = repeats @ (2 * np.where(above, positive, np.log(changed)) + study.deviances[rows])
    ratio = np.average(((y - means) ** 2 * weights / family.variance(moved))[above], weights=repeats[above])
    return float(gain * study.total / total), float(ratio)


def _fault(study: Study, clean: Finding, observed: float, expected: float, extra: bool, score: float) -> Finding:
    gain, ratio = _gain(study)
    has_theta = np.isfinite(getattr(study.family, "theta", np.inf))
    gain = max(gain, min(score, study.total)) if has_theta else gain
    count, gap = f"{observed:,.0f} time{'s' * int(observed != 1)}", abs(observed - expected) / study.total
    if (observed > expected) == extra and abs(observed - expected) >= 1:
        cause = f"{study.response_name} is zero {count}, where the model expects {_about(expected)}."
    else:
        cause = f"{study.response_name} is {'often' if extra else 'seldom'} zero where the model expects otherwise."
    effect = (
        "Extra zeros pull the fitted means down and blur the effects."
        if extra
        else "The counts may have been recorded only when above zero."
    )
    status = severity(max(gap, np.sqrt(max(gain, 0) / study.total) / 5), 0.02, 0.12)
    return replace(
        clean,
        status=status,
        title="Too many zeros" if extra else "Too few zeros",
        message=f"{cause} {effect if status != 'remark' else 'The gap is too small to change the conclusions.'}",
        advice="Model the zeros apart from the other counts."
        if study.response.trials is None
        else "Allow for the extra spread.",
        remedies=_remedies(
            study, extra, observed > 0, has_theta or ratio > 1 + 3 * np.sqrt(2 / max(study.total - observed, 1))
        ),
        columns=(study.response_name,),
        evidence=surprise(gain, 1),
    )


def _remedies(study: Study, extra: bool, any_zero: bool, is_spread: bool) -> tuple[Remedy, ...]:
    if study.response.trials is not None:
        return (other_family(study, "quasibinomial"),)
    counts = "negative_binomial" if is_spread else "poisson"
    names = [f"{kind}_{counts}" for kind in (["zero_inflated", "hurdle"] if extra else ["hurdle"] * bool(any_zero))]
    offered = tuple(other_family(study, name) for name in names if name in FAMILIES)
    return offered or (other_family(study, "quasipoisson"),)
