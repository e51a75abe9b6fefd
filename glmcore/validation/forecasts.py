"""A model's predictions for rows, set beside their outcomes so that they can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmcore.effects.survival import survival_at
from glmcore.families import Family, Response
from glmcore.families.links import EPSILON
from glmcore.families.traits import Kind
from glmcore.formula.evaluation import Evaluator
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, Mask, thinned
from glmcore.support.lazy import cached_property
from glmcore.tables.novelty import unseen_levels
from glmcore.tables.predictions import prediction_intervals
from glmcore.validation.cases import Cases
from glmcore.validation.inseparable import repeated_rows

MOST_ROWS_TO_COVER = 2_000


@dataclass(frozen=True)
class Forecasts:
    """Predictions and outcomes, with rows along the last axis. `means`, `log_scores` and `times` may be stacks."""

    y: Floats
    prior_weights: Floats  # each row's whole weight
    copies: Floats  # what its log score is multiplied by
    counts: Floats  # how many independent cases it is
    groups: Integers | None
    means: Floats  # or the likeliest category. NaN where the fit does not determine it.
    times: Floats  # how much of the row is scored
    log_scores: Floats | None = None
    covered: Floats | None = None  # 1 within the prediction interval, 0 outside it, and NaN where not tried
    exposures: Floats | None = None
    # The rest are for censored and matched rows, which are never stacked.
    censoring: Floats | None = None
    start: Floats | None = None
    sets: Integers | None = None  # within which rows are compared: one stratum, as forecast by one fit
    etas: Floats | None = None
    log_spreads: Floats | None = None  # up to a constant, where the spread has a formula
    risks: Floats | None = None  # of the event by the horizon

    @classmethod
    def of(cls, model: Model, cases: Cases, means: Floats) -> "Forecasts":
        response = cases.response
        counts = response.counts if model.spec.weighting == "frequency" else np.ones(len(response.y))
        copies, whole = model.family.copies(response), np.ones(len(counts))
        return cls(response.y, response.weights, copies, counts, cases.groups, means, whole)

    @classmethod
    def concatenate(cls, pieces: Sequence["Forecasts"]) -> "Forecasts":
        columns = ([getattr(piece, field.name) for piece in pieces] for field in fields(cls))
        return cls(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]

    def rows(self, rows: Integers | Mask) -> "Forecasts":
        columns = (getattr(self, field.name) for field in fields(self))
        return Forecasts(*(None if column is None else column[..., rows] for column in columns))  # type: ignore[arg-type]

    @cached_property
    def weights(self) -> Floats:
        return self.prior_weights * self.times

    @cached_property
    def response(self) -> Response:
        sets = None if self.sets is None else np.unique(self.sets, return_inverse=True)[1]
        return Response(self.y, self.weights, censoring=self.censoring, start=self.start, strata=sets)

    def in_part(self, part: Integers | int, count: int) -> "Forecasts":
        """The forecasts as one of so many parts, whose rows are never compared with those of another."""
        return self if self.sets is None else replace(self, sets=self.sets * count + part)

    def resampled(self, times: Floats, copies_apart: bool) -> "Forecasts":
        """Each row taken so many times. With `copies_apart`, a set that is taken twice is two sets."""
        if not copies_apart:
            return replace(self, times=times).rows(times > 0)
        rows, copies = repeated_rows(times)
        return self.rows(rows).in_part(copies, copies.max() + 1)

    @cached_property
    def logits(self) -> Floats:
        probabilities = np.clip(self.means, EPSILON, 1 - EPSILON)
        return np.log(probabilities / (1 - probabilities))

    @property
    def are_independent(self) -> bool:
        """Whether the cases are in no groups, and have no weights but their counts."""
        return self.groups is None and np.array_equal(self.prior_weights, self.counts)

    @property
    def is_certain_and_wrong(self) -> Mask:
        """The rows whose event was forecast with probability 0 or 1, wrongly."""
        return np.abs(self.means - self.y) > 1 - 2 * EPSILON

    def without_unknown(self) -> "Forecasts":
        """The forecasts with no weight on any row whose mean is unknown."""
        if not (unknown := np.isnan(self.means)).any():
            return self
        if self.means.ndim == self.times.ndim == 1:
            return self.rows(~unknown)
        scores = None if self.log_scores is None else np.where(unknown, 0, self.log_scores)
        means = np.where(unknown, self.y.mean(), self.means)
        return replace(self, means=means, times=self.times * ~unknown, log_scores=scores)

    def as_trials(self, independent: bool) -> "Forecasts":
        """Split each row into its events and its other trials. Unless those are independent, they stay one group."""
        events, others = np.flatnonzero(self.y > 0), np.flatnonzero(self.y < 1)
        if len(events) + len(others) == len(self.y):
            return replace(self, counts=self.prior_weights) if independent else self
        split = self.rows(source := np.r_[events, others])
        y = (np.arange(len(source)) < len(events)).astype(float)
        prior = split.prior_weights * np.abs(1 - y - split.y)
        if independent:
            return replace(split, y=y, prior_weights=prior, counts=prior)
        return replace(split, y=y, prior_weights=prior, groups=source if self.groups is None else split.groups)


def is_scored_by_likelihood(model: Model) -> bool:
    """Whether the model is judged by its log score. A GLM is not, as its deviance needs only the means."""
    return not isinstance(model.family, Family) and not model.stratified


def is_scored_in_pairs(model: Model) -> bool:
    """Whether the outcomes may give only an order of the rows, so that no row has an error of its own."""
    return model.is_censored or model.is_matched


@np.errstate(all="ignore")
def forecast(
    model: Model, cases: Cases, log_scores: bool, level: float | None = None, blank: bool = False
) -> Forecasts:
    """Predict the cases, and with a `level` try the prediction intervals too. `blank` stands for a failed fit."""
    every, seen = len(cases.table), np.flatnonzero((unseen_levels(model, cases.table) == "") & (not blank))
    rows, response = cases.table.iloc[seen], replace(cases.response.per_case.rows(seen), categories=model.categories)
    means, scores, covered = np.full((3, every), np.nan)
    if is_scored_in_pairs(model):
        return _forecast_order(model, cases, seen, log_scores)
    if len(seen):
        values, outcomes = _predicted_means(model, rows, response), model.family.outcomes(response)
        if model.categories:
            # A category that the fit never met has no code, and so no probability.
            codes = np.array([cases.response.categories.index(category) for category in model.categories])
            outcomes = np.where(np.isin(outcomes, codes), np.argmax(outcomes[:, None] == codes, axis=1), -1)
            values = np.where(np.isnan(values[:1]), np.nan, codes[values.argmax(axis=0)])
        means[seen] = np.where(np.isfinite(values[0]), values[0], np.nan)
        if log_scores and (distribution := model.distribution(rows, response)) is not None:
            scores[seen] = (distribution.logpmf if model.family.discrete else distribution.logpdf)(outcomes)
        if level is not None and model.family.has_likelihood and model.fit.dispersion > 0:
            some = thinned(np.arange(len(seen)), MOST_ROWS_TO_COVER)
            covered[seen[some]] = _is_covered(model, rows.iloc[some], response.rows(some), level)
    made = replace(Forecasts.of(model, cases, means), log_scores=scores if log_scores else None)
    return made if level is None else replace(made, covered=covered, exposures=_exposures(model, cases))


def _forecast_order(model: Model, cases: Cases, seen: Integers, log_scores: bool) -> Forecasts:
    """Forecasts of censored or matched rows. Their `means` are medians, or without a baseline the linear predictors."""
    rows, known, own = cases.table.iloc[seen], cases.response, cases.response.per_case.rows(seen)
    means, etas, scores, spreads, risks = np.full((5, len(cases.table)), np.nan)
    has_spreads, horizon = model.design.formula.dispersion is not None, cases.horizon
    if len(seen):
        (eta,), complete = model.predictions.means(rows, "link")
        etas[seen[complete]] = means[seen[complete]] = np.where(np.isfinite(eta.values), eta.values, np.nan)
        if horizon is not None:
            risks[seen] = 1 - survival_at(model, rows, [horizon])[:, 0]
    if len(seen) and not model.stratified:
        means[seen[complete]] = model.predictions.means(rows)[0][0].values
        distribution = model.distribution(rows, own)
        scores[seen] = _censored_log_scores(distribution, own)
        if has_spreads:
            low, high = (model.link.to_eta(distribution.ppf(np.full(len(seen), q))) for q in (0.25, 0.75))
            spreads[seen] = np.log(high - low)
    return replace(
        Forecasts.of(model, cases, np.where(np.isnan(etas), np.nan, means)),
        log_scores=scores if log_scores else None,
        censoring=known.censoring,
        start=known.start,
        sets=np.zeros(len(means), dtype=np.intp) if known.strata is None else known.strata,
        etas=etas,
        log_spreads=spreads if has_spreads else None,
        risks=None if horizon is None else risks,
    )


def _censored_log_scores(distribution: Any, response: Response) -> Floats:
    """The log of each observed value's density, and of the chance of the tail in which a censored one lies."""
    y = response.y
    if hasattr(distribution, "logsf"):
        above, below = distribution.logsf(y), distribution.logcdf(y)
    else:
        above, below = np.log(distribution.sf(y)), np.log(distribution.cdf(y))
    return np.select([response.observed, response.censoring == 1], [distribution.logpdf(y), above], below)


