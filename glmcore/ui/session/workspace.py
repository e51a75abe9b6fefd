"""One visitor's work. Controls show it and change it; they hold nothing of their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import streamlit as st

from glmcore.families import FAMILIES, BaseFamily, family_for
from glmcore.formula.editing import write_formula
from glmcore.formula.terms import Formula
from glmcore.models.model import ModelSpec
from glmcore.preparation.steps import Steps
from glmcore.saving.choices import PageModel, View
from glmcore.saving.links import Parameters
from glmcore.study import Study
from glmcore.ui.app.page import ModelPage, model_pages, page_for
from glmcore.ui.data.files import LoadedFile
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.change_summary import summarise_move
from glmcore.ui.session.history import Edit, EditKind, History, HistoryState
from glmcore.ui.session.linked_changes import joined, lost_roles_note, options_note, with_linked_changes
from glmcore.ui.session.set_aside import with_set_aside
from glmcore.ui.session.table_cache import OpenFile, Result, Source, limits
from glmcore.validation.settings import Scheme

T = TypeVar("T")
MOST_PREPARED = 3
MANY_CELLS = 100_000
NOTHING_TO_ASK = Study(is_complete=True)


@dataclass(frozen=True)
class Notice:
    """A message, perhaps with a button, that stays until the next edit or page."""

    text: str
    is_warning: bool = True
    button: tuple[str, Callable[["Workspace"], None]] | None = None


class Learning(Protocol):
    """What the Learn pages keep with a visitor's work."""

    @property
    def has_work(self) -> bool: ...

    def copy(self) -> "Learning": ...

    def drop_caches(self) -> None: ...


