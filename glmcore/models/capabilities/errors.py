"""How sure a fit is, under its own errors or the chosen ones."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Self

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
        spec = replace(self.spec, covariance=covariance, cluster=cluster, strata=strata)
        if spec == self.spec:
            return self
        errors = chosen_errors(spec, self.table, self.kept, self.frame, len(self.coefficients), self.limits)
        return replace(self, spec=spec, errors=errors)

    @cached_property
    def own_inference(self) -> Inference:
        """What the model itself assumes."""
        df = np.inf if self.family.fixed_dispersion else self.df_residual
        return Inference(self.information_root * np.sqrt(self.dispersion), df)

    @cached_property
    def inference(self) -> Inference:
        """Under the chosen errors."""
        return self.errors.inference(self, self.own_inference) if self.converged else self.own_inference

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
        if self.errors.clusters is None and self.errors.survey is None:
            return ()
        found = self.uncertainty
        blank = self.finite & np.isnan(found.errors + found.df) & (self.dispersion > 0)
        names = [coefficient.name for coefficient, is_blank in zip(self.coefficients, blank, strict=True) if is_blank]
        units = "sampled rows" if self.spec.cluster is None else f"clusters of {self.spec.cluster}"
        told = f"The {units} are too few to show how sure {listing(names)} can be, so no interval or p-value is given."
        return (told,) if names else ()
