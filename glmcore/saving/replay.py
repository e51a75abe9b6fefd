"""Keep steps and models through a change to their table, and say what could not be kept."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula import editing
from glmcore.formula.correlation import correlation_of
from glmcore.formula.syntax import names_in, parse, unparse
from glmcore.formula.terms import Formula, parse_formula
from glmcore.formula.values import from_column, level_name
from glmcore.limits import Limits
from glmcore.models.model import ModelSpec
from glmcore.models.spec import rows_with_labels
from glmcore.preparation.columns import Columns
from glmcore.preparation.level_names import natural_order
from glmcore.preparation.new_rows import prepare_new_rows
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.row_labels import short_label
from glmcore.preparation.steps import Derive, Drop, Filter, Order, Recode, SetMissing, Step, Steps, prepare
from glmcore.saving.level_changes import lost_levels, replace_lost_levels, unlisted_levels

# The fields of a spec that name a column, each with those that mean nothing without it.
_COLUMN_FIELDS = {"weights": ("weighting", "strata"), "cluster": ("covariance",), "strata": (), "folds": ()}


def adapt_spec(spec: ModelSpec, before: Columns, after: Columns) -> tuple[ModelSpec | None, str]:
    """Adapt a model to a changed table: the new spec, or None if its response has gone, and a note of any change."""
    gone = set(before.names) - set(after.names)
    ranges = tuple(limit for limit in spec.ranges if _keeps_its_scale(limit.column, before, after))
    lost = [f"its range of {limit.column}" for limit in spec.ranges if limit not in ranges]
    kept = with_open_ends(replace(spec, ranges=ranges), before, after).without_spread_by(gone)
    lost += ["a predictor of its spread"] * (kept.dispersion != spec.dispersion)
    for field, dependents in _COLUMN_FIELDS.items():
        if (column := getattr(spec, field)) in gone:
            cleared: dict[str, Any] = dict.fromkeys((field, *dependents))
            kept = replace(kept, **cleared)
            lost.append(f"its {field} ({column})")
    if helpers := [name for name in spec.auxiliary if name in gone]:
        kept = replace(kept, auxiliary=tuple(name for name in spec.auxiliary if name not in gone))
        lost.append(f"the help of {listing(helpers)} in filling its gaps")
    kept = replace(kept, unpenalised=tuple(name for name in spec.unpenalised if name not in gone))
    if (term := correlation_of(spec.correlation)) and not gone.isdisjoint(term.names):
        kept, lost = replace(kept, correlation=None), [*lost, f"its correlation, {term}"]
    try:
        tree = replace_lost_levels(written := parse(spec.formula), before, after)
        kept = kept if tree == written else replace(kept, formula=unparse(tree))
        formula = parse_formula(kept.formula, before.names)
    except InputError:
        return kept, ""
    missing = {name: name for name in gone}
    missing |= {column: f"the level “{level}” of {column}" for column, level in lost_levels(tree, before, after)}
    if needed := [missing[name] for name in names_in(formula.response) if name in missing]:
        return None, f"The model {spec.formula} was removed, as the table no longer has {listing(needed)}."
    if dropped := [name for name in formula.names if name in missing]:
        kept = replace(kept, formula=editing.write_formula(_drop_columns(formula, set(dropped))), smoothness=())
    now = f" It is now {kept.formula}." * (kept.formula != spec.formula)
    note = f"The model has lost {listing(dropped + lost)}." if dropped + lost else ""
    note = (note or "The model follows the change of levels." * bool(now)) + now
    if unlisted := listing(f"“{level}” of {column}" for column, level in unlisted_levels(tree, before, after)):
        note += f" The formula's list of levels lacks the new {unlisted}, whose rows are left out until you add it."
    return kept, note.strip()


def _keeps_its_scale(name: str, before: Columns, after: Columns) -> bool:
    """Whether a column is still numbers in its old units, and not other numbers in the same order, as x / 1000 is."""
    if name not in after.table.columns or after[name].is_text:
        return False
    if name not in before.table.columns or before[name].is_text or len(before.table) != len(after.table):
        return True
    old, new = (pd.Series(np.asarray(from_column(each.table[name].iloc[:1000]))) for each in (before, after))
    is_changed = (old - new).dropna().ne(0).mean() > 0.5
    return not (is_changed and new.nunique() > 1 < old.nunique() and abs(old.rank().corr(new.rank())) > 0.999)


def with_open_ends(spec: ModelSpec, before: Columns, after: Columns) -> ModelSpec:
    """The spec with each end of a range that left out no row of the old table moved so as to leave out none now."""
    ranges = []
    for limit in spec.ranges:
        if limit.column in before.table.columns and limit.column in after.table.columns:
            old, new = before[limit.column], after[limit.column]
            limit = replace(limit, low=new.low) if new.low < limit.low <= old.low else limit
            limit = replace(limit, high=new.high) if old.high <= limit.high < new.high else limit
        ranges.append(limit)
    return replace(spec, ranges=tuple(ranges))


def _drop_columns(formula: Formula, gone: set[str]) -> Formula:
    formula = editing.with_random(formula, (term for term in formula.random if gone.isdisjoint(names_in(*term.group))))
    if not gone.isdisjoint(strata := names_in(*formula.strata_terms)):
        formula = editing.with_strata(formula, (name for name in strata if name not in gone))
    return editing.without_columns(formula, gone).with_each_part(
        lambda part: replace(part, offsets=tuple(node for node in part.offsets if gone.isdisjoint(names_in(node))))
    )


def changed_rows(labels: tuple[str, ...], recipe: Recipe, corrected: pd.DataFrame, limits: Limits) -> tuple[str, ...]:
    """Those labels of the prepared rows whose values the corrected table changes, or which name another row in it.

    Where steps make new rows it is prepared with the old means, or one corrected cell would change them all.
    """
    if not labels:
        return ()
    before, after = recipe.original, corrected
    if recipe.reshaping:
        before, after = recipe.table, prepare_new_rows(recipe, corrected, limits=limits, are_new_subjects=False).table
    shared = before.columns.intersection(after.columns)

    def rows_by_label(table: pd.DataFrame) -> dict[str, tuple[object, ...]]:
        rows = table.loc[rows_with_labels(table.index, labels), shared].astype(object)
        cells_by_row = rows.where(rows.notna(), None).itertuples()
        return {str(label): tuple(map(level_name, cells)) for label, *cells in cells_by_row}

    old, new = rows_by_label(before), rows_by_label(after)
    return tuple(label for label in labels if any(old.get(key) != new.get(key) for key in (label, short_label(label))))


def replay_steps(steps: Steps, before: pd.DataFrame, after: pd.DataFrame, limits: Limits) -> tuple[Steps, list[str]]:
    """Apply one table's steps to another: the steps that still apply, and a sentence for each that no longer fits."""
    kept, notes = [], []
    for step in steps:
        old, new = Columns(before), Columns(after)
        before, said = prepare(before, [step], limits), f"The step “{step.sentence()}”"
        try:
            after = prepare(after, [trimmed := _with_new_levels_ranked(_trim_step(step, new), old, new)], limits)
        except InputError as error:
            notes.append(f"{said} was removed. {error}")
            continue
        kept.append(trimmed)
        if trimmed != step:
            notes.append(f"{said} is now “{trimmed.sentence()}”.")
        elif idle := _list_lost_levels(step, old, new):
            notes.append(f"{said} names {idle}.")
    return tuple(kept), notes


