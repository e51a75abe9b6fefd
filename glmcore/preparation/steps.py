"""The steps that prepare a table. None changes the table it is given, and row labels survive unless it makes new rows.

Levels are named as a formula names them (`level_name`): TRUE for a truth value, 2 for the number 2.0.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmcore.errors import InputError, listing
from glmcore.formula.censoring import ABOVE, BELOW, BOUND_SIGNS, EXACT
from glmcore.formula.dates import Days, calendar_of
from glmcore.formula.evaluation import Evaluator, allows_missing
from glmcore.formula.syntax import LONGEST_TEXT, Name, names_in, parse, unparse
from glmcore.formula.values import (
    LOGICAL,
    BasisColumns,
    Factor,
    as_factor,
    from_column,
    has_ordered_levels,
    is_missing,
    to_categorical,
)
from glmcore.limits import LOCAL, Limits
from glmcore.preparation.columns import require_columns
from glmcore.preparation.contingency import cross_tabulate
from glmcore.preparation.json_records import from_json
from glmcore.preparation.reshaping import Lengthen
from glmcore.reading.dates import DateCells, numbers_to_dates
from glmcore.reading.numbers import parse_numbers
from glmcore.reading.options import DATE_ORDERS
from glmcore.reading.text_cells import check_name
from glmcore.support.arrays import Floats

KINDS = ("continuous", "count", "binary", "ordinal", "nominal")
DATE_PARTS = ("year", "month", "weekday")
MOST_STEPS = 200
LONGEST_EXPRESSION = 5_000


@dataclass(frozen=True)
class Derive:
    """Add a column from an R expression, or give an old one new values. A comparison gives TRUE and FALSE."""

    name: str
    expression: str
    longest: ClassVar[int] = LONGEST_EXPRESSION

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        check_name(self.name)
        values, evaluator = _evaluate_expression(self.expression, table, self.longest)
        if isinstance(values, Factor):
            truth = pd.arrays.BooleanArray(values.codes == 1, values.codes < 0)
            return with_column(table, self.name, truth if values.levels == LOGICAL else to_categorical(values))
        undefined = np.isinf(values) if allows_missing(parse(self.expression), values) else ~np.isfinite(values)
        for source in evaluator.columns.values():
            undefined &= ~is_missing(source)
        if undefined.any():
            raise InputError(
                f"{self.expression} is infinite or undefined in row {listing(table.index[undefined], 3)}, as the "
                "logarithm of zero or a division by zero is. Filter those rows out first, or change the expression."
            )
        return with_column(table, self.name, values)

    def sentence(self) -> str:
        return f"Derive {self.name} as {self.expression}"


@dataclass(frozen=True)
class ScaleScore(Derive):
    """Add the mean of a scale's items, or that times their number, where at least `least` are answered."""

    expression: str = field(init=False, repr=False)  # made from the rest, so it is not stored
    items: tuple[str, ...]
    reverse: tuple[str, ...] = ()
    least: int = 1
    ends: tuple[float, ...] = ()  # the lowest and the highest possible answer, about which items are reversed
    way: str = "mean"  # or "sum"
    longest: ClassVar[int] = LONGEST_TEXT

    def __post_init__(self) -> None:
        names = [unparse(Name(item)) for item in self.items]
        turns = (f"{sum(self.ends):.15g} - " * (item in self.reverse) for item in self.items)
        total = " + ".join(f"ifelse(is.na({name}), 0, {turn}{name})" for name, turn in zip(names, turns, strict=True))
        count = " + ".join(f"as.numeric(!is.na({name}))" for name in names)
        mean = f"({total}) / ({count})" + f" * {len(names)}" * (self.way == "sum")
        object.__setattr__(self, "expression", f"ifelse({count} >= {self.least}, {mean}, NA)" if names else "NA")

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        values = item_values(table, self.items, self.reverse)
        if self.way not in ("mean", "sum") or not 1 <= self.least <= len(self.items):
            raise InputError(f"A score is a mean or a sum, of from 1 to {len(self.items)} answers.")
        if self.reverse and len(self.ends) != 2:
            raise InputError("To reverse an item, give the lowest and the highest possible answer.")
        for item, own in zip(self.items, values, strict=True):
            if self.ends and len(wrong := own[(own < min(self.ends)) | (own > max(self.ends))]):
                span = f"{min(self.ends):g} to {max(self.ends):g}"
                raise InputError(f"{item} has {wrong[0]:g}, outside {span}. If that is a code, read it as missing.")
        return super().apply(table)

    def sentence(self) -> str:
        turned = f", with {listing(self.reverse, 30)} reversed" * bool(self.reverse)
        way = "sum" if self.way == "sum" else "mean"
        made_up = ", made up for any gaps" * (way == "sum" and self.least < len(self.items))
        answers = f"from {self.least} or more answers{made_up}"
        return f"Make {self.name} the {way} of {listing(self.items, 30)}{turned}, {answers}"


