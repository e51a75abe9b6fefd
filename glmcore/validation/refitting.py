"""A model fitted again to some of its rows, and its forecasts for the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.fitting.glm.stacked import StackedGlm
from glmcore.formula.editing import write_formula
from glmcore.formula.syntax import walk
from glmcore.formula.terms import parse_formula
from glmcore.models import features
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Mask
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property
from glmcore.validation.cases import Cases, refit_on_rows, unused_name, with_censored_response, with_response
from glmcore.validation.forecasts import Forecasts, forecast, is_scored_in_pairs
from glmcore.validation.inseparable import inseparable_sets, repeated_rows, with_copies_apart

# Values to work on at once, so that a block of refits stays in the processor's cache.
BLOCK = 40_000
STACKABLE = features.BASIC | features.ROBUST  # what refits that skip `fit` allow for


@dataclass(frozen=True)
class Refitter:
    """Refits a model to resamples or folds of its rows, and forecasts from each refit."""

    model: Model
    cases: Cases
    log_scores: bool
    on_refits: Callable[[int], None] = lambda count: None  # told how many more are done

    @property
    def block(self) -> int:
        """How many refits to ask for at once."""
        return max(BLOCK // max(self.model.n, len(self.model.coefficients) ** 2 // 4), 1) if self._stack else 1

    @cached_property
    def keeps_copies_apart(self) -> bool:
        """Whether a set or a series that is drawn twice has to count as two."""
        return inseparable_sets(self.model) is not None

    def refit_resample(self, times: Floats) -> Model:
        """Refit with each row taken `times` times, choosing θ, smoothness, variances and any strength afresh."""
        checkpoint()
        model, (table, formula) = self.model, self._table_and_formula
        changes: dict[str, str | None] = {"formula": formula}
        if self.keeps_copies_apart and times.max() > 1:
            (rows, copies), name = repeated_rows(times), unused_name(table)
            own = replace(parse_formula(formula, list(table.columns)), correlation=model.design.formula.correlation)
            table, apart = table.iloc[rows].assign(**{name: copies}), with_copies_apart(own, name)
            changes = {"formula": write_formula(apart), "correlation": str(apart.correlation or "") or None}
        elif model.frequencies is None:
            table = table.iloc[repeated_rows(times)[0]]
        else:
            table = table.copy(deep=False)
            table[model.spec.weights] = (model.frequencies * times).round(9)
            table = table[times > 0]
        if model.penalty:
            changes["folds"] = None  # a resample may lack some of those that were named
            if times.max() > 1 and model.spec.cluster is None and model.frequencies is None:
                # Copies of one row in two folds would reward a penalty that is too weak.
                changes["cluster"] = name = unused_name(table)
                table = table.assign(**{name: repeated_rows(times)[0]})
        if not (trained := refit_on_rows(model, table, **changes)).converged:
            raise InputError("The fit did not converge.")
        return trained

    def forecast_every_row(self, times: Floats) -> tuple[Forecasts, Mask]:
        """Each resample's forecasts of all the rows, NaN where its refit failed; and which refits are separated."""
        means, scores = np.full(times.shape, np.nan), np.full(times.shape, np.nan) if self.log_scores else None
        fitted, separated = np.zeros((2, len(times)), dtype=bool)
        if self._stack is not None:
            fits = self._stack.fit(times)
            means, fitted, separated = fits.means, fits.fitted, fits.separated
        for i in np.flatnonzero(~fitted):
            try:
                made = forecast(trained := self.refit_resample(times[i]), self.cases, self.log_scores)
            except InputError:
                means[i] = np.nan
                continue
            means[i], separated[i] = made.means, self._is_separated(trained)
            if scores is not None:
                scores[i] = made.log_scores
        self.on_refits(len(times))
        return replace(Forecasts.of(self.model, self.cases, means), log_scores=scores), separated

    def forecast_resample(self, times: Floats) -> tuple[Forecasts, Forecasts]:
        """One resample's forecasts of itself, and of all the rows. They are NaN if its refit failed."""
        try:
            trained = self.refit_resample(times)
        except InputError:
            trained = self.model
        made = forecast(trained, self.cases, self.log_scores, blank=trained is self.model)
        self.on_refits(1)
        return made.resampled(times, self.keeps_copies_apart), made

    def forecast_held_out(self, shares: Floats, level: float | None = None) -> tuple[Forecasts, bool]:
        """Each row's forecast by the fit that left it out, and whether any of those fits is separated."""
        pieces, separated = zip(*self._forecasts_by_fold(shares[shares.any(axis=1)], level), strict=True)
        return Forecasts.concatenate(pieces), any(separated)

    def _forecasts_by_fold(self, shares: Floats, level: float | None) -> Iterator[tuple[Forecasts, bool]]:
        if self._stack is not None and level is None:
            for start in range(0, len(shares), self.block):
                some = shares[start : start + self.block].astype(float)
                stacked, separated = self.forecast_every_row(1 - some)
                for share, means, is_separated in zip(some, stacked.means, separated, strict=True):
                    yield replace(stacked, means=means, times=share).rows(share > 0), is_separated
            return
        failures = 0
        for fold, share in enumerate(shares):
            tested = np.flatnonzero(share)
            try:
                trained = self.refit_resample(1.0 - share)
            except InputError:
                if (failures := failures + 1) > len(shares) / 3:
                    raise
                trained = self.model
            made = forecast(trained, self.cases.rows(tested), self.log_scores, level, blank=trained is self.model)
            self.on_refits(1)
            # Each fold's fit has its own baseline and its own centre, so its rows are ranked only among themselves.
            yield (
                replace(made, times=share[tested].astype(float)).in_part(fold, len(shares)),
                self._is_separated(trained),
            )

    def _is_separated(self, trained: Model) -> bool:
        """Whether a refit has infinite estimates. Not so under a log score, which shows whether they matter.

        Nor among censored or matched rows, of which those that an infinite estimate touches have no forecast.
        """
        return not (self.log_scores or is_scored_in_pairs(self.model)) and bool(trained.fit.infinite.any())

    @cached_property
    def _table_and_formula(self) -> tuple[pd.DataFrame, str]:
        """A table and formula whose response keeps its meaning in any resample, as scale(y) would not."""
        model, node = self.model, self.model.design.formula.response
        if model.is_censored:
            return with_censored_response(model, self.cases.table)
        if model.response.trials is not None or not any(part in model.frame.learned for part in walk(node)):
            return self.cases.table, model.formula
        y, levels = model.response.y, pd.Index(model.categories)
        values = pd.Categorical.from_codes(y.astype(int), levels, ordered=True) if model.categories else y
        return with_response(model, self.cases.table, values)

    @cached_property
    def _stack(self) -> StackedGlm | None:
        """A solver of many refits at once, for a plain GLM: one design, and starts from its own estimates."""
        model = self.model
        if not (model.glm and model.features <= STACKABLE) or model.shape or self.log_scores:
            return None
        usable = model.glm.estimate.separation is None and model.fit.dispersion > 0 and model.fit.rank > 0
        return StackedGlm(model.glm.estimate.point, model.fit.dispersion) if usable else None
