"""Tables of a time to an event: Kaplan–Meier curves, concordance, and the test of proportional hazards."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.families.risk_sets import PartialLikelihood, RiskSets
from glmcore.families.stratified import centred_within
from glmcore.fitting.cholesky import cholesky, solve
from glmcore.formula.factors import cut
from glmcore.formula.terms import Term, variable_label
from glmcore.formula.values import Factor, as_factor
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property
from glmcore.tables.concordance import concordance

MOST_CURVES = 6  # of a number, which beyond that is cut into thirds


def refuse_unless_times(model: Model, what: str) -> None:
    censoring = model.response.censoring
    if censoring is None or (censoring < 0).any():
        raise InputError(
            f"{what} is for a time to an event, such as Surv(time, status), with no row censored from below."
        )


@dataclass(frozen=True)
class KaplanMeier:
    """The product-limit estimate at each event time of each stratum (Kaplan and Meier, 1958)."""

    sets: RiskSets

    @cached_property
    def at_risk(self) -> Floats:
        return self.sets.totals_at_risk(self.sets.weights)

    @cached_property
    def _survivors(self) -> Floats:
        return np.maximum(self.at_risk - self.sets.ties.totals, 0)

    @cached_property
    @np.errstate(all="ignore")
    def survival(self) -> Floats:
        return np.exp(self.sets.running_totals(np.log(self._survivors / self.at_risk)))

    @np.errstate(all="ignore")
    def limits(self, level: float) -> Floats:
        """Limits from Greenwood's variance of the log. There are none once the curve is at zero."""
        errors = np.sqrt(self.sets.running_totals(self.sets.ties.totals / (self.at_risk * self._survivors)))
        limits = np.minimum(self.survival * np.exp(wald_quantile(level) * errors * [[-1], [1]]), 1)
        return np.where(self.survival > 0, limits, np.nan)


def kaplan_meier(response: Response, groups: Integers | None = None, weights: Floats | None = None) -> KaplanMeier:
    weights = response.weights if weights is None else weights
    return KaplanMeier(RiskSets(response.y, response.observed, weights, response.start, groups))


def curve_groups(model: Model, by: str | None) -> Factor:
    """The group of each row for its survival curve: a column's levels, or the thirds of a number with many values."""
    if by is None:
        return Factor(np.zeros(model.n, dtype=np.intp), ("all",))
    values = model.observed_column(by)
    if not isinstance(values, Factor) and len(np.unique(known := values[~np.isnan(values)])) > MOST_CURVES:
        breaks = np.unique(np.quantile(known, [0, 1 / 3, 2 / 3, 1], method="lower"))
        values = cut(values, tuple(breaks.tolist()), include_lowest=True)(values)
    return (factor := as_factor(values)).recoded(factor.seen_levels())


def survival_curve(model: Model, by: str | None = None, level: float = 0.95) -> pd.DataFrame:
    """The Kaplan–Meier curve of the model's rows, for each `level` of `by`, with a row for each event `time`.

    `estimate` is the share that outlast that time. A number with more than six values is cut into thirds.
    """
    refuse_unless_times(model, "A survival curve")
    groups = curve_groups(model, by)
    known = groups.codes >= 0
    curve = kaplan_meier(model.response.rows(known), groups.codes[known])
    table = {"level": np.array(groups.levels, dtype=object)[curve.sets.strata], "time": curve.sets.times}
    table |= {"at_risk": curve.at_risk, "events": curve.sets.ties.totals, "estimate": curve.survival}
    limits = curve.limits(level) * (np.nan if model.spec.weighting == "sampling" else 1)
    return pd.DataFrame(table | dict(zip(("conf_low", "conf_high"), limits, strict=True)))


def risk_scores(model: Model) -> Floats:
    """A number for each row that is higher where the model expects its event sooner. Group effects are left out."""
    eta = model.joint.likelihood.predictors[0].at(model.joint.estimate.parameters)
    return eta if model.stratified else -eta


def model_concordance(model: Model) -> float:
    return concordance(model.response.comparison_sets, risk_scores(model)) if model.converged else np.nan


