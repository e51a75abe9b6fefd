"""The pictures of a step that are not charts: tables, words and panels."""

import math
from collections.abc import Callable, Sequence

import streamlit as st

from glmcore.comparison.compare import compare
from glmcore.explain.numbers import MISSING, fixed, number, short
from glmcore.explain.sentences import sentences
from glmcore.explain.summary import summary
from glmcore.explain.validation import MEASURES, figure
from glmcore.lessons.panels import panels
from glmcore.ui.components.escaping import tag
from glmcore.ui.panels.coefficients import coefficient_panel, effects_of
from glmcore.ui.session.workspace import View
from glmcore.ui.teaching.labs import still_panel
from glmcore.ui.teaching.open_lesson import Slide

MOST_LINES = 12


def _table(rows: Sequence[Sequence[str]], kind: str) -> None:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in rows[0])))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows[1:]))
    st.html(tag(f"table.lesson.{kind}", head, body))


def _own_table(slide: Slide, height: int) -> None:
    _table([[slide.html(cell) for cell in row] for row in slide.step.table], "worded")


def _estimates(slide: Slide, height: int) -> None:
    tables = [slide.fit(name).coefficients(slide.step.level) for name in slide.step.models]

    def cell(estimate: float, error: float) -> str:
        return tag(
            "span", number(estimate, 4), " ", tag("span.quiet", "" if math.isnan(error) else f"({number(error)})")
        )

    rows = [
        [term, *(cell(*t.loc[term, ["estimate", "std_error"]]) if term in t.index else MISSING for t in tables)]
        for term in list(dict.fromkeys(term for table in tables for term in table.index))[:MOST_LINES]
    ]
    _table([["Estimate (standard error)", *map(slide.label, slide.step.models)], *rows], "figures")


def _compare(slide: Slide, height: int) -> None:
    """Deviances of different families are on different scales, so they show only within one."""
    models = [slide.fit(name).model for name in slide.step.models]
    alike = len({(model.family.name, model.n, *model.shape.values()) for model in models}) == 1
    rows = [["Model", "Parameters", *["Deviance"] * alike, "AIC", "Above the best"]]
    for name, model, scores in zip(
        slide.step.models, models, compare(*models)[["aic", "delta_aic"]].to_numpy(), strict=True
    ):
        written = [fixed(score) if math.isfinite(score) else MISSING for score in scores]
        rows.append(
            [slide.label(name), short(model.fit.parameter_count, 3), *[fixed(model.fit.deviance, 2)] * alike, *written]
        )
    _table(rows, "figures")


def _words(slide: Slide, height: int) -> None:
    result = slide.fit(slide.model)
    told = sentences(result.model, effects_of(result, View(level=slide.step.level)), slide.step.level)
    st.html(tag("ul.said", *[tag("li", line) for _, lines in told for line in lines][:MOST_LINES]))


def _verdict(slide: Slide, height: int) -> None:
    found = [f for f in slide.fit(slide.model).findings if f.status != "ok"][:2]
    lines = [tag("li", tag("b", finding.message), " ", finding.advice) for finding in found]
    st.html(tag("ul.said", *(lines or [tag("li", "The checks find no fault.")])))


def _validation(slide: Slide, height: int) -> None:
    """Only the measures that all the models share, and mean the same by."""
    step, fits = slide.step, [slide.fit(name) for name in slide.step.models]
    tables = [slide.values.validation(each, step.by) for each in fits]
    alike = len({(each.model.family.name, *each.model.shape.values()) for each in fits}) == 1
    shared = [
        name for name in tables[0].index if all(name in t.index for t in tables) and (alike or name != "deviance")
    ]

    def cell(name: str, apparent: float, validated: float) -> str:
        before = tag("span.quiet", f"{figure(name, apparent)} → " if math.isfinite(apparent) else "")
        return tag("span.computed", before, figure(name, validated))

    rows = [
        [MEASURES[name][0], *(cell(name, *t.loc[name, ["apparent", "estimate"]]) for t in tables)] for name in shared
    ]
    _table([["Apparent → validated", *map(slide.label, step.models)], *rows], "figures")


def _panels(slide: Slide, height: int) -> None:
    step, fits = slide.step, {slide.label(name): slide.fit(name) for name in slide.step.models}
    inputs = next(iter(fits.values())).inputs
    along = step.along or next((name for name in inputs.predictors if not inputs.levels(name)), "")
    models = {label: (each, slide.values.scenario(each)) for label, each in fits.items()}
    still_panel(panels(models, along, step.by or ""), f"panels-{slide.key}")


TEXT_PICTURES: dict[str, Callable[[Slide, int], object]] = {
    "table": _own_table,
    "estimates": _estimates,
    "compare": _compare,
    "panels": _panels,
    "words": _words,
    "verdict": _verdict,
    "validation": _validation,
    "summary": lambda slide, _: st.html(tag("pre.summary", summary(slide.fit(slide.model).model), tabindex="0")),
    "coefficients": lambda slide, height: coefficient_panel(
        slide.fit(slide.model), None, View(level=slide.step.level), height
    ),
}
