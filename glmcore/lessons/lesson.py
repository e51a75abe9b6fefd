"""What a walkthrough or a quiz holds, once it is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from glmcore.errors import InputError
from glmcore.models.model import ModelSpec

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
    "validation": "Validation",
    "table": "Table",
}
OF_ALL_MODELS = ("curves", "panels", "estimates", "intervals", "compare", "validation", "caterpillar", "shrinkage")
OF_TEXT = ("coefficients", "words", "summary", "estimates", "compare", "verdict", "table", "panels", "validation")
OF_A_CURVE = ("scatter", "curve", "link curve", "log curve", "group curves", "curves", "panels")
OF_A_SCENARIO = (*OF_A_CURVE, "distribution")  # those that change with the predictors' values
BY_ANY_COLUMN = ("panels", "validation")  # for which `by` need not be a predictor
GLIMPSE = "glimpse"  # a lab's first plot, without the figures that would answer the step's question
ROW_DIALS = ("without", "skip")


class LineError(InputError):
    def __init__(self, line: int, message: object) -> None:
        super().__init__(f"Line {line}: {message}")


@contextmanager
def at_line(line: int) -> Iterator[None]:
    """Whatever is refused inside is blamed on this line, unless it already names one."""
    try:
        yield
    except LineError:
        raise
    except InputError as error:
        raise LineError(line, error) from None


@dataclass(frozen=True)
class Placeholder:
    line: int
    model: str | None
    name: str
    subject: str  # a term, a column, a row or another model
    formats: dict[str, str]  # how to write it, or to mark it
    at: dict[str, str]  # predictors' values

    @property
    def models(self) -> list[str]:
        """Those that it names itself."""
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


@dataclass(frozen=True)
class Declared:
    """A model, as a `model` line gives it."""

    line: int
    label: str
    data: str
    spec: ModelSpec


@dataclass(frozen=True)
class Dial:
    """A value that the reader slides, or that a quiz draws. What is left out comes from the data."""

    line: int
    name: str
    low: float | None = None
    high: float | None = None
    step: float | None = None
    start: float | None = None


@dataclass
class Step:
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
    slide: list[Dial] = field(default_factory=list)
    draw: list[Dial] = field(default_factory=list)
    lines: tuple[float, ...] = ()
    truth: str | None = None
    lab: dict[str, str] = field(default_factory=dict)  # where its lab's controls start
    teach: str | None = None  # the model that it is about
    level: float = 0.95
    question: list[LessonParagraph] = field(default_factory=list)
    answer: list[LessonParagraph] = field(default_factory=list)
    task: list[LessonParagraph] = field(default_factory=list)
    choices: list[tuple[bool, Text]] = field(default_factory=list)
    expect: Placeholder | None = None
    where: dict[str, int] = field(default_factory=dict)  # the line of each setting

    def line_of(self, setting: str) -> int:
        return self.where.get(setting, self.line)

    @property
    def pictures(self) -> list[str]:
        return [*self.show, *filter(None, [self.before, self.under])]

    @property
    def labs(self) -> list[str]:
        return [name.removeprefix("lab ") for name in self.pictures if name.startswith("lab ")]

    @property
    def is_marked(self) -> bool:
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
    models: dict[str, Declared] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)

    def taught(self, step: Step) -> str | None:
        """The model that a step is about: the one that it says, or else the last that it brings in."""
        earlier = {name for other in self.steps if other.line < step.line for name in other.models}
        return step.teach or next((n for n in reversed(step.models) if n not in earlier), next(iter(step.models), None))
