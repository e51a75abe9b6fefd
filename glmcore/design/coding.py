"""From a frame to a design matrix, with R's treatment contrasts, column order and names."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import cast

import numpy as np
import pandas as pd
import scipy

from glmcore.design.frame import Frame
from glmcore.design.matrix import Indicators, Matrix
from glmcore.errors import InputError, TooManyCoefficientsError, counted, listing
from glmcore.formula.arguments import Learned
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.smooths import SmoothBasis, smooth_of
from glmcore.formula.syntax import Node, plain_name
from glmcore.formula.terms import DISPERSION, Formula, Term, term_label, variable_label
from glmcore.formula.values import BasisColumns, Factor, Variable, as_factor, is_missing, take_rows
from glmcore.limits import Limits
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property

INTERCEPT = "(Intercept)"
MOST_CELLS = 1024  # in a group of factors that share one index


@dataclass(frozen=True)
class Coefficient:
    """A coefficient's name, and the term and model part that it belongs to."""

    name: str
    term: Term  # empty for the intercept
    suffixes: tuple[str, ...]  # for each variable: its level, its basis column, or nothing
    part: str = ""

    @property
    def in_overall_test(self) -> bool:
        """Whether the overall test covers it: it belongs to a term, and not to the dispersion formula."""
        return bool(self.term) and self.part != DISPERSION

    @property
    def in_smooth(self) -> bool:
        """Whether it is a smooth's basis coefficient, which means nothing alone, so a table may leave it out."""
        return any(map(smooth_of, self.term))


@dataclass(frozen=True)
class CodedTerm:
    """A term of the formula, with the design columns that it takes up."""

    term: Term
    suffixes: tuple[tuple[str, ...], ...]  # for each variable, the columns that it contributes
    start: int

    @property
    def width(self) -> int:
        return math.prod(map(len, self.suffixes))

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def column_suffixes(self) -> list[tuple[str, ...]]:
        """For each column, every variable's level or basis column. The first variable varies fastest."""
        return [each[::-1] for each in itertools.product(*reversed(self.suffixes))]


@dataclass(frozen=True)
class CodedSmooth:
    """One smooth curve's design columns and penalties. It has a smoothing parameter of its own."""

    node: Node
    level: str  # of its `by`, where that is a factor
    columns: slice
    penalties: Floats  # on each squared coefficient

    @property
    def label(self) -> str:
        return variable_label(self.node) + self.level


