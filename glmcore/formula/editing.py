"""Read a formula as the choices that controls offer, and change one choice while leaving the rest as typed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from glmcore.formula.censoring import Censoring, compared, read_censoring
from glmcore.formula.factors import LEVEL_FUNCTIONS
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.smooths import SmoothTerm, smooth_of
from glmcore.formula.survival import STRATA, is_strata
from glmcore.formula.syntax import Call, Constant, Name, Node, call, is_call, names_in, unparse, walk
from glmcore.formula.terms import MEAN, ZERO, Formula, Term, term_label
from glmcore.formula.values import level_name


def write_formula(formula: Formula) -> str:
    """The formula as text, without the dispersion's part, which is written apart."""
    return f"{unparse(formula.response)} ~ {' | '.join(map(_write_side, formula.sides))}"


def write_dispersion(part: Formula | None) -> str | None:
    """The dispersion's formula as text, or None where the spread is the same in every row."""
    return f"~ {_write_side(part)}" if part and (part.terms or part.offsets) else None


def _write_side(formula: Formula) -> str:
    parts = [*map(term_label, formula.terms), *(f"offset({unparse(offset)})" for offset in formula.offsets)]
    start = [] if formula.intercept and formula.terms else [str(int(formula.intercept))]
    return " + ".join([*start, *parts, *map(unparse, formula.strata_terms), *map(str, formula.random)])


