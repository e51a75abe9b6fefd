"""lme4's random terms: what varies, a bar, and the groups that it varies between."""

from dataclasses import dataclass, replace

from glmcore.errors import InputError
from glmcore.formula.syntax import DOT, OPERATORS, Call, Constant, Node, call, is_call, unparse

MOST_RANDOM_TERMS = 20


@dataclass(frozen=True)
class RandomTerm:
    group: tuple[Node, ...]  # a group is one combination of these variables' values
    slopes: tuple[tuple[Node, ...], ...] = ()
    intercept: bool = True
    correlated: bool = True

    @property
    def group_name(self) -> str:
        return ":".join(map(unparse, self.group))

    @property
    def variables(self) -> list[Node]:
        """The variables whose slopes vary between groups."""
        return list(dict.fromkeys(variable for slope in self.slopes for variable in slope))

    @property
    def blocks(self) -> list["RandomTerm"]:
        """The term split into terms that say the same without ||. As in lme4, a factor's columns stay correlated."""
        if self.correlated:
            return [self]
        alone = [RandomTerm(self.group, (slope,), intercept=False) for slope in self.slopes]
        return [RandomTerm(self.group), *alone] if self.intercept else alone

    def with_slopes(self, slopes: tuple[tuple[Node, ...], ...]) -> "RandomTerm | None":
        """The term with these slopes in place of its own, or None if nothing is left to vary."""
        if not slopes and not self.intercept:
            return None
        return replace(self, slopes=slopes, correlated=self.correlated or not slopes)

    def __str__(self) -> str:
        start = [] if self.intercept and self.slopes else [str(int(self.intercept))]
        varying = " + ".join([*start, *(":".join(map(unparse, slope)) for slope in self.slopes)])
        return f"({varying} {'|' if self.correlated else '||'} {self.group_name})"


def expand_groupings(node: Node) -> list[tuple[Node, ...]]:
    """The groupings that follow a bar: a / b stands for a, and for b within a, which lme4 names b:a."""
    match node:
        case Call("(", (inner,)):
            return expand_groupings(inner)
        case Call("/", (outer, inner)):
            above = expand_groupings(outer)
            return [*above, *(_crossed(group, above[-1]) for group in expand_groupings(inner))]
        case Call(":", (left, right)):
            first, second = expand_groupings(left), expand_groupings(right)
            if len(first) == len(second) == 1:
                return [_crossed(first[0], second[0])]
        case _ if not (isinstance(node, Constant) or node == DOT or is_call(node, *OPERATORS)):
            return [(node,)]
    raise InputError(
        f"After the bar comes the column that names the groups, and {unparse(node)} is not one. "
        "Write a/b for b within a, and (1 | a) + (1 | b) for crossed groups."
    )


def _crossed(first: tuple[Node, ...], second: tuple[Node, ...]) -> tuple[Node, ...]:
    return tuple(dict.fromkeys([*first, *second]))


def labels_key(variable: Node) -> Node:
    """The name under which a frame holds a variable that is read as labels."""
    return call("labels", variable)


def refuse_repeated_effects(terms: tuple[RandomTerm, ...]) -> None:
    if len(terms) > MOST_RANDOM_TERMS:
        raise InputError(f"The formula has {len(terms):,} random terms, and the limit is {MOST_RANDOM_TERMS}.")
    seen: dict[tuple[frozenset[Node], frozenset[Node]], RandomTerm] = {}
    for term in terms:
        for effect in (*[()] * term.intercept, *term.slopes):
            if (earlier := seen.setdefault((frozenset(term.group), frozenset(effect)), term)) is not term:
                what = f"the slope of {':'.join(map(unparse, effect))}" if effect else "the intercept"
                advice = "Keep it in one of them." if effect else "Write 0 + before the slopes of the second."
                raise InputError(f"{earlier} and {term} both let {what} vary by {term.group_name}. {advice}")