def check_removal(steps: Steps, place: int, table: pd.DataFrame, limits: Limits) -> None:
    """Raise InputError if, without the step at `place`, a later step would fail or name a level that is gone."""
    table = prepare(table, steps[:place], limits)
    with_it = prepare(table, [steps[place]], limits)
    for number, step in enumerate(steps[place + 1 :], place + 2):
        try:
            if idle := _list_lost_levels(step, Columns(with_it), Columns(table)):
                raise InputError(f"It names {idle} without this step.")
            table, with_it = prepare(table, [step], limits), prepare(with_it, [step], limits)
        except InputError as error:
            raise InputError(f"Step {number} needs this one, so remove it first. {error}") from None


def _list_lost_levels(step: Step, before: Columns, after: Columns) -> str:
    """A phrase that lists the levels which a step names and the new table lacks, or "". Such a step still applies."""
    lost = []
    if isinstance(step, Filter | Derive):
        lost = lost_levels(parse(step.expression), before, after)
    elif isinstance(step, SetMissing) and step.column in after.table.columns and after[step.column].is_text:
        gone = set(before[step.column].levels) - set(after[step.column].levels)
        lost = [(step.column, value) for value in step.values if value in gone]
    return listing(f"“{level}”, which {column} does not have" for column, level in lost)


def _trim_step(step: Step, columns: Columns) -> Step:
    """The step without the levels or columns that the table lacks, so that it applies to those that are left."""
    if isinstance(step, Drop):
        return Drop(tuple(name for name in step.columns if name in columns.names) or step.columns)
    if not isinstance(step, Recode | Order) or step.column not in columns.table.columns:
        return step
    levels = set(columns[step.column].levels)
    if isinstance(step, Order):
        return replace(step, levels=tuple(level for level in step.levels if level in levels) or step.levels)
    return replace(step, changes=tuple(pair for pair in step.changes if pair[0] in levels) or step.changes)


def _with_new_levels_ranked(step: Step, before: Columns, after: Columns) -> Step:
    """An Order with any new level in its place on a known scale. Raises InputError where there is no telling."""
    if not isinstance(step, Order) or step.column not in after.table.columns:
        return step
    levels, known = after[step.column].levels, set(before[step.column].levels)
    if not (added := [level for level in levels if level not in known]):
        return step
    given = [level for level in dict.fromkeys(step.levels + before[step.column].levels) if level in levels]
    scale = (natural_order(levels) or ()) if after[step.column].is_text else levels
    for order in (scale, scale[::-1]):
        if order and [level for level in order if level in known] == given:
            return replace(step, levels=order)
    named = listing(f"“{level}”" for level in added)
    raise InputError(f"{step.column} now has {named} too, whose rank is not known. Merge or order its levels again.")
