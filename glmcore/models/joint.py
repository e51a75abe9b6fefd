"""The fit of a row likelihood with several linear predictors, such as a hurdle or an ordinal one."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from glmcore.design.coding import Design
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients
from glmcore.design.sum_contrasts import matrix_without
from glmcore.families.joint import JointFamily
from glmcore.fitting.basis import FRAGILE
from glmcore.fitting.joint.estimation import JointEstimate
from glmcore.fitting.joint.likelihood import JointLikelihood, JointPoint
from glmcore.formula.terms import Term
from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointFit(Fit):
    family: JointFamily
    designs: list[Design]
    likelihood: JointLikelihood  # on the designs' own columns
    estimate: JointEstimate
    supports: ClassVar[frozenset[str]] = (
        features.BASIC | features.ROBUST | features.SMOOTHS | features.ZERO_PART | features.DISPERSION_FORMULA
    ) | features.CENSORING

    @cached_property
    def point(self) -> JointPoint:
        """The likelihood evaluated at the estimates."""
        return self.likelihood.at(self.estimate.parameters)

    @property
    def outcome(self) -> str:
        return self.estimate.outcome

    @property
    def iterations(self) -> int:
        return self.estimate.iterations

    @cached_property
    @np.errstate(all="ignore")
    def notes(self) -> tuple[str, ...]:
        estimated = [(auxiliary, self.shape[auxiliary.name]) for auxiliary in self.family.constants]
        limits = (
            {np.inf: auxiliary.at_infinity, 0: auxiliary.at_zero}.get(value, auxiliary.undetermined)
            for auxiliary, value in estimated
            if not 0 < value < np.inf
        )
        return tuple(filter(None, (*limits, *self.family.notes(self), FRAGILE * self.estimate.is_fragile)))

    @cached_property
    def reported(self) -> Floats:
        return self.family.reported(self.response, self.likelihood.width)

    @cached_property
    @np.errstate(all="ignore")
    def estimates(self) -> Floats:
        signs = np.sign(self.reported @ self.estimate.runaway)
        for part, eta in zip(self.parts, self.point.etas, strict=False):
            # Where a part is at the same limit in every row, its intercept has gone there and no slope matters.
            all_infinite = part.prefix and part.design.formula.intercept and self.infinite[part.columns].all()
            if all_infinite and not np.ptp(np.sign(eta)):
                signs[part.columns], signs[part.columns.start] = 0, np.sign(eta[0])
        limits = np.where(self.infinite & (signs != 0) & self.converged, np.copysign(np.inf, signs), np.nan)
        return np.where(self.finite, self.reported @ self.estimate.parameters, limits)

    @cached_property
    def aliased(self) -> Mask:
        return np.abs(self.reported) @ self.estimate.aliased > 0

    @cached_property
    def infinite(self) -> Mask:
        return self.estimate.is_flat(self.reported) & ~self.aliased

    @property
    def information_root(self) -> Floats:
        return self.estimate.covariance_root

    @property
    @np.errstate(all="ignore")
    def scores(self) -> Gradients:
        scores = self.point.row_scores
        return replace(scores, slopes=[slope * self.likelihood.copies for slope in scores.slopes])

    @cached_property
    @np.errstate(all="ignore")
    def information_shares(self) -> Floats:
        """Each row's share of the observed information, averaged over the parts that have predictors."""
        # On the straightened columns, since a covariance of the design's own loses twice the digits that they do.
        point, root, shares = self.estimate.point, self.estimate.working_root, np.zeros(self.n)
        predictors = point.likelihood.predictors
        for i, j, values in point.rows.curvature():
            left, right = predictors[i], predictors[j]
            covariance = root[left.columns] @ root[right.columns].T
            shares += (1 + (i != j)) * values * left.matrix.paired_products(covariance, right.matrix)
        shares *= self.case_weights / len(self.family.sides(self.response))
        return self.nan_unless_converged(np.where(shares > 1 - 1e-10, 1, np.maximum(shares, 0)))

    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        matrix = self.likelihood.predictors[part].matrix
        weights = self.point.rows.curvature_in(part)
        # An ordinal model is fitted with an intercept that it does not report.
        shown = np.arange(matrix.width) >= matrix.width - self.parts[part].design.width
        return matrix.keep(shown), np.maximum(weights, 0) * self.likelihood.copies

    @property
    def df_residual(self) -> float:
        return self.cases - self.df_model - self.family.extra_parameters

    @cached_property
    @np.errstate(all="ignore")
    def log_likelihood(self) -> float:
        return -float(self.estimate.point.deviance) / 2 if self.converged and self.has_likelihood else np.nan

    @cached_property
    @np.errstate(all="ignore")
    def unit_deviances(self) -> Floats:
        saturated = self.family.saturated_likelihood(self.point)
        return self.nan_unless_converged(np.maximum(2 * (saturated - self.point.rows.values), 0))

    @property
    def deviance(self) -> float:
        return float(self.unit_deviances @ self.likelihood.copies)

    @cached_property
    def shape(self) -> dict[str, float]:
        shape, constants = {}, self.family.constants if self.converged else ()
        for place, auxiliary in enumerate(constants, self.likelihood.width - len(constants)):
            log = self.point.parameters[place]
            at_limit = np.inf if log > 10 else 0.0 if log < -10 else np.nan
            is_flat = self.estimate.is_flat(np.eye(len(self.point.parameters))[[place]])[0]
            shape[auxiliary.name] = at_limit if is_flat else float(np.exp(log))
        return shape

    def predictor_std_errors(self, block: int) -> Floats:
        """The model-based standard error of each row's value of one linear predictor."""
        predictor = self.likelihood.predictors[block]
        return np.sqrt(predictor.matrix.squared_norms(self.information_root[predictor.columns]))

    def likelihood_without_terms(self, terms: list[Term], averaged: bool = False) -> JointLikelihood:
        matrices = [
            matrix
            if design.formula is self.design.formula.dispersion
            else matrix_without(design, matrix, terms, averaged)
            for matrix, design in zip(self.likelihood.matrices, self.designs, strict=True)
        ]
        return replace(self.likelihood, matrices=matrices)

    @property
    def variances(self) -> Floats:
        return np.maximum(self.moments[2], 1e-14 if self.family.discrete and self.response.trials is None else 1e-300)

    @cached_property
    @np.errstate(all="ignore")
    def mean_weights(self) -> Floats:
        """Each row's working weight in the first linear predictor: from the mean and variance, if those tell it."""
        if self.is_censored:
            return self.weighted_design(0)[1]
        _, _, (slope, *_) = next(self.family.means(self.point))
        return np.nan_to_num(self.likelihood.copies * slope**2 / self.variances, posinf=0)

    def nan_unless_converged(self, values: Floats) -> Floats:
        return values if self.converged else np.full(values.shape, np.nan)

    @cached_property
    @np.errstate(all="ignore")
    def moments(self) -> Floats:
        """Each row's fitted value, residual and variance."""
        return self.nan_unless_converged(np.array(self.family.residuals(self.point)))

    @property
    def case_weights(self) -> Floats:
        """The weight of one case in each row."""
        return self.likelihood.copies / self.cases_per_row

    @property
    def fitted(self) -> Floats:
        return self.moments[0]
