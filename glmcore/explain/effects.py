"""Each coefficient on the scale that people read it on: a ratio or a difference, for a step of readable size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glmcore.design.coding import Coefficient, Part
from glmcore.effects.scenario import term_sizes
from glmcore.explain.labels import measured_column, typical_subject
from glmcore.explain.numbers import short, step_size
from glmcore.families import Kind
from glmcore.families.links import link_title
from glmcore.formula.bases import BASES
from glmcore.formula.dates import Calendar
from glmcore.formula.syntax import Call, Name, Node, is_call, names_in
from glmcore.labels import NO_LABELS, Labels, told_apart
from glmcore.models.model import Model
from glmcore.preparation.columns import Column, Columns
from glmcore.study import Study

_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Effect:
    """One coefficient as a reader sees it: a ratio or difference for a step in its predictor, with its interval."""

    name: str  # R's
    part: Part
    coefficient: Coefficient
    label: str
    detail: str  # "per 10", "per doubling" or "vs bc"
    # "single" has a reading of its own. The others are "baseline", "interaction", "curve", "aliased",
    # "infinite", "dropped" by a penalty, and "offset" for a column that is in the offset too.
    role: str
    estimate: float
    p_value: float
    step: float  # the change in the term that `value` is for
    value: float  # a ratio where the link gives one, else a difference; NaN where neither has a meaning
    low: float
    high: float
    move: "ColumnChange | None" = None  # the change in its column, for a term that is a number made from one
    moves: Mapping[Node, "ColumnChange"] = field(
        default_factory=dict
    )  # the same for each such variable of an interaction
    size: float = 0  # under a penalty: the `term_sizes` of its term


@dataclass(frozen=True)
class ColumnChange:
    """A change in a column: an amount added, a multiplier, or, with a `start`, from one of two values to the other."""

    size: float
    is_factor: bool = False
    start: float | None = None
    calendar: Calendar | None = None  # of a date, whose size is in days


def exposure_of(part: Part) -> Node | None:
    """The exposure t of a part whose offset is log(t), so that its ratios are ratios of rates. Otherwise None."""
    match part.design.formula.offsets:
        case (Call("log", (amount,), ()),) if part.link in ("log", "cloglog"):
            return amount
    return None


def log_ratio_per_unit(model: Model, part: Part) -> float:
    """The log of the ratio that a coefficient of 1 gives. It differs from 1 only for such a response as log10(y)."""
    back = model.back_transform if part is model.parts[0] and part.link == "identity" else None
    return back.log_rate if back and back.log_rate else 1.0


def ratio_name(model: Model, part: Part) -> str | None:
    """What the part's exponentiated coefficients are called, such as 'Odds ratio'. None if they are not ratios."""
    if (back := model.back_transform) and part is model.parts[0]:
        return "Ratio" if back.log_rate and part.link == "identity" else None
    if model.family.kind is Kind.TIME and part is model.parts[0]:
        return "Hazard ratio" if model.stratified else "Time ratio" if model.is_time_to_event else "Ratio of medians"
    if part.link == "log":
        if model.is_share or model.gives_risk_ratios:
            return "Risk ratio" if model.family.discrete else "Ratio of means"
        if part is not model.parts[0]:
            return "Ratio"
        return "Rate ratio" if model.family.discrete or exposure_of(part) else "Ratio of means"
    if part.link == "cloglog":  # of an ordinal response or a zero part, nobody reads a hazard
        return "Hazard ratio" if model.is_share and model.family.discrete else None
    return "Odds ratio" if part.link == "logit" else None


def measure_name(model: Model, part: Part) -> str:
    """The heading of the part's effects: the name of its ratio, or else 'Difference' or 'Shift'."""
    return ratio_name(model, part) or ("Difference" if part.link == "identity" else "Shift")


def measure_note(model: Model) -> str:
    """A sentence on the units of the first part's effects, where their heading cannot give them."""
    part, back = model.parts[0], model.back_transform
    if ratio_name(model, part):
        return f"Ratios are of {typical_subject(model)}." if back else ""
    if part.link == "identity":
        unit = model.labels.unit(measured_column(model))
        units = f"Differences are in {'percentage points' if unit == '%' else unit}." * bool(unit)
        return (
            f"Differences are in {model.response_title}; the sentences give them in {model.original_title}."
            if back
            else units
        )
    of = f" of {model.response_title}" * bool(back)
    return f"Shifts are on the {link_title(part.link)} scale{of}, and give no ratio."


def is_log_of_column(variable: Node) -> bool:
    match variable:
        case Call(function, (Name(),), ()):
            return function in _LOG_BASES
    return False


def stepped_variables(model: Model) -> dict[Node, str]:
    """The variables whose step the user may choose, each with its column."""
    found = {}
    for part in model.parts:
        for variable in part.design.formula.variables:
            if variable not in part.design.levels and (isinstance(variable, Name) or is_log_of_column(variable)):
                found[variable] = names_in(variable)[0]
    return found


