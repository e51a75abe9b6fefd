"""The regression of a response in every chain, for each kind of likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glmcore.design.series import Series
from glmcore.families.base import Family, Response
from glmcore.families.joint import JointFamily
from glmcore.families.links import Link
from glmcore.families.risk_sets import PartialLikelihood, RiskSets
from glmcore.families.row_likelihood import Curvature, collapse_if_constant
from glmcore.imputation.group_effects import ChainEffects
from glmcore.imputation.regression import EVERY_CHAIN, EVERY_ROW, ChainPredictor, ChainRegression
from glmcore.support.arrays import Floats, Integers


class GlmChains(ChainRegression):
    """A GLM, by its deviance and dispersion, so that a quasi family will do. `y` may differ between the chains."""

    def __init__(
        self,
        predictor: ChainPredictor,
        start: Floats,
        groups: list[ChainEffects],
        chains: int,
        family: Family,
        link: Link,
        response: Response,
    ) -> None:
        super().__init__([predictor], start, groups, chains)
        self.family, self.link, self.response, self.y = family, link, response, response.y
        self.is_quadratic = family.is_linear(link.name)
        self._weights = collapse_if_constant(response.weights)
        self.dispersion, self.dispersion_floor = np.ones(chains), 0.0
        self._range, self._case_weights = link.eta_range_for(family.mean_range), response.per_case.weights

    @property
    def cases(self) -> Floats:
        return self.response.counts

    def log_likelihood(self, etas: list[Floats], chains: Any = EVERY_CHAIN, rows: Any = EVERY_ROW) -> Floats:
        (eta,), (low, high) = etas, self._range
        deviances = self.family.unit_deviance(self.y[..., rows], self.link.mean(eta))
        values = deviances * self._case_weights[rows] * (-0.5 / self.dispersion)[chains]
        return values if (low, high) == (-np.inf, np.inf) else np.where((eta > low) & (eta < high), values, np.nan)

    def is_possible(self, etas: list[Floats]) -> Floats | bool:
        return self._range == (-np.inf, np.inf) or super().is_possible(etas)

    def derivatives(self, etas: list[Floats]) -> tuple[list[Floats], Curvature]:
        mu = self.link.mean(etas[0])
        slopes = self.link.derivative(etas[0], mu)
        factors = self._weights / self.dispersion[:, None] * (slopes / self.family.variance(mu))
        return [factors * (self.y - mu)], [(0, 0, factors * slopes)]

    def information(self, curvature: Curvature) -> Floats:
        ((_, _, weights),), columns = curvature, self.predictors[0].columns
        is_even = weights.shape[-1] == 1
        return columns @ columns.mT * weights[..., None] if is_even else super().information(curvature)

    def draw_spread(self, random: np.random.Generator) -> None:
        if "theta" in self.family.shape:
            chain = self.sweeps % len(self.parameters)
            self.family = self.family.with_estimated_shape(self.response, self.link.mean(self.etas()[0][chain]))
        elif not self.family.fixed_dispersion:
            mu = self.link.mean(self.etas()[0])
            pearson = (self.y - mu) ** 2 / self.family.variance(mu) @ self.response.weights + self.dispersion_floor
            self.dispersion = np.fmax(pearson / random.chisquare(self.response.cases, len(mu)), 1e-200)


class CorrelatedChains(GlmChains):
    """A linear model with correlated residuals. `estimate_precision` gives the inverse of their correlation.

    That is estimated from one chain for all, as its error hardly bears on the coefficients.
    """

    def correlate(self, series: Series, lags: int, precision: Any, estimate_precision: Callable[[int], Any]) -> None:
        """Given the others, a residual depends on those up to `lags` places away in its series."""
        self._estimate_precision, self._precision = estimate_precision, precision
        ordered = series.codes[series.order]
        self._rounds = np.empty(len(ordered), dtype=np.intp)
        self._rounds[series.order] = (np.arange(len(ordered)) - np.searchsorted(ordered, ordered)) % (lags + 1)

    def rounds(self, rows: Integers) -> list[Integers]:
        return [rows[self._rounds[rows] == each] for each in np.unique(self._rounds[rows])]

    def _times_precision(self, values: Floats) -> Floats:
        return (self._precision @ values.reshape(-1, values.shape[-1]).T).T.reshape(values.shape)

    def weighted(self, columns: Floats, weights: Floats) -> Floats:
        return self._times_precision(columns) * weights[:, None]

    def derivatives(self, etas: list[Floats]) -> tuple[list[Floats], Curvature]:
        weights = 1 / self.dispersion[:, None]
        return [self._times_precision(self.y - etas[0]) * weights], [(0, 0, weights)]

    def log_likelihood(self, etas: list[Floats], chains: Any = EVERY_CHAIN, rows: Any = EVERY_ROW) -> Floats:
        """Each cell's part in the change in log-likelihood, as the cells leave the linear predictor that is held."""
        changes = np.zeros((len(etas[0]), *self._held.shape))
        changes[:, chains, rows] = own = etas[0] - self._held[chains, rows]
        slopes = self._pull[chains, rows] - self._times_precision(np.nan_to_num(changes))[:, chains, rows] / 2
        return own * slopes / self.dispersion[chains]

    def information(self, curvature: Curvature) -> Floats:
        return ChainRegression.information(self, curvature)

    def hold(self, etas: list[Floats]) -> None:
        self._held, self._pull = etas[0], self._times_precision(self.y - etas[0])

    def draw_spread(self, random: np.random.Generator) -> None:
        if self.sweeps.bit_count() == 1:  # often while the chains are on their way, and then ever more seldom
            self._precision = self._estimate_precision(self.sweeps % len(self.parameters))
        residuals = self.y - self.etas()[0]
        squares = np.sum(residuals * self._times_precision(residuals), axis=1)
        self.dispersion = squares / random.chisquare(len(self.y), len(squares))


