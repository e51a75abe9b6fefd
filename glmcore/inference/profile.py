"""Profile likelihood limits, found as exact roots and not interpolated on a grid."""

import numpy as np
import scipy

from glmcore.design.matrix import BLOCK
from glmcore.fitting.cholesky import inverse_root, solve
from glmcore.fitting.glm.firth import FirthPoint
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.fitting.glm.likelihood import BasePoint, Point
from glmcore.support.arrays import Floats, Mask, chunks
from glmcore.support.interruption import checkpoint
from glmcore.support.roots import increasing_root

MANY_ROWS, SAMPLE = 100_000, 25_000
MOST_EDGES = 400
MOST_STEPS = 500  # of Newton's method, for one limit
FARTHEST = 1e4  # in Wald half-widths; a profile still flat out there has no limit


class _TooManyStepsError(Exception):
    """The search for one limit has used up its steps."""


@np.errstate(all="ignore")
def profile_limits(best: BasePoint, contrasts: Floats, rises: Floats | float) -> Floats:
    """For each row of `contrasts`, its lowest and highest value at which the objective is within its rise of the best.

    A limit is infinite where the profile never rises so far, and NaN where none was found in a bounded search.
    """
    factor = best.expected_factor if best.observed_factor is None else best.observed_factor
    assert factor is not None
    signed, rise = np.concatenate([-contrasts, contrasts]), np.tile(rises * np.ones(len(contrasts)), 2)
    highest = _limits_by_series(best, factor, contrasts, rise[: len(contrasts)])
    unknown = np.flatnonzero(np.isnan(highest))
    if isinstance(best, FirthPoint):
        highest = _firth_limits(best, factor, signed, rise)
    elif len(unknown):
        highest[unknown] = _limits_together(best, factor, signed[unknown], rise[unknown])[0]
    for i in np.flatnonzero(np.isnan(highest) & (rise > 0)):
        if isinstance(best, Point) and best.likelihood.family.discrete and np.isfinite(best.likelihood.eta_range).any():
            highest[i] = _limit_with_bounded_means(best, factor, signed[i], rise[i])
        if np.isnan(highest[i]):
            highest[i] = _limit_by_refitting(best, factor, signed[i], rise[i])
    return highest.reshape(2, -1) * [[-1], [1]]


def _ridge_directions(factor: Floats, contrasts: Floats) -> Floats:
    """Where the other coefficients go as each contrast rises by one standard error, were the deviance quadratic."""
    towards = solve(factor, contrasts.T).T
    return towards / np.sqrt(np.sum(towards * contrasts, axis=1, keepdims=True))


