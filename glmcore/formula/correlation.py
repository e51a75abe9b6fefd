"""The `correlation` option: `ar1(week | id)`, `ar1(year)` or `unstructured(visit | id)`."""

from dataclasses import dataclass

from glmcore.errors import InputError
from glmcore.formula.random_terms import expand_groupings
from glmcore.formula.syntax import Call, Node, is_call, names_in, parse, unparse

AR1, UNSTRUCTURED = "ar1", "unstructured"


@dataclass(frozen=True)
class CorrelationTerm:
    """How the residuals of a series are correlated, what orders them, and what tells one series from another."""

    kind: str
    time: Node
    group: tuple[Node, ...] = ()  # empty for a single series

    def __str__(self) -> str:
        within = f" | {':'.join(map(unparse, self.group))}" if self.group else ""
        return f"{self.kind}({unparse(self.time)}{within})"

    @property
    def names(self) -> list[str]:
        return names_in(self.time, *self.group)


def parse_correlation(text: str) -> CorrelationTerm:
    match parse(text):
        case Call("ar1" | "unstructured" as kind, (Call("|", (time, groups)),), ()):
            return CorrelationTerm(kind, time, expand_groupings(groups)[-1])
        case Call("ar1", (time,), ()) if not is_call(time, "|", "||", "~"):
            return CorrelationTerm(AR1, time)
    raise InputError("A correlation is written as ar1(week | id), ar1(year) or unstructured(visit | id).")


def correlation_of(text: str | None) -> CorrelationTerm | None:
    """The term that an option's text stands for. None if there is none, or if it cannot be read."""
    try:
        return None if text is None else parse_correlation(text)
    except InputError:
        return None
