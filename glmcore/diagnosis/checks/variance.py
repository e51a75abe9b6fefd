"""Does the spread of the residuals change with the fitted value, or with a predictor?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from glmcore.diagnosis.check import Check, Need, needs_spare_rows
from glmcore.diagnosis.effect_change import coefficients_in_question
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, at_most_100, gravest, interval_error
from glmcore.diagnosis.inputs.base import CheckInputs, Covariate
from glmcore.diagnosis.inputs.plain import DistributionalInputs, GlmInputs
from glmcore.diagnosis.policy.thresholds import (
    ALMOST_ALL,
    MOST,
    ROWS_FOR_A_SPREAD,
    ROWS_FOR_A_SPREAD_TERM,
    SHIFT,
    interval_status,
)
from glmcore.diagnosis.remedies import (
    dispersion_formula_remedies,
    family_remedy,
    related_family_remedies,
    robust_error_remedies,
    unstructured_remedies,
)
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.families import FAMILIES, Kind, Trait
from glmcore.formula.syntax import Constant, Name, Node, call, names_in
from glmcore.support.arrays import Floats, Mask
from glmcore.support.roots import increasing_root

FITTED_SHARE = 0.4  # of the chance of a false alarm; the predictors share the rest
V_SHAPE_SHARE = 0.3  # of a predictor's share, for a spread that differs between its middle and both its ends


@dataclass(frozen=True)
class Trend:
    """A score test of the residuals' size along one predictor, or along the fitted values."""

    predictor: Covariate | None  # None for the fitted values
    values: Floats  # numbers, or a factor's codes
    statistic: float
    df: int
    tries: float
    bent: bool = False

    @property
    def is_factor(self) -> bool:
        return self.values.dtype.kind == "i"


def _can_vary(inputs: CheckInputs) -> bool:
    """Whether the model has a spread of its own to get wrong. A share's is bound up with its mean and its trials."""
    is_free = not inputs.family.fixed_dispersion or inputs.theta < np.inf or not inputs.family.discrete
    return inputs.has_one_mean and inputs.family.kind is not Kind.TRIALS and (is_free or bool(inputs.spec.dispersion))


def _check(inputs: CheckInputs) -> PendingTest | Finding | None:
    clean = Finding("variance", "ok", "The spread changes only as the model allows.", title="Even spread", plot="scale")
    if inputs.model.errors.is_robust and not inputs.model.is_censored:
        return replace(clean, message="The robust errors already allow for uneven spread.")
    room = np.where(inputs.leverage < 0.99, 1 - inputs.leverage, np.inf)
    if isinstance(inputs, DistributionalInputs):
        squares = inputs.normal_scores**2
        sizes = np.abs(inputs.normal_scores)
    elif inputs.family.has_point_mass:
        # The squares have the same mean in every row, though not the same shape.
        squares = inputs.residuals**2 / room
        sizes = squares.copy()
    else:
        # Glejser's absolute residuals resist long tails. Im's correction keeps the test valid under skew.
        squares, signs = inputs.deviances / room, np.sign(inputs.residuals)
        sizes = np.sqrt(squares) * (1 - signs.mean() * signs)
    sizes = np.where(room < np.inf, sizes - sizes[room < np.inf].mean(), 0)
    if not (trends := _trends(inputs, sizes)) or not sizes @ sizes > 1e-12 * squares.sum():
        return None
    best = max(trends, key=lambda trend: log_evidence(trend.statistic, trend.df, trend.tries))
    statistic = best.statistic
    if not best.is_factor:
        # The variance that the rows show, where that is more than the common one.
        products = best.values * sizes
        statistic = min(statistic, products.sum() ** 2 / (inputs.n * products.var()))
    elif (share := statistic / inputs.n) < 1:
        # An F test, as Levene's is.
        df = inputs.n - best.df - 1
        statistic = special.chdtri(best.df, max(special.fdtrc(best.df, df, share / (1 - share) * df / best.df), 1e-300))
    p_value = min(special.chdtrc(best.df, statistic) * best.tries, 1)
    suspicion = f"a spread that changes with {best.predictor.title if best.predictor else 'the fitted values'}"
    return PendingTest(
        float(p_value), clean, lambda: _describe_fault(inputs, clean, best, trends[0], squares), suspicion
    )


