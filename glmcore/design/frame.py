"""The model frame: a formula's variables on the rows that can be used, and an account of the rest."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, UnusableRowsError, counted, listing
from glmcore.formula.arguments import BadArgumentError, Learned
from glmcore.formula.censoring import BOUND_SIGNS
from glmcore.formula.evaluation import Evaluator, allows_missing
from glmcore.formula.functions import PendingSmooth
from glmcore.formula.random_terms import labels_key
from glmcore.formula.syntax import Name, Node, is_call, names_in, plain_name, unparse, walk
from glmcore.formula.terms import Formula
from glmcore.formula.values import LOGICAL, BasisColumns, Factor, Variable, is_missing, take_rows
from glmcore.reading import stray_words
from glmcore.reading.dates import DateCells
from glmcore.support.arrays import TOO_LARGE, Floats, Integers, Mask

_STARTS_AS_NUMBER = re.compile(r"\W{0,3}\d")


@dataclass(frozen=True)
class Frame:
    """The model frame: each variable's values on the rows used, as in R's `model.frame`."""

    data: pd.DataFrame
    rows: Integers | slice  # the positions in `data` that are used
    values: dict[Node, Variable]
    learned: dict[Node, Learned]
    dropped: dict[str, int]  # rows left out, by reason

    @property
    def index(self) -> pd.Index:
        return self.data.index[self.rows]

    @property
    def used(self) -> Mask:
        """Which rows of `data` are used."""
        used = np.zeros(len(self.data), dtype=bool)
        used[self.rows] = True
        return used

    def without(self, unwanted: Mask, reason: str) -> "Frame":
        """The frame without the `unwanted` rows, which are counted under `reason`."""
        if not unwanted.any():
            return self
        kept = np.flatnonzero(~unwanted)
        if not len(kept):
            raise InputError(f"No rows are left to fit: every one is {reason}.")
        return replace(
            self,
            rows=kept if isinstance(self.rows, slice) else self.rows[kept],
            values={node: take_rows(value, kept) for node, value in self.values.items()},
            dropped=self.dropped | {reason: len(unwanted) - len(kept)},
        )

    def where(self, wrong: Mask, values: Floats) -> str:
        """The first wrong value and its row, for a message: 'is 0 in row 7 (and 2 more rows)'."""
        first, count = int(np.argmax(wrong)), int(wrong.sum())
        more = f" (and {counted(count - 1, 'more row')})" if count > 1 else ""
        return f"is {_as_text(values[first])} in row {self.index[first]}{more}"

    def column(self, name: str) -> Floats | Factor:
        """One of the table's own columns, on the rows used."""
        values = Evaluator(self.data).column(name)
        return Factor(values.codes[self.rows], values.levels) if isinstance(values, Factor) else values[self.rows]

    def numbers(self, node: Node, role: str) -> Floats:
        """A variable as one column of numbers. `role` names it in the error if it is anything else."""
        value = self.values[node]
        if isinstance(value, Factor) and value.levels == LOGICAL:
            return value.codes.astype(float)
        if isinstance(value, Factor | BasisColumns):
            holds = f"text such as '{value.first_word()}'" if isinstance(value, Factor) else "several columns"
            is_limit = isinstance(value, Factor) and value.first_word()[:1] in BOUND_SIGNS
            hint = " The Data page can read such limits as censored values." * is_limit
            raise InputError(f"The {role} must be one column of numbers, but {plain_name(node)} holds {holds}.{hint}")
        return value


def _as_text(number: float) -> str:
    return "undefined" if np.isnan(number) else "infinite" if np.isinf(number) else f"{number:.10g}"


def build_frame(
    formula: Formula, data: pd.DataFrame, weights: str | None, learned: dict[Node, Learned] | None = None
) -> Frame:
    """The frame of the table's complete rows. Functions that are in `learned` keep what they learned elsewhere."""
    if data.empty:
        raise InputError("The table has no rows to fit.")
    nodes = [
        formula.response,
        *formula.all_variables,
        *formula.all_offsets,
        *(smooth.by for smooth in formula.all_smooths.values() if smooth.by),
        *(node for smooth in formula.all_smooths.values() if smooth.y for node in smooth.coordinates),
        *([] if weights is None else [Name(weights)]),
        *([formula.correlation.time] if formula.correlation else []),
    ]
    evaluator = Evaluator(data, dict(learned or {}))
    evaluator.read_together([node.name for node in nodes if isinstance(node, Name)])
    values = {node: evaluator.variable(node) for node in nodes}
    _refuse_stray_words(data, values)
    groups = (
        *formula.group_variables,
        *formula.strata_variables,
        *(formula.correlation.group if formula.correlation else ()),
    )
    values |= {labels_key(node): evaluator.labels(node) for node in groups}
    removed = {node: evaluator.variable(node) for node in formula.all_removed}
    frame = Frame(data, slice(None), values, evaluator.learned, {})
    with_gaps = {node: value for node, value in (values | removed).items() if not _is_complete(value)}
    if with_gaps:
        incomplete, names = missing_rows(with_gaps, evaluator)
        frame = frame.without(incomplete, f"missing {listing(names, last='or')}")
    for node in with_gaps:
        if node in frame.values:
            _refuse_non_finite(frame, node, evaluator)
    for node, smooth in formula.all_smooths.items():
        if isinstance(pending := frame.learned[node], PendingSmooth):
            places = [
                frame.numbers(each, "column of a smooth") for each in (smooth.coordinates if smooth.y else [node])
            ]
            by = smooth.by and frame.values[smooth.by]
            has_weight = slice(None) if weights is None else frame.numbers(Name(weights), "weights") > 0
            try:
                frame.learned[node] = pending.learn(np.array(places)[:, has_weight], by)
            except BadArgumentError as error:
                raise InputError(f"In the formula, {unparse(node)} {error}.") from None
            frame.values[node] = frame.learned[node](*places, by)
    return frame


