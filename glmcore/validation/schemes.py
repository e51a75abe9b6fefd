"""The ways to judge a model on rows that it has not seen: new ones, a held-out part, or resamples of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, counted
from glmcore.inference.base import refuse_unless_level, wald_quantile
from glmcore.labels import NO_LABELS, Labels
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.tables.novelty import novelty
from glmcore.validation.cases import (
    Cases,
    by_trial,
    counts_events,
    has_independent_trials,
    read_cases,
    resampling_units,
)
from glmcore.validation.censored_measures import censored_measures
from glmcore.validation.design_notes import remarks_on_design
from glmcore.validation.forecasts import Forecasts, forecast, is_scored_by_likelihood, is_scored_in_pairs
from glmcore.validation.inseparable import is_split_by_time, time_blocks
from glmcore.validation.measures import measures_for
from glmcore.validation.periods import latest_periods
from glmcore.validation.refitting import Refitter
from glmcore.validation.settings import BOOTSTRAP, HOLD_OUT, Scheme, refuse_unknown_options

FEWEST_UNITS = 4

ERRATIC = 10  # interquartile ranges by which a mean of resamples may lie off their middle


@dataclass(frozen=True)
class Validation:
    table: pd.DataFrame  # by measure: apparent, estimate, conf_low, conf_high
    forecasts: Forecasts  # of rows that their fit had not seen
    scheme: Scheme | None  # with nothing left out; None for new rows
    level: float
    rows: int  # how many were scored
    notes: tuple[str, ...]
    boundary: str = ""  # the first value of a held-out period
    horizon: float | None = None  # by which the risks were forecast
    in_blocks: bool = False  # whether the scheme's groups are blocks of time
    ranked: str = ""  # what a concordance orders: "times", "values" or "sets"
    labels: Labels = NO_LABELS

    @property
    def groups_title(self) -> str:
        return self.labels.of_term(self.scheme.groups or "") if self.scheme else ""


def validate(model: Model, rows: pd.DataFrame | None = None, level: float = 0.95, **options: Any) -> pd.DataFrame:
    """Measure predictive accuracy: the `apparent` figure on the fitted rows, and the `estimate` for new ones.

    Each has a row, with an interval. It scores `rows`, or without them resamples the model's own. `options` are the
    fields of `Scheme`. Sentences on any rows or resamples that were left out are in the table's `attrs["notes"]`.
    """
    if not isinstance(model, Model) or not isinstance(rows, pd.DataFrame | None):
        raise InputError("validate takes a fitted model, then any rows to score as a pandas DataFrame.")
    refuse_unknown_options(options, "validate")
    if rows is not None and (unused := [name for name in options if name not in ("groups", "horizon")]):
        raise InputError(f"{unused[0]} is for resampling the model's own rows. Leave it out, or leave out the rows.")
    found = run_validation(model, rows, Scheme(**options), level)
    found.table.attrs["notes"] = list(found.notes)
    if found.horizon is not None:
        found.table.attrs["horizon"] = found.horizon
    return found.table


def run_validation(
    model: Model,
    rows: pd.DataFrame | None,
    scheme: Scheme,
    level: float = 0.95,
    progress: Callable[[float], None] = lambda share: None,
) -> Validation:
    refuse_unless_level(level)
    if not model.converged:
        raise InputError("The fit did not converge, so it has no predictions to judge. glmcore.checks says why.")
    scheme = scheme.for_model(model)
    if rows is not None:
        return _Validator(model, replace(scheme, groups=None), level, progress).on_new_rows(rows, scheme.groups)
    if model.imputation:
        raise InputError(
            "The gaps were filled with the help of the response, so held-out rows would give it away. "
            "Validate the model on its complete rows, or on a second file."
        )
    if scheme.method == BOOTSTRAP and (why := why_no_bootstrap(model)):
        raise InputError(why)
    if has_independent_trials(model) and scheme.groups is None and scheme.period is None:
        model = by_trial(model)
    validator = _Validator(model, scheme, level, progress)
    if model.penalty:
        how = "held at the one that was set" if model.spec.strength else "chosen anew"
        validator.notes.append(f"In each refit the penalty's strength was {how}.")
    if scheme.period is None:
        unit = "block of time" if is_split_by_time(model) else f"{scheme.groups} group" if scheme.groups else "row"
        validator.units.refuse_fewer_than(2 if is_split_by_time(model) else FEWEST_UNITS, unit)
    if scheme.method == HOLD_OUT:
        return validator.on_held_out()
    return validator.by_bootstrap() if scheme.method == BOOTSTRAP else validator.by_cross_validation()


def why_no_bootstrap(model: Model) -> str:
    """Why the model's rows cannot be drawn with replacement. Empty if they can."""
    if is_split_by_time(model):
        return "A bootstrap would shuffle the rows of a series. Use cross-validation, which holds out blocks of time."
    return model.is_mixed * (
        "A bootstrap would test a mixed model on groups whose effects it has already learnt. "
        "Use cross-validation, which holds whole groups out."
    )


