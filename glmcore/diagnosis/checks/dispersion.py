"""Do counts vary more, or less, than the family allows?"""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, interval_error, rounded, two_sided
from glmcore.diagnosis.inputs.base import SAMPLE, CheckInputs
from glmcore.diagnosis.inputs.plain import DistributionalInputs, JointInputs
from glmcore.diagnosis.pearson_distribution import NullDistribution, pearson_distribution, weighted_pearson_distribution
from glmcore.diagnosis.policy.thresholds import FALSE_ALARMS, HARMFUL_DISPERSION, ROWS_FOR_A_SPREAD, interval_status
from glmcore.diagnosis.remedies import formula_remedy, related_family_remedies, robust_error_remedies
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.families import Kind, Trait
from glmcore.formula.editing import with_terms
from glmcore.support.arrays import Floats

BORDERLINE = "Borderline spread"
DOUBT = "The dispersion ratio is borderline, but among this many checks that may be chance."
SUSPICION = "more or less spread than the model allows"
# Of the chance of a false alarm. Too little spread is the rarer fault, and with groups rarer still.
UNDER_SHARE, UNDER_SHARE_WITH_GROUPS = 0.3, 0.1
MULTIPLES = np.array([[0.3], [0.6], [1.0], [1.6]])  # of a moment estimate, among which to seek the likeliest


def _check(inputs: CheckInputs) -> PendingTest | Finding | None:
    model, family = inputs.model, inputs.family
    clean = Finding("dispersion", "ok", "The counts vary as the model allows.", title="Spread fits", plot="variance")
    if not family.fixed_dispersion or inputs.model.errors.is_robust:
        return replace(clean, message="The standard errors already allow for the spread that the counts show.")
    if model.shape.get("theta") == np.inf:
        clean = replace(clean, message="The counts vary no more than Poisson counts do, so θ is infinite.")
    if isinstance(inputs, JointInputs):
        if inputs.theta < np.inf or (inputs.has_one_mean and family.auxiliaries):
            allowed = f"The counts' spread is allowed for by {family.auxiliaries[0].title}."
            return clean if np.inf in model.shape.values() else replace(clean, message=allowed)
        return _test_above_zero(inputs, clean) if family.traits & Trait.ZEROS else _test_given_groups(inputs, clean)
    if (chance := pearson_distribution(model)) is None:
        return None
    squares = model.residuals.pearson[inputs.rows] ** 2 * inputs.response.counts
    less, more = chance.tails(squares.sum())
    if min(less, more) < FALSE_ALARMS / 2:  # outside `chance_range`, so the page marks the ratio
        clean = replace(clean, title=BORDERLINE, message=DOUBT)
    ratio, p_value = squares.sum() / chance.expected, two_sided(less, more, UNDER_SHARE)
    # Dean's test stresses the large counts, where a negative binomial departs most.
    if (
        family.kind is Kind.COUNT
        and not family.traits
        and (stressed := weighted_pearson_distribution(model, mu := inputs.mu))
    ):
        more_by_dean = stressed.tails(squares @ mu)[1]
        p_value = two_sided(less, 2 * min(more, more_by_dean), UNDER_SHARE)
        if p_value < two_sided(less, 2 * more, UNDER_SHARE) and more > 0.01:
            ratio = max(ratio, squares @ mu / stressed.expected)
    is_harmful = more < FALSE_ALARMS / 2 and ratio >= HARMFUL_DISPERSION**2
    return PendingTest(p_value, clean, lambda: _describe_fault(inputs, clean, max(ratio, 1e-6)), SUSPICION, is_harmful)


def _test_given_groups(inputs: JointInputs, clean: Finding) -> PendingTest:
    """The test of spread in a mixed model, by each row's place in what its groups' other rows predict."""
    assert isinstance(inputs, DistributionalInputs)
    squares = np.minimum(inputs.normal_scores**2, 25)
    df = inputs.df**2 / inputs.total
    statistic = np.average(squares, weights=inputs.repeats) * df
    less, more = special.chdtr(df, statistic), special.chdtrc(df, statistic)
    return _test_of_tails(inputs, clean, less, more, UNDER_SHARE_WITH_GROUPS)


