"""Do counts vary more, or less, than the family allows?"""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, Remedy, Trial, interval_error, interval_severity, rounded
from glmcore.diagnosis.inputs.base import SAMPLE, Study
from glmcore.diagnosis.inputs.plain import DistributionalStudy, JointStudy
from glmcore.diagnosis.pearson_distribution import Chance, pearson_chance, stressed_chance
from glmcore.diagnosis.remedies import other_formula, relatives, robust_errors
from glmcore.diagnosis.score_tests import surprise
from glmcore.families import Kind, Trait
from glmcore.formula.editing import with_terms
from glmcore.support.arrays import Floats

BORDERLINE = "Borderline spread"
DOUBT = "The dispersion ratio is borderline, but among this many checks that may be chance."
SUSPICION = "more or less spread than the model allows"
MANY_ROWS = 30  # to spare; with fewer, a quasi family's t allows for the doubt in the spread, as a z does not
MULTIPLES = np.array([[0.3], [0.6], [1.0], [1.6]])  # of a moment estimate, among which to seek the likeliest


def _check(study: Study) -> Trial | Finding | None:
    model, family = study.model, study.family
    clean = Finding("dispersion", "ok", "The counts vary as the model allows.", title="Spread fits", plot="variance")
    if not family.fixed_dispersion or study.model.errors.is_robust:
        return replace(clean, message="The standard errors already allow for the spread that the counts show.")
    if model.shape.get("theta") == np.inf:
        clean = replace(clean, message="The counts vary no more than Poisson counts do, so θ is infinite.")
    if isinstance(study, JointStudy):
        if study.theta < np.inf or (study.has_one_mean and family.auxiliaries):
            allowed = f"The counts' spread is allowed for by {family.auxiliaries[0].title}."
            return clean if np.inf in model.shape.values() else replace(clean, message=allowed)
        return _above_zero(study, clean) if family.traits & Trait.ZEROS else _given_groups(study, clean)
    if (chance := pearson_chance(model)) is None:
        return None
    squares = model.residuals.pearson[study.rows] ** 2 * study.response.counts
    less, more = chance.tails(squares.sum())
    if min(less, more) < 0.025:  # outside `chance_range`, so the page marks the ratio
        clean = replace(clean, title=BORDERLINE, message=DOUBT)
    ratio, p_value = squares.sum() / chance.expected, min(less / 0.3, more / 0.7)
    # Dean's test stresses the large counts, where a negative binomial departs most.
    if family.kind is Kind.COUNT and not family.traits and (stressed := stressed_chance(model, mu := study.mu)):
        p_value = min(less / 0.3, more / 0.35, stressed.tails(squares @ mu)[1] / 0.35)
        if p_value < min(less / 0.3, more / 0.35) and more > 0.01:
            ratio = max(ratio, squares @ mu / stressed.expected)
    return Trial(min(p_value, 1), clean, lambda: _fault(study, clean, max(ratio, 1e-6)), SUSPICION)


def _given_groups(study: JointStudy, clean: Finding) -> Trial:
    """By each row's place in what its groups' other rows predict. Rows of a group share the error in that."""
    assert isinstance(study, DistributionalStudy)
    squares = np.minimum(study.normal_scores**2, 25)
    df = study.df**2 / study.total
    statistic = np.average(squares, weights=study.repeats) * df
    less, more = special.chdtr(df, statistic), special.chdtrc(df, statistic)
    ratio = study.pearson / study.df
    ratio = max(ratio, 1.01) if more < less else np.clip(ratio, 1e-6, 0.99)
    return Trial(min(less / 0.1, more / 0.9, 1), clean, lambda: _fault(study, clean, ratio), SUSPICION)


def _above_zero(study: Study, clean: Finding) -> Trial | Finding | None:
    """Each square less its mean and its regression on the count, so that the coefficients absorb none of it."""
    y, mu, repeats = (values[study.response.y > 0] for values in (study.response.y, study.mu, study.repeats))
    above = -np.expm1(-mu)
    m1, m2, m3, m4 = (
        (whole - np.exp(-mu) * (-mu) ** k) / above for k, whole in enumerate((0, mu, mu, mu * (1 + 3 * mu)), 1)
    )
    variance, gap = np.maximum(m2 - m1 * m1, 1e-12), y - mu
    slope, emphasis = (m3 - m1 * m2) / variance, 1 / (1 + mu)
    spread = np.maximum(m4 - m2 * m2 - slope * slope * variance, 0) * emphasis**2
    spent = study.spent_on_the_mean / repeats.sum()
    excess = repeats @ (emphasis * (gap * gap - m2 - slope * (gap - m1) + spent * variance))
    if not ((whole := repeats @ spread * (1 - spent)) > 0.5):
        return None
    skewness = repeats @ (spread * emphasis * (4 * mu + 2)) * (1 - spent) / whole**1.5
    less, more = Chance(0, whole, min(skewness, 4)).tails(excess)
    less = 1 if study.model.is_mixed else less
    ratio = study.pearson / study.df
    ratio = max(ratio, 1.01) if more < less else np.clip(ratio, 1e-6, 0.99)
    return Trial(min(less / 0.3, more / 0.7, 1), clean, lambda: _fault(study, clean, ratio), SUSPICION)


