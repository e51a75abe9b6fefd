"""What can be known to be wrong with a lesson without fitting anything. Whatever is named must have an effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from glmcore.effects.scenario import offset_columns, predictors_of
from glmcore.errors import InputError
from glmcore.formula.syntax import DOT, names_in, parse, walk
from glmcore.formula.terms import Formula, parse_formula
from glmcore.lessons.labs import start_of
from glmcore.lessons.lesson import (
    BY_ANY_COLUMN,
    GLIMPSE,
    OF_A_CURVE,
    OF_A_SCENARIO,
    PANELS,
    ROW_DIALS,
    Declared,
    Lesson,
    LineError,
    Step,
    at_line,
)
from glmcore.lessons.lookups import LOOKUPS, About
from glmcore.lessons.settings import MOST_AT_ONCE
from glmcore.lessons.tokens import known, nearest

MOST_NUMBERS = 100  # in one step


@dataclass(frozen=True)
class ModelColumns:
    """The columns that a model reads."""

    predictors: list[str]
    groups: list[str]

    @classmethod
    def of(cls, formula: Formula) -> Self:
        return cls([*predictors_of(formula), *offset_columns(formula)], names_in(*formula.group_variables))


def named_by(model: Declared) -> ModelColumns | None:
    """As far as the formula alone can tell: None where a dot stands for columns that are not yet known."""
    with at_line(model.line):
        if "~" in model.spec.formula and DOT in walk(parse(model.spec.formula)):
            return None
        return ModelColumns.of(parse_formula(model.spec.formula, [], model.spec.dispersion))


def check_form(step: Step, lesson: Lesson) -> None:
    _check_models(step, lesson)
    _check_pictures(step)
    _check_question(step)


def _check_models(step: Step, lesson: Lesson) -> None:
    with at_line(step.line_of("use")):
        for name in step.models:
            _declared(name, lesson)
        if len(step.models) > MOST_AT_ONCE or len(step.placeholders) > MOST_NUMBERS:
            raise InputError(f"A step has at most {MOST_AT_ONCE} models and {MOST_NUMBERS} numbers. Split it.")
    for place in step.placeholders:
        with at_line(place.line):
            for name in place.models:
                _declared(name, lesson)
            if place.model is None and not step.models and place.name != "value":
                raise InputError(f"{{{place.name}}} needs a model. Name one with 'use:' in this step.")
    if step.teach is not None:
        with at_line(step.where["teach"]):
            known(step.teach, step.models, "model of this step")


def _declared(name: str, lesson: Lesson) -> None:
    if not lesson.models:
        raise InputError(f"There is no model called '{name[:40]}'. Declare it on a line such as 'model first: y ~ x'.")
    if name not in lesson.models:
        known(name.replace("`", "'"), lesson.models, "model")


def _check_pictures(step: Step) -> None:
    pictures = set(step.pictures)
    with at_line(step.line_of("show")):
        if not step.models and (step.slide or pictures & PANELS.keys() - {"table"}):
            raise InputError("This step's picture needs a model. Name one with 'use:'.")
        if "table" in pictures and not step.table:
            raise InputError("This step has no Markdown table to show.")
    needs = {
        "slide": (PANELS.keys() & step.show, "a picture to stand under. Add 'show: curve'"),
        "along": (pictures & {*OF_A_CURVE}, "a picture with a horizontal axis, such as 'show: curve'"),
        "by": (pictures & {*OF_A_CURVE, *BY_ANY_COLUMN}, "a picture that can be split, such as 'show: curve'"),
        "lines": ("curves" in pictures, "'show: curves'"),
        "truth": ("curves" in pictures, "'show: curves'"),
        "under": (step.show, "a picture to stand under. Add 'show:'"),
        "before": (step.answer, "a paragraph that starts with 'Answer: ', as it lasts until the answer shows"),
        "lab": (step.labs, "a lab among the pictures, such as 'show: lab poisson'"),
    }
    for key, (is_there, need) in needs.items():
        if key in step.where and not is_there:
            raise LineError(step.where[key], f"'{key}:' would do nothing here. It needs {need}.")
    if "panels" in pictures and step.by is None:
        raise LineError(step.line_of("show"), "panels needs the column of groups, as in 'by: subject'.")
    if step.before == GLIMPSE and not step.labs:
        raise LineError(step.where["before"], "A glimpse is of the step's lab. Add one, as in 'show: lab poisson'.")
    if step.lab:
        with at_line(step.where["lab"]):
            start_of(step.labs, step.lab)


def _check_question(step: Step) -> None:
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


def check_names(step: Step, models: Mapping[str, ModelColumns | None]) -> None:
    """A name that is slid, drawn or set must reach a fit, or the step would show a typical value in its place."""
    read = {name: found for name in step.all_models if (found := models[name]) is not None}
    if len(read) < len(step.all_models):
        return

    def of(chosen: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for model in chosen for name in read[model].predictors))

    numbers = [dial.name for dial in (*step.slide, *step.draw)]
    for dial in (*step.slide, *step.draw):
        if numbers.count(dial.name) > 1:
            raise LineError(dial.line, f"{dial.name} is slid or drawn twice in this step. Keep one.")
    used = {*ROW_DIALS} & {*numbers} if step.all_models else set()
    used |= {*step.at.values(), *(of(step.models) if {*step.pictures} & {*OF_A_SCENARIO} else ())}
    for place in step.placeholders:
        about, own = LOOKUPS[place.name].about, of(chosen := [place.model] if place.model else step.models)
        with at_line(place.line):
            for name in place.at:
                known(name, [*own, *(group for model in chosen for group in read[model].groups)], "predictor")
        used |= {*place.formats.values(), *place.at.values()}
        if about.is_prediction:
            used |= {*own} - {*place.at}
        elif about is About.ROW or (about is About.SETTING and place is step.expect):
            used.add(place.subject)

    named = [(dial.line, dial.name) for dial in (*step.slide, *step.draw)]
    for line, name in [*named, *((step.where["at"], name) for name in step.at)]:
        if name not in used:
            raise LineError(line, _unused(name, of(step.all_models)))
    for dial in step.slide:
        if dial.name not in of(step.models) and (dial.low is None or (dial.start is None and dial.name not in step.at)):
            raise LineError(dial.line, f"Give a range and a start, as in '{dial.name} from 1 to 9 at 5'.")
    for key in ("along",) if {*BY_ANY_COLUMN} & {*step.pictures} else ("along", "by"):
        if key in step.where:
            with at_line(step.where[key]):
                known(getattr(step, key), of(step.models), "predictor")
    if step.truth is not None:
        with at_line(step.where["truth"]):
            for name in names_in(parse(step.truth)):
                known(name, [*of(step.models), "pi"], "predictor")
    for place in step.placeholders:
        if place.name == "value":
            with at_line(place.line):
                known(place.subject, [*numbers, *step.at, *of(step.models)], "slid or drawn value")


def _unused(name: str, predictors: list[str]) -> str:
    if name in predictors:
        return f"Nothing in this step changes with {name}. Add a curve, or a value such as {{predict}}."
    near = nearest(name, predictors)
    offer = f"Did you mean {near}?" if near else f"Its predictors are: {', '.join(predictors[:12]) or 'none'}."
    return f"Nothing in this step uses '{name[:40]}'. {offer}"
