"""The lines that a mixed model's groups add to the fitted curve: each one's own, and the average over all."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np

from glmcore.charts.base import Table, table, text_column
from glmcore.design.groups import Groups
from glmcore.effects.inputs import means_on
from glmcore.effects.scenario import Inputs, Scenario
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

MOST_MEMBERS, POINTS = 24, 12


def member_layers(x: alt.X, y: alt.Y, colour: alt.Color, is_factor: bool) -> list[alt.Chart]:
    bend: Any = "linear" if is_factor else "monotone"
    thin = table("members").mark_line(strokeWidth=1, opacity=0.35, interpolate=bend)
    dotted = table("average").mark_line(strokeWidth=2.5, strokeDash=[1, 5], strokeCap="round", interpolate=bend)
    return [each.encode(x, y, color=colour, detail="line:N", tooltip="tip:N") for each in (thin, dotted)]


@dataclass(frozen=True)
class Members:
    model: Model
    inputs: Inputs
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
        """Only on a bent scale does it differ from the typical group's curve."""
        model = self.model
        is_bent = self.scale == "response" and model.parts[0].link != "identity"
        return (
            is_bent
            and model.predictions.has_average
            and model.predictions.groups != "average"
            and any(model.random_effects.effects.ranks)
        )

    @cached_property
    def term(self) -> int | None:
        """The first random term whose groups differ, and have more than one place on the axis."""
        pairs = enumerate(zip(self.model.random_effects.terms, self.model.random_effects.effects.ranks, strict=True))
        return next((i for i, (each, rank) in pairs if rank and not self._is_constant(self.column, each.groups)), None)

    @property
    def has_lines(self) -> bool:
        return self.term is not None

    @property
    def groups(self) -> Groups:
        return self.model.random_effects.terms[self.term or 0].groups

    @property
    def note(self) -> str:
        own = self.groups
        some = f"some levels of {own.name}" if own.count > MOST_MEMBERS else f"each {own.name}"
        return " ".join([f"Thin: {some}."] * self.has_lines + ["Dotted: average."] * self.has_average)

    def _is_constant(self, name: str, groups: Groups) -> bool:
        values = self.inputs.values[name]
        return groups.is_constant(values.codes if isinstance(values, Factor) else np.asarray(values))

    def tables(self) -> dict[str, Table]:
        own, (levels, colours) = self.groups, self._chosen()
        tips = [f"{own.name} {own.label(level)}" for level in levels]
        place, every = self.model.random_effects.groupings.index(own), np.arange(len(self.values) * self.has_average)
        return {
            "members": self._lines(self.model.for_groups("own", (place, levels.repeat(len(self.grid)))), colours, tips),
            "average": self._lines(self.model.averaged, every, ["The average over all groups"] * len(every)),
        }

    def _chosen(self) -> tuple[Integers, Integers]:
        """Levels, evenly by rank so that they show the whole spread, and the colour of each."""
        own, modes = self.groups, self.model.random_effects.effects.modes[self.term or 0]
        count = min(own.count, MOST_MEMBERS) * self.has_lines
        levels = np.argsort(modes[0], kind="stable")[
            ((np.arange(count) + 0.5) * own.count / max(count, 1)).astype(np.intp)
        ]
        held = self.scenario.get(self.by or "")
        colours = np.full(count, self.values.index(held) if held in self.values else len(self.values) // 2)
        if self.by and self.inputs.levels(self.by) and self._is_constant(self.by, own):
            colours = self.inputs.values[self.by].recoded(self.names).codes[own.members[levels]]
        # Groups with the same outcomes would pile up into what looks like a second fitted curve.
        rounded = np.round(modes[:, levels] / (np.abs(modes).max() + 1e-300), 2)
        apart = (
            np.unique(np.vstack([rounded, colours]), axis=1, return_index=True)[1]
            if own.count > count > 0
            else np.arange(count)
        )
        apart = apart[colours[apart] >= 0]
        return levels[apart], colours[apart]

    def _lines(self, model: Model, colours: Integers, tips: list[str]) -> Table:
        lines = np.arange(len(colours)).repeat(len(self.grid))
        y = np.full(len(lines), np.nan)
        if len(lines):
            held = {self.column: np.tile(self.grid, len(colours))}
            held |= {self.by: np.array(self.values, dtype=object)[colours[lines]]} if self.by else {}
            (mean,), complete = means_on(
                model,
                self.inputs.rows(self.scenario | held, len(lines)),
                "link" if self.scale == "link" else "original",
            )
            y[complete] = mean.values
        named = {
            "group": np.array(self.names, dtype=object)[colours[lines]],
            "tip": np.array(tips, dtype=object)[lines],
        }
        shown = {"x": self.places[colours].ravel(), "y": y, "line": lines.astype(np.int32)}
        return shown | {name: text_column(values) for name, values in named.items()}