class _Validator:
    def __init__(self, model: Model, scheme: Scheme, level: float, progress: Callable[[float], None]) -> None:
        self.model, self.scheme, self.level, self.progress = model, scheme, level, progress
        self.in_pairs, self.notes = is_scored_in_pairs(model), list[str]()
        self.measures = censored_measures(model, scheme.horizon) if self.in_pairs else measures_for(model)
        self.ranks_trials, self.independent = counts_events(model), has_independent_trials(model)
        # Only numbers have prediction intervals and a lift.
        self.interval_level = None if model.categories or self.ranks_trials or self.in_pairs or model.penalty else level
        self.log_scores = is_scored_by_likelihood(model) and not self.ranks_trials
        self.cases = replace(Cases.of(model, scheme.groups, scheme.folds), horizon=scheme.horizon)
        self.refitter = Refitter(model, self.cases, self.log_scores, self._report_progress)
        self.units = resampling_units(model, self.cases)
        self.random = np.random.default_rng(scheme.seed)
        self.refits_done, self.refits_due, self.scored = 0, 1, 0

    def on_new_rows(self, rows: pd.DataFrame, groups: str | None) -> Validation:
        cases, self.notes = read_cases(self.model, rows, groups)
        forecasts = forecast(
            self.model, replace(cases, horizon=self.scheme.horizon), self.log_scores, self.interval_level
        )
        held = self._count_scored(forecasts, "a gap, or a combination of levels that the fit never saw")
        if outside := int((novelty(self.model, cases.table)["extrapolation"] != "").sum()):
            self.notes.append(f"Outside the range of the fitted rows, but scored: {counted(outside, 'row')}.")
        return replace(self._with_intervals(self._apparent_values(), held), scheme=None)

    def on_held_out(self) -> Validation:
        scheme = self.scheme
        if scheme.period:
            share, boundary = latest_periods(self.model, scheme.period, scheme.share)
        else:
            share, boundary = self.units.share(scheme.share, self.random), ""
        if share.min() == 1 or share.max() == 0:
            raise InputError("That share leaves no rows on one side. Choose one nearer a half.")
        try:
            trained = self.refitter.refit_resample(1 - share)
        except InputError as error:
            raise InputError(f"The model cannot be fitted without the held-out rows. {error}") from None
        forecasts = forecast(trained, self.cases.rows(np.flatnonzero(share)), self.log_scores, self.interval_level)
        if is_split_by_time(self.model):
            forecasts = replace(forecasts, groups=time_blocks(self.model.correlation.series.times[share > 0]))
        own = replace(forecast(trained, self.cases, self.log_scores), times=1 - share)
        apparent = self._measure_values(own.rows(share < 1))
        held = self._count_scored(replace(forecasts, times=share[share > 0]))
        return replace(self._with_intervals(apparent, held), boundary=boundary)

    def by_cross_validation(self) -> Validation:
        repeats = self.scheme.repeats or 1
        self.refits_due = repeats * min(self.scheme.folds, self.units.count)
        rounds = [self._cross_validate_once(self.interval_level if i == 0 else None) for i in range(repeats)]
        values = np.array([self._measure_values(forecasts) for forecasts, _ in rounds])
        estimates = self._mean_over_refits(values, np.array([separated for _, separated in rounds]), "rounds")
        return self._with_intervals(self._apparent_values(), self._count_scored(rounds[0][0]), estimates, rounds[0][1])

    def by_bootstrap(self) -> Validation:
        """Subtract the optimism: how much better a refit does on its resample than on the data (Efron, 1983)."""
        count, gaps, separations = self.scheme.resamples or 0, [], []
        self.refits_due = count + min(self.scheme.folds, self.units.count)
        folded, is_separated = self._cross_validate_once(self.interval_level)
        held = self._count_scored(folded)
        for start in range(0, count, self.refitter.block):
            times = self.units.bootstrap(min(self.refitter.block, count - start), self.random)
            if self.in_pairs:
                own, original = map(self._measure_values, self.refitter.forecast_resample(times[0]))
                separated = np.zeros(1, dtype=bool)
            else:
                forecasts, separated = self.refitter.forecast_every_row(times)
                own, original = self._measure_values(replace(forecasts, times=np.array([times, np.ones(times.shape)])))
            gaps.append(own - original)
            separations.append(separated)
        optimism = self._mean_over_refits(np.vstack(gaps), np.concatenate(separations), "resamples")
        apparent = self._apparent_values()
        optimism = self._unless_erratic(optimism, np.vstack(gaps))
        return self._with_intervals(apparent, held, apparent - optimism, is_separated)

    def _unless_erratic(self, optimism: Floats, gaps: Floats) -> Floats:
        """The optimism, but NaN where a few wild refits make it, as when a fitted spread collapses in a resample."""
        low, high = pd.DataFrame(gaps).where(np.isfinite(gaps)).quantile([0.25, 0.75]).to_numpy()
        is_erratic = (np.abs(optimism - (low + high) / 2) > ERRATIC * (high - low)) & (high > low)
        if is_erratic.any():
            self.notes.append(
                "A figure is left blank where a few wild resamples would decide it. Use cross-validation."
            )
        return np.where(is_erratic, np.nan, optimism)

    def _cross_validate_once(self, level: float | None) -> tuple[Forecasts, bool]:
        try:
            return self.refitter.forecast_held_out(self.units.folds(self.scheme.folds, self.random), level)
        except InputError as error:
            raise InputError(f"The model cannot be fitted without some of the folds. {error}") from None

    def _report_progress(self, count: int) -> None:
        self.refits_done += count
        self.progress(min(self.refits_done / self.refits_due, 1))

    def _scorable(self, forecasts: Forecasts) -> Forecasts:
        known = forecasts.without_unknown()
        return known.as_trials(self.independent) if self.ranks_trials else known

    def _count_scored(
        self, forecasts: Forecasts, why: str = "no forecast from the other rows, as when a level is rare"
    ) -> Forecasts:
        """Count the rows that have a forecast, note any that have none, and return the forecasts ready to score."""
        if (unknown := np.isnan(forecasts.means)).all():
            raise InputError("No row can be predicted: each has a gap, or a level that its fit never saw.")
        if unknown.any():
            self.notes.append(f"Left out: {counted(int(unknown.sum()), 'row')} with {why}.")
        self.scored = int(np.sum(~unknown))
        self.notes += remarks_on_design(self.model, held := self._scorable(forecasts))
        return held

    @np.errstate(all="ignore")
    def _measure_values(self, forecasts: Forecasts) -> Floats:
        """The value of every measure for the forecasts, along the last axis."""
        forecasts = self._scorable(forecasts)
        blank = np.full(np.broadcast_shapes(forecasts.times.shape, forecasts.means.shape)[:-1], np.nan)
        usable = forecasts.means.shape[-1] > 0
        values = [m.read(forecasts).value if usable and not m.held_out_only else blank for m in self.measures]
        return np.stack(values, -1)

    def _apparent_values(self) -> Floats:
        model = self.model
        if self.log_scores or self.in_pairs:
            return self._measure_values(forecast(model, self.cases, self.log_scores))
        return self._measure_values(Forecasts.of(model, self.cases, model.fit.fitted))

    @np.errstate(all="ignore")
    def _mean_over_refits(self, values: Floats, separated: Floats, noun: str) -> Floats:
        """Each measure's mean over the refits that gave a figure, or NaN unless most did."""
        fragile = np.array([not measure.survives_separation for measure in self.measures])
        usable = np.isfinite(values) & ~(separated[:, None] & fragile & (not self.model.fit.infinite.any()))
        if separated.any() and not self.model.fit.infinite.any():
            self.notes.append(
                f"Some estimates were infinite in {separated.sum():,} of the {len(values):,} {noun}, which are left "
                "out of any figure that this leaves without a meaning."
            )
        if failed := int(np.isnan(values).all(axis=1).sum()):
            self.notes.append(f"The fit failed in {failed:,} of the {len(values):,} {noun}.")
        return np.where(usable.mean(axis=0) >= 0.5, np.where(usable, values, 0).sum(0) / usable.sum(0), np.nan)

    @np.errstate(all="ignore")
    def _with_intervals(
        self, apparent: Floats, held: Forecasts, estimates: Floats | None = None, is_separated: bool = False
    ) -> Validation:
        """Assemble the result. An interval's width comes from the held-out rows, inflated for overfitting."""
        scored = np.array([float(measure.read(held).value) for measure in self.measures])
        names, widening = pd.Index([measure.name for measure in self.measures], name="measure"), 1.0
        if estimates is not None:
            once = [measure.held_out_only for measure in self.measures]
            scored = np.where(once, scored, np.where(np.isnan(apparent), np.nan, estimates))
            ratios = dict(zip(names, scored / apparent, strict=True))
            if self.in_pairs and self.log_scores:  # a density has units, so it is a difference that has none
                ratios["log_score"] = np.exp(2 * (apparent - scored)[names.get_loc("log_score")])
            widening = _interval_inflation(ratios)
        if np.isinf(scored).any():
            self.notes.append("Some outcome was forecast to be impossible, which makes a figure infinite.")
        scored = np.clip(scored, *np.array([(measure.low, measure.high) for measure in self.measures]).T)
        if self.ranks_trials and np.isnan(scored).any() and (wrong := float(held.counts @ held.is_certain_and_wrong)):
            self.notes.append(
                f"In {counted(round(wrong), 'case')} the forecast was certain, as under separation, and wrong. "
                "Calibration then has no meaning. Firth's method avoids such forecasts."
            )
        # A separated fold's forecasts are wherever its search stopped, so the fit's own rows give the width instead.
        own = self._scorable(Forecasts.of(self.model, self.cases, self.model.fit.fitted)) if is_separated else held
        errors, df = np.array([m.error(held if m.survives_separation else own) for m in self.measures]).T
        halves = wald_quantile(self.level, df) * errors * widening
        limits = np.transpose([m.limits(*each) for m, *each in zip(self.measures, scored, halves, strict=True)])
        columns = {"apparent": apparent, "estimate": scored, "conf_low": limits[0], "conf_high": limits[1]}
        found = Validation(pd.DataFrame(columns, names), held, self.scheme, self.level, self.scored, tuple(self.notes))
        model = self.model
        ranked = "sets" if model.is_matched else "times" if model.is_time_to_event else "values" * self.in_pairs
        in_blocks = is_split_by_time(model)
        return replace(found, horizon=self.scheme.horizon, in_blocks=in_blocks, ranked=ranked, labels=model.labels)


def _interval_inflation(ratios: dict[str, float]) -> float:
    """The factor by which to widen intervals: the root of the loss on new rows over the apparent loss.

    Every row helps to forecast the others, so their errors are not independent (Bates, Hastie and Tibshirani, 2024).
    That matters as much as the fit follows its own rows.
    """
    squared = ratios["rmse"] ** 2 if "rmse" in ratios else ratios.get("brier", ratios.get("log_score", 1))
    return float(np.sqrt(squared)) if 1 < squared < np.inf else 1.0
