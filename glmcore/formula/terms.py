"""The algebra of a formula: which terms `a * b`, `a / b` and `(a + b)^2` stand for, in R's order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from operator import or_

from glmcore.errors import InputError
from glmcore.formula.correlation import CorrelationTerm
from glmcore.formula.random_terms import RandomTerm, expand_groupings, refuse_repeated_effects
from glmcore.formula.smooths import SmoothTerm, smooth_of
from glmcore.formula.survival import is_strata
from glmcore.formula.syntax import (
    COMPARISONS,
    DOT,
    OPERATORS,
    Call,
    Constant,
    Name,
    Node,
    call,
    is_call,
    names_in,
    parse,
    unparse,
    walk,
)
from glmcore.support.lazy import cached_property

MOST_TERMS = 5_000
MOST_PRODUCTS = 200_000
# These mean nothing among terms, so in brackets they make a variable.
_IN_BRACKETS = (*COMPARISONS, "&", "!", "%%", "%/%")

Term = tuple[Node, ...]
MEAN, ZERO, DISPERSION = "mean", "zero", "dispersion"


@dataclass(frozen=True)
class Formula:
    """A parsed model formula. Its own terms are the mean's; a zero or dispersion part is a further Formula."""

    response: Node
    terms: tuple[Term, ...]  # fixed and smooth, in R's order
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    # As in R, a variable that was subtracted still takes its incomplete rows with it.
    removed: tuple[Node, ...] = ()
    zero: "Formula | None" = None  # what follows |
    dispersion: "Formula | None" = None  # written apart, as ~ x
    random: tuple[RandomTerm, ...] = ()
    strata_terms: tuple[Node, ...] = ()  # calls of strata(), which have no coefficients
    correlation: CorrelationTerm | None = None  # written apart

    @cached_property
    def parts(self) -> dict[str, "Formula"]:
        """The mean, zero and dispersion parts that there are, by name. The mean's is without the others."""
        parts = {MEAN: replace(self, zero=None, dispersion=None), ZERO: self.zero, DISPERSION: self.dispersion}
        return {name: part for name, part in parts.items() if part is not None}

    @property
    def sides(self) -> tuple["Formula", ...]:
        """The parts on either side of any |, which between them decide the mean."""
        return tuple(part for name, part in self.parts.items() if name != DISPERSION)

    def with_part(self, name: str, part: "Formula | None") -> "Formula":
        parts = self.parts | {name: part and part.parts[MEAN]}
        return replace(parts[MEAN] or self, zero=parts.get(ZERO), dispersion=parts.get(DISPERSION))

    def with_each_part(self, change: Callable[["Formula"], "Formula"], *names: str) -> "Formula":
        """The formula with the change made to each of the named parts that there is, or to every part."""
        changed = self
        for name, part in self.parts.items():
            if name in names or not names:
                changed = changed.with_part(name, change(part))
        return changed

    @cached_property
    def variables(self) -> list[Node]:
        """The distinct variables in the terms of this part alone."""
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def smooths(self) -> dict[Node, SmoothTerm]:
        """The smooth terms of this part alone, by their node."""
        return {node: smooth for node in self.variables if (smooth := smooth_of(node))}

    @property
    def all_variables(self) -> list[Node]:
        """The variables of every part and of the random slopes, but not those that name the groups."""
        owners: list[Formula | RandomTerm] = [*self.parts.values(), *self.random]
        return list(dict.fromkeys(variable for owner in owners for variable in owner.variables))

    @property
    def group_variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.random for variable in term.group))

    @property
    def strata_variables(self) -> list[Node]:
        """The variables within strata(), whose combinations are the strata or the matched sets."""
        calls = (node for node in self.strata_terms if isinstance(node, Call))
        return list(dict.fromkeys(variable for node in calls for variable in node.arguments))

    @cached_property
    def all_smooths(self) -> dict[Node, SmoothTerm]:
        return {node: smooth for part in self.parts.values() for node, smooth in part.smooths.items()}

    @property
    def all_offsets(self) -> list[Node]:
        return list(dict.fromkeys(offset for part in self.parts.values() for offset in part.offsets))

    @property
    def all_removed(self) -> list[Node]:
        return [node for part in self.parts.values() for node in part.removed]

    @property
    def all_terms(self) -> list[Term]:
        """The terms of the mean and the zero part, with a:b and b:a as one. The dispersion's are not among them."""
        distinct: dict[frozenset[Node], Term] = {}
        for term in (term for side in self.sides for term in side.terms):
            distinct.setdefault(frozenset(term), term)
        return list(distinct.values())

    @property
    def names(self) -> list[str]:
        """Every name that the formula mentions."""
        others = *self.all_offsets, *self.all_removed, *self.group_variables, *self.strata_terms
        series = (self.correlation.time, *self.correlation.group) if self.correlation else ()
        return names_in(self.response, *self.all_variables, *others, *series)


