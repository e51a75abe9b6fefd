"""Fisher scoring and Newton's method, with step halving."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from glmcore.families import BaseFamily, Response
from glmcore.fitting.cholesky import cholesky, solve
from glmcore.fitting.likelihood import BasePoint, Point
from glmcore.support.arrays import CHUNK, Floats
from glmcore.support.interruption import checkpoint

MOST_ITERATIONS = 200
R_ITERATIONS, R_TOLERANCE = 25, 1e-8
TOLERANCE = 1e-14
ROWS_WORTH_A_LEAP, LEAP = 30_000, 4

P = TypeVar("P", bound=BasePoint)


@dataclass(frozen=True)
class Optimum(Generic[P]):
    point: P
    step: Floats  # the next step, too small to be worth evaluating if the fit converged
    iterations: int  # until R's `glm` would have stopped; the fit goes on to full precision
    converged: bool
    steps: int = 0  # that were really taken


def newton_step(point: BasePoint, factor: Floats, held: Floats | None) -> Floats:
    """The step to the quadratic's minimum that leaves `held @ coefficients` as it is."""
    step = solve(factor, point.score)
    if held is not None:
        towards = solve(factor, held.T)
        step = step - towards @ np.linalg.lstsq(held @ towards, held @ step)[0]
    return step


def minimise(
    point: P,
    held: Floats | None = None,
    tolerance: float = TOLERANCE,
    like_r: bool = False,
    most: int = MOST_ITERATIONS,
) -> Optimum[P]:
    """With `like_r`, take R's own scoring steps for as long as R would, so that the iteration count is R's."""
    response = point.likelihood.response
    floor, ceiling = _objective_sizes(point.likelihood.family, response)
    counted, last_gain, use_hessian = 0, np.inf, not like_r
    step, reuse = np.zeros_like(point.coefficients), False
    factor: Floats | None = None
    for iteration in range(2, most):
        checkpoint()
        if not reuse:
            factor = point.observed_factor if use_hessian else None
            if factor is None and use_hessian and held is not None:
                factor = _stiffened(point, held)
        if factor is None and (factor := point.expected_factor) is None:
            break
        last_step, step = step, newton_step(point, factor, held)
        gain, scale = float(step @ point.score), min(abs(point.objective), ceiling) + floor
        rounding = 1e-28 * np.sum((point.coefficients @ factor) ** 2)
        if gain <= tolerance * scale + rounding or last_gain <= gain <= 1e-10 * scale:
            return Optimum(point, step, counted or iteration, True, iteration - 1)
        if len(response.y) > CHUNK:
            point.forget_rows()
        may_leap = len(response.y) >= ROWS_WORTH_A_LEAP and not like_r and gain < 1e-4 * scale
        following = _leap(point, step, last_step) if may_leap else None
        if following is None:
            following = _descend(point, point.shortened(step), trusted=gain < 1e-6 * scale)
        if following is None:
            break
        if not counted and abs(following.objective - point.objective) < R_TOLERANCE * (abs(following.objective) + 0.1):
            counted = iteration
        if counted or iteration >= R_ITERATIONS:
            use_hessian = use_hessian or gain > 1e-3 * last_gain
        # This near the end, the old factor finishes the job, and only the last point needs its own.
        reuse = not reuse and 3e-8 * scale < gain < min(1e-5 * scale, 1e-2 * last_gain) and last_gain < np.inf
        point, last_gain = following, gain
    return Optimum(point, step, iteration, False, iteration - 1)


def _stiffened(point: BasePoint, held: Floats) -> Floats | None:
    """The objective need not be convex in the directions that are held, so any curvature will do there."""
    if (hessian := point.observed_information) is None:
        return None
    units = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
    springs = held / np.linalg.norm(held / units, axis=1, keepdims=True)
    return cholesky(hessian + 1e3 * springs.T @ springs)


def _objective_sizes(family: BaseFamily, response: Response) -> tuple[float, float]:
    """What to add to the objective's size, and the most that it counts for, when judging a gain."""
    if family.discrete:
        # A separated fit's deviance goes to zero, and then needs a scale of its own.
        floor = 0.1 * min(1.0, float(response.weights @ response.y) / len(response.y) + 1e-9)
        return floor, response.weights.sum() if family.fixed_dispersion else np.inf
    # A density's log is of any size or sign, according to the response's units.
    return (family.copies(response).sum(), 0) if family.fixed_dispersion else (0, np.inf)


def _leap(point: P, step: Floats, last_step: Floats) -> P | None:
    """Towards an infinite estimate every step is alike. Several are taken at once, if the way still leads down."""
    if np.linalg.norm(step - last_step) > 0.2 * np.linalg.norm(step):
        return None
    trial = point.likelihood.at(point.coefficients + LEAP * point.shortened(step))
    return trial if trial.objective < point.objective and step @ trial.score > 0 else None


def _descend(point: P, step: Floats, trusted: bool) -> P | None:
    """A `trusted` step is so small that the objective's change may be lost in rounding."""
    for _ in range(40):
        trial = point.likelihood.at(point.coefficients + step)
        if trial.objective < (np.inf if trusted else point.objective):
            return trial
        step = step / 2
    return None


def minimise_within_bounds(point: Point, held: Floats | None = None, like_r: bool = False) -> tuple[Optimum, bool]:
    """Minimise, and say whether the minimum has a mean on the edge of its range.

    Steps can jam against an edge that the link reaches, as a probability does at 1 under the log link. Moving the
    responses that lie on that edge slightly inwards makes the deviance its own barrier, which is then let down.
    """
    likelihood = point.likelihood
    optimum = minimise(point, held, like_r=like_r)
    y = likelihood.response.y
    if not np.isfinite(likelihood.eta_range).any() or not likelihood.family.discrete:
        return optimum, False
    on_edge = np.isfinite(likelihood.link.of_mean(y)) & np.isin(y, likelihood.family.mean_range)

    def touches(reached: Optimum) -> bool:
        return bool(np.any(np.abs(reached.point.mu - y)[on_edge] < 1e-7 * (y.mean() or 1)))

    if not on_edge.any() or (optimum.converged and not touches(optimum)):
        return optimum, False
    for margin in 10.0 ** np.arange(-1, -11, -1.5):
        weights = likelihood.response.weights
        softened = Response(np.where(on_edge, y + margin * (y.mean() - y), y), weights, trials=weights)
        barrier = minimise(replace(likelihood, response=softened).at(point.coefficients), held, tolerance=1e-11)
        point = barrier.point
    point = likelihood.at(point.coefficients)
    if touches(barrier):
        return replace(barrier, point=point, iterations=optimum.iterations), True
    return minimise(point, held), False
