"""What a walkthrough or a quiz holds, once it is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from glmcore.errors import InputError
from glmcore.models.spec import ModelSpec

OWN_DATA = "own"
# The pictures that a step can show, each with the title of its button.
PANELS = {
    "scatter": "Data",
    "curve": "Fit",
    "link curve": "Link scale",
    "log curve": "Log axis",
    "curves": "Curves",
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
    "order": "Row order",
    "qq": "Q–Q",
    "rootogram": "Rootogram",
    "variance": "Variance",
    "calibration": "Calibration",
    "binned residuals": "Binned residuals",
    "verdict": "Checks",
    "table": "Table",
}
OF_ALL_MODELS = ("curves", "estimates", "intervals", "compare")
OF_TEXT = ("coefficients", "words", "summary", "estimates", "compare", "verdict", "table")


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
    options: dict[str, str]


@dataclass(frozen=True)
class Span:
    style: str  # "", "b", "i" or "code"
    content: str | Placeholder


Text = list[Span]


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
    paragraphs: list[Text] = field(default_factory=list)
    bullets: set[int] = field(default_factory=set)  # which paragraphs are items of a list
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
    question: Text = field(default_factory=list)
    answer: Text = field(default_factory=list)
    task: Text = field(default_factory=list)
    choices: list[tuple[bool, Text]] = field(default_factory=list)
    expect: Placeholder | None = None
    where: dict[str, int] = field(default_factory=dict)  # the line of each setting

    @property
    def texts(self) -> list[Text]:
        cells = [cell for row in self.table for cell in row]
        return [*self.paragraphs, *cells, self.question, self.answer, self.task, *(text for _, text in self.choices)]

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