def _predicted_means(model: Model, rows: pd.DataFrame, response: Response) -> Floats:
    """By row, the mean or each category's probability. A group that the fit never saw may be any group."""
    if not model.is_mixed:
        found, complete = model.predictions.means(rows)
        return np.array([_scatter_into_nan(mean.values, np.flatnonzero(complete), len(rows)) for mean in found])
    distribution = model.distribution(rows, response)
    if model.categories:
        return np.array([distribution.pmf(np.full(len(rows), code)) for code in range(len(model.categories))])
    return np.array([distribution.mean() / (1 if response.trials is None else response.trials)])


def _is_covered(model: Model, rows: pd.DataFrame, response: Response, level: float) -> Floats:
    """Whether each outcome lies within the interval that `prediction_intervals` gives."""
    y, df = model.family.outcomes(response), model.predictions.prediction_df(rows)
    # A row with a precision of its own has an interval of its own, for which the estimates are taken as known.
    is_typical = np.array_equal(response.weights, model.response.typical(len(rows)).weights)
    if is_typical and model.is_linear:
        low, high = prediction_intervals(model, rows, level)[["pred_low", "pred_high"]].to_numpy().T
        return np.where(np.isnan(low), np.nan, (low <= y) & (y <= high))
    tail = special.ndtr(-wald_quantile(level, df))
    predictions = model.predictions
    mixture = predictions.predictive_mixture(rows) if is_typical else [(1.0, model.distribution(rows, response))]
    up_to = sum(weight * part.cdf(y) for weight, part in mixture)
    below = sum(weight * part.cdf(y - 1) for weight, part in mixture) if model.family.discrete else up_to
    below = np.where((y == 0) & model.family.has_point_mass, 0, below)
    if model.family.has_point_mass and model.family.kind is Kind.PROPORTION:
        below = below - (y == 1) * sum(weight * part.pmf(y) for weight, part in mixture)
    return np.where(np.isnan(up_to), np.nan, (up_to >= tail) & (below < 1 - tail))


def _exposures(model: Model, cases: Cases) -> Floats | None:
    """What a log offset multiplies the mean by."""
    if not (offsets := model.design.formula.offsets) or model.parts[0].link != "log":
        return None
    evaluator = Evaluator(cases.table, model.frame.learned)
    return np.exp(sum(evaluator.value(node) for node in offsets))


def _scatter_into_nan(values: Floats, places: Integers, count: int) -> Floats:
    spread = np.full(count, np.nan)
    spread[places] = values
    return spread
