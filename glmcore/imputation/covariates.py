"""The model of a column with gaps given the other predictors, and draws from it that allow for the response."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace

import numpy as np

from glmcore.families.base import Family, Response
from glmcore.families.binomial import Binomial
from glmcore.families.gaussian import Gaussian
from glmcore.families.links import LINKS
from glmcore.imputation.columns import IncompleteColumn
from glmcore.imputation.group_effects import ChainEffects, GroupTotals
from glmcore.imputation.likelihoods import GlmChains
from glmcore.imputation.margins import Margin, PossibleValues, PowerScale
from glmcore.imputation.normal_draws import BATCH, LogLikelihood, choose, markov_step, truncated_normal
from glmcore.imputation.regression import PRIOR_SD, ChainPredictor
from glmcore.imputation.skew import draw_skews, from_normal, to_normal
from glmcore.support.arrays import Floats, Integers, chunks, thinned

MOST_ROWS_TO_START = 5_000
NARROW = 0.1  # of the latent variable's SD. A value with a narrower stretch of it is taken to be at its middle.
EXCLUDED = 1e14  # a prior precision that holds a coefficient at zero


class CovariateModel(ABC):
    """`numbers` are the column's present ones, as chains by its rows or groups."""

    def __init__(self, column: IncompleteColumn, start: Floats, chains: int) -> None:
        self.column, self.numbers = column, np.tile(column.numbers, (chains, 1))
        self.numbers[:, column.gaps] = start
        self.regressions: list[GlmChains] = []

    @abstractmethod
    def features(self, numbers: Floats) -> Floats:
        """The column as a predictor of the others: chains by standardised columns by `numbers`."""

    @abstractmethod
    def connect(self, predictors: Floats, own: slice, groupings: list[GroupTotals], counts: Floats) -> None:
        """Set up the regression on the `predictors` of every row, less the column's `own` features among them."""

    @abstractmethod
    def _draw_parameters(self, random: np.random.Generator) -> None: ...

    @abstractmethod
    def draw_values(self, gaps: Integers, likelihood: LogLikelihood, random: np.random.Generator) -> Floats:
        """New numbers for these gaps, as chains by gaps. The responses' `likelihood` takes places among those."""

    def drawn(self, chain: int) -> Floats:
        """One chain's present numbers in the gaps."""
        return self.numbers[chain, self.column.gaps]

    def draw_parameters(self, random: np.random.Generator) -> None:
        if self.column.groups is not None:
            self.regressions[0].predictors[0].columns[:] = self.column.groups.means(self._predictors)
        self._draw_parameters(random)

    def _regress(
        self,
        family: Family,
        count: int,
        unit: float,
        predictors: Floats,
        own: slice,
        groupings: list[GroupTotals],
        counts: Floats,
    ) -> None:
        self._predictors, chains = predictors, len(self.numbers)
        if (groups := self.column.groups) is not None:
            predictors, counts, groupings = groups.means(predictors), groups.means(counts), []
        predictor = ChainPredictor(predictors, slice(0, predictors.shape[1]), unit=unit)
        response, ones = Response(counts * 0, counts, repeats=counts), np.ones((1, 1, len(counts)))
        for _ in range(count):
            terms = [ChainEffects(totals, ones, chains, 1.0) for totals in groupings]
            link, start = LINKS[family.links[0]], np.zeros(predictors.shape[1])
            self.regressions.append(regression := GlmChains(predictor, start, terms, chains, family, link, response))
            regression.prior[own, own] += EXCLUDED * np.eye(own.stop - own.start)


class NominalModel(CovariateModel):
    """A multinomial logit, whose levels are drawn in turn as logistic regressions (Holmes and Held, 2006)."""

    def __init__(self, column: IncompleteColumn, chains: int, random: np.random.Generator) -> None:
        super().__init__(column, random.choice(column.observed, len(column.gaps)), chains)
        counts = np.bincount(column.observed.astype(np.intp))
        self._levels = np.argsort(-counts, kind="stable")  # with the commonest as the reference, the others mix best
        self._shares = (counts / counts.sum())[self._levels[1:], None]
        self._odds = np.ones((len(counts), *self.numbers.shape))

    def features(self, numbers: Floats) -> Floats:
        return ((numbers[:, None] == self._levels[1:, None]) - self._shares) * 2

    def connect(self, predictors: Floats, own: slice, groupings: list[GroupTotals], counts: Floats) -> None:
        self._regress(Binomial(), len(self._levels) - 1, 1.0, predictors, own, groupings, counts)

    def _draw_parameters(self, random: np.random.Generator) -> None:
        for place, regression in enumerate(self.regressions, 1):
            regression.y = (self.numbers == self._levels[place]).astype(float)
            if len(self.regressions) > 1:
                others = np.maximum(self._odds.sum(axis=0) - self._odds[place], 1)
                regression.predictors = [replace(regression.predictors[0], offset=-np.log(others))]
            regression.draw(random)
            self._odds[place] = np.exp(self._own_logits(regression))

    @staticmethod
    def _own_logits(regression: GlmChains) -> Floats:
        offset = regression.predictors[0].offset
        return np.clip(regression.etas()[0] - (0 if offset is None else offset), -30, 30)

    def draw_values(self, gaps: Integers, likelihood: LogLikelihood, random: np.random.Generator) -> Floats:
        logits = np.log(self._odds[..., gaps]).reshape(len(self._levels), -1)
        for some in chunks(logits.shape[1], BATCH):
            logits[:, some] += likelihood(some, np.broadcast_to(self._levels[:, None] * 1.0, logits[:, some].shape))
        return self._levels[choose(logits, random)[0]].reshape(-1, len(gaps)).astype(float)


