"""A fit's residuals, leverage and influence measures, by row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(ABC):
    """A fit's residuals and influence measures. Under frequency weights, each is that of one case in the row."""

    fit: Fit
    supports: ClassVar[frozenset[str]] = features.CLASSICAL | features.CENSORING

    @property
    def expected(self) -> Floats:
        """The value to check each response against: `fitted`, unless the row pulls that far towards itself."""
        return self.fit.fitted

    @property
    def response(self) -> Floats:
        """The response residuals: observed less fitted."""
        return self.fit.response.y - self.fit.fitted

    @property
    @abstractmethod
    def pearson(self) -> Floats: ...

    @property
    @abstractmethod
    def deviance(self) -> Floats: ...

    @property
    def dispersion_ratio(self) -> float:
        """Pearson's statistic over its degrees of freedom."""
        fit, df = self.fit, self._df_residual
        return float(self.pearson**2 @ fit.response.counts / df) if df > 0 and not fit.categories else np.nan

    @property
    def _df_residual(self) -> float:
        return self.fit.df_residual

    @property
    def leverage(self) -> Floats:
        return self.fit.information_shares

    @property
    def _one_minus_leverage(self) -> Floats:
        """One less the leverage, or NaN where a row fits itself."""
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)

    @property
    @abstractmethod
    def cooks_distance(self) -> Floats: ...

    @property
    def effective_rank(self) -> float:
        """The number of parameters by which Cook's distance is divided."""
        return self.fit.rank

    @np.errstate(all="ignore")
    def coefficient_shifts(self, rows: Integers | slice) -> Floats:
        """DFBETAS, as rows by coefficients: how many large-sample errors each estimate falls without the row."""
        fit, gap = self.fit, self._one_minus_leverage[rows]
        chosen, root = fit.scores.rows(rows), fit.coefficient_root
        scale = gap if fit.frequencies is None else gap * fit.frequencies[rows]
        if not fit.family.fixed_dispersion:
            squares = self.pearson**2
            left = (squares @ fit.response.counts - squares[rows] / gap) / (fit.df_residual - 1) * (fit.dispersion > 0)
            scale = scale * np.sqrt(np.where((left > 0) & (fit.df_residual > 1), left, np.nan))
        moves = chosen.along(fit.information_root @ (root.T / np.linalg.norm(root, axis=1))) / scale
        return np.where(fit.finite, moves.T, np.nan)

    @property
    def position(self) -> tuple[str, Floats]:
        """The title and the values to plot residuals against. They never depend on a row's own response."""
        return "Fitted mean", self.fit.fitted


@dataclass(frozen=True, eq=False, repr=False)
class GlmResiduals(Residuals):
    fit: GlmFit
    supports: ClassVar[frozenset[str]] = features.CLASSICAL | features.PENALTY

    @property
    def pearson(self) -> Floats:
        return self.fit.pearson_residuals

    @cached_property
    @np.errstate(all="ignore")
    def deviance(self) -> Floats:
        point = self.fit.estimate.point
        y, weights = point.likelihood.response.y, point.likelihood.response.per_case.weights
        squares = np.maximum(self.fit.family.unit_deviance(y, point.mu) * weights, 0)
        return self.fit.to_all_rows(np.copysign(np.sqrt(squares), y - point.mu), 0)

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        weights = self.fit.response.counts if self.fit.frequencies is None else 1
        squares = (self.pearson / self._one_minus_leverage) ** 2
        return squares * weights * self.leverage / (self.fit.dispersion * self.fit.df_model)


@dataclass(frozen=True, eq=False, repr=False)
class JointResiduals(Residuals):
    fit: JointFit

    @property
    def _single_case_weights(self) -> Floats:
        return self.fit.likelihood.copies / self.fit.response.counts

    @property
    def response(self) -> Floats:
        return self.fit.moments[1]

    @cached_property
    def pearson(self) -> Floats:
        return self.response * np.sqrt(self._single_case_weights / self.fit.variances)

    @cached_property
    def deviance(self) -> Floats:
        return np.copysign(np.sqrt(self.fit.unit_deviances * self._single_case_weights), self.response)

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        """Cook's distance, from one Newton step of the fit without the row (Pregibon, 1981)."""
        squared_steps = self.fit.point.row_scores.squared_norms(self.fit.information_root)
        return squared_steps * (self.fit.case_weights / self._one_minus_leverage) ** 2 / max(self.fit.rank, 1)

    @cached_property
    @np.errstate(all="ignore")
    def position(self) -> tuple[str, Floats]:
        title, values = self.fit.family.position(self.fit.point)
        return title, self.fit.nan_unless_converged(values)


class DistributionalResiduals(JointResiduals):
    """Residuals of a model with a fitted spread, where influence is on the mean's coefficients alone."""

    @cached_property
    @np.errstate(all="ignore")
    def leverage(self) -> Floats:
        """Leverage in the mean's design. The observed information would hide a row that the fit all but ignores."""
        working = self.fit.estimate.point.likelihood
        gram = np.nan_to_num(working.matrices[0].gram(self.fit.mean_weights) + working.penalty_of(0))
        lengths = np.sqrt(gram.diagonal()) + 1e-150
        sizes, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
        root = axes[:, sizes > 1e-12] / np.sqrt(sizes[sizes > 1e-12]) / lengths[:, None]
        shares = self.fit.nan_unless_converged(working.matrices[0].squared_norms(root) * self.fit.mean_weights)
        shares /= self.fit.cases_per_row
        return np.where(shares > 1 - 1e-10, 1.0, shares)

    @property
    def effective_rank(self) -> float:
        return max(float(self.fit.coefficient_df[self.fit.parts[0].columns].sum()), 1)

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        rows, copies = self.fit.point.rows, self.fit.likelihood.copies
        information = self.fit.mean_weights * abs(rows.curvature_in(0) @ copies / self.fit.mean_weights.sum())
        squares = np.nan_to_num(rows.scores[0] ** 2 * self.fit.case_weights * copies / information, posinf=0)
        return squares * self.leverage / (self._one_minus_leverage**2 * self.effective_rank)
