"""Charts of a mixed model's group effects: caterpillar, normal Q–Q and shrinkage plots."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
from scipy import special

from glmcore.charts.base import BLUE, GREY, Chart, Layers, cached_layout, table, text_column
from glmcore.charts.elements import band, heading, level_axis, x_axis, y_axis
from glmcore.charts.residuals import order_statistic_band, spaced_ranks
from glmcore.design.groups import Groups
from glmcore.effects.groups import unshrunken_effects
from glmcore.errors import counted
from glmcore.explain.groups import random_effect_name
from glmcore.explain.numbers import number
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

MOST_RANKED, MOST_PAIRS, MOST_NAMED = 150, 50, 25


@dataclass(frozen=True)
class GroupEffect:
    """One random intercept or slope, with its conditional mode and error in every group."""

    model: Model
    term: int
    effect: int

    @property
    def groups(self) -> Groups:
        return self.model.random_effects.terms[self.term].groups

    @property
    def name(self) -> str:
        return random_effect_name(self.model.random_effects.terms[self.term].names[self.effect], self.model.labels)

    @property
    def groups_title(self) -> str:
        return self.model.labels.of_term(self.groups.name)

    @property
    def title(self) -> str:
        return f"{self.groups_title}: {self.name}"

    @property
    def axis_title(self) -> str:
        link = self.model.parts[0].link
        return "Departure from typical" + f", {link.replace('_', ' ')} scale" * (link != "identity")

    @property
    def modes(self) -> Floats:
        return self.model.random_effects.effects.modes[self.term][self.effect]

    @property
    def errors(self) -> Floats:
        return self.model.random_effects.effects.errors[self.term][self.effect]

    @property
    def spread(self) -> float:
        """The estimated standard deviation of the effect between groups."""
        return float(np.linalg.norm(self.model.random_effects.effects.factors[self.term][self.effect]))

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.modes, kind="stable")

    def names(self, levels: Integers) -> tuple[str, ...]:
        return self.model.labels.levels(self.groups.name, map(self.groups.label, levels))

    def tooltips(self, levels: Integers) -> list[str]:
        sizes, pairs = self.groups.sizes, zip(self.names(levels), levels, strict=True)
        return [f"{name}: {number(self.modes[i])}, from {counted(sizes[i], 'row')}" for name, i in pairs]


def varying_group_effects(model: Model) -> dict[str, GroupEffect]:
    """The model's random intercepts and slopes whose variance is above zero, by title."""
    terms = model.random_effects.terms
    found = (GroupEffect(model, i, j) for i, term in enumerate(terms) for j in range(len(term.columns)))
    return {effect.title: effect for effect in found if effect.spread > 0}


def evenly_spaced_indices(count: int, most: int) -> Integers:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.intp))


@cached_layout
def _caterpillar_layout(title: str, x_title: str, y_title: str, hint: str, names: tuple[str, ...]) -> Layers:
    x, y = x_axis(x_title).axis(tickMinStep=1), y_axis(y_title)
    if names:
        ticks: dict[str, Any] = {
            "values": list(range(1, len(names) + 1)),
            "tickCount": len(names),
            "labelOverlap": False,
        }
        x = x.axis(
            **ticks,
            labelExpr="names[datum.value - 1]",
            labelAngle=-90,
            labelLimit=70,
            labelFontSize=9.5,
            labelFlush=False,
        )
    levels = table("levels").encode(x, tooltip="tip:N")
    return alt.layer(
        table("zero").mark_rule(color=GREY, strokeDash=[3, 3]).encode(y),
        levels.mark_rule(color=BLUE, opacity=0.5, strokeWidth=1.5).encode(y_axis(y_title, "low"), y2="high:Q"),
        levels.mark_circle(color=BLUE, size=28, opacity=1).encode(y),
        table("ends")
        .mark_text(
            color=GREY,
            fontSize=10.5,
            dx=alt.expr("datum.x > 1 ? -6 : 6"),
            align=alt.expr("datum.x > 1 ? 'right' : 'left'"),
            limit=90,
        )
        .encode(x, y, text="name:N"),
        title=heading(title, hint),
    ).add_params(alt.param("names", list(names)))


