"""What the workbook says of itself: the model, what each input is, and what it holds of the data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.errors import counted, listing
from glmcore.explain.labels import describe_fit_options, reference_note, transformation_note
from glmcore.export.workbook.calculator import Calculator
from glmcore.export.workbook.cells import ConstantSheet
from glmcore.export.workbook.curves import CurveAxis
from glmcore.export.workbook.equation import FactorAxis, ModelEquation
from glmcore.export.workbook.expressions import cut_breaks, scale_constants
from glmcore.export.workbook.inputs import WorkbookInput
from glmcore.formula.arguments import as_numbers, as_tuple
from glmcore.formula.evaluation import Evaluator, bind_arguments, r_name
from glmcore.formula.functions import SUMMARIES
from glmcore.formula.smooths import smooth_of
from glmcore.formula.syntax import Call, Constant, Node, call, names_in, parse, plain_name, unparse
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.steps import DatePart, Derive, FillMean, Recode, SetMissing, Step, step_tables


def prediction_note(equation: ModelEquation) -> str:
    """Sentences on what the predictions stand for, where that is not plain."""
    model = equation.model
    group = "Predictions are for a new group, whose own effects are taken as zero." * model.is_mixed
    return " ".join(filter(None, [group, reference_note(model), transformation_note(model)]))


def disclosure(equation: ModelEquation) -> str:
    """Sentences on what the workbook tells of the data."""
    splines = [axis for axis in equation.axes if isinstance(axis, CurveAxis) and len(axis.knots)]
    words = ["It holds no row of the data, only estimates, levels' names, rounded ranges, and any centres or breaks."]
    if names := {plain_name(curve.node): 0 for curve in splines if not smooth_of(curve.call)}:
        words.append(f"Knots may give the extremes and some quantiles of {listing(names)}.")
    if names := {plain_name(curve.node): 0 for curve in splines if smooth_of(curve.call)}:
        words.append(
            f"A smooth's knots list the distinct values of {listing(names)}, in order and tied to no row. "
            "To withhold them, use ns() in place of s()."
        )
    factors = (axis for axis in equation.axes if isinstance(axis, FactorAxis))
    if rare := [plain_name(axis.node) for axis in factors if (equation.fitted_factor(axis).counts() == 1).any()]:
        words.append(f"In {listing(rare)} a level has a single row, whose response its estimate may give away.")
    return " ".join(words)


def about_sheet(calculator: Calculator) -> ConstantSheet:
    equation, model, sheet = calculator.equation, calculator.equation.model, ConstantSheet("About")
    sheet.start("The model", None)
    sheet.add("Formula", model.formula)
    sheet.add("Fit", f"{describe_fit_options(model)}. Fitted to {counted(model.n, 'row')} in GLM Explorer.")
    sheet.add("Prediction", f"{listing(calculator.titles, 8)}. {prediction_note(equation)}".strip())
    sheet.add("This workbook", disclosure(equation))
    sheet.add(
        "Its sheets", "Predict reads Coefficients and Levels. The rating table is plain values, and follows neither."
    )
    needed, formula = [each.name for each in calculator.inputs], model.design.formula
    own = names_in(*(node for side in formula.sides for node in side.variables))
    if unused := [name for name in own if name in calculator.columns and name not in needed]:
        sheet.add("Not needed", f"{listing(unused, 100)}, on which no prediction depends.")
    if needed:
        sheet.start("Input", "What to enter")
    steps = _step_sentences(model.recipe, needed)
    for column in calculator.inputs:
        labelled = [f"{line}." for line in model.labels.key([column.name])]
        made = f"It is entered as it stands after these steps. {' '.join(steps[column.name])}" * bool(
            steps[column.name]
        )
        sheet.add(column.name, " ".join(filter(None, [*labelled, _kind_sentence(column), made])))
    return sheet


def _kind_sentence(column: WorkbookInput) -> str:
    if column.levels:
        words = f"One of {listing((f'“{level}”' for level in column.levels), 12, 'or')}, exactly as written."
    elif column.choices:
        words = f"One of {listing(map(column.text, column.choices), 12, 'or')}."
    else:
        words = "A number." if column.calendar is None else "A date and time." if column.style == "time" else "A date."
    if column.span:
        words += " The data lay within {} to {}.".format(*map(column.text, column.span))
    in_utc = " Times are in UTC." * bool(column.calendar and column.calendar.zone)
    return words + in_utc + " It may be left empty." * column.may_be_blank


def _step_sentences(recipe: Recipe, names: list[str]) -> dict[str, list[str]]:
    """For each column, the steps that made its values. Filters are left out, as they may name rows."""
    found: dict[str, list[str]] = {}
    for step, table, _ in step_tables(recipe.original, recipe.steps):
        if isinstance(step, Derive | DatePart):
            sources = names_in(parse(step.expression)) if isinstance(step, Derive) else [step.column]
            earlier = dict.fromkeys(sentence for name in sources for sentence in found.get(name, ()))
            found[step.name] = [*earlier, _sentence(step, table)]
        elif isinstance(step, Recode | FillMean | SetMissing):
            found[step.column] = [*found.get(step.column, ()), _sentence(step, table)]
    return {name: found.get(name, []) for name in names}


def _sentence(step: Step, table: pd.DataFrame) -> str:
    """A step in words, with what it learned from the table as numbers. The reader has no table to find a mean in."""
    if isinstance(step, FillMean):
        return f"{step.sentence()}, {np.nanmean(as_numbers(Evaluator(table).column(step.column))):.15g}."
    if isinstance(step, Recode):
        changes = (f"“{old}” as “{new}”" for old, new in step.changes if old != new)
        return f"In {step.column}, count {listing(changes, len(step.changes))}."
    if type(step) is Derive:
        (evaluator := Evaluator(table)).variable(node := parse(step.expression))
        return f"Derive {step.name} as {unparse(_with_numbers(node, evaluator))}."
    return f"{step.sentence()}."


def _with_numbers(node: Node, evaluator: Evaluator) -> Node:
    if not isinstance(node, Call):
        return node
    if node.function in SUMMARIES:
        return _vector(as_tuple(evaluator.value(node)))
    if node.function in ("scale", "cut"):
        given = bind_arguments(node).arguments
        x = _with_numbers(given.pop("x"), evaluator)
        if node.function == "scale":
            centre, spread = scale_constants(node, evaluator)
            return call("scale", x, center=Constant(centre), scale=Constant(spread))
        given["breaks"] = _vector(tuple(cut_breaks(node, evaluator)))
        return call("cut", x, **{r_name(name): value for name, value in given.items()})
    arguments = tuple(_with_numbers(each, evaluator) for each in node.arguments)
    return replace(
        node, arguments=arguments, keywords=tuple((k, _with_numbers(v, evaluator)) for k, v in node.keywords)
    )


def _vector(values: tuple[float, ...]) -> Node:
    numbers = [Constant(float(each)) for each in values]
    return call("c", *numbers) if numbers[1:] else numbers[0]
