"""A table that the app has open, with the fits made on it.

Fits are remembered by the table itself. So an upload's fits live and die with its visitor's session, and no key can
ever return another table's model.
"""

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from copy import copy
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Event
from typing import Any, TypeVar
from uuid import uuid4

import pandas as pd

from glmcore.datasets import Example, examples, load_example
from glmcore.diagnosis import findings
from glmcore.diagnosis.finding import Finding
from glmcore.diagnosis.questions import StudyQuestion, questions
from glmcore.effects.scenario import ModelInputs
from glmcore.errors import InputError
from glmcore.formula.evaluation import PREDEFINED
from glmcore.formula.terms import Formula, parse_formula
from glmcore.labels import NO_LABELS, Labels
from glmcore.limits import DEFAULT_BUDGET_MB, LOCAL, MEMORY_SETTING, MIN_BUDGET_MB, Limits, hosted_limits
from glmcore.models.model import Model, ModelSpec, rows_left_out
from glmcore.preparation.columns import Columns
from glmcore.preparation.kinds import frequency_column
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.steps import MOST_STEPS, Step, Steps, data_steps, starting_table
from glmcore.reading import Origin, Reading, ReadOptions
from glmcore.saving.links import model_identity
from glmcore.study import NO_STUDY, Study
from glmcore.support.interruption import checkpoint, interruptible
from glmcore.support.lazy import cached_property
from glmcore.support.memory import Job, carried, claim, is_memory_tight, present_job
from glmcore.tables.coefficients import coefficients

T = TypeVar("T")
CELLS_TO_REMEMBER = 200_000
MOST_CACHED_VALUES = 24
MOST_OFFERED = 200  # columns, where each must be looked at to make a list
LARGE_FIT = 40_000_000  # bytes
HELD_FITS: "weakref.WeakValueDictionary[object, Result]" = weakref.WeakValueDictionary()  # by identity
LATEST_FITS: "weakref.WeakKeyDictionary[Job, object]" = weakref.WeakKeyDictionary()  # the identity that each job is on
HELD_TABLES: "weakref.WeakValueDictionary[object, PreparedTable]" = weakref.WeakValueDictionary()
LATEST_TABLES: "weakref.WeakKeyDictionary[Job, object]" = weakref.WeakKeyDictionary()
_hosted_limits = cache(hosted_limits)


def is_local() -> bool:
    """Whether the launcher runs the app for one person. Any other server may have strangers on it."""
    return os.environ.get("GLM_EXPLORER_LOCAL") == "1"


@cache
def memory_budget() -> int:
    """The memory that a hosted server may use, in megabytes."""
    text = os.environ.get(MEMORY_SETTING, "").strip() or str(DEFAULT_BUDGET_MB)
    if text.isdecimal() and MIN_BUDGET_MB <= float(text) < 1e9:
        return int(text)
    logging.getLogger("glm-explorer").error(
        "%s must be a whole number of megabytes, %d or more. Using %d.",
        MEMORY_SETTING,
        MIN_BUDGET_MB,
        DEFAULT_BUDGET_MB,
    )
    return DEFAULT_BUDGET_MB


def limits() -> Limits:
    """The limits on the size of tables and models, for a local or a hosted server."""
    return LOCAL if is_local() else _hosted_limits(memory_budget())


def no_memory_message(remedy: str = "Use fewer rows or a smaller model") -> str:
    if is_local():
        return f"There is not enough memory for this. {remedy}."
    return (
        f"This needs more memory than is free of the {memory_budget():,} MB that all visitors share. Your work is "
        f"kept. {remedy}, or try again in a minute.{limits().advice}"
    )


class NoMemoryError(InputError):
    """A fit was refused for lack of memory. The model may be sound, and may be fitted at another time."""


class PreparedTable(Columns):
    """A table after its steps, with its columns' summaries. After a `rest`, both are made again when asked for.

    Sources and fits reach their table only through this, so that the memory budget can let it go whoever holds them.
    """

    def __init__(self, start: Recipe, steps: Steps) -> None:
        self.identity, self.steps, self._as_read = object(), steps, start.with_steps(())
        self._hold_recipe(_prepare_within_budget(start, steps))
        self.names, self.cells = self.table.columns.tolist(), self.table.size
        self.first_names, self.labels = self.names[:MOST_OFFERED], self.recipe.labels

    def _hold_recipe(self, recipe: Recipe) -> Recipe:
        self.size = int(recipe.table.memory_usage(deep=True).sum())  # in bytes
        self.last_used = time.monotonic()
        self._recipe: Recipe | None = recipe
        self._if_alive = weakref.ref(recipe)
        if self.steps:  # the table as read cannot be made again
            HELD_TABLES[self.identity] = self
        return recipe

    @property
    def recipe(self) -> Recipe:
        self.last_used = time.monotonic()
        if self.steps and (job := present_job()):
            LATEST_TABLES[job] = self.identity
        return self._recipe or self._hold_recipe(self._if_alive() or _prepare_within_budget(self._as_read, self.steps))

    @property
    def table(self) -> pd.DataFrame:
        return self.recipe.table

    def rest(self) -> None:
        """Free the table and its summaries. It stays alive for as long as a model that was fitted to it."""
        self._recipe = None
        HELD_TABLES.pop(self.identity, None)
        self.clear()


