"""Are there more zeros, or fewer, than the fitted distribution gives?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, two_sided
from glmcore.diagnosis.inputs.base import SAMPLE, CheckInputs
from glmcore.diagnosis.inputs.plain import GlmInputs, JointInputs, TwoPartInputs
from glmcore.diagnosis.pearson_distribution import NullDistribution
from glmcore.diagnosis.policy.thresholds import WRONG_ZEROS
from glmcore.diagnosis.remedies import formula_remedy, related_family_remedies
from glmcore.diagnosis.score_tests import AddedColumns, log_evidence, strongest_test
from glmcore.families import Trait
from glmcore.formula.editing import with_terms
from glmcore.formula.terms import ZERO, Formula
from glmcore.support.arrays import Floats, Integers

INFLATION = 0.15  # the share of extra zeros against which the test is most powerful
TOO_FEW_SHARE = 0.25  # of the chance of a false alarm; too many zeros is the commoner fault
MOST_PREDICTORS, WIDEST_FACTOR = 12, 12


def _gives_zeros(inputs: CheckInputs) -> bool:
    family = inputs.family
    is_yes_or_no = inputs.is_categorical or inputs.model.gives_risk_ratios or inputs.model.has_single_events
    return family.discrete and family.has_likelihood and not is_yes_or_no and Trait.TRUNCATED not in family.traits


def _check(inputs: CheckInputs) -> PendingTest | None:
    if isinstance(inputs, TwoPartInputs):
        return _test_zero_part(inputs)
    is_zero, each = inputs.response.y == 0, inputs.response.weights / inputs.weights * inputs.shrinkage
    chances, slopes = _zero_chances_and_slopes(inputs)
    emphasis = each / (chances + INFLATION * (1 - chances)) * INFLATION
    excess, spread = emphasis @ (is_zero - chances), chances * (1 - chances) / inputs.repeats
    # What the coefficients, and θ, have already taken up.
    pulls = np.array([emphasis * chances * slope for slope in slopes])
    by_groups = inputs.group_moves(pulls[0])
    pairs = zip(inputs.blocks, pulls - inputs.information[0] * by_groups, strict=True)
    absorbed = np.sum([block.matrix.cross(pull) @ block.root for block, pull in pairs], axis=0)
    whole = emphasis**2 @ spread
    variance = whole - absorbed @ absorbed - by_groups @ pulls[0]
    if isinstance(inputs, GlmInputs) and (theta := inputs.theta) < np.inf:
        by_theta = (emphasis * chances) @ (inputs.mu / (theta + inputs.mu) - np.log1p(inputs.mu / theta))
        variance = max(
            variance - (by_theta * inputs.family.shape["theta_std_error"]) ** 2 / inputs.shrinkage, variance / 10
        )
    elif len(slopes) > 1 or inputs.model.is_mixed:
        variance = max(variance, whole / 10)
    if not variance > 1e-6 * whole:
        return None if whole > 1e-12 else _test_when_none_expected(inputs, is_zero)
    third = (emphasis**2 * emphasis / inputs.repeats) @ (spread * (1 - 2 * chances))
    chance = NullDistribution(0, variance, float(np.clip(third / whole**1.5, 1e-3, 4)))
    step = variance / whole * (emphasis**2 @ spread) / (emphasis @ (spread * inputs.repeats)) / 2  # for continuity
    p_value = two_sided(chance.tails(excess + step)[0], chance.tails(excess - step)[1], TOO_FEW_SHARE)
    observed, expected = float(inputs.repeats @ is_zero), float(inputs.repeats @ chances)
    if expected < 1:
        p_value = max(p_value, special.gammainc(observed, expected) if observed else 1)
    clean = _passing_finding(observed, expected)
    extra, score = excess > 0, excess**2 / variance
    suspicion = "too many zeros" if extra else "too few zeros"
    return PendingTest(
        p_value, clean, lambda: _describe_fault(inputs, clean, observed, expected, extra, score), suspicion
    )


def _zero_chances_and_slopes(inputs: CheckInputs) -> tuple[Floats, list[Floats]]:
    """Each row's chance of a zero, and the slope of its log in each block's linear predictor."""
    if isinstance(inputs, GlmInputs):
        mu, link = inputs.mu, inputs.model.link
        return _zero_chances(inputs, mu), [
            -inputs.weights * mu / inputs.family.variance(mu) * link.derivative(inputs.eta, mu)
        ]
    assert isinstance(inputs, JointInputs)
    rows = inputs.point.with_outcome(0).rows
    # A row has pulled its own group's effect towards itself, so the chance is the one that the other rows give.
    chances = inputs.model.distribution().cdf(np.zeros(inputs.n)) if inputs.model.is_mixed else np.exp(rows.values)
    return chances, rows.scores


def _test_zero_part(inputs: TwoPartInputs) -> PendingTest | None:
    """The test of whether the zero part lacks one of the count part's predictors."""
    count, zero = inputs.sides
    known = {name for predictor in zero.predictors for name in predictor.columns}
    missing = [p for p in count.predictors if known.isdisjoint(p.columns) and len(p.levels) <= WIDEST_FACTOR]
    found = []
    for predictor in missing[:MOST_PREDICTORS]:
        levels = np.arange(1, len(predictor.levels))[:, None]
        columns = (predictor.values == levels).astype(float) if predictor.levels else predictor.values[None]
        if test := AddedColumns(inputs, columns, zero.blocks).score_test(
            range(len(columns)), min(len(missing), MOST_PREDICTORS)
        ):
            found.append((test, predictor))
    if not found:
        return None
    p_value, best = strongest_test([test for test, _ in found])
    predictor = next(predictor for test, predictor in found if test is best)
    clean = Finding("zeros", "ok", "The zero part lacks none of the predictors.", title="Zeros fit", plot="rootogram")

    def fault() -> Finding:
        name, formula = predictor.title, with_terms(zero.formula, [*zero.formula.terms, (predictor.node,)])
        return replace(
            clean,
            status=best.status,
            title="Zero part incomplete",
            message=f"The chance of a zero depends on {name}, which the zero part lacks. {best.consequence}",
            advice=f"Add {name} to the zero part.",
            remedies=(formula_remedy(inputs, f"Add {name} to the zero part", formula, zero),),
            plot="residuals_by",
            columns=predictor.columns,
            evidence=best.evidence,
        )

    return PendingTest(p_value, clean, fault, f"zeros that depend on {predictor.title}")


