"""A mixed model as a whole, and at the rows that it was fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from glmcore.design.groups import Groups, Varying
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients
from glmcore.errors import InputError
from glmcore.fitting.joint import JointPoint
from glmcore.fitting.mixed.effects import Effects, Placement
from glmcore.fitting.mixed.estimation import MixedEstimate, estimate_marginally, is_linear
from glmcore.fitting.mixed.laplace import LaplacePoint
from glmcore.fitting.restricted import GroupSpread, WorkingModel
from glmcore.fitting.working_model import working_model
from glmcore.formula.terms import Term
from glmcore.inference.base import Inference
from glmcore.inference.satterthwaite import Satterthwaite
from glmcore.models.joint import JointModel
from glmcore.models.mixed.notes import notes_on_groups
from glmcore.models.mixed.rows import GroupedRows, shifted, spread_around
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupedFit(JointModel):
    """`likelihood` is a typical group's. Fitted values and residuals have each row's own group effects in them."""

    estimate: MixedEstimate
    varying: tuple[Varying, ...]

    # What was fitted

    @property
    def is_mixed(self) -> bool:
        return True

    @property
    def is_linear(self) -> bool:
        return is_linear(self.likelihood)

    @property
    def is_reml(self) -> bool:
        return self.is_linear and self.spec.method is None

    @property
    def nodes(self) -> int:
        """Of the quadrature. 1 is Laplace's approximation, which for a linear model is exact."""
        return 1 if self.is_linear else self.estimate.point.likelihood.nodes

    @property
    def method_title(self) -> str:
        if self.is_linear:
            return "REML" if self.is_reml else "maximum likelihood"
        return "Laplace's approximation" if self.nodes == 1 else "adaptive quadrature"

    @property
    def effects(self) -> Effects:
        return self.estimate.effects

    @cached_property
    def groupings(self) -> list[Groups]:
        return list(dict.fromkeys(each.groups for each in self.varying))

    @cached_property
    def placements(self) -> list[Placement]:
        return [Placement(each.groups.codes, each.columns) for each in self.varying]

    def with_errors(self, covariance: str | None = None, cluster: str | None = None, strata: str | None = None) -> Self:
        refuse_other_errors(covariance, cluster, strata)
        return self

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (*super().notes, *notes_on_groups(self.varying, self.effects)) if self.converged else ()

    # By coefficient

    @cached_property
    def reported(self) -> Floats:
        own = self.family.reported(self.response, self.likelihood.width)
        return np.hstack([own, np.zeros((len(own), len(self.estimate.parameters) - own.shape[1]))])

    @cached_property
    def estimates(self) -> Floats:
        if self.finite.all():
            return self.reported @ self.estimate.parameters
        return super().estimates

    @cached_property
    def has_profile(self) -> bool:
        return False

    @property
    def information_root(self) -> Floats:
        return self.estimate.covariance_root / np.sqrt(self.dispersion)

    @cached_property
    @np.errstate(all="ignore")
    def classical_inference(self) -> Inference:
        root = self.estimate.covariance_root
        if not (self.is_linear and self.converged):
            return Inference(root, np.inf)
        errors = self.estimate.point.covariance_errors
        return Satterthwaite(root, np.nan, fitted_root=root, error_axes=root, covariance_errors=errors)

    def working_model(self) -> WorkingModel:
        point = self.estimate.point
        found = working_model(self.point, self.estimate, list(map(Matrix.of, point.rows.designs)), point.penalty)
        return replace(found, groups=GroupSpread(point.scale, point.sums))

    @cached_property
    @np.errstate(all="ignore")
    def effects_for_intervals(self) -> Effects:
        """At the restricted estimates of the group variances, as those of maximum likelihood are too small."""
        if not self.has_small_sample_errors:
            return self.effects
        point = self.estimate.point
        theta = point.scale.scales.theta_of(self.restricted.scale_matrix)
        there = LaplacePoint(point.likelihood, np.concatenate([point.parameters[: -len(theta)], theta]), point)
        return Effects(there, 1.0) if there.value < np.inf else self.effects

    @property
    def has_nested_fits(self) -> bool:
        return not self.is_linear

    @np.errstate(all="ignore")
    def without_terms(self, terms: list[Term]) -> tuple[float, int]:
        if not terms:
            return 0.0, 0
        point = self.estimate.point
        nodes = None if point.likelihood.accurate else self.nodes
        smaller = estimate_marginally(self._likelihood_without(terms), point.scale.scales, nodes)
        rise = 2 * (smaller.point.value - point.value) if self.converged and smaller.outcome == "converged" else np.nan
        return rise, int(np.sum(~self.estimate.aliased)) - int(np.sum(~smaller.aliased))

    # As a whole

    @property
    def parameter_count(self) -> float:
        return super().parameter_count + self.estimate.point.scale.scales.count

    @cached_property
    def log_likelihood(self) -> float:
        """With the group effects integrated out, and under REML the coefficients too."""
        return -float(self.estimate.point.value) if self.converged else np.nan

    @property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @cached_property
    def null_deviance(self) -> float:
        return np.nan

    @cached_property
    def dispersion(self) -> float:
        """As a GLM has it: σ², or one over a Gamma's shape."""
        pilot = getattr(self.family, "pilot", None)
        if pilot is None or pilot.name != self.family.name or pilot.fixed_dispersion or not self.family.constants:
            return 1.0
        return float(np.exp(self.family.constants[0].power * self.estimate.parameters[self.likelihood.width - 1]))

    @property
    def dispersion_ratio(self) -> float:
        """The groups take up degrees of freedom too, as many as their leverage comes to."""
        if self.categories:
            return np.nan
        left = (1 - self.leverage) @ (counts := self.response.counts)
        return float(self.pearson_residuals**2 @ counts / left) if left > 0 else np.nan

    @cached_property
    def shape(self) -> dict[str, float]:
        return {"sigma": self.effects.sigma} if self.is_linear and self.converged else super().shape

    # By row

    @cached_property
    def point(self) -> JointPoint:
        shift = self.effects.totals(self.effects.modes, self.placements)
        return shifted(self.likelihood, shift).at(self.estimate.parameters)

    @cached_property
    def pearson_residuals(self) -> Floats:
        return super().pearson_residuals * np.sqrt(self.dispersion)

    @cached_property
    def deviance_residuals(self) -> Floats:
        return super().deviance_residuals * np.sqrt(self.dispersion)

    @cached_property
    @np.errstate(all="ignore")
    def _own_terms(self) -> tuple[Floats, Floats]:
        """One case's score and curvature in the linear predictor that the groups move."""
        rows = self.point.rows
        curvature = next(values for i, j, values in rows.curvature() if i == j == 0)
        return rows.scores[0] * self._emphasis, curvature * self._emphasis

    @cached_property
    def _coefficient_variances(self) -> Floats:
        """What the error in the parameters does to each row's linear predictor, once its groups have made up for it."""
        gradients = GroupedRows(self.estimate, self.likelihood, self.placements).link_gradients()
        return gradients.squared_norms(self.estimate.covariance_root)

    @cached_property
    @np.errstate(all="ignore")
    def leverage(self) -> Floats:
        shares = self._own_terms[1] * (self.effects.fitted_variances + self._coefficient_variances)
        return self._if_converged(np.where(shares > 1 - 1e-8, 1, np.maximum(shares, 0)))

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        """How far the coefficients and group effects move without the row, for each of their degrees of freedom."""
        variances = self.effects.fitted_variances + self._coefficient_variances
        return self._pulls**2 * variances / self.effective_rank

    @property
    def effective_rank(self) -> float:
        return max(float(self.leverage @ self.response.counts), 1)

    @property
    def _pulls(self) -> Floats:
        return self._own_terms[0] / np.where(self.leverage < 1, 1 - self.leverage, np.nan)

    @np.errstate(all="ignore")
    def coefficient_shifts(self) -> Floats:
        """Coefficients by rows: how far each row moves each estimate, with the variances held."""
        root, gradients = (
            self.estimate.covariance_root,
            GroupedRows(self.estimate, self.likelihood, self.placements).link_gradients(),
        )
        return gradients.along(root @ (self.reported @ root).T) * self._pulls

    @cached_property
    @np.errstate(all="ignore")
    def _from_the_others(self) -> tuple[JointPoint, Floats]:
        """Each row's linear predictors as its groups' other rows give them, and the variance that is left."""
        (scores, curvature), variances = self._own_terms, self.effects.fitted_variances
        left = variances / np.maximum(1 - variances * curvature, 1e-9)
        shift = -left * scores
        if not self.is_linear:
            # The other rows' likelihood is skewed, which moves both its mode and its mean.
            point = self.estimate.point
            own = variances**2 * point.terms.higher[0][0, 0] / (2 if self.frequencies is None else 2 * self.frequencies)
            skew = np.nan_to_num((point.pull.adjoint_rows - own) / variances**2) * left * (left + shift**2)
            shift = shift - np.clip(skew, -np.sqrt(left) / 2, np.sqrt(left) / 2)
        return shifted(self.point.likelihood, shift).at(self.estimate.parameters), left

    @cached_property
    @np.errstate(all="ignore")
    def _position(self) -> tuple[str, Floats]:
        title, values = self.family.position(self._from_the_others[0])
        return f"{title} without the row", values

    @cached_property
    @np.errstate(all="ignore")
    def _predictive(self) -> Any:
        return spread_around(*self._from_the_others)

    @cached_property
    def expected(self) -> Floats:
        if self.categories or not self.converged:
            return self.fitted
        return self._predictive.mean() / (1 if self.response.trials is None else self.response.trials)

    @property
    def scores(self) -> Gradients:
        """Given the group effects."""
        return replace(super().scores, predictors=self.likelihood.predictors)

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        """Each draw has new group effects."""
        if not self.converged:
            return super().simulate(count, seed)
        random, draws = np.random.default_rng(seed), []
        for _ in range(count):
            pairs = zip(self.effects.factors, self.varying, strict=True)
            effects = [factor @ random.normal(size=(len(factor), each.groups.count)) for factor, each in pairs]
            point = shifted(self.likelihood, self.effects.totals(effects, self.placements)).at(self.estimate.parameters)
            draws.append(spread_around(point, np.zeros(1)).rvs(size=self.n, random_state=random))
        return np.array(draws)


def refuse_other_errors(covariance: str | None, cluster: str | None, strata: str | None) -> None:
    if (covariance, cluster, strata) != (None, None, None):
        raise InputError(
            "A mixed model's errors already allow for its groups, and it takes no robust or clustered ones. "
            "Leave those out, or leave out the random terms."
        )