@dataclass(eq=False)
class Workspace:
    """One visitor's state: their analysis, which is in `history` and changes only by an edit, and their caches."""

    history: History = field(default_factory=History)
    open_analyses: dict[str, Analysis] = field(default_factory=dict)  # the latest of each table that was worked on
    notice: Notice | None = None
    loss: str = ""  # of work, to be admitted ahead of the next notice
    must_switch_page: bool = False  # whether the browser has yet to be sent to the present page
    waiting: LoadedFile | None = None  # a file that was refused, or that leaves a question open
    new_rows: dict[str, LoadedFile] = field(default_factory=dict)  # to predict for, by the name of the analysis
    validation_scheme: Scheme = field(default_factory=Scheme)
    launched_stamp: tuple[int, int] | None = None  # the time and size of the launcher's file when it was last read
    launched_model: PageModel | None = None  # until any question about that file is settled
    launched_study: Study | None = None  # likewise
    url: Parameters = field(default_factory=dict)  # as last seen or written
    published: Parameters | None = None  # the link that `url` stands for
    shown: Result | None = None
    previous_fit: Result | None = None
    fits: dict[str, Any] = field(default_factory=dict)  # whole models that a page keeps between its reruns
    drawn: dict[str, Any] = field(default_factory=dict)  # what the screen was drawn from
    learning: Learning | None = None
    _prepared: list[Source] = field(default_factory=list)

    @property
    def analysis(self) -> Analysis | None:
        """The analysis on the screen, with whatever the page proposes."""
        return self.history.present.seen

    @property
    def settled(self) -> Analysis | None:
        """The analysis as last edited. None while the visitor has only looked round."""
        return self.history.present.settled

    @property
    def current_page(self) -> str:
        """The name of the present page, of any kind."""
        return self.history.present.page

    @property
    def model(self) -> PageModel | None:
        """The present model page's own model, or on any other page the latest."""
        model = self.analysis.model if self.analysis else None
        return None if model and self.current_page in model_pages() and model.page != self.current_page else model

    @property
    def page(self) -> str:
        """The name of the model's page, or "" if there is neither a model nor a model page."""
        return self.model.page if self.model else self.current_page if self.current_page in model_pages() else ""

    @property
    def model_page(self) -> ModelPage:
        return model_pages()[self.page]

    @property
    def spec(self) -> ModelSpec | None:
        return model.spec if (model := self.model) else None

    @property
    def formula(self) -> Formula | None:
        """The model's last formula without a typo, which the controls show."""
        if (model := self.model) is None or (source := self.source) is None:
            return None
        return source.read(model.spec.formula) or source.read(model.readable)

    @property
    def view(self) -> View:
        return self.analysis.view if self.analysis else View()

    @property
    def study(self) -> Study:
        """The study of the table that the model is fitted to. That of the rows does not hold for a table of counts."""
        if self.analysis is None or (self.model and self.model_page.reshaped_model):
            return NOTHING_TO_ASK
        return self.analysis.study

    @property
    def rows(self) -> Source | None:
        """The table under the Data page's steps."""
        return self.table_after(self.analysis.base, self.analysis.steps) if self.analysis else None

    @property
    def source(self) -> Source | None:
        """The table that the model is fitted to."""
        if (analysis := self.analysis) is None or (model := self.model) is None:
            return self.rows
        return self.table_after(analysis.base, model.after(analysis.steps))

    @property
    def result(self) -> Result | None:
        """The fit that was last shown, if it is still that of this model on this table."""
        shown, source = self.shown, self.source
        return shown if shown and source and shown.columns is source.columns and shown.spec == self.spec else None

    @property
    def upload(self) -> Source | None:
        """The visitor's own table, which stays on offer while an example is open."""
        return next(self.uploads(), None)

    def uploads(self) -> Iterator[Source]:
        """Every table that is no example, under its steps, and the latest first."""
        own = (each for each in (self.analysis, *reversed(self.open_analyses.values())) if each and each.is_own)
        return (self.table_after(each.base, each.steps) for each in own)

    @property
    def has_edits(self) -> bool:
        return bool(self.open_analyses or self.history.done or self.history.undone)

    @property
    def has_work(self) -> bool:
        """Whether there is anything to come back to: an edit, an opened lesson or an answer."""
        return self.has_edits or bool(self.learning and self.learning.has_work)

    def own_tables(self) -> set[Source]:
        return {each.base for each in (*self.open_analyses.values(), *self.history.analyses()) if each.is_own}

    def held_uploads(self) -> list[Source | OpenFile]:
        """Every table and file that this visitor has uploaded and still holds."""
        loaded = [each for each in (self.waiting, *self.new_rows.values()) if each]
        return [*self.own_tables(), *(holder for each in loaded for holder in (each.source, each.file) if holder)]

    @property
    def is_large(self) -> bool:
        """Whether any table that this visitor holds has many cells."""
        held = (*self._prepared, *self.held_uploads())
        return any(each.columns.cells > MANY_CELLS for each in held if isinstance(each, Source))

    def table_after(self, base: Source, steps: Steps) -> Source:
        """The table after these steps, or InputError if one does not apply. The last few are kept, with their fits."""
        if not steps:
            return base
        starts = (each for each in self._prepared if each.base is base and each.steps == steps[: len(each.steps)])
        source = max(starts, key=lambda each: len(each.steps), default=base).with_steps(steps)
        self._prepared = [*(each for each in self._prepared if each is not source), source][-MOST_PREPARED:]
        return source

    def show_page(self, page: str, seen: Analysis | None) -> None:
        """Put a page and an analysis on the screen, and add nothing to the history."""
        self.history.present = HistoryState(self.settled, seen, page)

    def commit(self, analysis: Analysis, kind: EditKind, page: str | None = None, remedy: str | None = None) -> None:
        """Make one edit, which also settles whatever the page had proposed. With `page`, go there."""
        left = self.history.present
        moment = HistoryState(analysis, analysis, left.page if page is None else page)
        if analysis == left.seen and kind is not EditKind.OPENING:
            self.history.present = replace(left, page=moment.page)
        elif moment != left:
            self.history.record(moment, kind, remedy)
            if analysis.is_own or kind is not EditKind.OPENING or analysis.name in self.open_analyses:
                self.open_analyses.pop(analysis.name, None)
                self.open_analyses[analysis.name] = analysis
        self._after_move(left)
        earlier, present = left.settled, self.settled
        if kind is not EditKind.OPENING and earlier and present and earlier.name != present.name:
            # The edit was to an example that the page had borrowed.
            self.open_analyses[earlier.name] = earlier
            where = f"“{earlier.base.title}” is in the Data box, as you left it."
            self.notify(f"You are now working on this example. {where}", is_warning=False)
        if kind in (EditKind.OPENING, EditKind.READING):
            self._trim_history()

    def set_model(self, model: PageModel, remedy: str | None = None, study: Study | None = None) -> None:
        """Make this the model, and go to its page. With `study`, that is set too, and is what called for the model."""
        assert self.analysis is not None
        marked = tuple(set(self.view.marked).intersection(model.spec.without))
        view = replace(self.view, marked=()) if marked else self.view
        analysis = replace(self.analysis.with_model(model), view=view, study=study or self.analysis.study)
        if remedy and self.model and model != self.model:
            analysis = analysis.with_remedy(remedy, self.model, is_declared=study is not None)
        self.commit(analysis, EditKind.MODEL, model.page, remedy)

    def change(
        self, remedy: str | None = None, unset: Sequence[str] = (), study: Study | None = None, **changes: Any
    ) -> None:
        """Change fields of the spec, and `unset` those that went with them. A new family may change the page."""
        assert self.source is not None
        old, formula = self.model or PageModel(self.page, self.model_page.spec("")), self.formula
        asked = replace(old.spec, **changes)
        cleared = replace(asked, **{name: getattr(ModelSpec, name) for name in unset})
        spec, note = with_linked_changes(old.spec, cleared, formula, self.source)
        readable = "" if self.source.read(spec.formula) or formula is None else old.readable or old.spec.formula
        model = PageModel(page_for(spec, old.page) or old.page, spec, old.tabulation, readable)
        model, restored = with_set_aside(old, model, self.source)
        self.set_model(model, remedy, study)
        self.notify(joined(options_note(asked, cleared), note, restored), is_warning=False)

    def setter(self, name: str, *unset: str) -> Callable[[Any], None]:
        """A control's callback, which sets the spec's field `name` to the value chosen, and unsets the others named."""
        return lambda value: self.change(unset=unset, **{name: value})

    @property
    def family(self) -> BaseFamily:
        """The present model's family, in the form that its formula calls for."""
        name = self.spec.family if self.spec else self.model_page.families[0]
        return FAMILIES[name] if self.formula is None else family_for(name, self.formula)

    def set_formula(self, formula: Formula) -> None:
        """Take a formula that a control has rewritten, and name each column that gave up one role for another."""
        before = self.formula
        self.change(formula=write_formula(formula))
        self.add_to_notice(lost_roles_note(before, formula) if before else "")

    def revise_formula(self, change: Callable[[Formula], Formula]) -> None:
        """Apply `change` to the formula as it is now, as a slider may have altered it since the control was drawn."""
        assert self.formula is not None
        self.set_formula(change(self.formula))

    def set_view(self, view: View, gesture: str | None = None) -> None:
        """Replace the view, as an edit that leaves a page's proposed model a proposal."""
        left = self.history.present
        if left.seen is None or view == left.seen.view:
            return
        settled = left.settled
        if settled is not None and settled.base is left.seen.base:
            settled = self.open_analyses[settled.name] = replace(settled, view=view)
        after = HistoryState(settled, replace(left.seen, view=view), left.page)
        self.history.record(after, EditKind.VIEW, gesture=gesture)

    def change_view(self, **changes: Any) -> None:
        self.set_view(replace(self.view, **changes))

    def pin(self) -> None:
        if self.analysis is not None and self.model is not None:
            self.commit(self.analysis.with_pin(), EditKind.PINS)

    def unpin(self, name: str) -> None:
        if self.analysis is not None:
            self.commit(self.analysis.without_pin(name), EditKind.PINS)

    def go_to(self, page: str) -> None:
        """Switch to the model's own page, or to one that proposes no model."""
        self.show_page(page, self.analysis)
        self.must_switch_page = True

    def undo(self) -> None:
        self._undo_or_redo(self.history.undo, "Undo")

    def redo(self) -> None:
        self._undo_or_redo(self.history.redo, "Redo")

    def return_to(self, bookmark: str) -> bool:
        """Follow the browser's Back or Forward to a bookmark, and return whether it is known."""
        left, done = self.history.present, list(self.history.done)
        if (known := self.history.return_to(bookmark)) and self.history.present is not left:
            action = "Forward" if len(self.history.done) > len(done) else "Back"
            self._after_history_move(left, action if self.history.done != done else "")
            self.must_switch_page = False
        return known

    @property
    def remedy(self) -> Edit | None:
        """The edit by which a remedy made the model on the screen, if one did."""
        unseen = EditKind.VIEW, EditKind.REPORT
        edit = next((edit for edit in reversed(self.history.done) if edit.kind not in unseen), None)
        return edit if edit and edit.remedy and edit.after.seen and edit.after.seen.model == self.model else None

    def undo_through(self, edit: Edit) -> None:
        """Undo this edit, and all that came after it."""
        left = self.history.present
        while edit in self.history.done:
            self.undo()
        self._after_history_move(left, "Undo")

    def notify(self, text: str, is_warning: bool = True) -> None:
        """Show `text` as the notice, unless it is empty."""
        if text:
            self.notice = Notice(text, is_warning)

    def add_to_notice(self, text: str) -> None:
        """Add a remark to the end of the notice."""
        self.notify(joined(self.notice.text if self.notice else "", text), is_warning=False)

    def report_lost_work(self) -> None:
        """Put any message about lost work at the front of the notice."""
        if self.loss:
            notice = self.notice or Notice("")
            self.notice, self.loss = Notice(f"{self.loss} {notice.text}".strip(), True, notice.button), ""

    def has_kept(self, name: str, key: object) -> bool:
        return name in (fits := self.fits) and fits[name][0] == key

    def kept(self, name: str, key: object, compute: Callable[[], T]) -> T:
        """The value last kept under `name`, made anew if its `key` has changed. Unlike a fit's, it is one visitor's."""
        if (held := self.fits.get(name)) is None or held[0] != key:
            self.fits[name] = held = key, compute()
        return held[1]

    def drop_caches(self) -> None:
        """Free the fits and tables that can be worked out again."""
        if self.shown is not None:
            self.shown.stop_checks()
        if self.learning is not None:
            self.learning.drop_caches()
        self.shown, self.previous_fit, self.fits, self._prepared = None, None, {}, []

    def forget_all_but_present(self) -> None:
        """Free memory by dropping the history of Undo and the visitor's other tables."""
        self.history.forget_past()
        self.open_analyses = {
            name: each for name, each in self.open_analyses.items() if not each.is_own or each is self.settled
        }
        self.new_rows = {}
        self.drop_caches()

    def copy(self) -> "Workspace":
        held: dict[str, Any] = {name: each.copy() for name, each in vars(self).items() if isinstance(each, dict)}
        return replace(self, history=self.history.copy(), learning=self.learning and self.learning.copy(), **held)

    def _undo_or_redo(self, move: Callable[[], None], action: str) -> None:
        """Undo or redo, by calling `move`."""
        left = self.history.present
        move()
        if not shows_an_analysis(self.current_page):  # it would have no Redo
            self.show_page("data", self.analysis)
        self._after_history_move(left, action)
        self.must_switch_page = True  # a second click may come from the page that the first one left

    def _after_history_move(self, left: HistoryState, action: str) -> None:
        """Update the open analyses after Undo, Redo, Back or Forward, and name what that `action` changed."""
        if (settled := self.settled) is not None and settled.name in self.open_analyses:
            self.open_analyses[settled.name] = settled
        self._after_move(left)
        if action:
            summary = summarise_move(action, left, self.history.present, action in ("Undo", "Back"))
            self.notify(summary, is_warning=False)

    def _after_move(self, left: HistoryState) -> None:
        """Clear the notice, and note whether the browser must go to another page."""
        self.notice = None
        self.must_switch_page |= self.current_page != left.page

    def _trim_history(self) -> None:
        """Drop the oldest edits until the tables that only Undo holds are within the limit for one table."""
        held = {each.base for each in self.open_analyses.values()}
        while len(self.history.done) > 1 and sum(base.table.size for base in self.own_tables() - held) > limits().cells:
            self.history.forget_oldest()


def shows_an_analysis(page: str) -> bool:
    return page in ("data", "compare") or page in model_pages()


def workspace() -> Workspace:
    return st.session_state.get("workspace") or st.session_state.setdefault("workspace", Workspace())
