"""The fit of a penalised GLM or Cox model. Its leverages and degrees of freedom take the terms kept as given."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients
from glmcore.fitting.cholesky import semidefinite_root
from glmcore.fitting.glm.estimation import Estimate
from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit, linear_gradients
from glmcore.models.stratified import StratifiedFit
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property

SUPPORTED = features.BASIC | features.PENALTY | {"cluster", "weighting=sampling"}
NO_RIDGE = 1e-9  # against the information, to stand in for none


class PenalisedEstimate(Estimate):
    """An estimate whose point is on the design's own columns."""

    @cached_property
    def coefficients(self) -> Floats:
        return self.point.coefficients


class PenalisedFit(Fit):
    @property
    def estimates(self) -> Floats:
        return np.where(self.aliased, np.nan, self.penalty.problem.original(self.penalty.working))

    @property
    def aliased(self) -> Mask:
        return self.penalty.problem.aliased

    @property
    def infinite(self) -> Mask:
        return np.zeros(len(self.aliased), dtype=bool)

    @property
    def has_likelihood(self) -> bool:
        """The estimates do not maximise it, so it gives no test and no AIC."""
        return False

    @cached_property
    def _root_and_df(self) -> tuple[Floats, float]:
        """On the working columns, a root of the inverse of the penalised information; and the hat matrix's trace."""
        penalty, problem = self.penalty, self.penalty.problem
        loss, kept = problem.whole, ~(penalty.is_dropped | self.aliased)
        eta, columns = loss.eta(penalty.working), problem.columns[kept]
        ridge = penalty.strength * problem.penalties(loss, penalty.mixing).ridge[0, kept] + NO_RIDGE * problem.curvature
        if len(columns) <= self.n:
            sizes, axes = np.linalg.eigh(loss.information(0, eta, columns) / np.sqrt(np.outer(ridge, ridge)))
        else:  # only the directions that the rows reach
            by_row = semidefinite_root(loss.information(0, eta, np.eye(self.n)))
            axes, lengths, _ = np.linalg.svd(columns / np.sqrt(ridge)[:, None] @ by_row, full_matrices=False)
            sizes = lengths**2
        root, sizes = np.zeros((len(kept), len(sizes))), np.maximum(sizes, 0)
        root[kept] = axes / np.sqrt(np.outer(ridge, 1 + sizes) * loss.totals[0])
        return root[:, sizes > 1e-3], round(float(np.sum(sizes / (1 + sizes))), 4)

    @cached_property
    def information_root(self) -> Floats:
        return self.penalty.problem.original(self._root_and_df[0].T).T

    @property
    def coefficient_root(self) -> Floats:
        return self.information_root

    @property
    def df_model(self) -> float:
        return self._root_and_df[1]

    @property
    def rank(self) -> int:
        return int(np.sum(~(self.penalty.is_dropped | self.aliased)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PenalisedGlmFit(PenalisedFit, GlmFit):
    supports: ClassVar[frozenset[str]] = SUPPORTED | features.POWER

    @cached_property
    def information_shares(self) -> Floats:
        matrix, weights = self.weighted_design(0)
        shares = matrix.squared_norms(self.information_root) * weights / self.cases_per_row
        return np.where(shares > 1 - 1e-6, 1.0, shares)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PenalisedCoxFit(PenalisedFit, StratifiedFit):
    supports: ClassVar[frozenset[str]] = SUPPORTED | features.CENSORING | features.STRATA_TERMS

    @cached_property
    def scores(self) -> Gradients:
        residuals = self.coupling.score_residuals(self.working_columns)
        return linear_gradients(Matrix.of(residuals), self.likelihood.copies)

    @cached_property
    def information_shares(self) -> Floats:
        return self.leverage_along(self.information_root)
