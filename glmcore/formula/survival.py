"""R's `Surv()` and `strata()`: a response that is known only in part, and the sets within which rows are compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.errors import InputError
from glmcore.formula.arguments import BadArgumentError, Learned, as_column, as_levels, is_text
from glmcore.formula.syntax import Call, Constant, Node, is_call, names_in, parse, unparse, walk
from glmcore.formula.values import BasisColumns, Factor

SURV, STRATA = "Surv", "strata"
# R's codes for type = "interval", which every other type is turned into.
RIGHT_CENSORED, OBSERVED, LEFT_CENSORED, INVALID = 0, 1, 2, -1


@dataclass(frozen=True)
class SurvTerm:
    """The arguments of a call of Surv."""

    time: Node
    status: Node | None = None
    start: Node | None = None
    kind: str = "right"

    @property
    def is_duration(self) -> bool:
        """Whether it can be a time to an event. One that is censored from below, or by its own size, is at a limit."""
        is_by_size = self.status is not None and set(names_in(self.status)) <= set(names_in(self.time))
        return self.kind in ("right", "counting") and not is_by_size


def surv_of(node: Node) -> SurvTerm | None:
    """The parts of a response that calls Surv, or None for any other response."""
    if not (isinstance(node, Call) and node.function == SURV):
        return None
    named, placed = dict(node.keywords), iter(node.arguments)
    given = (named.get(name) or next(placed, None) for name in ("time", "time2", "event"))
    kind = named.get("type") or Constant("right")
    kind_name = str(kind.value) if isinstance(kind, Constant) else ""
    match [each for each in given if each is not None]:
        case [time, _, status] if kind_name == "interval":
            return SurvTerm(time, status, kind=kind_name)
        case [start, stop, status]:
            return SurvTerm(stop, status, start, "counting")
        case [time, *status]:
            return SurvTerm(time, status[0] if status else None, kind=kind_name)
    return None


def mentions_duration(text: str) -> bool:
    """Whether a formula as typed has a time to an event for its response. It need not be a valid formula."""
    try:
        return any(term.is_duration for node in walk(parse(text)) if (term := surv_of(node)))
    except InputError:
        return False


def measured_part(response: Node) -> Node:
    """The time or measurement within a call of Surv, and any other response as it is."""
    return term.time if (term := surv_of(response)) else response


def surv(time: Any, time2: Any = None, event: Any = None, *, type: Any = None) -> Learned:
    """Learn how a status is coded. The columns made are the time, its code, the status as given, and any start."""
    given = [each for each in (time, time2, event) if each is not None]
    kind = ("counting" if len(given) == 3 else "right") if type is None else type
    if not isinstance(kind, str) or kind not in (("counting", "interval") if len(given) == 3 else ("right", "left")):
        raise BadArgumentError('takes a time and a status, with type = "left" for a floor, or a start, stop and status')
    if len(given) > 1 and is_text(status := given[-1]):
        example = unparse(Constant(status.levels[-1] if isinstance(status, Factor) and status.levels else "dead"))
        raise BadArgumentError(f"has text for its status. Say which rows ended, as in status == {example}")
    statuses = as_column(given[-1]) if len(given) > 1 else np.zeros(0)
    shift = float(kind != "interval" and (statuses == 2).any() and not (statuses == 0).any())  # R's 1/2 coding

    def columns(*parts: Any) -> BasisColumns:
        values = [as_column(part) for part in parts]
        status = values[-1] if len(values) > 1 else np.ones(len(values[0]))
        is_valid = np.isin(status - shift, (0, 1, 2) if kind == "interval" else (0, 1))
        codes = np.where(is_valid, 2 - (status - shift) if kind == "left" else status - shift, INVALID)
        if kind == "counting":
            return BasisColumns(np.array([values[1], codes, status, values[0]]), ("time", "code", "status", "start"))
        return BasisColumns(np.array([values[0], codes, status]), ("time", "code", "status"))

    return columns


def strata(first: Any, *rest: Any) -> Factor:
    """A level for each combination of the columns that occurs."""
    whole = as_levels(first)
    for other in map(as_levels, rest):
        size, is_known = len(other.levels), (whole.codes >= 0) & (other.codes >= 0)
        pairs, codes = np.unique((whole.codes * size + other.codes)[is_known], return_inverse=True)
        levels = tuple(f"{whole.levels[pair // size]}, {other.levels[pair % size]}" for pair in pairs.tolist())
        whole = Factor(np.full(len(is_known), -1), levels)
        whole.codes[is_known] = codes
    return whole


def is_strata(node: Node) -> bool:
    return is_call(node, STRATA)
