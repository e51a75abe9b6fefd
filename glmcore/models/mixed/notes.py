"""What is unusual about the group variances, in plain words, and the simpler model that says the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.design.groups import RandomDesign
from glmcore.fitting.mixed.effects import GroupEffects
from glmcore.formula.editing import with_random
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import plain_name
from glmcore.formula.terms import Formula, Term
from glmcore.support.arrays import Floats

FEW_GROUPS = 5


@dataclass(frozen=True)
class SingularTerm:
    """A singular fit of a random term (a variance of zero, or a correlation of ±1), and its simpler form."""

    sentence: str
    label: str  # of the way to the simpler model
    term: RandomTerm
    simpler: RandomTerm | None

    def simplified(self, formula: Formula) -> Formula:
        """The formula with this random term simplified or removed."""
        blocks = (block for term in formula.random for block in (term.blocks if self.term in term.blocks else [term]))
        return with_random(formula, (self.simpler if block == self.term else block for block in blocks))


def _term_name(slope: Term) -> str:
    return ":".join(map(plain_name, slope))


def singular_terms(varying: Sequence[RandomDesign], effects: GroupEffects) -> Iterator[SingularTerm]:
    """The random terms whose fit is singular, as `lme4::isSingular` would report."""
    for each, factor, rank in zip(varying, effects.factors, effects.ranks, strict=True):
        if rank < len(factor):
            yield _describe_boundary(each, factor, rank)


def _describe_boundary(varying: RandomDesign, factor: Floats, rank: int) -> SingularTerm:
    term, name = varying.term, varying.groups.name
    if not rank:
        what = "" if not term.slopes else "slopes of " + " and ".join(map(_term_name, term.slopes))
        how = "" if not what else f" in their {'intercepts and ' * term.intercept}{what}"
        sentence = (
            f"The levels of {name} differ no more{how} than chance alone would make them, so the best estimate of "
            f"{'that SD' if len(factor) == 1 else 'those SDs'} is zero. The fit is the same without {term}."
        )
        return SingularTerm(sentence, f"Leave out {term}", term, None)
    # The slope that moves the rows least is the one to give up.
    influence = np.linalg.norm(factor, axis=1) * varying.columns.std(axis=1)
    least = min(term.slopes, key=lambda slope: influence[varying.design.columns_of([slope])].max())
    simpler = term.with_slopes(tuple(slope for slope in term.slopes if slope != least)) or RandomTerm(term.group)
    if len(factor) == 2:
        first, second = ("intercept" if each == "(Intercept)" else f"slope of {each}" for each in varying.names)
        sign = "+1" if factor[0] @ factor[1] > 0 else "−1"
        found = f"the {first} and the {second} have a correlation of {sign}"
    else:
        found = f"the {len(factor)} effects vary in only {'one way' if rank == 1 else f'{rank} ways'}"
    sentence = (
        f"Among the levels of {name}, {found}: the data cannot tell those differences apart. "
        "The coefficients hold, and a simpler model may do as well."
    )
    return SingularTerm(sentence, f"Give every {name} the same slope of {_term_name(least)}", term, simpler)


def notes_on_groups(varying: Sequence[RandomDesign], effects: GroupEffects) -> Iterator[str]:
    yield from (boundary.sentence for boundary in singular_terms(varying, effects))
    for groups in dict.fromkeys(each.groups for each in varying):
        if groups.count < FEW_GROUPS:
            yield (
                f"{groups.name} has only {groups.count} levels: too few groups to tell well how much groups differ. "
                "It may do better as a predictor."
            )