def default_step(variable: Node, column: Column) -> float:
    """The default step of a variable: an amount to add to its column, or a multiplier where it is logged."""
    if is_log_of_column(variable):
        return 2.0 if column.high >= 2 * column.low else 1.1
    return column.high - column.low if column.is_binary and not column.is_text else column.unit


def steps_with_defaults(model: Model, columns: Columns, steps: Mapping[Node, float]) -> dict[Node, float]:
    return {
        variable: (not columns[name].is_binary and steps.get(variable)) or default_step(variable, columns[name])
        for variable, name in stepped_variables(model).items()
    }


def readable_effects(model: Model, table: pd.DataFrame, columns: Columns, steps: Mapping[Node, float]) -> list[Effect]:
    """An `Effect` for each row of `table`, which is `coefficients(model)`. `steps` overrides the default steps."""
    chosen = steps_with_defaults(model, columns, steps)
    bare: dict[Node, Column] = {v: columns[v.name] for v in chosen if isinstance(v, Name)}
    numbers = np.transpose([table[name].to_numpy() for name in ("estimate", "conf_low", "conf_high", "p_value")])
    found, dropped = [], model.penalty.is_dropped if model.penalty else np.zeros(len(numbers), dtype=bool)
    sizes = term_sizes(model)
    for part in model.parts:
        shared = _shared_columns(part)
        for j in range(part.columns.start, part.columns.stop):
            coefficient = model.coefficients[j]
            if coefficient.in_smooth:
                continue
            pairs = zip(coefficient.term, coefficient.suffixes, strict=False)
            labels = [_label_variable(part, v, suffix, chosen, bare.get(v), model.labels) for v, suffix in pairs]
            unestimated = "aliased" if model.fit.aliased[j] else "infinite" if model.fit.infinite[j] else None
            unestimated = "dropped" if dropped[j] else unestimated
            role = unestimated or _classify_role(part, coefficient, shared)
            step = math.prod(reading.step for reading in labels)
            estimate, p_value = numbers[j, [0, 3]]
            values = numbers[j, :3] * (step if role in ("single", "interaction") else np.nan)
            if ratio_name(model, part):
                with np.errstate(over="ignore"):
                    values = np.exp(values * log_ratio_per_unit(model, part))
            label = " × ".join(reading.label for reading in labels) or _baseline_label(model, coefficient)
            detail = ", ".join(r.detail for r in labels if r.detail and (len(labels) == 1 or r.step != 1))
            detail = detail if role in ("single", "interaction") else ""
            value, low, high = values[0], *sorted(values[1:])
            move = _column_change(part, coefficient.term, chosen, columns) if role in ("single", "offset") else None
            moves = {
                v: m for v in coefficient.term if v in chosen and (m := _column_change(part, (v,), chosen, columns))
            }
            figures = estimate, p_value, step, value, low, high, move, moves, sizes.get(coefficient.term, 0)
            found.append(Effect(coefficient.name, part, coefficient, label, detail, role, *figures))
    return found


def is_in_question(effect: Effect, study: Study) -> bool:
    return any(name in study.effects for name in names_in(*effect.coefficient.term))


def in_question_first(effects: list[Effect], study: Study) -> list[Effect]:
    """The effects in question, and then the others: in the formula's order, or under a penalty from the largest."""
    return sorted(effects, key=lambda effect: (not is_in_question(effect, study), -effect.size))


def _column_change(
    part: Part, term: tuple[Node, ...], steps: Mapping[Node, float], columns: Columns
) -> ColumnChange | None:
    (variable,), found = term, columns.among(names_in(*term))
    if variable in part.design.levels or len(found) != 1 or found[0].is_text:
        return None
    if (column := found[0]).is_binary and not is_log_of_column(variable):
        return ColumnChange(column.high - column.low, start=column.low)
    return ColumnChange(steps.get(variable, column.unit), is_log_of_column(variable), calendar=column.calendar)


def _baseline_label(model: Model, coefficient: Coefficient) -> str:
    if coefficient.name.endswith("(Intercept)"):
        return "Intercept"
    return " | ".join(map(model.category_title, coefficient.name.split("|")))


@dataclass(frozen=True)
class _VariableLabel:
    label: str
    detail: str
    step: float = 1.0


def variable_title(variable: Node, labels: Labels = NO_LABELS) -> str:
    """A variable's name for a reader. A factor or a spline goes by the name of its column."""
    match variable:
        case Call("factor" | "as.factor" | "relevel" | "poly" | "ns" | "bs", (first, *_)):
            return variable_title(first, labels)
    return labels.of(variable)


