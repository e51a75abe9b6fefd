"""A model's estimates, and what follows from them alone: its likelihood, fitted values and degrees of freedom."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.design.coding import Part
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients
from glmcore.fitting.smoothness_search import Smoothing, uncertainty_df
from glmcore.inference.clustered import Regression
from glmcore.models.correlation import NO_CORRELATION, ResidualCorrelation
from glmcore.models.data import ModelData
from glmcore.models.penalised.penalty import NO_PENALTY, ChosenPenalty
from glmcore.models.random_effects import NO_RANDOM_EFFECTS, RandomEffects
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property


def smooth_penalties(parts: Sequence[Part]) -> Floats:
    """For each smooth, the penalty on each squared coefficient of the model."""
    width = parts[-1].columns.stop
    pads = [(part.columns.start, width - part.columns.start - part.design.width) for part in parts]
    return np.vstack([np.pad(part.design.penalties, ((0, 0), pad)) for part, pad in zip(parts, pads, strict=True)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(ModelData, ABC):
    """A fitted model's estimates. Its parameters are what the solver moves: the coefficients, and perhaps more."""

    smoothing: Smoothing | None = None
    random_effects: RandomEffects = NO_RANDOM_EFFECTS
    correlation: ResidualCorrelation = NO_CORRELATION
    penalty: ChosenPenalty = NO_PENALTY

    @property
    @abstractmethod
    def outcome(self) -> str:
        """How the solver ended: converged, on_edge or diverged."""

    @property
    def converged(self) -> bool:
        return self.outcome == "converged"

    @property
    @abstractmethod
    def iterations(self) -> int: ...

    @property
    @abstractmethod
    def estimates(self) -> Floats:
        """The coefficients' estimates: infinite under separation, and NaN where the data says nothing."""

    @property
    @abstractmethod
    def aliased(self) -> Mask:
        """Which coefficients cannot be estimated, as their columns repeat earlier ones."""

    @property
    @abstractmethod
    def infinite(self) -> Mask: ...

    @property
    def finite(self) -> Mask:
        """Which coefficients have a finite estimate."""
        return ~self.aliased & ~self.infinite & self.converged

    @cached_property
    def rank(self) -> int:
        return int(np.sum(~self.aliased))

    @cached_property
    def reported(self) -> Floats:
        """The matrix that turns the parameters into the reported coefficients."""
        return np.eye(len(self.information_root))

    @property
    @abstractmethod
    def information_root(self) -> Floats:
        """R, where R R' is the inverse of the parameters' information at a dispersion of 1."""

    @property
    def coefficient_root(self) -> Floats:
        """R, where R R' is the inverse of the coefficients' information as `scores` have it."""
        return self.reported @ self.information_root

    @property
    @abstractmethod
    def scores(self) -> Gradients:
        """The gradient of each row's log-likelihood, at a dispersion of 1."""

    @property
    @abstractmethod
    def information_shares(self) -> Floats:
        """Each row's share of the information, which HC2 and HC3 errors take for its leverage."""

    def as_regression(self) -> Regression:
        """The fit as a least-squares regression, which is the form that CR2 errors need."""
        repeats = np.ones(self.n) if self.frequencies is None else self.frequencies
        return Regression.on_scores(self.information_root, self.scores, repeats)

    @abstractmethod
    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        """One part's design matrix, and each row's working weight in its linear predictor."""

    @property
    def _penalty_scale(self) -> float:
        """The factor that turns the smooths' penalties into those at a dispersion of 1."""
        return 1.0

    @cached_property
    @np.errstate(all="ignore")
    def _shrinkage(self) -> Floats:
        """What the smooths' penalty takes from each coefficient: the Bayesian covariance times the penalty."""
        assert self.smoothing
        root = self.reported @ self.information_root
        penalties = np.exp(self.smoothing.rho) @ smooth_penalties(self.parts)
        return np.nan_to_num(root @ root.T * penalties * self.converged) * self._penalty_scale

    @cached_property
    def coefficient_df(self) -> Floats:
        """The degrees of freedom that each coefficient uses, which under a penalty are less than 1."""
        return ~self.aliased - (self._shrinkage.diagonal() if self.smoothing else 0)

    @cached_property
    def reference_df(self) -> Floats:
        """In a model with smooths, each coefficient's share of the degrees of freedom of their tests."""
        return ~self.aliased - np.sum(self._shrinkage * self._shrinkage.T, axis=1)

    @cached_property
    def df_model(self) -> float:
        """The rank, or with smooths the effective degrees of freedom."""
        return self.coefficient_df.sum().item()

    @property
    def df_residual(self) -> float:
        return self.cases - self.df_model

    @cached_property
    def parameter_count(self) -> float:
        """The parameters that the AIC counts, corrected for choosing smoothness (Wood, Pya and Säfken, 2016)."""
        count = self.df_model
        if self.smoothing:
            count += uncertainty_df(self.smoothing, self.dispersion / self._penalty_scale)
            count = min(count, float(self.reference_df.sum()))
        return count + self.family.extra_parameters

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        return False

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    @abstractmethod
    def shape(self) -> dict[str, float]:
        """The family's own parameters, such as theta, sigma or power."""

    @property
    @abstractmethod
    def fitted(self) -> Floats:
        """Each row's fitted mean, or the probability of its own category."""

    @property
    def outcomes(self) -> Floats:
        """The response on the scale of `distribution`: successes, not shares."""
        return self.family.outcomes(self.response)

    @property
    def has_likelihood(self) -> bool:
        """Whether the fit has a true likelihood, which a quasi family and sampling weights do not give."""
        return self.family.has_likelihood and self.spec.weighting != "sampling"

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...

    @property
    @abstractmethod
    def deviance(self) -> float: ...

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on anything unusual about a fit that converged."""