def item_values(table: pd.DataFrame, items: Sequence[str], reverse: Sequence[str]) -> Floats:
    """A scale's answers, as items by rows."""
    if len(set(items)) < max(len(items), 2) or not set(reverse) <= set(items):
        raise InputError("A scale takes two or more different items, and only those can be reversed.")
    columns = dict(zip(items, map(Evaluator(table).column, items), strict=True))
    if words := [name for name, values in columns.items() if isinstance(values, Factor | Days)]:
        raise InputError(f"The answers to {listing(words)} are not numbers. Rename their levels as numbers first.")
    return np.array(list(columns.values()))


@dataclass(frozen=True)
class Filter:
    """Keep the rows where an R expression is TRUE. As with R's subset(), a row where it is unknown goes."""

    expression: str

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        values, _ = _evaluate_expression(self.expression, table)
        if not (isinstance(values, Factor) and values.levels == LOGICAL):
            raise InputError(f"{self.expression} is not true or false for each row. Write a condition: age >= 18.")
        if not len(kept := np.flatnonzero(values.codes == 1)):
            raise InputError(f"No row has {self.expression}. Widen the condition.")
        return table.take(kept)

    def sentence(self) -> str:
        return f"Keep the rows where {self.expression}"


@dataclass(frozen=True)
class Recode:
    """Rename levels all at once, by (old, new) pairs. Levels that end with one name merge, in the first one's place."""

    column: str
    changes: tuple[tuple[str, str], ...]

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        factor, new = _checked_factor(table, self.column, dict(self.changes)), dict(self.changes)
        if not new or not all(map(str.strip, new.values())):
            raise InputError("Choose the levels to change, and give them a name.")
        codes, levels = pd.factorize(np.array([new.get(level, level) for level in factor.levels], dtype=object))
        merged = Factor(np.append(codes, -1)[factor.codes], tuple(levels))
        return with_column(table, self.column, to_categorical(merged, has_ordered_levels(table[self.column])))

    def sentence(self) -> str:
        changes = (f"“{old}” as “{new}”" for old, new in self.changes if old != new)
        return f"In {self.column}, count {listing(changes)}"


@dataclass(frozen=True)
class Order:
    """Make a column ordinal with these levels first, lowest first. Any others follow in their old order."""

    column: str
    levels: tuple[str, ...]

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        factor = _checked_factor(table, self.column, self.levels)
        ordered = factor.recoded(tuple(dict.fromkeys(self.levels + factor.levels)))
        return with_column(table, self.column, to_categorical(ordered, ordered=True))

    def sentence(self) -> str:
        return f"Order {self.column}: {' < '.join(self.levels[:8])}{' < …' * (len(self.levels) > 8)}"


@dataclass(frozen=True)
class Convert:
    """Change a column's kind. Continuous and count give numbers, with words as missing; the others give a factor."""

    column: str
    kind: str
    decimal: str = "."  # of numbers held as text

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.kind not in KINDS or self.decimal not in (".", ","):
            raise InputError(f"A column's kind is {listing(KINDS, 5, 'or')}, and its decimal mark a point or a comma.")
        values = Evaluator(table).column(self.column)
        if self.kind in ("continuous", "count"):
            return with_column(table, self.column, self._numbers(values))
        factor = _checked_factor(table, self.column, ())
        if self.kind == "binary" and (count := len(factor.seen_levels())) != 2:
            raise InputError(f"A binary column has two values, and {self.column} has {count:,}. Merge or split them.")
        return with_column(table, self.column, to_categorical(factor, self.kind == "ordinal"))

    def _numbers(self, values: Floats | Factor) -> Floats:
        if isinstance(values, Factor):
            words = pd.Series(("0", "1") if values.levels == LOGICAL else values.levels, dtype="str")
            values = np.append(parse_numbers(words, self.decimal), np.nan)[values.codes]
        if not len(known := values[~np.isnan(values)]):
            raise InputError(f"{self.column} holds no numbers. Rename its levels as numbers first.")
        if self.kind == "count" and (wrong := (known < 0) | (known != np.rint(known))).any():
            raise InputError(f"A count is a whole number from 0 up, but {self.column} has {known[wrong][0]:g}.")
        return np.asarray(values)

    def sentence(self) -> str:
        return f"Treat {self.column} as {'a count' if self.kind == 'count' else self.kind}"


