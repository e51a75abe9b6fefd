"""A mixed model with penalised smooths."""

from dataclasses import dataclass

from glmcore.fitting.mixed.estimation import MixedEstimate
from glmcore.fitting.smoothness_search import uncertainty_df
from glmcore.models.gam import JointGam
from glmcore.models.mixed.model import MixedModel
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdditiveMixedModel(JointGam, MixedModel):
    estimate: MixedEstimate

    @cached_property
    def _shrinkage(self) -> Floats:
        """Only a linear model's penalty is relative to its dispersion."""
        return super()._shrinkage * (1 if self.is_linear else self.dispersion)

    @cached_property
    def parameter_count(self) -> float:
        corrected = self.df_model + uncertainty_df(self.smoothing, self.dispersion if self.is_linear else 1)
        variances = self.estimate.point.scale.scales.count
        return min(corrected, float(self._reference_df.sum())) + self.family.extra_parameters + variances

    @cached_property
    def log_likelihood(self) -> float:
        """At the estimates and without the penalty, so that it compares with a maximum likelihood fit's."""
        return -self.estimate.point.unpenalised_value if self.converged else super().log_likelihood
