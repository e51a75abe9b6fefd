"""What a fit says of its group effects, on the random terms' own columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from glmcore.fitting.mixed.search import Position
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class Placement:
    """Where some rows stand in one random term."""

    codes: Integers  # -1 where the group is not known
    columns: Floats

    def rows(self, rows: Mask) -> "Placement":
        return Placement(self.codes[rows], self.columns[:, rows])


@dataclass(frozen=True)
class Effects:
    """Lists have one entry for each random term."""

    point: Position
    sigma: float  # what Λ is relative to

    @cached_property
    def factors(self) -> list[Floats]:
        """F, where F F' is the covariance of a group's effects."""
        scale = self.point.scale
        return [s.to_model @ scale.matrix[s.span, s.span] * self.sigma for s in scale.scales.spreads]

    @cached_property
    def ranks(self) -> list[int]:
        scale = self.point.scale
        return [int(np.linalg.matrix_rank(scale.matrix[s.span, s.span], 1e-12)) for s in scale.scales.spreads]

    def _by_term(self, effects: Floats) -> list[Floats]:
        scales = self.point.scale.scales
        parts = scales.structure.by_grouping(effects)
        return [s.to_model @ parts[s.grouping][..., s.own, :] for s in scales.spreads]

    @cached_property
    def modes(self) -> list[Floats]:
        """Effects by levels."""
        return self._by_term(self.point.scale.times(self.point.standard_modes) * self.sigma)

    @cached_property
    def mode_slopes(self) -> list[Floats]:
        """Working coefficients by effects by levels."""
        return self._by_term(self.point.shift_slopes)

    @cached_property
    def _covariances(self) -> Floats:
        return self.point.scale.covariances(self.point.elimination.inverse) * self.sigma**2

    @cached_property
    def errors(self) -> list[Floats]:
        """Of the modes, supposing that the parameters are known."""
        scales = self.point.scale.scales
        blocks = [block for block in scales.structure.blocks if block.copies == 1]
        squares = [block.of(self._covariances).reshape(block.shape) for block in blocks]
        parts = (
            np.einsum("ia,abm,ib->im", s.to_model, squares[s.grouping][s.own, s.own], s.to_model)
            for s in scales.spreads
        )
        return [np.sqrt(np.maximum(part, 0)) for part in parts]

    @cached_property
    def fitted_variances(self) -> Floats:
        """`known_variances` at the fitted rows."""
        structure = self.point.scale.structure
        return np.maximum(structure.squares.times(self._covariances * structure.copies), 0)

    def totals(self, by_term: Sequence[Floats], placements: Sequence[Placement]) -> Floats:
        """Each row's sum of `modes` or of `mode_slopes`. A group that is not known adds nothing."""
        parts = (
            np.sum(values.take(place.codes, axis=-1) * (place.columns * (place.codes >= 0)), axis=-2)
            for values, place in zip(by_term, placements, strict=True)
        )
        return sum(parts, np.zeros(()))

    def known_variances(self, placements: Sequence[Placement]) -> Floats:
        """Of each row's sum of effects over its known groups, supposing that the parameters are known."""
        scale, height = self.point.scale, len(placements[0].codes)
        structure, entries = scale.structure, []
        for spread, factor, place in zip(scale.scales.spreads, self.factors, placements, strict=True):
            known, levels = np.flatnonzero(place.codes >= 0), structure.groupings[spread.grouping].levels
            starts = structure.places[spread.grouping].start + np.arange(spread.own.start, spread.own.stop) * levels
            entries += [
                (values, known, start + place.codes[known])
                for values, start in zip(factor.T @ place.columns[:, known], starts, strict=True)
            ]
        values, rows, slots = map(np.concatenate, zip(*entries, strict=True))
        if not len(rows):
            return np.zeros(height)
        return self.point.elimination.squared_norms(
            scipy.sparse.csr_array((values, (rows, slots)), (height, structure.size))
        )

    def new_variances(self, placements: Sequence[Placement]) -> Floats:
        """The same over each row's other groups."""
        pairs = zip(self.factors, placements, strict=True)
        return sum((np.sum((f.T @ p.columns) ** 2, axis=0) * (p.codes < 0) for f, p in pairs), np.zeros(()))

    def new_variance_slopes(self, placements: Sequence[Placement]) -> Floats:
        """θ by rows."""
        scales = self.point.scale.scales
        parts = (
            2
            * self.sigma
            * np.sum((spread.to_model @ basis).mT @ p.columns * (f.T @ p.columns), axis=1)
            * (p.codes < 0)
            for spread, basis, f, p in zip(scales.spreads, scales.bases, self.factors, placements, strict=True)
        )
        return np.vstack(list(parts))
