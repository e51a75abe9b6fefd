"""The part of a mixed model that describes its groups."""

from dataclasses import dataclass

from glmcore.design.groups import Groups, RandomDesign
from glmcore.fitting.mixed.effects import GroupEffects, TermRows
from glmcore.fitting.mixed.estimation import MixedEstimate
from glmcore.models.absent import absent
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class RandomEffects:
    terms: tuple[RandomDesign, ...]
    estimate: MixedEstimate
    is_linear: bool
    is_reml: bool

    @property
    def nodes(self) -> int:
        """The number of quadrature nodes. 1 is Laplace's approximation, which for a linear model is exact."""
        return 1 if self.is_linear else self.estimate.point.likelihood.nodes

    @property
    def method_title(self) -> str:
        if self.is_linear:
            return "REML" if self.is_reml else "maximum likelihood"
        return "Laplace's approximation" if self.nodes == 1 else "adaptive quadrature"

    @property
    def effects(self) -> GroupEffects:
        return self.estimate.effects

    @cached_property
    def groupings(self) -> list[Groups]:
        return list(dict.fromkeys(each.groups for each in self.terms))

    @cached_property
    def placements(self) -> list[TermRows]:
        """Each random term's group codes and design columns at the fitted rows."""
        return [TermRows(each.groups.codes, each.columns) for each in self.terms]


NO_RANDOM_EFFECTS: RandomEffects = absent(
    "The model has no groups. Add a random term to its formula, such as + (1 | subject)."
)
