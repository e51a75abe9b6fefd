"""Words and tables on missing values: who lacks them, what filling changed, and where a conclusion would tip."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.effects.tipping import SHIFTS, level_that_is_counted, tipping_points
from glmcore.errors import listing
from glmcore.explain.effects import Effect, measure_name, ratio_name, readable_effects
from glmcore.explain.numbers import MISSING, fixed, format_value, interval, number, ratio, short
from glmcore.explain.tables import WordedTable
from glmcore.formula.dates import calendar_of
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Node, names_in
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.study import Study
from glmcore.support.lazy import cached_property
from glmcore.tables.missing import missing_differences

MOST_ROWS = 12
ASSUMPTION = (
    "Filling supposes that a value's being missing depends only on what was observed. No data can show that it does."
)


def differences_table(model: Model) -> WordedTable:
    """How the rows with gaps differ from the complete ones: in the response, and then where they differ most."""
    figures, labels, rows = missing_differences(model), model.labels, []
    is_response = figures["column"].isin(names_in(model.design.formula.response))
    figures = figures.iloc[np.lexsort([-figures["difference"].abs().fillna(0), ~is_response])]
    for name, level, *means, difference, _ in figures.iloc[:MOST_ROWS].itertuples(index=False):
        calendar = calendar_of(Evaluator(model.table).column(name))
        cells = [
            f"{mean:.0%}" if level else format_value(mean, calendar) if calendar else number(mean) for mean in means
        ]
        rows.append([labels.setting(name, level) if level else labels.with_unit(name), *cells, fixed(difference, 2)])
    note = "Means and shares, where the column is known. A difference matters only if the predictors do not explain it."
    header = ["Column", "Complete rows", "Rows with gaps", "Difference, in SDs"]
    return WordedTable("How the rows with gaps differ", header, rows, figures, note)


def _writer(model: Model, effect: Effect) -> Callable[[float], str]:
    return ratio if ratio_name(model, effect.part) else number


def with_interval(model: Model, effect: Effect) -> str:
    write = _writer(model, effect)
    return (
        f"{write(effect.value)} ({interval(effect.low, effect.high, write)})"
        if math.isfinite(effect.value)
        else MISSING
    )


def effect_title(model: Model, effect: Effect) -> str:
    part = f"{effect.part.title}: " * (len(model.parts) > 1 and effect.part.name != "slopes")
    return f"{part}{effect.label} {effect.detail}".strip()


def readable(effects: list[Effect]) -> list[Effect]:
    return [each for each in effects if each.role in ("single", "interaction") and math.isfinite(each.value)]


def against_complete_rows(
    model: Model, effects: list[Effect], table: pd.DataFrame, complete: tuple[Model, list[Effect]] | None
) -> WordedTable:
    """Each pooled effect beside that of the `complete` rows' model. `table` holds the pooled coefficients."""
    others = {each.name: each for each in complete[1]} if complete else {}
    rows, figures = [], {}
    for effect in readable(effects):
        other, lost = others.get(effect.name), table.loc[effect.name, "missing_information"]
        before = with_interval(model, other) if other else MISSING
        rows.append(
            [effect_title(model, effect), before, with_interval(model, effect), f"{lost:.0%}" if lost >= 0 else MISSING]
        )
        ends = (other.value, other.low, other.high) if other else (np.nan,) * 3
        figures[effect.name] = *ends, effect.value, effect.low, effect.high, lost
    names = [f"{which}{end}" for which in ("complete", "pooled") for end in ("", "_low", "_high")]
    fewer = f"Complete rows ({complete[0].n:,})" if complete else "Complete rows"
    header = [measure_name(model, model.parts[0]), fewer, f"Gaps filled ({model.n:,})", "Information missing"]
    note = "The information missing is the share of what a table without gaps would tell that is still unknown."
    note += " The complete rows alone give no fit." * (not complete)
    frame = pd.DataFrame.from_dict(figures, "index", columns=[*names, "missing_information"]).rename_axis("term")
    return WordedTable("Filled against complete rows", header, rows, frame, note)