class JointChains(ChainRegression):
    """A likelihood with several linear predictors, such as a hurdle, an ordinal or a censored one."""

    def __init__(
        self,
        predictors: list[ChainPredictor],
        start: Floats,
        groups: list[ChainEffects],
        chains: int,
        family: JointFamily,
        link: Link,
        response: Response,
    ) -> None:
        super().__init__(predictors, start, groups, chains)
        self.family, self.link, self.response, self._copies = family, link, response, family.copies(response)

    @property
    def cases(self) -> Floats:
        return self.response.counts

    def log_likelihood(self, etas: list[Floats], chains: Any = EVERY_CHAIN, rows: Any = EVERY_ROW) -> Floats:
        values = self.family.row_likelihood(self.response.rows(rows), etas, self.link).values
        return values * (self._copies / self.response.counts)[rows]

    def derivatives(self, etas: list[Floats]) -> tuple[list[Floats], Curvature]:
        found, copies = self.family.row_likelihood(self.response, etas, self.link), self._copies
        curvature = [(i, j, np.nan_to_num(weights * copies)) for i, j, weights in found.curvature()]
        return [np.nan_to_num(score * copies) for score in found.scores], curvature


class HazardChains(ChainRegression):
    """A Cox model, or matched sets as strata of one time. Given a draw of the baseline, the rows are independent."""

    def __init__(self, predictor: ChainPredictor, start: Floats, chains: int, sets: RiskSets) -> None:
        super().__init__([predictor], start, [], chains)
        self.sets, self._events = sets, np.zeros(len(sets.weights))
        self._events[sets.events] = 1
        self._partials: list[PartialLikelihood] = []
        self._cumulative = np.zeros((chains, len(self._events)))

    def log_likelihood(self, etas: list[Floats], chains: Any = EVERY_CHAIN, rows: Any = EVERY_ROW) -> Floats:
        return self._events[rows] * etas[0] - self._cumulative[chains, rows] * np.exp(etas[0])

    def is_possible(self, etas: list[Floats]) -> Floats | bool:
        return True

    def derivatives(self, etas: list[Floats]) -> tuple[list[Floats], Curvature]:
        self._partials = [PartialLikelihood(self.sets, eta) for eta in etas[0]]
        return [np.array([partial.scores for partial in self._partials]) * self.sets.weights], []

    def information(self, curvature: Curvature) -> Floats:
        pairs = zip(self._partials, self.predictors[0].columns, strict=True)
        return np.array([partial.information(columns) for partial, columns in pairs])

    def draw_spread(self, random: np.random.Generator) -> None:
        sets, (eta,) = self.sets, self.etas()
        events = np.bincount(sets.event_times, minlength=sets.count)
        jumps = random.gamma(events, sets.ties.totals / events, (len(eta), sets.count))
        self._cumulative = sets.totals_while_at_risk(jumps / sets.totals_at_risk(np.exp(eta) * sets.weights))