def _higher_order(study: Study) -> tuple[Remedy, ...]:
    """In a complete table, what looks like extra spread is the next order of interaction."""
    side = study.sides[0]
    order = max(map(len, side.formula.terms), default=0) + 1
    is_complete = study.is_table and math.prod(len(p.levels) for p in side.predictors) == study.model.n
    if not (is_complete and 2 <= order <= len(side.predictors)):
        return ()
    nodes = [predictor.node for predictor in side.predictors]
    terms = (term for size in range(1, order + 1) for term in itertools.combinations(nodes, size))
    return (other_formula(study, f"Add the {order}-way interactions", with_terms(side.formula, terms), side),)


def _fault(study: Study, clean: Finding, ratio: float) -> Finding:
    family, gain = study.family, study.df * (ratio - 1 - np.log(ratio))
    if study.model.gives_risk_ratios and ratio < 1:
        return replace(
            clean,
            status=interval_severity(np.sqrt(ratio)),
            title="Risks, not counts",
            message=f"{study.response_name} is only ever 0 or 1, so this model gives risk ratios. "
            f"Their intervals are about {interval_error(np.sqrt(ratio))}.",
            advice="Use robust errors, as is usual for a Poisson fit to such rows.",
            remedies=robust_errors(study),
            evidence=surprise(gain, 1),
        )
    looser, looser_is_better = relatives(study, family.traits | Trait.OVERDISPERSED) if ratio > 1 else (), True
    # A quasi family would take frequencies for precisions, and knows nothing of zeros.
    is_plain = study.total <= study.n and not (family.traits & Trait.ZEROS or study.model.is_mixed)
    quasi = relatives(study, Trait.QUASI) if is_plain else ()
    if ratio > 1 and Trait.OVERDISPERSED in family.traits and not family.two_part:
        # θ has already taken up the spread, so what is left has some other cause.
        quasi, gain = (), min(gain, 8)
    elif ratio > 1 and family.kind is Kind.TRIALS:
        gain, looser_is_better = _beta_binomial_gain(study, ratio), study.df >= MANY_ROWS
    elif ratio > 1:
        quadratic, linear = _negative_binomial_gains(study, ratio)
        gain, looser_is_better = max(quadratic, linear), linear <= quadratic + 2
    remedies = (*looser, *quasi) if looser_is_better else (*quasi, *looser)
    richer = _higher_order(study) if ratio > 1 else ()
    amount = f"{rounded(ratio, 2 + (ratio < 1.1))} times" if ratio > 1 else f"only {min(ratio, 0.99):.0%}"
    amount = amount if ratio < 1e6 else "over a million times"
    return replace(
        clean,
        status=interval_severity(np.sqrt(ratio)),
        title="Overdispersed counts" if ratio > 1 else "Underdispersed counts",
        message=f"{study.response_name} varies {amount} as much as a {family.title} model expects, "
        f"so intervals are about {interval_error(np.sqrt(ratio))}."
        + " In a table, that usually means a missing interaction."
        * len(richer),
        advice="Add interactions, or allow for the spread." if richer else "Use a model that estimates the spread.",
        remedies=(*richer, *remedies, *robust_errors(study)),
        columns=(study.response_name,),
        evidence=surprise(gain, 1),
    )


def _negative_binomial_gains(study: Study, ratio: float) -> tuple[float, float]:
    """Twice the log-likelihood gained over the Poisson by a variance that is quadratic, or linear, in the mean."""
    rows = study.sample(SAMPLE // 2)
    y, mu, repeats = study.response.y[rows], study.mu[rows], study.repeats[rows]
    is_truncated = bool(study.family.traits & Trait.ZEROS)
    counted = repeats * (y > 0) if is_truncated else repeats

    def gain(theta: Floats) -> float:
        each = _rising(theta, y) - y * np.log(theta) - (theta + y) * np.log1p(mu / theta) + mu
        if is_truncated:
            each += np.log(np.expm1(-mu) / np.expm1(-theta * np.log1p(mu / theta)))
        return float(2 * np.max(each @ counted) * study.total / repeats.sum())

    excess = max(ratio - 1, 1e-3) * MULTIPLES
    return gain(np.mean(mu) / excess), gain(mu / excess)


def _beta_binomial_gain(study: Study, ratio: float) -> float:
    rows = study.sample(SAMPLE // 2)
    trials, mu, repeats = study.weights[rows], study.mu[rows], study.repeats[rows]
    y = study.response.y[rows] * trials
    size = 1 / np.clip((ratio - 1) / max(trials.mean() - 1, 0.1) * MULTIPLES, 1e-7, 0.95) - 1
    each = _rising(size * mu, y) + _rising(size * (1 - mu), trials - y) - _rising(size, trials)
    each -= y * np.log(mu) + (trials - y) * np.log1p(-mu)
    return float(2 * np.max(each @ repeats) * study.total / repeats.sum())


def _rising(start: Floats, count: Floats) -> Floats:
    return special.gammaln(start + count) - special.gammaln(start)


CHECK = Check("dispersion", "the spread of the counts", _check, lambda s: s.family.discrete and not s.is_categorical)
