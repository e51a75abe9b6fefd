"""Models with penalised smooths, as in `mgcv::gam`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.design.coding import Part
from glmcore.design.matrix import Matrix
from glmcore.fitting.smoothness_search import Smoothing, uncertainty_df
from glmcore.models.base import Model
from glmcore.models.distributional import DistributionalModel
from glmcore.models.glm import Glm
from glmcore.models.joint import JointModel
from glmcore.models.smooth import Smooth
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

LOG_10 = float(np.log(10))


def smooth_labels(parts: Sequence[Part]) -> list[str]:
    return [part.prefix + coded.label for part in parts for coded in part.design.smooths]


def smooth_penalties(parts: Sequence[Part]) -> Floats:
    """For each smooth, the penalty on each squared coefficient of the model."""
    width = parts[-1].columns.stop
    pads = [(part.columns.start, width - part.columns.start - part.design.width) for part in parts]
    return np.vstack([np.pad(part.design.penalties, ((0, 0), pad)) for part, pad in zip(parts, pads, strict=True)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Smoothed(Model):
    """Its covariance is the Bayesian one, which allows for the bias that smoothing brings."""

    smoothing: Smoothing

    @abstractmethod
    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        """A part's columns, as its coefficients have them, and what each row says of its linear predictor."""

    @cached_property
    @np.errstate(all="ignore")
    def _shrinkage(self) -> Floats:
        """What the penalty takes from each coefficient: the covariance times the penalty."""
        root = self.reported @ self.information_root
        return np.nan_to_num(
            root @ root.T * (np.exp(self.smoothing.rho) @ smooth_penalties(self.parts)) * self.converged
        )

    @cached_property
    def coefficient_df(self) -> Floats:
        return ~self.aliased - self._shrinkage.diagonal()

    @cached_property
    def _reference_df(self) -> Floats:
        return ~self.aliased - np.sum(self._shrinkage * self._shrinkage.T, axis=1)

    @cached_property
    def smooths(self) -> tuple[Smooth, ...]:
        found: list[Smooth] = []
        for index, part in enumerate(self.parts):
            for coded in part.design.smooths:
                rho, low, high = np.vstack([self.smoothing.rho, self.smoothing.ranges])[:, len(found)] / LOG_10
                edf, reference_df = (
                    float(values[part.columns][coded.columns].sum()) if self.converged else np.nan
                    for values in (self.coefficient_df, self._reference_df)
                )
                ends = float(min(low, rho)), float(max(high, rho))
                found.append(Smooth(self, index, coded, edf, reference_df, float(rho), ends))
        return tuple(found)

    @property
    def smoothing_ran_out(self) -> bool:
        return self.smoothing.ran_out

    @property
    def df_model(self) -> float:
        return float(self.coefficient_df.sum())

    @cached_property
    def parameter_count(self) -> float:
        corrected = self.df_model + uncertainty_df(self.smoothing, self.dispersion)
        return min(corrected, float(self._reference_df.sum())) + self.family.extra_parameters

    @property
    def has_profile(self) -> bool:
        return False

    @property
    def has_nested_fits(self) -> bool:
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        tight = (
            f"{smooth.label} uses nearly all of its {smooth.width} degrees of freedom. Try a larger k."
            for smooth in self.smooths
            if smooth.k > 4 and smooth.edf > 0.9 * smooth.width and smooth.label not in dict(self.spec.smoothness)
        )
        return (*super().notes, *tight)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gam(Smoothed, Glm):
    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        point = self.estimate.point
        return self.likelihood.matrix, self.by_row(point.likelihood.working_weights(point.eta, point.mu), 0)

    @cached_property
    @np.errstate(all="ignore")
    def dispersion(self) -> float:
        """Pearson's estimate with Fletcher's (2012) correction for skewness."""
        pearson, point, family = super().dispersion, self.estimate.point, self.family
        if family.fixed_dispersion or not pearson > 0:
            return pearson
        mu, response = point.mu, point.likelihood.response
        skews = family.variance_slope(mu) * (response.y - mu) / family.variance(mu)
        return pearson / (1 + max(float(np.average(skews, weights=response.counts)), -0.9))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointGam(Smoothed, JointModel):
    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        matrix = self.likelihood.predictors[part].matrix
        weights = next(values for i, j, values in self.point.rows.curvature() if i == j == part)
        # An ordinal model is fitted with an intercept that it does not report.
        shown = np.arange(matrix.width) >= matrix.width - self.parts[part].design.width
        return matrix.keep(shown), np.maximum(weights, 0) * self.likelihood.copies


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DistributionalGam(JointGam, DistributionalModel):
    pass
