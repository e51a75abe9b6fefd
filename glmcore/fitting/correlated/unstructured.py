"""A variance for each visit and a covariance for each pair, by Newton's method (Jennrich and Schluchter, 1986).

Subjects are held as full tables of visits, with zeros where they were absent. Those with one pattern of visits share a
precision matrix. In the derivatives, A is that matrix, G is A X in columns of unit covariance, and e is A times the
residuals.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from glmcore.design.series import Series
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.correlated.least_squares import CorrelationEstimate, LeastSquares, LinearSolution
from glmcore.fitting.optimise.newton import Newton, downhill_step
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property


class Visits:
    """Each row's subject and visit, and each subject's pattern of visits. Subjects stand in order of pattern."""

    def __init__(self, series: Series) -> None:
        self.times, self.visits = np.unique(series.times, return_inverse=True)
        present = np.zeros((series.codes.max() + 1, len(self.times)), dtype=bool)
        present[series.codes, self.visits] = True
        keys = present @ (1 << np.arange(len(self.times)))
        order = np.argsort(keys, kind="stable")
        _, self.starts, self.counts = np.unique(keys[order], return_index=True, return_counts=True)
        self.subjects: Integers = np.argsort(order)[series.codes]
        self.patterns = present[order[self.starts]]

    @property
    def together(self) -> Floats:
        """How many subjects have each pair of visits."""
        return (self.patterns.T * self.counts) @ self.patterns

    def tabulate(self, values: Floats) -> Floats:
        """Columns of values as subjects by visits by columns."""
        table = np.zeros((self.counts.sum(), len(self.times), len(values)))
        table[self.subjects, self.visits] = values.T
        return table

    def times_each(self, matrices: Floats, table: Floats) -> Floats:
        """Each subject's table, multiplied by the matrix of its pattern."""
        return matrices.repeat(self.counts, axis=0) @ table

    def totals(self, values: Floats) -> Floats:
        """The sum of the subjects' values for each pattern."""
        return np.add.reduceat(values, self.starts)


@dataclass(frozen=True, eq=False)
class Unstructured:
    visits: Visits
    covariance: Floats

    @property
    def parameter_count(self) -> int:
        return len(self.covariance) * (len(self.covariance) + 1) // 2 - 1  # σ is counted with the model

    @cached_property
    def factors(self) -> Floats:
        """The Cholesky factor for each pattern, which is the identity at the visits that it lacks."""
        has_both = self.visits.patterns[:, None] & self.visits.patterns[..., None]
        return np.linalg.cholesky(np.where(has_both, self.covariance, np.eye(len(self.covariance))))

    @cached_property
    def inverse_factors(self) -> Floats:
        return np.linalg.inv(self.factors) * self.visits.patterns[..., None]

    @property
    def log_determinant(self) -> float:
        return 2 * float(self.visits.counts @ np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1))

    def _times(self, matrices: Floats, values: Floats) -> Floats:
        visits = self.visits
        table = visits.times_each(matrices, visits.tabulate(np.atleast_2d(values)))
        return np.ascontiguousarray(table[visits.subjects, visits.visits].T).reshape(values.shape)

    def whiten(self, values: Floats) -> Floats:
        return self._times(self.inverse_factors, values)

    def whitening(self) -> Any:
        visits, height = self.visits, len(self.visits.visits)
        row_at = visits.tabulate(np.arange(height)[None])[visits.subjects, :, 0].astype(np.intp)
        entries = self.inverse_factors.repeat(visits.counts, axis=0)[visits.subjects, visits.visits]
        rows, own = np.nonzero(entries)
        return scipy.sparse.csr_array((entries[rows, own], (rows, row_at[rows, own])), (height, height))

    def colour(self, values: Floats) -> Floats:
        return self._times(self.factors, values)


