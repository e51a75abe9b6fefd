"""One history of every edit, which Undo, Redo and the browser's Back and Forward all move along."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from glmcore.saving.choices import View
from glmcore.ui.session.analysis import Analysis

MOST_EDITS = 200


class EditKind(Enum):
    """Which part of the analysis an edit changes."""

    MODEL = auto()
    PINS = auto()
    REPORT = auto()
    VIEW = auto()
    STUDY = auto()
    STEPS = auto()
    READING = auto()  # the same table from a corrected file, or read in another way
    OPENING = auto()  # another table


@dataclass(frozen=True)
class HistoryState:
    """One state of the work: `settled` as last edited, and `seen` with any model that the page only proposes."""

    settled: Analysis | None = None
    seen: Analysis | None = None
    page: str = ""


@dataclass(eq=False)
class Edit:
    """One entry in the history: the states before and after a change."""

    before: HistoryState
    after: HistoryState
    kind: EditKind
    remedy: str | None = None
    gesture: str | None = None  # edits in a row with the same one are a single drag


class History:
    """The edits that can be undone and redone, and the bookmarks of the browser's history."""

    def __init__(self) -> None:
        self.present = HistoryState()
        self.done: list[Edit] = []
        self.undone: list[Edit] = []  # the next to redo is last
        self.bookmark = ""  # of the browser's present entry
        self._bookmarks: dict[str, tuple[Edit | None, HistoryState]] = {}

    def copy(self) -> "History":
        other = History()
        other.present, other.bookmark, other._bookmarks = self.present, self.bookmark, dict(self._bookmarks)
        other.done, other.undone = list(self.done), list(self.undone)
        return other

    def record(
        self, after: HistoryState, kind: EditKind, remedy: str | None = None, gesture: str | None = None
    ) -> None:
        """Add an edit that leads to `after`. Edits of one gesture, such as a drag, merge into one."""
        last = self._last_edit
        if gesture and last and last.gesture == gesture and last.after is self.present and not self.undone:
            self.done[-1] = replace(last, after=after)
        else:
            self.done = [*self.done[1 - MOST_EDITS :], Edit(self.present, after, kind, remedy, gesture)]
        self.present, self.undone = after, []
        if kind is EditKind.VIEW:
            self.bookmark_present()

    def undo(self) -> None:
        if self.done:
            self.undone.append(edit := self.done.pop())
            self.present = edit.before

    def redo(self) -> None:
        if self.undone:
            self.done.append(edit := self.undone.pop())
            self.present = edit.after

    def before_run_of(self, kind: EditKind) -> Analysis | None:
        """The analysis before the latest edits, for as far back as they are all of this kind."""
        found = self.present.seen
        for edit in reversed(self.done):
            if edit.kind is not kind:
                break
            found = edit.before.seen
        return found

    def bookmark_present(self) -> str:
        """Bookmark the present state for the browser's history, and return the name. A new view alone keeps it."""
        kept = self._bookmarks.get(self.bookmark)
        if kept is None or _without_view(kept[1]) != _without_view(self.present):
            self.bookmark = secrets.token_hex(6)
            if len(self._bookmarks) >= MOST_EDITS:
                del self._bookmarks[next(iter(self._bookmarks))]
        self._bookmarks[self.bookmark] = self._last_edit, self.present
        return self.bookmark

    def return_to(self, bookmark: str) -> bool:
        """Move to a bookmarked state, so that Undo and Redo carry on from there. False if the name is unknown."""
        if bookmark == self.bookmark or bookmark not in self._bookmarks:
            return bookmark in self._bookmarks
        last, moment = self._bookmarks[bookmark]
        edits = [*self.done, *reversed(self.undone)]
        if last in edits or (last is None and (not edits or edits[0].before.settled == moment.settled)):
            count = 0 if last is None else edits.index(last) + 1
            self.done, self.undone = edits[:count], edits[count:][::-1]
        else:  # it was undone, and then something else was done
            self.record(moment, EditKind.MODEL)
        self.present, self.bookmark = moment, bookmark
        return True

    def forget_past(self) -> None:
        self.done, self.undone, self._bookmarks = [], [], {}

    def forget_oldest(self) -> None:
        edit = self.done.pop(0)
        self._bookmarks = {name: kept for name, kept in self._bookmarks.items() if kept[0] not in (edit, None)}

    def analyses(self) -> Iterator[Analysis]:
        """Every analysis that Undo or Redo can reach."""
        for edit in (*self.done, *self.undone):
            yield from filter(None, (edit.before.settled, edit.after.settled))

    @property
    def _last_edit(self) -> Edit | None:
        return self.done[-1] if self.done else None


def _without_view(moment: HistoryState) -> tuple[str, Analysis | None]:
    return moment.page, moment.seen and replace(moment.seen, view=View())
