"""The tables behind the plots that show a fault."""

import numpy as np
import pandas as pd
import scipy
from scipy import special

from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.inputs.base import SAMPLE
from glmcore.diagnosis.pearson_distribution import independent_draws
from glmcore.errors import InputError
from glmcore.families import Kind, Response
from glmcore.families.binomial import Binomial
from glmcore.fitting.glm.estimation import estimate
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in
from glmcore.formula.values import Factor, as_factor
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats


@np.errstate(all="ignore")
def rootogram(model: Model, level: float = 0.95, most_bars: int = 40) -> pd.DataFrame | None:
    """For the counts from `first` to `last`: the rows `observed` and `expected`, and chance's `low` and `high`.

    Zero has a bar to itself, and the last bar is open. None where the model gives no distribution of counts.
    """
    family = model.family
    if not (family.discrete and family.has_likelihood and model.converged) or model.is_binary or model.categories:
        return None
    y, response = model.fit.outcomes, model.response
    copies = response.weights / (1 if response.trials is None else response.trials)
    repeats = shares = independent_draws(response, model.fit.fitted)[0]
    if model.n > 2 * SAMPLE:
        # Rows taken evenly along the fitted means give the expected counts to a few digits.
        order, step = np.argsort(model.fit.fitted * response.weights / copies), repeats.sum() / SAMPLE
        rows = order[np.searchsorted(repeats[order].cumsum(), (np.arange(SAMPLE) + 0.5) * step)]
        shares = np.full(SAMPLE, step)
        distribution = model.distribution(model.frame.data.iloc[model.frame.rows].iloc[rows], response.rows(rows))
    else:
        distribution = model.distribution()
    top = max(np.quantile(y, 0.995, method="lower"), 2)
    firsts = np.concatenate([[0], np.arange(1, top + 1, np.ceil(top / most_bars))])
    chances = np.diff(distribution.cdf(firsts[1:, None] - 1), axis=0, prepend=0, append=1).clip(0, 1)
    expected = chances @ shares
    # A bar's height is close to the binomial with the same mean and variance.
    trials = np.ceil(expected / np.clip(chances**2 @ shares / expected, 1e-6, 1))
    low, high = np.nan_to_num(scipy.stats.binom.ppf([[(1 - level) / 2], [(1 + level) / 2]], trials, expected / trials))
    observed = np.bincount(np.searchsorted(firsts, y, "right") - 1, repeats, len(firsts))
    ends = {"first": firsts, "last": np.append(firsts[1:] - 1, np.inf)}
    return pd.DataFrame(ends | {"observed": observed, "expected": expected, "low": low, "high": high})


@np.errstate(all="ignore")
def partial_residuals(model: Model, column: str, part: int = 0) -> pd.DataFrame:
    """By row, on the link's scale: the column's `x`, its centred `component`, and that plus the working `residual`.

    `weight` is the residual's precision, to smooth by. Interactions are not part of the component.
    """
    if not model.converged or not (inputs := inputs_of(model)).n:
        return pd.DataFrame(columns=["x", "component", "residual", "weight"], dtype=float)
    if model.joint:
        predictor = model.joint.likelihood.predictors[part]
        design = model.joint.designs[model.joint.family.sides(inputs.response)[part]]
        matrix, coefficients = predictor.matrix, model.joint.point.parameters[predictor.columns]
    else:
        matrix, coefficients = model.glm.likelihood.matrix.rows(inputs.rows), model.glm.estimate.coefficients
        design = model.design
    own = design.columns_of([term for term in design.formula.terms if names_in(*term) == [column]])
    component, weights, x = matrix.times(coefficients * own), inputs.precision(part), inputs.column(column)
    component -= component.mean()
    working = inputs.blocks[part].scores / np.where(weights > 0, weights, np.nan)
    columns = {
        "x": pd.Categorical.from_codes(x.codes, x.levels) if isinstance(x, Factor) else x,
        "component": component,
        "residual": component + working,
        "weight": weights / model.fit.dispersion,
    }
    return pd.DataFrame(columns, model.frame.index[inputs.rows])


@np.errstate(all="ignore")
def slopes_by_cut(model: Model, level: float = 0.95) -> pd.DataFrame:
    """Each slope from a binary fit at each cut, as in Brant's test. NaN where that fit has no finite estimate.

    Columns: `term`, `cut`, `estimate`, `conf_low`, `conf_high`, and the ordinal model's `common` slope.
    """
    if not (model.joint and model.family.kind is Kind.ORDERED):
        raise InputError("Only an ordinal model has cuts between its categories.")
    (matrix,), (offset,), response = model.joint.likelihood.matrices, model.joint.likelihood.offsets, model.response
    slopes, thresholds = model.parts
    names, tables = [coefficient.name for coefficient in slopes.coefficients], []
    for code, cut in enumerate(thresholds.constants):
        at_most = Response((response.y <= code).astype(float), response.weights)
        fitted = estimate(Likelihood(matrix, at_most, None if offset is None else -offset, Binomial(), model.link))
        finite = ~fitted.aliased & ~fitted.infinite & (fitted.outcome == "converged")
        estimates: Floats = np.where(finite, -fitted.coefficients, np.nan)[1:]
        half = wald_quantile(level) * np.linalg.norm(fitted.covariance_root, axis=1)[1:]
        limits = {"estimate": estimates, "conf_low": estimates - half, "conf_high": estimates + half}
        tables.append(
            pd.DataFrame({"term": names, "cut": cut} | limits | {"common": model.fit.estimates[slopes.columns]})
        )
    return pd.concat(tables, ignore_index=True)


@np.errstate(all="ignore")
def autocorrelation(model: Model, lags: int = 20, level: float = 0.95) -> pd.DataFrame:
    """By lag: the Pearson residuals' `correlation`, and the band from `low` to `high` that independence allows."""
    series = inputs_of(model).series if model.converged else np.empty((1, 0))
    count = series.shape[1]
    steps = np.arange(1, min(lags, count // 3) + 1)
    series = series - series.sum(axis=1, keepdims=True) / count
    products = np.array([np.vdot(series[:, step:], series[:, :-step]) for step in steps])
    half = np.full(len(steps), special.ndtri((1 + level) / 2) / np.sqrt(count))
    return pd.DataFrame(
        {"correlation": products / np.sum(series**2), "low": -half, "high": half}, pd.Index(steps, name="lag")
    )


@np.errstate(all="ignore")
def group_residuals(model: Model, column: str, level: float = 0.95) -> pd.DataFrame:
    """By level of any column, lowest first: the mean residual in standard deviations, with its interval.

    The `estimate`, `conf_low` and `conf_high` suppose independent rows, under which most intervals would cover zero.
    """
    groups = as_factor(Evaluator(model.table).column(column))
    if not model.converged or not (inputs := inputs_of(model)).n:
        return pd.DataFrame(columns=["estimate", "conf_low", "conf_high"], dtype=float)
    codes, residuals = groups.codes[model.used][inputs.rows] + 1, inputs.winsorised_residuals[0]
    sizes, totals = (
        np.bincount(codes, each, len(groups.levels) + 1)[1:] for each in (inputs.repeats, inputs.repeats * residuals)
    )
    means, half = totals / sizes / residuals.std(), wald_quantile(level) / np.sqrt(sizes)
    table = pd.DataFrame({"estimate": means, "conf_low": means - half, "conf_high": means + half}, list(groups.levels))
    return table[sizes > 0].sort_values("estimate")
