"""A penalised fit on standardised columns, with glmnet's objective, and the way back to the design's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from glmcore.design.matrix import BLOCK, Matrix
from glmcore.errors import InputError
from glmcore.fitting.elastic_net.losses import CoxLoss, GlmLoss, Loss
from glmcore.fitting.elastic_net.path import PathSolver
from glmcore.fitting.elastic_net.penalties import NEVER, ColumnPenalties
from glmcore.fitting.glm.estimation import estimate
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.fitting.joint.estimation import estimate_jointly
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.support.arrays import Floats, Mask, chunks
from glmcore.support.lazy import cached_property

STRENGTHS, SPAN, SPAN_IF_WIDE = 100, 1e-4, 1e-2
LEAST_MIXING = 1e-3  # a ridge keeps every column, so as in glmnet its path starts where this mixing would keep none
STRIDE = 0.7  # between the strengths on the way to a single one
MOST_VALUES = 6_000_000  # in the rows and the equations of the weightings that are solved together
CONSTANT = 1e-10  # an SD, against that of the whole table or the size of the mean


@dataclass(frozen=True, eq=False)
class ElasticNet:
    """Half the mean deviance, and λ Σ [α |b| + (1 − α) b² / 2c], where b is a coefficient times its column's SD.

    The columns of one of the `blocks` are made uncorrelated, and have the root of their number times their norm
    for Σ |b|, so that a factor's penalty does not depend on its reference level (Simon and Tibshirani, 2012).
    """

    likelihood: Likelihood | JointLikelihood  # a GLM's or a Cox model's, on the design's own columns
    mixing: float
    is_free: Mask
    has_intercept: bool  # as its first column
    blocks: tuple[slice, ...] = ()

    @property
    def matrix(self) -> Matrix:
        return self.likelihood.matrix if isinstance(self.likelihood, Likelihood) else self.likelihood.matrices[0]

    @property
    def _offset(self) -> Floats | None:
        return self.likelihood.offset if isinstance(self.likelihood, Likelihood) else self.likelihood.offsets[0]

    @cached_property
    def _standardised(self) -> tuple[Floats, Floats, Floats, list[Floats]]:
        """The working columns, with the means, the SDs and the blocks' rotations that made them."""
        weights, raw = self.likelihood.response.weights, self.matrix.columns()
        means = raw @ (weights := weights / weights.sum())
        columns, sds = np.empty(raw.shape), np.empty(len(raw))
        for some in chunks(len(raw), max(BLOCK // raw.shape[1], 1)):
            np.subtract(raw[some], means[some, None], out=columns[some])
            sds[some] = np.sqrt(np.square(columns[some]) @ weights)
        varies = sds > CONSTANT * np.abs(means)
        if not (self.has_intercept or isinstance(self.likelihood, JointLikelihood)):
            columns, means, sds = raw.copy(), 0 * means, np.hypot(sds, means)
        columns *= (scales := np.divide(1, sds, out=np.zeros(len(sds)), where=varies))[:, None]
        if self.has_intercept:
            columns[0], means[0], scales[0] = 1, 0, 1
        rotations = []
        for block in self.blocks:
            sizes, axes = np.linalg.eigh(columns[block] * weights @ columns[block].T)
            rotations.append(axes / np.sqrt(np.where(sizes > 1e-10, sizes, np.inf)))
            columns[block] = rotations[-1].T @ columns[block]
        return columns, means, scales, rotations

    @property
    def columns(self) -> Floats:
        return self._standardised[0]

    def standardised(self, working: Floats) -> Floats:
        """Working coefficients, along the last axis, as those of the design's columns times their SDs."""
        found = working.copy()
        for block, rotation in zip(self.blocks, self._standardised[3], strict=True):
            found[..., block] = working[..., block] @ rotation.T
        return found

    def original(self, working: Floats) -> Floats:
        """Working coefficients, along the last axis, as those of the design's own columns."""
        _, means, scales, _ = self._standardised
        found = self.standardised(working) * scales
        if self.has_intercept:
            found[..., 0] -= found @ means
        return found + 0.0

    def loss(self, times: Floats) -> Loss:
        if isinstance(self.likelihood, JointLikelihood):
            return CoxLoss(self.columns, self.likelihood.response, self._offset, times)
        return GlmLoss(replace(self.likelihood, matrix=Matrix.of(self.columns)), times)

    @cached_property
    def whole(self) -> Loss:
        return self.loss(np.ones((1, self.matrix.height)))

    @cached_property
    def _null_fit(self) -> tuple[Floats, Mask]:
        """The fit of the free columns alone, and which of them repeat earlier ones."""
        start, aliased = np.zeros(self.matrix.width), np.zeros(self.matrix.width, dtype=bool)
        if not self.is_free.any():
            return start, aliased
        free = Matrix.of(self.columns[self.is_free])
        if isinstance(self.likelihood, Likelihood):
            found = estimate(replace(self.likelihood, matrix=free), find_theta=False)
            values, lost, is_finite = found.coefficients, found.aliased, found.separation is None
            outcome: str = found.outcome
        else:
            joint = estimate_jointly(replace(self.likelihood, matrices=[free]))
            values, lost, is_finite, outcome = joint.parameters, joint.aliased, not joint.flat.size, joint.outcome
        if not is_finite or outcome != "converged":
            terms = self.is_free.sum() > self.has_intercept
            raise InputError(
                "The unpenalised terms have no finite estimates, even alone. Penalise them too."
                if terms
                else "The response does not vary, so there is nothing for a penalised model to predict."
            )
        start[self.is_free], aliased[self.is_free] = values, lost
        return start, aliased

    @property
    def aliased(self) -> Mask:
        return self._null_fit[1]

    def penalties(self, loss: Loss, mixing: float) -> ColumnPenalties:
        """Each weighting's penalties, for columns that it has standardised for itself."""
        variances = loss.variances
        plain = ColumnPenalties(variances, variances, self.blocks)
        totals = plain.block_totals(variances)
        counts = np.maximum(plain.block_totals(np.where(self.columns.any(axis=1), 1.0, 0.0)), 1)
        is_barred = np.where(self.is_free, self.aliased, totals < CONSTANT)
        lasso = np.where(is_barred, NEVER, mixing * np.sqrt(np.abs(totals)) * ~self.is_free)
        ridge = (1 - mixing) * totals / counts * ~self.is_free / self._response_sds(loss)
        return ColumnPenalties(lasso, ridge * ~is_barred, self.blocks)

    def _response_sds(self, loss: Loss) -> Floats | float:
        if not loss.is_quadratic:
            return 1.0
        y = loss.response.y - (0 if self._offset is None else self._offset)
        y = y - y.mean()
        return np.sqrt(np.maximum(loss.weights @ y**2 - (loss.weights @ y) ** 2, 1e-300))[:, None]

    @cached_property
    @np.errstate(all="ignore")
    def _null_scales(self) -> tuple[float, float]:
        """At the null fit, the SD of a row's score and its mean curvature."""
        loss, eta = self.whole, self.whole.eta(self._null_fit[0])
        if isinstance(self.likelihood, JointLikelihood):
            share = float(loss.weights[0] @ loss.response.observed)
            return np.sqrt(share), share
        mu = self.likelihood.link.mean(eta)
        scores = self.likelihood.row_scores(eta, mu, loss.response.y, np.ones(len(mu)))
        curvature = self.likelihood.working_weights(eta, mu).sum() / loss.totals[0]
        return float(np.sqrt(loss.weights[0] @ scores**2)), float(curvature)

    @property
    def curvature(self) -> float:
        return self._null_scales[1]

    @property
    def noise_strength(self) -> float:
        """About the strength that keeps out the columns which only chance relates to the response."""
        chance = np.sqrt(2 * np.log(self.matrix.width + 1) / self.likelihood.response.cases)
        return float(self._null_scales[0] * chance)

    @cached_property
    def greatest(self) -> float:
        """The least strength that keeps no penalised column."""
        penalties = self.penalties(self.whole, 1)
        pulls = penalties.norms(self.whole.scores(self._null_fit[0][None], np.arange(1)))
        found = float(np.max(pulls[0, ~self.is_free] / penalties.lasso[0, ~self.is_free]))
        if not found > 1e-12 * max(self._null_scales[0], np.abs(self._null_fit[0]).max() * self._null_scales[1]):
            raise InputError("No penalised column has any bearing on what is left of the response. Use no penalty.")
        return found * (1 + 1e-10) / max(self.mixing, LEAST_MIXING)

    @property
    def usual_strengths(self) -> Floats:
        is_wide = self.matrix.height < self.matrix.width - self.has_intercept
        return self.greatest * np.geomspace(1, SPAN_IF_WIDE if is_wide else SPAN, STRENGTHS)

    def paths(self, times: Floats, strengths: Floats, is_last_exact: bool = False) -> Iterator[tuple[Loss, Floats]]:
        """For each batch of the weightings: its loss, and its working coefficients by strength and weighting."""
        (width, height), (spread, curvature) = self.columns.shape, self._null_scales
        for batch in chunks(len(times), max(MOST_VALUES // (height + 2 * min(width, height) ** 2), 1)):
            loss = self.whole if len(times) == 1 and np.all(times == 1) else self.loss(times[batch])
            solver = PathSolver(
                loss, self.penalties(loss, self.mixing), self._null_fit[0], spread / np.sqrt(curvature), curvature
            )
            yield loss, solver.along(strengths, is_last_exact)

    def at(self, strength: float, times: Floats | None = None) -> Floats:
        """Each weighting's working coefficients at one strength, or without any the whole table's, exactly."""
        count = int(np.clip(np.log(strength / self.greatest) / np.log(STRIDE), 0, STRENGTHS)) + 2
        strengths = np.geomspace(max(self.greatest, strength * 1.01), strength, count)
        found = self.paths(self.whole.times if times is None else times, strengths, times is None)
        return np.vstack([path[-1] for _, path in found])
