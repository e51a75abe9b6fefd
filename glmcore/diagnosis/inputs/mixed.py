"""A mixed model as the checks see it: given its group effects, and allowing for all that those can take up."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.inputs.base import ScoreBlock
from glmcore.diagnosis.inputs.plain import CategoricalInputs, DistributionalInputs, JointInputs, TwoPartInputs
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.mixed.elimination import BlockElimination
from glmcore.fitting.mixed.row_derivatives import DIFFERENCE_STEP
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


class MixedInputs(JointInputs):
    """The inputs of a mixed model, with its variances held as they were fitted."""

    has_absorbing_effects = True

    def _point_and_rank(self, model: Model) -> tuple[JointPoint, float]:
        return model.joint.point, model.residuals.effective_rank

    @cached_property
    def leverage(self) -> Floats:
        return self.model.residuals.leverage

    @cached_property
    def _elimination(self) -> BlockElimination:
        effects = self.model.random_effects.effects
        scale = effects.point.factor
        return scale.eliminate(scale.structure.squares.totals(self.precision(0) * effects.sigma**2))

    def group_moves(self, pulls: Floats) -> Floats:
        effects = self.model.random_effects.effects
        scale, design = effects.point.factor, effects.point.factor.structure.design
        return (
            design.times(scale.times(self._elimination.solve(scale.transposed_times(design.totals(pulls)))))
            * effects.sigma**2
        )

    def _root(self) -> Floats:
        return self._root_for_own_information(self.model.random_effects.estimate.covariance_root)

    @cached_property
    def blocks(self) -> list[ScoreBlock]:
        """The scores are those of the likelihood with the group effects integrated out, by Laplace's approximation."""
        blocks = super().blocks
        scores = np.array([block.scores for block in blocks])
        if not self.model.is_linear:
            pulls = -self.model.random_effects.effects.fitted_variances * self._curvature_slopes() / 2
            scores = scores + pulls - self.information[0] * self.group_moves(pulls[0])
        # What the approximation leaves on the model's own columns would otherwise count for any column like them.
        step = sum(block.matrix.cross(own) @ block.root for block, own in zip(blocks, scores, strict=True))
        moves = self.with_groups_following(np.array([block.matrix.times(block.root @ step) for block in blocks]))
        scores -= np.einsum("abi,bi->ai", self.information, moves)
        return [replace(block, scores=own) for block, own in zip(blocks, scores, strict=True)]

    def _curvature_slopes(self) -> Floats:
        """The derivative of the first linear predictor's curvature, in each linear predictor."""
        link, (eta, *others) = self.model.link, self.point.etas
        step = DIFFERENCE_STEP * self.model.joint.family.unit(self.response, link)
        below, above = (
            self._curvature(self.family.row_likelihood(self.response, [eta + change, *others], link))[0]
            for change in (-step, step)
        )
        return np.nan_to_num((above - below) / (2 * step))

    @cached_property
    def typical_eta(self) -> Floats:
        return self.model.joint.likelihood.at(self.model.random_effects.estimate.parameters).etas[0]


class MixedDistributionalInputs(MixedInputs, DistributionalInputs):
    @cached_property
    def deviances(self) -> Floats:
        return -2 * self.point.rows.values if self.is_categorical else super().deviances


class MixedCategoricalInputs(MixedInputs, CategoricalInputs):
    pass


class MixedTwoPartInputs(MixedInputs, TwoPartInputs):
    pass
