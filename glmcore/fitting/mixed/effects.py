"""What a fit says of its group effects, on the random terms' own columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from glmcore.fitting.mixed.covariance_factor import FactorPattern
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

    @property
    def _pattern(self) -> FactorPattern:
        return self.point.scale.scales

    @cached_property
    def factors(self) -> list[Floats]:
        """For each term, the F for which F F' is the covariance of a group's effects."""
        return [t.to_model @ self.point.scale.matrix[t.span, t.span] * self.sigma for t in self._pattern.spreads]

    @cached_property
    def ranks(self) -> list[int]:
        matrix = self.point.scale.matrix
        return [int(np.linalg.matrix_rank(matrix[t.span, t.span], 1e-12)) for t in self._pattern.spreads]

    def _by_term(self, effects: Floats) -> list[Floats]:
        parts = self._pattern.structure.by_grouping(effects)
        return [t.to_model @ parts[t.grouping][..., t.own, :] for t in self._pattern.spreads]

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
        errors = []
        for term in self._pattern.spreads:
            block = self._pattern.structure.diagonal_blocks[term.grouping]
            own = block.of(self._covariances).reshape(block.shape)[term.own, term.own]
            errors.append(np.sqrt(np.maximum(np.einsum("ia,abm,ib->im", term.to_model, own, term.to_model), 0)))
        return errors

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
        structure, height, entries = self._pattern.structure, len(placements[0].codes), []
        for spread, factor, place in zip(self._pattern.spreads, self.factors, placements, strict=True):
            known, levels = np.flatnonzero(place.codes >= 0), structure.groupings[spread.grouping].levels
            starts = structure.places[spread.grouping].start + np.arange(spread.own.start, spread.own.stop) * levels
            pairs = zip(factor.T @ place.columns[:, known], starts, strict=True)
            entries += [(values, known, start + place.codes[known]) for values, start in pairs]
        values, rows, slots = map(np.concatenate, zip(*entries, strict=True))
        if not len(rows):
            return np.zeros(height)
        design = scipy.sparse.csr_array((values, (rows, slots)), (height, structure.size))
        return self.point.elimination.squared_norms(design)

    def new_variances(self, placements: Sequence[Placement]) -> Floats:
        """The same over each row's other groups."""
        pairs = zip(self.factors, placements, strict=True)
        return sum((np.sum((f.T @ p.columns) ** 2, axis=0) * (p.codes < 0) for f, p in pairs), np.zeros(()))

    def new_variance_slopes(self, placements: Sequence[Placement]) -> Floats:
        """θ by rows."""
        parts = []
        for term, basis, f, p in zip(self._pattern.spreads, self._pattern.bases, self.factors, placements, strict=True):
            products = (term.to_model @ basis).mT @ p.columns * (f.T @ p.columns)
            parts.append(2 * self.sigma * np.sum(products, axis=1) * (p.codes < 0))
        return np.vstack(parts)
