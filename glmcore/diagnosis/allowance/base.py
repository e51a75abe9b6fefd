"""What each kind of fact declares: when a model allows for it, and the ways to make one do so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from glmcore.diagnosis.model_layout import layout_of
from glmcore.diagnosis.refitting import Refits
from glmcore.formula.terms import Formula
from glmcore.models.model import Model, ModelSpec
from glmcore.proposals.layout import TableLayout
from glmcore.study import Fact, Study
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class Setting:
    """A model beside its study."""

    model: Model
    study: Study

    @cached_property
    def layout(self) -> TableLayout:
        return layout_of(self.model)

    @property
    def formula(self) -> Formula:
        return self.model.design.formula

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    def title(self, name: str) -> str:
        return self.model.labels.title(name)


@dataclass(frozen=True)
class Way:
    """One way to allow for a fact."""

    phrase: str  # as in "a random intercept for village"
    spec: ModelSpec
    must_not_add: tuple[str, ...] = ("infinite", "aliased")  # kinds of coefficient


@dataclass(frozen=True)
class AllowanceRule:
    is_met: Callable[[Setting, Fact], bool]
    ways: Callable[[Setting, Fact, Refits], Iterable[Way]]  # the best first
