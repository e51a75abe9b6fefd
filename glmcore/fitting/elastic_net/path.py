"""The estimates at one strength after another, by Newton's method on the columns that are in the model.

Each strength starts from the line through the last two, so one step is mostly enough. A step keeps every
coefficient's sign, and a coefficient that would change it leaves (Osborne, Presnell and Turlach, 2000).
"""

import numpy as np

from glmcore.fitting.elastic_net.losses import Loss
from glmcore.fitting.elastic_net.penalties import ColumnPenalties
from glmcore.fitting.elastic_net.systems import NewtonSystems
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.interruption import checkpoint

MOST_STEPS, FEWEST_ENTERING = 100, 8
# The last step's length, in the root of the deviance, against the null model's and against the strength.
LOOSE, LOOSE_BY_STRENGTH, TIGHT = 5e-3, 0.5, 1e-10
STALE, OVERSHOT = 0.15, 1.6  # the curvature that a step met, over what it allowed for: off 1 by this, or above that


class PathSolver:
    """`start` has the null model's coefficients, where a step of length `unit` would change the fit wholly."""

    def __init__(self, loss: Loss, penalties: ColumnPenalties, start: Floats, unit: float, curvature: float) -> None:
        self.loss, self.penalties, self.systems = loss, penalties, NewtonSystems(loss, penalties)
        self.unit, self.curvature = unit, curvature
        self.coefficients = np.tile(start, (len(penalties.lasso), 1))
        self._is_free, self._has_ridge = penalties.lasso == 0, bool(penalties.ridge.any())

    @np.errstate(all="ignore")
    def along(self, strengths: Floats, is_last_exact: bool = False) -> Floats:
        """Strengths by weightings by coefficients. A weighting has NaN from where it has no valid fit."""
        found, alive = np.full((len(strengths), *self.coefficients.shape), np.nan), np.arange(len(self.coefficients))
        for i, strength in enumerate(strengths.tolist()):
            checkpoint()
            last = guess = self.coefficients
            if i > 1:
                reach = (strength - strengths[i - 1]) / (strengths[i - 1] - strengths[i - 2])
                guess = last + (last - found[i - 2]) * reach
                guess *= (self.penalties.block_totals(guess * last) > 0) | self._is_free
            tolerance = min(LOOSE * self.unit, LOOSE_BY_STRENGTH * strength / np.sqrt(self.curvature))
            is_exact = is_last_exact and i == len(strengths) - 1
            tolerance = TIGHT * self.unit if is_exact else max(tolerance, TIGHT * self.unit)
            if not len(alive := self._solve(alive, guess, strength, tolerance)):
                break
            found[i, alive] = self.coefficients[alive]
        return found

    def _solve(self, which: Integers, guess: Floats, strength: float, tolerance: float) -> Integers:
        """Move these weightings' coefficients from the guess to the optimum, and return those that got there."""
        every, origins, points = which, self.coefficients[which], guess[which]
        self.coefficients, before = self.coefficients.copy(), None
        self.systems.stale[which] |= not (self.loss.is_quadratic or self.systems.keeps_information)
        for _ in range(MOST_STEPS):
            pulls = self.loss.scores(points, which)
            if self._has_ridge:
                pulls -= strength * self.penalties.ridge[which] * points
            if (
                not self.loss.is_quadratic
                and (shares := self._safe_shares(which, points - origins, pulls, before)).min() < 1
            ):
                points = origins + (points - origins) * shares[:, None]
                before = None if before is None else (before[0], before[1] * shares)
                continue
            origins = points
            points, gains, steepest = self._step(which, origins.copy(), pulls, strength)
            self.coefficients[which] = points
            if not (is_open := ~(np.maximum(gains, steepest**2 / self.curvature) <= tolerance**2)).any():
                return every
            which, origins, points = which[is_open], origins[is_open], points[is_open]
            before = pulls[is_open], gains[is_open]
        return np.setdiff1d(every, which)

    def _safe_shares(
        self, which: Integers, moves: Floats, pulls: Floats, before: tuple[Floats, Floats] | None
    ) -> Floats:
        """How much of each last move to keep: all, unless it met far more curvature than was allowed for."""
        if before is None:
            return np.where(np.isfinite(pulls.sum(axis=1)), 1, 0.25)
        ratios = np.einsum("kj,kj->k", before[0] - pulls, moves) / before[1]
        self.systems.stale[which] |= ~(np.abs(ratios - 1) < STALE)
        return np.where(ratios < OVERSHOT, 1, np.fmax(1 / ratios, 0.1))

    def _step(self, which: Integers, points: Floats, pulls: Floats, strength: float) -> tuple[Floats, Floats, Floats]:
        """Where one Newton step leads, its squared length, and the steepest slope of the objective before it."""
        penalties, is_free, systems = self.penalties, self._is_free[which], self.systems
        bounds, is_in = strength * penalties.lasso[which], penalties.norms(points) > 0
        excess = penalties.norms(pulls) - bounds
        active = is_in | is_free
        active |= _entering(np.where(active, 0, excess), is_in)
        signs = penalties.directions(np.where(is_in, points, pulls)) * (active & ~is_free)
        residuals = (pulls - bounds * signs) * active
        # A block has no direction at zero, so its curvature is taken a short way along its pull.
        nearby = points
        if penalties.blocks:
            nearby = np.where(is_in | is_free, points, 1e-2 * (signs * excess / self.curvature))
        systems.update(which, nearby, active, strength)
        steps = np.zeros(points.shape)
        for k, step, residual in zip(which.tolist(), steps, residuals, strict=True):
            places = systems.places[k]
            step[places] = systems.solvers[k](residual[places])
        moved = points + steps
        for i in np.flatnonzero((penalties.block_totals(moved * signs) < 0).any(axis=1)):
            places = systems.places[which[i]]
            moved[i, places] = self._stop_at_zero(which[i], points[i, places], moved[i, places], signs[i, places])
        return moved, np.abs(np.einsum("kj,kj->k", moved - points, residuals)), np.abs(residuals).max(axis=1)

    def _stop_at_zero(self, k: int, point: Floats, target: Floats, signs: Floats) -> Floats:
        """Go towards the target. Whenever a coefficient reaches zero, hold it there, and aim the others anew."""
        solver, held = (
            self.systems.solvers[k],
            np.empty((0, len(point))),
        )  # a root of what holding takes from the inverse
        blocks = self.penalties.block_of[self.systems.places[k]] if self.penalties.blocks else np.arange(len(point))
        is_held: Mask = np.zeros(len(point), dtype=bool)

        def lengths(values: Floats) -> Floats:
            return np.bincount(blocks, values * signs)[blocks] if self.penalties.blocks else values * signs

        while len(crossing := ((ends := lengths(target)) < 0).nonzero()[0]):
            starts = np.maximum(lengths(point)[crossing], 0)
            shares = starts / (starts - ends[crossing])
            first = shares.argmin()
            point = point + shares[first] * (target - point)
            for j in (blocks == blocks[crossing[first]]).nonzero()[0].tolist():
                unit = np.zeros(len(point))
                unit[j] = 1
                response = solver(unit) - held[:, j] @ held  # of every coefficient, to a push on this one
                held = np.vstack([held, response / np.sqrt(response[j])])
                target, is_held[j] = target - response * (target[j] / response[j]), True
            target[is_held] = 0
        return target


def _entering(excess: Floats, is_in: Mask) -> Mask:
    """The columns whose pull most exceeds their penalty. Of many that are alike, nearly all would leave at once."""
    entering, most = excess > 0, FEWEST_ENTERING + int(is_in.sum() // (2 * len(is_in)))
    for i in np.flatnonzero(entering.sum(axis=1) > most):
        entering[i] = excess[i] >= np.partition(excess[i], -most)[-most]
    return entering
