"""A model with a row likelihood of several linear predictors, such as a hurdle or an ordinal one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Design, Part
from glmcore.design.predictors import Gradients, Mean
from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.families.joint import JointFamily
from glmcore.families.links import Link
from glmcore.fitting.basis import FRAGILE
from glmcore.fitting.joint import JointLikelihood, JointPoint
from glmcore.fitting.joint_estimation import JointEstimate, estimate_jointly
from glmcore.fitting.restricted import Restricted, WorkingModel, restricted
from glmcore.fitting.working_model import working_model
from glmcore.formula.terms import Term
from glmcore.inference.base import Inference, Uncertainty
from glmcore.inference.profile import profile_limits
from glmcore.inference.small_sample import small_sample
from glmcore.models.base import Model
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property

MOST_ROWS_IF_VAGUE = 20_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointModel(Model):
    """Where weights are frequencies, residuals and influence are those of one case in the row."""

    designs: list[Design]
    likelihood: JointLikelihood  # on the designs' own columns
    estimate: JointEstimate

    @property
    def family(self) -> JointFamily:
        return self.likelihood.family

    @property
    def link(self) -> Link:
        return self.likelihood.link

    @property
    def response(self) -> Response:
        return self.likelihood.response

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return self.family.parts(self.designs, self.response, self.link)

    @cached_property
    def point(self) -> JointPoint:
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
        if not self.converged:
            return ()
        lost = [(auxiliary, self.shape[auxiliary.name]) for auxiliary in self.family.constants]
        limits = (
            {np.inf: auxiliary.at_infinity, 0: auxiliary.at_zero}.get(value, auxiliary.undetermined)
            for auxiliary, value in lost
            if not 0 < value < np.inf
        )
        return tuple(
            filter(None, (*limits, *self.family.notes(self), FRAGILE * self.estimate.is_fragile, *super().notes))
        )

    @cached_property
    def reported(self) -> Floats:
        return self.family.reported(self.response, self.likelihood.width)

    @cached_property
    @np.errstate(all="ignore")
    def estimates(self) -> Floats:
        signs = np.sign(self.reported @ self.estimate.runaway)
        for part, eta in zip(self.parts, self.point.etas, strict=False):
            # Where a part is at the same limit in every row, its intercept has gone there and no slope matters.
            lost = part.prefix and part.design.formula.intercept and self.infinite[part.columns].all()
            if lost and not np.ptp(np.sign(eta)):
                signs[part.columns], signs[part.columns.start] = 0, np.sign(eta[0])
        limits = np.where(self.infinite & (signs != 0) & self.converged, np.copysign(np.inf, signs), np.nan)
        return np.where(self.finite, self.reported @ self.estimate.parameters, limits)

    @cached_property
    def aliased(self) -> Mask:
        return np.abs(self.reported) @ self.estimate.aliased > 0

    @cached_property
    def infinite(self) -> Mask:
        return self.estimate.is_flat(self.reported) & ~self.aliased

    @cached_property
    def has_profile(self) -> bool:
        return super().has_profile and not (self.n > MOST_ROWS_IF_VAGUE and self.family.is_vague(self))

    def profile_limits(self, level: float) -> Floats:
        contrasts, point = self.reported[self.finite], self.estimate.point
        working = contrasts @ self.estimate.to_model
        origin = contrasts @ self.estimate.parameters - working @ point.coefficients
        return origin + profile_limits(point, working, self.inference.deviance_rises(contrasts, level))

    @property
    def information_root(self) -> Floats:
        return self.estimate.covariance_root

    @cached_property
    def restricted(self) -> Restricted:
        return restricted(self.working_model())

    def working_model(self) -> WorkingModel:
        working = self.estimate.point.likelihood
        designs = [predictor.matrix for predictor in working.predictors]
        penalty = 0 if working.penalty is None else working.penalty.matrix
        found = working_model(self.point, self.estimate, designs, penalty)
        return replace(found, is_restricted=bool(self.smooths) and not self.spec.dispersion)

    def small_sample_inference(self) -> Inference:
        found, of_spread = self.restricted, self._spread_columns if self.design.formula.dispersion else None
        of_mean = self.estimate.from_working[:, : len(found.root)]
        return small_sample(self.estimate.covariance_root, found, of_mean, of_spread)

    @property
    def _spread_columns(self) -> Floats:
        """The parameters' change for a change in each working parameter of the first auxiliary."""
        to_model, own = self.estimate.from_working, self.likelihood.predictors[-len(self.family.auxiliaries)].columns
        return to_model[:, np.flatnonzero(to_model[own].any(axis=0))]

    @property
    @np.errstate(all="ignore")
    def scores(self) -> Gradients:
        scores = self.point.row_scores
        return replace(scores, slopes=[slope * self.likelihood.copies for slope in scores.slopes])

    @property
    def df_residual(self) -> float:
        return self.cases - self.df_model - self.family.extra_parameters

    @property
    def df_null(self) -> float:
        return self.df_residual + self.coefficient_df[[c.moves_the_mean for c in self.coefficients]].sum().item()

    @cached_property
    @np.errstate(all="ignore")
    def log_likelihood(self) -> float:
        return -float(self.estimate.point.deviance) / 2 if self.converged and self.has_likelihood else np.nan

    @cached_property
    @np.errstate(all="ignore")
    def _unit_deviances(self) -> Floats:
        return self._if_converged(np.maximum(2 * (self.family.saturated(self.point) - self.point.rows.values), 0))

    @property
    def deviance(self) -> float:
        return float(self._unit_deviances @ self.likelihood.copies)

    @cached_property
    def null_deviance(self) -> float:
        return self.deviance + self.without_terms(self.design.formula.all_terms)[0]

    @property
    def dispersion_ratio(self) -> float:
        return np.nan if self.categories else super().dispersion_ratio

    @cached_property
    def shape(self) -> dict[str, float]:
        shape, constants = {}, self.family.constants if self.converged else ()
        errors = self.inference if self.is_robust else self.classical_inference
        for place, auxiliary in enumerate(constants, self.likelihood.width - len(constants)):
            log = self.point.parameters[place]
            if self.estimate.is_flat(np.eye(len(self.point.parameters))[[place]])[0]:
                shape[auxiliary.name] = np.inf if log > 10 else 0.0 if log < -10 else np.nan
            else:
                shape[auxiliary.name] = float(np.exp(log))
                shape[f"{auxiliary.name}_std_error"] = float(np.exp(log) * np.linalg.norm(errors.root[place]))
        return shape

    def predictor_errors(self, block: int) -> Floats:
        """Of each row's value of one linear predictor, under the model's own errors."""
        predictor = self.likelihood.predictors[block]
        return np.sqrt(predictor.matrix.squared_norms(self.information_root[predictor.columns]))

    def against_null(self) -> tuple[str, float]:
        return "likelihood ratio", self.null_deviance - self.deviance

    @np.errstate(all="ignore")
    def without_terms(self, terms: list[Term]) -> tuple[float, int]:
        if not terms:
            return 0.0, 0
        smaller = estimate_jointly(self._likelihood_without(terms))
        fitted = self.converged and smaller.outcome == "converged"
        rise = float(smaller.point.deviance - self.estimate.point.deviance) if fitted else np.nan
        return rise, int(np.sum(~self.estimate.aliased)) - int(np.sum(~smaller.aliased))

    def _likelihood_without(self, terms: list[Term]) -> JointLikelihood:
        matrices = [
            matrix if design.formula is self.design.formula.dispersion else matrix.keep(~design.columns_of(terms))
            for matrix, design in zip(self.likelihood.matrices, self.designs, strict=True)
        ]
        return replace(self.likelihood, matrices=matrices)

    @property
    def _variances(self) -> Floats:
        return np.maximum(
            self._residuals[2], 1e-14 if self.family.discrete and self.response.trials is None else 1e-300
        )

    @cached_property
    @np.errstate(all="ignore")
    def mean_weights(self) -> Floats:
        """What each row is expected to say of the first linear predictor, judged by the mean and variance alone."""
        _, _, (slope, *_) = next(self.family.means(self.point))
        return np.nan_to_num(self.likelihood.copies * slope**2 / self._variances, posinf=0)

    def _if_converged(self, values: Floats) -> Floats:
        return values if self.converged else np.full(values.shape, np.nan)

    @cached_property
    @np.errstate(all="ignore")
    def _residuals(self) -> Floats:
        return self._if_converged(np.array(self.family.residuals(self.point)))

    @property
    def _emphasis(self) -> Floats:
        """The weight of one case."""
        return self.likelihood.copies / (1 if self.frequencies is None else self.frequencies)

    @property
    def _single_copies(self) -> Floats:
        return self.likelihood.copies / self.response.counts

    @property
    def fitted(self) -> Floats:
        return self._residuals[0]

    @property
    def response_residuals(self) -> Floats:
        return self._residuals[1]

    @cached_property
    def pearson_residuals(self) -> Floats:
        return self.response_residuals * np.sqrt(self._single_copies / self._variances)

    @cached_property
    def deviance_residuals(self) -> Floats:
        return np.copysign(np.sqrt(self._unit_deviances * self._single_copies), self.response_residuals)

    @cached_property
    def leverage(self) -> Floats:
        return self.information_shares

    @cached_property
    @np.errstate(all="ignore")
    def information_shares(self) -> Floats:
        """The row's share of the observed information, averaged over the parts that have predictors."""
        # On the straightened columns, since a covariance of the design's own loses twice the digits that they do.
        point, root, shares = self.estimate.point, self.estimate.working_root, np.zeros(self.n)
        predictors = point.likelihood.predictors
        for i, j, values in point.rows.curvature():
            left, right = predictors[i], predictors[j]
            covariance = root[left.columns] @ root[right.columns].T
            shares += (1 + (i != j)) * values * left.matrix.paired_products(covariance, right.matrix)
        shares *= self._emphasis / len(self.family.sides(self.response))
        return self._if_converged(np.where(shares > 1 - 1e-10, 1, np.maximum(shares, 0)))

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        """From one Newton step of the fit without the row."""
        room = np.where(self.leverage < 1, 1 - self.leverage, np.nan)
        return (
            self.point.row_scores.squared_norms(self.information_root)
            * (self._emphasis / room) ** 2
            / max(self.rank, 1)
        )

    @cached_property
    @np.errstate(all="ignore")
    def _position(self) -> tuple[str, Floats]:
        return self.family.position(self.point)

    @property
    def position(self) -> Floats:
        return self._if_converged(self._position[1])

    @property
    def position_title(self) -> str:
        return self._position[0]

    def _at(self, rows: pd.DataFrame) -> tuple[JointPoint, Mask]:
        built = [design.for_rows(rows) for design in self.designs]
        complete = np.all([known for _, _, known in built], axis=0)
        kept = [slice(None) if complete.all() else complete[known] for _, _, known in built]
        likelihood = replace(
            self.likelihood,
            matrices=[matrix.rows(some) for (matrix, _, _), some in zip(built, kept, strict=True)],
            offsets=[offset[some] for (_, offset, _), some in zip(built, kept, strict=True)],
            response=replace(self.response.typical(complete.sum()), y=np.zeros(complete.sum())),
        )
        return likelihood.at(self.estimate.parameters), complete

    @np.errstate(all="ignore")
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        if not self.converged:
            return None
        if rows is None:
            return self.family.distribution(self.point)
        likelihood = self._padded(rows)
        if response is not None:
            likelihood = replace(likelihood, response=replace(response, y=likelihood.response.y))
        return self.family.distribution(likelihood.at(self.estimate.parameters))

    def _padded(self, rows: pd.DataFrame) -> JointLikelihood:
        """A row that is incomplete or undetermined gets NaN throughout."""
        point, complete = self._at(rows)
        known = np.all([~np.isnan(mean.values) for mean in self._means_at(point)], axis=0)
        return (point.likelihood if complete.any() else self.likelihood).padded(
            np.flatnonzero(complete), known, len(rows)
        )

    @np.errstate(all="ignore")
    def plausible_distributions(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        likelihood, root = self._padded(rows), self.inference.root
        # Orthogonal draws and their mirror images have exactly the right mean, and with few parameters the covariance.
        count = 24
        left, _, right = np.linalg.svd(
            np.random.default_rng(0).normal(size=(count, root.shape[1])), full_matrices=False
        )
        draws = left @ right * np.sqrt(max(count, root.shape[1])) @ root.T
        centre = self.at_restricted_spread(likelihood.at(self.estimate.parameters)).parameters
        return [(0.5 / count, self.family.distribution(likelihood.at(centre + draw))) for draw in (*draws, *-draws)]

    def prediction_df(self, rows: pd.DataFrame) -> Floats | float:
        return np.inf

    def at_restricted_spread(self, point: JointPoint) -> JointPoint:
        """With the spread at its restricted estimate, as that of maximum likelihood is too small."""
        if not (self.has_small_sample_errors and self.family.auxiliaries):
            return point
        return point.likelihood.at(point.coefficients + self._spread_columns @ self.restricted.spread_step)

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        if scale == "link":
            raise InputError(f"The {self.family.title} family has no single link scale. Use the response scale.")
        point, complete = self._at(rows)
        return self._means_at(point), complete

    def _means_at(self, point: JointPoint) -> list[Mean]:
        found, width = self.family.means(point), len(point.parameters)
        return [self._if_determined(Mean(values, Gradients(each, slopes, width))) for values, each, slopes in found]

    def _if_determined(self, mean: Mean) -> Mean:
        typical = 1 if self.categories else np.abs(self.response.y).mean()
        undetermined = self._drift(mean.gradients) > 1e-4 * (np.abs(mean.values) + typical)
        return replace(mean, values=np.where(undetermined | (not self.converged), np.nan, mean.values))

    def _drift(self, gradients: Gradients) -> Floats | float:
        """How fast each row's value moves in the directions that the data leaves open."""
        loose = np.hstack([self.estimate.null_space, self.estimate.flat])
        return np.sqrt(gradients.squared_norms(loose)) if loose.size else 0.0

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        means, complete = self.means(rows, scale)
        band, link = np.full((3, len(rows), len(means)), np.nan), self.family.band_link(self.link)
        for i, mean in enumerate(means):
            uncertainty = self.inference.of_rows(mean.gradients)
            at_limit = self._drift(mean.gradients) > 1e-3 * link.slope(link.of_mean(mean.values), mean.values)
            band[:, complete, i] = self.band_around(mean.values, uncertainty.only(~at_limit), level)
        return band.reshape(3, -1)

    @property
    def averaging_scale(self) -> str:
        return "response"

    @np.errstate(all="ignore")
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        """Made on the log or logit scale, so that the limits stay in range."""
        link = self.family.band_link(self.link)
        eta = link.of_mean(values)
        return np.vstack(
            [values, link.mean(eta + uncertainty.half_widths(level) / link.slope(eta, values) * [[-1], [1]])]
        )
