"""A design's columns in every chain, kept up to date as the filled values change."""

from collections.abc import Collection

import numpy as np

from glmcore.design.coding import CodedTerm, Design
from glmcore.design.matrix import Matrix
from glmcore.fitting.basis import find_basis
from glmcore.fitting.cholesky import inverse_root
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in
from glmcore.support.arrays import Floats, Integers


def to_orthonormal(columns: Floats) -> Floats:
    """The matrix that mixes the columns into uncorrelated ones with a mean square of 1, less any that are aliased."""
    basis = find_basis(Matrix.of(columns), np.ones(columns.shape[1]))
    return basis.to_model @ inverse_root(np.linalg.cholesky(basis.gram / columns.shape[1]))


class ChainDesign:
    """`columns` are chains by columns by rows. They start orthonormal, so that one prior and step size suit all."""

    def __init__(
        self, design: Design, start: Evaluator, height: int, filled: Collection[str], chains: int, is_centred: bool
    ) -> None:
        self.design = design
        own = design.columns_for(design.terms, start, height)
        own = np.nan_to_num(own - np.nanmean(own, axis=1, keepdims=True) if is_centred else own)
        self.to_model = to_orthonormal(own)
        self._own_products = (working := self.to_model.T @ own) @ own.T / height
        self.columns = np.repeat(working[None], chains if any(map(self.terms_of, filled)) else 1, axis=0)

    def working_coefficients(self, own: Floats) -> Floats:
        """The coefficients of `columns` that give the same linear predictor as the design's `own`."""
        return self._own_products @ own

    def terms_of(self, name: str) -> list[CodedTerm]:
        return [coded for coded in self.design.terms if name in names_in(*coded.term)]

    def mixing(self, terms: list[CodedTerm]) -> Floats:
        """The rows of `to_model` that belong to these terms."""
        return np.vstack([self.to_model[coded.columns] for coded in terms])

    def move(self, terms: list[CodedTerm], rows: Integers, changes: Floats) -> None:
        """Follow `changes` in the terms' own columns, which are given as columns by chains by `rows`."""
        self.columns[:, :, rows] += self.mixing(terms).T @ changes.swapaxes(0, 1)
