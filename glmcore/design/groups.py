"""From random terms and a frame to each row's groups, and to the columns whose effects vary between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.design.coding import Design, plan_design
from glmcore.design.frame import Frame
from glmcore.errors import InputError
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.random_terms import RandomTerm, labels_key
from glmcore.formula.syntax import Name, Node, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor, alphabetical_key
from glmcore.limits import Limits
from glmcore.support.arrays import Floats, Integers, distinct
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class Groups:
    """A grouping factor on the rows used. Its levels stand in no particular order."""

    variables: tuple[Node, ...]
    codes: Integers
    parts: tuple[Factor, ...]  # each variable's label at each level

    @classmethod
    def of(cls, variables: tuple[Node, ...], frame: Frame) -> "Groups":
        """The groups that these variables form together on the frame's rows."""
        codes, parts = None, list[Factor]()
        for variable in variables:
            factor = frame.values[labels_key(variable)]
            assert isinstance(factor, Factor)
            size = len(factor.levels)
            bound = size * (len(parts[0].codes) if parts else 1)
            keys, codes = distinct(factor.codes if codes is None else codes * size + factor.codes, bound)
            parts = [Factor(part.codes[keys // size], part.levels) for part in parts]
            parts.append(Factor(keys % size, factor.levels))
        assert codes is not None
        return cls(variables, codes, tuple(parts))

    @property
    def name(self) -> str:
        return ":".join(map(plain_name, self.variables))

    @property
    def columns(self) -> list[str]:
        return names_in(*self.variables)

    @property
    def count(self) -> int:
        return len(self.parts[0].codes)

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.codes)

    @cached_property
    def members(self) -> Integers:
        """The position of one row in each level."""
        members = np.empty(self.count, dtype=np.intp)
        members[self.codes] = np.arange(len(self.codes))
        return members

    def label(self, level: int) -> str:
        return ":".join(part.levels[part.codes[level]] for part in self.parts)

    @cached_property
    def order(self) -> Integers:
        """The level numbers in the order in which R lists them."""
        return np.lexsort([_label_sort_keys(part.levels)[part.codes] for part in reversed(self.parts)])

    def is_constant(self, values: Floats) -> bool:
        """Whether the values are constant within every level."""
        few_then_all = slice(50), slice(None)
        return all(np.array_equal(values[rows], values[self.members[self.codes[rows]]]) for rows in few_then_all)

    def codes_for(self, rows: pd.DataFrame) -> Integers | None:
        """Each new row's level, or -1 for one that the fit never saw. None if the grouping columns are absent."""
        if not all(column in rows for column in self.columns):
            return None
        evaluator = Evaluator(rows)
        pairs = zip(self.variables, self.parts, strict=True)
        given = [evaluator.labels(variable).recoded(part.levels).codes for variable, part in pairs]
        return self._level_index.get_indexer(pd.MultiIndex.from_arrays(given) if len(given) > 1 else pd.Index(given[0]))

    @cached_property
    def _level_index(self) -> pd.Index:
        codes = [part.codes for part in self.parts]
        return pd.MultiIndex.from_arrays(codes) if len(codes) > 1 else pd.Index(codes[0])


def _label_sort_keys(labels: Sequence[str]) -> Floats:
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float)
    if not np.isnan(numbers).any():
        return numbers
    return np.argsort(sorted(range(len(labels)), key=lambda i: alphabetical_key(labels[i])))


@dataclass(frozen=True, eq=False)
class RandomDesign:
    """One random term's groups and design columns: effects that vary together between the same groups."""

    term: RandomTerm
    groups: Groups
    design: Design
    columns: Floats  # one row for each effect

    @property
    def names(self) -> list[str]:
        return [coefficient.name for coefficient in self.design.coefficients]

    def columns_for(self, rows: pd.DataFrame) -> Floats:
        """The random term's design columns at new rows, with NaN in a row that is incomplete."""
        columns = np.ones((len(self.columns), len(rows)))
        if self.term.slopes:
            matrix, _, complete = self.design.for_rows(rows)
            columns[:, complete], columns[:, ~complete] = matrix.columns(), np.nan
        return columns


def plan_random_terms(formula: Formula, frame: Frame, limits: Limits) -> list[RandomDesign]:
    """Each random term's groups and design, in lme4's order: the grouping with the most levels first."""
    groupings: dict[frozenset[Node], Groups] = {}
    found = []
    for term in (block for typed in formula.random for block in typed.blocks):
        if (key := frozenset(term.group)) not in groupings:
            groupings[key] = Groups.of(term.group, frame)
        design = plan_design(Formula(formula.response, term.slopes, term.intercept), frame, limits)
        values = {
            node: value.recoded(design.levels[node]) if isinstance(value := frame.values[node], Factor) else value
            for node in term.variables
        }
        columns = design.matrix(values, len(groupings[key].codes)).columns()
        found.append(RandomDesign(term, groupings[key], design, columns))
    return sorted(found, key=lambda varying: -varying.groups.count)


def group_codes(table: pd.DataFrame, name: str) -> Integers:
    """A code for each row's value of a column, in order of appearance."""
    codes = Evaluator(table).labels(Name(name)).codes
    if (unknown := codes < 0).any():
        raise InputError(f"{name} is empty in row {table.index[np.argmax(unknown)]}, and every row needs a group.")
    return pd.factorize(codes)[0]
