"""Where an effect is clear and where it is not, along a number or within subgroups."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.effects.moderation import ModeratedEffect
from glmcore.errors import listing
from glmcore.explain.averages import effect_label
from glmcore.explain.effects import log_ratio_per_unit, measure_name, ratio_name
from glmcore.explain.numbers import format_value, percent, short
from glmcore.explain.tables import INDENT, TableStyle, WordedTable
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.support.arrays import Floats

LIMITS = ["estimate", "conf_low", "conf_high"]


@dataclass(frozen=True)
class LinkEffect:
    """How to show a predictor's effect on the link scale: for its step, and as a ratio where the link gives one."""

    model: Model
    name: str
    step: float  # 1 for a change from one level to another
    columns: Columns

    @property
    def is_ratio(self) -> bool:
        return ratio_name(self.model, self.model.parts[0]) is not None

    @property
    def measure(self) -> str:
        return measure_name(self.model, self.model.parts[0])

    def label(self, level: str) -> str:
        is_level = level and self.columns[self.name].is_text
        against = f" vs {next(iter(Counterfactuals(self.model)[self.name].contrast_levels))}" if is_level else ""
        return effect_label(self.name, level + against, self.step, self.columns)

    @np.errstate(over="ignore")
    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        values = table[LIMITS].to_numpy() * self.step * log_ratio_per_unit(self.model, self.model.parts[0])
        values = np.exp(values) if self.is_ratio else values
        return table.assign(**dict(zip(LIMITS, [values[:, 0], *np.sort(values[:, 1:]).T], strict=True)))


def where_it_is_clear(effect: ModeratedEffect, inner: Floats, of: str, by: str, columns: Columns, level: float) -> str:
    """A sentence on the stretches of the moderator's own range, which the `inner` bounds divide."""
    labels, values = columns.labels, np.asarray(effect.model.column(by))
    edges, phrases = [effect.low, *inner, effect.high], []
    middles = effect.band(np.array([(low + high) / 2 for low, high in pairwise(edges)]), level)
    for place, ((low, high), row) in enumerate(zip(pairwise(edges), middles.itertuples(), strict=True)):
        if not (row.conf_low > 0 or row.conf_high < 0):
            continue
        first, last = (labels.amount(by, format_value(end, columns[by].calendar, 3)) for end in (low, high))
        where = (
            f"below {last}" if place == 0 else f"above {first}" if place == len(inner) else f"from {first} to {last}"
        )
        share = np.average((low <= values) & (values <= high), weights=effect.model.response.counts)
        span = f"where {labels.title(by)} is {where} ({share:.0%} of the rows)"
        sign = "positive" if row.conf_low > 0 else "negative"
        phrases.append(f"{sign} {span if len(inner) else f'over the whole range of {labels.title(by)}'}")
    subject = f"By its {percent(level)} interval, the effect of {of} is"
    return (
        f"{subject} {listing(phrases)}."
        if phrases
        else f"{subject} clear at no value of {labels.title(by)} that was seen."
    )


def subgroups_table(effect: LinkEffect, figures: pd.DataFrame, level: float, style: TableStyle) -> WordedTable:
    """`figures` are those of `subgroups`, for one contrast."""
    labels, rows = effect.model.labels, []
    for column, own in effect.shown(figures).groupby("column", sort=False):
        rows.append([labels.title(str(column)), "", "", style.p(own["p_interaction"].iloc[0])])
        for name, n, value, low, high in own[["level", "n", *LIMITS]].itertuples(False):
            rows.append(
                [
                    INDENT + labels.level(str(column), name),
                    short(n, 9),
                    style.estimate(value, low, high, effect.is_ratio),
                    "",
                ]
            )
    header = ["Subgroup", "n", style.with_interval(effect.measure, level), "p for interaction"]
    note = (
        "Each column in turn joins the model, with its interaction. Judge by the p for interaction, and not by which "
        "intervals are clear. Among many columns, one small p is to be expected."
    )
    return WordedTable(f"{effect.label(figures['contrast'].iloc[0])}, by subgroup", header, rows, figures, note)
