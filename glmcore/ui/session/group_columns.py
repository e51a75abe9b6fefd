"""Which of a table's columns could name groups, and a formula with some of them."""

import re

from glmcore.formula import editing
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, names_in
from glmcore.formula.terms import Formula
from glmcore.models.mixed.notes import FEW_GROUPS
from glmcore.preparation.columns import NAMED_AS_IDENTIFIER
from glmcore.ui.session.table_cache import Source

MOST_COLUMNS_TO_TRY = 200
_NAMED_AS_GROUP = re.compile(
    "subject|patient|participant|person|family|household|site|plot|block|school|class|clinic|hospital|cent(er|re)|"
    "herd|batch|judge|rater|item|cluster|group",
    re.IGNORECASE,
)


def group_candidates(source: Source) -> list[str]:
    """The columns that could name groups, likeliest first: repeated labels, or whole numbers named like a group."""

    def find() -> list[str]:
        found = {}
        for column in source.columns.among(source.columns.names[:MOST_COLUMNS_TO_TRY]):
            is_named = bool(_NAMED_AS_GROUP.search(column.name) or NAMED_AS_IDENTIFIER.search(column.name))
            if column.is_text or (is_named and column.is_whole):
                count = len(column.levels) or source.table[column.name].nunique()
                if FEW_GROUPS <= count <= column.known / 1.5:
                    found[column.name] = not is_named, -count
        return sorted(found, key=found.__getitem__)

    return source.kept("group candidates", find)


def with_groups(formula: Formula, columns: list[str]) -> Formula:
    """The formula grouped by just these columns. A new one gets a random intercept, and stops being a predictor."""
    kept = [term for term in formula.random if set(names_in(*term.group)) <= set(columns)]
    present = names_in(*(variable for term in kept for variable in term.group))
    added = [name for name in columns if name not in present]
    intercepts = [RandomTerm((Name(name),)) for name in added]
    return editing.without_columns(editing.with_random(formula, kept + intercepts), added)
