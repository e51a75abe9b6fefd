"""Read a walkthrough or a quiz. docs/teaching.md describes the format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import takewhile

import pandas as pd

from glmcore.datasets import examples
from glmcore.errors import InputError
from glmcore.lessons.glossary import LESSON_FOLDER
from glmcore.lessons.lesson import (
    OWN_DATA,
    PARTS,
    DeclaredModel,
    Lesson,
    LessonParagraph,
    LineError,
    Slip,
    Step,
    Text,
    at_line,
)
from glmcore.lessons.markup import parse_spans
from glmcore.lessons.model_lines import read_model
from glmcore.lessons.quiz import deal_right_places
from glmcore.lessons.settings import SETTINGS, apply_setting, parse_setting
from glmcore.lessons.simulation import simulated_table
from glmcore.lessons.slips import slip_in_prose, slips_in_step
from glmcore.lessons.static_checks import check_names, check_structure, columns_in_formula
from glmcore.lessons.typed_table import NumberedLines, parse_typed_table
from glmcore.saving import version1
from glmcore.saving.study_text import read_study
from glmcore.saving.tokens import match_name

VERSION = 3
MOST_BYTES, MOST_LINE, MOST_STEPS, MOST_TABLES, MOST_MODELS = 200_000, 2_000, 100, 20, 100
MOST_SLIPS = 100

_VERSION = re.compile(r"version ?: *(\d{1,9})", re.IGNORECASE)
_MODEL = re.compile(r"model (\w+) ?:(.*)|(?i:model) (\w+) ?:(.*~.*)")
_STUDY = re.compile(r"study (\w+) ?:(.*)")
_NEARLY_A_MODEL = re.compile(r"model:|model\b[^:]*:.*~|(?i:model)[^:]{0,40}:.*~.*;\s*\w+\s*=")
_PART = re.compile(r"(\*\*)?(predict|answer|try)(?(1)(?:\*\*:|:\*\*)|:)\s*(.*)", re.IGNORECASE)
_CHOICE = re.compile(r"- \[([ xX])\] (.+)")
_ITEM = re.compile(r"(?:[-*•]|(?P<number>\d{1,3})[.)])\s+(?P<text>.+)")
_FENCE = re.compile(r"```(?:table (\w+)|simulate (\w+) rows=(\d{1,9}) seed=(\d{1,9}))")


@cache
def bundled_lessons(kind: str) -> dict[str, Lesson]:
    """The bundled walkthroughs or quizzes, by the name in their links: the file's, without its number."""
    lessons = {}
    for path in sorted((LESSON_FOLDER / kind).glob("*.md")):
        try:
            lessons[path.stem.partition("-")[2]] = read_lesson(path.read_bytes())
        except InputError as error:
            raise InputError(f"{path.name} could not be opened. {error}") from None
    return lessons


