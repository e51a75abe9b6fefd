"""Do the residuals of a continuous response have the family's shape, or are they skewed or long-tailed?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check, needs_spare_rows
from glmcore.diagnosis.checks.variance import better_families
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs.base import SAMPLE, CheckInputs, evenly_spread
from glmcore.diagnosis.inputs.plain import GlmInputs
from glmcore.diagnosis.policy.thresholds import MARKED_SHAPE, MOST, WASTEFUL_SHAPE
from glmcore.diagnosis.remedies import family_remedy, long_tail_remedies
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.families import FAMILIES
from glmcore.support.arrays import Floats

SKEW_SHARE, LONG_SHARE, SHORT_SHARE = 0.5, 0.4, 0.1  # of the chance of a false alarm: for skew, and for the tails
# Johnson's curves asinh((r − centre) / width), from strongly skewed through long-tailed to nearly normal.
CENTRES = np.array([-2.5, -1.5, -1.0, -0.7, -0.3, 0, 0, 0, 0])
WIDTHS = np.array([0.5, 0.3, 0.15, 0.5, 1.0, 0.3, 0.7, 1.3, 2.5])


def _check(inputs: CheckInputs) -> PendingTest | Finding | None:
    family = inputs.family
    message = f"The residuals have the shape that {family.a_model} expects."
    clean = Finding("distribution", "ok", message, title="Shape fits", plot="qq")
    if inputs.model.errors.is_robust and not inputs.model.is_censored:
        return replace(clean, message="The robust errors do not rest on the residuals' shape.")
    residuals = _normal_scores(inputs)
    if len(residuals) < 8 or not (spread := residuals.std()) > 0:
        return None
    residuals = (residuals - residuals.mean()) / spread
    squares = residuals * residuals
    skew = _skewness_z(np.mean(squares * residuals), len(squares))
    tails = _kurtosis_z(np.mean(squares**2), len(squares))
    skewed, long, short = special.ndtr([-abs(skew), -tails, tails])
    p_value = min(2 * skewed / SKEW_SHARE, long / LONG_SHARE, short / SHORT_SHARE, 1)
    return PendingTest(
        float(p_value), clean, lambda: _describe_fault(inputs, clean, residuals, skew, tails), "skew or long tails"
    )


def _normal_scores(inputs: CheckInputs) -> Floats:
    if not isinstance(inputs, GlmInputs):
        return inputs.residuals[inputs.model.residuals.leverage < 0.99]
    if inputs.family.is_normal:
        room = 1 - inputs.leverage
        return (inputs.residuals / np.sqrt(room))[room > 0.01]
    rows = inputs.sample(max(SAMPLE, inputs.n // 10))
    response, family = inputs.response.rows(rows), inputs.family
    # Pearson's dispersion is too noisy to judge a shape by.
    distribution = family.distribution(
        response, inputs.mu[rows], family.ml_dispersion(response, inputs.deviances[rows].sum())
    )
    below = distribution.cdf(response.y)
    below = np.where(response.y == 0, below * evenly_spread(len(below)), below)
    return special.ndtri(np.clip(below, 1e-16, 1 - 1e-16))[inputs.leverage[rows] < 0.99]


def _skewness_z(skewness: float, n: int) -> float:
    """The z of a sample's skewness (D'Agostino, 1970). SciPy's call takes longer than all the checks together."""
    y = skewness * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    kurtosis = 3 * (n * n + 27 * n - 70) / (n - 2) * (n + 1) / (n + 5) * (n + 3) / (n + 7) / (n + 9)
    w2 = np.sqrt(2 * (kurtosis - 1)) - 1
    return float(np.arcsinh(y * np.sqrt((w2 - 1) / 2)) / np.sqrt(np.log(w2) / 2))


def _kurtosis_z(kurtosis: float, n: int) -> float:
    """The z of a sample's kurtosis (Anscombe and Glynn, 1983)."""
    x = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5)))
    skewness = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skewness * (2 / skewness + np.sqrt(1 + 4 / skewness**2))
    base = max(1 + x * np.sqrt(2 / (a - 4)), 0.01)
    return float((1 - 2 / (9 * a) - np.cbrt((1 - 2 / a) / base)) / np.sqrt(2 / (9 * a)))


