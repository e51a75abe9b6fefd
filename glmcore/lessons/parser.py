"""Read a walkthrough or a quiz. docs/teaching.md describes the format."""

import math
import re
from collections.abc import Iterator
from functools import cache

from glmcore.datasets import examples
from glmcore.errors import InputError, listing
from glmcore.lessons.glossary import FOLDER
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.lesson import (
    OF_TEXT,
    OWN_DATA,
    PANELS,
    Declared,
    Dial,
    Lesson,
    LineError,
    Placeholder,
    Span,
    Step,
    Text,
    at_line,
)
from glmcore.lessons.tables import Lines, simulated_table, typed_table
from glmcore.lessons.values import NAMES
from glmcore.models.fit import choose_family
from glmcore.models.spec import ModelSpec

MOST_BYTES, MOST_LINE, MOST_STEPS, MOST_TABLES, MOST_MODELS = 200_000, 2_000, 100, 20, 100
MOST_AT_ONCE, MOST_NUMBERS = 6, 100  # in one step
MODEL_OPTIONS = ("data", "family", "link", "weights", "method", "smoothing", "covariance", "cluster", "label")
SETTINGS = ("use", "show", "before", "under", "along", "by", "at", "slide", "draw", "lines", "truth", "expect")
PARTS = {"Predict": "question", "Answer": "answer", "Try": "task"}

_MODEL = re.compile(r"model (\w+):(.*)")
_SETTING = re.compile(r"([a-z]+):(.*)")
_CHOICE = re.compile(r"- \[([ xX])\] (.+)")
_FENCE = re.compile(r"```(?:table (\w+)|simulate (\w+) rows=(\d{1,9}) seed=(\d{1,9}))")
_DIAL = re.compile(r"(.+?)(?: from (\S+) to (\S+))?(?: by (\S+))?(?: at (\S+))?")
_MARKS = re.compile(r"(\\.|`[^`]+`|\{[^{}]*\}|\*\*|(?<![\w*])\*(?=\S)|(?<=\S)\*(?![\w*]))")


@cache
def shipped(kind: str) -> dict[str, Lesson]:
    """The walkthroughs or the quizzes, by the name in their links: the file's, without its number."""
    paths = sorted((FOLDER / kind).glob("*.md"))
    return {path.stem.partition("-")[2]: read_lesson(path.read_bytes()) for path in paths}