def _is_complete(value: Variable) -> bool:
    if isinstance(value, Factor):
        return bool(value.codes.min() >= 0)
    numbers = value.values.ravel("K") if isinstance(value, BasisColumns) else value
    with np.errstate(all="ignore"):
        return bool(np.isfinite(numbers @ numbers))


def missing_rows(values: dict[Node, Variable], evaluator: Evaluator) -> tuple[Mask, list[str]]:
    """Rows where a variable is unknown because a cell is empty, and the columns at fault."""
    incomplete = np.zeros(len(evaluator.data), dtype=bool)
    at_fault: dict[str, None] = {}
    for node, value in values.items():
        unknown = np.isnan(value.values).any(axis=0) if isinstance(value, BasisColumns) else is_missing(value)
        for name in names_in(node):
            if name in evaluator.data.columns:
                empty = unknown if allows_missing(node, value) else unknown & is_missing(evaluator.column(name))
                if empty.any():
                    incomplete |= empty
                    at_fault[name] = None
    return incomplete, list(at_fault)


def _refuse_non_finite(frame: Frame, node: Node, evaluator: Evaluator) -> None:
    value = frame.values[node]
    if isinstance(value, Factor):
        return
    with np.errstate(all="ignore"):
        numbers = value.values.sum(axis=0) if isinstance(value, BasisColumns) else value
    if not (wrong := ~np.isfinite(numbers)).any():
        if np.abs(numbers).max() > TOO_LARGE:
            raise InputError(f"{plain_name(node)} has values too large to compute with. Rescale it.")
        return
    if isinstance(node, Name):
        advice = "Correct the value, or leave the cell empty."
        raise UnusableRowsError(f"{node.name} {frame.where(wrong, numbers)}. {advice}", frame.index[wrong])
    sources: dict[str, Any] = {name: evaluator.columns.get(name) for name in names_in(node)}
    cells = [f"{n} is {_as_text(v[frame.rows][wrong][0])}" for n, v in sources.items() if isinstance(v, np.ndarray)]
    logged = any(is_call(part, "log", "log2", "log10") for part in walk(node))
    raise UnusableRowsError(
        f"{unparse(node)} {frame.where(wrong, numbers)}, where {listing(cells) or 'it is worked out'}. "
        f"{'A logarithm needs values above zero. ' if logged else ''}Leave such rows out, or change the term.",
        frame.index[wrong],
    )


def _refuse_stray_words(data: pd.DataFrame, values: dict[Node, Variable]) -> None:
    """Raise InputError for numbers or dates with a few words among them, which would become a huge factor."""
    for node, value in values.items():
        if not (isinstance(node, Name) and isinstance(value, Factor)):
            continue
        # A handful of levels such as 0, 1, 2, 3+ is a real factor.
        numeric_levels = sum(map(bool, map(_STARTS_AS_NUMBER.match, value.levels)))
        if numeric_levels <= 5:
            continue
        kind, words = "numbers", stray_words(column := data[node.name])
        # Dates that are held as a factor are meant as one, as in analyses that were saved with them.
        if column.dtype == "str" and (dates := DateCells.of(column)):
            kind, words = "dates", dates.non_dates(dates.orders[0])
        if len(words):
            cells = listing(f"'{word}' in row {row}" for row, word in words.items())
            if str(words.iloc[0])[:1] in BOUND_SIGNS:
                raise InputError(f"{node.name} is numbers except for {cells}. The Data page can read those as limits.")
            raise InputError(
                f"{node.name} is {kind} except for {cells}. Correct or empty those cells, "
                f"or write factor({unparse(node)}) if its values are categories."
            )
