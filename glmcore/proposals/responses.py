"""What the layout suggests of the response: a duration beside a status, a count beside an effort, a pile at a limit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glmcore.formula.values import LOGICAL, as_factor, from_column
from glmcore.preparation.columns import Column, describe_column
from glmcore.proposals import names
from glmcore.proposals.groupings import MOST_UNLABELLED
from glmcore.proposals.layout import TableLayout
from glmcore.study import Value
from glmcore.support.arrays import Floats

MOST_ENDINGS = 4  # the ways in which a follow-up ends, as alive, transplant and dead
PILE = 0.05  # the share of rows at a limit from which a model must allow for it
SCALES = ((0.0, 1.0), (0.0, 100.0))  # of shares and percentages
_ENDED = re.compile("dead|death|died|deceased|event|fail|relapse|recur|yes|true|y$", re.IGNORECASE)
_GOES_ON = re.compile("alive|living|cens|no$|none|n$|false", re.IGNORECASE)


@dataclass(frozen=True)
class CandidateStatus:
    """A column that may say which durations ended."""

    name: str
    events: tuple[Value, ...]  # its values, with the likeliest to mean an end first


def event_values(status: Column) -> tuple[Value, ...]:
    """The values of a status as a formula compares them, with the likeliest to mean that a row ended first."""
    ranked = list(status.levels)
    if status.is_text:
        ranked.sort(key=lambda level: (bool(_ENDED.match(level)), not _GOES_ON.match(level)))
    if status.name.casefold() not in ("censored", "is_censored"):
        ranked.reverse()
    is_logical = status.levels == LOGICAL
    return tuple(level == LOGICAL[1] if is_logical else level if status.is_text else float(level) for level in ranked)


def statuses(layout: TableLayout, fewest_signs: int = 2) -> list[CandidateStatus]:
    """The columns that may be the response's status, likeliest first."""
    assert layout.response is not None
    y = layout.numbers(layout.response)
    if y is None or not layout.is_number(layout.response) or np.nanmin(y) < 0 or len(np.unique(y[:500])) < 5:
        return []
    found, longest = [], y == np.nanmax(y)
    for name in layout.names:
        is_named, is_beside = names.STATUS(name), abs(layout.place(name) - layout.place(layout.response)) == 1
        if (codes := layout.codes(name)) is None or np.mean(codes < 0) > MOST_UNLABELLED:
            continue
        if not 2 <= np.count_nonzero(np.bincount(codes + 1)[1:]) <= (MOST_ENDINGS if is_named else 2):
            continue
        # Those still going when a study closes share one time, and one status.
        closes = np.ptp(codes[longest]) == 0 and np.mean(codes == codes[longest][0]) ** longest.sum() < 0.001
        signs = names.DURATION(layout.response) + is_named + (is_beside and name not in layout.predictors) + closes
        if signs >= fewest_signs and (is_named or name not in layout.predictors):
            events = event_values(describe_column(layout.column(name)))
            if closes and len(events) == 2:
                open_ended = as_factor(from_column(layout.column(name)[longest])).seen_levels()[0]
                events = tuple(sorted(events, key=lambda value: _is_level(value, open_ended)))
            found.append((-signs, not is_named, len(events), CandidateStatus(name, events)))
    return [status for *_, status in sorted(found, key=lambda each: each[:3])]


def _is_level(value: Value, level: str) -> bool:
    return level == (LOGICAL[value] if isinstance(value, bool) else value if isinstance(value, str) else f"{value:g}")


def efforts(layout: TableLayout) -> Iterator[tuple[str, Floats]]:
    """The columns that a count could be proportional to: amounts that vary, and are zero only where it is."""
    assert layout.response is not None
    if (y := layout.numbers(layout.response)) is None:
        return
    for name in layout.unused:
        if not layout.is_number(name) or (amounts := layout.numbers(name)) is None:
            continue
        known = amounts > 0
        if np.mean(np.isnan(amounts)) > MOST_UNLABELLED or (amounts < 0).any() or y[amounts == 0].any():
            continue
        if known.mean() > 0.5 and amounts[known].max() > 1.2 * amounts[known].min():
            yield name, amounts


def piles(y: Floats) -> tuple[float | None, float | None]:
    """The least and the greatest value, each only if far more rows have it than a tail would leave there."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 4:
        return None, None
    ends = []
    for own, (next_in, further) in ((0, (1, 2)), (-1, (-2, -3))):
        is_pile = counts[own] >= max(PILE * len(y), 4) and counts[own] > min(counts[next_in], counts[further])
        ends.append(float(values[own]) if is_pile else None)
    return ends[0], ends[1]


def natural_scale(y: Floats, name: str) -> tuple[float, float] | None:
    """The ends of a share or a percentage, if the values lie within them and come near the top or are named so."""
    for low, high in SCALES:
        near = high * (0.5 if high == 1 or names.PERCENTAGE(name) else 0.9)
        if y.min() >= low and near < y.max() <= high:
            return low, high
    return None
