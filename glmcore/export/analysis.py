"""The data and the fitted analysis from which every export is made."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from glmcore.datasets import APP_ROOT, Example, examples
from glmcore.diagnosis import Finding, findings
from glmcore.diagnosis.allowance import allow_for
from glmcore.diagnosis.model_layout import study_of
from glmcore.diagnosis.trail import FIRST, TrailStep, followed_columns, followed_effects
from glmcore.effects.average import marginal_effects
from glmcore.explain.averages import scale_to_steps
from glmcore.explain.effects import Effect, readable_effects
from glmcore.explain.trail import Trail
from glmcore.formula.syntax import Node
from glmcore.labels import Labels
from glmcore.models.model import Model, ModelSpec, rows_left_out
from glmcore.preparation.columns import Columns
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.steps import Steps, starting_table
from glmcore.reading import Origin, ReadOptions, file_content, read_bytes, require_answered
from glmcore.saving.choices import PaperChoices
from glmcore.study import NO_STUDY, Study
from glmcore.support.lazy import cached_property
from glmcore.tables.coefficients import coefficients


@dataclass(frozen=True, eq=False)
class SourceData:
    """A table as it was read, and where from. A reopened analysis has an origin but no content."""

    title: str
    original: pd.DataFrame  # as `starting_table` gives it
    origin: Origin | None = None
    content: bytes | None = field(default=None, repr=False)
    example: Example | None = None

    @classmethod
    def of_example(cls, name: str, original: pd.DataFrame) -> "SourceData":
        example, options = examples()[name], ReadOptions(encoding="utf_8", delimiter=",", header_row=1, decimal=".")
        origin = Origin(f"{name}.csv", options, Labels.from_dict(example.labels))
        return cls(example.title, original, origin, (APP_ROOT / "data" / origin.name).read_bytes(), example)

    @classmethod
    def of_file(cls, path: str | Path, **options: Any) -> "SourceData":
        """Read a file, with the options of `read_table`."""
        name, content = Path(path).name, file_content(path)
        reading = require_answered(read_bytes(content, name, ReadOptions(**options), first_row=1))
        return cls(name, starting_table(reading.table), Origin(name, reading.used, reading.labels), content)

    @property
    def stem(self) -> str:
        return file_stem(self.origin.name.rpartition(".")[0] if self.origin else self.title)


def file_stem(title: str) -> str:
    """The title as the start of a file name that is safe on any system."""
    return re.sub(r"[^A-Za-z0-9]+", "-", title)[:40].strip("-") or "data"


@dataclass(frozen=True, eq=False)
class FittedAnalysis:
    """The data, its steps, and the model that `spec` gives after them, with the results that exports share."""

    data: SourceData
    steps: Steps
    spec: ModelSpec
    model: Model
    level: float = 0.95
    effect_steps: Mapping[Node, float] = field(default_factory=dict)
    known_coefficients: pd.DataFrame | None = None  # at `level`, where a page has them already
    stops: tuple[TrailStep, ...] = ()  # the models on the way to this one, if remedies led to it
    study: Study = NO_STUDY
    paper: PaperChoices = field(default_factory=PaperChoices)

    @classmethod
    def fit(cls, data: SourceData, spec: ModelSpec, steps: Steps = ()) -> "FittedAnalysis":
        return cls(data, steps, spec, spec.fit(Recipe.of(data.original, data.origin).with_steps(steps)))

    def for_study(self, study: Study) -> "FittedAnalysis":
        """The analysis with this study, and with a model that allows for it."""
        if not (found := allow_for(self.model, study_of(self.model, study))).changes:
            return replace(self, study=study)
        spec = found.model.spec
        stops = (*(self.stops or [TrailStep(FIRST, self.spec, False)]), TrailStep(found.label, spec, False))
        return replace(self, spec=spec, model=found.model, known_coefficients=None, stops=stops, study=study)

    @property
    def table(self) -> pd.DataFrame:
        return self.model.table

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        known = self.known_coefficients
        return coefficients(self.model, level=self.level) if known is None else known

    @cached_property
    def effects(self) -> list[Effect]:
        return readable_effects(self.model, self.coefficients, self.columns, self.effect_steps)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.table, self.model.labels)

    @cached_property
    def average_effects(self) -> pd.DataFrame:
        table = marginal_effects(self.model, level=self.level, back_transform=True)
        return scale_to_steps(table, self.columns, self.effect_steps)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.model, study=self.study)

    @cached_property
    def trail(self) -> Trail:
        def model_of(spec: ModelSpec) -> Model:
            return self.model if spec == self.spec else spec.fit(self.model.recipe, self.model.limits)

        effects = [followed_effects(model_of, stop.spec, self.level, self.study) for stop in self.stops]
        return Trail.of(self.stops, effects, self.columns, followed_columns(self.model, self.study)[1])

    @property
    def left_out(self) -> dict[str, int]:
        return rows_left_out(self.model)
