"""The response's model in every chain, and what it says of candidate values for the gaps of one column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmcore.formula.evaluation import Evaluator
from glmcore.imputation.columns import IncompleteColumn
from glmcore.imputation.designs import ChainDesign
from glmcore.imputation.group_effects import quadratic_forms
from glmcore.imputation.linear_algebra import products
from glmcore.imputation.regression import ChainRegression
from glmcore.support.arrays import Floats, Integers


@dataclass(frozen=True)
class OutcomeModel:
    regression: ChainRegression
    fixed: list[ChainDesign]  # of each linear predictor that has one, in order. Several may share one.
    random: list[ChainDesign]  # of each random term that has one, in order


class Candidates:
    """The likelihood of other values in some gaps of one column. A gap is one row, or all the rows of a group.

    `read` gives the predictors at some chains and rows, once for each trial of numbers for the column.
    """

    def __init__(
        self,
        outcome: OutcomeModel,
        column: IncompleteColumn,
        gaps: Integers,
        present: Floats,
        read: Callable[[Integers, Integers, Floats], Evaluator],
    ) -> None:
        regression, chains = outcome.regression, len(present)
        self._regression, self._read, self._groups = regression, read, column.groups
        if column.groups is None:
            self._own_rows, sizes = gaps, np.ones(len(gaps), dtype=np.intp)
        else:
            sizes = column.groups.sizes[gaps]
            self._own_rows = column.groups.order[_ranges(column.groups.starts[gaps], sizes)]
        self._sizes = np.tile(sizes, chains)
        self._starts = self._sizes.cumsum() - self._sizes
        self._chains, self._rows = np.arange(chains).repeat(len(self._own_rows)), np.tile(self._own_rows, chains)
        designs = dict.fromkeys([*outcome.fixed, *outcome.random])
        self._terms = {design: terms for design in designs if (terms := design.terms_of(column.name))}
        self._slopes = self._own_coefficients(outcome)
        regression.hold(etas := regression.etas())
        self._etas = [eta[:, self._own_rows].ravel() for eta in etas]
        self._before = self._columns(slice(None), present.ravel().repeat(self._sizes)[None])
        self._term = next((term for term in regression.groups if term.totals is column.groups), None)
        if self._term is not None:
            self._gaps, self._effects = gaps, self._term.effects[:, gaps].reshape(len(self._sizes), -1)
            self._precisions = self._term.precision.repeat(len(gaps), axis=0)
            self._random_columns = self._by_cell(self._term.columns)
            roots = self._term.root[:, gaps].repeat(sizes, axis=1).reshape(len(self._rows), *self._term.root.shape[2:])
            weighted = self._by_cell(self._term.weighted).T[..., None]
            self._absorbed = products(roots, products(roots.mT, weighted))[..., 0].T

    def _by_cell(self, columns: Floats) -> Floats:
        whole = np.broadcast_to(columns, (len(self._regression.parameters), *columns.shape[1:]))
        return whole[self._chains, :, self._rows].T

    def _own_coefficients(self, outcome: OutcomeModel) -> list[tuple[int, ChainDesign, Floats]]:
        """A linear predictor's number, a design, and the coefficients of its moving columns by cell."""
        regression, found = self._regression, []
        for place, (design, predictor) in enumerate(zip(outcome.fixed, regression.predictors, strict=False)):
            if design in self._terms:
                own = design.mixing(self._terms[design]) @ regression.parameters[:, predictor.places].T
                found.append((place, design, own.repeat(len(self._own_rows), axis=1)))
        for design, term in zip(outcome.random, regression.groups, strict=False):
            if design in self._terms:
                effects = term.effects[self._chains, term.totals.codes[self._rows]]
                found.append((0, design, design.mixing(self._terms[design]) @ effects.T))
        return found

    def _columns(self, cells: Integers | slice, numbers: Floats) -> dict[ChainDesign, Floats]:
        """Each design's moving columns, as columns by trials by cells. `numbers` are trials by cells."""
        evaluator = self._read(self._chains[cells], self._rows[cells], numbers)
        return {
            each: each.design.columns_for(terms, evaluator, numbers.size).reshape(-1, *numbers.shape)
            for each, terms in self._terms.items()
        }

    def _changes(self, cells: Integers | slice, columns: dict[ChainDesign, Floats]) -> list[Floats | float]:
        changes: list[Floats | float] = [0.0] * len(self._etas)
        for place, design, slopes in self._slopes:
            moved = columns[design] - self._before[design][..., cells]
            changes[place] = changes[place] + np.einsum("ikj,ij->kj", moved, slopes[:, cells])
        return changes

    def _effect_falls(self, cells: Integers | slice, starts: Integers, change: Floats | float) -> Floats:
        """How far each group's effects fall to offset its change. Held fast, they would hold its value fast too."""
        return np.add.reduceat(self._absorbed[:, None, cells] * change, starts, axis=-1)

    def __call__(self, places: Integers | slice, numbers: Floats) -> Floats:
        """The log-likelihood of the `numbers`, which are trials by some places among the chains by the gaps."""
        cells = places
        if self._groups is not None:
            sizes = self._sizes[places]
            cells, starts = _ranges(self._starts[places], sizes), sizes.cumsum() - sizes
            numbers = numbers.repeat(sizes, axis=1)
        changes = self._changes(cells, self._columns(cells, numbers))
        etas = [
            eta[cells] + change + np.zeros((len(numbers), 1)) for eta, change in zip(self._etas, changes, strict=True)
        ]
        prior = np.zeros(1)
        if self._term is not None:
            falls = self._effect_falls(cells, starts, changes[0])
            etas[0] -= np.sum(falls.repeat(sizes, axis=-1) * self._random_columns[:, None, cells], axis=0)
            prior = quadratic_forms(self._effects[places] - np.moveaxis(falls, 0, -1), self._precisions[places]) / 2
        values = self._regression.log_likelihood(etas, self._chains[cells], self._rows[cells])
        return values if self._groups is None else np.add.reduceat(values, starts, axis=-1) - prior

    def accept(self, numbers: Floats) -> None:
        """Bring the response's model in line with the numbers that were drawn, which are chains by gaps."""
        columns = self._columns(slice(None), numbers.ravel().repeat(self._sizes)[None])
        if self._term is not None:
            falls = self._effect_falls(slice(None), self._starts, self._changes(slice(None), columns)[0])[:, 0]
            self._term.effects[:, self._gaps] -= np.nan_to_num(falls).T.reshape(*numbers.shape, -1)
        for design, terms in self._terms.items():
            changes = columns[design] - self._before[design]
            changes[~np.isfinite(changes)] = 0
            design.move(terms, self._own_rows, changes.reshape(len(changes), len(numbers), -1))


def _ranges(starts: Integers, sizes: Integers) -> Integers:
    """Runs of consecutive numbers, end to end."""
    return np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
