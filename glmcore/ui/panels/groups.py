"""A mixed model's groups: how much they differ, beside the coefficients, and each one's effect, in a tab."""

from functools import partial

import streamlit as st

from glmcore.charts import groups as charts
from glmcore.explain.groups import how_groups_differ, variance_rows
from glmcore.explain.numbers import percent
from glmcore.export.adapters.r.mixed import MOST_NODES, ClmmAdapter, GlmerAdapter
from glmcore.formula.editing import write_formula
from glmcore.models.mixed.notes import singular_terms
from glmcore.models.model import Model
from glmcore.tables.groups import variance_components
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.widgets import draw_chart, select_one
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

ROW_HEIGHT, TEXT_HEIGHT, CHART_HEIGHT = 23, 44, 260


class VariancePanel:
    """A mixed model's variance components, drawn at once without intervals, and with them when all else is drawn."""

    def __init__(self, work: Workspace, result: Result) -> None:
        self.work, self.result, self.model, self.level = work, result, result.model, work.view.level
        self.estimates = result.kept("variances", lambda: variance_components(self.model, interval=None))

    @property
    def height(self) -> int:
        return ROW_HEIGHT * (len(variance_rows(self.model, self.estimates)) + 1) + TEXT_HEIGHT

    def draw(self) -> None:
        self.place = st.html(self._html())
        for i, boundary in enumerate(
            singular_terms(self.model.random_effects.terms, self.model.random_effects.effects)
        ):
            simpler = write_formula(boundary.simplified(self.model.design.formula))
            with st.container(key=f"boundary-{i}", gap=None):
                st.html(tag("p.small", boundary.sentence))
                change = partial(self.work.change, boundary.label, formula=simpler)
                st.button(escape_markdown(boundary.label), key=f"simpler-{i}", on_click=change)

    def add_intervals(self) -> None:
        if not self.result.has(key := ("variances", self.level)):
            self.result.kept(key, lambda: variance_components(self.model, self.level))
            self.place.html(self._html())

    def _html(self) -> str:
        key, model = ("variances", self.level), self.model
        table = self.result.kept(key, lambda: self.estimates) if self.result.has(key) else self.estimates
        counts = ", ".join(f"{groups.count:,}" for groups in model.random_effects.groupings)
        interval = tag("th", "" if model.correlation or model.imputation else f"{percent(self.level)} profile interval")
        rows = [tag("tr", tag("th.term", f"Groups ({counts})"), tag("th", "Estimate"), interval)]
        for each in variance_rows(model, table):
            term = tag("td.term", each.label, " ", tag("span.quiet", each.detail))
            span = "…" if each.interval == "" and table is self.estimates else each.interval or ""
            rows.append(tag("tr", term, tag("td.measure", each.value), tag("td", span)))
        describe = partial(how_groups_differ, model, self.result.inputs, self.level)
        note = self.result.kept(("differ", self.level), describe), " ", tag("span.quiet", _how_to_match_r(model))
        return tag("div.groups-panel", tag("table.coefficients", *rows), tag("p.small", *note))


def _how_to_match_r(model: Model) -> str:
    """A sentence on how to get the same figures in R, whose default is Laplace's approximation; or ""."""
    if model.imputation:
        return "These are means over the filled sets. Their profile intervals do not pool."
    if model.random_effects.nodes == 1 or model.smooths:
        return ""
    for adapter, function in ((GlmerAdapter, "glmer"), (ClmmAdapter, "clmm")):
        if model.family.name in adapter.families:
            return f"To match in R, give {function} nAGQ = {model.spec.quadrature or MOST_NODES}."
    return "To match glmmTMB, choose Laplace's approximation."


def group_effects_panel(work: Workspace, result: Result) -> None:
    if not (effects := result.kept("group effects", lambda: charts.varying_group_effects(result.model))):
        st.html(tag("p.quiet", "The groups differ no more than chance would make them, so every effect is zero."))
        return
    first = next(iter(effects))
    chosen = select_one("Effect", "group-effect", list(effects), first, width=320) if len(effects) > 1 else first
    effect, level = effects[chosen], work.view.level
    drawn = result.kept(
        ("group charts", chosen, level),
        lambda: (charts.caterpillar_plot(effect, level), charts.group_qq_plot(effect), charts.shrinkage_plot(effect)),
    )
    with st.container(horizontal=True, key="plot-grid"):
        for key, chart in zip(("caterpillar", "group-qq", "shrinkage"), drawn, strict=True):
            draw_chart(chart, CHART_HEIGHT, key)
