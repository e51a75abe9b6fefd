"""A first guess at which column is a time, which says whether it ended, and which of its values means that."""

import re

from glmcore.formula.censoring import Censoring
from glmcore.preparation.columns import Column
from glmcore.preparation.steps import ReadLimits
from glmcore.ui.session.group_columns import MOST_COLUMNS_TO_TRY
from glmcore.ui.session.table_cache import Source

NAMED_AS_DURATION = re.compile("time|day|week|month|years|dur|surv|follow|tenure|length|stop", re.IGNORECASE)
_NAMED_AS_STATUS = re.compile(
    "status|event|dead|death|died|fail|relapse|recur|delta|cens|churn|arrest|ended|outcome", re.IGNORECASE
)
_ENDED = re.compile("dead|death|died|deceased|event|fail|relapse|recur|yes|true|y$", re.IGNORECASE)
_GOES_ON = re.compile("alive|living|cens|no$|none|n$|false", re.IGNORECASE)


def usual_event(status: Column) -> str | float:
    """The value of a status that most likely means that the row ended."""
    is_reversed = status.name.casefold() in ("censored", "is_censored")
    if not status.is_text:
        return status.low if is_reversed else status.high
    ranked = sorted(status.levels, key=lambda level: (bool(_ENDED.match(level)), not _GOES_ON.match(level)))
    return ranked[0 if is_reversed else -1]


def ended_by(status: Column, start: str | None = None) -> Censoring:
    event = usual_event(status)
    return Censoring(status.name, event == "TRUE" if event in ("TRUE", "FALSE") else event, start)


def guessed_status(source: Source, time: str) -> Censoring | None:
    """The censoring by a column that is named as a status, if there is one. One with two values comes first."""
    names = [
        name for name in source.columns.names[:MOST_COLUMNS_TO_TRY] if name != time and _NAMED_AS_STATUS.search(name)
    ]
    found = [column for column in source.columns.among(names) if column.is_binary or _lists_ends(column)]
    return ended_by(min(found, key=lambda column: len(column.levels))) if found else None


def _lists_ends(status: Column) -> bool:
    """Whether a column's few values are the ways in which a follow-up ends, as alive, transplant and dead are."""
    if not 2 < len(status.levels) <= 5:
        return False
    return any(map(_ENDED.match, status.levels)) if status.is_text else bool(_NAMED_AS_STATUS.fullmatch(status.name))


def marked_bounds(source: Source, name: str) -> Censoring | None:
    """The censoring of a column whose limits a step has read."""
    steps = (step for step in source.steps if isinstance(step, ReadLimits) and step.column == name)
    return next((Censoring(bounds=step.bounds) for step in steps if step.bounds in source.columns.names), None)