def _passing_finding(observed: float, expected: float) -> Finding:
    message = f"The number of zeros fits: {observed:,.0f} seen and {_rough_count(expected)} expected."
    return Finding("zeros", "ok", message, title="Zeros fit", plot="rootogram")


def _test_when_none_expected(inputs: CheckInputs, is_zero: Floats) -> PendingTest:
    observed = float(inputs.repeats @ is_zero)
    clean = _passing_finding(observed, 0)
    return PendingTest(
        float(observed == 0), clean, lambda: _describe_fault(inputs, clean, observed, 0, True, np.inf), "too many zeros"
    )


def _rough_count(count: float) -> str:
    return "almost none" if count < 0.5 else f"about {count:,.0f}"


def _zero_chances(inputs: GlmInputs, mu: Floats, rows: Integers | slice = slice(None)) -> Floats:
    """Each row's chance of a zero at these means, from the deviance of a zero, which is −2 log of that chance."""
    return np.exp(-0.5 * inputs.weights[rows] * inputs.family.unit_deviance(np.zeros(1), mu))


def _gain_from_free_zeros(inputs: GlmInputs) -> tuple[float, float]:
    """What a free share of zeros gains, and the dispersion ratio of the counts above zero in that model."""
    rows, family = inputs.sample(SAMPLE), inputs.family
    y, mu, weights, repeats = (v[rows] for v in (inputs.response.y, inputs.mu, inputs.weights, inputs.repeats))
    above, moved = y > 0, mu
    if not above.any():
        return 0.0, 1.0
    for _ in range(6):
        means = moved / np.maximum(1 - _zero_chances(inputs, moved, rows), 1e-12)
        moved = np.minimum(
            moved * ((repeats * weights) @ y) / ((repeats * weights * above) @ means), family.mean_range[1] - 1e-9
        )
    chances = _zero_chances(inputs, moved, rows)
    observed, expected, total = repeats @ ~above, repeats @ chances, repeats.sum()
    share = (observed - expected) / (total - expected)
    changed = np.clip(share + (1 - share) * chances if share > 0 else chances * observed / expected, 1e-300, 1 - 1e-12)
    positive = np.log((1 - changed) / np.maximum(1 - chances, 1e-300)) - weights * family.unit_deviance(y, moved) / 2
    gain = repeats @ (2 * np.where(above, positive, np.log(changed)) + inputs.deviances[rows])
    ratio = np.average(((y - means) ** 2 * weights / family.variance(moved))[above], weights=repeats[above])
    return float(gain * inputs.total / total), float(ratio)


