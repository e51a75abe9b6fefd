"""Functions that an exported Python script carries with it, word for word. The cross-check calls the same ones.

They use nothing of this package. A fit is its estimates, their covariance, each row's score and the log-likelihood.
"""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import interpolate, linalg, optimize, stats
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.truncated_model import TruncatedLFNegativeBinomialP, TruncatedLFPoisson
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime


def as_text(x: pd.Series) -> pd.Series:
    """Numbers as the names of levels."""
    return x.astype(object).map("{:.15g}".format, na_action="ignore").astype("string[python]")


def days(text: pd.Series, pattern: str) -> pd.Series:
    """Dates as R counts them: in days from 1970."""
    dates = pd.to_datetime(text, format=pattern, errors="coerce", utc=True)
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).astype("Float64")


def clock(seconds: pd.Series, zone: str) -> Any:
    """The calendar's fields, for seconds from 1970."""
    return pd.to_datetime(seconds.astype(float).round(), unit="s", utc=True).dt.tz_convert(zone).dt


def if_else(test: pd.Series, yes: Any, no: Any, dtype: str) -> pd.Series:
    """R's ifelse()."""
    yes, no = (pd.Series(side, test.index).astype(dtype) for side in (yes, no))
    return yes.where(test.fillna(False), no).mask(test.isna())


def rounded(x: Any, digits: int = 0) -> Any:
    """R's round(): to the nearer candidate, and to the even one in a tie."""
    below = np.floor(x * 10.0**digits)
    low, high = below / 10.0**digits, np.ceil(x * 10.0**digits) / 10.0**digits
    goes_down = (x - low < high - x) | ((x - low == high - x) & (below % 2 == 0))
    return low * goes_down + high * (1 - goes_down)


def cut(x: pd.Series, breaks: Any, include_lowest: bool = False, right: bool = True) -> pd.Series:
    """R's cut(): the number of each value's band, from 1."""
    if np.ndim(breaks) == 0:
        breaks = np.r_[-np.inf, np.linspace(x.min(), x.max(), int(breaks) + 1)[1:-1], np.inf]
    breaks = np.sort(breaks)
    bands = pd.cut(x.astype(float), breaks, right=bool(right), labels=False).astype("Float64") + 1
    end, band = (breaks[0], 1) if right else (breaks[-1], len(breaks) - 1)
    return bands.mask((x == end).fillna(False), band) if include_lowest else bands


def numbered(values: Any, x: pd.Series) -> pd.DataFrame:
    """The columns of a basis, under R's names."""
    names = [str(j + 1) for j in range(values.shape[1])] if values.shape[1] > 1 else [""]
    return pd.DataFrame(values, x.dropna().index, names).reindex(x.index)


def scale(x: pd.Series, center: Any = True, scale: Any = True) -> pd.Series:
    """R's scale()."""
    x = x - (x.mean() if center is True else center)
    return x / (np.sqrt((x**2).sum() / (x.count() - 1)) if scale is True else scale or 1)


def poly(x: pd.Series, degree: int = 1, raw: bool = False) -> pd.DataFrame:
    """R's poly(): orthonormal polynomials, or plain powers."""
    known = x.dropna().to_numpy(float)
    if raw:
        return numbered(np.vander(known, degree + 1, increasing=True)[:, 1:], x)
    q, r = np.linalg.qr(np.vander((known - known.mean()) / known.std(), degree + 1, increasing=True))
    return numbered((q * np.sign(r.diagonal()))[:, 1:], x)


def b_splines(known: Any, count: int, knots: Any, ends: Any, degree: int) -> Any:
    """All but the first. Knots that are not given stand at quantiles."""
    low, high = np.sort(known if ends is None else ends)[[0, -1]]
    if knots is None:
        knots = np.quantile(known[(known >= low) & (known <= high)], np.linspace(0, 1, count + 2)[1:-1])
    padded = np.sort(np.r_[[low, high] * (degree + 1), knots])
    basis = np.eye(len(padded) - degree - 1)[:, 1:]
    first, last = np.sum(padded == low) - degree - 1, np.sum(padded == high) - degree - 1  # knots tied with an end
    return interpolate.BSpline(padded[first : len(padded) - last], basis[first : len(basis) - last], degree)


def bs(x: pd.Series, df: int = 0, knots: Any = None, degree: int = 3, boundary_knots: Any = None) -> pd.DataFrame:
    """R's bs(): B-splines."""
    known = x.dropna().to_numpy(float)
    return numbered(b_splines(known, max(df - degree, 0), knots, boundary_knots, degree)(known), x)


def ns(x: pd.Series, df: int = 1, knots: Any = None, boundary_knots: Any = None) -> pd.DataFrame:
    """R's ns(): cubic splines that go straight beyond the boundary knots."""
    known = x.dropna().to_numpy(float)
    spline = b_splines(known, df - 1, knots, boundary_knots, 3)
    ends = spline.t[[0, -1]]
    inside = np.clip(known, *ends)
    values = spline(inside) + (known - inside)[:, None] * spline(inside, nu=1)
    return numbered(values @ np.linalg.qr(spline(ends, nu=2).T, mode="complete")[0][:, 2:], x)


