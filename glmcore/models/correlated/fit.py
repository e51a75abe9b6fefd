"""The fit of a linear model whose residuals are correlated, with or without random terms."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.mixed.fit import MixedFit
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

SUPPORTED = (features.BASIC | features.CORRELATION | {"method=ml"}) - {"weighting=frequency"}


class _Correlated(Fit):
    whitened: Fit

    @property
    def outcome(self) -> str:
        return self.whitened.outcome if self.correlation.estimate.converged else "diverged"

    @cached_property
    def log_likelihood(self) -> float:
        return self.correlation.log_likelihood if self.converged else np.nan

    @property
    def parameter_count(self) -> float:
        return self.whitened.parameter_count + self.correlation.estimate.correlation.parameter_count

    def _shape(self, sigma: float) -> dict[str, float]:
        found = self.correlation.autoregression
        return {"sigma": sigma} | ({"phi": found.phi} if found else {}) if self.converged else {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrelatedFit(_Correlated, GlmFit):
    """Generalised least squares, as in `nlme::gls`. Its `estimate` is that of the whitened rows."""

    whitened: GlmFit
    supports: ClassVar[frozenset[str]] = SUPPORTED

    @property
    def iterations(self) -> int:
        return self.correlation.estimate.iterations

    @cached_property
    def fitted(self) -> Floats:
        offset = self.likelihood.offset
        means = self.likelihood.matrix.times(self.estimate.coefficients) + (0 if offset is None else offset)
        return self.to_all_rows(means, np.nan)

    @cached_property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @cached_property
    def dispersion(self) -> float:
        """The residuals' variance, averaged over the rows where visits differ in it."""
        return self.whitened.deviance / (self.df_residual if self.correlation.is_reml else self.n)

    @property
    def shape(self) -> dict[str, float]:
        return self._shape(float(np.sqrt(self.dispersion)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrelatedMixedFit(_Correlated, MixedFit):
    """A linear mixed model with AR(1) residuals, as in `nlme::lme`. Its `estimate` is that of the whitened rows."""

    whitened: MixedFit
    supports: ClassVar[frozenset[str]] = SUPPORTED | {"random"}

    @cached_property
    def shape(self) -> dict[str, float]:
        return self._shape(self.random_effects.effects.sigma)
