"""Keep steps and models through a change to their table, and say what could not be kept."""

from dataclasses import replace
from typing import Any

import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula import editing
from glmcore.formula.syntax import names_in, parse, unparse
from glmcore.formula.terms import Formula, parse_formula
from glmcore.limits import Limits
from glmcore.models.model import ModelSpec
from glmcore.models.spec import rows_with_labels
from glmcore.preparation.columns import Columns
from glmcore.preparation.steps import Derive, Drop, Filter, Order, Recode, SetMissing, Step, Steps, prepare
from glmcore.saving.level_changes import lost_levels, replace_lost_levels

# The fields of a spec that name a column, each with those that mean nothing without it.
_COLUMN_FIELDS = {"weights": ("weighting", "strata"), "cluster": ("covariance",), "strata": ()}


def adapt_spec(spec: ModelSpec, before: Columns, after: Columns) -> tuple[ModelSpec | None, str]:
    """Adapt a model to a changed table: the new spec, or None if its response has gone, and a note of any change."""
    gone = set(before.names) - set(after.names)
    ranges = tuple(r for r in spec.ranges if r.column in after.table.columns and not after[r.column].is_text)
    lost = [f"its range of {limit.column}" for limit in spec.ranges if limit not in ranges]
    kept = replace(spec, ranges=ranges).without_spread_by(gone)
    lost += ["a predictor of its spread"] * (kept.dispersion != spec.dispersion)
    for field, dependents in _COLUMN_FIELDS.items():
        if (column := getattr(spec, field)) in gone:
            cleared: dict[str, Any] = dict.fromkeys((field, *dependents))
            kept = replace(kept, **cleared)
            lost.append(f"its {field} ({column})")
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
    if lost := dropped + lost:
        return kept, f"The model has lost {listing(lost)}.{now}"
    return kept, now and f"The model follows the change of levels.{now}"


def _drop_columns(formula: Formula, gone: set[str]) -> Formula:
    formula = editing.with_random(formula, (term for term in formula.random if gone.isdisjoint(names_in(*term.group))))
    return editing.without_columns(formula, gone).with_each_part(
        lambda part: replace(part, offsets=tuple(node for node in part.offsets if gone.isdisjoint(names_in(node))))
    )


def changed_rows(labels: tuple[str, ...], before: pd.DataFrame, after: pd.DataFrame) -> tuple[str, ...]:
    """The row labels, among these, whose values differ between the tables, so that they may name another row."""
    shared = before.columns.intersection(after.columns)

    def rows_by_label(table: pd.DataFrame) -> dict[str, tuple[object, ...]]:
        rows = table.loc[rows_with_labels(table.index, labels), shared].astype(object)
        return {str(label): tuple(cells) for label, *cells in rows.where(rows.notna(), None).itertuples()}

    old, new = rows_by_label(before), rows_by_label(after)
    return tuple(label for label in labels if old.get(label) != new.get(label))


def replay_steps(steps: Steps, before: pd.DataFrame, after: pd.DataFrame, limits: Limits) -> tuple[Steps, list[str]]:
    """Apply one table's steps to another: the steps that still apply, and a sentence for each that no longer fits."""
    kept, notes = [], []
    for step in steps:
        old, new = Columns(before), Columns(after)
        before, said = prepare(before, [step], limits), f"The step “{step.sentence()}”"
        try:
            after = prepare(after, [trimmed := _trim_step(step, new)], limits)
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
