"""The coefficient table, with the forest plot in its rows so that the two always line up."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import NamedTuple

import streamlit as st

from glmcore.explain.effects import (
    Effect,
    in_question_first,
    is_in_question,
    measure_name,
    measure_note,
    ratio_name,
    readable_effects,
    variable_title,
)
from glmcore.explain.labels import describe_fit_options, spread_note
from glmcore.explain.numbers import interval, number, p_value, percent, ratio, short
from glmcore.explain.penalty import dropped_note
from glmcore.formula.syntax import names_in
from glmcore.labels import Labels
from glmcore.lessons.glossary import meaning
from glmcore.models.model import Model
from glmcore.study import NO_STUDY, Study
from glmcore.tables.coefficients import wald_table
from glmcore.ui.components.escaping import Html, tag
from glmcore.ui.panels.effects import average_effects
from glmcore.ui.server.rerun_scheduler import if_quick
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import View

MOST_ROWS, MOST_ASKED = 300, 24
# About what a row, and each further line of text, take on a laptop: pixels, then letters.
ROW_HEIGHT, LINE_HEIGHT, TERM_LETTERS, LINE_LETTERS = 26, 16, 22, 80
REMARKS = {
    "baseline": "baseline",
    "curve": "part of a curve",
    "aliased": "repeats earlier terms",
    "infinite": "no finite estimate",
    "offset": "also in the offset",
}


def cached_effects(result: Result, view: View) -> list[Effect]:
    """Each coefficient as an effect with its interval, at the view's level and steps."""
    return result.kept(
        _effects_key(view),
        lambda: readable_effects(result.model, result.coefficients(view.level), result.columns, view.steps),
    )


def has_effects_ready(result: Result, view: View) -> bool:
    return result.has(_effects_key(view))


def _effects_key(view: View) -> object:
    return "effects", view.level, tuple(view.steps.items())


@dataclass(frozen=True)
class ForestAxis:
    """The forest plot's axis, which places values from 0 to 100, on the log scale for ratios."""

    is_ratio: bool
    low: float
    high: float

    @classmethod
    def around(cls, is_ratio: bool, shown: Iterable[Effect]) -> "ForestAxis":
        """An axis that just holds these effects, their intervals and no effect."""
        bare = cls(is_ratio, 0, 1)
        ends = [0, *(end for e in shown for v in (e.value, e.low, e.high) if math.isfinite(end := bare.scaled(v)))]
        margin = 0.06 * (max(ends) - min(ends)) or 1
        return cls(is_ratio, min(ends) - margin, max(ends) + margin)

    def scaled(self, value: float) -> float:
        """The value's logarithm on an axis of ratios, and otherwise the value itself."""
        return value if not self.is_ratio or math.isnan(value) else math.log(value) if value > 0 else -math.inf

    def position(self, value: float) -> float:
        return round(min(max(100 * (self.scaled(value) - self.low) / (self.high - self.low), 0), 100), 1)

    def ticks(self) -> list[float]:
        """The values to label: no effect, and the farthest round value each way that has room for its label."""
        null = 1.0 if self.is_ratio else 0.0
        round_values = [m * 10.0**k for k in range(-12, 13) for m in (1, 2, 5)]
        rises, falls = round_values, [-v for v in round_values]
        if self.is_ratio:
            rises = sorted([1 + v for v in round_values if v < 1] + [v for v in round_values if v > 1])
            falls = sorted([1 - v for v in round_values if v < 0.5] + [v for v in round_values if v <= 0.5])[::-1]
        found = [null]
        for side in (falls, rises):
            on_axis = [v for v in side if self.low < self.scaled(v) < self.high]
            found += islice((v for v in reversed(on_axis) if self._has_room_for_label(v, null)), 1)
        return found

    def _has_room_for_label(self, value: float, null: float) -> bool:
        half, place = 4 * len(short(value)), self.position(value)
        return max(half - 10, 2) < place < min(104 - half, 96) and abs(place - self.position(null)) > 12 + half


def _effects_without_intervals(result: Result, view: View) -> list[Effect]:
    table = wald_table(result.model, view.level).assign(conf_low=math.nan, conf_high=math.nan)
    return readable_effects(result.model, table, result.columns, view.steps)


