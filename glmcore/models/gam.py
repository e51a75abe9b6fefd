"""A GLM with penalised smooths, as in `mgcv::gam`."""

from dataclasses import dataclass

import numpy as np

from glmcore.fitting.penalty import PenalisedPoint
from glmcore.fitting.smoothing import Smoothing, uncertainty_df
from glmcore.models.glm import Glm
from glmcore.models.smooth import Smooth
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

LOG_10 = float(np.log(10))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gam(Glm):
    """Its covariance is the Bayesian one, which allows for the bias that smoothing brings."""

    smoothing: Smoothing

    @cached_property
    @np.errstate(all="ignore")
    def _shrinkage(self) -> Floats:
        """What the penalty takes from each coefficient: the covariance times the penalty."""
        if not isinstance(self.estimate.point, PenalisedPoint) or not self.converged:
            return np.zeros((self.design.width,) * 2)
        root = self.information_root
        return root @ root.T * (np.exp(self.smoothing.rho) @ self.design.penalties)

    @cached_property
    def _edf(self) -> Floats:
        return ~self.aliased - self._shrinkage.diagonal()

    @cached_property
    def _reference_df(self) -> Floats:
        return ~self.aliased - np.sum(self._shrinkage * self._shrinkage.T, axis=1)

    @cached_property
    def smooths(self) -> tuple[Smooth, ...]:
        return tuple(
            Smooth(
                self,
                coded.node,
                coded.level,
                coded.columns,
                float(self._edf[coded.columns].sum()) if self.converged else np.nan,
                float(self._reference_df[coded.columns].sum()) if self.converged else np.nan,
                float(rho / LOG_10),
                (float(min(low, rho) / LOG_10), float(max(high, rho) / LOG_10)),
            )
            for coded, rho, low, high in zip(
                self.design.smooths, self.smoothing.rho, *self.smoothing.ranges, strict=True
            )
        )

    @property
    def df_model(self) -> float:
        return float(self._edf.sum())

    @cached_property
    def parameter_count(self) -> float:
        corrected = self.df_model + uncertainty_df(self.smoothing, self.dispersion)
        return min(corrected, float(self._reference_df.sum())) + self.family.extra_parameters

    @cached_property
    @np.errstate(all="ignore")
    def dispersion(self) -> float:
        """Pearson's estimate with Fletcher's (2012) correction for skewness."""
        pearson, point = super().dispersion, self.estimate.point
        if self.family.fixed_dispersion or not pearson > 0:
            return pearson
        mu, y = point.mu, point.likelihood.response.y
        return pearson / (
            1
            + max(
                float(
                    np.average(
                        self.family.variance_slope(mu) * (y - mu) / self.family.variance(mu),
                        weights=point.likelihood.response.counts,
                    )
                ),
                -0.9,
            )
        )

    @property
    def has_profile(self) -> bool:
        return False

    @property
    def has_nested_fits(self) -> bool:
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        tight = (
            f"{smooth.label} uses nearly all of its {smooth.k - 1} degrees of freedom. Try a larger k."
            for smooth in self.smooths
            if smooth.k > 4 and smooth.edf > 0.9 * (smooth.k - 1) and smooth.label not in dict(self.spec.smoothness)
        )
        return (*super().notes, *tight)
