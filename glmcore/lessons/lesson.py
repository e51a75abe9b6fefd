"""The data classes of a parsed walkthrough or quiz, and errors that name a line of its file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from glmcore.errors import InputError
from glmcore.models.model import ModelSpec
from glmcore.study import Study

OWN_DATA = "own"
# The pictures that a step can show, each with the title of its button.
PANELS = {
    "scatter": "Data",
    "curve": "Fit",
    "link curve": "Link scale",
    "log curve": "Log axis",
    "group curves": "By group",
    "curves": "Curves",
    "panels": "Each group",
    "distribution": "Distribution",
    "survival": "Survival",
    "matrix": "Every pair",
    "coefficients": "Coefficients",
    "words": "In words",
    "summary": "Summary",
    "estimates": "Estimates",
    "intervals": "Intervals",
    "compare": "Comparison",
    "diagnostics": "Four plots",
    "residuals": "Residuals",
    "response residuals": "Response",
    "pearson residuals": "Pearson",
    "deviance residuals": "Deviance",
    "caterpillar": "Group effects",
    "shrinkage": "Shrinkage",
    "order": "Row order",
    "qq": "Q–Q",
    "rootogram": "Rootogram",
    "variance": "Variance",
    "calibration": "Calibration",
    "binned residuals": "Binned residuals",
    "verdict": "Checks",
    "finding": "Answer",
    "validation": "Validation",
    "table": "Table",
}
PARTS = {"predict": "question", "answer": "answer", "try": "task"}  # a paragraph's label, and its field of a step
GLIMPSE = "glimpse"  # a lab's first plot, without the figures that would answer the step's question
ROW_FILTERS = ("without", "skip")  # the variables that leave out one row, or the first so many


class LineError(InputError):
    def __init__(self, line: int, message: object) -> None:
        super().__init__(f"Line {line}: {message}")


@dataclass(frozen=True, order=True)
class Slip:
    """Something that the author probably did not mean, but that does not stop the lesson."""

    line: int
    message: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}"


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Put this line number on any InputError raised inside, unless it already names a line."""
    try:
        yield
    except LineError:
        raise
    except InputError as error:
        raise LineError(line, error) from None


@dataclass(frozen=True)
class Placeholder:
    """A computed value that a lesson's text names in braces, such as {first.coef dose; digits=2}."""

    line: int
    model: str | None
    name: str
    subject: str  # a term, a column, a row or another model
    formats: dict[str, str]  # how to write it, or to mark it
    at: dict[str, str]  # predictors' values

    @property
    def models(self) -> list[str]:
        """The names of the models that the placeholder itself refers to."""
        return [name for name in (self.model, self.subject if self.name.startswith("test") else None) if name]


@dataclass(frozen=True)
class Span:
    style: str  # "", "b", "i" or "code"
    content: str | Placeholder


Text = list[Span]


@dataclass(frozen=True)
class LessonParagraph:
    text: Text
    is_item: bool = False  # of a list
    number: int | None = None  # in a numbered list


@dataclass(frozen=True)
class DeclaredModel:
    """A model as a lesson's `model` line declares it, before it is fitted."""

    line: int
    label: str
    data: str
    spec: ModelSpec


@dataclass(frozen=True)
class StepVariable:
    """A value that the reader slides, or that a quiz draws. What is left out comes from the data."""

    line: int
    name: str
    low: float | None = None
    high: float | None = None
    step: float | None = None
    start: float | None = None


@dataclass
class Step:
    """One screen of a lesson: its text, models, pictures, settings and any question."""

    line: int
    title: str
    paragraphs: list[LessonParagraph] = field(default_factory=list)
    table: list[list[Text]] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    show: list[str] = field(default_factory=list)
    before: str | None = None  # the picture until the answer shows
    under: str | None = None  # a chart below the first picture, where that is a short table
    along: str | None = None
    by: str | None = None
    at: dict[str, str] = field(default_factory=dict)
    slide: list[StepVariable] = field(default_factory=list)
    draw: list[StepVariable] = field(default_factory=list)
    lines: tuple[float, ...] = ()
    truth: str | None = None
    lab: dict[str, str] = field(default_factory=dict)  # where its lab's controls start
    teach: str | None = None  # the model that it is about
    level: float = 0.95
    question: list[LessonParagraph] = field(default_factory=list)
    answer: list[LessonParagraph] = field(default_factory=list)
    task: list[LessonParagraph] = field(default_factory=list)
    choices: list[tuple[bool, Text]] = field(default_factory=list)
    right_place: int = 0  # where the right choice is offered
    expect: Placeholder | None = None
    unit: str = ""  # of the expected number
    setting_lines: dict[str, int] = field(default_factory=dict)  # the line of each setting

    def line_of(self, setting: str) -> int:
        return self.setting_lines.get(setting, self.line)

    @property
    def pictures(self) -> list[str]:
        return [*self.show, *filter(None, [self.before, self.under])]

    @property
    def labs(self) -> list[str]:
        return [name.removeprefix("lab ") for name in self.pictures if name.startswith("lab ")]

    @property
    def variables(self) -> list[StepVariable]:
        return self.slide + self.draw

    @property
    def is_graded(self) -> bool:
        return bool(self.choices or self.expect)

    @property
    def all_models(self) -> list[str]:
        return list(dict.fromkeys([*self.models, *(name for place in self.placeholders for name in place.models)]))

    @property
    def texts(self) -> list[Text]:
        prose = [each.text for each in (*self.paragraphs, *self.question, *self.answer, *self.task)]
        return [*prose, *(cell for row in self.table for cell in row), *(text for _, text in self.choices)]

    @property
    def placeholders(self) -> list[Placeholder]:
        found = [span.content for text in self.texts for span in text if isinstance(span.content, Placeholder)]
        return found + ([self.expect] if self.expect else [])


@dataclass
class Lesson:
    title: str = ""
    about: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    models: dict[str, DeclaredModel] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    studies: dict[str, tuple[int, Study]] = field(default_factory=dict)  # by table or model, each with its line
    slips: list[Slip] = field(default_factory=list)

    def study_of(self, model: str) -> tuple[int, Study] | None:
        """The study that holds for a model, with its line: its own, or else that of its table."""
        return self.studies.get(f"model {model}") or self.studies.get(self.models[model].data)

    def featured_model(self, step: Step) -> str | None:
        """The model that a step is about: the one that its `teach:` names, or else the last that it introduces."""
        earlier = {name for other in self.steps if other.line < step.line for name in other.models}
        return step.teach or next((n for n in reversed(step.models) if n not in earlier), next(iter(step.models), None))