def _test_of_tails(inputs: CheckInputs, clean: Finding, less: float, more: float, share: float) -> PendingTest:
    """The test with these two tails. The ratio that it reports lies on the side of the smaller."""
    ratio = inputs.pearson / inputs.df
    ratio = max(ratio, 1.01) if more < less else np.clip(ratio, 1e-6, 0.99)
    return PendingTest(two_sided(less, more, share), clean, lambda: _describe_fault(inputs, clean, ratio), SUSPICION)


def _test_above_zero(inputs: CheckInputs, clean: Finding) -> PendingTest | Finding | None:
    """The test of spread in the counts above zero. Each square is net of its mean and its regression on the count."""
    y, mu, repeats = (values[inputs.response.y > 0] for values in (inputs.response.y, inputs.mu, inputs.repeats))
    above = -np.expm1(-mu)
    m1, m2, m3, m4 = (
        (whole - np.exp(-mu) * (-mu) ** k) / above for k, whole in enumerate((0, mu, mu, mu * (1 + 3 * mu)), 1)
    )
    variance, gap = np.maximum(m2 - m1 * m1, 1e-12), y - mu
    slope, emphasis = (m3 - m1 * m2) / variance, 1 / (1 + mu)
    spread = np.maximum(m4 - m2 * m2 - slope * slope * variance, 0) * emphasis**2
    spent = inputs.spent_on_the_mean / repeats.sum()
    excess = repeats @ (emphasis * (gap * gap - m2 - slope * (gap - m1) + spent * variance))
    if not ((whole := repeats @ spread * (1 - spent)) > 0.5):
        return None
    skewness = repeats @ (spread * emphasis * (4 * mu + 2)) * (1 - spent) / whole**1.5
    less, more = NullDistribution(0, whole, min(skewness, 4)).tails(excess)
    return _test_of_tails(inputs, clean, 1 if inputs.model.is_mixed else less, more, UNDER_SHARE)


def _next_order_remedies(inputs: CheckInputs) -> tuple[Remedy, ...]:
    """The remedy of the next order of interactions, which in a complete table is what looks like extra spread."""
    side = inputs.sides[0]
    order = max(map(len, side.formula.terms), default=0) + 1
    is_complete = inputs.is_table and math.prod(len(p.levels) for p in side.predictors) == inputs.model.n
    if not (is_complete and 2 <= order <= len(side.predictors)):
        return ()
    nodes = [predictor.node for predictor in side.predictors]
    terms = (term for size in range(1, order + 1) for term in itertools.combinations(nodes, size))
    return (formula_remedy(inputs, f"Add the {order}-way interactions", with_terms(side.formula, terms), side),)


