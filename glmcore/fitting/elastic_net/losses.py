"""Half the mean deviance of one table under several weightings of its rows, such as the folds of a cross-validation."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.families import Kind, Response
from glmcore.families.risk_sets import PartialLikelihood
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.lazy import cached_property

# From this many rows for each column, the folds' fits are so alike that one set of working weights serves them all.
ROWS_TO_SHARE_WEIGHTS = 50
LEAST_CHANCE = 1e-5  # of a held-out outcome, as in glmnet


class Loss(ABC):
    """`times` has a row for each weighting: how often each row of the table is taken. `columns` is X transposed."""

    is_quadratic = False

    def __init__(self, columns: Floats, response: Response, offset: Floats | None, times: Floats) -> None:
        self.columns, self.response, self.offset, self.times = columns, response, offset, times
        self.totals = times @ response.weights
        self.weights = times * response.weights / self.totals[:, None]

    @cached_property
    def variances(self) -> Floats:
        """Of each column, under each weighting."""
        squares = np.zeros((len(self.weights), len(self.columns)))
        for rows in Matrix.of(self.columns).blocks(len(self.columns)):
            squares += self.weights[:, rows] @ np.square(self.columns[:, rows]).T
        return squares - (self.weights @ self.columns.T) ** 2

    def eta(self, coefficients: Floats, rows: slice | Integers = slice(None)) -> Floats:
        columns = self.columns
        if len(columns) > columns.shape[1] and (used := np.atleast_2d(coefficients).any(axis=0)).mean() < 0.3:
            coefficients, columns = coefficients[..., used], columns[used]  # a wide table's are mostly zero
        eta = coefficients @ columns[:, rows]
        return eta if self.offset is None else eta + self.offset[rows]

    @abstractmethod
    def scores(self, coefficients: Floats, which: Integers) -> Floats:
        """Minus the gradient of each of `which`, at its own coefficients. NaN where they give an impossible mean."""

    @abstractmethod
    def information(self, k: int, eta: Floats, columns: Floats) -> Floats:
        """One weighting's information in any columns."""

    def informations(self, coefficients: Floats, which: Integers) -> Floats:
        """The information of each of `which`, in all the columns."""
        etas = self.eta(coefficients)
        return np.array([self.information(k, eta, self.columns) for k, eta in zip(which, etas, strict=True)])

    @abstractmethod
    def held_out_deviances(self, k: int, path: Floats) -> Floats:
        """For each row of coefficients, the deviance of what one weighting leaves out."""


