"""A likelihood with several linear predictors, and its derivatives in the parameters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients, LinearPredictor
from glmcore.families import Family, Response
from glmcore.families.joint import JointFamily
from glmcore.families.links import Link
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.fitting.cholesky import cholesky, inverse_root, solve
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.fitting.glm.likelihood import BasePoint, Likelihood
from glmcore.fitting.glm.starting_values import starting_points
from glmcore.fitting.penalty import PenalisedLikelihood, Penalty
from glmcore.support.arrays import Floats, Integers, Mask, chunks
from glmcore.support.lazy import cached_property

MANY_ROWS = 40_000


@dataclass(frozen=True)
class Metric:
    """The size of a change in the parameters: how far it moves a typical row's linear predictors."""

    gram: Floats
    blocks: list[slice]

    @cached_property
    def factor(self) -> Floats:
        return np.linalg.cholesky(self.gram)

    @cached_property
    def whitening(self) -> Floats:
        return inverse_root(self.factor)

    def norms(self, parameters: Floats) -> Floats:
        whitened = parameters @ self.factor
        return np.sqrt([whitened[block] @ whitened[block] for block in self.blocks])


@dataclass(frozen=True)
class JointLikelihood:
    matrices: list[Matrix]
    offsets: list[Floats | None]
    response: Response
    family: JointFamily
    link: Link
    metric: Metric | None = None  # needed only for fitting
    # Where some parameters ran off to infinity, the others move along `axes` from `origin`.
    origin: Floats | None = None
    axes: Floats | None = None
    penalty: Penalty | None = None

    def at(self, coefficients: Floats) -> "JointPoint":
        return JointPoint(self, coefficients)

    def rows(self, rows: slice | Integers | Mask) -> "JointLikelihood":
        matrices, offsets = [m.rows(rows) for m in self.matrices], [o if o is None else o[rows] for o in self.offsets]
        return replace(self, matrices=matrices, offsets=offsets, response=self.response.rows(rows))

    def padded(self, places: Integers, known: Mask, height: int) -> "JointLikelihood":
        """The likelihood with its `known` rows at their `places` among `height`, and rows of NaN between them."""
        if known.sum() == height:
            return self
        sources, gaps = np.zeros(height, dtype=np.intp), np.full(height, np.nan)
        sources[places], gaps[places[known]] = np.arange(len(places)), 0
        expanded = self.rows(sources)
        return replace(expanded, offsets=[gaps if offset is None else gaps + offset for offset in expanded.offsets])

    @cached_property
    def predictors(self) -> list[LinearPredictor]:
        predictors, start = [], 0
        for side in self.family.sides(self.response):
            matrix = self.matrices[side]
            predictors.append(LinearPredictor(matrix, slice(start, start := start + matrix.width), self.offsets[side]))
        return predictors + self.family.extra_predictors(self.response, start)

    @cached_property
    def copies(self) -> Floats:
        return self.family.copies(self.response)

    @cached_property
    def chunked(self) -> list["JointLikelihood"]:
        """A long table's likelihood in chunks that stay in the cache, without the whole's penalty or axes."""
        bare = replace(self, origin=None, axes=None, penalty=None)
        is_long = len(self.response.y) > MANY_ROWS and not self.family.has_baselines
        return [bare.rows(rows) for rows in chunks(len(self.response.y))] if is_long else []

    @property
    def width(self) -> int:
        return self.predictors[-1].columns.stop

    def penalty_of(self, block: int) -> Floats | float:
        columns = self.predictors[block].columns
        return 0 if self.penalty is None else self.penalty.matrix[columns, columns]

    def nearest_coefficients(self, side: int, eta: Floats | float) -> Floats:
        """The coefficients that come nearest to giving every row this linear predictor, or each of a stack."""
        matrix, offset, weights = self.matrices[side], self.offsets[side], self.copies
        factor = cholesky(matrix.gram(weights) + self.penalty_of(side))
        products = matrix.cross(weights * (eta if offset is None else eta - offset))
        return products * 0 if factor is None else solve(factor, products.T).T

    def rough_fit(self, side: int, family: Family, link: Link, response: Response) -> Floats:
        """Starting coefficients for one design, from a few steps of a plain GLM."""
        glm = Likelihood(self.matrices[side], response, self.offsets[side], family, link)
        if isinstance(penalty := self.penalty_of(side), np.ndarray):
            glm = PenalisedLikelihood(glm.matrix, response, glm.offset, family, link, penalty=Penalty(penalty))
        if (start := next(starting_points(glm), None)) is None:
            return np.zeros(glm.matrix.width)
        return minimise(start, tolerance=0.1).point.coefficients


