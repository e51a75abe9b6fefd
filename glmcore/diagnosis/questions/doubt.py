"""What the layout or the residuals leave in doubt, before its stakes are worked out."""

from dataclasses import dataclass

from glmcore.study import Fact

# Harm is roughly how many standard errors an effect could be off by. These are for what makes the model a wrong one.
WRONG_MODEL, WRONG_SCALE = 100.0, 3.0

Choice = tuple[str, tuple[Fact, ...]]  # a label, and what it declares


@dataclass(frozen=True)
class Doubt:
    asked: str
    choices: tuple[Choice, ...]  # the likeliest first
    stakes: str  # a clause, for where no fit shows them
    harm: float
    no: str = "No"
    condition: str = "If so"  # under which the stakes hold
    at_stake: int = 0  # the choice whose stakes are given
    needs_stakes: bool = False  # whether it is too slight a doubt to raise where a yes would change little

    @property
    def facts(self) -> list[Fact]:
        """One fact for each subject that it raises, in its likeliest form."""
        found: dict[tuple[str, str], Fact] = {}
        for fact in (fact for _, facts in self.choices for fact in facts):
            found.setdefault(fact.subject, fact)
        return list(found.values())