@dataclass(frozen=True)
class Design:
    """How a formula's terms are coded as columns, from which the design matrix of any rows is built."""

    formula: Formula
    levels: dict[Node, tuple[str, ...]]
    learned: dict[Node, Learned]
    terms: tuple[CodedTerm, ...]  # the intercept is the empty term

    @property
    def width(self) -> int:
        return self.terms[-1].columns.stop if self.terms else 0

    @cached_property
    def smooths(self) -> list[CodedSmooth]:
        found = []
        for coded in self.terms:
            if coded.term and isinstance(basis := self.learned.get(coded.term[0]), SmoothBasis):
                size = len(basis.penalties)
                for start, level in zip(range(coded.start, coded.columns.stop, size), basis.levels, strict=True):
                    found.append(CodedSmooth(coded.term[0], level, slice(start, start + size), basis.penalties))
        return found

    @cached_property
    def penalties(self) -> Floats:
        """For each smooth, the penalty on each squared coefficient of the design."""
        penalties = np.zeros((len(self.smooths), self.width))
        for row, smooth in zip(penalties, self.smooths, strict=True):
            row[smooth.columns] = smooth.penalties
        return penalties

    def columns_of(self, terms: Sequence[Term]) -> Mask:
        """Which design columns belong to these terms."""
        wanted = set(map(frozenset, terms))
        chosen = np.array([frozenset(coded.term) in wanted for coded in self.terms], dtype=bool)
        return chosen.repeat([coded.width for coded in self.terms])

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        found = []
        for coded in self.terms:
            labels = [variable_label(variable) for variable in coded.term]
            for suffixes in coded.column_suffixes:
                name = ":".join(label + suffix for label, suffix in zip(labels, suffixes, strict=True))
                found.append(Coefficient(name or INTERCEPT, coded.term, suffixes))
        return found

    def matrix(self, values: dict[Node, Variable], height: int) -> Matrix:
        """Build the design matrix from the variables' values on `height` rows."""
        indexed = self._indexed_terms(height)
        numeric = [coded for coded in self.terms if coded not in indexed]
        dense = _dense_columns(numeric, values, height)
        groups = tuple(self._build_indicators(group, values, height) for group in self._merge_into_groups(indexed))
        return Matrix(dense, _column_indices(numeric), groups)

    def for_rows(self, rows: pd.DataFrame) -> tuple[Matrix, Floats, Mask]:
        """The design matrix and offset of those new rows that are complete, and which rows they are."""
        evaluator = Evaluator(rows, self.learned)
        complete = np.ones(len(rows), dtype=bool)
        values = {}
        for node in (*self.formula.variables, *self.formula.offsets):
            value = values[node] = self._recode_as_fitted(node, evaluator.variable(node))
            if isinstance(value, Factor):
                complete &= ~is_missing(value)
            else:
                complete &= np.isfinite(value.values if isinstance(value, BasisColumns) else value[None]).all(axis=0)
        kept = np.flatnonzero(complete)
        values = {node: take_rows(value, kept) for node, value in values.items()}
        offset = sum((np.asarray(values[node]) for node in self.formula.offsets), np.zeros(len(kept)))
        return self.matrix(values, len(kept)), offset, complete

    def columns_for(self, terms: Sequence[CodedTerm], evaluator: Evaluator, height: int) -> Floats:
        """These terms' columns at the evaluator's rows, with NaN where a row has a level that the fit never saw."""
        values, unseen = {node: evaluator.variable(node) for node in _distinct_variables(terms)}, []
        for node in values.keys() & self.levels.keys():
            values[node] = factor = as_factor(values[node]).recoded(self.levels[node])  # type: ignore[arg-type]
            unseen.append(is_missing(factor))
        columns = _dense_columns(terms, values, height)
        for rows in unseen:
            columns[:, rows] = np.nan
        return columns

    def _recode_as_fitted(self, node: Node, value: Variable) -> Variable:
        if isinstance(value, BasisColumns):
            return value
        if node not in self.levels:
            if not isinstance(value, Factor):
                return value
            if value.seen_levels():
                raise InputError(f"{plain_name(node)} was numeric in the fit, but the new rows hold text in it.")
            return np.full(len(value.codes), np.nan)
        factor, known = as_factor(value), self.levels[node]
        if unseen := [level for level in factor.seen_levels() if level not in known]:
            raise InputError(f"The fit never saw {plain_name(node)} = {listing(unseen)}. It knows {listing(known, 8)}.")
        return factor.recoded(known)

    def _indexed_terms(self, height: int) -> list[CodedTerm]:
        """The factor-only terms to store as cell indices. Below a certain size, plain columns are faster."""
        terms = [coded for coded in self.terms if all(variable in self.levels for variable in coded.term)]
        width = sum(coded.width for coded in terms)
        return terms if width > 8 and height * width**2 > 1_000_000 else []

    def _cell_count(self, terms: Sequence[CodedTerm]) -> int:
        return math.prod(len(self.levels[factor]) for factor in _distinct_variables(terms))

    def _merge_into_groups(self, terms: Sequence[CodedTerm]) -> list[list[CodedTerm]]:
        """Group the factor terms so that each group can share one cell index for each row."""
        groups: list[list[CodedTerm]] = []
        for coded in sorted(terms, key=lambda coded: -self._cell_count([coded])):
            fitting = (g for g in groups if self._cell_count([*g, coded]) <= max(MOST_CELLS, self._cell_count(g)))
            if (group := next(fitting, None)) is None:
                groups.append([coded])
            else:
                group.append(coded)
        return groups

    def _build_indicators(self, terms: Sequence[CodedTerm], values: dict[Node, Variable], height: int) -> Indicators:
        factors = _distinct_variables(terms)
        shape = [len(self.levels[factor]) for factor in factors]
        cells = np.zeros(height, dtype=np.intp)
        for factor, size in zip(factors, shape, strict=True):
            cells *= size
            cells += cast(Factor, values[factor]).codes
        grid = np.indices(shape).reshape(len(shape), -1)
        by_cell: dict[Node, Variable] = {f: Factor(c, self.levels[f]) for f, c in zip(factors, grid, strict=True)}
        dense = _dense_columns(terms, by_cell, grid.shape[1]).T
        table = scipy.sparse.csr_array(dense) if dense.size > 50_000 else dense
        return Indicators(cells, table, _column_indices(terms))


@dataclass(frozen=True)
class Part:
    """A block of coefficients that act on one thing, such as the counts or the zeros. A GLM has one, unnamed."""

    name: str
    title: str
    design: Design
    columns: slice  # among the model's coefficients
    link: str
    subject: str  # what it acts on, such as "the odds of a count above zero"
    prefix: str = ""  # of its coefficients' names
    constants: tuple[str, ...] = ()  # the names of coefficients that belong to no term, as thresholds do

    @property
    def coefficients(self) -> list[Coefficient]:
        if not self.name:
            return self.design.coefficients
        named = [replace(c, name=self.prefix + c.name, part=self.name) for c in self.design.coefficients]
        return named + [Coefficient(name, (), (), self.name) for name in self.constants]


