"""A fitted mixed model, and what it predicts for a known, typical, new or average group."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from glmcore.design.groups import Groups
from glmcore.design.predictors import Mean
from glmcore.errors import InputError
from glmcore.families.distributional import DistributionalFamily
from glmcore.fitting.mixed.effects import Placement
from glmcore.inference.base import Uncertainty
from glmcore.models.mixed.fitted import GroupedFit
from glmcore.models.mixed.rows import GroupedRows, spread_around
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedModel(GroupedFit):
    groups: str = "own"  # whom new rows stand for: one of `GROUPS`
    chosen: tuple[Groups, Integers | int] | None = None  # their own levels, where the rows are not to name them

    def for_groups(self, groups: str) -> Self:
        super().for_groups(groups)
        if groups == "average" and not self.has_average:
            raise InputError("Under an inverse link the average over groups is not finite. Use the log link.")
        if groups != self.groups and groups not in self._views:
            self._views[groups] = self._seen_as(groups, None)
        return self if groups == self.groups else self._views[groups]

    def in_levels(self, groups: Groups, levels: Integers | int) -> Self:
        """With new rows in one level, or each in its own; and in whichever wider groups those lie within."""
        return self._seen_as("own", (groups, levels))

    def _seen_as(self, groups: str, chosen: tuple[Groups, Integers | int] | None) -> Self:
        """A view shares the errors that have been worked out, as they do not depend on whom new rows stand for."""
        view, shared = replace(self, groups=groups, chosen=chosen), ("restricted", "effects_for_intervals")
        vars(view).update({name: vars(self)[name] for name in shared if name in vars(self)})
        return view

    @cached_property
    def _views(self) -> dict[str, Self]:
        return {}

    @property
    def has_average(self) -> bool:
        return not self.parts[0].link.startswith("inverse")

    @property
    def averaged(self) -> Self:
        return self.for_groups("average" if self.has_average else "typical")

    def _codes_for(self, groups: Groups, rows: pd.DataFrame) -> Integers | None:
        if self.chosen is None:
            return groups.codes_for(rows)
        inner, levels = self.chosen
        is_within = groups is inner or inner.is_constant(groups.codes)
        return np.broadcast_to(groups.codes[inner.members[levels]], len(rows)) if is_within else None

    def _placed(self, rows: pd.DataFrame, unsaid_is_new: bool) -> tuple[list[Placement], Mask]:
        """Rows that do not name their groups stand for a typical group, or else for a new one."""
        placements, unknown = [], np.full(len(rows), -1)
        for each in self.varying:
            codes = self._codes_for(each.groups, rows) if self.groups == "own" else None
            is_typical = self.groups == "typical" or (self.groups == "own" and codes is None and not unsaid_is_new)
            columns = np.zeros((len(each.columns), len(rows))) if is_typical else each.columns_for(rows)
            placements.append(Placement(unknown if codes is None else codes, columns))
        return placements, np.all([np.isfinite(place.columns).all(axis=0) for place in placements], axis=0)

    def grouped_rows(self, rows: pd.DataFrame) -> tuple[GroupedRows, Mask]:
        """Those that are complete, and which they are."""
        (point, complete), (placements, usable) = self._at(rows), self._placed(rows, unsaid_is_new=False)
        likelihood = point.likelihood if usable.all() else point.likelihood.rows(usable[complete])
        complete = complete & usable
        return GroupedRows(self.estimate, likelihood, [place.rows(complete) for place in placements]), complete

    @property
    def averaging_scale(self) -> str:
        has_one = isinstance(self.family, DistributionalFamily) and self.family.mean_follows_link
        return "link" if has_one and self.groups != "average" else "response"

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        grouped, complete = self.grouped_rows(rows)
        return self._means_of(grouped, scale), complete

    def _means_of(self, grouped: GroupedRows, scale: str) -> list[Mean]:
        if scale == "link" and not isinstance(self.family, DistributionalFamily):
            raise InputError(f"The {self.family.title} family has no single link scale. Use the response scale.")
        if scale == "link":
            found = [Mean(grouped.point.etas[0], grouped.link_gradients())]
        else:
            found = grouped.averages() if self.groups == "average" else grouped.means()
        return [self._if_determined(mean) for mean in found]

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        """A known group's band allows for the error in its effects, and a new group's for how groups differ."""
        grouped, complete = self.grouped_rows(rows)
        means = self._means_of(grouped, scale)
        band, link = np.full((3, len(rows), len(means)), np.nan), self.family.band_link(self.link)
        known, new = (0.0, 0.0) if self.groups == "average" else grouped.variances(self.effects_for_intervals)
        for i, mean in enumerate(means):
            squared = mean.gradients.slopes[0] ** 2
            own = self.inference.of_rows(mean.gradients)
            uncertainty = self._widened(own, known * squared, self._for_a_new_group(new, grouped, own) * squared)
            slopes = 1 if scale == "link" else np.abs(link.slope(link.of_mean(mean.values), mean.values))
            uncertainty = uncertainty.only(np.asarray(self._drift(mean.gradients) <= 1e-3 * slopes))
            if scale == "link":
                band[:, complete, i] = mean.values, *uncertainty.limits(mean.values, level)
            else:
                band[:, complete, i] = self._band_on_response(mean.values, uncertainty, level)
        return band.reshape(3, -1)

    def _df_between(self, own: Uncertainty) -> Floats:
        """Predictors of whole groups use up degrees of freedom, which shows in the mean's `own`."""
        return np.fmin(max(min(groups.count for groups in self.groupings) - 1, 1), own.df)

    def _for_a_new_group(self, between: Floats | float, grouped: GroupedRows, own: Uncertainty) -> Floats | float:
        """The variance between groups, raised where it is too near zero to trust (Box and Tiao, 1973, section 5.2).

        The share of a group's variance that is its sampling error has a Gamma posterior, which is cut off at 1.
        """
        if self.groups == "average" or self.inference.df == np.inf or not grouped.has_new_groups:
            return between
        noise, weights = np.zeros(()), np.maximum(self._own_terms[1], 0) * self.response.counts
        for each, place in zip(self.varying, grouped.placements, strict=True):
            covariance = np.linalg.pinv((each.columns * weights) @ each.columns.T / each.groups.count, 1e-15)
            noise = noise + np.sum(covariance @ place.columns * place.columns, axis=0) * (place.codes < 0)
        shape = self._df_between(own) / 2
        rate = shape * (between + noise) / noise
        raised = (between + noise) * special.gammainc(shape, rate) / special.gammainc(shape + 1, rate) - noise
        return np.where(noise > 0, raised, between)

    def _widened(self, own: Uncertainty, within: Floats | float, between: Floats | float) -> Uncertainty:
        """With two further variances. Each has its own degrees of freedom, which are pooled as Welch pools them."""
        if not (np.any(within) or np.any(between)):
            return own
        total = own.errors**2 + within + between
        if self.inference.df == np.inf:
            return Uncertainty(np.sqrt(total), own.df)
        doubt = (own.errors**2 / np.sqrt(own.df) + between / np.sqrt(self._df_between(own))) ** 2
        doubt += within**2 / max(self.df_residual, 1)
        return Uncertainty(np.sqrt(total), total**2 / doubt)

    def _band_on_response(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        link = self.family.band_link(self.link)
        eta = link.of_mean(values)
        errors = uncertainty.errors / np.abs(link.slope(eta, values))
        return self._band_from_link(eta, Uncertainty(errors, uncertainty.df), level, values)

    def _band_from_link(self, eta: Floats, uncertainty: Uncertainty, level: float, values: Floats) -> Floats:
        link = self.family.band_link(self.link)
        ends = link.mean(np.clip(uncertainty.limits(eta, level), *link.range_for(self.family.mean_range)))
        return np.vstack([values, np.minimum(*ends), np.maximum(*ends)])

    @np.errstate(all="ignore")
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        if self.averaging_scale == "link":
            return self._band_from_link(values, uncertainty, level, self.link.mean(values))
        return self._band_on_response(values, uncertainty, level)

    def _for_observing(self, rows: pd.DataFrame, response: Any = None) -> GroupedRows:
        likelihood = self._padded(rows)
        if response is not None:
            likelihood = replace(likelihood, response=replace(response, y=likelihood.response.y))
        return GroupedRows(self.estimate, likelihood, self._placed(rows, unsaid_is_new=True)[0])

    @np.errstate(all="ignore")
    def distribution(self, rows: pd.DataFrame | None = None, response: Any = None) -> Any:
        """A fitted row's is the one that its groups' other rows predict, which the row itself has not pulled closer."""
        if not self.converged:
            return None
        if rows is None:
            return self._predictive
        grouped = self._for_observing(rows, response)
        return spread_around(grouped.point, np.add(*grouped.variances(self.effects)))

    @np.errstate(all="ignore")
    def plausible_distributions(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        grouped = self._for_observing(rows)
        variances = np.add(*grouped.variances(self.effects_for_intervals))
        errors = self.inference.of_rows(grouped.link_gradients()).errors
        return [(1.0, spread_around(self.at_restricted_spread(grouped.point), variances + errors**2))]

    @np.errstate(all="ignore")
    def error_of_new_observations(self, rows: pd.DataFrame) -> Uncertainty:
        """About their predicted means, on the link scale. Outside a linear model that is only roughly normal."""
        grouped = self._for_observing(rows)
        (known, new), point = grouped.variances(self.effects_for_intervals), grouped.point
        if self.is_linear:
            own = self.family.distribution(point).var()
        else:
            (_, _, (slope, *_)), *_ = self.family.means(point)
            own = self.family.residuals(point)[2] / slope**2
        return self._widened(self.inference.of_rows(grouped.link_gradients()), known + own, new)

    def prediction_df(self, rows: pd.DataFrame) -> Floats | float:
        return np.inf if self.inference.df == np.inf else self.error_of_new_observations(rows).df
