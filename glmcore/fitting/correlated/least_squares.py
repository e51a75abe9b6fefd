"""Generalised least squares at one correlation, and what every search over correlations gives back."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.errors import InputError
from glmcore.fitting.basis import find_basis
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.support.arrays import Floats, Mask


class Correlation(Protocol):
    """The residuals' covariance over σ², as L L'. Methods take a stack of columns too."""

    @property
    def log_determinant(self) -> float: ...

    @property
    def parameter_count(self) -> int: ...

    def whiten(self, values: Floats) -> Floats:
        """L⁻¹ times the values: each row less what the earlier ones of its series predict, and standardised."""

    def whitening(self) -> Any:
        """L⁻¹ as a sparse matrix."""

    def colour(self, values: Floats) -> Floats:
        """L times one column of values."""


@dataclass(frozen=True)
class LinearSolution:
    """A linear model's estimates at one correlation, with σ and any group variances profiled out."""

    value: float  # minus the log-likelihood. A solver leaves out the correlation's determinant, and the search adds it.
    parameters: Floats
    root: Floats  # of their covariance
    estimated: Mask  # the parameters that have a row of `root` to themselves
    covariance_errors: Floats  # independent errors in that covariance, in the columns of `root`


@dataclass(frozen=True)
class CorrelationEstimate:
    correlation: Correlation
    solution: LinearSolution  # whose errors include those that come of estimating the correlation
    parameter_errors: Floats  # a column for each independent error in the correlation: how it moves the parameters
    converged: bool
    iterations: int


class LeastSquares:
    """A regression on well-conditioned columns, with its ordinary residuals in place of y so as to lose few digits."""

    def __init__(self, matrix: Matrix, y: Floats, reml: bool) -> None:
        basis = find_basis(matrix, np.ones(len(y)))
        factor = np.linalg.cholesky(basis.gram)
        whitening, self.estimated, self.reml = inverse_root(factor), ~basis.aliased, reml
        columns = basis.matrix.times(whitening.T)
        self.to_model, self.ordinary = basis.to_model @ whitening, columns @ y
        residuals = y - self.ordinary @ columns
        if len(y) <= len(columns) + 1 or np.linalg.norm(residuals) <= 1e-12 * np.linalg.norm(y):
            raise InputError("The predictors fit the response exactly, so nothing is left to be correlated.")
        self.columns, self.df = np.vstack([columns, residuals]), len(y) - reml * len(columns)
        self._log_gram = 2 * float(np.log(factor.diagonal()).sum())

    def inverse_factor(self, gram: Floats) -> tuple[Floats, float] | None:
        """From the whitened columns' cross-products: their inverse root, and the log determinant that REML counts."""
        if (factor := cholesky(gram)) is None:
            return None
        return inverse_root(factor), self.reml * (2 * float(np.log(factor.diagonal()[:-1]).sum()) + self._log_gram)

    def coefficients(self, inverse: Floats) -> Floats:
        return self.to_model @ (self.ordinary - inverse[:-1, -1] / inverse[-1, -1])

    def solve(self, correlation: Correlation) -> LinearSolution | None:
        whitened = correlation.whiten(self.columns)
        if (found := self.inverse_factor(whitened @ whitened.T)) is None:
            return None
        (inverse, log_determinant), width = found, len(whitened) - 1
        squares, df = inverse[-1, -1] ** -2, whitened.shape[1] - width
        value = (log_determinant + self.df * (np.log(2 * np.pi * squares / self.df) + 1)) / 2
        # As in `gls`, the covariance is at the unbiased σ² even under maximum likelihood.
        root, of_sigma = self.to_model @ inverse[:-1, :-1] * np.sqrt(squares / df), np.sqrt(2 / df) * np.eye(width)
        return LinearSolution(float(value), self.coefficients(inverse), root, self.estimated, of_sigma[None])
