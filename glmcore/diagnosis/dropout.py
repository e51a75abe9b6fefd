"""Subjects of repeated measures whose responses stop before their visits do."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.design.series import Series
from glmcore.diagnosis.model_layout import known_groupings, layout_of
from glmcore.proposals.groupings import CandidateGrouping, likely_groups
from glmcore.proposals.times import series_within
from glmcore.study import GROUPS, TIME, Fact, Study
from glmcore.support.arrays import Mask
from glmcore.tables.missing import IncompleteRows

FEWEST_LEAVERS = 3
MOSTLY = 0.5  # of the missing responses, that must come after a subject's last one. The others are missed visits.


@dataclass(frozen=True, eq=False)
class Dropout:
    """Masks follow the rows of `IncompleteRows`."""

    subjects: CandidateGrouping
    time: str
    could_leave: Mask  # rows with a response, and a visit after it
    is_last: Mask  # those of them after which the subject has none

    @property
    def leavers(self) -> int:
        return int(self.is_last.sum())


def find_dropout(found: IncompleteRows, study: Study) -> Dropout | None:
    is_absent = found.lack_any(found.of_response)
    if is_absent.sum() < FEWEST_LEAVERS:
        return None
    layout = replace(layout_of(found.model), rows=found.rows, _values={})
    known = known_groupings(found.model, layout, study)
    guessed = (name for name in likely_groups(layout)[:1] if not study.denies(Fact(GROUPS, name)))
    if (subjects := known[0] if known else next((CandidateGrouping.of(layout, [n]) for n in guessed), None)) is None:
        return None
    times = (each for each in series_within(layout, subjects.codes) if each.name not in subjects.columns)
    if (time := next((each for each in times if not study.denies(Fact(TIME, each.name))), None)) is None:
        return None
    could_leave, is_last, trailing = _last_responses(time.series, is_absent)
    is_dropout = is_last.sum() >= FEWEST_LEAVERS and trailing > MOSTLY * is_absent.sum()
    return Dropout(subjects, time.name, could_leave, is_last) if is_dropout else None


def _last_responses(series: Series, is_absent: Mask) -> tuple[Mask, Mask, int]:
    """The two masks of a `Dropout`, and the number of rows that come after their subject's last response."""
    latest = np.full(series.codes.max() + 1, -np.inf)
    np.maximum.at(latest, series.codes[~is_absent], series.times[~is_absent])
    could_leave = np.zeros(len(is_absent), dtype=bool)
    could_leave[series.pairs[0]] = ~is_absent[series.pairs[0]]
    own = latest[series.codes]
    return could_leave, could_leave & (series.times == own), int(np.sum(series.times > own))