def variable_label(variable: Node) -> str:
    """A variable's name in a coefficient's label. As in R, a comparison's name leaves out its brackets."""
    if isinstance(variable, Call) and variable.function == "(":
        return unparse(variable.arguments[0])
    return smooth.label if (smooth := smooth_of(variable)) else unparse(variable)


def term_label(term: Term) -> str:
    return ":".join(map(unparse, term))


def parse_formula(text: str, columns: Sequence[str], dispersion: str | None = None) -> Formula:
    """Parse a formula and expand its terms. A dot stands for `columns`, and `dispersion` has no response."""
    if "~" not in text:
        raise InputError("A formula has the response, then ~, then the predictors: y ~ x + z.")
    match parse(text):
        case Call("~", (response, right)) if not is_call(response, "~"):
            pass
        case _:
            raise InputError("A formula has exactly one ~, between the response and the predictors.")
    match right:
        case Call("|", (count, zero)):
            formula = replace(_expand_side(response, count, columns), zero=_expand_side(response, zero, columns))
        case _:
            formula = _expand_side(response, right, columns)
    if dispersion is None:
        return formula
    before, _, after = dispersion.partition("~")
    if before.strip() or not after.strip() or is_call(spread := parse(after), "~", "|"):
        raise InputError('A dispersion formula is ~ and then the predictors of the spread, as in "~ x + z".')
    return replace(formula, dispersion=_expand_side(response, spread, columns))


def refuse_misplaced_smooths(formula: Formula) -> None:
    for part in formula.parts.values():
        others = [node for term in part.terms for node in term if len(term) > 1 or node not in part.smooths]
        inner = [inside for node in part.smooths for inside in list(walk(node))[1:]]
        for node in (part.response, *part.offsets, *others, *inner):
            if any(map(smooth_of, walk(node))):
                raise InputError(
                    f"A smooth is a term of its own, so {unparse(node)} cannot stand in an interaction or an "
                    "expression. Use ns(x, df = 4) there, or s(x, by = g) for a curve in each group."
                )
        for first, second in combinations(part.smooths.values(), 2):
            if first.label == second.label:
                raise InputError(f"{first.label} is in the formula twice. Keep one.")


def _expand_side(response: Node, right: Node, columns: Sequence[str]) -> Formula:
    parts = right.arguments if isinstance(right, Call) and right.function == "+" else (right,)
    bars = [bar for part in parts if (bar := _random_bar(part))]
    random = tuple(dict.fromkeys(term for bar in bars for term in _random_terms(response, bar)))
    refuse_repeated_effects(random)
    groups = (variable for term in random for variable in term.group)
    explained = set(names_in(response, *groups, *filter(is_strata, parts)))
    expander = _Expander([name for name in columns if name not in explained])
    sets = sorted(expander.add_terms([part for part in parts if not _random_bar(part)], True), key=int.bit_count)
    variables = list(expander.bits)
    terms = [tuple(variables[i] for i in _set_bit_positions(bits)) for bits in sets]
    if any(response in term for term in terms):
        raise InputError(f"{unparse(response)} is the response, so it cannot also be a predictor. Remove one of them.")
    used = {variable for term in terms for variable in term}
    removed = tuple(variable for variable in variables if variable not in used)
    strata = tuple(variable for variable in variables if variable in used and is_strata(variable))
    own = tuple(term for term in terms if not all(map(is_strata, term)))
    offsets = tuple(expander.offsets)
    return Formula(response, own, expander.intercept, offsets, removed, random=random, strata_terms=strata)


def has_random_terms(text: str) -> bool:
    """Whether a formula has a random term, told without its table."""
    try:
        return "|" in text and bool(parse_formula(text, ()).random)
    except InputError:
        return False


def _random_bar(node: Node) -> Call | None:
    match node:
        case Call("(", (Call("|" | "||", (_, _)) as bar,)):
            return bar
        case Call("(", (inner,)):
            return _random_bar(inner)
    return None


