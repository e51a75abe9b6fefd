"""Find a lesson's mistakes without fitting anything. Whatever a step names must have an effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from glmcore.effects.scenario import offset_columns, predictors_of
from glmcore.errors import InputError
from glmcore.formula.syntax import DOT, names_in, parse, walk
from glmcore.formula.terms import Formula, parse_formula
from glmcore.lessons.labs import start_positions
from glmcore.lessons.lesson import GLIMPSE, PANELS, ROW_FILTERS, DeclaredModel, Lesson, LineError, Step, at_line
from glmcore.lessons.lookups import LOOKUPS, SubjectKind
from glmcore.lessons.settings import MOST_AT_ONCE
from glmcore.saving.tokens import closest_name, match_name

MOST_NUMBERS = 100  # in one step
CURVE_PICTURES = {"scatter", "curve", "link curve", "log curve", "group curves", "curves", "panels"}
SCENARIO_PICTURES = CURVE_PICTURES | {"distribution"}  # those that change with the predictors' values
BY_ANY_COLUMN = {"panels", "validation", "survival"}  # the pictures for which `by` need not be a predictor


@dataclass(frozen=True)
class ModelColumns:
    """The columns that a model reads."""

    predictors: list[str]
    groups: list[str]

    @classmethod
    def of(cls, formula: Formula) -> Self:
        return cls([*predictors_of(formula), *offset_columns(formula)], names_in(*formula.group_variables))


def columns_in_formula(model: DeclaredModel) -> ModelColumns | None:
    """The columns that a model's formula names, or None where a dot stands for columns that are not yet known."""
    with at_line(model.line):
        if "~" in model.spec.formula and DOT in walk(parse(model.spec.formula)):
            return None
        return ModelColumns.of(parse_formula(model.spec.formula, [], model.spec.dispersion))


def check_structure(step: Step, lesson: Lesson) -> None:
    _check_models(step, lesson)
    _check_pictures(step)
    _check_question(step)


def _check_models(step: Step, lesson: Lesson) -> None:
    with at_line(step.line_of("use")):
        for name in step.models:
            _check_declared(name, lesson)
        if len(step.models) > MOST_AT_ONCE or len(step.placeholders) > MOST_NUMBERS:
            raise InputError(f"A step has at most {MOST_AT_ONCE} models and {MOST_NUMBERS} numbers. Split it.")
    for place in step.placeholders:
        with at_line(place.line):
            for name in place.models:
                _check_declared(name, lesson)
            if place.model is None and not step.models and place.name != "value":
                raise InputError(f"{{{place.name}}} needs a model. Name one with 'use:' in this step.")
    if step.teach is not None:
        with at_line(step.setting_lines["teach"]):
            match_name(step.teach, step.models, "model of this step")


def _check_declared(name: str, lesson: Lesson) -> None:
    if not lesson.models:
        raise InputError(f"There is no model called '{name[:40]}'. Declare it on a line such as 'model first: y ~ x'.")
    if name not in lesson.models:
        match_name(name.replace("`", "'"), lesson.models, "model")


def _check_pictures(step: Step) -> None:
    pictures = set(step.pictures)
    with at_line(step.line_of("show")):
        if not step.models and (step.slide or pictures & PANELS.keys() - {"table"}):
            raise InputError("This step's picture needs a model. Name one with 'use:'.")
        if "table" in pictures and not step.table:
            raise InputError("This step has no Markdown table to show.")
    needs = {
        "slide": (PANELS.keys() & step.show, "a picture to stand under. Add 'show: curve'"),
        "along": (pictures & CURVE_PICTURES, "a picture with a horizontal axis, such as 'show: curve'"),
        "by": (pictures & (CURVE_PICTURES | BY_ANY_COLUMN), "a picture that can be split, such as 'show: curve'"),
        "lines": ("curves" in pictures, "'show: curves'"),
        "truth": ("curves" in pictures, "'show: curves'"),
        "under": (step.show, "a picture to stand under. Add 'show:'"),
        "before": (step.answer, "a paragraph that starts with 'Answer: ', as it lasts until the answer shows"),
        "lab": (step.labs, "a lab among the pictures, such as 'show: lab poisson'"),
    }
    for key, (is_there, need) in needs.items():
        if key in step.setting_lines and not is_there:
            raise LineError(step.setting_lines[key], f"'{key}:' would do nothing here. It needs {need}.")
    if "panels" in pictures and step.by is None:
        raise LineError(step.line_of("show"), "panels needs the column of groups, as in 'by: subject'.")
    if step.before == GLIMPSE and not step.labs:
        raise LineError(step.line_of("before"), "A glimpse is of the step's lab. Add one, as in 'show: lab poisson'.")
    if step.lab:
        with at_line(step.setting_lines["lab"]):
            start_positions(step.labs, step.lab)


