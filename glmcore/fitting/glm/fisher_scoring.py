"""Minimise a deviance, by Fisher's scoring and Newton's method."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from glmcore.families import BaseFamily, Response
from glmcore.fitting.cholesky import cholesky, solve
from glmcore.fitting.glm.likelihood import BasePoint, Point
from glmcore.fitting.optimise.newton import Newton, Optimum
from glmcore.support.arrays import CHUNK, Floats

R_ITERATIONS, R_TOLERANCE = 25, 1e-8
TOLERANCE = 1e-14
ROWS_WORTH_A_LEAP, LEAP = 30_000, 4

P = TypeVar("P", bound=BasePoint)


def newton_step(point: BasePoint, factor: Floats, held: Floats | None) -> Floats:
    """The step to the quadratic's minimum that leaves `held @ coefficients` as it is."""
    step = solve(factor, point.score)
    if held is not None:
        towards = solve(factor, held.T)
        step = step - towards @ np.linalg.lstsq(held @ towards, held @ step)[0]
    return step


def minimise(
    point: P, held: Floats | None = None, tolerance: float = TOLERANCE, like_r: bool = False, most: int = 200
) -> Optimum[P]:
    """Minimise the objective, keeping `held @ coefficients` fixed. `like_r` follows R's steps, to match its count."""
    found = (search := _DevianceSearch(point, held, tolerance, like_r, most)).run(point)
    return replace(found, iterations=found.converged * search.r_iterations or found.iterations + 1)


class _DevianceSearch(Newton[P]):
    most_cuts = 40

    def __init__(self, start: P, held: Floats | None, tolerance: float, like_r: bool, most: int) -> None:
        self.held, self.tolerance, self.like_r, self.most_iterations = held, tolerance, like_r, most - 1
        self.floor, self.ceiling = _objective_floor_and_ceiling(start.likelihood.family, start.likelihood.response)
        self.rows, self.last_step = len(start.likelihood.response.y), np.zeros_like(start.coefficients)
        self.iteration, self.r_iterations = 1, 0  # as R's `glm` counts them, and where it would have stopped
        self.uses_hessian, self.reuses_factor = not like_r, False
        self.factor: Floats | None = None

    def propose_step(self, point: P) -> tuple[Floats, float] | None:
        if not self.reuses_factor:
            self.factor = point.observed_factor if self.uses_hessian else None
            if self.factor is None and self.uses_hessian and self.held is not None:
                self.factor = _augmented_factor(point, self.held)
            if self.factor is None:
                self.factor = point.expected_factor
        if self.factor is None:
            return None
        self.iteration, self.scale = self.iteration + 1, min(abs(point.objective), self.ceiling) + self.floor
        return (step := newton_step(point, self.factor, self.held)), float(step @ point.score)

    def has_converged(self, point: P, step: Floats, gain: float) -> bool:
        assert self.factor is not None
        rounding = 1e-28 * np.sum((point.coefficients @ self.factor) ** 2)
        return bool(gain <= self.tolerance * self.scale + rounding or self.last_gain <= gain <= 1e-10 * self.scale)

    def take_step(self, point: P, step: Floats, share: float) -> P:
        return point.likelihood.at(point.coefficients + share * step)

    def is_better(self, trial: P, point: P, gain: float) -> bool:
        return bool(trial.objective < (np.inf if gain < 1e-6 * self.scale else point.objective))

    def line_search(self, point: P, step: Floats, gain: float) -> P | None:
        """Backtrack as usual. Towards an infinite estimate every step is alike, so several are first tried at once."""
        if self.rows > CHUNK:
            point.forget_rows()
        may_leap = self.rows >= ROWS_WORTH_A_LEAP and not self.like_r and gain < 1e-4 * self.scale
        if may_leap and np.linalg.norm(step - self.last_step) <= 0.2 * np.linalg.norm(step):
            trial = self.take_step(point, point.shortened(step), LEAP)
            if trial.objective < point.objective and step @ trial.score > 0:
                return trial
        return super().line_search(point, point.shortened(step), gain)

    def stops_early(self, point: P, following: P | None, step: Floats, gain: float) -> bool | None:
        if following is None:
            return False
        if abs(following.objective - point.objective) < R_TOLERANCE * (abs(following.objective) + 0.1):
            self.r_iterations = self.r_iterations or self.iteration
        if self.r_iterations or self.iteration >= R_ITERATIONS:
            self.uses_hessian = self.uses_hessian or gain > 1e-3 * self.last_gain
        # This near the end, the old factor finishes the job, and only the last point needs its own.
        is_near = 3e-8 * self.scale < gain < min(1e-5 * self.scale, 1e-2 * self.last_gain) and self.last_gain < np.inf
        self.reuses_factor, self.last_step = is_near and not self.reuses_factor, step
        return None


def _augmented_factor(point: BasePoint, held: Floats) -> Floats | None:
    """The Hessian's Cholesky factor, with curvature added in the held directions, which need not be convex."""
    hessian = point.observed_information
    units = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
    constraints = held / np.linalg.norm(held / units, axis=1, keepdims=True)
    return cholesky(hessian + 1e3 * constraints.T @ constraints)


def _objective_floor_and_ceiling(family: BaseFamily, response: Response) -> tuple[float, float]:
    """What to add to the objective's size, and the most that it counts for, when judging a gain."""
    if family.discrete:
        # A separated fit's deviance goes to zero, and then needs a scale of its own.
        floor = 0.1 * min(1.0, float(response.weights @ response.y) / len(response.y) + 1e-9)
        return floor, response.weights.sum() if family.fixed_dispersion else np.inf
    # A density's log is of any size or sign, according to the response's units.
    return (family.copies(response).sum(), 0) if family.fixed_dispersion else (0, np.inf)


def minimise_within_bounds(point: Point, like_r: bool = False) -> tuple[Optimum, bool]:
    """Minimise, and say whether the minimum has a mean on the edge of its range.

    Steps can jam against an edge that the link reaches, as a probability does at 1 under the log link. Moving the
    responses that lie on that edge slightly inwards makes the deviance its own barrier, which is then let down.
    """
    likelihood = point.likelihood
    optimum = minimise(point, like_r=like_r)
    y = likelihood.response.y
    if not np.isfinite(likelihood.eta_range).any() or not likelihood.family.discrete:
        return optimum, False
    on_edge = np.isfinite(likelihood.link.to_eta(y)) & np.isin(y, likelihood.family.mean_range)

    def touches_edge(reached: Optimum) -> bool:
        return bool(np.any(np.abs(reached.point.mu - y)[on_edge] < 1e-7 * (y.mean() or 1)))

    if not on_edge.any() or (optimum.converged and not touches_edge(optimum)):
        return optimum, False
    for margin in 10.0 ** np.arange(-1, -11, -1.5):
        weights = likelihood.response.weights
        softened = Response(np.where(on_edge, y + margin * (y.mean() - y), y), weights, trials=weights)
        barrier = minimise(replace(likelihood, response=softened).at(point.coefficients), tolerance=1e-11)
        point = barrier.point
    point = likelihood.at(point.coefficients)
    if touches_edge(barrier):
        return replace(barrier, point=point, iterations=optimum.iterations), True
    return minimise(point), False
