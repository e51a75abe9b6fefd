"""Which of a table's columns could name groups, and a formula with some of them."""

import re

from glmcore.formula import editing
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, names_in
from glmcore.formula.terms import Formula
from glmcore.models.mixed.notes import FEW_GROUPS
from glmcore.preparation.columns import NAMED_AS_IDENTIFIER, Column
from glmcore.preparation.reshaping import Lengthen
from glmcore.proposals.groupings import likely_groups
from glmcore.proposals.layout import TableLayout
from glmcore.ui.session.table_cache import Source

_SUBJECT = "subject|patient|participant|person"


def group_candidates(source: Source) -> list[str]:
    """The columns that could name groups, likeliest first."""
    return source.kept("group candidates", lambda: likely_groups(TableLayout(source.table)))


def names_subjects(column: Column, source: Source) -> bool:
    """Whether the column only says whose row it is: by its name, or as it did in the table before Wide to long."""
    if not (column.is_text or column.is_whole) or column.calendar:
        return False
    is_named = NAMED_AS_IDENTIFIER.search(column.name) or re.fullmatch(_SUBJECT, column.name, re.IGNORECASE)
    if is_named and not 0 < len(column.levels) < FEW_GROUPS:
        return True
    for step in source.steps:
        if isinstance(step, Lengthen) and column.name not in (step.name, *dict(step.measures)):
            counts = source.table[column.name].value_counts()
            is_numbering = column.low in (0, 1) and column.high - column.low < len(counts)
            return (column.is_text or is_numbering) and bool(counts.max() <= len(step.occasions))
    return False


def with_groups(formula: Formula, columns: list[str]) -> Formula:
    """The formula grouped by just these columns. A new one gets a random intercept, and stops being a predictor."""
    kept = [term for term in formula.random if set(names_in(*term.group)) <= set(columns)]
    present = names_in(*(variable for term in kept for variable in term.group))
    added = [name for name in columns if name not in present]
    intercepts = [RandomTerm((Name(name),)) for name in added]
    return editing.without_columns(editing.with_random(formula, kept + intercepts), added)
