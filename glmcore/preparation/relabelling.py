"""What each step does to a table's labels."""

import re
from dataclasses import replace

import pandas as pd

from glmcore.formula.syntax import Name, parse
from glmcore.labels import ColumnLabel, Labels
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import Convert, DatePart, Derive, Label, Recode, Step, Tabulate, ToDate

_BEFORE_OCCASION = re.compile(r"[,:] | \(| (?:-|at|in|on|after) ")


def labels_after(step: Step, labels: Labels, before: pd.DataFrame, after: pd.DataFrame) -> Labels:
    """The labels of `after`, which the step made from the table `before` with these `labels`."""
    if not labels and not isinstance(step, Label):
        return labels
    for label in _changed_labels(step, labels, before, after):
        labels = labels.with_column(label)
    return labels.for_table(after)


def _changed_labels(step: Step, labels: Labels, before: pd.DataFrame, after: pd.DataFrame) -> list[ColumnLabel]:
    match step:
        case Label():
            return [ColumnLabel(step.column, step.title, step.unit, step.levels)]
        case Derive() if isinstance(copied := parse(step.expression), Name):  # a column under a new name
            return [replace(labels.given(copied.name), column=step.name)]
        case Derive() | DatePart():  # the new values may mean anything
            return [ColumnLabel(step.name)]
        case Recode():  # a level that was renamed, or that others have joined, goes by the name that was typed
            old, touched = labels.given(step.column), {level for pair in step.changes for level in pair}
            return [replace(old, levels=tuple(pair for pair in old.levels if pair[0] not in touched))]
        case Convert(kind="continuous" | "count") if before[step.column].dtype.kind not in "iuf":
            return [replace(labels.given(step.column), levels=())]
        case ToDate():
            return [replace(labels.given(step.column), unit="", levels=())]
        case Lengthen():
            stacked = [_shared_label(measure, columns, labels) for measure, columns in step.measures]
            return [*map(ColumnLabel, step.new_columns), *stacked]
        case Tabulate():
            return [replace(labels.given(step.count or ""), column=after.columns[-1], levels=())]
    return []


def _shared_label(measure: str, columns: tuple[str, ...], labels: Labels) -> ColumnLabel:
    """The label of stacked columns: whatever of the title, the unit and the levels they all have alike."""
    first, *others = map(labels.given, columns)
    return ColumnLabel(
        measure,
        _shared_title([each.title for each in (first, *others)]),
        first.unit if all(each.unit == first.unit for each in others) else "",
        first.levels if all(each.levels == first.levels for each in others) else (),
    )


def _shared_title(titles: list[str]) -> str:
    """What the titles say before their occasion: weight, of "weight at week 1" and "weight at week 2"."""
    if len(set(titles)) == 1:
        return titles[0]
    stems = (titles[0][: mark.start()] for mark in _BEFORE_OCCASION.finditer(titles[0]) if mark.start())
    return max((stem for stem in stems if all(title.startswith(stem) for title in titles)), key=len, default="")