def _describe_fault(inputs: CheckInputs, clean: Finding, ratio: float) -> Finding:
    family, gain = inputs.family, inputs.df * (ratio - 1 - np.log(ratio))
    if inputs.model.gives_risk_ratios and ratio < 1:
        return replace(
            clean,
            status=interval_status(np.sqrt(ratio)),
            title="Risks, not counts",
            message=f"{inputs.response_title} is only ever 0 or 1, so this model gives risk ratios. "
            f"Their intervals are about {interval_error(np.sqrt(ratio))}.",
            advice="Use robust errors, as is usual for a Poisson fit to such rows.",
            remedies=robust_error_remedies(inputs),
            evidence=log_evidence(gain, 1),
        )
    looser, looser_is_better = (
        related_family_remedies(inputs, family.traits | Trait.OVERDISPERSED) if ratio > 1 else (),
        True,
    )
    # A quasi family would take frequencies for precisions, and knows nothing of zeros.
    is_plain = inputs.total <= inputs.n and not (family.traits & Trait.ZEROS or inputs.model.is_mixed)
    quasi = related_family_remedies(inputs, Trait.QUASI) if is_plain else ()
    if ratio > 1 and Trait.OVERDISPERSED in family.traits and not family.two_part:
        # θ has already taken up the spread, so what is left has some other cause.
        quasi, gain = (), min(gain, 8)
    elif ratio > 1 and family.kind is Kind.TRIALS:
        gain, looser_is_better = _beta_binomial_gain(inputs, ratio), inputs.df >= ROWS_FOR_A_SPREAD
    elif ratio > 1:
        quadratic, linear = _negative_binomial_gains(inputs, ratio)
        gain, looser_is_better = max(quadratic, linear), linear <= quadratic + 2
    remedies = (*looser, *quasi) if looser_is_better else (*quasi, *looser)
    richer = _next_order_remedies(inputs) if ratio > 1 else ()
    amount = f"{rounded(ratio, 2 + (ratio < 1.1))} times" if ratio > 1 else f"only {min(ratio, 0.99):.0%}"
    amount = amount if ratio < 1e6 else "over a million times"
    return replace(
        clean,
        status=interval_status(np.sqrt(ratio)),
        title="Overdispersed counts" if ratio > 1 else "Underdispersed counts",
        message=f"{inputs.response_title} varies {amount} as much as {family.a_model} expects, "
        f"so intervals are about {interval_error(np.sqrt(ratio))}."
        + " In a table, that usually means a missing interaction."
        * len(richer),
        advice="Add interactions, or allow for the spread." if richer else "Use a model that estimates the spread.",
        remedies=(*richer, *remedies, *robust_error_remedies(inputs)),
        columns=(inputs.response_name,),
        evidence=log_evidence(gain, 1),
    )


def _negative_binomial_gains(inputs: CheckInputs, ratio: float) -> tuple[float, float]:
    """Twice the log-likelihood gained over the Poisson by a variance that is quadratic, or linear, in the mean."""
    rows = inputs.sample(SAMPLE // 2)
    y, mu, repeats = inputs.response.y[rows], inputs.mu[rows], inputs.repeats[rows]
    is_truncated = bool(inputs.family.traits & Trait.ZEROS)
    counted = repeats * (y > 0) if is_truncated else repeats

    def gain(theta: Floats) -> float:
        each = _log_rising_factorial(theta, y) - y * np.log(theta) - (theta + y) * np.log1p(mu / theta) + mu
        if is_truncated:
            each += np.log(np.expm1(-mu) / np.expm1(-theta * np.log1p(mu / theta)))
        return float(2 * np.max(each @ counted) * inputs.total / repeats.sum())

    excess = max(ratio - 1, 1e-3) * MULTIPLES
    return gain(np.mean(mu) / excess), gain(mu / excess)


def _beta_binomial_gain(inputs: CheckInputs, ratio: float) -> float:
    rows = inputs.sample(SAMPLE // 2)
    trials, mu, repeats = inputs.weights[rows], inputs.mu[rows], inputs.repeats[rows]
    y = inputs.response.y[rows] * trials
    size = 1 / np.clip((ratio - 1) / max(trials.mean() - 1, 0.1) * MULTIPLES, 1e-7, 0.95) - 1
    each = (
        _log_rising_factorial(size * mu, y)
        + _log_rising_factorial(size * (1 - mu), trials - y)
        - _log_rising_factorial(size, trials)
    )
    each -= y * np.log(mu) + (trials - y) * np.log1p(-mu)
    return float(2 * np.max(each @ repeats) * inputs.total / repeats.sum())


def _log_rising_factorial(start: Floats, count: Floats) -> Floats:
    return special.gammaln(start + count) - special.gammaln(start)


def _has_counts(inputs: CheckInputs) -> bool:
    return inputs.family.discrete and not (inputs.is_categorical or inputs.model.has_single_events)


CHECK = Check("dispersion", "the spread of the counts", _check, _has_counts)