class OrderedModel(CovariateModel):
    """A normal regression of a latent variable, which a `Margin` turns into a number or an ordered level."""

    def __init__(self, column: IncompleteColumn, chains: int, given: Floats, random: np.random.Generator) -> None:
        """`given` are columns by rows that include the response, as the values that were seen depend on it."""
        observed, known = column.observed, thinned(np.arange(len(column.observed)), MOST_ROWS_TO_START)
        some = np.flatnonzero(~np.isnan(column.numbers))[known]
        given = (given if column.groups is None else column.groups.means(given))[: len(some) // 5 + 1]
        if column.choices is not None:
            self.margin = Margin(observed, PossibleValues.of_choices(len(column.choices)), PowerScale(), True)
        else:
            scale = PowerScale.best(observed, known, given[:, some])
            self.margin = Margin(observed, PossibleValues.of_numbers(observed, scale), scale, False)
        self._first_margin = copy(self.margin)
        # A start that heeds the response is often near enough to spare half of the sweeps.
        latent = self.margin.latent(column.numbers[some])
        fitted = np.linalg.lstsq(given[:, some].T, latent, 1e-8)[0] @ given
        drawn = fitted[column.gaps] + random.choice(latent - fitted[some], len(column.gaps))
        super().__init__(column, np.clip(self.margin.values(drawn), observed.min(), observed.max()), chains)
        self._means, self._sds = np.zeros(self.numbers.shape), np.ones((chains, 1))
        self._skews = np.zeros((chains, 1))

    def features(self, numbers: Floats) -> Floats:
        return self._first_margin.latent(numbers)[:, None]

    def drawn(self, chain: int) -> Floats:
        return self.margin.possible.tidy(super().drawn(chain))

    def connect(self, predictors: Floats, own: slice, groupings: list[GroupTotals], counts: Floats) -> None:
        self._regress(Gaussian(), 1, 1 / PRIOR_SD, predictors, own, groupings, counts)
        self.regressions[0].dispersion_floor = 0.1  # for where there are about as many predictors as groups

    def _draw_parameters(self, random: np.random.Generator) -> None:
        (regression,), gaps = self.regressions, self.column.gaps
        self.margin.learn(self.numbers[:, gaps], self._means, float(self._sds.mean()))
        regression.y = self._draw_latent(self.numbers[:1], slice(None), random)
        regression.y[:, gaps] = self._draw_latent(self.numbers[:, gaps], gaps, random)
        regression.draw(random)
        self._means, self._sds = regression.etas()[0], np.sqrt(regression.dispersion)[:, None]
        if self.column.choices is None:
            present = from_normal(regression.y[:, gaps], self._skews)
            self._skews = draw_skews(regression.y, self._means, self._sds, self._skews, random)
            regression.y[:, gaps] = to_normal(present, self._skews)

    def _draw_latent(self, numbers: Floats, places: Integers | slice, random: np.random.Generator) -> Floats:
        means, (lower, upper) = self._means[:, places], self.margin.intervals(numbers)
        wide = np.flatnonzero((upper - lower > NARROW).any(axis=0))
        low, high = (to_normal(np.clip(end[:, wide], -1e3, 1e3), self._skews) for end in (lower, upper))
        latent = to_normal((lower + upper) / 2, self._skews)
        latent[:, wide] = truncated_normal(means[:, wide], self._sds, low, high, random)
        return latent

    def draw_values(self, gaps: Integers, likelihood: LogLikelihood, random: np.random.Generator) -> Floats:
        present, means = self.regressions[0].y[:, gaps].ravel(), self._means[:, gaps].ravel()
        sds, skews = self._sds.repeat(len(gaps)), self._skews.repeat(len(gaps))

        def of_normal(places: Integers | slice, normal: Floats) -> Floats:
            return likelihood(places, self.margin.values(from_normal(normal, skews[places])))

        normal = markov_step(present, means, sds, of_normal, random)
        return self.margin.values(from_normal(normal, skews)).reshape(-1, len(gaps))
