"""The equations of a Newton step in the columns that are in the model, factored once for as long as they hold."""

from collections.abc import Callable

import numpy as np

from glmcore.fitting.cholesky import solver_of
from glmcore.fitting.elastic_net.losses import Loss
from glmcore.fitting.elastic_net.penalties import ColumnPenalties
from glmcore.support.arrays import Floats, Integers, Mask

Solver = Callable[[Floats], Floats]
JITTER = 1e-10  # of the information. Where columns repeat others, the step is then long, and ends where one leaves.
FREE = 1e-7  # the ridge that stands in for none, against the usual one, where the equations are solved by row


class NewtonSystems:
    """One system for each weighting. The information of a long table is kept until it is said to be `stale`."""

    def __init__(self, loss: Loss, penalties: ColumnPenalties) -> None:
        self.loss, self.penalties, (count, width) = loss, penalties, penalties.lasso.shape
        self.keeps_information = width <= loss.columns.shape[1]
        self.stale, self._information = np.ones(count, dtype=bool), dict[int, Floats]()
        self._active, self._strengths = np.zeros((count, width), dtype=bool), np.zeros(count)
        self.places: list[Integers] = [np.empty(0, dtype=np.intp)] * count
        self.solvers: list[Solver] = [np.copy] * count
        self._has_ridge, self._by_row = bool(penalties.ridge.any()), dict[int, tuple[Floats, Floats]]()

    def update(self, which: Integers, coefficients: Floats, active: Mask, strength: float) -> None:
        """Make the `solvers` of these weightings fit their `active` columns, whose `places` they then hold."""
        loss, is_due = self.loss, self.stale[which]
        if self.keeps_information and is_due.any():
            is_due = is_due | (is_due.mean() > 0.3)  # the rest would soon follow, and several cost little more than one
            fresh = loss.informations(coefficients[is_due], which[is_due])
            self._information.update(zip(which[is_due].tolist(), fresh, strict=True))
        has_changed = (active != self._active[which]).any(axis=1)
        is_due |= has_changed | bool(self.penalties.blocks) | (self._has_ridge & (self._strengths[which] != strength))
        self._active[which], self._strengths[which], self.stale[which] = active, strength, False
        due = np.flatnonzero(is_due)
        etas = None if self.keeps_information or loss.is_quadratic else loss.eta(coefficients)
        for i, k in zip(due.tolist(), which[due].tolist(), strict=True):
            if has_changed[i]:
                self.places[k] = active[i].nonzero()[0]
                self._by_row.pop(k, None)
            self.solvers[k] = self._solver(k, coefficients[i], etas if etas is None else etas[i], strength)

    def _solver(self, k: int, coefficients: Floats, eta: Floats | None, strength: float) -> Solver:
        places, loss = self.places[k], self.loss
        if self._has_ridge and len(places) > 1.5 * loss.columns.shape[1] and not self.penalties.blocks:
            return self._solver_by_row(k, eta, strength)
        if self.keeps_information:
            matrix = self._information[k].take(places, 0).take(places, 1)
        else:
            matrix = loss.information(k, eta, loss.columns.take(places, 0))  # type: ignore[arg-type]
        diagonal = matrix.reshape(-1)[:: len(places) + 1]
        diagonal += JITTER * diagonal.max(initial=0)
        if self._has_ridge:
            diagonal += strength * self.penalties.ridge[k, places]
        if self.penalties.blocks:
            matrix += strength * self._block_curvature(k, coefficients)
        return solver_of(matrix)

    def _block_curvature(self, k: int, coefficients: Floats) -> Floats:
        """The second derivatives of the blocks' norms, which resist a turn and not a change of length."""
        penalties, places = self.penalties, self.places[k]
        along, norms = penalties.directions(coefficients)[places], penalties.norms(coefficients)[places]
        sizes = np.divide(penalties.lasso[k, places], norms, out=np.zeros(len(places)), where=norms > 0)
        is_shared = penalties.block_of[places] == penalties.block_of[places, None]
        return (np.eye(len(places)) - np.outer(along, along)) * is_shared * sizes

    def _solver_by_row(self, k: int, eta: Floats | None, strength: float) -> Solver:
        """Woodbury's form, whose size is the number of rows."""
        places, loss = self.places[k], self.loss
        if k not in self._by_row:
            ridge = self.penalties.ridge[k, places]
            spreads = 1 / np.maximum(ridge, FREE * ridge.max())
            rooted = loss.columns.take(places, 0) * np.sqrt(spreads)[:, None]
            self._by_row[k] = spreads, rooted.T @ rooted
        (spreads, kernel), identity = self._by_row[k], np.eye(loss.columns.shape[1])
        weights = loss.information(k, eta, identity)  # type: ignore[arg-type]
        matrix = strength * identity + weights @ kernel

        def solver(right: Floats) -> Floats:
            first = np.zeros(len(loss.columns))
            first[places] = right * spreads
            by_row = np.linalg.solve(matrix, weights @ (first @ loss.columns))
            return (right - (loss.columns @ by_row)[places]) * spreads / strength

        return solver