def term_title(model: Model, term: str) -> str:
    """A term as a table names it, with any prefix of its part, in the model's labels."""
    prefix = next((part.prefix for part in model.parts if part.prefix and term.startswith(part.prefix)), "")
    is_column = term in model.table.columns
    return model.labels.title(term) if is_column else prefix + model.labels.of_term(term.removeprefix(prefix))


def coefficient_titles(model: Model) -> dict[str, str]:
    """Each coefficient in the model's labels, by R's name for it. One whose columns have none keeps that name."""
    labels, titles = model.labels, {}
    for part in model.parts:
        for each in model.coefficients[part.columns]:
            pairs = zip(each.term, each.suffixes, strict=False)
            is_labelled = not each.in_smooth and any(map(labels.given, names_in(*each.term)))
            pieces = (_piece_label(part, variable, suffix, labels, with_unit=True) for variable, suffix in pairs)
            titles[each.name] = part.prefix + " × ".join(pieces) if is_labelled else each.name
    return told_apart(titles)


def _piece_label(part: Part, variable: Node, suffix: str, labels: Labels, with_unit: bool = False) -> str:
    """One variable of a coefficient's term, with its level or its place in a basis."""
    label = variable_title(variable, labels)
    if variable in part.design.levels:
        return f"{label}: {labels.level_of(variable, suffix)}"
    if is_call(variable, *BASES):
        return f"{label}, {'degree' if is_call(variable, 'poly') else 'spline'} {suffix or 1}"
    return labels.with_unit(variable.name) if with_unit and isinstance(variable, Name) else label


def _label_variable(
    part: Part, variable: Node, suffix: str, steps: Mapping[Node, float], column: Column | None, labels: Labels
) -> _VariableLabel:
    """The label, the words for the step, and the step itself, for one variable of a coefficient's term."""
    label = _piece_label(part, variable, suffix, labels)
    if variable in part.design.levels:
        reference = reference_level(part, variable)
        detail = "" if reference is None else f"vs {labels.level_of(variable, reference)}"
        return _VariableLabel(label, detail)
    if is_call(variable, *BASES):
        return _VariableLabel(label, "")
    if variable not in steps:
        return _VariableLabel(label + suffix, "per SD" if is_plain_scale_call(variable) else "per 1")
    step = steps[variable]
    if isinstance(variable, Call):
        detail = "per doubling" if step == 2 else f"per ×{short(step)}"
        return _VariableLabel(label, detail, math.log(step, _LOG_BASES[variable.function]))
    assert column is not None
    if column.is_binary:
        return _VariableLabel(
            label, " vs ".join(labels.value(column.name, short(v)) for v in (column.high, column.low)), step
        )
    return _VariableLabel(label, per_step(column, step, labels), step)


def per_step(column: Column, step: float, labels: Labels) -> str:
    size = labels.change(column.name, step_size(step, column.calendar))
    return f"per SD ({size})" if step == column.sd_step != column.unit else f"per {size}"


def is_plain_scale_call(variable: Node) -> bool:
    match variable:
        case Call("scale", (_,), ()):
            return True
    return False


def reference_level(part: Part, variable: Node) -> str | None:
    """The level that a factor's others are compared with. None where every level has a coefficient of its own."""
    levels = part.design.levels[variable]
    own = next((coded for coded in part.design.terms if coded.term == (variable,)), None)
    return levels[0] if own is not None and own.width < len(levels) else None


def _shared_columns(part: Part) -> dict[str, str]:
    """For each column that is in several terms, so that no one coefficient gives its effect: curve or interaction."""
    places: dict[str, list[int]] = {}
    for term in part.design.formula.terms:
        smooth = part.design.formula.smooths.get(term[0])
        for name in names_in(*term):
            is_by = smooth is not None and name not in names_in(*smooth.coordinates)
            places.setdefault(name, []).append(len(term) + is_by)
    shared = {name: orders for name, orders in places.items() if len(orders) > 1}
    return {name: "curve" if orders.count(1) > 1 else "interaction" for name, orders in shared.items()}


def _classify_role(part: Part, coefficient: Coefficient, shared: dict[str, str]) -> str:
    """How a coefficient can be read, as one of the values of `Effect.role`."""
    term = coefficient.term
    if not term or (len(term) == 1 and term[0] in part.design.levels and reference_level(part, term[0]) is None):
        return "baseline"
    in_basis = any(
        v not in part.design.levels and (s or is_call(v, *BASES))
        for v, s in zip(term, coefficient.suffixes, strict=True)
    )
    kinds = {shared.get(name) for name in names_in(*term)}
    if in_basis or "curve" in kinds:
        return "curve"
    if len(term) > 1 or "interaction" in kinds:
        return "interaction"
    in_offset = set(names_in(*term)) & set(names_in(*part.design.formula.offsets))
    return "offset" if in_offset and exposure_of(part) is None else "single"
