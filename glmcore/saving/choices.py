"""What an analysis holds beside its table: models, pins and settings of the view. These names are in people's files."""

from dataclasses import dataclass, field, replace

from glmcore.effects.scenario import Scenario
from glmcore.formula.syntax import Node, parse, unparse
from glmcore.models.model import ModelSpec
from glmcore.preparation.steps import Steps, Tabulate
from glmcore.support.lazy import cached_property

PIN_NAMES = "ABCDEFGH"


@dataclass(frozen=True)
class SetAside:
    """What changes have cost a model, kept in case they are reversed."""

    formula: str = ""  # as it was before a new link took its offsets, or the transform of its response
    link: str = ""  # that it then had
    options: tuple[tuple[str, str], ...] = ()  # fields of the spec that the model cannot take at present
    forms: tuple[tuple[str, str], ...] = ()  # by a removed column, a formula of its variables: y ~ factor(x)


@dataclass(frozen=True)
class PageModel:
    """A model as its page shows it."""

    page: str
    spec: ModelSpec
    tabulation: Tabulate | None = None  # of the prepared rows, for this model alone
    readable: str = ""  # while the spec's formula has a typo, the last one without, which the controls show
    set_aside: SetAside = field(default=SetAside(), compare=False)

    def __post_init__(self) -> None:
        """Drop a power left over from the Tweedie family, which a stored model's own family would refuse."""
        if self.spec.power is not None and self.spec.family != "tweedie":
            object.__setattr__(self, "spec", replace(self.spec, power=None))

    def after(self, steps: Steps) -> Steps:
        """Every step between the table as read and this model: `steps`, then its own tabulation if it has one."""
        return steps if self.tabulation is None else (*steps, self.tabulation)


def split_tabulation(page: str, spec: ModelSpec, steps: Steps) -> tuple[Steps, PageModel]:
    """Move a final Tabulate from the steps to the page's model. Links and files of version 1 list it as a step."""
    if steps and isinstance(last := steps[-1], Tabulate):
        return steps[:-1], PageModel(page, spec, last)
    return steps, PageModel(page, spec)


@dataclass(frozen=True)
class Pin:
    """A model kept for the Compare page, with the steps that it was fitted under."""

    name: str
    model: PageModel
    steps: Steps = ()


@dataclass(frozen=True)
class AppliedRemedy:
    """A change to a model that the data suggested, or that its study called for. These make the trail."""

    label: str
    before: PageModel
    after: PageModel
    is_declared: bool = False  # by the study


@dataclass(frozen=True)
class PaperChoices:
    """How the tables of a paper are made, on the page and in the report."""

    style: str = "medical"  # or "apa"
    table_by: str | None = None  # the groups of Table 1: "" for none, and None for those that the study suggests
    table_columns: tuple[str, ...] | None = None  # None for the model's
    test_type: int = 2


@dataclass(frozen=True)
class View:
    """Choices that change what is shown, and never the fit."""

    level: float = 0.95
    residual: str | None = None
    step_sizes: tuple[tuple[str, float], ...] = ()  # that effects are given for, by the variable as it is written
    what_if_values: tuple[tuple[str, float | str], ...] = ()
    column: str | None = None
    group: str | None = None
    scale: str = "response"
    whose: str = "typical"  # in a mixed model, whom the what-if is for: one of `GROUPS`, or a grouping's level
    marked: tuple[str, ...] = ()  # the labels of rows
    ignored: tuple[str, ...] = ()  # fixes on offer, by the sentence of their step
    skips_aim: bool = False  # whether "What do you want to know?" was skipped
    paper: PaperChoices = PaperChoices()

    @cached_property
    def steps(self) -> dict[Node, float]:
        return {parse(variable): size for variable, size in self.step_sizes}

    @property
    def what_if(self) -> Scenario:
        return dict(self.what_if_values)

    def with_step(self, variable: Node, size: float) -> "View":
        return replace(self, step_sizes=tuple((dict(self.step_sizes) | {unparse(variable): size}).items()))

    def with_what_if(self, column: str, value: float | str) -> "View":
        return replace(self, what_if_values=tuple((self.what_if | {column: value}).items()))