def read_lesson(content: bytes) -> Lesson:
    if len(content) > MOST_BYTES:
        raise InputError(f"A lesson holds at most {MOST_BYTES // 1000} kB. Open a large table as your own data.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LineError(content.count(b"\n", 0, error.start) + 1, "This is not UTF-8 text. Save it as that.") from None
    reader = _Reader(enumerate((line.strip() for line in re.split(r"\r\n?|\n", text)), 1))
    for number, line in reader.lines:
        with at_line(number):
            reader.read(number, line)
    if not reader.lesson.steps:
        raise LineError(1, "There are no steps. Start each with a line such as '## The first idea'.")
    for step in reader.lesson.steps:
        _check(step, reader.lesson)
    return reader.lesson


class _Reader:
    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self.lines, self.lesson = lines, Lesson()
        self.open: Text | None = None  # the paragraph that a further line would continue
        self.data: str | None = None

    def read(self, number: int, line: str) -> None:
        lesson, continued, self.open = self.lesson, self.open, None
        if len(line) > MOST_LINE:
            raise InputError(f"A line holds at most {MOST_LINE:,} characters. Break it up.")
        if not line:
            return
        if not lesson.title:
            if not line.startswith("# "):
                raise InputError("Start with the lesson's title, as in '# Counting insects'.")
            lesson.title = line[2:]
        elif line.startswith("## "):
            if len(lesson.steps) == MOST_STEPS:
                raise InputError(f"A lesson has at most {MOST_STEPS} steps.")
            lesson.steps.append(Step(number, line[3:]))
        elif line.startswith("```"):
            self._table(line)
        elif model := _MODEL.fullmatch(line):
            self._model(number, model[1], model[2])
        elif line.startswith("model:"):
            raise InputError("Give the model a name, as in 'model first: y ~ x'.")
        elif not lesson.steps:
            lesson.about = f"{lesson.about} {line}".strip()
        elif (setting := _SETTING.fullmatch(line)) and (continued is None or setting[1] in SETTINGS):
            _set(lesson.steps[-1], number, setting[1], setting[2].strip())
        else:
            self.open = _prose(lesson.steps[-1], number, line, continued)

    def _table(self, line: str) -> None:
        if not (fence := _FENCE.fullmatch(line)):
            raise InputError("Open a block with ```table NAME, or with ```simulate NAME rows=100 seed=1.")
        if len(self.lesson.tables) == MOST_TABLES:
            raise InputError(f"A lesson has at most {MOST_TABLES} tables.")
        body: Lines = []
        for number, text in self.lines:
            if text == "```":
                table = typed_table(body) if fence[1] else simulated_table(body, int(fence[3]), int(fence[4]))
                self.lesson.tables[fence[1] or fence[2]] = table
                return
            body += [(number, text)] if text else []
        raise InputError("This block never ends. Close it with a line of three backticks.")

    def _model(self, number: int, name: str, text: str) -> None:
        lesson = self.lesson
        formula, *rest = re.split(r";(?=\s*\w+\s*=)", text)
        options = _pairs(rest)
        for option in options:
            _known(option, MODEL_OPTIONS, "option")
        if name in lesson.models:
            raise InputError(f"Line {lesson.models[name].line} already has a model called {name}.")
        if len(lesson.models) == MOST_MODELS:
            raise InputError(f"A lesson has at most {MOST_MODELS} models.")
        if not (data := options.pop("data", self.data)):
            raise InputError("Say which table this model uses, as in '; data = beetles'.")
        self.data = _known(data, [OWN_DATA, *lesson.tables, *examples()], "table")
        label = options.pop("label", name)
        spec = ModelSpec(formula.strip(), **options)  # type: ignore[arg-type]
        choose_family(spec.family, spec.link, spec.method)
        lesson.models[name] = Declared(number, label, data, spec)
        if lesson.steps and "use" not in lesson.steps[-1].where:
            lesson.steps[-1].models.append(name)


def _prose(step: Step, number: int, line: str, continued: Text | None) -> Text | None:
    """Adds a line of Markdown to the step, and returns the paragraph that it leaves open."""
    label, _, rest = line.partition(": ")
    if line.startswith("|"):
        if line.strip("|-: "):
            cells = re.split(r"\|(?![^{]*\})", line.strip("|"))
            step.table.append([_text(number, cell.strip()) for cell in cells])
        return None
    if choice := _CHOICE.fullmatch(line):
        step.choices.append((choice[1] != " ", _text(number, choice[2])))
        return step.choices[-1][1]
    if label in PARTS:
        setattr(step, PARTS[label], _text(number, rest))
        return getattr(step, PARTS[label])
    if line.startswith("- "):
        step.bullets.add(len(step.paragraphs))
    elif continued is not None:
        continued += _text(number, f" {line}", continued[-1].style)
        return continued
    step.paragraphs.append(_text(number, line.removeprefix("- ")))
    return step.paragraphs[-1]


def _text(number: int, line: str, style: str = "") -> Text:
    """The last span is plain text, perhaps empty, in the style that a further line would go on with."""
    spans = []
    for position, piece in enumerate(_MARKS.split(line)):
        if position % 2 == 0:
            if "{" in piece or "}" in piece:
                raise InputError("A brace has no partner. For a brace itself, put a backslash before it.")
            spans.append(Span(style, piece))
        elif piece[0] == "*":
            style = "" if style else "b" if piece == "**" else "i"
        elif piece[0] == "`":
            spans.append(Span("code", piece[1:-1]))
        else:
            spans.append(Span(style, _placeholder(number, piece) if piece[0] == "{" else piece[1]))
    return spans


def _placeholder(number: int, text: str) -> Placeholder:
    head, *options = text.strip("{}").split(";")
    word, _, subject = head.strip().partition(" ")
    model, _, name = word.rpartition(".")
    return Placeholder(number, model or None, _known(name, NAMES, "value"), subject.strip(), _pairs(options))


def _set(step: Step, number: int, key: str, text: str) -> None:
    step.where[_known(key, SETTINGS, "setting")] = number
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items or len(items) > MOST_AT_ONCE:
        raise InputError(f"{key} takes at least one value, and at most {MOST_AT_ONCE}.")
    pictures = [*PANELS, *(f"lab {view}" for view in VIEWS)]
    match key:
        case "use":
            step.models = list(dict.fromkeys(items))
        case "show":
            step.show = [_known(item, pictures, "picture") for item in dict.fromkeys(items)]
        case "before":
            step.before = _known(text, pictures, "picture")
        case "under":
            step.under = _known(text, [name for name in PANELS if name not in OF_TEXT], "chart")
        case "at":
            step.at = _pairs(items)
        case "slide" | "draw":
            setattr(step, key, list({dial.name: dial for dial in (_dial(number, item) for item in items)}.values()))
        case "lines":
            step.lines = tuple(map(_number, items))
        case "expect":
            step.expect = _placeholder(number, text)
        case _:
            setattr(step, key, text)


def _dial(number: int, text: str) -> Dial:
    name, *figures = _DIAL.fullmatch(text).groups()  # type: ignore[union-attr]
    low, high, step, start = (None if figure is None else _number(figure) for figure in figures)
    if low is not None and high is not None and (low >= high or (start is not None and not low <= start <= high)):
        raise InputError(f"{name} must run from a lower number to a higher one, and start between them.")
    if step is not None and step < 1e-12:
        raise InputError(f"The step of {name} must be above zero.")
    return Dial(number, name, low, high, step, start)


def _number(text: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e12:
        raise InputError(f"'{text[:40]}' is not a number of a usable size.")
    return value


def _pairs(items: list[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (item.partition("=") for item in items) if name.strip()}


def _known(name: str, names: list[str] | tuple[str, ...], noun: str) -> str:
    if name not in names:
        offer = f"Choose {listing(names, 70, 'or')}." if names else "Declare it on a line such as 'model first: y ~ x'."
        raise InputError(f"There is no {noun} called '{name[:40]}'. {offer}")
    return name


def _check(step: Step, lesson: Lesson) -> None:
    """What can be known to be wrong without fitting anything."""
    with at_line(step.where.get("use", step.line)):
        for name in step.models:
            _known(name, list(lesson.models), "model")
        if len(step.models) > MOST_AT_ONCE or len(step.placeholders) > MOST_NUMBERS:
            raise InputError(f"A step has at most {MOST_AT_ONCE} models and {MOST_NUMBERS} numbers. Split it.")
    for place in step.placeholders:
        with at_line(place.line):
            if place.model is not None:
                _known(place.model, list(lesson.models), "model")
            elif not step.models and place.name != "value":
                raise InputError(f"{{{place.name}}} needs a model. Name one with 'use:' in this step.")
    step.show = step.show or (["table"] if step.table else [])
    pictures = [*step.show, *filter(None, [step.before, step.under])]
    with at_line(step.where.get("show", step.line)):
        if not step.models and (step.slide or any(p in PANELS and p != "table" for p in pictures)):
            raise InputError("This step's picture needs a model. Name one with 'use:'.")
        if "table" in pictures and not step.table:
            raise InputError("This step has no Markdown table to show.")
    for dial in step.draw:
        if dial.low is None:
            raise LineError(dial.line, f"Give the range to draw from, as in '{dial.name} from 1 to 9'.")
    with at_line(step.line):
        if (step.question or step.choices or step.expect) and not step.answer:
            raise InputError("This step asks a question, so it needs a paragraph that starts with 'Answer: '.")
        if step.choices and step.expect:
            raise InputError("A question has either choices or 'expect:', and not both.")
        if step.choices and sum(right for right, _ in step.choices) != 1:
            raise InputError("Mark exactly one choice as right, with '- [x]'.")