def with_terms(formula: Formula, terms: Iterable[Term]) -> Formula:
    distinct: dict[frozenset[Node], Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return replace(formula, terms=tuple(sorted(distinct.values(), key=len)), removed=())


def with_term(formula: Formula, term: Term) -> Formula:
    """The formula with this term added, to both the count part and the zero part if it has two."""
    return formula.with_each_part(lambda side: with_terms(side, [*side.terms, term]), MEAN, ZERO)


def without_term(formula: Formula, term: Term) -> Formula:
    return formula.with_each_part(
        lambda side: with_terms(side, (other for other in side.terms if set(other) != set(term))), MEAN, ZERO
    )


def without_columns(formula: Formula, columns: Iterable[str]) -> Formula:
    """The formula without the terms and random slopes that use these columns. One that names groups still does."""
    unwanted = set(columns)
    formula = formula.with_each_part(lambda part: _drop_by_variables(unwanted, part))

    def remaining(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(term for term in terms if unwanted.isdisjoint(names_in(*term)))

    formula = with_random(formula, (term.with_slopes(remaining(term.slopes)) for term in formula.random))
    return formula.with_each_part(lambda part: with_terms(part, remaining(part.terms)))


def with_strata(formula: Formula, columns: Iterable[str]) -> Formula:
    """The formula stratified by just these columns, which stop being predictors."""
    names = list(dict.fromkeys(columns))
    # A column that is there already keeps its form, such as x > 60.
    old = [node for node in formula.strata_variables if set(names_in(node)) <= set(names)]
    variables = [*old, *(Name(name) for name in names if name not in names_in(*old))]
    strata = (call(STRATA, *variables),) if variables else ()
    kept = (term for term in formula.terms if not any(is_strata(node) and node not in strata for node in term))
    return replace(without_columns(with_terms(formula, kept), names), strata_terms=strata)


def with_random(formula: Formula, terms: Iterable[RandomTerm | None]) -> Formula:
    return replace(formula, random=tuple(dict.fromkeys(filter(None, terms))))


def _drop_by_variables(columns: set[str], part: Formula) -> Formula:
    """The part with each smooth whose `by` uses these columns made into one curve, and such a surface into curves."""
    for node, smooth in part.smooths.items():
        if smooth.y and not columns.isdisjoint(names_in(*smooth.coordinates)):
            curves = [(SmoothTerm(each).node,) for each in smooth.coordinates]
            part = with_terms(part, [*(term for term in part.terms if term != (node,)), *curves])
    lost = {node: s for node, s in part.smooths.items() if s.by and not columns.isdisjoint(names_in(s.by))}
    terms = ((replace(lost[term[0]], by=None).node,) if term[0] in lost else term for term in part.terms)
    return with_terms(part, terms) if lost else part


@dataclass(frozen=True)
class Shape:
    """How a column enters the model."""

    kind: str  # "line", "log", "polynomial", "spline", "smooth", "factor", or "typed" for anything else
    size: int = 0  # a polynomial's degree, a spline's df, or a smooth's k (0 for the default)
    reference: str | None = None
    by: str | None = None  # the column whose levels each have their own smooth


def variables_of(formula: Formula, column: str) -> list[Node]:
    """The variables made from this column alone, such as log(x). A smooth belongs to its x, and not to its `by`."""
    variables = dict.fromkeys(variable for side in formula.sides for variable in side.variables)
    return [node for node in variables if names_in(*(s.coordinates if (s := smooth_of(node)) else [node])) == [column]]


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
        case [node] if (smooth := smooth_of(node)) and isinstance(smooth.by, Name | None):
            match smooth.x, smooth.k or Constant(0.0):
                case Name(), Constant(float(size)) if size in (0, *range(3, 51)):
                    return Shape("smooth", int(size), by=smooth.by.name if smooth.by else None)
    return Shape("typed")


def shaped_variable(column: str, shape: Shape, is_text: bool = False) -> Node:
    name = Name(column)
    match shape.kind:
        case "log":
            return call("log", name)
        case "polynomial":
            return call("poly", name, Constant(float(shape.size)))
        case "spline":
            return call("ns", name, df=Constant(float(shape.size)))
        case "smooth":
            return SmoothTerm.sized(name, shape.size, None if shape.by is None else Name(shape.by)).node
        case "factor" if shape.reference is not None:
            return call("relevel", call("factor", name), ref=Constant(shape.reference))
        case "factor" if not is_text:
            return call("factor", name)
    return name


def with_surface(formula: Formula, columns: Sequence[str]) -> Formula:
    """The formula with a smooth surface of these two columns, or with none. An earlier one's columns become lines."""
    surfaces = {node: smooth for node, smooth in formula.smooths.items() if smooth.y}
    lines = [(node,) for smooth in surfaces.values() for node in smooth.coordinates]
    terms = [term for term in [*formula.terms, *lines] if term[0] not in surfaces]
    if not columns:
        return with_terms(formula, terms)
    kept = [term for term in terms if not set(names_in(*term)) <= set(columns)]
    return with_terms(formula, [*kept, (SmoothTerm(Name(columns[0]), y=Name(columns[1])).node,)])


def with_variable(formula: Formula, column: str, variable: Node) -> Formula:
    """The formula with the column in this form wherever it stands, interactions and a zero part included."""
    old = variables_of(formula, column)
    if formula.zero and variables_of(formula.zero, column):
        formula = replace(formula, zero=with_variable(formula.zero, column, variable))

    def with_new_form(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(dict.fromkeys(tuple(variable if part in old else part for part in term) for term in terms))

    # A curve that varied by group would need many variances, so there the groups keep the slope that they had.
    if isinstance(variable, Name) or is_call(variable, "log"):
        formula = with_random(formula, (term.with_slopes(with_new_form(term.slopes)) for term in formula.random))
    return with_terms(formula, with_new_form(formula.terms) if old else [*formula.terms, (variable,)])


@dataclass(frozen=True)
class Outcome:
    """The response as controls show it. `column` is None for an expression that they cannot show."""

    column: str | None
    event: str | float | bool | None = None
    trials: str | None = None
    baseline: str | None = None  # of a multinomial response
    order: tuple[str, ...] = ()  # of an ordinal response, lowest first
    censoring: Censoring | None = None


def outcome_of(formula: Formula) -> Outcome:
    if found := read_censoring(formula.response):
        return Outcome(found[0], censoring=found[1])
    match formula.response:
        case Name(column) | Call("factor", (Name(column),), ()):
            return Outcome(column)
        case Call("I", (Call("==", (Name(column), Constant(event))),)):
            return Outcome(column, event)
        case Call("I", (Call("==", (Name(column), Call("-", (Constant(float(size)),)))),)):
            return Outcome(column, -size)
        case Call("cbind", (Name(column), Call("+", (Name(trials), Call("-", (Name(again),)))))) if again == column:
            return Outcome(column, trials=trials)
        case Call("relevel", (Call("factor", (Name(column),), ()) | Name(column),), (("ref", Constant(str(level))),)):
            return Outcome(column, baseline=level)
        case Call("factor", (Name(column),), (("levels", Call("c", levels)),)):
            if len(order := [level_name(v.value) for v in levels if isinstance(v, Constant)]) == len(levels):
                return Outcome(column, order=tuple(order))
    return Outcome(None)


def with_outcome(formula: Formula, outcome: Outcome) -> Formula:
    assert outcome.column is not None
    response: Node = Name(outcome.column)
    if outcome.trials is not None:
        response = call("cbind", response, call("+", Name(outcome.trials), call("-", response)))
    elif outcome.censoring is not None:
        response = outcome.censoring.response(outcome.column)
    elif outcome.event is not None:
        response = call("I", compared("==", outcome.column, outcome.event))
    elif outcome.order:
        response = call("factor", response, levels=call("c", *map(Constant, outcome.order)))
    elif outcome.baseline is not None:
        response = call("relevel", call("factor", response), ref=Constant(outcome.baseline))
    formula = with_random(formula, (term for term in formula.random if outcome.column not in names_in(*term.group)))

    def with_new_response(part: Formula) -> Formula:
        offsets = tuple(offset for offset in part.offsets if outcome.column not in names_in(offset))
        return replace(part, response=response, offsets=offsets)

    used = [outcome.column, *(names_in(response) if outcome.censoring else ())]
    strata = tuple(node for node in formula.strata_terms if set(used).isdisjoint(names_in(node)))
    return without_columns(replace(formula, strata_terms=strata).with_each_part(with_new_response), used)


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


def factor_columns(formula: Formula) -> set[str]:
    """The columns that the formula turns into factors, although they may hold numbers."""
    nodes = (node for variable in formula.all_variables for node in walk(variable))
    calls = (node for node in nodes if isinstance(node, Call) and node.function in LEVEL_FUNCTIONS)
    return {argument.name for call in calls for argument in call.arguments if isinstance(argument, Name)}