def _prepare_within_budget(recipe: Recipe, steps: Steps) -> Recipe:
    """The recipe under these steps, with room for a copy claimed before each. So a large table is heavy work."""
    if steps[: len(recipe.steps)] != recipe.steps:
        recipe = recipe.with_steps(())
    for count in range(len(recipe.steps), len(steps)):
        claim(8 * recipe.table.size)
        recipe = recipe.with_steps(steps[: count + 1], limits())
    return recipe


class Result:
    """A fit, and what has been worked out from it so far. After a `rest`, both are made again when asked for."""

    def __init__(self, spec: ModelSpec, model: Model, columns: PreparedTable) -> None:
        self.spec, self.columns = spec, columns
        self.identity = object()  # for a key that must not keep the fit alive
        self._kept: dict[Any, Any] = {}
        self._checks: tuple[Future[list[Finding]], Event, Study] | None = None
        self._hold_model(model)

    def _hold_model(self, model: Model) -> Model:
        width = len(model.coefficients)
        self.size = 8 * (model.n + width) * (width + 10)  # in bytes, and only good enough to rank by
        self.size *= model.imputation.kept_count if model.imputation else 1
        self.last_used = time.monotonic()
        self._model: Model | None = model
        self._if_alive = weakref.ref(model)
        HELD_FITS[self.identity] = self
        return model

    @property
    def recipe(self) -> Recipe:
        return self.columns.recipe

    def stored_identity(self, spec: ModelSpec | None = None) -> str:
        """The `model_identity` of this fit, or of another model of the same table."""
        return model_identity(spec or self.model.spec, data_steps(self.recipe.steps))

    @property
    def model(self) -> Model:
        self.last_used = time.monotonic()
        return self._model or self._hold_model(self._if_alive() or self.spec.fit(self.recipe, limits()))

    @property
    def is_worth_keeping(self) -> bool:
        """Whether memory allows this fit to stay beside the one that takes its place."""
        return self._model is not None and not (self.size > LARGE_FIT and is_memory_tight())

    def rest(self) -> None:
        """Free the model and all that was cached from it."""
        self.stop_checks()
        self._model, self._kept, self._checks = None, {}, None
        HELD_FITS.pop(self.identity, None)
        for name in [name for name in vars(self).copy() if hasattr(Result, name)]:  # the cached properties
            vars(self).pop(name, None)

    def has(self, key: Any) -> bool:
        """Whether a value is cached under `key`."""
        return key in self._kept

    def kept(self, key: Any, compute: Callable[[], T]) -> T:
        """The value cached under `key`, computed on first use. Only the latest few are kept."""
        if key in (store := self._kept):
            return store[key]
        value = compute()
        self._kept = dict([*self._kept.items(), (key, value)][-MOST_CACHED_VALUES:])
        return value

    def coefficients(self, level: float) -> pd.DataFrame:
        return self.kept(("coefficients", level), lambda: coefficients(self.model, level=level))

    @cached_property
    def inputs(self) -> ModelInputs:
        """The model's predictors with their levels and typical values, for what-if questions."""
        return ModelInputs(self.model, self.columns)

    def start_checks(self, study: Study) -> None:
        """Start the diagnostic checks in their own thread, as on a large table they take as long as all the plots."""
        if self._checks is not None or is_memory_tight():
            return

        def stop_if_unwanted() -> None:
            if unwanted.is_set():
                raise CancelledError

        def check() -> list[Finding]:
            with interruptible(stop_if_unwanted):
                return self._find(study)

        pool, unwanted = ThreadPoolExecutor(1), Event()
        self._checks = pool.submit(carried(check)), unwanted, study
        pool.shutdown(wait=False)

    def stop_checks(self) -> None:
        """Cancel any checks that are still running, when another model has taken this one's place."""
        if (checks := self._checks) is not None and not checks[0].done():
            self._checks = None
            checks[1].set()

    def findings(self, study: Study = NO_STUDY, brief: bool = True) -> list[Finding]:
        """The findings of the diagnostic checks, from their own thread if it was started."""
        if brief and (checks := self._checks) is not None and checks[2] == study:
            while wait([checks[0]], timeout=0.05).not_done:
                checkpoint()
            if not isinstance(checks[0].exception(), CancelledError | MemoryError):  # alone, they need less
                return checks[0].result()
        return self.kept(("findings", study, brief), partial(self._find, study, brief))

    def _find(self, study: Study, brief: bool = True) -> list[Finding]:
        return findings(self.model, brief, study.within(self.columns.names))  # a pin may have other steps

    def question(self, study: Study) -> StudyQuestion | None:
        """The most harmful of the questions that are still open."""
        return self.kept(("question", study), lambda: next(iter(questions(self.model, study, most=1)), None))

    @cached_property
    def left_out(self) -> dict[str, int]:
        """The number of rows that the spec keeps from the fit, by reason."""
        return rows_left_out(self.model)


