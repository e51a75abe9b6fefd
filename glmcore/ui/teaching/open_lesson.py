"""A lesson with its tables open, and one of its steps as the reader has set it."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from uuid import uuid4

from glmcore.effects.scenario import Scenario
from glmcore.errors import InputError, listing
from glmcore.lessons.lesson import (
    OWN_DATA,
    PANELS,
    ROW_FILTERS,
    Lesson,
    LessonParagraph,
    LineError,
    Slip,
    Step,
    Text,
    at_line,
)
from glmcore.lessons.meaningless_values import slips_in_value
from glmcore.lessons.parser import bundled_lessons, read_lesson
from glmcore.lessons.quiz import ExpectedAnswer, draw_numbers, next_distinct_attempt, relative_tolerance
from glmcore.lessons.static_checks import ModelColumns, check_names
from glmcore.lessons.values import PlaceholderValues
from glmcore.models.spec import rows_with_labels
from glmcore.saving.tokens import match_name
from glmcore.study import NO_STUDY, Study
from glmcore.support.lazy import cached_property
from glmcore.ui.components.escaping import Html, tag
from glmcore.ui.components.glossary_tips import with_meanings
from glmcore.ui.session.table_cache import Result, Source, example_source

# The pictures that show all of a step's models at once.
MULTI_MODEL = ("curves", "panels", "estimates", "intervals", "compare", "validation", "caterpillar", "shrinkage")
# Spaces at which a line should not break: those in a short sum, and before a unit.
_UNBROKEN = re.compile(r" (?=[=×/°])|(?<=[=/]) ")


class LessonTable(Source):
    """A table that came with a lesson, and so is not the visitor's own."""


class OpenLesson:
    """A parsed lesson, with its tables ready to fit models to."""

    def __init__(self, lesson: Lesson, key: str | None = None) -> None:
        self.lesson, self.key = lesson, key or uuid4().hex
        self._checked: dict[tuple[int, str], set[Slip]] = {}  # by the step's line and the own table's key
        self._file: bytes | None = None

    @classmethod
    def of_file(cls, content: bytes) -> "OpenLesson":
        opened = cls(read_lesson(content))
        opened._file = content
        return opened

    @cached_property
    def sources(self) -> dict[str, Source]:
        tables = self.lesson.tables or (read_lesson(self._file).tables if self._file else {})
        return {name: LessonTable(f"From a lesson: {name}", table) for name, table in tables.items()}

    def drop_tables(self) -> None:
        """Free the tables and fits of a visitor's file, which can be read again."""
        if self._file:
            self.lesson.tables = {}
            vars(self).pop("sources", None)

    def own_table(self, uploads: Iterable[Source]) -> Source | None:
        """The table that `data = own` means: the visitor's latest of those that suit the most of its models."""
        formulas = [model.spec.formula for model in self.lesson.models.values() if model.data == OWN_DATA]
        if not formulas:
            return None
        best, most = None, -1
        for table in (each for each in uploads if not isinstance(each, LessonTable)):
            if (count := sum(table.read(formula) is not None for formula in formulas)) == len(formulas):
                return table
            best, most = (table, count) if count > most else (best, most)
        return best

    def source(self, name: str, own: Source | None) -> Source:
        """The table of one of the lesson's models. It has no labels, as the prose names columns as the formula does."""
        if (data := self.lesson.models[name].data) != OWN_DATA:
            return self.sources.get(data) or example_source(data).without_labels()
        if own is None:
            raise InputError("This model uses your own data. Go back to the list, and open that file too.")
        return own.without_labels()

    def study(self, name: str) -> Study | None:
        """The study that the lesson gives for one of its models."""
        return found[1] if (found := self.lesson.study_of(name)) else None

    def check(self, step: Step, own: Source | None) -> None:
        """Raise any fault of a step, and note its slips. One reader's check serves a whole class."""
        if (key := (step.line, own.key if own else "")) not in self._checked:
            self._checked[key] = Slide(self, step, own).dry_run()

    def slips(self, own: Source | None = None) -> list[Slip]:
        """The slips in the file, and in the steps that have been checked with this table."""
        checked = (self._checked.get((step.line, own.key if own else ""), ()) for step in self.lesson.steps)
        return sorted({*self.lesson.slips}.union(*checked))

    def dry_run(self, own: Source | None) -> None:
        """Compute every step, so that a mistake shows now and not before a class. A missing own table is none."""
        ready = [name for name, model in self.lesson.models.items() if own or model.data != OWN_DATA]
        for name in ready:
            line, study = self.lesson.study_of(name) or (0, NO_STUDY)
            if missing := study.missing_columns(self.source(name, own).columns.names):
                raise LineError(line, f"The study names {listing(missing)}, which its table does not have.")
        for step in self.lesson.steps:
            if {*step.all_models} <= {*ready}:
                self.check(step, own)
        for name in {*ready}.difference(*(step.all_models for step in self.lesson.steps)):
            Slide(self, Step(0, ""), own).fit(name)