@dataclass(frozen=True)
class ReadLimits:
    """Read cells such as <0.5 as their limits, and add a column that says whether each value is exact or a bound."""

    column: str
    decimal: str = "."

    @property
    def bounds(self) -> str:
        return f"{self.column}_is"

    def by_level(self, table: pd.DataFrame) -> tuple[Factor, Floats, list[str]]:
        """The column as a factor, with the number and the kind of bound that each of its levels stands for."""
        if self.decimal not in (".", ","):
            raise InputError("A decimal mark is a point or a comma.")
        factor = as_factor(values := Evaluator(table).column(self.column))
        cells = pd.Series(factor.levels, dtype="str")
        numbers = parse_numbers(cells.str.lstrip("<>=≤≥ "), self.decimal if isinstance(values, Factor) else ".")
        return factor, numbers, [BOUND_SIGNS.get(level.lstrip()[:1], EXACT) for level in factor.levels]

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        (factor, numbers, bounds), levels = self.by_level(table), (EXACT, BELOW, ABOVE)
        codes = np.append(np.where(np.isnan(numbers), -1, list(map(levels.index, bounds))), -1).astype(np.intp)
        table = with_column(table, self.column, np.append(numbers, np.nan)[factor.codes])
        return with_column(table, self.bounds, to_categorical(Factor(codes[factor.codes], levels)))

    def sentence(self) -> str:
        return f"Read the limits in {self.column} as censored values, marked by {self.bounds}"


@dataclass(frozen=True)
class ToDate:
    """Convert text, or numbers such as 20240305, to dates. Any other word among the text becomes missing."""

    column: str
    order: str = "dmy"  # of a cell such as 03/04/24

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.order not in DATE_ORDERS:
            raise InputError(f"The order of a date is {listing(DATE_ORDERS, last='or')}.")
        if isinstance(values := Evaluator(table).column(self.column), Days):
            return table
        cells = table[self.column]
        dates = DateCells(cells).dates(self.order) if isinstance(values, Factor) else numbers_to_dates(values)
        if dates is None or not dates.count():
            raise InputError(f"{self.column} holds no dates, such as 2024-03-05, 5 Mar 2024 or 20240305.")
        return with_column(table, self.column, dates.array)

    def sentence(self) -> str:
        return f"Read {self.column} as dates" + f", {DATE_ORDERS.get(self.order)} first" * (self.order != "dmy")


@dataclass(frozen=True)
class DatePart:
    """Add a date's year as a number, or its month or weekday as ordered levels, in the column's own zone."""

    name: str
    column: str
    part: str

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        check_name(self.name)
        if not isinstance(days := Evaluator(table).column(self.column), Days) or self.part not in DATE_PARTS:
            raise InputError(f"Only a date has a {listing(DATE_PARTS, last='or')}. Make {self.column} a date first.")
        dates = days.calendar.column(days).dt
        if self.part == "year":
            return with_column(table, self.name, dates.year.to_numpy(float, na_value=np.nan))
        places = dates.month - 1 if self.part == "month" else dates.day_of_week
        factor = Factor(places.fillna(-1).to_numpy(np.intp), self.levels)
        return with_column(table, self.name, to_categorical(factor.recoded(factor.seen_levels()), ordered=True))

    @property
    def levels(self) -> tuple[str, ...]:
        months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
        return tuple({"month": months, "weekday": "Mon Tue Wed Thu Fri Sat Sun"}.get(self.part, "").split())

    def sentence(self) -> str:
        return f"Derive {self.name} as the {self.part} of {self.column}"


