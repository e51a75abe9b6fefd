"""Does the spread of the residuals change with the fitted value, or with a predictor?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from glmcore.diagnosis.finding import Finding, Remedy, Trial, interval_error, interval_severity, rounded
from glmcore.diagnosis.refitting import gains
from glmcore.diagnosis.remedies import other_family, robust_errors
from glmcore.diagnosis.scoring import surprise
from glmcore.diagnosis.studies import GlmStudy
from glmcore.diagnosis.study import Predictor, Study
from glmcore.support.arrays import Floats

FITTED_SHARE = 0.4  # of the chance of a false alarm; the predictors share the rest


@dataclass(frozen=True)
class Trend:
    predictor: Predictor | None  # None for the fitted values
    values: Floats  # numbers, or a factor's codes
    statistic: float
    df: int
    tries: float
    bent: bool = False

    @property
    def is_factor(self) -> bool:
        return self.values.dtype.kind == "i"


def check(study: Study) -> Trial | Finding | None:
    family = study.family
    is_free = not family.fixed_dispersion or np.isfinite(getattr(family, "theta", np.inf))
    if (
        not isinstance(study, GlmStudy)
        or not is_free
        or family.mean_range == (0, 1)
        or study.df < 8
        or study.total > study.n
    ):
        return None
    clean = Finding("variance", "ok", "The spread changes only as the model allows.", title="Even spread", plot="scale")
    if study.model.is_robust:
        return replace(clean, message="The robust errors already allow for uneven spread.")
    room = np.where(study.leverage < 0.99, 1 - study.leverage, np.inf)
    if study.family.has_point_mass:
        # The squares have the same mean in every row, though not the same shape.
        squares = study.residuals**2 / room
        sizes = squares.copy()
    else:
        # Glejser's absolute residuals resist long tails. Im's correction keeps the test valid under skew.
        squares, signs = study.deviances / room, np.sign(study.residuals)
        sizes = np.sqrt(squares) * (1 - signs.mean() * signs)
    sizes = np.where(room < np.inf, sizes - sizes[room < np.inf].mean(), 0)
    if not (trends := _trends(study, sizes)) or not sizes @ sizes > 1e-12 * squares.sum():
        return None
    best = max(trends, key=lambda trend: surprise(trend.statistic, trend.df, trend.tries))
    statistic = best.statistic
    if not best.is_factor:
        # The variance that the rows show, where that is more than the common one.
        products = best.values * sizes
        statistic = min(statistic, products.sum() ** 2 / (study.n * products.var()))
    elif (share := statistic / study.n) < 1:
        # An F test, as Levene's is.
        df = study.n - best.df - 1
        statistic = special.chdtri(best.df, max(special.fdtrc(best.df, df, share / (1 - share) * df / best.df), 1e-300))
    p_value = min(special.chdtrc(best.df, statistic) * best.tries, 1)
    return Trial(float(p_value), clean, lambda: _fault(study, clean, best, trends[0], squares))


def _trends(study: Study, sizes: Floats) -> list[Trend]:
    scale, trends = sizes @ sizes / study.n, []

    def along(predictor: Predictor | None, values: Floats, tries: float, bent: bool = False) -> None:
        values = values - values.mean()
        if (length := values @ values) > 1e-12 * study.n:
            trends.append(Trend(predictor, values, (values @ sizes) ** 2 / (length * scale), 1, tries, bent))

    predictors, eta = [] if study.family.has_point_mass else study.sides[0].predictors, study.eta
    if (spread := eta.std()) > 1e-9 * np.abs(eta).max():
        along(None, eta / spread, 1 / FITTED_SHARE if predictors else 1)
    tries = len(predictors) / (1 - FITTED_SHARE)
    for predictor in predictors:
        if not predictor.levels:
            along(predictor, predictor.values, tries / 0.7)
            along(predictor, np.abs(predictor.values), tries / 0.3, bent=True)
        elif study.n >= 4 * len(predictor.levels):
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
    x, slope = trend.values / trend.values.std(), 0.0
    for _ in range(8):
        shares = squares * np.exp(-slope * x)
        mean = shares @ x / shares.sum()
        slope += (step := np.clip(mean / (shares @ x**2 / shares.sum() - mean**2), -0.7, 0.7))
        if not abs(step) > 0.01:
            break
    variances = np.exp(slope * x)
    return variances * np.mean(squares / variances)


def _fault(study: Study, clean: Finding, trend: Trend, by_fit: Trend, squares: Floats) -> Finding:
    variances, predictor = _variances(trend, squares), trend.predictor
    gain = -float(np.log(variances).sum())
    if study.family.has_point_mass:
        gain = min(gain, 2 * trend.statistic)
    if predictor and trend.is_factor:
        most, least = (predictor.levels[trend.values[row]] for row in (variances.argmax(), variances.argmin()))
        times = np.sqrt(variances.max() / variances.min())
        amount = f"{rounded(times)} times as much" if times < 100 else "over 100 times as much"
        cause = f"The residuals spread {amount} where {predictor.name} is {most} as where it is {least}."
    else:
        low, high = np.quantile(variances[study.sample()], [0.05, 0.95])
        along = study.mu if predictor is None else trend.values
        rising = np.log(variances) @ (along - along.mean()) > 0
        ends = ("extreme", "middling") if trend.bent else ("high", "low")
        name = f"values of {predictor.name}" if predictor else "fitted values"
        wide, narrow = ends if rising else ends[::-1]
        amount = (
            f"about {rounded(times)} times as much"
            if (times := np.sqrt(high / low)) < 100
            else "over 100 times as much"
        )
        cause = f"The residuals spread {amount} at {wide} {name} as at {narrow} ones."
    factor = _worst_interval(study, variances)
    families = _families(study, gain) if by_fit.predictor is None and by_fit.statistic > trend.statistic / 2 else ()
    # Even where the coefficients' errors happen to hold, a row's own interval is wrong.
    status = interval_severity(factor if abs(np.log(factor)) > 0.1 else 1.1 if variances.std() > 0.4 else 1)
    effect = f"Some intervals are about {interval_error(factor)}."
    if abs(np.log(factor)) <= 0.1:
        effect = "The coefficients' intervals hardly change" + (
            ", but those for single rows are wrong." if status != "remark" else "."
        )
    return replace(
        clean,
        status=status,
        title="Uneven spread",
        message=f"{cause} {effect}",
        advice="Use a family whose spread follows the mean as the data's does, or robust errors."
        if families
        else "Use robust errors, which hold under uneven spread.",
        remedies=(*families, *robust_errors(study)),
        plot="residuals_by" if predictor else "scale",
        columns=predictor.columns if predictor else (),
        evidence=surprise(gain, trend.df, trend.tries),
    )


def _worst_interval(study: Study, variances: Floats) -> float:
    """The true standard error over the reported one, for the coefficient where they differ most."""
    block, root = study.blocks[0], study.model.information_root[study.model.finite]
    directions, weights = block.root @ root.T, study.information[0, 0]
    meat = block.matrix.gram(weights * variances / variances.mean())
    plain = (
        np.sum(directions * (block.matrix.gram(weights) @ directions), axis=0)
        if study.model.smooths
        else np.sum(root**2, axis=1)
    )
    factors = np.sqrt(np.sum(directions * (meat @ directions), axis=0) / plain)
    return float(factors[np.abs(np.log(factors)).argmax()]) if len(factors) else 1.0


def _families(study: Study, gain: float) -> tuple[Remedy, ...]:
    name, y = study.family.name, study.response.y
    if name == "tweedie":
        return () if study.spec.power is None else (study.remedy("Estimate the power", power=None),)
    if study.family.discrete:
        other = "quasipoisson" if name == "negative_binomial" else "negative_binomial"
        return () if other == "negative_binomial" and np.any(y % 1) else (other_family(study, other),)
    return better_families(study, gain)


def better_families(study: Study, gain: float) -> tuple[Remedy, ...]:
    """The continuous family, if any, that wins at least half of `gain`."""
    name, link = study.family.name, study.model.link.name
    names = ["gamma"] if name != "gamma" else ["gaussian", "inverse_gaussian"]
    if name == "tweedie" or study.response.y.min() <= 0:
        return ()
    found = gains(
        study,
        [(other, each) for other in names for each in dict.fromkeys([link, "log"]) if each != "inverse_squared"],
        enough=0.9 * gain,
    )
    return tuple(other_family(study, *option) for option, won in list(found.items())[:1] if won > gain / 2)