def _trends(inputs: CheckInputs, sizes: Floats) -> list[Trend]:
    scale, trends = sizes @ sizes / inputs.n, []

    def along(predictor: Covariate | None, values: Floats, tries: float, bent: bool = False) -> None:
        values = values - values.mean()
        if (length := values @ values) > 1e-12 * inputs.n:
            trends.append(Trend(predictor, values, (values @ sizes) ** 2 / (length * scale), 1, tries, bent))

    predictors, eta = [] if inputs.family.has_point_mass else inputs.sides[0].predictors, inputs.eta
    if (spread := eta.std()) > 1e-9 * np.abs(eta).max():
        along(None, eta / spread, 1 / FITTED_SHARE if predictors else 1)
    tries = len(predictors) / (1 - FITTED_SHARE)
    for predictor in predictors:
        if not predictor.levels:
            along(predictor, predictor.values, tries / (1 - V_SHAPE_SHARE))
            along(predictor, np.abs(predictor.values), tries / V_SHAPE_SHARE, bent=True)
        elif inputs.n >= 4 * len(predictor.levels):
            counts, totals = np.bincount(predictor.values), np.bincount(predictor.values, sizes)
            if (df := np.count_nonzero(counts) - 1) > 0:
                statistic = np.sum(totals**2 / np.maximum(counts, 1)) / scale
                trends.append(Trend(predictor, predictor.values, statistic, int(df), tries))
    return trends


def _variances(trend: Trend, squares: Floats) -> Floats:
    """The likeliest variance of each row, by level or as a log-linear trend, relative to the mean square."""
    squares = squares / squares.mean()
    if trend.is_factor:
        return (np.bincount(trend.values, squares) / np.maximum(np.bincount(trend.values), 1) + 1e-9)[trend.values]
    x = trend.values / trend.values.std()

    def falling_score(slope: float) -> tuple[float, float]:
        shares = squares * np.exp(-slope * x)
        return -(mean := shares @ x / shares.sum()), shares @ x**2 / shares.sum() - mean**2

    variances = np.exp(increasing_root(falling_score, 0, -6, 6, 0.01, stride=0.7) * x)
    return variances * np.mean(squares / variances)


def _describe_fault(inputs: CheckInputs, clean: Finding, trend: Trend, by_fit: Trend, squares: Floats) -> Finding:
    variances, predictor = _variances(trend, squares), trend.predictor
    gain = -float(np.log(variances).sum())
    if inputs.family.has_point_mass:
        gain = min(gain, 2 * trend.statistic)
    if predictor and trend.is_factor:
        most, least = (predictor.level_title(trend.values[row]) for row in (variances.argmax(), variances.argmin()))
        amount = f"{at_most_100(np.sqrt(variances.max() / variances.min()))} times as much"
        cause = f"The residuals spread {amount} where {predictor.title} is {most} as where it is {least}."
    else:
        low, high = np.quantile(variances[inputs.sample()], [0.05, 0.95])
        along = inputs.mu if predictor is None else trend.values
        rising = np.log(variances) @ (along - along.mean()) > 0
        ends = ("extreme", "middling") if trend.bent else ("high", "low")
        name = f"values of {predictor.title}" if predictor else "fitted values"
        wide, narrow = ends if rising else ends[::-1]
        times = np.sqrt(high / low)
        amount = f"{'about ' * int(times < 100)}{at_most_100(times)} times as much"
        cause = f"The residuals spread {amount} at {wide} {name} as at {narrow} ones."
    related = inputs.model.correlation
    follows_the_fit = by_fit.predictor is None and by_fit.statistic > trend.statistic / 2
    # No other family takes the correlation that a study over time needs.
    families = _family_remedies(inputs, gain) if follows_the_fit and not (related and inputs.study.time) else ()
    spreads = (
        dispersion_formula_remedies(inputs, _spread_predictors(inputs, trend)) if inputs.df >= ROWS_FOR_A_SPREAD else ()
    )
    is_by_visit = related and predictor and set(predictor.columns) == set(names_in(related.term.time))
    by_visit = unstructured_remedies(inputs, related.term, related.series) if is_by_visit else ()
    remedies = (*families, *spreads, *robust_error_remedies(inputs), *by_visit)
    # With a remedy, its own fit will show whether the effect in question is harmed.
    judged = coefficients_in_question(inputs.model, inputs.study) if inputs.study.effects and not remedies else None
    factor = _worst_interval(inputs, variances, judged)
    status = interval_status(factor, is_rough=True)
    if inputs.model.is_censored and inputs.model.events < inputs.model.cases:  # where it biases the estimates too
        status = gravest(status, SHIFT.status(np.sqrt(max(gain, 0) / inputs.total)))
    effect = f"Some intervals are about {interval_error(factor)}."
    if inputs.model.is_censored and status != "remark":
        effect = "What the model makes of the censored rows rests on the spread, so the estimates are off too."
    if status == "remark":
        single_rows = ", but those for single rows are off" * bool(variances.std() > 0.4)
        whose = "The coefficients' intervals" if judged is None else "The intervals of the effect in question"
        effect = f"{whose} change little{single_rows}."
    return replace(
        clean,
        status=status,
        title="Uneven spread",
        message=f"{cause} {effect}",
        advice="Use a family whose spread follows the mean as the data's does, or robust errors."
        if families
        else "Model the spread, or use robust errors."
        if spreads
        else "Give each visit its own variance."
        if by_visit
        else "Use robust errors, which hold under uneven spread."
        if robust_error_remedies(inputs)
        else "Do not rely on intervals for single rows.",
        remedies=remedies,
        plot="residuals_by" if predictor else "scale",
        columns=predictor.columns if predictor else (),
        evidence=log_evidence(gain, trend.df, trend.tries),
    )