@dataclass(frozen=True, eq=False)
class OpenFile:
    """An open file, kept so that it can be read in another way. The table in `reading` is only its first rows."""

    name: str
    content: bytes = field(repr=False)
    options: ReadOptions  # those that the visitor set
    reading: Reading | None = None
    path: Path | None = None  # of the launcher's file


class Source:
    """An open table with its cached fits. `original` is the table as read, and `table` is what the steps make of it."""

    def __init__(
        self,
        title: str,
        table: pd.DataFrame,
        example_name: str | None = None,
        reading: Origin | None = None,
        file: OpenFile | None = None,
        labels: Labels = NO_LABELS,
    ) -> None:
        self.title, self.example_name, self.reading, self.file = title, example_name, reading, file
        self.path = file.path if file else None
        self.original = starting_table(table)
        self._base: Source | None = None
        self._set_table(PreparedTable(Recipe.of(self.original, reading, labels), ()), example_name or uuid4().hex)

    @property
    def base(self) -> "Source":
        """The same table without any step."""
        return self._base or self

    def with_steps(self, steps: Iterable[Step]) -> "Source":
        """The same data under this whole list of steps. Raises InputError if one of them does not apply."""
        if (steps := tuple(steps)) == self.steps:
            return self
        if len(steps) > MOST_STEPS:
            raise InputError(f"An analysis may have {MOST_STEPS} steps. Remove some, or join several into one.")
        changed = copy(self)
        changed._base, key = self.base, f"{self.base.key}{abs(hash(steps)):x}"
        changed._set_table(PreparedTable(self.recipe, steps), key)
        return changed

    def without_labels(self) -> "Source":
        """The same table with every column and level going by its name, for text that was written with the names."""
        if not self.labels:
            return self
        return self.kept(
            "bare", lambda: Source(self.title, self.original, self.example_name).with_steps(data_steps(self.steps))
        )

    def _set_table(self, columns: PreparedTable, key: str) -> None:
        self.columns, self.steps, self.key = columns, columns.steps, key
        self._kept: dict[Any, Any] = {}
        self._fit = lru_cache(min(max(CELLS_TO_REMEMBER // max(columns.cells, 1), 1), 16))(
            lambda spec: Result(spec, spec.fit(columns.recipe, limits()), columns)
        )
        self.read: Callable[[str], Formula | None] = lru_cache(16)(partial(_parse_if_valid, names=columns.names))

    @property
    def recipe(self) -> Recipe:
        return self.columns.recipe

    @property
    def table(self) -> pd.DataFrame:
        return self.columns.table

    @property
    def labels(self) -> Labels:
        return self.columns.labels

    def fit(self, spec: ModelSpec) -> Result:
        """Fit the spec, or return its cached fit. Raises InputError if it cannot be fitted, or lacks the memory."""
        try:
            result = self._fit(spec)
            if job := present_job():
                LATEST_FITS[job] = result.identity
            _ = result.model
        except MemoryError:
            raise NoMemoryError(no_memory_message()) from None
        return result

    @property
    def size(self) -> int:
        """The memory that the table takes, in bytes."""
        return self.columns.size

    @property
    def numeric_names(self) -> list[str]:
        return [str(name) for name, dtype in self.table.dtypes.items() if dtype.kind in "iuf"]

    @property
    def frequencies(self) -> str | None:
        """The column of counts, if this is a frequency table."""
        return self.kept("frequencies", lambda: frequency_column(self.columns))

    def kept(self, key: Any, compute: Callable[[], T]) -> T:
        """The value cached under `key`. It must depend on the table alone, as visitors share an example's source."""
        return self._kept[key] if key in self._kept else self._kept.setdefault(key, compute())

    @property
    def example(self) -> Example | None:
        return examples()[self.example_name] if self.example_name else None


def _parse_if_valid(text: str, names: list[str]) -> Formula | None:
    """The parsed formula, or None if it has a typo in its grammar or in a name."""
    try:
        formula = parse_formula(text, names)
    except InputError:
        return None
    return formula if set(formula.names) <= {*names, *PREDEFINED} else None


@cache
def example_source(name: str) -> Source:
    table = load_example(name)
    return Source(examples()[name].title, table, name, labels=Labels.from_dict(examples()[name].labels))
