"""Prepare new rows as a recipe prepared its own, with what each step learned from those: a mean, an order of levels."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from glmcore.errors import InputError, counted, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in, parse
from glmcore.formula.values import (
    BasisColumns,
    Factor,
    as_factor,
    from_column,
    has_ordered_levels,
    is_missing,
    to_categorical,
)
from glmcore.limits import LOCAL, Limits
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import (
    Convert,
    DatePart,
    Derive,
    Drop,
    FillMean,
    Filter,
    Order,
    ReadLimits,
    Recode,
    Step,
    Tabulate,
    data_steps,
    prepare,
    source_columns,
    with_column,
)
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class NewRows:
    table: pd.DataFrame
    notes: tuple[str, ...]  # on rows that a step left out or could not serve, and on filters that were not applied


def prepare_new_rows(
    recipe: Recipe,
    rows: pd.DataFrame,
    needed: Collection[str] = (),
    outcomes: Collection[str] = (),
    limits: Limits = LOCAL,
    are_new_subjects: bool = True,
) -> NewRows:
    """The rows after the recipe's steps. No column is dropped, and a step whose columns are absent is passed over.

    Raises InputError if a `needed` column cannot be made. `outcomes` are the response's columns: where they are not
    needed, as in predicting, no filter that reads them applies.
    """
    sources = source_columns(recipe.steps)
    behind_outcomes = {*outcomes, *(source for name in outcomes for source in sources.get(name, ()))}
    run = _Replay(recipe.original, rows, behind_outcomes, set(outcomes) <= set(needed), are_new_subjects, limits)
    for step in data_steps(recipe.steps):
        run.take(step)
    for name in needed:
        if name in run.failures:
            raise InputError(run.failures[name])
    return NewRows(run.new, tuple(note for name, note in run.notes if name is None or _feeds(name, needed, sources)))


def original_columns(recipe: Recipe, names: Collection[str]) -> list[str]:
    """The columns that a file must have for the steps to make these."""
    wanted = list(names)
    for step in reversed(recipe.steps):
        made: dict[str, Collection[str]] = {}
        if isinstance(step, Derive | DatePart):
            made = {step.name: source_columns((step,))[step.name] | {step.name}}
        elif isinstance(step, Lengthen):
            made = dict(step.measures)
        elif isinstance(step, ReadLimits):
            made = {step.bounds: [step.column]}
        wanted = [source for name in wanted for source in sorted(made.get(name, [name]))]
    return [name for name in dict.fromkeys(wanted) if name in recipe.original]


def _feeds(name: str, needed: Collection[str], sources: dict[str, set[str]]) -> bool:
    return any(name == each or name in sources.get(each, ()) for each in needed)


@dataclass
class _Replay:
    """The recipe's own rows and the new ones, as they stand before the next step."""

    old: pd.DataFrame
    new: pd.DataFrame
    outcomes: set[str]  # with the columns that they are derived from
    has_outcomes: bool
    are_new_subjects: bool
    limits: Limits
    notes: list[tuple[str | None, str]] = field(default_factory=list)  # each with the column that it is about
    failures: dict[str, str] = field(default_factory=dict)  # why a column could not be made

    def take(self, step: Step) -> None:
        after = prepare(self.old, [step], self.limits)
        try:
            self.new = self._after(step, after)
        except InputError as error:
            if isinstance(step, Filter | Lengthen | Tabulate):
                raise
            # Only a model that needs this column is held up, and its unprepared values must not pass for it.
            name = _written_column(step)
            self.failures[name] = f"The step “{step.sentence()}” cannot be applied to the new rows. {error}"
            self.new = self.new.drop(columns=name, errors="ignore")
        self.old = after

    def _after(self, step: Step, old_after: pd.DataFrame) -> pd.DataFrame:
        """The new rows after a step, which made `old_after` of the old ones."""
        if isinstance(step, Drop):
            return self.new
        if isinstance(step, Filter):
            return self._filtered(step)
        if isinstance(step, Lengthen):
            return self._lengthened(step)
        if isinstance(step, Tabulate):
            return self._tabulated(step, old_after.columns[-1])
        name, read = (
            _written_column(step),
            self._expression_columns(step) if isinstance(step, Derive) else [step.column],
        )
        if absent := [column for column in read if column not in self.new]:
            if name in self.new and name not in self.old:  # the file has it ready made
                return self.new
            raise InputError(self.failures.get(absent[0], f"They lack {listing(absent)}."))
        self.failures.pop(name, None)
        if isinstance(step, Derive):
            return with_column(self.new, name, self._derived(step))
        if isinstance(step, FillMean):
            if isinstance(values := from_column(self.new[name]), Factor) and not is_missing(values).all():
                raise InputError(f"{name} holds text there.")
            mean = np.nanmean(np.asarray(from_column(self.old[name])))
            return with_column(self.new, name, self.new[name].astype(float).fillna(mean))
        if isinstance(step, Convert) and step.kind in ("continuous", "count"):
            return replace(step, kind="continuous").apply(self.new)
        if isinstance(step, Recode | Order | Convert):
            # The new rows need not show every level, nor just two.
            step = replace(step, kind="nominal") if isinstance(step, Convert) and step.kind == "binary" else step
            return step.apply(self._with_old_levels([name]))
        return step.apply(self.new)

    def _expression_columns(self, step: Derive | Filter) -> list[str]:
        return [name for name in names_in(parse(step.expression)) if name in self.old]

    def _with_old_levels(self, names: Collection[str]) -> pd.DataFrame:
        """The new rows with these columns as factors of the old rows' levels, and after those any of their own."""
        table = self.new
        for name in names:
            old, new = (as_factor(from_column(rows[name])) for rows in (self.old, self.new))
            factor = new.recoded(tuple(dict.fromkeys(old.levels + new.seen_levels())))
            table = with_column(table, name, to_categorical(factor, has_ordered_levels(self.old[name])))
        return table

    def _evaluate(self, step: Derive | Filter) -> Floats | Factor:
        """The step's expression on the new rows, with the means, breaks and levels of the old ones."""
        node, old = parse(step.expression), Evaluator(self.old)
        old.variable(node)
        texts = [name for name, values in old.columns.items() if isinstance(values, Factor) and not values.is_logical]
        values = Evaluator(self._with_old_levels(texts), old.learned).variable(node)
        assert not isinstance(values, BasisColumns)
        return values

    def _derived(self, step: Derive) -> Floats | pd.Categorical:
        values, unknown = self._evaluate(step), self._rows_with_unseen_levels(step)
        if isinstance(values, Factor):
            return to_categorical(replace(values, codes=np.where(unknown, -1, values.codes)))
        values = values.copy()
        values[unknown | np.isinf(values)] = np.nan
        return values

    def _rows_with_unseen_levels(self, step: Derive) -> Mask:
        """The rows whose outcome would be derived from a level that the old rows lack. Any such level gets a note."""
        unknown, is_outcome = np.zeros(len(self.new), dtype=bool), step.name in self.outcomes
        for name in self._expression_columns(step):
            if not isinstance(old := from_column(self.old[name]), Factor) or old.is_logical:
                continue
            new, seen = as_factor(from_column(self.new[name])), set(old.levels)
            if unseen := [level for level in new.seen_levels() if level not in seen]:
                rows = new.recoded(tuple(unseen)).codes >= 0
                unknown |= rows & is_outcome
                fate = "is unknown there" if is_outcome else "is derived from that all the same"
                found = f"In {counted(rows.sum(), 'row')} {name} is {listing(unseen, last='or')}"
                self.notes.append((step.name, f"{found}, which your own table never has. {step.name} {fate}."))
        return unknown

    def _filtered(self, step: Filter) -> pd.DataFrame:
        names, said = self._expression_columns(step), f"The filter {step.expression}"
        if absent := [name for name in names if name not in self.new]:
            self.notes.append((None, f"{said} is not applied, as the new rows lack {listing(absent)}."))
            return self.new
        if not self.has_outcomes and self.outcomes.intersection(names):
            self.notes.append((None, f"{said} is not applied, as it reads the outcome."))
            return self.new
        kept = np.flatnonzero(as_factor(self._evaluate(step)).codes == 1)
        if not len(kept):
            raise InputError(f"{said} leaves none of the new rows. Remove that step, or use other rows.")
        gone = len(self.new) - len(kept)
        self.notes.append((None, f"{said} leaves out {f'{gone:,}' if gone else 'none'} of the new rows."))
        return self.new.take(kept)

    def _lengthened(self, step: Lengthen) -> pd.DataFrame:
        """The new rows in long form. A measure whose columns they lack is missing throughout."""
        if step.name in self.new and not self.new.columns.isin(step.sources).any():  # they are long already
            return self.new
        clashes = [name for name in step.new_columns if name not in step.sources]
        wide = self.new.drop(columns=clashes, errors="ignore")
        for measure, columns in step.measures:
            for name in columns:
                if name in self.failures or not wide.columns.isin(columns).any():
                    self.failures[measure] = self.failures.get(name, f"The new rows lack {listing(columns)}.")
        wide = wide.assign(**{name: np.nan for name in step.sources if name not in wide})
        long = prepare(wide, [step], self.limits)
        long = long.drop(columns=[measure for measure, _ in step.measures if measure in self.failures])
        # Subjects are numbered by row, so the new subject 1 must not pass for the old one.
        if step.subject and self.are_new_subjects:
            long[step.subject] = long[step.subject].cat.rename_categories(lambda label: f"new {label}")
        return long

    def _tabulated(self, step: Tabulate, count: str) -> pd.DataFrame:
        """The new rows as a table of counts, unless they only name cells to predict, or are such a table already."""
        if not self.has_outcomes or any(name not in self.new for name in filter(None, (*step.factors, step.count))):
            return self.new
        return replace(step, count=count if count in self.new and count not in self.old else step.count).apply(self.new)


def _written_column(step: Step) -> str:
    """The column that a step on one column gives new values."""
    assert not isinstance(step, Filter | Lengthen | Tabulate | Drop)
    return step.name if isinstance(step, Derive | DatePart) else step.column
