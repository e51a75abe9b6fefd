"""Rows in their groups: their means, those means' gradients, and their distribution."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients, LinearPredictor, Mean
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.mixture import Mixture, normal_nodes
from glmcore.fitting.joint.likelihood import JointLikelihood, JointPoint
from glmcore.fitting.mixed.effects import GroupEffects, TermRows
from glmcore.fitting.mixed.estimation import MixedEstimate, eta_range
from glmcore.support.arrays import Floats
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property


def with_added_offset(likelihood: JointLikelihood, shift: Floats) -> JointLikelihood:
    """The likelihood with `shift` added to the offset of its first linear predictor."""
    first, *others = likelihood.offsets
    return replace(likelihood, offsets=[shift if first is None else first + shift, *others])


def shift_point(point: JointPoint, shift: Floats) -> JointPoint:
    """The point with `shift` added to its first linear predictor, as far as the link gives a valid mean."""
    low, high = eta_range(point.likelihood)
    if np.isfinite([low, high]).any():
        margin = 1e-9 * np.abs(point.etas[0])
        shift = np.clip(point.etas[0] + shift, low + margin, high - margin) - point.etas[0]
    return with_added_offset(point.likelihood, shift).at(point.coefficients)


def _distribution_at_node(point: JointPoint, sds: Floats, node: Any) -> Any:
    return point.likelihood.family.distribution(shift_point(point, node * sds))


def mix_over_normal_eta(point: JointPoint, variances: Floats) -> Any:
    """The response's distribution where the first linear predictor is normal about the point's."""
    family, link = point.likelihood.family, point.likelihood.link
    own, sds = _distribution_at_node(point, np.zeros(1), 0), np.sqrt(variances)
    if not np.any(variances > 0):
        return own
    if family.is_linear(link.name):
        return ScipyDistribution("norm", own.mean(), np.sqrt(own.var() + variances))
    # How far one SD of the effects moves the mean, against the spread about that mean.
    squared_shift = (_distribution_at_node(point, sds, 1).mean() - own.mean()) ** 2 / own.var()
    variance_ratio = np.nanquantile(np.fmax(squared_shift, variances * family.discrete / 2), 0.95, method="higher")
    return Mixture(partial(_distribution_at_node, point, sds), float(variance_ratio), family.discrete)


@dataclass(frozen=True)
class GroupedRows:
    """Rows placed in their groups, with the means and gradients that a mixed model gives them."""

    estimate: MixedEstimate
    likelihood: JointLikelihood  # without any group effects
    placements: list[TermRows]

    @cached_property
    def _has_known_groups(self) -> bool:
        return any((place.codes >= 0).any() for place in self.placements)

    @property
    def has_new_groups(self) -> bool:
        return any(place.columns[:, place.codes < 0].any() for place in self.placements)

    @cached_property
    def point(self) -> JointPoint:
        effects, likelihood = self.estimate.effects, self.likelihood
        if self._has_known_groups:
            likelihood = with_added_offset(likelihood, effects.totals(effects.modes, self.placements))
        return likelihood.at(self.estimate.parameters)

    def variances(self, effects: GroupEffects) -> tuple[Floats, Floats]:
        """The variance of the effects of each row's known groups, and that of its new groups."""
        return effects.known_variances(self.placements), effects.new_variances(self.placements)

    @cached_property
    def _mode_predictors(self) -> list[LinearPredictor]:
        """A predictor for how known groups' modes move with the parameters, and so offset part of any change."""
        if not self._has_known_groups:
            return []
        effects, width = self.estimate.effects, self.likelihood.width
        slopes = effects.totals(effects.mode_gradients, self.placements)
        in_parameters = self.estimate.from_model(len(slopes))[:, :width].T @ slopes
        return [LinearPredictor(Matrix.of(in_parameters), slice(0, width))]

    def _gradients_with_modes(self, predictors: list[LinearPredictor], slopes: list[Floats]) -> Gradients:
        of_modes = self._mode_predictors
        return Gradients([*predictors, *of_modes], [*slopes, *slopes[: len(of_modes)]], len(self.estimate.parameters))

    def link_gradients(self) -> Gradients:
        return self._gradients_with_modes(self.likelihood.predictors[:1], [np.ones(len(self.likelihood.response.y))])

    def means(self) -> list[Mean]:
        found = self.likelihood.family.means(self.point)
        return [Mean(values, self._gradients_with_modes(predictors, slopes)) for values, predictors, slopes in found]

    def averages(self) -> list[Mean]:
        """The means averaged over the unknown groups. The gradient allows for the error in how much groups differ."""
        family, likelihood = self.likelihood.family, self.likelihood
        variances = self.estimate.effects.new_variances(self.placements)
        if likelihood.link.name == "identity" or not np.any(variances > 0):
            return self.means()
        sds, totals = np.sqrt(variances), np.zeros(())
        for node, weight in zip(*normal_nodes(float(variances.max()) + 0.1), strict=True):
            checkpoint()
            found = list(family.means(shift_point(self.point, node * sds)))
            totals = totals + weight * np.array([[values, *slopes, node * slopes[0]] for values, _, slopes in found])
        sd_slopes = self.estimate.effects.new_variance_gradients(self.placements) / (2 * np.where(sds > 0, sds, np.inf))
        of_variances = LinearPredictor(Matrix.of(sd_slopes), slice(likelihood.width, len(self.estimate.parameters)))
        return [
            Mean(values, self._gradients_with_modes([*predictors, of_variances], slopes))
            for (values, *slopes), (_, predictors, _) in zip(totals, found, strict=True)
        ]
