"""What a table cannot show: the question that was asked of it, and how its rows came to be."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from glmcore.errors import InputError

Value = str | float | bool
# The roles of a fact. Most are fields of `Study`; a code is a number that stands for a missing value.
GROUPS, MATCHED, TIME, COORDINATES, EVENT, EXPOSURE = "groups", "matched", "time", "coordinates", "event", "exposure"
FLOOR, CEILING, CONFOUNDERS, CATEGORIES, CODE = "floor", "ceiling", "confounders", "categories", "code"
ROLES = (GROUPS, MATCHED, TIME, COORDINATES, EVENT, EXPOSURE, FLOOR, CEILING, CONFOUNDERS, CATEGORIES, CODE)
_SEVERAL, _SINGLE = ("effects", GROUPS, CONFOUNDERS, CATEGORIES), (MATCHED, TIME, EXPOSURE)


@dataclass(frozen=True)
class Fact:
    """One thing that may be true of a study, such as that the rows of one village belong together."""

    role: str
    column: str  # for a floor or a ceiling, the response
    value: Value | None = None  # the status of an event, a limit, or the second coordinate

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise InputError(f"A study has no fact of the kind '{self.role[:40]}'.")

    @property
    def subject(self) -> tuple[str, str]:
        """What a reply settles, whichever value was proposed."""
        return self.role, self.column


@dataclass(frozen=True)
class Study:
    """The question and the design behind a table. Every field may be left empty; docs/study.md describes them."""

    effects: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()  # "a:b" is b, where its labels are used again in each a
    matched: str | None = None
    time: str | None = None
    coordinates: tuple[str, str] | None = None
    event: tuple[str, Value] | None = None
    exposure: str | None = None
    limits: tuple[float | None, float | None] | None = None
    confounders: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # numbers that only label categories
    response: str | None = None  # the one that `event`, `exposure` and `limits` are about, or None for any
    predicts: bool = False  # whether the aim is to predict the response, and not to measure an effect
    denied: tuple[Fact, ...] = ()
    unsure: tuple[Fact, ...] = ()
    replies: int = 0  # how many questions were answered about this response
    is_complete: bool = False  # whether there is nothing more to ask

    def __post_init__(self) -> None:
        """Take a list for a tuple, and one name for several, as they come from a command, a file or a caller."""
        read: dict[str, Any] = {name: _names(getattr(self, name), name) for name in _SEVERAL}
        for name in (*_SINGLE, "response"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"A study's {name} is the name of one column.")
        read |= {"coordinates": _coordinates(self.coordinates), "event": _event(self.event)}
        read |= {"limits": _limits(self.limits), "denied": tuple(self.denied), "unsure": tuple(self.unsure)}
        for name, value in read.items():
            object.__setattr__(self, name, value)

    @property
    def facts(self) -> list[Fact]:
        """What is declared of the design, in the order in which a model comes to allow for it."""
        found = [Fact(CATEGORIES, name) for name in self.categories]
        found += [Fact(EVENT, *self.event)] if self.event else []
        found += [Fact(role, name) for role in (MATCHED, EXPOSURE) if (name := getattr(self, role))]
        ends = zip((FLOOR, CEILING), self.limits or (), strict=False)
        found += [Fact(role, self.response or "", end) for role, end in ends if end is not None]
        found += [Fact(role, name) for role in (CONFOUNDERS, GROUPS) for name in getattr(self, role)]
        found += [Fact(COORDINATES, *self.coordinates)] if self.coordinates else []
        return found + ([Fact(TIME, self.time)] if self.time else [])

    def about(self, response: str) -> "Study":
        """The study as it bears on this response. What was said of another response does not hold for it."""
        if self.response in (None, response):
            return self if self.response else replace(self, response=response)
        return replace(self, response=response, event=None, exposure=None, limits=None, replies=0)

    def with_facts(self, facts: Iterable[Fact]) -> "Study":
        """The study with these declared, whatever was said of them before."""
        study = self
        for fact in facts:
            study = study.reopened(fact)._with_value(fact, is_true=True)
        return study

    def denying(self, facts: Iterable[Fact]) -> "Study":
        study = self
        for fact in facts:
            study = replace(open_again := study.reopened(fact), denied=(*open_again.denied, fact))
        return study

    def doubting(self, facts: Iterable[Fact]) -> "Study":
        study = self
        for fact in facts:
            study = replace(open_again := study.reopened(fact), unsure=(*open_again.unsure, fact))
        return study

    def reopened(self, fact: Fact) -> "Study":
        """The study with nothing said of this fact, so that it may be asked about."""
        denied, unsure = (tuple(f for f in each if f.subject != fact.subject) for each in (self.denied, self.unsure))
        study = replace(self, denied=denied, unsure=unsure)
        return study._with_value(fact, is_true=False) if self.declares(fact) else study

    def declares(self, fact: Fact) -> bool:
        return any(fact.subject == each.subject for each in self.facts)

    def denies(self, fact: Fact) -> bool:
        return any(fact.subject == each.subject for each in self.denied)

    def is_open(self, fact: Fact) -> bool:
        """Whether nothing has been said of it yet."""
        return all(fact.subject != each.subject for each in (*self.facts, *self.denied, *self.unsure))

    def _with_value(self, fact: Fact, is_true: bool) -> "Study":
        role, value = fact.role, None
        if role in _SEVERAL:
            others = (name for name in getattr(self, role) if name != fact.column)
            value = (*others, *[fact.column] * is_true)
        elif role in (FLOOR, CEILING):
            ends = dict(zip((FLOOR, CEILING), self.limits or (None, None), strict=True))
            role, value = "limits", tuple((ends | {role: fact.value if is_true else None}).values())
        elif is_true:
            value = fact.column if role in _SINGLE else (fact.column, fact.value)  # type: ignore[assignment]
        changes: dict[str, Any] = {role: value}
        return replace(self, **changes)

    def missing_columns(self, columns: Collection[str]) -> list[str]:
        """The columns that it names and a table lacks."""
        named = (*self.effects, *(name for fact in self.facts for name in columns_of(fact, columns)))
        return [name for name in dict.fromkeys(named) if name and name not in columns]

    def within(self, columns: Collection[str]) -> "Study":
        """The study without what it says of columns that a table lacks."""
        study = self
        if any(name not in columns for name in self.effects):
            study = replace(self, effects=tuple(name for name in self.effects if name in columns))
        for fact in (*self.facts, *self.denied, *self.unsure):
            if any(name and name not in columns for name in columns_of(fact, columns)):
                study = study.reopened(fact)
        return study

    @property
    def has_aim(self) -> bool:
        return bool(self.effects or self.predicts)

    def effects_first(self, names: Iterable[str]) -> list[str]:
        """The columns, with the effects in question ahead of the others."""
        return sorted(names, key=lambda name: name not in self.effects)

    def spared(self, predictors: Collection[str]) -> tuple[str, ...]:
        """The effects in question and the confounders, which a penalty leaves alone unless there is nothing else."""
        found = tuple(name for name in predictors if name in (*self.effects, *self.confounders))
        return found * (len(found) < len(predictors))

    @property
    def entries(self) -> Iterator[tuple[str, Any]]:
        """The names and values of the fields that are set."""
        return ((f.name, value) for f in fields(self) if (value := getattr(self, f.name)) != f.default)


def columns_of(fact: Fact, columns: Collection[str]) -> list[str]:
    """The columns that a fact names. A colon joins several, unless it is part of a column's own name."""
    if fact.role == COORDINATES:
        return [fact.column, str(fact.value)]
    if fact.role != GROUPS or fact.column in columns:
        return [fact.column]
    cuts = (i for i, letter in enumerate(fact.column) if letter == ":" and fact.column[:i] in columns)
    if (cut := next(cuts, None)) is None:
        return fact.column.split(":")
    return [fact.column[:cut], *columns_of(Fact(GROUPS, fact.column[cut + 1 :]), columns)]


def _names(given: Any, field: str) -> tuple[str, ...]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given] * (given is not None)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"A study's {field} are names of columns.")
    return tuple(dict.fromkeys(names))


def _coordinates(given: Any) -> tuple[str, ...] | None:
    if len(names := _names(given, COORDINATES)) not in (0, 2):
        raise InputError("A study's coordinates are two different columns.")
    return names or None


def _event(given: Any) -> tuple[str, Value] | None:
    match given:
        case None:
            return None
        case (str(column), str() | bool() as value):
            return column, value
        case (str(column), Real() as number):
            return column, float(number)
    raise InputError('A study\'s event is a column and its value where the time ended, as in ("status", 2).')


def _limits(given: Any) -> tuple[float | None, ...] | None:
    match given:
        case None | (None, None):
            return None
        case (Real() | None, Real() | None):
            low, high = (None if end is None else float(end) for end in given)
            if low is None or high is None or low < high:
                return low, high
    raise InputError("A study's limits are a floor and a higher ceiling, either of which may be None.")


NO_STUDY = Study()