def _limits_by_series(best: BasePoint, factor: Floats, contrasts: Floats, rise: Floats) -> Floats:
    """Limits from a cubic, which is the profile where very many rows inform a contrast. A sample gives its skew.

    Other limits are left as NaN.
    """
    if isinstance(best, FirthPoint) or (height := len(best.likelihood.response.y)) < MANY_ROWS:
        return np.full(2 * len(contrasts), np.nan)
    size, ridges = max(height // 20, SAMPLE), _ridge_directions(factor, contrasts)
    sample = best.likelihood.rows(np.sort(np.random.default_rng(0).choice(height, size, replace=False)))
    centre = sample.at(best.coefficients)
    # The sample's score along each ridge, at one and two of the whole table's standard errors to either side.
    far_below, below, above, far_above = (
        np.sum((_value_and_score(centre, best.coefficients + step * ridges)[1] - centre.score) * ridges, axis=1)
        for step in (-2, -1, 1, 2)
    )
    curvature = (below - above) / 2
    cubic, quartic = -(below + above) / curvature, ((far_below - far_above) / 2 - 2 * curvature) / curvature
    steps = np.array([[-1], [1]]) * np.sqrt(rise) - cubic * rise / 6
    limits = contrasts @ best.coefficients + steps * np.sum(contrasts * ridges, axis=1)
    is_sure = (np.abs(curvature * height / size - 1) < 0.1) & (rise * (cubic**2 + np.abs(quartic)) < 5e-4)
    return np.where(is_sure, limits * [[-1], [1]], np.nan).ravel()


def _limits_together(
    best: BasePoint, factor: Floats, contrasts: Floats, rise: Floats, rounds: int = 25
) -> tuple[Floats, Floats]:
    """Find all limits at once from their Wald values, under the Hessian at the best fit, which needs no X'WX.

    Gives the limits, with NaN for one that does not settle, and the coefficients that each had reached.
    """
    ridges = _ridge_directions(factor, contrasts)
    positions = best.coefficients + np.sqrt(rise)[:, None] * ridges
    limits, active = np.full(len(contrasts), np.nan), np.arange(len(contrasts))
    for _ in range(rounds):
        deviances, scores = _value_and_score(best, positions[active])
        moves, settled, sound = _steps(factor, ridges[active], deviances - best.objective, scores, rise[active])
        positions[active[sound]] += moves[sound]
        settled &= np.sum((positions - best.coefficients) * contrasts, axis=1)[active] > 0
        limits[active[settled]] = np.sum(positions * contrasts, axis=1)[active[settled]]
        if not len(active := active[~settled & sound]):
            break
    return limits, positions


def _steps(factor: Floats, ridges: Floats, risen: Floats, scores: Floats, rise: Floats) -> tuple[Floats, Mask, Mask]:
    """Each position's Newton step towards its profile limit; whether that step is the last; and whether it is sound."""
    slopes = -np.sum(scores * ridges, axis=1)
    across = solve(factor, scores.T).T + slopes[:, None] * ridges
    gains = np.sum(scores * across, axis=1)
    # The root of the profile is nearly straight, so Newton's method works on that.
    roots = np.sqrt(risen - gains)
    along = (np.sqrt(rise) - roots) * roots / slopes
    sound = np.isfinite(along) & (slopes > 0)
    settled = sound & (np.abs(along) < 1e-3 * np.sqrt(rise)) & (gains < 1e-6 * rise)
    return across + along[:, None] * ridges, settled, sound


def _firth_limits(best: FirthPoint, factor: Floats, contrasts: Floats, rise: Floats) -> Floats:
    """Limits under Firth's penalty. It costs an X'WX at every point, so each starts from that at fixed leverages."""
    plain = best.likelihood.with_leverage_as_data(best.leverage).at(best.coefficients)
    limits = np.full(len(contrasts), np.nan)
    for i, position in enumerate(_limits_together(plain, factor, contrasts, rise, rounds=8)[1]):
        contrast, own = contrasts[i : i + 1], None
        for attempt in range(12):
            checkpoint()
            point = best.likelihood.at(position)
            if point.objective == np.inf:
                break
            # The Hessian at the best fit serves for the first step, which is often the last.
            own = factor if attempt == 0 else point.observed_factor if attempt % 3 == 1 else own
            if own is None:
                break
            risen, ridges = point.objective - best.objective, _ridge_directions(own, contrast)
            moves, settled, sound = _steps(own, ridges, risen, point.score[None], rise[i : i + 1])
            position = position + moves[0] if sound[0] else position
            if settled[0] and contrast[0] @ (position - best.coefficients) > 0:
                limits[i] = contrast[0] @ position
                break
            if attempt and not sound[0]:
                break
    return limits


def _value_and_score(best: BasePoint, positions: Floats) -> tuple[Floats, Floats]:
    likelihood = best.likelihood
    deviances, scores = np.zeros(len(positions)), np.zeros_like(positions)
    for some in chunks(len(positions), 16):
        checkpoint()
        # A quarter of a block, as the deviance needs several arrays of that size.
        for rows in chunks(len(likelihood.response.y), BLOCK // 4 // len(positions[some])):
            point = likelihood.rows(rows).at(positions[some])
            deviances[some] += point.objective
            scores[some] += point.score
    return deviances, scores


def _limit_by_refitting(best: BasePoint, factor: Floats, contrast: Floats, rise: float) -> float:
    """One limit, by refitting with the contrast held at one value after another. It is slow but reliable."""
    ridge = _ridge_directions(factor, contrast[None])[0] * np.sqrt(rise)
    centre, unit = contrast @ best.coefficients, contrast @ ridge
    inside, steps = best, 0  # the farthest fit known to lie within the limit

    def excess(distance: float) -> tuple[float, float]:
        nonlocal inside, steps
        point = inside
        # Where a mean would leave its range, approach in shorter moves and refit after each.
        for _ in range(30):
            remaining = centre + distance * unit - contrast @ point.coefficients
            move = _local_ridge(point, contrast, ridge / unit) * remaining
            shares = (0.5**k for k in range(20))
            share = next((s for s in shares if best.likelihood.at(point.coefficients + s * move).objective < np.inf), 0)
            if not share:
                break
            point = best.likelihood.at(point.coefficients + share * move)
            optimum = minimise(point, contrast[None], 1e-12, most=100)
            point, steps = optimum.point, steps + optimum.iterations
            if steps > MOST_STEPS:
                raise _TooManyStepsError
            root = np.sqrt(max(point.objective - best.objective, 1e-300) / rise)
            if root < 1:
                inside = point
            if share == 1 and point.objective <= best.objective:  # a second peak, which the limit lies beyond
                return -1, 0
            if share == 1:
                return root - 1, -(point.score @ _local_ridge(point, contrast, ridge / unit)) * unit / (root * rise)
            if root > 1:
                break
        return np.inf, np.nan

    try:
        distance = increasing_root(excess, 1, 0, FARTHEST, 1e-6, stride=1)
    except _TooManyStepsError:
        return np.nan
    return np.inf if distance > 0.999 * FARTHEST else centre + distance * unit


def _limit_with_bounded_means(best: Point, factor: Floats, contrast: Floats, rise: float) -> float:
    """One limit under a link that can reach a mean of 0 or 1, where it may hold some rows on that edge.

    That makes it a constrained problem: the highest contrast with the deviance at its cut-off and every mean valid.
    """
    likelihood, root = best.likelihood, inverse_root(factor) * np.sqrt(rise)
    low, high = likelihood.eta_range
    goal, scale = contrast @ root, np.sqrt(likelihood.matrix.squared_norms(root)) + 1e-300
    slacks = np.concatenate([best.eta - low, high - best.eta]) / np.tile(scale, 2)
    nearest = np.argsort(slacks)[:MOST_EDGES]
    nearest = nearest[np.isfinite(slacks[nearest])]
    rows, signs = nearest % len(scale), np.where(nearest < len(scale), 1, -1)
    normals = (likelihood.matrix.rows(rows).times(root.T) * signs / scale[rows]).T

    def distance(position: Floats) -> tuple[float, Floats]:
        """The root of the rise in deviance, which is nearly a cone, and its gradient."""
        point = likelihood.at(best.coefficients + root @ position)
        if (size := np.sqrt(max(point.deviance - best.deviance, 1e-20) / rise)) == np.inf:
            return 1e3 * float(np.linalg.norm(position)), 1e3 * position / np.linalg.norm(position)
        return size, -point.score @ root / (rise * size) * (point.deviance > best.deviance)

    def is_kkt(position: Floats) -> bool:
        """Whether the active constraints balance the objective's gradient (the Karush–Kuhn–Tucker conditions)."""
        size, gradient = distance(position)
        active = np.vstack([-normals[slacks[nearest] + normals @ position < 1e-3], gradient * (size > 0.999)])
        return bool(scipy.optimize.nnls(active.T, unit)[1] < 0.05)

    unit = goal / np.linalg.norm(goal)
    constraints = [
        {"type": "ineq", "fun": lambda u: 1 - distance(u)[0], "jac": lambda u: -distance(u)[1]},
        {"type": "ineq", "fun": lambda u: slacks[nearest] * (1 - 1e-8) + normals @ u, "jac": lambda u: normals},
    ]
    start = unit * min(0.5, slacks.min() / 2)
    # The search's first step is as long as its gradient. A smaller one keeps it clear of a nearby constraint.
    for aim in (unit, unit / 30, unit / 1000):
        found = scipy.optimize.minimize(
            lambda u, aim: (-aim @ u, -aim), start, (aim,), "SLSQP", True, constraints=constraints, tol=1e-11
        )
        # Status 8 is a search that stalled, which it often does at the limit, and sometimes far from it.
        reach = distance(found.x)[0]
        if reach < 1 + 1e-5 and goal @ found.x > 0 and (found.status == 0 or (found.status == 8 and is_kkt(found.x))):
            return contrast @ best.coefficients + goal @ found.x
    return np.nan


def _local_ridge(point: BasePoint, contrast: Floats, straight: Floats) -> Floats:
    """The change in the coefficients for a unit rise in the contrast, as seen from this point."""
    if point.expected_factor is None:
        return straight
    towards = solve(point.expected_factor, contrast)
    return towards / (contrast @ towards)