def estimate_theta(y: Any, X: Any, link: Any, start: Any = None, **options: Any) -> float:
    """The negative binomial's theta, by maximum likelihood."""

    def misfit(log_theta: float) -> float:
        family = sm.families.NegativeBinomial(link, alpha=np.exp(-log_theta), check_link=False)
        return -sm.GLM(y, X, family, **options).fit(start, tol=1e-10).llf

    return np.exp(optimize.minimize_scalar(misfit, bounds=(-8, 14), options={"xatol": 1e-7}).x)


def profile_limits(fit: Any, offset: Any, level: float) -> Any:
    """Profile-likelihood intervals, as R's confint() gives: the deviance rises by a chi-squared quantile."""
    y, X, family, weights = fit.model.endog, fit.model.exog, fit.family, fit.model.var_weights
    target = fit.deviance + fit.scale * stats.chi2.ppf(level, 1)
    b, V = np.asarray(fit.params), np.asarray(fit.cov_params())

    def excess(value: float, j: int) -> float:
        held, start = offset + X[:, j] * value, np.delete(b + V[j] / V[j, j] * (value - b[j]), j)
        if X.shape[1] == 1:
            return family.deviance(y, family.fitted(held), weights) - target
        others = sm.GLM(y, np.delete(X, j, axis=1), family, offset=held, var_weights=weights)
        return others.fit(start, tol=1e-10).deviance - target

    def limit(j: int, side: int) -> float:
        error = np.sqrt(V[j, j])
        wald = b[j] + side * error * stats.norm.ppf((1 + level) / 2)
        try:
            return optimize.newton(excess, wald, args=(j,), x1=wald - side * error / 10, tol=error * 1e-6)
        except (RuntimeError, ValueError):  # the limit lies beyond the range of the link
            return np.nan

    return np.array([[limit(j, -1), limit(j, 1)] for j in range(len(b))])


def maximize(model: Any, start: Any) -> tuple:
    """A statsmodels likelihood, searched in units of its own errors. Its fit() can stop far from the peak."""
    found = np.asarray(start, dtype=float)
    for _ in range(2):
        axes = np.linalg.inv(np.linalg.qr(model.score_obs(found), mode="r"))

        def misfit(move: Any, origin: Any = found, axes: Any = axes) -> tuple:
            b = origin + axes @ move
            return np.nan_to_num(-model.loglike(b), nan=np.inf), -model.score_obs(b).sum(axis=0) @ axes

        found = found + axes @ optimize.minimize(misfit, np.zeros(len(found)), jac=True, tol=1e-5).x
    bend = np.array([misfit(move, found)[1] - misfit(-move, found)[1] for move in np.eye(len(found)) / 200]) * 100
    return found, axes @ np.linalg.inv((bend + bend.T) / 2) @ axes.T, model.score_obs(found), model.loglike(found)


def fit_hurdle(y: Any, X: Any, Z: Any, link: str, has_theta: bool, offset: Any, zero_offset: Any) -> tuple:
    """Whether a count is above zero, and how large it is if so: two separate fits."""
    above = y > 0
    zero = sm.GLM(above * 1.0, Z, sm.families.Binomial(getattr(sm.families.links, link)()), offset=zero_offset).fit(
        tol=1e-12
    )
    truncated = TruncatedLFNegativeBinomialP if has_theta else TruncatedLFPoisson
    start = sm.GLM(y[above], X[above], sm.families.Poisson(), offset=offset[above]).fit().params
    b, V, count_scores, log_likelihood = maximize(
        truncated(y[above], X[above], offset=offset[above]), np.r_[start, [0.5] * has_theta]
    )
    scores = np.zeros((len(y), len(b)))
    scores[above] = count_scores
    order = np.r_[: X.shape[1], len(b) : len(b) + Z.shape[1], X.shape[1] : len(b)]  # 1 / theta goes last
    V = linalg.block_diag(V, np.linalg.inv(-zero.model.hessian(zero.params, scale=1)))[np.ix_(order, order)]
    scores = np.c_[scores, zero.model.score_obs(zero.params, scale=1)][:, order]
    return np.r_[b, zero.params][order], V, scores, log_likelihood + zero.llf