def coefficient_panel(
    result: Result, previous: Result | None, view: View, height: int, is_early: bool = False, study: Study = NO_STUDY
) -> None:
    """Draw the coefficient table and its forest plot. An early one does without whatever takes longer than the fit."""
    model, shown = result.model, (_effects_without_intervals if is_early else cached_effects)(result, view)
    if len(model.parts) > 1 or len(shown) * ROW_HEIGHT > height - 110:  # a slope is worth more room than an intercept
        shown = sorted(shown, key=lambda effect: not effect.coefficient.term)
    shown = [effect for effect in shown if effect.role != "dropped"]
    shown, earlier = in_question_first(shown, study), None
    if previous and _same_scale(model, previous.model) and not is_early:
        earlier = if_quick(lambda: cached_effects(previous, view))
    before = {effect.name: effect for effect in earlier or ()}
    groups = [(part, rows) for part in model.parts if (rows := [e for e in shown if e.part is part])]
    profiled = model.errors.has_profile
    tip = meaning("profile likelihood" if profiled else "confidence interval")
    limits = tag("th.interval", f"{percent(view.level)} interval", title=tip)
    sections = []
    if model.family.two_part and result.inputs.predictors and not is_early:
        sections.append(_overall_effect_rows(result, view, limits, study))
    for part, rows in groups:
        title, is_ratio = part.title if len(groups) > 1 else "Term", ratio_name(model, part) is not None
        sections.append(
            _section_rows(title, measure_name(model, part), limits, rows, before, is_ratio, model.labels, study)
        )
    if model.smooths:
        is_led = any(is_in_question(effect, study) for effect in shown)
        sections.insert(len(sections) * is_led, _smooth_rows(model, study))
    method = "penalised profile likelihood" if profiled and model.spec.method else "profile likelihood"
    allows = _small_sample_note(model)
    whose = "The parts' intervals" if model.family.two_part else "Intervals"
    notes = [f"{whose} are by {method}, and can disagree with the Wald p." if profiled else ""]
    notes += ["Intervals are Wald's."] * (not profiled and not model.is_linear and not allows)
    notes += ["The Checks tab has the complete rows' figures."] * bool(model.imputation)
    notes += [f"{'They' if profiled else 'Intervals'} {allows}."] * bool(allows)
    notes = ["The intervals are still being worked out."] if is_early else notes
    notes = [dropped_note(model)] if model.penalty else notes
    notes += [measure_note(model), spread_note(model)]
    if any(e.role == "interaction" for e in shown):
        notes.append("A hollow mark is in an interaction, and is not an overall effect.")
    units = "clusters" if model.spec.cluster else model.errors.independent_units if allows else ""
    if units and model.errors and any(math.isnan(e.p_value) and math.isfinite(e.estimate) for e in shown):
        notes.append(f"A blank is where the {units} are too few to tell.")
    if any(math.isnan(e.low) != math.isnan(e.high) for e in shown):
        notes.append("At a ?, the profile is so flat that no limit was found.")
    about, note = describe_fit_options(model), " ".join(filter(None, notes))
    text_lines = math.ceil(len(about) / LINE_LETTERS) + math.ceil(len(note) / LINE_LETTERS)
    if not model.errors:
        sections = [[row._replace(cells=_without_inference(row.cells)) for row in rows] for rows in sections]
    table = _table_to_fit_height(sections, height - 28 - LINE_HEIGHT * text_lines)
    heading = tag("h2", "Coefficients"), tag("p.quiet.small.fitted-as", about)
    st.html(tag("div.coefficient-panel", *heading, *table, tag("p.quiet.small", note)))


class CoefficientRow(NamedTuple):
    cells: list[Html]
    height: int  # about, in pixels
    is_head: bool = False
    is_asked: bool = False  # whether it is of the effect in question, which is never folded away
    is_under_heading: bool = False  # of its own term


def _without_inference(cells: list[Html]) -> list[Html]:
    """A row less its p-value, and with its interval blank."""
    if len(cells) == 1:
        return cells
    return [*cells[:2], *[tag("td")] * (len(cells) - 5), *cells[-3:-1]]


