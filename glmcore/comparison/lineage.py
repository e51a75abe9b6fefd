"""What two prepared tables have in common, by their recipes: which rows are the same, and which columns."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from glmcore.formula.syntax import names_in, parse
from glmcore.formula.values import Factor, from_column
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import Convert, DatePart, Derive, Recode, Steps, Tabulate, ToDate, data_steps
from glmcore.support.arrays import Integers


def row_places(ours: Recipe, theirs: Recipe, ignored: Collection[str] = ()) -> Integers:
    """For each row of our table, the place of the same row in theirs, or -1.

    Equal labels name the same row if the same steps gave them. Where the recipes do not say so, as for two plain
    DataFrames, the columns must bear it out, except the `ignored` ones. Cells of counts also go by their levels.
    """
    if ours.table is theirs.table:
        return np.arange(len(ours.table))
    places = _label_places(ours.table.index, theirs.table.index)
    is_one_file, factors = ours.original is theirs.original, _cell_factors(ours)
    if is_one_file and _labelling_steps(ours) == _labelling_steps(theirs):
        return places
    if is_one_file and factors != _cell_factors(theirs):
        return np.full(len(places), -1)
    if is_one_file and factors:
        cells = _label_places(*(pd.MultiIndex.from_frame(each.table[factors].astype(str)) for each in (ours, theirs)))
        # Equal counts under other names are the same cells, with a level renamed.
        if (cells >= 0).all() or not ours.table.iloc[:, -1].equals(theirs.table.iloc[:, -1]):
            return cells
    return places if _columns_agree(ours.table, theirs.table, places, ignored) else np.full(len(places), -1)


def _label_places(ours: pd.Index, theirs: pd.Index) -> Integers:
    if not (ours.is_unique and theirs.is_unique):  # such labels name nothing, which leaves the rows' order
        ours, theirs = pd.RangeIndex(len(ours)), pd.RangeIndex(len(theirs))
    return theirs.get_indexer(ours) if ours.nlevels == theirs.nlevels else np.full(len(ours), -1)


def _labelling_steps(recipe: Recipe) -> Steps:
    """The steps that decide what a row's label stands for. A cell's number depends on every step before it."""
    return data_steps(recipe.steps) if any(isinstance(step, Tabulate) for step in recipe.steps) else recipe.reshaping


def _cell_factors(recipe: Recipe) -> list[str]:
    """The factors whose levels name the rows, if the table is one of counts."""
    last = recipe.reshaping[-1] if recipe.reshaping else None
    return sorted(name for name in last.factors if name in recipe.table) if isinstance(last, Tabulate) else []


def _columns_agree(ours: pd.DataFrame, theirs: pd.DataFrame, places: Integers, ignored: Collection[str]) -> bool:
    """Whether, with the rows paired so, at least half of the columns that both tables have hold the same facts."""
    paired = np.flatnonzero(places >= 0)
    names = ours.columns.drop_duplicates(keep=False).intersection(theirs.columns.drop_duplicates(keep=False))
    names, agreeing = names.drop(list(ignored), errors="ignore"), 0
    for name in names:
        if 2 * agreeing < len(names):
            agreeing += _is_recoding(ours[name].take(paired), theirs[name].take(places[paired]))
    return 2 * agreeing >= len(names)


def _is_recoding(first: pd.Series, second: pd.Series) -> bool:
    """Whether, where both are known, one column is the other with its levels renamed or merged, or in other units."""
    if first.array.equals(second.array):
        return True
    values = [from_column(column) for column in (first, second)]
    numbers = (np.where(v.codes < 0, np.nan, v.codes) if isinstance(v, Factor) else np.asarray(v) for v in values)
    pairs = pd.DataFrame(dict(zip("ab", numbers, strict=True))).dropna().drop_duplicates()
    if any(isinstance(each, Factor) for each in values):
        return pairs["a"].is_unique or pairs["b"].is_unique
    return any(
        pairs.assign(b=sign * pairs["b"]).sort_values(["a", "b"])["b"].is_monotonic_increasing for sign in (1, -1)
    )


def column_history(recipe: Recipe, names: Iterable[str]) -> tuple[object, ...]:
    """The steps that set these columns' units or levels. Two tables of one file agree in those if they do in this."""
    wanted, history = set(names), list[object]()
    for step in reversed(recipe.steps):
        if isinstance(step, Derive | DatePart) and step.name in wanted:
            wanted.remove(step.name)
            wanted.update(names_in(parse(step.expression)) if isinstance(step, Derive) else [step.column])
            history.append(step)
        elif isinstance(step, Recode | Convert | ToDate) and step.column in wanted:
            history.append(step)
        elif isinstance(step, Lengthen) and wanted.intersection(step.new_columns):
            wanted.update(column for measure, columns in step.measures if measure in wanted for column in columns)
            history.append(step)
        elif isinstance(step, Tabulate) and wanted.difference(step.factors):
            history.append((frozenset(step.factors), step.count))
    return tuple(history)