class ChangingEffects:
    """Score tests that a Cox model's coefficients change with time (Grambsch and Therneau, 1994).

    Time is measured as the share of the rows that have ended before it, by Kaplan and Meier's estimate.
    """

    def __init__(self, model: Model) -> None:
        model = model.one_set
        fit, response = model.stratified, model.response
        self.model, self.sets, self.estimated = model, response.risk_sets, fit.finite
        pooled = kaplan_meier(response, weights=np.ones(model.n))
        self.elapsed = 1 - np.append(1, pooled.survival)[np.searchsorted(pooled.sets.times, self.sets.times)]
        design, weights = fit.likelihood.matrices[0].columns(), response.weights
        columns = np.array([centred_within(response.strata, x, weights) for x in design[self.estimated]])
        self._scales = np.sqrt(np.sum(columns.reshape(-1, model.n) ** 2, axis=1))
        self._columns = columns.reshape(-1, model.n) / self._scales[:, None]
        self._eta = centred_within(response.strata, fit.estimate.point.etas[0], weights)

    @cached_property
    def _scores_and_information(self) -> tuple[Floats, Floats, Floats]:
        """The scores of the columns times time, their information given the coefficients, and the coefficients' own."""
        clock = self.elapsed - np.average(self.elapsed, weights=self.sets.ties.totals)
        plain, timed, squared = (PartialLikelihood(self.sets, self._eta, clock**power) for power in range(3))
        own, shared, whole = (each.information(self._columns) for each in (plain, timed, squared))
        absorbed = shared * np.nan if (factor := cholesky(own)) is None else solve(factor, shared)
        return self._columns @ (timed.scores * self.sets.weights), whole - shared @ absorbed, own

    def test(self, chosen: Mask) -> tuple[float, int, float]:
        """The χ², its degrees of freedom and its p-value, for some of the coefficients."""
        (scores, information, _), own = self._scores_and_information, chosen[self.estimated]
        block = information[np.ix_(own, own)]
        if not own.any() or not np.isfinite(block).all() or np.ptp(self.elapsed) == 0:
            return np.nan, int(own.sum()), np.nan
        statistic = float(scores[own] @ np.linalg.pinv(block, 1e-12, hermitian=True) @ scores[own])
        return statistic, int(own.sum()), float(special.chdtrc(own.sum(), statistic))

    def changes(self, chosen: Mask) -> Floats:
        """About how much each chosen coefficient rises from the first event to the last."""
        (scores, information, _), own = self._scores_and_information, chosen[self.estimated]
        slopes = np.linalg.pinv(information[np.ix_(own, own)], 1e-12, hermitian=True) @ scores[own]
        return slopes / self._scales[own] * np.ptp(self.elapsed)

    def coefficients_at_events(self) -> Floats:
        """Scaled Schoenfeld residuals plus the estimates: a rough value of each coefficient at each event."""
        sets, means = self.sets, PartialLikelihood(self.sets, self._eta).means_at_events(self._columns)
        residuals = self._columns[:, sets.events] - means[:, sets.event_times]
        steps = np.linalg.pinv(self._scores_and_information[2], hermitian=True) @ residuals * sets.ties.totals.sum()
        return self.model.fit.estimates[self.estimated, None] + steps / self._scales[:, None]

    def by_term(self) -> dict[Term, Mask]:
        """Each term that has an estimate, with its coefficients."""
        masks = {term: self.model.design.columns_of([term]) for term in self.model.design.formula.terms}
        return {term: mask for term, mask in masks.items() if (mask & self.estimated).any()}


@np.errstate(all="ignore")
def proportional_hazards(model: Model) -> pd.DataFrame:
    """For each term of a Cox model and for all (`GLOBAL`), the test that its hazard ratio is the same at all times.

    With filled values, each figure is its median over the sets.
    """
    model.require_errors()
    if not (model.stratified and model.is_censored):
        raise InputError(f"The test of proportional hazards is for a Cox model, and this one is {model.family.title}.")
    if not model.fit.finite.any():
        raise InputError("The model has no estimate whose change over time could be tested.")
    if model.imputation:
        tables = [proportional_hazards(each) for each in model.imputation]
        return pd.concat(tables).groupby("term", sort=False).median().astype({"df": int})
    effects = ChangingEffects(model)
    masks = {":".join(map(variable_label, term)): mask for term, mask in effects.by_term().items()}
    masks["GLOBAL"] = effects.estimated
    tests = [effects.test(mask) for mask in masks.values()]
    return pd.DataFrame(tests, pd.Index(list(masks), name="term"), ["statistic", "df", "p_value"])
