"""The estimated group effects and their variances, on the random terms' own columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.search import MarginalPoint
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class TermRows:
    """Some rows' groups and design columns in one random term."""

    codes: Integers  # -1 where the group is not known
    columns: Floats

    def rows(self, rows: Mask) -> "TermRows":
        return TermRows(self.codes[rows], self.columns[:, rows])


@dataclass(frozen=True)
class GroupEffects:
    """A fit's group effects: their modes, errors and covariances. Lists have one entry for each random term."""

    point: MarginalPoint
    sigma: float  # what Λ is relative to

    @property
    def _pattern(self) -> FactorPattern:
        return self.point.factor.pattern

    @cached_property
    def factors(self) -> list[Floats]:
        """For each term, the F for which F F' is the covariance of a group's effects."""
        return [t.to_model @ self.point.factor.matrix[t.span, t.span] * self.sigma for t in self._pattern.term_blocks]

    @cached_property
    def ranks(self) -> list[int]:
        matrix = self.point.factor.matrix
        return [int(np.linalg.matrix_rank(matrix[t.span, t.span], 1e-12)) for t in self._pattern.term_blocks]

    def _split_by_term(self, effects: Floats) -> list[Floats]:
        parts = self._pattern.structure.by_grouping(effects)
        return [t.to_model @ parts[t.grouping][..., t.own, :] for t in self._pattern.term_blocks]

    @cached_property
    def modes(self) -> list[Floats]:
        """Each term's conditional modes, as effects by levels."""
        return self._split_by_term(self.point.factor.times(self.point.standard_modes) * self.sigma)

    @cached_property
    def mode_gradients(self) -> list[Floats]:
        """Each term's derivatives of the modes in the working coefficients, as coefficients by effects by levels."""
        return self._split_by_term(self.point.effect_gradients_in_beta)

    @cached_property
    def _conditional_covariances(self) -> Floats:
        return self.point.factor.covariances(self.point.elimination.inverse) * self.sigma**2

    @cached_property
    def errors(self) -> list[Floats]:
        """The conditional SDs of the effects, supposing that the parameters are known."""
        errors = []
        for term in self._pattern.term_blocks:
            block = self._pattern.structure.diagonal_blocks[term.grouping]
            own = block.of(self._conditional_covariances).reshape(block.shape)[term.own, term.own]
            errors.append(np.sqrt(np.maximum(np.einsum("ia,abm,ib->im", term.to_model, own, term.to_model), 0)))
        return errors

    @cached_property
    def fitted_variances(self) -> Floats:
        """The conditional variance of each fitted row's sum of group effects."""
        structure = self.point.factor.structure
        return np.maximum(structure.squares.times(self._conditional_covariances * structure.copies), 0)

    def totals(self, by_term: Sequence[Floats], placements: Sequence[TermRows]) -> Floats:
        """Each row's sum over its groups of the modes, or of their derivatives. An unknown group adds nothing."""
        parts = (
            np.einsum("...jn,jn->...n", values.take(place.codes, axis=-1), place.columns * (place.codes >= 0))
            for values, place in zip(by_term, placements, strict=True)
        )
        return sum(parts, np.zeros(()))

    def known_variances(self, placements: Sequence[TermRows]) -> Floats:
        """The conditional variance of each row's sum of effects over its known groups, given the parameters."""
        structure, height, entries = self._pattern.structure, len(placements[0].codes), []
        for term, factor, place in zip(self._pattern.term_blocks, self.factors, placements, strict=True):
            known, levels = np.flatnonzero(place.codes >= 0), structure.groupings[term.grouping].levels
            starts = structure.places[term.grouping].start + np.arange(term.own.start, term.own.stop) * levels
            pairs = zip(factor.T @ place.columns[:, known], starts, strict=True)
            entries += [(values, known, start + place.codes[known]) for values, start in pairs]
        values, rows, slots = map(np.concatenate, zip(*entries, strict=True))
        if not len(rows):
            return np.zeros(height)
        design = scipy.sparse.csr_array((values, (rows, slots)), (height, structure.size))
        return self.point.elimination.squared_norms(design)

    def new_variances(self, placements: Sequence[TermRows]) -> Floats:
        """The variance of each row's sum of effects over the groups that the fit never saw."""
        pairs = zip(self.factors, placements, strict=True)
        return sum((np.sum((f.T @ p.columns) ** 2, axis=0) * (p.codes < 0) for f, p in pairs), np.zeros(()))

    def new_variance_gradients(self, placements: Sequence[TermRows]) -> Floats:
        """The derivatives in θ of each row's variance from unseen groups, as θ by rows."""
        pattern, parts = self._pattern, []
        for term, basis, f, p in zip(pattern.term_blocks, pattern.bases, self.factors, placements, strict=True):
            products = (term.to_model @ basis).mT @ p.columns * (f.T @ p.columns)
            parts.append(2 * self.sigma * np.sum(products, axis=1) * (p.codes < 0))
        return np.vstack(parts)
