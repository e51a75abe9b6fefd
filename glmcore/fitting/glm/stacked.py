"""One GLM under many sets of row weights at once, by Fisher scoring from the fit to all its rows."""

from dataclasses import dataclass

import numpy as np

from glmcore.fitting.glm.likelihood import Point
from glmcore.fitting.optimise.batched import maximise_each
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property

MOST_ITERATIONS = 30
MOST_PRODUCTS = 2_000_000
# In units of chi-squared. The step that gains this little is still taken, which squares the error.
LAST_GAIN, LAST_SEPARATED_GAIN = 0.1, 1e-4
RIDGE = 1e-11


@dataclass(frozen=True)
class StackedFits:
    means: Floats  # a row for each set of weights
    fitted: Mask  # false where a fit needs the full solver: a column is aliased, or the steps go astray
    separated: Mask  # its means are then where the likelihood stopped rising, as in R


@dataclass(frozen=True)
class StackedGlm:
    """Refits a GLM under many sets of row weights at once, each from the fit at `start`."""

    start: Point
    dispersion: float

    @np.errstate(all="ignore")
    def fit(self, times: Floats) -> StackedFits:
        """One fit for each row of `times`, which multiplies the prior weights."""
        likelihood = self.start.likelihood
        is_quadratic = likelihood.family.is_normal and likelihood.canonical
        response, separated = likelihood.response, np.zeros(len(times), dtype=bool)

        def newton(moves: Floats, active: Integers) -> tuple[Floats, Floats, Mask]:
            own, is_first = times[active], not moves.any()
            eta = self.start.eta if is_first else self.start.eta + likelihood.matrix.times(moves)
            mu = likelihood.link.mean(eta)
            score = likelihood.matrix.cross(own * likelihood.row_scores(eta, mu, response.y, response.weights))
            information = self._grams(own * likelihood.working_weights(eta, mu)) + self._ridge
            step = np.linalg.solve(information, score[..., None])[..., 0]
            is_sound = self._is_full_rank(information) if is_first else self._is_in_range(eta)
            gain = np.sum(step * score, axis=1) / self.dispersion
            is_last = (gain < LAST_GAIN) | is_quadratic
            if likelihood.family.has_point_mass and is_last.any():
                # Under separation the gain shrinks by a steady factor, while some rows move as far as ever.
                separated[active] = np.abs(likelihood.matrix.times(step) * (own > 0)).max(axis=1) > 0.5
                is_last &= ~separated[active] | (gain < LAST_SEPARATED_GAIN)
            return np.where(is_sound[:, None], score, np.nan), step, is_last

        moves, fitted = maximise_each(newton, np.zeros((len(times), len(self._start_factor))), MOST_ITERATIONS)
        eta = self.start.eta + likelihood.matrix.times(moves)
        fitted &= self._is_in_range(eta)
        return StackedFits(likelihood.link.mean(eta), fitted, separated & fitted)

    def _is_in_range(self, eta: Floats) -> Mask:
        low, high = self.start.likelihood.eta_range
        is_bounded = np.isfinite([low, high]).any()
        return (eta.min(axis=1) > low) & (eta.max(axis=1) < high) if is_bounded else np.ones(len(eta), dtype=bool)

    def _grams(self, weights: Floats) -> Floats:
        if self._column_products is None:
            return np.array([self.start.likelihood.matrix.gram(each) for each in weights])
        products, places = self._column_products
        return (weights @ products.T).take(places, axis=1)

    @cached_property
    def _column_products(self) -> tuple[Floats, Integers] | None:
        """Each pair of columns' product and its place, so that all Gram matrices take one multiplication."""
        matrix = self.start.likelihood.matrix
        left, right = np.triu_indices(matrix.width)
        if len(left) * matrix.height > MOST_PRODUCTS:
            return None
        columns, places = matrix.columns(), np.empty((matrix.width,) * 2, dtype=np.intp)
        places[left, right] = places[right, left] = np.arange(len(left))
        return columns[left] * columns[right], places

    @cached_property
    def _start_factor(self) -> Floats:
        assert self.start.expected_factor is not None
        return self.start.expected_factor

    @cached_property
    def _ridge(self) -> Floats:
        """A tiny diagonal for the information, so that one singular matrix does not fail the whole stack."""
        return np.diag(RIDGE * np.sum(self._start_factor**2, axis=1))

    def _is_full_rank(self, information: Floats) -> Mask:
        pivots = np.linalg.cholesky(information).diagonal(axis1=1, axis2=2)
        return np.all(pivots > 0.03 * self._start_factor.diagonal(), axis=1)