def _describe_fault(
    inputs: CheckInputs, clean: Finding, observed: float, expected: float, extra: bool, score: float
) -> Finding:
    gain, ratio = _gain_from_free_zeros(inputs) if isinstance(inputs, GlmInputs) else (0.0, 1.0)
    has_theta = inputs.theta < np.inf or not isinstance(inputs, GlmInputs)
    gain = max(gain, min(score, inputs.total)) if has_theta else gain
    is_spread = has_theta or ratio > 1 + 3 * np.sqrt(2 / max(inputs.total - observed, 1))
    if inputs.model.is_mixed and (plain := _remedies(inputs, extra, observed > 0, inputs.theta < np.inf)):
        gain, is_spread = max(inputs.refits.gain(plain[0].spec), 0), inputs.theta < np.inf
    count, gap = f"{observed:,.0f} time{'s' * int(observed != 1)}", abs(observed - expected) / inputs.total
    if (observed > expected) == extra and abs(observed - expected) >= 1:
        cause = f"{inputs.response_title} is zero {count}, where the model expects {_rough_count(expected)}."
    else:
        cause = f"{inputs.response_title} is {'often' if extra else 'seldom'} zero where the model expects otherwise."
    effect = (
        "Extra zeros pull the fitted means down and blur the effects."
        if extra
        else "The counts may have been recorded only when above zero."
    )
    status = WRONG_ZEROS.status(max(gap, np.sqrt(max(gain, 0) / inputs.total) / 5))
    return replace(
        clean,
        status=status,
        title="Too many zeros" if extra else "Too few zeros",
        message=f"{cause} {effect if status != 'remark' else 'The gap is too small to change the conclusions.'}",
        advice="Use a quasi family, which needs only the mean and the variance to be right."
        if inputs.response.trials is not None
        else "Model the zeros apart from the other counts."
        if observed
        else "If a zero could not have been recorded, use a zero-truncated model.",
        remedies=_remedies(inputs, extra, observed > 0, is_spread),
        columns=(inputs.response_name,),
        evidence=log_evidence(gain, 1),
    )


def _remedies(inputs: CheckInputs, extra: bool, any_zero: bool, is_spread: bool) -> tuple[Remedy, ...]:
    if not inputs.response.y.any():
        return ()
    if inputs.response.trials is not None:
        return related_family_remedies(inputs, Trait.QUASI)
    kinds = [Trait.INFLATED, Trait.HURDLE] if extra else [Trait.HURDLE if any_zero else Trait.TRUNCATED]
    found = related_family_remedies(inputs, *(kind | Trait.OVERDISPERSED if is_spread else kind for kind in kinds))
    if not (extra and inputs.model.is_mixed):
        return found
    # A zero part has no random terms, so its predictors' errors would take the rows to be independent.
    constant = inputs.formula.with_part(ZERO, Formula(inputs.formula.response, ()))
    return (replace(found[0], spec=found[0].spec.with_formula(constant)),)


CHECK = Check("zeros", "the number of zeros", _check, _gives_zeros)
