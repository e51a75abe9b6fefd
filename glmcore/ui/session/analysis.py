"""Everything that a visitor has made of one table, as one immutable value."""

from dataclasses import dataclass, replace

from glmcore.datasets import example_study
from glmcore.export.exhibits import Exhibit
from glmcore.preparation.steps import Steps, data_steps
from glmcore.saving.analyses import SavedAnalysis
from glmcore.saving.choices import PIN_NAMES, AppliedRemedy, PageModel, Pin, View
from glmcore.study import NO_STUDY, Study
from glmcore.ui.session.table_cache import Source

MOST_REMEDIES = 200


@dataclass(frozen=True)
class Analysis:
    """A table with the steps, models, pins and view that a visitor has made of it."""

    name: str  # in the Data box: an example's key, or a title that no other open table has
    base: Source  # the table as it was read, with its file
    steps: Steps = ()
    models: tuple[PageModel, ...] = ()  # what each page was left with, and the latest last
    pins: tuple[Pin, ...] = ()
    view: View = View()  # noqa: RUF009  (it is frozen)
    remedies: tuple[AppliedRemedy, ...] = ()  # in the order in which they were pressed
    exhibits: tuple[Exhibit, ...] = ()  # added to the report
    study: Study = NO_STUDY

    @classmethod
    def of(cls, name: str, source: Source, level: float) -> "Analysis":
        """An analysis on which no work has been done. An example has its own study from the start."""
        study = example_study(source.example_name) if source.example_name else NO_STUDY
        return cls(name, source.base, source.steps, view=View(level), study=study)

    @property
    def is_own(self) -> bool:
        """Whether the table is the visitor's own, and not an example."""
        return self.base.example_name is None

    @property
    def model(self) -> PageModel | None:
        """The latest model, on whichever page."""
        return self.models[-1] if self.models else None

    def model_on_page(self, page: str) -> PageModel | None:
        return next((model for model in self.models if model.page == page), None)

    def with_model(self, model: PageModel | None) -> "Analysis":
        if model is None:
            return self
        return replace(self, models=(*(other for other in self.models if other.page != model.page), model))

    def with_remedy(self, label: str, before: PageModel, is_declared: bool = False) -> "Analysis":
        """The analysis, noting that a remedy made its latest model from `before`."""
        assert self.model is not None
        applied = AppliedRemedy(label, before, self.model, is_declared)
        return replace(self, remedies=(*self.remedies, applied)[-MOST_REMEDIES:])

    @property
    def is_pinned(self) -> bool:
        """Whether the latest model is among the pins, with the same steps."""
        if (model := self.model) is None:
            return False
        present = model.spec, data_steps(model.after(self.steps))
        return any((pin.model.spec, data_steps(pin.model.after(pin.steps))) == present for pin in self.pins)

    @property
    def can_pin(self) -> bool:
        return self.model is not None and len(self.pins) < len(PIN_NAMES) and not self.is_pinned

    def with_pin(self) -> "Analysis":
        """The analysis with its latest model pinned under the first free letter, if it can be."""
        if self.model is None or not self.can_pin:
            return self
        name = next(name for name in PIN_NAMES if all(pin.name != name for pin in self.pins))
        return replace(self, pins=(*self.pins, Pin(name, self.model, self.steps)))

    def without_pin(self, name: str) -> "Analysis":
        return replace(self, pins=tuple(pin for pin in self.pins if pin.name != name))

    def to_saved(self) -> SavedAnalysis:
        base = self.base
        work = self.steps, self.models, self.pins, self.view, self.remedies, tuple(e.to_saved() for e in self.exhibits)
        return SavedAnalysis(base.title, base.example_name, base.reading, *work, self.study)
