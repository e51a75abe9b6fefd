"""One GLM under many sets of row weights at once, by Fisher scoring from the fit to all its rows."""

from dataclasses import dataclass

import numpy as np

from glmcore.fitting.likelihood import Point
from glmcore.support.arrays import Floats, Mask
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

MOST_ITERATIONS = 30
MOST_PRODUCTS = 2_000_000
# In units of chi-squared. The step that gains this little is still taken, which squares the error.
SETTLED, EXHAUSTED = 0.1, 1e-4
RIDGE = 1e-11


@dataclass(frozen=True)
class StackedFits:
    means: Floats  # a row for each set of weights
    fitted: Mask  # false where a fit needs the full solver: a column is aliased, or the steps go astray
    separated: Mask  # its means are then where the likelihood stopped rising, as in R


@dataclass(frozen=True)
class Stack:
    start: Point
    dispersion: float

    @np.errstate(all="ignore")
    def fit(self, times: Floats) -> StackedFits:
        """Each row of `times` multiplies the prior weights."""
        likelihood, count = self.start.likelihood, len(times)
        (low, high), response = likelihood.eta_range, likelihood.response
        fits = StackedFits(np.empty(times.shape), np.zeros(count, dtype=bool), np.zeros(count, dtype=bool))
        places: Floats = np.arange(count)
        step: Floats = np.zeros((count, len(self._factor)))
        eta, mu, rise = self.start.eta, self.start.mu, step[:, 0]
        for iteration in range(MOST_ITERATIONS):
            checkpoint()
            score = likelihood.matrix.cross(times * likelihood.row_scores(eta, mu, response.y, response.weights))
            information = self._grams(times * likelihood.working_weights(eta, mu))
            information += self._ridge
            newton = np.linalg.solve(information, score[..., None])[..., 0]
            # A step that went far past the top is halved. The slope shows that, and spares working out the deviance.
            overshot = -np.einsum("ij,ij->i", step, score) > rise / 2
            step = np.where(overshot[:, None], step / 2, newton)
            rise = np.where(overshot, rise / 2, np.einsum("ij,ij->i", step, score))
            move = likelihood.matrix.times(np.where(overshot[:, None], -step, step))
            mu, gain = likelihood.link.mean(eta := eta + move), np.where(overshot, np.inf, rise / self.dispersion)
            sound = np.isfinite(rise) & (iteration > 0 or self._is_determined(information))
            if np.isfinite([low, high]).any():
                sound &= (eta.min(axis=1) > low) & (eta.max(axis=1) < high)
            done = sound & ((gain < SETTLED) | self._is_quadratic)
            if likelihood.family.has_point_mass and done.any():
                # Under separation the gain shrinks by a steady factor, while some rows move as far as ever.
                drifting = done & (np.abs(move * (times > 0)).max(axis=1) > 0.5)
                done &= ~drifting | (gain < EXHAUSTED)
                fits.separated[places] = done & drifting
            fits.means[places[done]], fits.fitted[places[done]] = mu[done], True
            if not (going := sound & ~done).all():
                places, times, eta, mu, step, rise = (each[going] for each in (places, times, eta, mu, step, rise))
            if not len(places):
                break
        return fits

    @property
    def _is_quadratic(self) -> bool:
        return self.start.likelihood.family.is_normal and self.start.likelihood.canonical

    def _grams(self, weights: Floats) -> Floats:
        if self._products is None:
            return np.array([self.start.likelihood.matrix.gram(each) for each in weights])
        products, places = self._products
        return (weights @ products.T).take(places, axis=1)

    @cached_property
    def _products(self) -> tuple[Floats, Floats] | None:
        """Of each pair of columns, so that all the Gram matrices are one product; and where each pair belongs."""
        matrix = self.start.likelihood.matrix
        left, right = np.triu_indices(matrix.width)
        if len(left) * matrix.height > MOST_PRODUCTS:
            return None
        columns, places = matrix.columns(), np.empty((matrix.width,) * 2, dtype=np.intp)
        places[left, right] = places[right, left] = np.arange(len(left))
        return columns[left] * columns[right], places

    @cached_property
    def _factor(self) -> Floats:
        assert self.start.expected_factor is not None
        return self.start.expected_factor

    @cached_property
    def _ridge(self) -> Floats:
        """Keeps one singular matrix from failing the whole stack."""
        return np.diag(RIDGE * np.sum(self._factor**2, axis=1))

    def _is_determined(self, information: Floats) -> Mask:
        pivots = np.linalg.cholesky(information).diagonal(axis1=1, axis2=2)
        return np.all(pivots > 0.03 * self._factor.diagonal(), axis=1)
