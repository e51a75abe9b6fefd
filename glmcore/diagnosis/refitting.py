"""Fit the models that remedies lead to, once each, and weigh them against the present one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from glmcore.comparison.common_rows import why_likelihoods_differ
from glmcore.comparison.groups import refit_comparably
from glmcore.comparison.jacobian import log_derivatives, log_jacobian, transformed_column
from glmcore.design.groups import Groups
from glmcore.errors import InputError
from glmcore.models.model import Model, ModelSpec
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

MANY_ROWS = 5_000  # past which a fit is too dear to spend on any but the first finding
# A remedy is weighed on this many rows, with at least so many events, where the table has several times more.
SAMPLE_ROWS, SAMPLE_EVENTS, LARGEST_SHARE = 40_000, 2_000, 0.25
FEWEST_GROUPS = 200  # in such a sample
Key = TypeVar("Key")


class Refits:
    """A cache of the fits that remedies lead to, with what each gains over the present model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._models: dict[ModelSpec, Model | None] = {}
        self._weighed: dict[ModelSpec, tuple[float, float]] = {}

    @cached_property
    def sample(self) -> "Refits":
        """The refits of a sample of a long table, in whole groups. For any other table, these very ones."""
        model = self.model
        has_sets = model.correlation or model.response.strata is not None or model.errors.choice.survey
        if model.n * LARGEST_SHARE < SAMPLE_ROWS or has_sets:
            return self
        response = model.response
        events = response.rarer_outcomes if model.is_share else np.count_nonzero(response.y * response.observed)
        if (share := max(SAMPLE_ROWS / model.n, SAMPLE_EVENTS / max(events, 1))) > LARGEST_SHARE:
            return self
        units = (
            max(model.random_effects.groupings, key=lambda each: each.count).codes
            if model.is_mixed
            else np.arange(model.n)
        )
        if units.max() * share < FEWEST_GROUPS:  # so few that each must keep some of its rows
            units = np.arange(model.n)
        is_taken = np.random.default_rng(0).random(units.max() + 1) < share
        recipe = replace(model.recipe, table=model.table.take(np.flatnonzero(model.used)[is_taken[units]]))
        with suppress(InputError):
            if (smaller := model.spec.fit(recipe, model.limits)).converged:
                return Refits(smaller)
        return self

    @property
    def scale(self) -> float:
        """How many times the rows of the sample the table has."""
        return self.model.n / self.sample.model.n

    def keeps_whole(self, groups: Groups) -> bool:
        """Whether these groups have about as many rows each in the sample as in the table."""
        own = next((each for each in self.sample.model.random_effects.groupings if each.name == groups.name), None)
        return own is not None and own.count * self.scale < 1.2 * groups.count

    def of(self, spec: ModelSpec) -> Model | None:
        """The model that a spec gives, or None if it is refused or does not converge."""
        if spec not in self._models:
            if self.model.n > MANY_ROWS:  # each fit holds a design as large as the model's own
                self._models = {}
            self._models[spec] = self._fit(spec)
        return self._models[spec]

    def _fit(self, spec: ModelSpec) -> Model | None:
        checkpoint()
        try:
            if self.changes_only_errors(spec):
                other = self.model.with_errors(spec.covariance, spec.cluster, spec.strata)
            else:
                other = spec.fit(self.model.recipe, self.model.limits)
        except InputError:
            return None
        return other if other.converged else None

    def _gain_and_added_parameters(self, spec: ModelSpec) -> tuple[float, float]:
        if self.sample is not self and spec.without == self.model.spec.without:
            gain, added = self.sample._gain_and_added_parameters(spec)
            return added + (gain - added) * self.scale, added  # what chance gains does not grow with the rows
        if spec not in self._weighed:
            old, new = self.model, self.of(spec)
            self._weighed[spec] = (
                (_gain(old, new), new.fit.parameter_count - old.fit.parameter_count) if new else (-np.inf, 0)
            )
        return self._weighed[spec]

    def changes_only_errors(self, spec: ModelSpec) -> bool:
        own = self.model.spec
        return replace(spec, covariance=own.covariance, cluster=own.cluster) == own

    def gain(self, spec: ModelSpec) -> float:
        """Twice the log-likelihood gained. NaN where the two cannot be compared, and −∞ where there is no fit."""
        return self._gain_and_added_parameters(spec)[0]

    def gains(self, specs: Mapping[Key, ModelSpec], enough: float) -> dict[Key, float]:
        """The `gain` of each spec that gives a fit, best first. The search stops at one that gains `enough`."""
        found = {}
        for key, spec in specs.items():
            if np.isfinite(gain := self.gain(spec)):
                found[key] = gain
                if gain >= enough:
                    break
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def added_parameters(self, spec: ModelSpec) -> float:
        return self._gain_and_added_parameters(spec)[1]

    def aic_saving(self, spec: ModelSpec) -> float:
        """How much lower the spec's AIC is than the present model's."""
        return self.gain(spec) - 2 * self.added_parameters(spec)


def aic_saving(old: Model, new: Model) -> float:
    """How much lower the new model's AIC is, or NaN where the two cannot be compared."""
    is_comparable = old.fit.has_likelihood and new.fit.has_likelihood and new.converged
    return _gain(old, new) - 2 * (new.fit.parameter_count - old.fit.parameter_count) if is_comparable else np.nan


def _gain(old: Model, new: Model) -> float:
    """Twice the log-likelihood that the new model gains, on the response's own scale. NaN if not comparable."""
    is_alike = old.design.formula.response == new.design.formula.response
    column = transformed_column([old, new])
    if old.n != new.n or not old.converged or not (is_alike or log_derivatives(new, column) is not None):
        return np.nan
    if any(each.stratified or each.is_censored for each in (old, new)) and why_likelihoods_differ(old, new):
        return np.nan
    if not (old.fit.has_likelihood and new.fit.has_likelihood):
        is_alike &= old.family.name == new.family.name
        return float(old.cases * np.log(np.divide(old.fit.deviance, new.fit.deviance))) if is_alike else np.nan
    before, after = (each.fit.log_likelihood + log_jacobian(each, column) for each, _ in refit_comparably([old, new]))
    return float(2 * (after - before))