class _Point:
    """The likelihood at one covariance, with the coefficients profiled out."""

    def __init__(self, search: "_CovarianceSearch", covariance: Floats) -> None:
        self.search, self.errors, self.value = search, Unstructured(search.visits, covariance), np.inf
        if cholesky(covariance) is None:
            return
        self._whitened = search.visits.times_each(self.errors.inverse_factors, search.table)
        rows = self._whitened.reshape(-1, search.table.shape[2])
        if found := search.regression.inverse_factor(rows.T @ rows):
            self.inverse, log_determinant = found
            constant = search.regression.df * np.log(2 * np.pi)
            self.value = (self.errors.log_determinant + log_determinant + self.inverse[-1, -1] ** -2 + constant) / 2

    @cached_property
    def _solved(self) -> Floats:
        """G, with e as a last column."""
        mixing = self.inverse.copy()
        mixing[:, -1] /= mixing[-1, -1]
        mixed = (self._whitened.reshape(-1, len(mixing)) @ mixing).reshape(self._whitened.shape)
        return self.search.visits.times_each(self.errors.inverse_factors.mT, mixed)

    @cached_property
    def products(self) -> Floats:
        """For each variance or covariance, [G e]' times its derivative of the residuals' covariance times [G e]."""
        count, visits, width = self._solved.shape
        flat = self._solved.reshape(count, -1)
        by_pair = (flat.T @ flat).reshape(visits, width, visits, width).transpose(0, 2, 1, 3)
        return (self.search.basis @ by_pair.reshape(visits**2, -1)).reshape(-1, width, width)

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The gradient, the Hessian, and its expectation."""
        visits, basis, reml = self.search.visits, self.search.basis, self.search.regression.reml
        precisions = self.errors.inverse_factors.mT @ self.errors.inverse_factors
        design, residuals = self._solved[..., :-1], self._solved[..., -1:]
        of_residuals = visits.totals(residuals * residuals.mT)
        of_design = visits.totals(design @ design.mT) if reml else np.zeros(precisions.shape)
        whole = precisions * visits.counts[:, None, None]

        def traces(by_pattern: Floats) -> Floats:
            """Σ tr(A E B F) over the patterns, for each pair E and F of the covariance's derivatives."""
            size = precisions.shape[1]
            products = precisions.reshape(len(precisions), -1).T @ by_pattern.reshape(len(precisions), -1)
            return basis @ products.reshape((size,) * 4).transpose(0, 2, 1, 3).reshape(size**2, -1) @ basis.T

        gradient = basis @ (whole - of_design - of_residuals).sum(axis=0).ravel() / 2
        pulls, fixed = self.products[:, -1, :-1], self.products[:, :-1, :-1].reshape(len(basis), -1) * reml
        expected = (traces(whole - 2 * of_design) + fixed @ fixed.T) / 2
        return gradient, traces(of_residuals) - pulls @ pulls.T - expected, expected


class _CovarianceSearch(Newton[_Point]):
    most_cuts = 25

    def __init__(self, visits: Visits, regression: LeastSquares) -> None:
        self.visits, self.regression, self.table = visits, regression, visits.tabulate(regression.columns)
        residuals, size = self.table[..., -1], len(visits.times)
        self.seen = residuals.T @ residuals / visits.together
        # Each parameter is a variance or a covariance, in units of the visits' own SDs.
        sds, (rows, columns) = np.sqrt(self.seen.diagonal()), np.tril_indices(size)
        basis = np.zeros((len(rows), size, size))
        basis[np.arange(len(rows)), rows, columns] = basis[np.arange(len(rows)), columns, rows] = 1
        self.basis = (basis * np.outer(sds, sds)).reshape(len(rows), -1)

    def start(self) -> _Point:
        """The ordinary residuals' covariance, drawn towards their variances as far as it takes to be definite."""
        variances = np.diag(self.seen.diagonal())
        shrunk = (share * self.seen + (1 - share) * variances for share in (0.99, 0.9, 0.7, 0.4))
        return _Point(self, next((each for each in shrunk if cholesky(each - variances / 200) is not None), variances))

    def propose_step(self, point: _Point) -> tuple[Floats, float] | None:
        if point.value == np.inf:
            return None
        gradient, observed, expected = point.derivatives
        scoring = downhill_step(gradient, expected)  # which is the surer from far away
        return downhill_step(gradient, observed) if scoring[1] < 1 and cholesky(observed) is not None else scoring

    def has_converged(self, point: _Point, step: Floats, gain: float) -> bool:
        return gain < 1e-9

    def take_step(self, point: _Point, step: Floats, share: float) -> _Point:
        covariance = point.errors.covariance
        return _Point(self, covariance + (share * step @ self.basis).reshape(covariance.shape))

    def is_better(self, trial: _Point, point: _Point, gain: float) -> bool:
        return trial.value < point.value + (gain < 1e-5) * 1e-6


@np.errstate(all="ignore")
def estimate_unstructured(visits: Visits, regression: LeastSquares) -> CorrelationEstimate | None:
    """The best covariance, scaled to a mean variance of 1. None where the likelihood has no maximum."""
    search = _CovarianceSearch(visits, regression)
    optimum = search.run(search.start())
    if not optimum.converged or (factor := cholesky(optimum.point.derivatives[1])) is None:
        return None
    point, rows = optimum.point, len(visits.visits)
    errors = np.tensordot(inverse_root(factor), point.products, (0, 0))
    root = regression.to_model @ point.inverse[:-1, :-1]
    widened = root * np.sqrt(regression.df / (rows - root.shape[1]))  # as `gls` does under maximum likelihood
    coefficients = regression.coefficients(point.inverse)
    solution = LinearSolution(point.value, coefficients, widened, regression.estimated, errors[:, :-1, :-1])
    covariance = point.errors.covariance
    relative = Unstructured(visits, covariance / covariance.diagonal()[visits.visits].mean())
    return CorrelationEstimate(relative, solution, root @ errors[:, -1, :-1].T, True, optimum.iterations)