def read_lesson(content: bytes) -> Lesson:
    if len(content) > MOST_BYTES:
        raise InputError(f"A lesson holds at most {MOST_BYTES // 1000} kB. Open a large table as your own data.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LineError(content.count(b"\n", 0, error.start) + 1, "This is not UTF-8 text. Save it as that.") from None
    reader = _LessonParser([line.strip() for line in re.split(r"\r\n?|\n", text)])
    with _naming_slips(lesson := reader.lesson):
        for number, line in reader.lines:
            with at_line(number):
                reader.read_line(number, line)
        if not lesson.steps:
            raise LineError(1, "There are no steps. Start each with a line such as '## The first idea'.")
        named = {name: columns_in_formula(model) for name, model in lesson.models.items()}
        for step in lesson.steps:
            slips = list(slips_in_step(step))
            if step.table and not (step.show and "table" in step.pictures):
                step.show.append("table")
            check_structure(step, lesson)
            check_names(step, named)
            lesson.slips += slips
    deal_right_places(lesson)
    return lesson


@contextmanager
def _naming_slips(lesson: Lesson) -> Iterator[None]:
    """Add the first slips to an error, as a misspelt 'Answer:' or 'model' is noticed only where it is missed."""
    try:
        yield
    except LineError as error:
        error.args = (" ".join(map(str, [error, *sorted(lesson.slips)[:3]])),)
        raise


class _LessonParser:
    def __init__(self, lines: list[str]) -> None:
        self.all_lines, self.lines, self.lesson = lines, enumerate(lines, 1), Lesson()
        self.version = 1  # the first version had no line to say so
        self.open_text: Text | None = None  # the paragraph that a further line would continue
        self.section: list[LessonParagraph] = []  # where a further paragraph would go
        self.last_section = self.section  # where the last paragraph went, and so where a list under it goes
        self.data: str | None = None

    def read_line(self, number: int, line: str) -> None:
        lesson, continued, self.open_text = self.lesson, self.open_text, None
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
            self.section = self.last_section = lesson.steps[-1].paragraphs
        elif re.match(r"##\w", line):
            raise InputError("Put a space after ## to start a step.")
        elif line.startswith("```"):
            self._read_table_block(line)
        elif model := _MODEL.fullmatch(line):
            self._declare_model(number, model[1] or model[3], model[2] or model[4] or "")
        elif self.version >= 3 and (study := _STUDY.fullmatch(line)):
            self._declare_study(number, study[1], study[2])
        elif _NEARLY_A_MODEL.match(line):
            raise InputError("Give the model a name of one word, as in 'model first: y ~ x'.")
        elif lesson.steps:
            self._read_step_line(lesson.steps[-1], number, line, continued)
        else:
            self._read_heading_line(number, line)

    def _read_heading_line(self, number: int, line: str) -> None:
        lesson = self.lesson
        if version := _VERSION.fullmatch(line):
            if lesson.models or lesson.tables:
                raise InputError("Put the version above every model and table.")
            if not 1 <= int(version[1]) <= VERSION:
                raise InputError(f"This copy of GLM Explorer reads lessons up to version {VERSION}. Update it.")
            self.version = int(version[1])
        elif (setting := parse_setting(line.capitalize(), False)) and setting[0] in SETTINGS:
            raise InputError(f"'{setting[0]}:' belongs to a step. Put it below a line such as '## The first idea'.")
        else:
            lesson.about = f"{lesson.about} {line}".strip()
            self._note_slip(number, line)

    def _note_slip(self, number: int, line: str) -> None:
        """Record a line of prose that looks like a setting, a label or a choice."""
        before, slips = self.all_lines[number - 2], self.lesson.slips
        starts_sentence = (
            not line[0].islower() or not re.search(r"[\w,]$", before) or bool(parse_setting(before, False))
        )
        starts_sentence |= before.startswith(("#", "model ", "version"))
        if len(slips) < MOST_SLIPS and (message := slip_in_prose(line, starts_sentence, bool(self.lesson.steps))):
            slips.append(Slip(number, message))

    def _read_step_line(self, step: Step, number: int, line: str, continued: Text | None) -> None:
        if (part := _PART.fullmatch(line)) and (continued is None or not part[2].islower()):
            self._start_part(step, number, part[2].lower(), part[3])
        elif setting := parse_setting(line, continued is None):
            key, text = setting
            apply_setting(step, number, key, self._in_current_syntax(text) if key == "truth" else text)
        elif line.startswith("|"):
            self._read_table_row(step, number, line)
        elif choice := _CHOICE.fullmatch(line):
            self.open_text = parse_spans(number, choice[2])
            step.choices.append((choice[1] != " ", self.open_text))
        else:
            self._note_slip(number, line)
            self._read_prose(number, line, continued)

    def _read_table_row(self, step: Step, number: int, line: str) -> None:
        if step.setting_lines.setdefault("table", number) < number and not self.all_lines[number - 2].startswith("|"):
            self.lesson.slips.append(Slip(number, "A step has one table, so these rows are added to the one above."))
        if line.strip("|-: "):
            cells = re.split(r"\|(?![^{]*\})", line.removeprefix("|").removesuffix("|"))
            step.table.append([parse_spans(number, cell.strip()) for cell in cells])

    def _read_prose(self, number: int, line: str, continued: Text | None) -> None:
        last = self.last_section[-1] if self.last_section else LessonParagraph([])
        item = _ITEM.fullmatch(line)
        if item and (continued is None or self._continues_list(last, item) or self._starts_list(number, item)):
            place = (int(item["number"]) if last.number is None else last.number + 1) if item["number"] else None
            self.open_text = parse_spans(number, item["text"])
            self.last_section.append(LessonParagraph(self.open_text, True, place))
        elif continued is not None:
            continued += parse_spans(number, f" {line}", continued[-1].style)
            self.open_text = continued
        else:
            self.open_text, self.last_section = parse_spans(number, line), self.section
            self.section.append(LessonParagraph(self.open_text))

    @staticmethod
    def _continues_list(last: LessonParagraph, item: re.Match[str]) -> bool:
        return last.is_item and (last.number is not None or not item["number"])

    def _starts_list(self, number: int, item: re.Match[str]) -> bool:
        """Whether a line starts a list. A wrapped sentence may also start a line with '1.' or '*', but only one."""
        following = filter(None, map(_ITEM.fullmatch, takewhile(bool, self.all_lines[number : number + 10])))
        has_more = any(bool(each["number"]) == bool(item["number"]) for each in following)
        return item[0].startswith("- ") or has_more or self.all_lines[number - 2].endswith(":")

    def _start_part(self, step: Step, number: int, label: str, text: str) -> None:
        """Start a step's Predict, Answer or Try part. What follows an answer stays hidden with it or the task."""
        if earlier := step.setting_lines.get(label):
            raise InputError(f"Line {earlier} already has this step's '{label.capitalize()}:'. Keep one.")
        step.setting_lines[label], self.open_text = number, parse_spans(number, text)
        part = self.last_section = getattr(step, PARTS[label])
        part.append(LessonParagraph(self.open_text))
        if step.answer:
            self.section = step.answer if label == "predict" else part

    def _in_current_syntax(self, expression: str) -> str:
        return version1.upgrade_expression(expression) if self.version == 1 else expression

    def _read_table_block(self, line: str) -> None:
        if not (fence := _FENCE.fullmatch(line)):
            raise InputError("Open a block with ```table NAME, or with ```simulate NAME rows=100 seed=1.")
        if (name := fence[1] or fence[2]) in self.lesson.tables or name == OWN_DATA:
            raise InputError(f"There is already a table called {name}. Give this one another name.")
        if len(self.lesson.tables) == MOST_TABLES:
            raise InputError(f"A lesson has at most {MOST_TABLES} tables.")
        body: NumberedLines = []
        for number, text in self.lines:
            if text == "```":
                self.lesson.tables[name] = parse_typed_table(body) if fence[1] else self._simulate_table(body, fence)
                return
            body += [(number, text)] if text else []
        raise InputError("This block never ends. Close it with a line of three backticks.")

    def _simulate_table(self, body: NumberedLines, fence: re.Match[str]) -> pd.DataFrame:
        columns = [(number, *text.partition("=")) for number, text in body]
        updated = [(number, name + equals + self._in_current_syntax(text)) for number, name, equals, text in columns]
        return simulated_table(updated, int(fence[3]), int(fence[4]))

    def _declare_model(self, number: int, name: str, text: str) -> None:
        lesson, (spec, given) = self.lesson, read_model(text, self.version)
        if name in lesson.models:
            raise InputError(f"Line {lesson.models[name].line} already has a model called {name}.")
        if len(lesson.models) == MOST_MODELS:
            raise InputError(f"A lesson has at most {MOST_MODELS} models.")
        if not (data := given.get("data", self.data)):
            raise InputError("Say which table this model uses, as in '; data = beetles'.")
        self.data = match_name(data, [OWN_DATA, *lesson.tables, *examples()], "table")
        lesson.models[name] = DeclaredModel(number, given.get("label", name), self.data, spec)
        if lesson.steps and "use" not in lesson.steps[-1].setting_lines:
            lesson.steps[-1].models.append(name)

    def _declare_study(self, number: int, name: str, text: str) -> None:
        studies, tables = self.lesson.studies, [OWN_DATA, *self.lesson.tables, *examples()]
        name = match_name(name, [*tables, *self.lesson.models], "table")
        if (subject := name if name in tables else f"model {name}") in studies:
            raise InputError(f"Line {studies[subject][0]} already has the study of {subject}. Keep one.")
        studies[subject] = number, replace(read_study(text), is_complete=True)