@dataclass(frozen=True)
class SetMissing:
    """Empty the cells that hold these levels, or these numbers written as text."""

    column: str
    values: tuple[str, ...]

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        values = Evaluator(table).column(self.column)
        if isinstance(values, Factor):
            unwanted = set(self.values)
            kept = values.recoded(tuple(level for level in values.levels if level not in unwanted))
            return with_column(table, self.column, to_categorical(kept, has_ordered_levels(table[self.column])))
        emptied = values.copy()
        emptied[np.isin(values, self.numbers(table))] = np.nan
        return with_column(table, self.column, emptied)

    def numbers(self, table: pd.DataFrame) -> list[float]:
        """The values to empty as numbers, or as days from 1970 in a column of dates."""
        if calendar := calendar_of(Evaluator(table).column(self.column)):
            if np.isnan(days := list(map(calendar.days, self.values))).any():
                raise InputError(f"{self.column} holds dates, so write its code for missing as one: 1900-01-01.")
            return days
        try:
            return [float(value) for value in self.values]
        except ValueError:
            raise InputError(f"{self.column} holds numbers, so its codes for missing are numbers too.") from None

    def sentence(self) -> str:
        return f"In {self.column}, read {listing(f'“{value}”' for value in self.values)} as missing"


@dataclass(frozen=True)
class FillMean:
    column: str

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        values = Evaluator(table).column(self.column)
        with np.errstate(all="ignore"):
            if isinstance(values, Factor | Days) or not np.isfinite(
                mean := np.nansum(values) / np.sum(~np.isnan(values))
            ):
                raise InputError(f"{self.column} has no mean to fill with: that needs finite numbers.")
        return with_column(table, self.column, np.where(np.isnan(values), mean, values))

    def sentence(self) -> str:
        return f"Fill the missing values of {self.column} with its mean"


@dataclass(frozen=True)
class FillDown:
    """Give each empty cell the nearest value above it, for a group that is named only on its first row."""

    column: str

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        Evaluator(table).column(self.column)  # which names a column that is not there
        return with_column(table, self.column, table[self.column].ffill().array)

    def sentence(self) -> str:
        return f"Fill each empty cell of {self.column} from the row above"


@dataclass(frozen=True)
class Drop:
    columns: tuple[str, ...]

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        require_columns(table, self.columns)
        if table.columns.isin(self.columns).all():
            raise InputError("That would leave the table with no columns.")
        return table.drop(columns=list(self.columns))

    def sentence(self) -> str:
        return f"Drop {listing(self.columns)}"


@dataclass(frozen=True)
class Tabulate:
    """Make a contingency table: one row for each combination of the factors' levels, numbered afresh."""

    factors: tuple[str, ...]
    count: str | None = None  # a column to add up; otherwise the rows are counted

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        return starting_table(cross_tabulate(table, self.factors, self.count))

    def sentence(self) -> str:
        return f"{f'Add up {self.count}' if self.count else 'Count the rows'} by {listing(self.factors)}"


@dataclass(frozen=True)
class Label:
    """Say what a reader calls a column and its levels, in place of any earlier labels. It changes no data."""

    column: str
    title: str = ""
    unit: str = ""
    levels: tuple[tuple[str, str], ...] = ()  # each level with its label

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        require_columns(table, [self.column])
        return table

    def sentence(self) -> str:
        levels = listing((f"{level} as “{label}”" for level, label in self.levels), 3)
        parts = [self.title and f" as “{self.title}”", self.unit and f" in {self.unit}", levels and f" with {levels}"]
        return (
            f"Label {self.column}{','.join(filter(None, parts))}" if any(parts) else f"Show {self.column} by its name"
        )


Step = (
    Derive
    | ScaleScore
    | Filter
    | Recode
    | Order
    | Convert
    | SetMissing
    | FillMean
    | Drop
    | Tabulate
    | ToDate
    | DatePart
    | Lengthen
    | FillDown
    | ReadLimits
    | Label
)
Steps = tuple[Step, ...]
# These names, and those of the fields, are in people's links and saved files.
_BY_NAME = {kind.__name__.lower(): kind for kind in get_args(Step)}


def prepare(table: pd.DataFrame, steps: Iterable[Step], limits: Limits = LOCAL) -> pd.DataFrame:
    """The table after applying the steps in order."""
    for step in steps:
        if isinstance(step, Lengthen):
            step.check_size(table, limits)
        table = step.apply(table)
        if table.shape[1] > limits.columns or table.size > limits.cells:
            most = f"{limits.columns:,} columns and {limits.cells:,} cells"
            raise InputError(f"A table may have {most}. Drop some columns first.{limits.advice}")
    return table


def data_steps(steps: Steps) -> Steps:
    """The steps that change the data, which labels do not."""
    return tuple(step for step in steps if not isinstance(step, Label))