def _spread_predictors(inputs: CheckInputs, trend: Trend) -> list[Node]:
    """The variables for a dispersion formula: all of them if the spread follows the fit and the rows can bear it."""
    chosen = [trend.predictor] if trend.predictor else inputs.sides[0].predictors
    if sum(max(len(predictor.levels) - 1, 1) for predictor in chosen) > inputs.df / ROWS_FOR_A_SPREAD_TERM:
        return []
    nodes = [predictor.node if predictor.width == 1 else Name(predictor.name) for predictor in chosen]
    return [call("poly", nodes[0], Constant(2.0))] if trend.bent else nodes


def _worst_interval(inputs: CheckInputs, variances: Floats, among: Mask | None) -> float:
    """The true standard error over the reported one, for the coefficient where they differ most."""
    model, block = inputs.model, inputs.blocks[0]
    chosen = model.fit.finite if among is None or not among.any() else among
    root = model.fit.coefficient_root[model.parts[0].columns][chosen[model.parts[0].columns]]
    directions, weights = block.root @ root.T, inputs.information[0, 0]
    if model.is_mixed:  # only the rows' own share of an estimate's variance changes
        pulls = block.matrix.times(directions.T)
        pulls = (pulls - inputs.group_moves(pulls * weights)) ** 2 * weights
        factors = np.sqrt(1 + pulls @ (variances / variances.mean() - 1) / np.sum(root**2, axis=1))
        return _furthest_from_one(factors)
    meat = block.matrix.gram(weights * variances / variances.mean())
    plain = (
        np.sum(directions * (block.matrix.gram(weights) @ directions), axis=0)
        if model.smooths or not isinstance(inputs, GlmInputs)
        else np.sum(root**2, axis=1)
    )
    return _furthest_from_one(np.sqrt(np.sum(directions * (meat @ directions), axis=0) / plain))


def _furthest_from_one(factors: Floats) -> float:
    factors = factors[factors > 0]
    return float(factors[np.abs(np.log(factors)).argmax()]) if len(factors) else 1.0


def _family_remedies(inputs: CheckInputs, gain: float) -> tuple[Remedy, ...]:
    family = inputs.family
    if family.takes_power:
        return () if inputs.spec.power is None else (inputs.remedy("Estimate the power", power=None),)
    if not family.discrete:
        return better_families(inputs, gain)
    if family.has_likelihood:
        return () if family.traits & Trait.ZEROS else related_family_remedies(inputs, Trait.QUASI)
    return () if np.any(inputs.response.y % 1) else related_family_remedies(inputs, Trait.OVERDISPERSED)


def better_families(inputs: CheckInputs, gain: float) -> tuple[Remedy, ...]:
    """The remedy of the rival family, if any, that wins most of `gain`."""
    if inputs.response.y.min() <= 0:
        return ()
    links = [link for link in dict.fromkeys(["log", inputs.model.link.name]) if link != "inverse_squared"]
    # A family for skewed amounts would take a transformed response for one, and transform it again.
    families = () if inputs.model.back_transform else inputs.family.alternative_families
    rivals = [family_remedy(inputs, FAMILIES[name], link) for name in families for link in links]
    found = inputs.refits.gains({rival: rival.spec for rival in rivals}, enough=ALMOST_ALL * gain)
    return tuple(rival for rival, won in list(found.items())[:1] if won > MOST * gain)


ONE_CASE_A_ROW = Need(lambda inputs: inputs.total <= inputs.n, "each row stands for several cases")
CHECK = Check("variance", "whether the spread is even", _check, _can_vary, (needs_spare_rows(8), ONE_CASE_A_ROW))