@cache
def open_bundled_lessons(kind: str) -> dict[str, OpenLesson]:
    return {name: OpenLesson(lesson, f"{kind}-{name}") for name, lesson in bundled_lessons(kind).items()}


@dataclass
class Slide:
    """One step of an open lesson, with the reader's choices, slider values and answer."""

    open_lesson: OpenLesson
    step: Step
    own: Source | None = None
    attempt: int = 0
    restarts: int = 0  # how often the lesson has been started again
    model: str = ""
    picture: str = ""
    settings: Scenario = field(default_factory=dict)
    revealed: bool = False
    typed: str = ""
    response: str | int | None = None  # the number checked, or the choice made
    mark: bool | None = None  # of the latest response, which stands while new numbers are tried
    complaint: str = ""  # why what was typed could not be marked

    def __post_init__(self) -> None:
        self.model = self.model or (not self.is_answer_hidden and self.step.teach) or next(iter(self.step.models), "")
        self.picture = self.picture or next(iter(self.step.show), "")
        starts = {variable.name: variable.start for variable in self.step.slide if variable.start is not None}
        self.settings = self.step.at | starts | draw_numbers(self.step, self.attempt) | self.settings

    @property
    def key(self) -> str:
        return f"{self.open_lesson.key}-{self.step.line}-{self.restarts}"

    @property
    def answer_box_key(self) -> str:
        return f"typed-{self.key}-{self.attempt}"

    @property
    def is_picture_hidden(self) -> bool:
        return self.step.before is not None and self.is_answer_hidden

    @property
    def shown(self) -> str:
        """The picture on show: the step's `before:` until the answer is revealed, and else the chosen one."""
        return self.step.before if self.step.before and self.is_answer_hidden else self.picture

    @property
    def offers_models(self) -> bool:
        """Whether the picture is of one model, with buttons for the others."""
        follows = any(place.model is None for place in self.step.placeholders)
        same_for_all = (*MULTI_MODEL, *["table"] * (not follows))
        of_one = any(name in PANELS and name not in same_for_all for name in (self.shown, self.step.under))
        return len(self.step.models) > 1 and of_one and not self.is_picture_hidden

    @property
    def featured_model(self) -> str | None:
        """The model to open in the workbench: the one chosen, or without buttons the one that the step is about."""
        return self.model if self.offers_models else self.open_lesson.lesson.featured_model(self.step)

    @property
    def values(self) -> PlaceholderValues:
        return PlaceholderValues(self.fit, self.model, self.settings, self.step.level)

    @property
    def is_answer_hidden(self) -> bool:
        return bool(self.step.answer) and not self.revealed

    @property
    def expected(self) -> ExpectedAnswer:
        place = self.step.expect
        assert place is not None
        with at_line(place.line):
            if isinstance(value := self.values.value(place), str) or not math.isfinite(value):
                raise InputError(f"This model gives no number for {{{place.name}}}, so no answer could be right.")
            percent = 1.0 if "percent" in place.formats else 0.01 if self.values.is_share(place) else None
        return ExpectedAnswer(value, relative_tolerance(self.step), percent, self.step.unit)

    def respond(self, response: str | int | None) -> None:
        """Mark a choice or a typed number, and show the answer. None gives up."""
        try:
            if isinstance(response, str):
                self.mark = self.expected.accepts(response)
            elif response is not None:
                self.mark = self.step.choices[response][0]
        except InputError as error:
            self.complaint = str(error)
        else:
            self.response, self.revealed, self.complaint = response, True, ""
            self.model = self.step.teach or self.model

    def reveal(self) -> None:
        """Mark whatever has been typed and show the answer. Asked twice about unmarkable text, it skips."""
        self.respond(self.typed if self.typed.strip() and not self.complaint else None)

    def type(self, text: str) -> None:
        """Record the text that stands in the answer box."""
        if text != self.typed and not self.revealed:
            self.typed, self.complaint = text, ""

    def redraw(self) -> None:
        """Ask the question again with new numbers."""

        def answer_to(numbers: Scenario) -> float:
            return replace(self, settings=self.settings | numbers).expected.value

        try:
            self.attempt = next_distinct_attempt(self.step, self.attempt, answer_to if self.step.expect else None)
        except InputError:  # the step itself says why, when it meets those numbers
            self.attempt += 1
        self.settings |= draw_numbers(self.step, self.attempt)
        self.typed, self.response, self.revealed = "", None, False

    def dry_run(self) -> set[Slip]:
        """Raise the first fault that the reader would meet in this step's settings and numbers, or return its slips."""
        step, fits = self.step, {name: self.fit(name) for name in self.step.all_models}
        check_names(step, {name: ModelColumns.of(each.model.design.formula) for name, each in fits.items()})
        if step.by is not None:
            with at_line(step.setting_lines["by"]):
                match_name(step.by, fits[self.model].columns.names, "column")
        lines = dict.fromkeys(step.at, step.line_of("at")) | {d.name: d.line for d in step.variables}
        for name in self.settings:
            for each in fits.values():
                with at_line(lines[name]):
                    self.values.resolve_setting(each, name, self.settings[name])
        for place in step.placeholders:
            self.values.text(place)
        for variable in (each for each in step.variables if each.name == "without" and each.high is not None):
            for name in fits:
                replace(self, settings=self.settings | {variable.name: variable.high or 0.0}).fit(name)
        if step.expect:
            _ = self.expected
        slips = self._slips_in_values()
        for line, when, variant in self._variants():
            try:
                slips |= variant._slips_in_values()
            except InputError as error:
                slips.add(Slip(line, f"The step fails {when}. {error}"))
        return slips

    def _slips_in_values(self) -> set[Slip]:
        return {slip for place in self.step.placeholders for slip in slips_in_value(self.values, place)}

    def _variants(self) -> Iterator[tuple[int, str, "Slide"]]:
        """The step under each other model's button and at each end of a range, with the line and words for that."""
        if any(replace(self, picture=name, revealed=True).offers_models for name in self.step.show):
            for name in (name for name in self.step.models if name != self.model):
                yield self.step.line_of("use"), f"under the button of {name}", replace(self, model=name)
        for variable in self.step.variables:
            for end in (end for end in (variable.low, variable.high) if end is not None):
                moved = replace(self, settings=self.settings | {variable.name: end})
                yield variable.line, f"when {variable.name} reaches {end:g}", moved

    def fit(self, name: str) -> Result:
        declared = self.open_lesson.lesson.models[name]
        with at_line(declared.line):
            source, spec = self.open_lesson.source(name, self.own), declared.spec
            row, skipped = (
                int(value) if isinstance(value := self.settings.get(key), float) and key not in source.table else 0
                for key in ROW_FILTERS
            )
            slid = [str(row)] if row else []
            without = (*spec.without, *map(str, source.table.index[: max(skipped, 0)]), *slid)
            for label in (*spec.without, *slid):
                if not rows_with_labels(source.table.index, (label,)).any():
                    raise InputError(f"The table has no row {label[:40]} to leave out.")
            return source.fit(replace(spec, without=without))

    def label(self, name: str) -> str:
        return self.open_lesson.lesson.models[name].label

    def plain(self, text: Text) -> str:
        """The text without styles, with its placeholders filled in."""
        return "".join(s.content if isinstance(s.content, str) else self.values.text(s.content) for s in text)

    def html(self, text: Text, explained: set[str] | None = None) -> Html:
        """The text as HTML. With `explained`, each glossary term gets its meaning the first time it appears."""
        pieces: list[Html] = []
        for span in (span for span in text if span.content):
            if not isinstance(span.content, str):
                inner: list[str] = [tag("span.computed", self.values.text(span.content))]
            else:
                words = _UNBROKEN.sub("\u00a0", span.content)
                inner = [span.content] if explained is None or span.style == "code" else with_meanings(words, explained)
            pieces.append(tag(span.style or "span", *inner))
        return tag("span", *pieces)

    def paragraphs_html(self, paragraphs: list[LessonParagraph], explained: set[str], lead: str = "") -> list[Html]:
        """Each paragraph as HTML, with `lead` in bold at the start of the first."""
        found = []
        for i, each in enumerate(paragraphs):
            kind = "p" if not each.is_item else "p.bullet" if each.number is None else "p.bullet.numbered"
            words = tag("b", "" if i else lead), self.html(each.text, explained)
            found.append(tag(kind, *words, data_number=each.number is not None and f"{each.number}."))
        return found