def _dense_columns(terms: Sequence[CodedTerm], values: dict[Node, Variable], height: int) -> Floats:
    """The terms' design columns, one to a row. A term's first variable varies fastest, as in R."""
    columns, start = np.zeros((sum(coded.width for coded in terms), height)), 0
    for coded in terms:
        parts = []
        for variable, suffixes in zip(coded.term, coded.suffixes, strict=True):
            value = values[variable]
            if isinstance(value, Factor):
                parts.append(value.codes == np.arange(len(value.levels))[-len(suffixes) :, None])
            else:
                parts.append(value.values if isinstance(value, BasisColumns) else value[None])
        block, start = columns[start : start + coded.width], start + coded.width
        block[:] = reduce(lambda a, b: (b[:, None] * a).reshape(len(a) * len(b), -1), parts) if parts else 1
    return columns


def _distinct_variables(terms: Sequence[CodedTerm]) -> list[Node]:
    return list(dict.fromkeys(variable for coded in terms for variable in coded.term))


def _column_indices(terms: Sequence[CodedTerm]) -> Integers:
    return np.array([j for coded in terms for j in range(coded.start, coded.columns.stop)], dtype=np.intp)


def plan_design(
    formula: Formula, frame: Frame, limits: Limits, has_baselines: bool = False, is_penalised: bool = False
) -> Design:
    """Decide the design's columns, and refuse a design that is too large before any of it is built.

    Where each stratum `has_baselines` of its own, factors are coded as beside an intercept, but there is none.
    """
    levels = {
        node: _usable_levels(node, value, limits)
        for node in formula.variables
        if isinstance(value := frame.values[node], Factor)
    }
    terms = [CodedTerm((), (), 0)] if formula.intercept and not has_baselines else []
    earlier: dict[Node, list[set[Node]]] = {node: [set(formula.strata_terms)] for node in formula.strata_terms}
    baseline_taken = formula.intercept or has_baselines
    for term in formula.terms:
        suffixes = []
        for variable in term:
            value = frame.values[variable]
            if variable in levels:
                # A factor drops its first level only where an earlier term already stands for that level.
                rest = set(term) - {variable}
                contrasted = not rest or any(rest <= other for other in earlier.get(next(iter(rest)), []))
                if not baseline_taken:
                    contrasted, baseline_taken = False, True
                suffixes.append(levels[variable][contrasted:])
            else:
                suffixes.append(value.suffixes if isinstance(value, BasisColumns) else ("",))
        for variable in term:
            earlier.setdefault(variable, []).append(set(term))
        terms.append(CodedTerm(term, tuple(suffixes), terms[-1].columns.stop if terms else 0))
    if not terms and not has_baselines:
        raise InputError("The formula leaves nothing to estimate. Add a predictor, or keep the intercept.")
    design = Design(formula, levels, frame.learned, tuple(terms))
    _refuse_oversize_design(design, len(frame.index), limits, has_baselines or is_penalised, is_penalised)
    return design


def _usable_levels(node: Node, factor: Factor, limits: Limits) -> tuple[str, ...]:
    levels = factor.seen_levels()
    if len(levels) < 2:
        raise InputError(
            f"{plain_name(node)} has only one level ('{levels[0]}') in the rows used, so there is nothing to compare. "
            "Remove it from the predictors."
        )
    if len(levels) > limits.levels:
        raise InputError(
            f"{plain_name(node)} has {len(levels):,} levels, and the limit is {limits.levels:,}. "
            "If it identifies rows, remove it from the predictors."
        )
    return levels


def refuse_more_coefficients_than_rows(design: Design, height: int) -> None:
    if design.width > height:
        raise TooManyCoefficientsError(
            f"The model has {design.width:,} coefficients but only {counted(height, 'row')} to estimate them from"
            f"{_widest_term(design)}. Use fewer predictors or more rows."
        )


def _refuse_oversize_design(design: Design, height: int, limits: Limits, is_dense: bool, may_be_wide: bool) -> None:
    if design.width > limits.coefficients:
        if not may_be_wide:
            refuse_more_coefficients_than_rows(design, height)
        has = f"The model has {design.width:,} coefficients{_widest_term(design)}"
        raise TooManyCoefficientsError(f"{has}, and the limit is {limits.coefficients:,}.")
    numeric = design.width - sum(coded.width for coded in design._indexed_terms(height)) * (not is_dense)
    if numeric * height > limits.design_cells:
        raise InputError(
            f"{height:,} rows by {numeric:,} numeric columns is over the limit of {limits.design_cells:,} values"
            f"{_widest_term(design)}. Use fewer terms or fewer rows.{limits.advice}"
        )


def _widest_term(design: Design) -> str:
    """A remark for a message, naming the term with the most columns."""
    widest = max(design.terms, key=lambda coded: coded.width)
    return f" ({term_label(widest.term)} alone needs {widest.width:,})" if widest.width > 1 else ""
