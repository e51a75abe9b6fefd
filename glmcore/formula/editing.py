"""Read a formula as the choices that controls offer, and change one choice while leaving the rest as typed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from glmcore.formula.syntax import Call, Constant, Name, Node, call, names_in, unparse
from glmcore.formula.terms import Formula, Term, term_label
from glmcore.formula.values import level_name


def write(formula: Formula) -> str:
    return f"{unparse(formula.response)} ~ {' | '.join(map(_write_side, formula.sides))}"


def _write_side(formula: Formula) -> str:
    parts = [*map(term_label, formula.terms), *(f"offset({unparse(offset)})" for offset in formula.offsets)]
    start = [] if formula.intercept and formula.terms else [str(int(formula.intercept))]
    return " + ".join(start + parts)


def with_terms(formula: Formula, terms: Iterable[Term]) -> Formula:
    distinct: dict[frozenset[Node], Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return replace(formula, terms=tuple(sorted(distinct.values(), key=len)), removed=())


def with_term(formula: Formula, term: Term) -> Formula:
    """In both parts, if there are two."""
    return with_terms(
        replace(formula, second=formula.second and with_term(formula.second, term)), [*formula.terms, term]
    )


def without_term(formula: Formula, term: Term) -> Formula:
    formula = replace(formula, second=formula.second and without_term(formula.second, term))
    return with_terms(formula, (other for other in formula.terms if set(other) != set(term)))


def without_columns(formula: Formula, columns: Iterable[str]) -> Formula:
    unwanted = set(columns)
    formula = replace(formula, second=formula.second and without_columns(formula.second, unwanted))
    return with_terms(formula, (term for term in formula.terms if unwanted.isdisjoint(names_in(*term))))


@dataclass(frozen=True)
class Shape:
    """How a column enters the model."""

    kind: str  # "line", "log", "polynomial", "spline", "smooth", "factor", or "typed" for anything else
    size: int = 0  # a polynomial's degree, a spline's df, or a smooth's k (0 for the default)
    reference: str | None = None


def variables_of(formula: Formula, column: str) -> list[Node]:
    return [variable for variable in formula.all_variables if names_in(variable) == [column]]


def shape_of(formula: Formula, column: str, is_text: bool) -> Shape:
    match variables_of(formula, column):
        case [Name()]:
            return Shape("factor" if is_text else "line")
        case [Call("log", (Name(),), ())]:
            return Shape("log")
        case [Call("factor", (Name(),), ())]:
            return Shape("factor")
        case [Call("relevel", (Call("factor", (Name(),), ()) | Name(),), (("ref", Constant(str(level))),))]:
            return Shape("factor", reference=level)
        case [
            Call("poly" | "ns" as name, (Name(), Constant(float(size))), ())
            | Call("poly" | "ns" as name, (Name(),), (("degree" | "df", Constant(float(size))),))
        ] if size in range(1, 51):
            return Shape("polynomial" if name == "poly" else "spline", int(size))
        case [Call("s", (Name(),), ())]:
            return Shape("smooth")
        case [Call("s", (Name(),), (("k", Constant(float(size))),))] if size in range(3, 51):
            return Shape("smooth", int(size))
    return Shape("typed")


def shaped(column: str, shape: Shape, is_text: bool = False) -> Node:
    name = Name(column)
    match shape.kind:
        case "log":
            return call("log", name)
        case "polynomial":
            return call("poly", name, Constant(float(shape.size)))
        case "spline":
            return call("ns", name, df=Constant(float(shape.size)))
        case "smooth":
            return call("s", name, k=Constant(float(shape.size))) if shape.size else call("s", name)
        case "factor" if shape.reference is not None:
            return call("relevel", call("factor", name), ref=Constant(shape.reference))
        case "factor" if not is_text:
            return call("factor", name)
    return name


def with_variable(formula: Formula, column: str, variable: Node) -> Formula:
    """The column takes this form wherever it stands, interactions and a second part included."""
    old = variables_of(formula, column)
    if formula.second and variables_of(formula.second, column):
        formula = replace(formula, second=with_variable(formula.second, column, variable))
    terms = [tuple(variable if part in old else part for part in term) for term in formula.terms]
    return with_terms(formula, terms if old else [*terms, (variable,)])


@dataclass(frozen=True)
class Outcome:
    """The response as controls show it. `column` is None for an expression that they cannot show."""

    column: str | None
    event: str | float | bool | None = None
    trials: str | None = None
    baseline: str | None = None  # of a multinomial response
    order: tuple[str, ...] = ()  # of an ordinal response, lowest first


def outcome_of(formula: Formula) -> Outcome:
    match formula.response:
        case Name(column):
            return Outcome(column)
        case Call("I", (Call("==", (Name(column), Constant(event))),)):
            return Outcome(column, event)
        case Call("cbind", (Name(column), Call("+", (Name(trials), Call("-", (Name(again),)))))) if again == column:
            return Outcome(column, trials=trials)
        case Call("factor", (Name(column),), ()):
            return Outcome(column)
        case Call("relevel", (Call("factor", (Name(column),), ()) | Name(column),), (("ref", Constant(baseline)),)):
            return Outcome(column, baseline=level_name(baseline))
        case Call("factor", (Name(column),), (("levels", Call("c", levels)),)):
            if len(order := [level_name(v.value) for v in levels if isinstance(v, Constant)]) == len(levels):
                return Outcome(column, order=tuple(order))
    return Outcome(None)


def with_outcome(formula: Formula, outcome: Outcome) -> Formula:
    assert outcome.column is not None
    response: Node = Name(outcome.column)
    if outcome.trials is not None:
        response = call("cbind", response, call("+", Name(outcome.trials), call("-", response)))
    elif outcome.event is not None:
        response = call("I", call("==", response, Constant(outcome.event)))
    elif outcome.order:
        response = call("factor", response, levels=call("c", *map(Constant, outcome.order)))
    elif outcome.baseline is not None:
        response = call("relevel", call("factor", response), ref=Constant(outcome.baseline))
    second = formula.second and replace(formula.second, response=response)
    return without_columns(replace(formula, response=response, second=second), [outcome.column])


def exposure_of(formula: Formula) -> str | None:
    for offset in formula.offsets:
        match offset:
            case Call("log", (Name(column),), ()):
                return column
    return None


def with_exposure(formula: Formula, column: str | None) -> Formula:
    old = exposure_of(formula)
    offsets = [offset for offset in formula.offsets if old is None or offset != call("log", Name(old))]
    return replace(formula, offsets=(*offsets, *([] if column is None else [call("log", Name(column))])))
