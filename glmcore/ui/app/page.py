"""What a file in `pages/` declares, and the list of them."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from glmcore.datasets import APP_ROOT, Example
from glmcore.families import FAMILIES, BaseFamily, Kind
from glmcore.formula.smooths import mentions_smooth
from glmcore.formula.survival import mentions_duration
from glmcore.models.model import ModelSpec
from glmcore.preparation.columns import Column
from glmcore.saving.choices import PageModel
from glmcore.ui.session.table_cache import Source


@dataclass(frozen=True, kw_only=True)
class Page:
    """A page's entry in the navigation, and what draws it."""

    title: str
    icon: str
    group: str  # in the navigation
    order: int
    draw: Callable[[], None] | None = None  # a model page is drawn by the workbench


@dataclass(frozen=True, kw_only=True)
class ModelPage(Page):
    """A page that fits models of some families on the workbench."""

    purpose: str  # when to use it, in a few words
    families: tuple[str, ...]  # the first is the default
    example: str
    suits: Callable[[Column], bool]  # as the response
    link: str | None = None  # where R's default is not the one to open with
    has_groups: bool = False  # whether it looks for a column of groups to open with
    shape: str = "line"  # of a numeric predictor when it is added
    reshaped_model: Callable[[Source], PageModel | None] | None = (
        None  # a first model that reshapes the table as it needs
    )
    controls: Callable[[], None] | None = None  # in place of the usual response and predictors
    slider: Callable[[], None] | None = None  # beside the usual ones
    picture: Callable[[int], None] | None = None  # in place of the fitted curve, at this height

    @property
    def family(self) -> BaseFamily:
        return FAMILIES[self.families[0]]

    def spec(self, formula: str, weights: str | None = None) -> ModelSpec:
        return ModelSpec(formula, self.families[0], self.link, weights)


@cache
def pages() -> dict[str, Page]:
    """Every page in order, by the stem of its file, which is also its path in the URL."""
    found = {path.stem: runpy.run_path(str(path))["PAGE"] for path in (APP_ROOT / "pages").glob("*.py")}
    return dict(sorted(found.items(), key=lambda item: item[1].order))


@cache
def model_pages() -> dict[str, ModelPage]:
    return {name: page for name, page in pages().items() if isinstance(page, ModelPage)}


def page_for(spec: ModelSpec, current: str | None = None) -> str | None:
    """The page that fits this model: the current one if it can, or else the one made for its family."""
    able = {name: page for name, page in model_pages().items() if spec.family in page.families}
    if current in able:
        return current
    has_smooth = mentions_smooth(spec.formula)
    is_timed = mentions_duration(spec.formula)

    def mismatch(name: str) -> tuple[bool, ...]:
        page = able[name]
        return (page.family.kind is Kind.TIME) != is_timed, (page.shape == "smooth") != has_smooth, page.has_groups

    return min(able, key=mismatch, default=None)


def example_spec(example: Example, name: str) -> ModelSpec | None:
    """The example's own model for the page `name`, if it has one."""
    if (entry := example.models.get(name)) is None:
        return None
    page = model_pages()[name]
    return ModelSpec(**({"family": page.families[0], "link": page.link} | entry))  # type: ignore[arg-type]
