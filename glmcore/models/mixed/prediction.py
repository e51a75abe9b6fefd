"""What a mixed model predicts for a known, typical, new or average group."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmcore.design.groups import Groups
from glmcore.design.predictors import Mean
from glmcore.errors import InputError
from glmcore.families.distributional import DistributionalFamily
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.mixed.effects import TermRows
from glmcore.inference.base import Uncertainty, wald_quantile
from glmcore.models.joint_prediction import JointPredictions
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.mixed.grouped_rows import GroupedRows, mix_over_normal_eta, shift_point, with_added_offset
from glmcore.models.mixed.residuals import MixedResiduals
from glmcore.models.standard_errors import MixedErrors
from glmcore.support.arrays import Floats, Integers, Mask


@dataclass(frozen=True, eq=False, repr=False)
class MixedPredictions(JointPredictions):
    fit: MixedFit
    errors: MixedErrors
    residuals: MixedResiduals = field(kw_only=True)

    def _group_codes(self, groups: Groups, rows: pd.DataFrame) -> Integers | None:
        if self.levels is None:
            return groups.codes_for(rows)
        inner, levels = self.fit.random_effects.groupings[self.levels[0]], self.levels[1]
        is_within = groups is inner or inner.is_constant(groups.codes)
        return np.broadcast_to(groups.codes[inner.members[levels]], len(rows)) if is_within else None

    def _place_in_groups(self, rows: pd.DataFrame, unnamed_is_new: bool) -> tuple[list[TermRows], Mask]:
        """Each term's groups and columns at the rows, and which are complete. An unnamed group is typical or new."""
        placements, unknown = [], np.full(len(rows), -1)
        for each in self.fit.random_effects.terms:
            codes = self._group_codes(each.groups, rows) if self.groups == "own" else None
            is_typical = self.groups == "typical" or (self.groups == "own" and codes is None and not unnamed_is_new)
            columns = np.zeros((len(each.columns), len(rows))) if is_typical else each.columns_for(rows)
            placements.append(TermRows(unknown if codes is None else codes, columns))
        return placements, np.all([np.isfinite(place.columns).all(axis=0) for place in placements], axis=0)

    def _grouped_rows(self, rows: pd.DataFrame) -> tuple[GroupedRows, Mask]:
        """The complete rows with their groups, and which rows they are."""
        point, complete = self.evaluate_at(rows)
        placements, usable = self._place_in_groups(rows, unnamed_is_new=False)
        likelihood = point.likelihood if usable.all() else point.likelihood.rows(usable[complete])
        complete = complete & usable
        return GroupedRows(self.fit.estimate, likelihood, [place.rows(complete) for place in placements]), complete

    @property
    def averaging_scale(self) -> str:
        return "link" if self.fit.family.mean_follows_link and self.groups != "average" else "response"

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        grouped, complete = self._grouped_rows(rows)
        return self._predicted_means(grouped, scale), complete

    def _predicted_means(self, grouped: GroupedRows, scale: str) -> list[Mean]:
        if scale == "link" and not isinstance(self.fit.family, DistributionalFamily):
            raise InputError(f"The {self.fit.family.title} family has no single link scale. Use the response scale.")
        if scale == "link":
            found = [Mean(grouped.point.etas[0], grouped.link_gradients())]
        else:
            found = grouped.averages() if self.groups == "average" else grouped.means()
        return [self._mask_undetermined(mean) for mean in found]

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        """Means with limits that allow for a known group's error in its effects, or for how new groups differ."""
        grouped, complete = self._grouped_rows(rows)
        means = self._predicted_means(grouped, scale)
        band, link = np.full((3, len(rows), len(means)), np.nan), self.fit.family.interval_link(self.fit.link)
        known, new = (0.0, 0.0) if self.groups == "average" else grouped.variances(self.errors.restricted_effects)
        for i, mean in enumerate(means):
            squared = mean.gradients.slopes[0] ** 2
            own = self.errors.inference.of_rows(mean.gradients)
            between = self._new_group_variance(new, grouped, own)
            uncertainty = self._add_variances(own, known * squared, between * squared)
            slopes = 1 if scale == "link" else np.abs(link.derivative(link.to_eta(mean.values), mean.values))
            uncertainty = uncertainty.only(np.asarray(self._undetermined_slope(mean.gradients) <= 1e-3 * slopes))
            if scale == "link":
                band[:, complete, i] = mean.values, *uncertainty.limits(mean.values, level)
            else:
                band[:, complete, i] = self._band_from_response(mean.values, uncertainty, level)
        return band.reshape(3, -1)

    def _df_between(self, own: Uncertainty) -> Floats:
        """The df between groups: one less than their number, or the mean's own where predictors use some up."""
        return np.fmin(max(min(groups.count for groups in self.fit.random_effects.groupings) - 1, 1), own.df)

    def _new_group_variance(self, between: Floats | float, grouped: GroupedRows, own: Uncertainty) -> Floats | float:
        """The variance between groups, raised where it is too near zero to trust (Box and Tiao, 1973, section 5.2).

        The share of a group's variance that is its sampling error has a Gamma posterior, which is cut off at 1.
        """
        if self.groups == "average" or self.errors.inference.df == np.inf or not grouped.has_new_groups:
            return between
        sampling, weights = np.zeros(()), np.maximum(self.fit.case_derivatives[1], 0) * self.fit.response.counts
        for each, place in zip(self.fit.random_effects.terms, grouped.placements, strict=True):
            covariance = np.linalg.pinv((each.columns * weights) @ each.columns.T / each.groups.count, 1e-15)
            sampling = sampling + np.sum(covariance @ place.columns * place.columns, axis=0) * (place.codes < 0)
        shape = self._df_between(own) / 2
        rate = shape * (between + sampling) / sampling
        raised = (between + sampling) * special.gammainc(shape, rate) / special.gammainc(shape + 1, rate) - sampling
        return np.where(sampling > 0, raised, between)

    def _add_variances(self, own: Uncertainty, within: Floats | float, between: Floats | float) -> Uncertainty:
        """The uncertainty with two further variances, whose degrees of freedom are pooled as by Welch (1947)."""
        if not (np.any(within) or np.any(between)):
            return own
        total = own.errors**2 + within + between
        if self.errors.inference.df == np.inf:
            return Uncertainty(np.sqrt(total), own.df)
        df_denominator = (own.errors**2 / np.sqrt(own.df) + between / np.sqrt(self._df_between(own))) ** 2
        df_denominator += within**2 / max(self.fit.df_residual, 1)
        return Uncertainty(np.sqrt(total), total**2 / df_denominator)

    def _band_from_response(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        link = self.fit.family.interval_link(self.fit.link)
        eta = link.to_eta(values)
        errors = uncertainty.errors / np.abs(link.derivative(eta, values))
        return self._band_from_link_scale(eta, Uncertainty(errors, uncertainty.df), level, values)

    def _band_from_link_scale(self, eta: Floats, uncertainty: Uncertainty, level: float, values: Floats) -> Floats:
        link = self.fit.family.interval_link(self.fit.link)
        ends = link.mean(np.clip(uncertainty.limits(eta, level), *link.eta_range_for(self.fit.family.mean_range)))
        return np.vstack([values, np.minimum(*ends), np.maximum(*ends)])

    @np.errstate(all="ignore")
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        if self.averaging_scale == "link":
            return self._band_from_link_scale(values, uncertainty, level, self.fit.link.mean(values))
        return self._band_from_response(values, uncertainty, level)

    def _rows_as_new_observations(self, rows: pd.DataFrame, response: Any = None) -> GroupedRows:
        likelihood = self._padded_likelihood(rows, response)
        return GroupedRows(self.fit.estimate, likelihood, self._place_in_groups(rows, unnamed_is_new=True)[0])

    @np.errstate(all="ignore")
    def distribution(self, rows: pd.DataFrame | None = None, response: Any = None) -> Any:
        """The response's distribution. A fitted row's is what the other rows of its groups predict."""
        if not self.fit.converged:
            return None
        if rows is None:
            return self.residuals.leave_one_out_distribution
        grouped = self._rows_as_new_observations(rows, response)
        return mix_over_normal_eta(grouped.point, np.add(*grouped.variances(self.fit.random_effects.effects)))

    @np.errstate(all="ignore")
    def predictive_mixture(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        grouped = self._rows_as_new_observations(rows)
        variances = np.add(*grouped.variances(self.errors.restricted_effects))
        errors = self.errors.inference.of_rows(grouped.link_gradients()).errors
        return [(1.0, mix_over_normal_eta(self.errors.at_restricted_spread(grouped.point), variances + errors**2))]

    @np.errstate(all="ignore")
    def _error_of_new_observations(self, rows: pd.DataFrame) -> Uncertainty:
        """New observations' error about their means, on the link scale. Only in a linear model is it exactly normal."""
        grouped = self._rows_as_new_observations(rows)
        (known, new), point = grouped.variances(self.errors.restricted_effects), grouped.point
        if self.fit.is_linear:
            own = self.fit.family.distribution(point).var()
        else:
            (_, _, (slope, *_)), *_ = self.fit.family.means(point)
            own = self.fit.family.residuals(point)[2] / slope**2
        return self._add_variances(self.errors.inference.of_rows(grouped.link_gradients()), known + own, new)

    def prediction_df(self, rows: pd.DataFrame) -> Floats | float:
        return np.inf if self.errors.inference.df == np.inf else self._error_of_new_observations(rows).df

    def normal_limits(self, rows: pd.DataFrame, means: Floats, level: float) -> Floats:
        return self._error_of_new_observations(rows).limits(means, level)

    @np.errstate(all="ignore")
    def range_over_groups(self, groups: Groups, row: pd.DataFrame, level: float) -> Floats:
        (grouped, complete), random = replace(self, groups="new")._grouped_rows(row), self.fit.random_effects
        if not complete.all():
            return np.full(2, np.nan)
        pairs = zip(random.terms, grouped.placements, strict=True)
        own = [TermRows(place.codes, place.columns * (each.groups is groups)) for each, place in pairs]
        half_width = wald_quantile(level) * np.sqrt(random.effects.new_variances(own))
        ends = (shift_point(grouped.point, sign * half_width) for sign in (-1, 1))
        return np.array([list(self.fit.family.means(end))[-1][0][0] for end in ends])

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        """New responses, as draws by rows. Each draw has new group effects."""
        if not self.fit.converged:
            return super().simulate(count, seed)
        random, draws, fitted = np.random.default_rng(seed), [], self.fit.random_effects
        for _ in range(count):
            pairs = zip(fitted.effects.factors, fitted.terms, strict=True)
            effects = [factor @ random.normal(size=(len(factor), each.groups.count)) for factor, each in pairs]
            shift = fitted.effects.totals(effects, fitted.placements)
            point = with_added_offset(self.fit.likelihood, shift).at(self.fit.estimate.parameters)
            draws.append(self._draw(point, random))
        return np.array(draws)

    def _draw(self, point: JointPoint, random: np.random.Generator) -> Floats:
        return mix_over_normal_eta(point, np.zeros(1)).rvs(size=self.fit.n, random_state=random)
