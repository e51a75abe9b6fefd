"""The lines that a mixed model's groups add to the fitted curve: each one's own, and the average over all."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np

from glmcore.charts.base import Table, table, text_column
from glmcore.design.groups import Groups
from glmcore.effects.counterfactuals import means_on_scale
from glmcore.effects.scenario import ModelInputs, Scenario
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

MOST_LINES, POINTS_PER_LINE = 24, 12


def group_line_layers(x: alt.X, y: alt.Y, colour: alt.Color, is_factor: bool) -> list[alt.Chart]:
    shape: Any = "linear" if is_factor else "monotone"
    thin = table("members").mark_line(strokeWidth=1, opacity=0.35, interpolate=shape)
    dotted = table("average").mark_line(strokeWidth=2.5, strokeDash=[1, 5], strokeCap="round", interpolate=shape)
    return [each.encode(x, y, color=colour, detail="line:N", tooltip="tip:N") for each in (thin, dotted)]


@dataclass(frozen=True)
class GroupLines:
    """The data for the curves of single groups, and for their average, in a mixed model's plot."""

    model: Model
    inputs: ModelInputs
    scenario: Scenario
    scale: str
    column: str
    grid: Any  # the column's values
    places: Floats  # colours by `grid`: where those stand on the axis
    by: str | None  # the column that colours the curves
    values: list[Any]  # its value in each colour
    names: tuple[str, ...]

    @property
    def has_average(self) -> bool:
        """Whether to draw the average over groups, which differs from a typical group only under a nonlinear link."""
        model, predictions = self.model, self.model.predictions
        is_nonlinear = self.scale == "response" and model.parts[0].link != "identity"
        can_average = is_nonlinear and predictions.has_average and predictions.groups != "average"
        return can_average and any(model.random_effects.effects.ranks)

    @cached_property
    def term_index(self) -> int | None:
        """The index of the first random term whose groups differ, and have more than one place on the axis."""
        pairs = enumerate(zip(self.model.random_effects.terms, self.model.random_effects.effects.ranks, strict=True))
        return next(
            (i for i, (each, rank) in pairs if rank and not self._is_constant_in_groups(self.column, each.groups)), None
        )

    @property
    def has_group_lines(self) -> bool:
        return self.term_index is not None

    @property
    def groups(self) -> Groups:
        return self.model.random_effects.terms[self.term_index or 0].groups

    @property
    def groups_title(self) -> str:
        return self.model.labels.of_term(self.groups.name)

    @property
    def legend_note(self) -> str:
        some = f"{'some levels of' if self.groups.count > MOST_LINES else 'each'} {self.groups_title}"
        return " ".join([f"Thin: {some}."] * self.has_group_lines + ["Dotted: average."] * self.has_average)

    def _is_constant_in_groups(self, name: str, groups: Groups) -> bool:
        values = self.inputs.values[name]
        return groups.is_constant(values.codes if isinstance(values, Factor) else np.asarray(values))

    def tables(self) -> dict[str, Table]:
        own, (levels, colours) = self.groups, self._choose_groups()
        tips = [f"{self.groups_title} {self.model.labels.level(own.name, own.label(level))}" for level in levels]
        place, every = self.model.random_effects.groupings.index(own), np.arange(len(self.values) * self.has_average)
        of_groups = self.model.for_groups("own", (place, levels.repeat(len(self.grid))))
        average = self._line_table(self.model.averaged, every, ["The average over all groups"] * len(every))
        return {"members": self._line_table(of_groups, colours, tips), "average": average}

    def _choose_groups(self) -> tuple[Integers, Integers]:
        """The groups to draw, spaced evenly by rank so that they show the whole spread, and the colour of each."""
        own, modes = self.groups, self.model.random_effects.effects.modes[self.term_index or 0]
        count = min(own.count, MOST_LINES) * self.has_group_lines
        ranks = ((np.arange(count) + 0.5) * own.count / max(count, 1)).astype(np.intp)
        levels = np.argsort(modes[0], kind="stable")[ranks]
        held = self.scenario.get(self.by or "")
        colours = np.full(count, self.values.index(held) if held in self.values else len(self.values) // 2)
        if self.by and self.inputs.levels(self.by) and self._is_constant_in_groups(self.by, own):
            colours = self.inputs.values[self.by].recoded(tuple(self.values)).codes[own.members[levels]]
        # Groups with the same outcomes would pile up into what looks like a second fitted curve.
        rounded = np.round(modes[:, levels] / (np.abs(modes).max() + 1e-300), 2)
        distinct = np.arange(count)
        if own.count > count > 0:
            distinct = np.unique(np.vstack([rounded, colours]), axis=1, return_index=True)[1]
        distinct = distinct[colours[distinct] >= 0]
        return levels[distinct], colours[distinct]

    def _line_table(self, model: Model, colours: Integers, tips: list[str]) -> Table:
        lines = np.arange(len(colours)).repeat(len(self.grid))
        y = np.full(len(lines), np.nan)
        if len(lines):
            held = {self.column: np.tile(self.grid, len(colours))}
            held |= {self.by: np.array(self.values, dtype=object)[colours[lines]]} if self.by else {}
            rows = self.inputs.rows(self.scenario | held, len(lines))
            (mean,), complete = means_on_scale(model, rows, "link" if self.scale == "link" else "original")
            y[complete] = mean.values
        shown = {"x": self.places[colours].ravel(), "y": y, "line": lines.astype(np.int32)}
        names = np.array(self.names, dtype=object)[colours[lines]]
        return shown | {"group": text_column(names), "tip": text_column(np.array(tips, dtype=object)[lines])}
