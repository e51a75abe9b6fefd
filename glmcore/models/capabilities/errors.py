"""How sure a fit is, under its own errors or the chosen ones."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from glmcore.design.frame import Frame
from glmcore.design.predictors import Gradients
from glmcore.errors import listing
from glmcore.inference.base import Inference, Uncertainty
from glmcore.inference.choice import Errors
from glmcore.inference.clustered import Regression
from glmcore.limits import Limits
from glmcore.models.capabilities.influence import HasInfluence
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

if TYPE_CHECKING:
    from glmcore.models.spec import ModelSpec


def chosen_errors(
    spec: "ModelSpec", table: pd.DataFrame, kept: Integers | None, frame: Frame, width: int, limits: Limits
) -> Errors:
    sampling_weights = spec.weights if spec.weighting == "sampling" else None
    if (spec.covariance, spec.cluster, spec.strata, sampling_weights) == (None,) * 4:
        return Errors()
    used = (np.arange(len(table)) if kept is None else kept)[frame.rows]
    errors = Errors.of(spec.covariance, spec.cluster, spec.strata, sampling_weights, table, used)
    errors.refuse_oversize(width, limits)
    return errors


class HasErrors(HasInfluence):
    @property
    @abstractmethod
    def information_root(self) -> Floats:
        """R, where R R' is the inverse of the parameters' information at a dispersion of 1."""

    @property
    @abstractmethod
    def scores(self) -> Gradients:
        """Of each row's log-likelihood, at a dispersion of 1."""

    def as_regression(self) -> Regression:
        repeats = np.ones(self.n) if self.frequencies is None else self.frequencies
        return Regression.on_scores(self.information_root, self.scores, repeats)

    def with_errors(self, covariance: str | None = None, cluster: str | None = None, strata: str | None = None) -> Self:
        """The same fit, with these errors in every interval, band and test."""
        changes: dict[str, Any] = {"covariance": covariance, "cluster": cluster, "strata": strata}
        if (spec := replace(self.spec, **changes)) == self.spec:
            return self
        errors = chosen_errors(spec, self.table, self.kept, self.frame, len(self.coefficients), self.limits)
        return replace(self, spec=spec, chosen_spec=replace(self.chosen_spec, **changes), errors=errors)

    @cached_property
    def classical_inference(self) -> Inference:
        """What R gives by default. Only a GLM and a linear mixed model allow for their estimated variances."""
        df = np.inf if self.family.fixed_dispersion else self.df_residual
        return Inference(self.information_root * np.sqrt(self.dispersion), df)

    @property
    def estimates_variances(self) -> bool:
        """Whether it estimates any that `classical_inference` takes as known."""
        return self.family.estimates_variances(self.link.name, self.is_mixed, bool(self.design.formula.dispersion))

    @cached_property
    def has_small_sample_errors(self) -> bool:
        return self.estimates_variances and self.spec.inference is None and not self.is_robust and any(self.finite)

    def small_sample_inference(self) -> Inference:
        raise NotImplementedError

    @cached_property
    def own_inference(self) -> Inference:
        """What the model itself assumes."""
        return self.small_sample_inference() if self.has_small_sample_errors else self.classical_inference

    @cached_property
    def inference(self) -> Inference:
        """Under the chosen errors."""
        is_chosen = self.converged and self.is_robust
        return self.errors.inference(self, self.classical_inference) if is_chosen else self.own_inference

    @property
    def contrast_inference(self) -> Inference:
        """For means, effects and tests of terms, where coefficients and predictions have to keep R's limits."""
        return self.inference

    @cached_property
    def reported(self) -> Floats:
        """The coefficients as contrasts of the parameters."""
        return np.eye(len(self.information_root))

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """Of the coefficients."""
        return self.inference.of(self.reported).only(self.finite)

    @cached_property
    def covariance_root(self) -> Floats:
        """R, where R R' is the coefficients' covariance under the chosen errors."""
        return self.reported @ self.inference.root

    @property
    def has_profile(self) -> bool:
        return not self.is_robust

    @abstractmethod
    def profile_limits(self, level: float) -> Floats:
        """The lower and the upper limits of the finite coefficients."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on anything unusual about the fit."""
        if self.errors.clusters is None and self.errors.survey is None and not self.has_small_sample_errors:
            return ()
        found = self.uncertainty
        blank = self.finite & np.isnan(found.errors + found.df) & (self.dispersion > 0)
        names = [coefficient.name for coefficient, is_blank in zip(self.coefficients, blank, strict=True) if is_blank]
        few = f"The {self.independent_units} are too few to show how sure {listing(names)} can be"
        return (f"{few}, so no interval or p-value is given.",) if names else ()

    @property
    def independent_units(self) -> str:
        """What the errors are learned from."""
        if self.spec.cluster is not None:
            return f"clusters of {self.spec.cluster}"
        return "sampled rows" if self.errors.survey else "groups" if self.is_mixed else "rows"