def fit_zero_inflated(y: Any, X: Any, Z: Any, link: str, has_theta: bool, offset: Any) -> tuple:
    """A mixture of certain zeros and counts."""
    mixture = sm.ZeroInflatedNegativeBinomialP if has_theta else sm.ZeroInflatedPoisson
    counts = sm.GLM(y, X, sm.families.Poisson(), offset=offset).fit().params
    model = mixture(y, X, Z, offset=offset, inflation=link)
    # Numerical scores, in steps that suit each column's units.
    steps = np.r_[1e-5 / np.abs(np.c_[Z, X]).max(axis=0), [1e-5] * has_theta]
    model.score_obs = lambda b: approx_fprime(b, model.loglikeobs, steps, centered=True)
    b, V, scores, log_likelihood = maximize(model, np.r_[np.zeros(Z.shape[1]), counts, [0.5] * has_theta])
    both = X.shape[1] + Z.shape[1]
    order = np.r_[Z.shape[1] : both, : Z.shape[1], both : len(b)]  # counts, zeros, then 1 / theta
    return b[order], V[np.ix_(order, order)], scores[:, order], log_likelihood


def fit_multinomial(y: Any, X: Any) -> tuple:
    """Each category against the first."""
    fit = sm.MNLogit(y, np.asarray(X)).fit(maxiter=200, disp=False)
    b = fit.params.ravel("F")
    return b, fit.cov_params(), fit.model.score_obs(b), fit.llf


def fit_ordinal(y: Any, X: Any, link: str, offset: Any) -> tuple:
    """Slopes, then thresholds. statsmodels moves the logs of the thresholds' gaps, so those are turned back."""
    errors = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l, "cauchit": stats.cauchy}
    model = OrderedModel(y, X if X.shape[1] else None, offset=offset, distr=errors[link], hasconst=False)
    b, V, scores, log_likelihood = maximize(model, model.start_params)

    def reported(b: Any) -> Any:
        return np.r_[b[: X.shape[1]], model.transform_threshold_params(b)[1:-1]]

    J = approx_fprime(b, reported, centered=True).reshape(len(b), -1)
    return reported(b), J @ V @ J.T, scores @ np.linalg.inv(J), log_likelihood


def fit_mixed(y: Any, X: Any, Z: Any, groups: Any, reml: bool) -> tuple[Any, Any, Any, Any]:
    """The fit, the estimates, their covariance as lme4 has it, and the covariance of a group's effects."""
    # On orthogonal columns the search does not depend on their origins and units.
    axes, upper = np.linalg.qr(Z)
    Z, back = axes * np.sqrt(len(y)), np.linalg.inv(upper) * np.sqrt(len(y))
    fit = sm.MixedLM(y, X, groups, Z).fit(reml=reml, method="powell", ftol=1e-13, maxiter=2000)
    G, information = np.asarray(fit.cov_re), 0
    for rows in pd.Series(groups).groupby(groups).indices.values():
        spread = Z[rows] @ G @ Z[rows].T + fit.scale * np.eye(len(rows))
        information = information + X[rows].T @ np.linalg.solve(spread, X[rows])
    return fit, np.asarray(fit.fe_params), np.linalg.inv(information), back @ G @ back.T


def fit_cox(stop: Any, X: Any, strata: Any, offset: Any, ended: Any = True, start: Any = None) -> tuple[Any, Any, Any]:
    """The estimates, their covariance and the log partial likelihood, with Efron's rule for ties."""
    # Only the order of the times counts. As in R, two that differ by rounding are one, and a row is at risk only
    # after its start.
    times = np.unique(stop if start is None else np.r_[start, stop])
    times = times[np.diff(times, prepend=-np.inf) > 1.5e-8 * np.abs(times).mean()]
    entry = None if start is None else np.searchsorted(times, start, "right") + 0.5
    units, ended = X.std(axis=0), np.broadcast_to(ended, len(stop)) * 1.0
    ranks, columns = np.searchsorted(times, stop, "right"), (X - X.mean(axis=0)) / units
    model = sm.PHReg(ranks, columns, ended, entry, strata, offset, ties="efron")
    b, V = climb(model, model.hessian)
    return b / units, V / np.outer(units, units), model.loglike(b)


def fit_matched(y: Any, X: Any, strata: Any, offset: Any) -> tuple[Any, Any, Any]:
    """The estimates, their covariance and the exact conditional log-likelihood."""
    centred = X - pd.DataFrame(X).groupby(strata).transform("mean").to_numpy()
    back = np.linalg.inv(np.linalg.qr(centred, mode="r")) * np.sqrt(len(y))  # its curvature is found numerically
    model = ConditionalLogit(y, centred @ back, groups=strata, offset=offset)
    b, V = climb(model, lambda b: approx_fprime(b, model.score, 1e-5, centered=True).reshape(len(b), -1))
    return back @ b, back @ V @ back.T, model.loglike(b)


def climb(model: Any, hessian: Any) -> tuple[Any, Any]:
    """The peak of a statsmodels likelihood and its covariance. Its own Newton's method never shortens a step."""
    b = np.zeros(model.exog.shape[1])
    for _ in range(50):
        V, score, height = np.linalg.inv(-hessian(b)), model.score(b), model.loglike(b)
        if not score @ (step := V @ score) > 1e-10:
            break
        b = next((b + step / 2**k for k in range(30) if model.loglike(b + step / 2**k) >= height), b)
    return b, V