def _random_terms(response: Node, bar: Call) -> list[RandomTerm]:
    left, right = bar.arguments
    if any(part == DOT or is_call(part, "offset", "|", "||") or smooth_of(part) for part in walk(left)):
        raise InputError(f"In ({unparse(bar)}), only 1 and the predictors whose slopes vary may stand before the bar.")
    varying, groups = _expand_side(response, left, ()), expand_groupings(right)
    if not (varying.intercept or varying.terms):
        raise InputError(f"({unparse(bar)}) leaves nothing to vary. Write (1 | {unparse(right)}) for the intercept.")
    if any(response in group for group in groups):
        raise InputError(f"{unparse(response)} is the response, so it cannot also name the groups.")
    correlated = bar.function == "|" or len(varying.terms) + varying.intercept == 1
    return [RandomTerm(group, varying.terms, varying.intercept, correlated) for group in groups]


def _set_bit_positions(bits: int) -> Iterable[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


class _Expander:
    """Expands a formula's operators into terms, as R's terms() does. A term's variables are the bits of an integer."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.bits: dict[Node, int] = {}
        self.offsets: dict[Node, None] = {}
        self.intercept = True
        self.work = 0

    def expand(self, node: Node, adding: bool = True) -> list[int]:
        """The terms that a node stands for. `adding` is False under a minus sign."""
        match node:
            case Constant(float(value)) if value in (0, 1):
                self.intercept = (value == 1) == adding
                return []
            case Call("(", (Call(function),)) if function in _IN_BRACKETS:
                pass
            case Call("%%" | "%/%"):
                return self.expand(call("(", node), adding)
            case Call("!", (operand,)) if is_call(operand, "(") or not is_call(operand, *OPERATORS):
                return self.expand(call("(", node), adding)
            case Call("%in%", (_, Call("c") | Constant())):
                raise InputError(f"Among terms, %in% means nesting. To test for values, write I({unparse(node)}).")
            case Call("(", (inner,)):
                return self.expand(inner, adding)
            case Call("-", (_,)):
                return self.add_terms([node], adding)
            case Call("+", parts):
                return self.add_terms(parts, adding)
            case Call("^", (base, exponent)):
                return self.interactions_up_to(self.expand(base, adding), exponent)
            case Call("*" | ":" | "/" | "%in%" as operator, (left, right)):
                return self.apply_operator(operator, self.expand(left, adding), self.expand(right, adding))
            case Call("offset", (inner,), ()):
                if not adding:
                    raise InputError(f"An offset cannot be subtracted. Write + offset(-{unparse(inner)}) instead.")
                self.offsets[inner] = None
                return []
            case Call("|" | "||"):
                raise InputError(
                    "A random term stands in its own brackets and is added to the rest: y ~ x + (1 | group). "
                    "Outside brackets, one | may stand between a count part and a zero part."
                )
            case Constant():
                advice = "Put arithmetic inside I(), and a column's name between backticks."
                raise InputError(f"{unparse(node)} is not a term. {advice}")
            case Call(function) if function in OPERATORS:
                raise InputError(f"Put a comparison among the predictors inside I(): I({unparse(node)}).")
        variables = [Name(name) for name in self.dot] if node == DOT else [node]
        self.count_work(len(variables))
        return [self.bits.setdefault(variable, 1 << len(self.bits)) for variable in variables]

    def add_terms(self, parts: Sequence[Node], adding: bool) -> list[int]:
        terms: dict[int, None] = {}
        for part in parts:
            if isinstance(part, Call) and part.function == "-":
                for term in self.expand(part.arguments[0], not adding):
                    terms.pop(term, None)
            else:
                terms.update(dict.fromkeys(self.expand(part, adding)))
        return self.unique(terms)

    def apply_operator(self, operator: str, left: list[int], right: list[int]) -> list[int]:
        if operator == "/":
            return self.unique(left + self.cross([reduce(or_, left, 0)], right))
        if operator == "%in%":
            return self.cross(left, [reduce(or_, right, 0)])
        return self.unique((left + right if operator == "*" else []) + self.cross(left, right))

    def interactions_up_to(self, base: list[int], exponent: Node) -> list[int]:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or order < 1 or order % 1:
            raise InputError("After ^ comes a whole number, the order of the interactions. For a power, write I(x^2).")
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = self.cross(base, terms)
        return terms

    def cross(self, left: list[int], right: list[int]) -> list[int]:
        self.count_work(len(left) * len(right))
        return self.unique(a | b for a in left for b in right)

    def count_work(self, work: int) -> None:
        self.work += work
        if self.work > MOST_PRODUCTS:
            raise _too_many_terms_error()

    def unique(self, terms: Iterable[int]) -> list[int]:
        distinct = list(dict.fromkeys(terms))
        if len(distinct) > MOST_TERMS:
            raise _too_many_terms_error()
        return distinct


def _too_many_terms_error() -> InputError:
    return InputError(f"The formula expands to too many terms (the limit is {MOST_TERMS:,}). Use fewer interactions.")
