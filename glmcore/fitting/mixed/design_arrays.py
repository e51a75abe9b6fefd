"""From random terms to the arrays that the solvers take."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmcore.fitting.cholesky import inverse_root
from glmcore.fitting.mixed.covariance_factor import FactorPattern, TermBlock
from glmcore.fitting.mixed.elimination import BlockStructure
from glmcore.fitting.mixed.sparsity_pattern import Grouping
from glmcore.support.arrays import Floats


def build_pattern(terms: Sequence[Grouping], unit: float = 1.0) -> FactorPattern:
    """The pattern of Λ, with a `TermBlock` for each term. Terms with the same array of codes share a grouping.

    Each term's columns are made orthogonal and of size `unit`, so that no choice of origin or scale changes the search.
    """
    members: dict[int, list[int]] = {}
    for i, term in enumerate(terms):
        members.setdefault(id(term.codes), []).append(i)
    groupings: list[Grouping] = []
    term_blocks, start = {}, 0
    for indices in sorted(members.values(), key=lambda indices: -sum(terms[i].size for i in indices)):
        columns, first = [], start
        for i in indices:
            to_model = _whitening(terms[i].columns) * unit
            columns.append(np.dot(to_model.T, terms[i].columns))
            span = slice(start, start := start + len(to_model))
            term_blocks[i] = TermBlock(len(groupings), span, slice(span.start - first, span.stop - first), to_model)
        term = terms[indices[0]]
        groupings.append(Grouping(term.codes, term.levels, np.vstack(columns) if len(columns) > 1 else columns[0]))
    return FactorPattern(BlockStructure(groupings), [term_blocks[i] for i in range(len(terms))])


def _whitening(columns: Floats) -> Floats:
    """The matrix that makes these columns orthogonal, each with a mean square of 1."""
    height = columns.shape[1]
    if len(columns) == 1:
        return np.sqrt(height / (columns @ columns.T))
    # Through QR, since a product would lose a calendar year's own variation to rounding.
    upper: Any = np.linalg.qr(columns.T, mode="r")
    return inverse_root(upper.T * np.sign(upper.diagonal())) * np.sqrt(height)
