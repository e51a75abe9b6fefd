"""A lesson with its tables open, and one of its steps as the reader has set it."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from uuid import uuid4

from glmcore.effects.scenario import Scenario
from glmcore.errors import InputError
from glmcore.lessons import glossary
from glmcore.lessons.lesson import OWN_DATA, Lesson, Step, Text, at_line
from glmcore.lessons.parser import shipped
from glmcore.lessons.values import Values
from glmcore.ui.source import Result, Source, example_source
from glmcore.ui.text import Html, tag

# Spaces at which a line should not break: those in a short sum, and before a unit.
_UNBROKEN = re.compile(r" (?=[=×/°])|(?<=[=/]) ")


class LessonTable(Source):
    """A table that came with a lesson, and so is not the visitor's own."""


class Deck:
    def __init__(self, lesson: Lesson, key: str | None = None) -> None:
        self.lesson, self.key = lesson, key or uuid4().hex
        self.sources = {name: LessonTable(f"From a lesson: {name}", table) for name, table in lesson.tables.items()}

    def source(self, name: str, own: Source | None) -> Source:
        if (data := self.lesson.models[name].data) != OWN_DATA:
            return self.sources.get(data) or example_source(data)
        if own is None or isinstance(own, LessonTable):
            raise InputError("This model uses your own data. Go back to the list, and open that file too.")
        return own


@cache
def shipped_decks(kind: str) -> dict[str, Deck]:
    return {name: Deck(lesson, f"{kind}-{name}") for name, lesson in shipped(kind).items()}


@dataclass
class Slide:
    deck: Deck
    step: Step
    own: Source | None = None
    model: str = ""
    picture: str = ""
    settings: Scenario = field(default_factory=dict)
    revealed: bool = False
    attempt: int = 0
    response: str | int | None = None  # the number typed, or the choice made

    def __post_init__(self) -> None:
        self.model, self.picture = next(iter(self.step.models), ""), next(iter(self.step.show), "")
        self.settings |= self.step.at | {d.name: d.start for d in self.step.slide if d.start is not None}

    @property
    def key(self) -> str:
        return f"{self.deck.key}-{self.step.line}"

    @property
    def values(self) -> Values:
        return Values(self.fit, self.model, self.settings)

    @property
    def is_waiting(self) -> bool:
        return bool(self.step.answer) and not self.revealed

    @property
    def expected(self) -> float:
        assert self.step.expect is not None
        with at_line(self.step.expect.line):
            return self.values.figure(str(self.values.value(self.step.expect)))

    def fit(self, name: str) -> Result:
        if (declared := self.deck.lesson.models.get(name)) is None:
            raise InputError(f"There is no model called '{name[:40]}'.")
        row, skipped = (int(v) if isinstance(v := self.settings.get(key), float) else 0 for key in ("without", "skip"))
        with at_line(declared.line):
            source = self.deck.source(name, self.own)
            without = (*map(str, source.table.index[: max(skipped, 0)]), *([str(row)] if row else []))
            return source.fit(replace(declared.spec, without=without) if without else declared.spec)

    def label(self, name: str) -> str:
        return self.deck.lesson.models[name].label

    def plain(self, text: Text) -> str:
        return "".join(s.content if isinstance(s.content, str) else self.values.text(s.content) for s in text)

    def html(self, text: Text, explained: set[str] | None = None) -> Html:
        """With `explained`, each glossary term gets its meaning the first time that it appears."""
        pieces: list[Html] = []
        for span in (span for span in text if span.content):
            if not isinstance(span.content, str):
                inner: list[str] = [tag("span.computed", self.values.text(span.content))]
            else:
                words = _UNBROKEN.sub("\u00a0", span.content)
                inner = [span.content] if explained is None or span.style == "code" else _with_terms(words, explained)
            pieces.append(tag(span.style or "span", *inner))
        return tag("span", *pieces)


def _with_terms(text: str, explained: set[str]) -> list[str]:
    pieces = glossary.mentions().split(text)
    for i in range(1, len(pieces), 2):
        if (meaning := glossary.meaning(pieces[i])) and meaning not in explained:
            explained.add(meaning)
            pieces[i] = tag("span.defined", pieces[i], tabindex="0", data_meaning=meaning, aria_description=meaning)
    return pieces