def caterpillar_plot(effect: GroupEffect, level: float) -> Chart:
    ranks = evenly_spaced_indices(count := effect.groups.count, MOST_RANKED)
    levels = effect.order[ranks]
    y, half = effect.modes[levels], wald_quantile(level) * effect.errors[levels]
    shown = {"x": ranks + 1.0, "y": y, "low": y - half, "high": y + half, "tip": text_column(effect.tooltips(levels))}
    hint = "Each group's effect, in order" if len(ranks) == count else f"{len(ranks)} of {count:,}, evenly by rank"
    names = effect.names(levels) if count <= MOST_NAMED else ()
    ends = [] if names else [0, -1]  # where there is no room for every name
    named = {"x": ranks[ends] + 1.0, "y": y[ends], "name": text_column(effect.names(levels[ends]))}
    along = effect.groups_title if names else f"Rank of {effect.groups_title}"
    spec = _caterpillar_layout(effect.title, along, effect.axis_title, hint, names)
    description = f"The {effect.name} of each {effect.groups_title} with its interval, in order."
    return Chart(spec, {"levels": shown, "ends": named, "zero": {"y": np.zeros(1)}}, description)


@cached_layout
def _qq_layout(hint: str) -> Layers:
    x, y = x_axis("Normal quantile"), y_axis("Standardised effect")
    line = table("levels").mark_line(color=GREY, strokeDash=[3, 3], strokeWidth=1)
    dots = table("levels").mark_circle(color=BLUE, size=32, opacity=0.85).encode(x, y, tooltip="tip:N")
    diagonal = line.encode(x, y_axis("Standardised effect", "x"))
    return alt.layer(band(x, y), diagonal, dots, title=heading("Q–Q of the group effects", hint))


def group_qq_plot(effect: GroupEffect) -> Chart:
    """A normal Q–Q plot of the conditional modes, each over its own SD, which is less than that of the effect."""
    variances = effect.spread**2 - effect.errors**2
    informed = np.flatnonzero(variances > 1e-6 * effect.spread**2)
    values = effect.modes[informed] / np.sqrt(variances[informed])
    order, count = np.argsort(values), len(values)
    ranks = np.arange(count) if count <= MOST_RANKED else spaced_ranks(count)
    x, tips = special.ndtri((ranks + 0.5) / count), effect.tooltips(informed[order[ranks]])
    # The modes of groups that hold few events are lumpy, however normal the effects are.
    is_normal = not effect.model.family.discrete or np.median(variances) > 0.8 * effect.spread**2
    low, high = order_statistic_band(ranks, count) if is_normal else (x, x)
    hint = "Points should stay in the band" if is_normal else "Small groups bend this; seek strays"
    tables = {
        "levels": {"x": x, "y": values[order[ranks]], "tip": text_column(tips)},
        "band": {"x": x, "y": low, "y2": high},
    }
    return Chart(_qq_layout(hint), tables, f"Normal Q–Q plot of the {effect.name} by {effect.groups_title}. {hint}.")


@cached_layout
def _shrinkage_layout(y_title: str, hint: str) -> Layers:
    x, names = level_axis(None, ("Its own rows", "The model"))
    pairs = table("pairs").encode(x, y_axis(y_title), tooltip="tip:N")
    return alt.layer(
        pairs.mark_line(color=BLUE, opacity=0.45, strokeWidth=1.2).encode(detail="level:N"),
        pairs.mark_circle(color=BLUE, size=28, opacity=0.9),
        table("ends")
        .mark_text(color=GREY, fontSize=10.5, dx=7, align="left", limit=60)
        .encode(x, y_axis(y_title), text="name:N"),
        title=heading("Shrinkage", hint),
    ).add_params(names)


def shrinkage_plot(effect: GroupEffect) -> Chart:
    """Each group's estimate from its own rows, joined by a line to the model's shrunken one."""
    levels = effect.order[evenly_spaced_indices(effect.groups.count, MOST_PAIRS)]
    own = unshrunken_effects(effect.model, effect.term, levels)[effect.effect]
    hint = "Groups that say less are pulled in more"
    if lacking := int(np.isnan(own).sum()):
        hint = f"{lacking} of these {len(levels)} give no estimate alone"
    pairs = {
        "x": np.repeat([0.0, 1.0], len(levels)),
        "y": np.concatenate([own, effect.modes[levels]]),
        "level": np.tile(levels.astype(np.int32), 2),
        "tip": text_column(effect.tooltips(levels) * 2),
    }
    description = f"The {effect.name} of each {effect.groups_title} from its own rows, beside the model's shrunken one."
    ends = {"x": np.ones(2), "y": effect.modes[levels[[0, -1]]], "name": text_column(effect.names(levels[[0, -1]]))}
    return Chart(_shrinkage_layout(effect.axis_title, hint), {"pairs": pairs, "ends": ends}, description)