class JointPoint(BasePoint):
    likelihood: JointLikelihood

    def __init__(self, likelihood: JointLikelihood, coefficients: Floats) -> None:
        self.likelihood, self.coefficients = likelihood, coefficients
        origin, axes = likelihood.origin, likelihood.axes
        self.parameters = coefficients if axes is None else origin + coefficients @ axes.T

    @cached_property
    def etas(self) -> list[Floats]:
        return [predictor.at(self.parameters) for predictor in self.likelihood.predictors]

    def with_outcome(self, y: float) -> "JointPoint":
        """The same point, as if every row's response were `y`."""
        response = self.likelihood.response
        there = replace(self.likelihood, response=replace(response, y=np.full(len(response.y), float(y))))
        return there.at(self.coefficients)

    @cached_property
    def rows(self) -> RowLikelihood:
        likelihood = self.likelihood
        return likelihood.family.row_likelihood(likelihood.response, self.etas, likelihood.link)

    @cached_property
    def _chunk_totals(self) -> tuple[float, Floats, Floats] | None:
        """A long table's deviance, score and information, in one pass over its chunks. None for a short one."""
        if self.coefficients.ndim > 1 or not self.likelihood.chunked:
            return None
        deviance, score, information = 0.0, np.zeros(len(self.parameters)), np.zeros((len(self.parameters),) * 2)
        for chunk in self.likelihood.chunked:
            point = chunk.at(self.parameters)
            deviance += point.deviance
            score += point.score
            information += point.information
        return deviance, score, information

    @cached_property
    def deviance(self) -> Any:
        """Minus twice the log-likelihood."""
        value = self._chunk_totals[0] if self._chunk_totals else -2 * (self.rows.values @ self.likelihood.copies)
        return np.where(np.isfinite(value), value, np.inf)[()]

    @cached_property
    def objective(self) -> Any:
        penalty = self.likelihood.penalty
        return self.deviance if penalty is None else self.deviance + penalty.at(self.parameters)

    @property
    def row_scores(self) -> Gradients:
        return Gradients(self.likelihood.predictors, self.rows.scores, self.likelihood.width)

    @cached_property
    def score(self) -> Floats:
        score = self._chunk_totals[1] if self._chunk_totals else self.row_scores.total(self.likelihood.copies)
        axes = self.likelihood.axes
        if self.likelihood.penalty is not None:
            score = score + self.likelihood.penalty.score(self.parameters)
        return score if axes is None else score @ axes

    @cached_property
    def information(self) -> Floats:
        likelihood = self.likelihood
        information = self._chunk_totals[2] if self._chunk_totals else self._unpenalised_information()
        if likelihood.penalty is not None:
            information = information + likelihood.penalty.matrix
        return information if likelihood.axes is None else likelihood.axes.T @ information @ likelihood.axes

    def _unpenalised_information(self) -> Floats:
        likelihood = self.likelihood
        information = np.zeros((likelihood.width,) * 2)
        for i, j, values in self.rows.curvature():
            left, right = likelihood.predictors[i], likelihood.predictors[j]
            block = left.matrix.cross_gram(right.matrix, values * likelihood.copies)
            information[left.columns, right.columns] += block
            if i != j:
                information[right.columns, left.columns] += block.T
        if self.rows.coupling is not None:
            information -= self.rows.coupling.gram(likelihood.matrices[0].columns())
        return information

    @property
    def observed_information(self) -> Floats:
        return self.information

    @cached_property
    def observed_factor(self) -> Floats | None:
        return cholesky(self.information)

    @cached_property
    def expected_factor(self) -> Floats | None:
        """The information's Cholesky factor, with negative curvatures turned positive so that steps go uphill."""
        if self.observed_factor is not None or not np.isfinite(self.information).all():
            return self.observed_factor
        metric = self.likelihood.metric
        assert metric is not None
        factor = metric.factor if self.likelihood.axes is None else np.eye(len(self.coefficients))
        whitening = inverse_root(factor)
        eigenvalues, axes = np.linalg.eigh(whitening.T @ self.information @ whitening)
        floor = 1e-13 * np.abs(eigenvalues).max() + 1e-200
        # Through QR, since a product would lose the smallest curvatures to rounding.
        upper: Any = np.linalg.qr((axes * np.sqrt(np.abs(eigenvalues) + floor)).T, mode="r")
        return factor @ (upper.T * np.sign(upper.diagonal()))

    def shortened(self, step: Floats) -> Floats:
        """The step, cut so as not to land on a plateau, where a probability is 0 or 1 and no slope leads back."""
        metric, axes = self.likelihood.metric, self.likelihood.axes
        assert metric is not None
        excess = metric.norms(step if axes is None else axes @ step) / (2 + metric.norms(self.parameters) / 2)
        return step / max(excess.max(), 1)
