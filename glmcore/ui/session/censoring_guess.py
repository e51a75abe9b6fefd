"""A first censoring for a time: by the status that the layout proposes, or the limits that a step has read."""

from glmcore.formula.censoring import Censoring
from glmcore.preparation.columns import Column
from glmcore.preparation.steps import bounds_column
from glmcore.proposals import names
from glmcore.proposals.layout import TableLayout
from glmcore.proposals.responses import event_values, statuses
from glmcore.ui.session.table_cache import Source


def ended_by(status: Column, start: str | None = None) -> Censoring:
    return Censoring(status.name, event_values(status)[0], start)


def guessed_status(source: Source, time: str) -> Censoring | None:
    """The censoring by a column that is named as a status. Any other takes a question."""
    found = source.kept(("statuses", time), lambda: statuses(TableLayout(source.table, time), fewest_signs=1))
    return next((Censoring(each.name, each.events[0]) for each in found if names.STATUS(each.name)), None)


def marked_bounds(source: Source, name: str) -> Censoring | None:
    """The censoring of a column whose limits a step has read."""
    bounds = bounds_column(source.steps, name, source.columns.names)
    return Censoring(bounds=bounds) if bounds else None