def _table_to_fit_height(sections: list[list[CoefficientRow]], height_left: int) -> list[Html]:
    """The table's HTML, with the whole rows that fit in `height_left` pixels and a switch for the rest."""
    rows = [row for section in sections for row in section]
    shown = _rows_that_fit(rows, height_left)
    lines = (tag(f"tr{'.head' * row.is_head}{'.more' * (i not in shown)}", *row.cells) for i, row in enumerate(rows))
    table = tag("div.scroll", tag("table.coefficients", *lines), tabindex="0")
    more = sum(not row.is_head and i not in shown for i, row in enumerate(rows))
    return [table, *[tag("details", tag("summary.small", f"{more:,} more"))] * bool(more)]


def _rows_that_fit(rows: list[CoefficientRow], height_left: int) -> set[int]:
    """The places of the effect in question, and then of as many others as there is room for, each with its headings."""
    if sum(row.height for row in rows) <= height_left + ROW_HEIGHT:
        return set(range(len(rows)))
    needs, section, heading = dict[int, set[int]](), 0, set[int]()
    for place, row in enumerate(rows):
        if row.is_head:  # a term's own heading is one cell across the table
            section, heading = (section, {place}) if len(row.cells) == 1 else (place, set())
        else:
            needs[place] = {place, section, *(heading if row.is_under_heading else ())}
    shown = set[int]().union(*[own for place, own in needs.items() if rows[place].is_asked][:MOST_ASKED])
    for own in needs.values():
        if len(shown) >= 3 and sum(rows[i].height for i in shown | own) > height_left - LINE_HEIGHT:
            break
        shown |= own
    return shown


def _section_rows(
    title: str,
    measure: str,
    limits: Html,
    rows: list[Effect],
    before: dict[str, Effect],
    is_ratio: bool,
    labels: Labels,
    study: Study,
) -> list[CoefficientRow]:
    """The heading and rows of one part of the model, on an axis of their own."""
    axis, drawn = ForestAxis.around(is_ratio, rows), any(e.role in ("single", "interaction") for e in rows)
    ticks = tag("div.ticks", *(tag("span", short(t), style=f"left:{axis.position(t)}%") for t in axis.ticks() if drawn))
    is_stepped = any(e.step != 1 and math.isfinite(e.estimate + e.value) for e in rows)
    estimate = _heading_with_tooltip("th.estimate", "Estimate" if any(math.isfinite(e.estimate) for e in rows) else "")
    if is_stepped:
        estimate = tag("th.estimate", "Estimate per\u00a01", title=meaning("Estimate"))
    measures = [_heading_with_tooltip("th", measure), limits] if drawn else [_heading_with_tooltip("th", ""), tag("th")]
    head = [tag("th.term", title), *measures, tag("th.forest", ticks), estimate, _heading_with_tooltip("th", "Wald p")]
    shown = []
    for _, of_term in groupby(rows[:MOST_ROWS], lambda effect: effect.coefficient.term):
        heading, effects = _under_heading(list(of_term), labels)
        own = (_effect_row(e, before.get(e.name), axis, is_in_question(e, study)) for e in effects)
        shown += [*heading, *(row._replace(is_under_heading=bool(heading)) for row in own)]
    if len(rows) > MOST_ROWS:
        remark = tag("td.remark", f"{len(rows) - MOST_ROWS:,} more are in the Summary, under Results", colspan=6)
        shown.append(CoefficientRow([remark], ROW_HEIGHT))
    return [CoefficientRow(head, ROW_HEIGHT + LINE_HEIGHT * is_stepped, True), *shown]


def _under_heading(effects: list[Effect], labels: Labels) -> tuple[list[CoefficientRow], list[Effect]]:
    """One term's effects. A long label goes once across the table, since in each row it would take several lines."""
    term = effects[0].coefficient.term
    title = variable_title(term[0], labels) if len(term) == 1 else ""
    if len(title) <= TERM_LETTERS or not all(effect.label.startswith(title) for effect in effects):
        return [], effects
    rests = [replace(effect, label=effect.label.removeprefix(title).lstrip(":, ")) for effect in effects]
    shared = effects[0].detail if rests[0].label else ""  # a factor's reference level
    tip = " ".join(map(labels.tooltip, names_in(*term))).strip()
    cell = tag("td.term.across", title, " ", tag("span.quiet", shared), colspan=6, title=tip)
    height = LINE_HEIGHT * math.ceil(len(title + shared) / LINE_LETTERS) + 4
    return [CoefficientRow([cell], height, True)], [replace(each, detail="") for each in rests] if shared else rests