class GlmLoss(Loss):
    def __init__(self, likelihood: Likelihood, times: Floats) -> None:
        super().__init__(likelihood.matrix.dense, likelihood.response, likelihood.offset, times)
        self.likelihood, (width, height) = likelihood, self.columns.shape
        self.is_quadratic = likelihood.family.is_linear(likelihood.link.name)
        self._is_tall, self._shares_weights = width <= height, height >= ROWS_TO_SHARE_WEIGHTS * width

    def _means(self, eta: Floats) -> Floats:
        (low, high), mu = self.likelihood.eta_range, self.likelihood.link.mean(eta)
        return mu if (low, high) == (-np.inf, np.inf) else np.where((eta > low) & (eta < high), mu, np.nan)

    def scores(self, coefficients: Floats, which: Integers) -> Floats:
        if self.is_quadratic and self._is_tall:
            at_zero, grams = self._least_squares
            own = grams if len(which) == len(grams) else grams[which]
            return at_zero[which] - (coefficients[:, None] @ own)[:, 0]
        return self._scores_by_row(coefficients, which)

    def _scores_by_row(self, coefficients: Floats, which: Integers) -> Floats:
        found: Floats | int = 0
        for rows in self.likelihood.matrix.blocks(len(self.columns)):
            eta, y, weights = self.eta(coefficients, rows), self.response.y[rows], self.weights[which, rows]
            found = found + self.likelihood.row_scores(eta, self._means(eta), y, weights) @ self.columns[:, rows].T
        return np.asarray(found)

    @cached_property
    def _least_squares(self) -> tuple[Floats, Floats]:
        """X'Wy and X'WX, after which a linear model needs its rows no more."""
        every = np.arange(len(self.times))
        at_zero = self._scores_by_row(np.zeros((len(every), len(self.columns))), every)
        return at_zero, self._grams(self.response.weights, every)

    def _grams(self, weights: Floats, which: Integers) -> Floats:
        """X'WX under each weighting, as the whole table's less the part of the rows that it does not take once."""
        whole, found = self.likelihood.matrix.gram(weights), []
        for k in which:
            rows = np.flatnonzero(change := 1 - self.times[k])
            part = Matrix.of(self.columns.take(rows, axis=1)).gram(weights[rows] * change[rows])
            found.append((whole - part) / self.totals[k])
        return np.array(found)

    def _curvatures(self, eta: Floats) -> Floats:
        """Each row's observed weight, but at least a part of its expected one, so that it is positive."""
        expected = self.likelihood.working_weights(eta, mu := self._means(eta))
        return (
            expected
            if self.likelihood.canonical
            else np.maximum(self.likelihood.observed_weights(eta, mu), expected / 10)
        )

    def information(self, k: int, eta: Floats, columns: Floats) -> Floats:
        weights = self.weights[k] if self.is_quadratic else self._curvatures(eta) * self.times[k] / self.totals[k]
        rooted = columns * np.sqrt(weights)
        return rooted @ rooted.T

    def informations(self, coefficients: Floats, which: Integers) -> Floats:
        if self.is_quadratic:
            return self._least_squares[1][which]
        if self._shares_weights and len(which) > 2:
            return self._grams(self._curvatures(self.eta(coefficients.mean(axis=0))), which)
        return super().informations(coefficients, which)

    def held_out_deviances(self, k: int, path: Floats) -> Floats:
        family, left_out, found = self.likelihood.family, np.flatnonzero(self.times[k] < 1), np.zeros(len(path))
        for some in chunks(len(left_out), 512):
            mu = self._means(self.eta(path, rows := left_out[some]))
            mu = np.clip(mu, LEAST_CHANCE, 1 - LEAST_CHANCE) if family.kind is Kind.TRIALS else mu
            own = self.response.rows(rows)
            found += family.deviance(replace(own, weights=own.weights * (1 - self.times[k, rows])), mu)
        return found


class CoxLoss(Loss):
    """Minus the log partial likelihood, with Efron's rule for ties."""

    @cached_property
    def _samples(self) -> list[tuple[Integers, Response]]:
        """The rows that each weighting takes, and their response. A row of no weight would still count as a tie."""
        taken = map(np.flatnonzero, self.weights)
        pairs = ((rows, self.response.rows(rows)) for rows in taken)
        return [(rows, replace(own, weights=self.weights[k, rows])) for k, (rows, own) in enumerate(pairs)]

    def _partial(self, k: int, eta: Floats) -> PartialLikelihood:
        rows, response = self._samples[k]
        return PartialLikelihood(response.risk_sets, eta[rows])

    def scores(self, coefficients: Floats, which: Integers) -> Floats:
        by_row = np.zeros((len(which), self.columns.shape[1]))
        for own, k, eta in zip(by_row, which, self.eta(coefficients), strict=True):
            own[self._samples[k][0]] = self._partial(k, eta).scores
        return by_row * self.weights[which] @ self.columns.T

    def information(self, k: int, eta: Floats, columns: Floats) -> Floats:
        return self._partial(k, eta).information(columns.take(self._samples[k][0], axis=1))

    def held_out_deviances(self, k: int, path: Floats) -> Floats:
        """What the rows left out add to the whole table's deviance (Verweij and van Houwelingen, 1993)."""
        rows, taken = self._samples[k]
        own, found = replace(taken, weights=self.response.weights[rows] * self.times[k, rows]), []
        for coefficients in path:
            eta = self.eta(coefficients)
            whole, part = PartialLikelihood(self.response.risk_sets, eta), PartialLikelihood(own.risk_sets, eta[rows])
            found.append(2 * (part.values @ own.weights - whole.values @ self.response.weights))
        return np.array(found)