def effects_to_follow(effects: list[Effect], study: Study, column: str) -> list[Effect]:
    """The effects that a shift can be judged by: any in question first, and then the shifted column's own."""

    def rank(effect: Effect) -> tuple[bool, bool]:
        names = names_in(*effect.coefficient.term)
        return set(study.effects).isdisjoint(names), column not in names

    return sorted(readable(effects), key=rank)


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """One effect as one column's filled values are shifted. `table` is one of `shifted_coefficients`."""

    model: Model
    effect: Effect
    column: str
    towards: str | None
    table: pd.DataFrame
    columns: Columns
    steps: Mapping[Node, float]

    def _effect_in(self, rows: pd.DataFrame) -> Effect:
        found = readable_effects(self.model, rows, self.columns, self.steps)
        return next(each for each in found if each.name == self.effect.name)

    @cached_property
    def curve(self) -> pd.DataFrame:
        effects = {shift: self._effect_in(rows.droplevel("shift")) for shift, rows in self.table.groupby("shift")}
        return pd.DataFrame(
            [(e.value, e.low, e.high) for e in effects.values()], list(effects), ["value", "low", "high"]
        )

    @cached_property
    def tips(self) -> tuple[float, float]:
        return tipping_points(self.table, self.effect.name)

    @property
    def _title(self) -> str:
        return self.model.labels.title(self.column)

    @property
    def _counted(self) -> str | None:
        level = level_that_is_counted(self.model, self.column, self.towards)
        return level and self.model.labels.level(self.column, level)

    @property
    def _moves_between_levels(self) -> bool:
        """Whether a shift is towards a level, and not upwards as that of numbers or ordered levels is."""
        column = self.model.imputation.column(self.column)
        return column.margin is None and (bool(column.column.levels) or len(column.levels) > 2)

    @property
    def titles(self) -> tuple[str, str, str]:
        way = f"towards {self._counted}" if self._moves_between_levels else f"in {self._title}"
        return effect_title(self.model, self.effect), f"Shift {way}, in SDs", measure_name(self.model, self.effect.part)

    def _filled_phrase(self, mean: float) -> str:
        if self._counted:
            return f"{mean:.0%} of them were {self._counted}"
        calendar = self.model.imputation.column(self.column).column.calendar
        return f"their mean was {format_value(mean, calendar) if calendar else number(mean)}"

    def _direction(self, shift: float) -> str:
        if self._moves_between_levels:
            return f"further {'towards' if shift > 0 else 'from'} {self._counted}"
        return "higher" if shift > 0 else "lower"

    def at(self, shift: float, rows: pd.DataFrame) -> tuple[Effect, str]:
        """The effect in the coefficients of one shift, and a sentence on it."""
        effect, said = self._effect_in(rows), self._filled_phrase(rows["filled"].iloc[0])
        measure, figures = measure_name(self.model, effect.part).lower(), with_interval(self.model, effect)
        if not shift:
            return effect, f"As the gaps of {self._title} were filled, {said}, and the {measure} is {figures}."
        moved = f"{short(abs(shift))} SD{'s' * (abs(shift) != 1)} {self._direction(shift)}"
        return effect, f"If the missing values lay {moved}, so that {said}, the {measure} would be {figures}."

    @property
    def conclusion(self) -> str:
        """A sentence on where the conclusion tips."""
        row, name = self.table.loc[(0, self.effect.name)], effect_title(self.model, self.effect)
        if not np.isfinite(row["conf_low"] + row["conf_high"]):
            return f"The effect of {name} has no interval, so it has no conclusion to tip."
        is_clear, values = row["conf_low"] * row["conf_high"] > 0, f"the missing values of {self._title}"
        tips = sorted((tip for tip in self.tips if np.isfinite(tip)), key=abs)
        ways = [f"{fixed(max(abs(tip), 0.1))} SDs {self._direction(tip)}" for tip in tips]
        if not ways:
            fate = "stays clear" if is_clear else "stays unclear"
            return f"The effect of {name} {fate} even if {values} lie {short(max(SHIFTS))} SDs from the filled ones."
        fate = "would no longer be clear" if is_clear else "would become clear"
        return f"The effect of {name} {fate} if {values} lay about {listing(ways, last='or')}."
