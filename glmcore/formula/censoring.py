"""A call of Surv as the choices that controls offer: which rows ended, or what limits a measurement has."""

from dataclasses import dataclass

from glmcore.formula.survival import LEFT_CENSORED, OBSERVED, RIGHT_CENSORED, SURV, surv_of
from glmcore.formula.syntax import Call, Constant, Name, Node, call, is_call, walk

BELOW, EXACT, ABOVE = "below", "exact", "above"  # the levels of a column of bounds
BOUND_SIGNS = {"<": BELOW, "≤": BELOW, ">": ABOVE, "≥": ABOVE}


@dataclass(frozen=True)
class Censoring:
    """A status with its event and any start, or a floor and a ceiling, or a column of bounds."""

    status: str | None = None
    event: str | float | bool | None = None  # None where the status is coded as R reads it
    start: str | None = None
    floor: float | None = None
    ceiling: float | None = None
    bounds: str | None = None  # a column that says of each value whether the true one lies below it, or above

    def response(self, column: str) -> Node:
        y = Name(column)
        if self.status is not None:
            ended = Name(self.status) if self.event is None else compared("==", self.status, self.event)
            return call(SURV, *([] if self.start is None else [Name(self.start)]), y, ended)
        if self.bounds is not None:
            return _within(y, compared("==", self.bounds, BELOW), compared("==", self.bounds, ABOVE))
        if self.floor is not None and self.ceiling is not None:
            return _within(y, compared("<=", column, self.floor), compared(">=", column, self.ceiling))
        if self.floor is not None:
            return call(SURV, y, compared(">", column, self.floor), type=Constant("left"))
        return y if self.ceiling is None else call(SURV, y, compared("<", column, self.ceiling))


def compared(operator: str, column: str, value: str | float | bool) -> Node:
    """The comparison of a column with a value, as the parser would give it."""
    is_negative = isinstance(value, float) and value < 0
    return call(operator, Name(column), call("-", Constant(-float(value))) if is_negative else Constant(value))


def _within(y: Node, is_below: Node, is_above: Node) -> Node:
    left, right, observed = (Constant(float(code)) for code in (LEFT_CENSORED, RIGHT_CENSORED, OBSERVED))
    codes = call("ifelse", is_below, left, call("ifelse", is_above, right, observed))
    return call(SURV, y, y, codes, type=Constant("interval"))


def read_censoring(response: Node) -> tuple[str, Censoring] | None:
    """The column and the choices that give this call of Surv. None if the controls could not have written it."""
    if not (surv := surv_of(response)) or not isinstance(surv.time, Name):
        return None
    column, start, given = surv.time.name, surv.start.name if isinstance(surv.start, Name) else None, {}
    choices = [Censoring(surv.status.name, None, start)] if isinstance(surv.status, Name) else []
    for node in walk(surv.status) if surv.status else ():
        match node:
            case Call(operator, (Name(name), Constant(value) | Call("-", (Constant(float(value)),)) as written)):
                given[operator] = value = -float(value) if is_call(written, "-") else value
                choices += [Censoring(name, value, start), Censoring(bounds=name)]
    floor, ceiling = (
        next((float(given[o]) for o in each if isinstance(given.get(o), float)), None)
        for each in ((">", "<="), ("<", ">="))
    )
    choices.append(Censoring(floor=floor, ceiling=ceiling))
    return next(((column, choice) for choice in choices if choice.response(column) == response), None)