def _check_question(step: Step) -> None:
    for variable in step.draw:
        if variable.low is None:
            raise LineError(variable.line, f"Give the range to draw from, as in '{variable.name} from 1 to 9'.")
    with at_line(step.line):
        if (step.question or step.choices or step.expect) and not step.answer:
            raise InputError("This step asks a question, so it needs a paragraph that starts with 'Answer: '.")
        if step.choices and step.expect:
            raise InputError("A question has either choices or 'expect:', and not both.")
        if step.choices and sum(right for right, _ in step.choices) != 1:
            raise InputError("Mark exactly one choice as right, with '- [x]'.")


def check_names(step: Step, models: Mapping[str, ModelColumns | None]) -> None:
    """Refuse a name that is slid, drawn or set but reaches no fit, as a typical value would show in its place."""
    read = {name: found for name in step.all_models if (found := models[name]) is not None}
    if len(read) < len(step.all_models):
        return

    def predictors_in(chosen: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for model in chosen for name in read[model].predictors))

    numbers = [variable.name for variable in step.variables]
    for variable in step.variables:
        if numbers.count(variable.name) > 1:
            raise LineError(variable.line, f"{variable.name} is slid or drawn twice in this step. Keep one.")
    used = {*ROW_FILTERS} & {*numbers} if step.all_models else set()
    used |= {*step.at.values(), *(predictors_in(step.models) if {*step.pictures} & SCENARIO_PICTURES else ())}
    for place in step.placeholders:
        about, own = LOOKUPS[place.name].about, predictors_in(chosen := [place.model] if place.model else step.models)
        with at_line(place.line):
            for name in place.at:
                match_name(name, [*own, *(group for model in chosen for group in read[model].groups)], "predictor")
        used |= {*place.formats.values(), *place.at.values()}
        if about.is_prediction:
            used |= {*own} - {*place.at}
        elif about is SubjectKind.ROW or (about is SubjectKind.SETTING and place is step.expect):
            used.add(place.subject)

    for line, name in [(v.line, v.name) for v in step.variables] + [(step.line_of("at"), name) for name in step.at]:
        if name not in used:
            raise LineError(line, _unused_name_message(name, predictors_in(step.all_models)))
    for variable in step.slide:
        is_incomplete = variable.low is None or (variable.start is None and variable.name not in step.at)
        if is_incomplete and variable.name not in predictors_in(step.models):
            raise LineError(variable.line, f"Give a range and a start, as in '{variable.name} from 1 to 9 at 5'.")
    for key in ("along",) if BY_ANY_COLUMN & {*step.pictures} else ("along", "by"):
        if key in step.setting_lines:
            with at_line(step.setting_lines[key]):
                match_name(getattr(step, key), predictors_in(step.models), "predictor")
    if step.truth is not None:
        with at_line(step.setting_lines["truth"]):
            for name in names_in(parse(step.truth)):
                match_name(name, [*predictors_in(step.models), "pi"], "predictor")
    for place in step.placeholders:
        if place.name == "value":
            with at_line(place.line):
                match_name(place.subject, [*numbers, *step.at, *predictors_in(step.models)], "slid or drawn value")


def _unused_name_message(name: str, predictors: list[str]) -> str:
    if name in predictors:
        return f"Nothing in this step changes with {name}. Add a curve, or a value such as {{predict}}."
    near = closest_name(name, predictors)
    offer = f"Did you mean {near}?" if near else f"Its predictors are: {', '.join(predictors[:12]) or 'none'}."
    return f"Nothing in this step uses '{name[:40]}'. {offer}"
