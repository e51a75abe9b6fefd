"""One visitor's work. Controls show it and change it; they hold nothing of their own."""

from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from glmcore.effects.scenario import Scenario, predictors_of
from glmcore.errors import InputError
from glmcore.formula.editing import write
from glmcore.formula.syntax import Node
from glmcore.formula.terms import Formula, parse_formula
from glmcore.models.spec import ModelSpec
from glmcore.saving.links import Parameters
from glmcore.ui.page import ModelPage, model_pages
from glmcore.ui.source import Result, Source

MOST_UNDOS = 50
PIN_NAMES = "ABCDEFGH"


@dataclass
class View:
    """Choices that change what is shown, and never the fit."""

    level: float = 0.95
    residual: str | None = None
    steps: dict[Node, float] = field(default_factory=dict)
    what_if: Scenario = field(default_factory=dict)
    column: str | None = None
    group: str | None = None
    scale: str = "response"
    marked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Moment:
    """A model to go back to, and the remedy that left it, if one did."""

    page: str
    spec: ModelSpec
    remedy: str | None = None


@dataclass(frozen=True)
class Pinned:
    """A model kept for the Compare page."""

    name: str
    page: str
    spec: ModelSpec


@dataclass
class Workspace:
    source: Source | None = None
    upload: Source | None = None  # stays on offer while an example is open
    uploads: int = 0
    page: str = ""  # the model page that `spec` belongs to
    spec: ModelSpec | None = None
    formula: Formula | None = None  # the last one that could be read, which the controls show
    touched: bool = False  # whether the visitor has made any choice yet
    view: View = field(default_factory=View)
    history: list[Moment] = field(default_factory=list)
    pinned: list[Pinned] = field(default_factory=list)
    shelved: dict[str, list[Pinned]] = field(default_factory=dict)  # the pins of tables that are not open
    upload_model: tuple[str, Moment] | None = None  # by the upload's key, while an example is open
    shown: Result | None = None
    ghost: Result | None = None
    showing: str = ""  # the page drawn last, of any kind
    url: Parameters = field(default_factory=dict)  # as last seen or written
    bare: dict[str, tuple[Source, ModelSpec | None]] = field(default_factory=dict)  # what each page's bare URL showed
    notice: str | None = None
    goto: str | None = None

    @property
    def model_page(self) -> ModelPage:
        return model_pages()[self.page]

    def open(self, source: Source, page: str, spec: ModelSpec | None) -> None:
        if source is not self.source:
            self.view, self.history, self.shown, self.ghost = View(level=self.view.level), [], None, None
            self.formula = None
            if self.source is not None and source.original is not self.source.original:
                self.shelved[self.source.title] = self.pinned
                self.pinned = self.shelved.pop(source.title, [])
                if self.source is self.upload and self.spec is not None:
                    self.upload_model = self.source.key, Moment(self.page, self.spec)
        if self.history and spec != self.spec:  # what follows is no longer that remedy's doing
            self.history[-1] = replace(self.history[-1], remedy=None)
        self.source, self.page = source, page
        self._adopt(spec)

    def change(self, remedy: str | None = None, **changes: Any) -> None:
        spec = replace(self.spec or self.model_page.spec(""), **changes)
        if self.spec is not None and spec != self.spec:
            self.history = [*self.history[-MOST_UNDOS:], Moment(self.page, self.spec, remedy)]
        self.touched = True
        self._adopt(spec)

    def edit(self, formula: Formula, typed: str | None = None) -> None:
        """A predictor that leaves the model takes its range with it."""
        gone = set(predictors_of(self.formula) if self.formula else ()) - set(predictors_of(formula))
        ranges = tuple(limit for limit in (self.spec.ranges if self.spec else ()) if limit.column not in gone)
        self.change(formula=typed or write(formula), ranges=ranges, smoothness=())

    @property
    def is_pinned(self) -> bool:
        return any(pin.spec == self.spec for pin in self.pinned)

    @property
    def can_pin(self) -> bool:
        return self.spec is not None and len(self.pinned) < len(PIN_NAMES)

    def pin(self) -> None:
        if self.spec is not None and self.can_pin and not self.is_pinned:
            name = next(name for name in PIN_NAMES if name not in [pin.name for pin in self.pinned])
            self.pinned.append(Pinned(name, self.page, self.spec))

    def undo(self) -> None:
        if self.history:
            moment = self.history.pop()
            self._adopt(moment.spec)
            self.move_to(moment.page)

    def move_to(self, page: str) -> None:
        """Take the present model to another page as it is."""
        if page != self.page:
            self.page = self.goto = page

    def read(self, text: str) -> Formula | None:
        assert self.source is not None
        try:
            return parse_formula(text, self.source.columns.names)
        except InputError:
            return None

    def _adopt(self, spec: ModelSpec | None) -> None:
        self.spec = spec
        self.formula = None if spec is None else self.read(spec.formula) or self.formula


def workspace() -> Workspace:
    return st.session_state.setdefault("workspace", Workspace())