def _small_sample_note(model: Model) -> str:
    if model.errors.inference is model.errors.classical or model.errors.is_robust:
        return ""
    return f"allow for few {model.errors.independent_units}; the Summary, under Results, has R's plain figures"


def _heading_with_tooltip(cell: str, term: str) -> Html:
    return tag(cell, term, title=meaning(term))


def _same_scale(model: Model, other: Model) -> bool:
    return (model.link.name, model.design.formula.response) == (other.link.name, other.design.formula.response)


def _overall_effect_rows(result: Result, view: View, limits: Html, study: Study) -> list[CoefficientRow]:
    """The rows of a two-part model's average effects on the mean, which neither part gives alone."""
    table = average_effects(result, view.level, dict(view.steps), study)
    part, coefficient = result.model.parts[0], result.model.coefficients[0]
    rows = table[["label", "p_value", "estimate", "conf_low", "conf_high"]].itertuples()
    shown = [
        Effect(name, part, coefficient, label, "", "single", math.nan, p, 1, change, low, high)
        for name, label, p, change, low, high in rows
    ]
    head, *own = _section_rows(
        "Overall, on the mean", "Change", limits, shown, {}, False, result.model.labels, NO_STUDY
    )
    asked = max(table["column"].isin(study.effects).sum(), 1)  # they stand first
    return [head, *(row._replace(is_asked=place < asked) for place, row in enumerate(own))]


def _smooth_rows(model: Model, study: Study) -> list[CoefficientRow]:
    head = [tag("th.term", "Smooth"), tag("th", "Effective df"), tag("th", colspan=2), tag("th.estimate")]
    rows = [CoefficientRow([*head, tag("th", "Approx. p")], ROW_HEIGHT, True)]
    for smooth in sorted(model.smooths, key=lambda smooth: set(study.effects).isdisjoint(smooth.coordinates)):
        remark = tag(
            "td.remark", "a plane has 2" if len(smooth.coordinates) > 1 else "a straight line has 1", colspan=2
        )
        edf, p = tag("td.measure", number(smooth.edf)), tag("td", p_value(smooth.test()[1]))
        rows.append(CoefficientRow([tag("td.term", smooth.heading), edf, remark, tag("td.estimate"), p], ROW_HEIGHT))
    return rows


def _effect_row(effect: Effect, before: Effect | None, axis: ForestAxis, is_asked: bool) -> CoefficientRow:
    write = ratio if axis.is_ratio else number
    term = tag(
        "td.term" + ".in-question" * is_asked,
        effect.label,
        " ",
        tag("span.quiet", effect.detail),
        title=effect.name,
        data_column=next(iter(names_in(*effect.coefficient.term)), ""),
    )
    estimate = tag("td.estimate", number(effect.estimate, 4) if math.isfinite(effect.estimate) else "")
    if effect.role in REMARKS:
        middle = [tag("td.remark", REMARKS[effect.role], colspan=2)]
    else:
        middle = [tag("td.measure", write(effect.value)), tag("td.interval", interval(effect.low, effect.high, write))]
    forest = tag("td.forest", _forest_marks(effect, None if effect.role in REMARKS else before, axis))
    lines = math.ceil((len(effect.label) + len(effect.detail)) / TERM_LETTERS)
    cells = [term, *middle, forest, estimate, tag("td", p_value(effect.p_value))]
    return CoefficientRow(cells, ROW_HEIGHT + LINE_HEIGHT * (lines - 1), is_asked=is_asked)


def _forest_marks(effect: Effect, before: Effect | None, axis: ForestAxis) -> Html:
    """The forest plot's dot and bar for one effect, over those of the previous fit."""
    marks = [tag("i.null", style=f"left:{axis.position(1 if axis.is_ratio else 0)}%")]
    for each, kind in ((before, "ghost"), (effect, "hollow" if effect.role == "interaction" else "solid")):
        if each is not None and not math.isnan(each.value):
            if not (math.isnan(each.low) or math.isnan(each.high)):
                left, right = axis.position(each.low), 100 - axis.position(each.high)
                marks.append(tag(f"i.bar.{kind}", style=f"left:{left}%;right:{right:.1f}%"))
            marks.append(tag(f"i.dot.{kind}", style=f"left:{axis.position(each.value)}%"))
    return tag("div.plot", *marks, aria_hidden="true")