def source_columns(steps: Steps) -> dict[str, set[str]]:
    """For each derived column, the others that it was made from, at any remove."""
    found: dict[str, set[str]] = {}
    for step in steps:
        if isinstance(step, Derive | DatePart):
            names = [step.column] if isinstance(step, DatePart) else names_in(parse(step.expression))
            found[step.name] = {*names, *(source for name in names for source in found.get(name, ()))} - {step.name}
        elif isinstance(step, ReadLimits):
            found[step.bounds] = {step.column, *found.get(step.column, ())}
    return found


def steps_to_dicts(steps: Iterable[Step]) -> list[dict[str, Any]]:
    def entries(step: Step) -> dict[str, Any]:
        return {name: value for name, value in asdict(step).items() if step.__dataclass_fields__[name].init}

    return [{"step": type(step).__name__.lower()} | entries(step) for step in steps]


def steps_from_dicts(values: Any) -> Steps:
    if not isinstance(values, list) or len(values) > MOST_STEPS:
        raise InputError(f"The steps are not a list of at most {MOST_STEPS}.")
    steps = []
    for place, value in enumerate(values, 1):
        entries = dict(value) if isinstance(value, dict) else {}
        if (kind := _BY_NAME.get(str(entries.pop("step", None)))) is None:
            raise InputError(f"Step {place} is damaged, or was made by a newer version of GLM Explorer.")
        steps.append(from_json(kind, entries, f"Step {place}"))
    return tuple(steps)


def starting_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table that steps start from: rows are numbered from 1, as in R, and text is coded once, not at every fit."""
    table = table.copy(deep=False)
    if table.index.equals(pd.RangeIndex(len(table))):
        table.index = pd.RangeIndex(1, len(table) + 1)
    for name, dtype in table.dtypes.items():
        is_text = dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype)
        if dtype == "str" and (found := pd.factorize(table[name]))[1].str.isascii().all():
            table[name] = _sorted_categorical(*found)
        elif is_text and isinstance(factor := from_column(table[name]), Factor):
            table[name] = to_categorical(factor)
    return table


def _sorted_categorical(codes: Any, levels: pd.Index) -> pd.Categorical:
    """ASCII levels as a Categorical in alphabetical order, sorted by Arrow: Python takes seconds on identifiers."""
    keys = pa.table({"letters": levels.str.lower(), "case": levels.str.swapcase()})
    order = pc.sort_indices(keys, [("letters", "ascending"), ("case", "ascending")]).to_numpy().astype(np.intp)
    return pd.Categorical.from_codes(np.append(np.argsort(order), -1)[codes], levels.take(order))


def with_column(table: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    table = table.copy(deep=False)
    table[name] = values.calendar.column(values).array if isinstance(values, Days) else values
    return table


def _checked_factor(table: pd.DataFrame, column: str, named: Iterable[str]) -> Factor:
    values = Evaluator(table).column(column)
    if not isinstance(values, Factor) and (count := len(pd.unique(np.asarray(values)))) > LOCAL.levels:
        raise InputError(f"{column} takes {count:,} values, too many for levels. Derive a threshold from it instead.")
    factor = as_factor(values)
    if unknown := sorted(set(named).difference(factor.levels)):
        raise InputError(f"{column} has no level called {unknown[0]}. Its levels are {listing(factor.levels, 8)}.")
    return factor


def _evaluate_expression(
    expression: str, table: pd.DataFrame, longest: int = LONGEST_EXPRESSION
) -> tuple[Floats | Factor, Evaluator]:
    if not expression.strip() or len(expression) > longest:
        raise InputError(f"Write an expression, of at most {longest:,} characters.")
    evaluator = Evaluator(table)
    try:
        values = evaluator.variable(parse(expression))
    except InputError as error:
        raise InputError(str(error).replace("he formula", "he expression", 1)) from None
    if isinstance(values, BasisColumns):
        raise InputError(f"{expression} gives several columns. Write it in the model's formula instead.")
    return values, evaluator


def bounds_column(steps: Steps, name: str, columns: Collection[str]) -> str | None:
    """The one of these columns in which a step marked which values of `name` are only limits."""
    marked = (step.bounds for step in steps if isinstance(step, ReadLimits) and step.column == name)
    return next((bounds for bounds in marked if bounds in columns), None)


def step_tables(table: pd.DataFrame, steps: Steps) -> Iterator[tuple[Step, pd.DataFrame, pd.DataFrame]]:
    """Each step that changes the data, with the table before and after it. The steps must be known to apply."""
    for step in data_steps(steps):
        before, table = table, step.apply(table)
        yield step, before, table