def _johnson_gain(inputs: CheckInputs, residuals: Floats, side: float) -> tuple[float, bool]:
    """What the best of Johnson's curves gains over the normal, and whether that curve is a skewed one."""
    # The furthest rows decide the tails, so they all count, and the others by a sample.
    ordered, step = np.sort(residuals * side), max(len(residuals) // 500, 1)
    middle = ordered[50:-50][step // 2 :: step]
    points = np.concatenate([ordered[:50], middle, ordered[-50:]]) if step > 1 else ordered
    weights = np.ones(len(points))
    if step > 1:
        weights[50:-50] = (len(ordered) - 100) / len(middle)
    low, median, high = ordered[[len(ordered) // 6, len(ordered) // 2, -1 - len(ordered) // 6]]
    scale = max((high - low) / 2, 1e-6)
    scaled = ((points - median) / scale - CENTRES[:, None]) / WIDTHS[:, None]
    curved = np.arcsinh(scaled)
    variances = curved**2 @ weights / len(ordered) - (curved @ weights / len(ordered)) ** 2
    gains = -len(ordered) * np.log(variances * (scale * WIDTHS) ** 2) - np.log1p(scaled**2) @ weights
    return float(gains.max() * inputs.n / len(ordered)), bool(CENTRES[gains.argmax()] < -0.5)


def _describe_fault(inputs: CheckInputs, clean: Finding, residuals: Floats, skew: float, tails: float) -> Finding:
    gain, is_skewed = _johnson_gain(inputs, residuals, np.sign(skew) or 1)
    if tails < 0 and -tails > abs(skew):
        title, shape, gain = "Short tails", "have shorter tails than", max(gain, tails**2)
    elif is_skewed or abs(skew) > tails + 1:
        title, shape = "Skewed residuals", f"lean further to the {'right' if skew > 0 else 'left'} than"
    else:
        title, shape = "Long tails", "have longer tails than"
    if inputs.model.is_censored:
        return _describe_wrong_baseline(inputs, replace(clean, title=title), shape, gain)
    families = (title == "Long tails" and long_tail_remedies(inputs)) or better_families(inputs, gain)
    is_marked = gain / inputs.n > MARKED_SHAPE and title != "Short tails"
    # The estimates stay unbiased, so it matters only where a family of that shape would make them clearly surer. In a
    # mixed model they owe much of their error to the groups, which that would not change.
    is_wasteful = is_marked and bool(families) and gain / inputs.n > WASTEFUL_SHAPE and not inputs.model.is_mixed
    effect = (
        "The estimates are less precise than they could be, and intervals for single rows are wrong."
        if is_wasteful
        else "This hardly affects the coefficients" + ", but intervals for single rows are off" * is_marked + "."
    )
    return replace(
        clean,
        status="warning" if is_wasteful else "remark",
        title=title,
        message=f"The residuals of {inputs.response_title} {shape} {inputs.family.a_model} expects. {effect}",
        advice="Use a family with that shape." if families else "Do not rely on intervals for single rows." * is_marked,
        remedies=families,
        columns=(inputs.response_name,),
        evidence=log_evidence(gain, 2),
    )


def _describe_wrong_baseline(inputs: CheckInputs, found: Finding, shape: str, gain: float) -> Finding:
    """The finding for a censored response, whose estimates rest on the shape: it stands in for what was not seen."""
    model, names = inputs.model, inputs.family.alternative_families
    rivals = [family_remedy(inputs, FAMILIES[name]) for name in names if name != "cox"]
    gains = inputs.refits.gains({rival: rival.spec for rival in rivals}, enough=np.inf)
    better, gain = tuple(rival for rival, won in gains.items() if won > MOST * gain), max([gain, *gains.values()])
    shapeless = [family_remedy(inputs, FAMILIES["cox"])] if model.is_time_to_event and not model.is_mixed else []
    is_marked = gain / inputs.total > MARKED_SHAPE / 2 and bool(better or shapeless)
    cause = f"The residuals of {inputs.response_title} {shape} {inputs.family.a_model} expects."
    effect = "Its fitted curves are off, and so is what it makes of the censored rows."
    return replace(
        found,
        status="warning" if is_marked else "remark",
        title="Wrong baseline" if model.is_time_to_event else found.title,
        message=f"{cause} {effect}",
        advice="Use a family with that shape." if better else "The Cox model assumes no shape." * bool(shapeless),
        remedies=(*better, *shapeless),
        columns=(inputs.response_name,),
        evidence=log_evidence(gain, 1 + (not better)),
    )


def _has_a_shape(inputs: CheckInputs) -> bool:
    return not (inputs.family.discrete or inputs.family.has_baselines)


CHECK = Check("distribution", "the residuals' shape", _check, _has_a_shape, (needs_spare_rows(8),))
