"""The pictures of a step that are not charts: tables, words and panels."""

import math
from collections.abc import Callable, Sequence

import streamlit as st

from glmcore.comparison.compare import compare
from glmcore.explain.answer import effect_answers
from glmcore.explain.numbers import MISSING, fixed, number, short
from glmcore.explain.sentences import effect_sentences
from glmcore.explain.summary import summary
from glmcore.explain.validation import MEASURES, format_measure
from glmcore.lessons.group_panels import group_panels_scene
from glmcore.study import NO_STUDY
from glmcore.ui.components.escaping import tag
from glmcore.ui.panels.coefficients import cached_effects, coefficient_panel
from glmcore.ui.session.workspace import View
from glmcore.ui.teaching.labs import draw_static_scene
from glmcore.ui.teaching.open_lesson import Slide

MOST_LINES = 12


def _draw_table(rows: Sequence[Sequence[str]], kind: str) -> None:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in rows[0])))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows[1:]))
    st.html(tag(f"table.lesson.{kind}", head, body))


def _draw_markdown_table(slide: Slide, height: int) -> None:
    _draw_table([[slide.html(cell) for cell in row] for row in slide.step.table], "worded")


def _draw_estimates(slide: Slide, height: int) -> None:
    tables = [slide.fit(name).coefficients(slide.step.level) for name in slide.step.models]

    def cell(estimate: float, error: float) -> str:
        bracketed = "" if math.isnan(error) else f"({number(error)})"
        return tag("span", number(estimate, 4), " ", tag("span.quiet", bracketed))

    rows = [
        [term, *(cell(*t.loc[term, ["estimate", "std_error"]]) if term in t.index else MISSING for t in tables)]
        for term in list(dict.fromkeys(term for table in tables for term in table.index))[:MOST_LINES]
    ]
    _draw_table([["Estimate (standard error)", *map(slide.label, slide.step.models)], *rows], "figures")


def _draw_comparison(slide: Slide, height: int) -> None:
    """Draw the models' AICs, and their deviances if they are of one family and so on one scale."""
    models = [slide.fit(name).model for name in slide.step.models]
    same_family = len({(model.family.name, model.n, *model.shape.values()) for model in models}) == 1
    rows = [["Model", "Parameters", *["Deviance"] * same_family, "AIC", "Above the best"]]
    aics = compare(*models)[["aic", "delta_aic"]].to_numpy()
    for name, model, scores in zip(slide.step.models, models, aics, strict=True):
        written = [fixed(score) if math.isfinite(score) else MISSING for score in scores]
        deviance = [fixed(model.fit.deviance, 2)] * same_family
        rows.append([slide.label(name), short(model.fit.parameter_count, 3), *deviance, *written])
    _draw_table(rows, "figures")


def _draw_sentences(slide: Slide, height: int) -> None:
    result = slide.fit(slide.model)
    sections = effect_sentences(result.model, cached_effects(result, View(level=slide.step.level)), slide.step.level)
    st.html(tag("ul.said", *[tag("li", line) for _, lines in sections for line in lines][:MOST_LINES]))


def _draw_findings(slide: Slide, height: int) -> None:
    found = [
        f for f in slide.fit(slide.model).findings(slide.open_lesson.study(slide.model) or NO_STUDY) if f.status != "ok"
    ][:2]
    lines = [tag("li", tag("b", finding.message), " ", finding.advice) for finding in found]
    st.html(tag("ul.said", *(lines or [tag("li", "The checks find no fault.")])))


def _draw_answer(slide: Slide, height: int) -> None:
    result, study, level = slide.fit(slide.model), slide.open_lesson.study(slide.model) or NO_STUDY, slide.step.level
    answers = effect_answers(result.model, cached_effects(result, View(level=level)), study, level)
    lines = [tag("li", tag("b", f"{each.conclusion}. "), each.text) for each in answers]
    st.html(tag("ul.said", *(lines or [tag("li", "This model has no effect that the lesson's study asks about.")])))


def _draw_validation(slide: Slide, height: int) -> None:
    """Draw the apparent and validated values of the measures that all the models share and mean the same by."""
    step, fits = slide.step, [slide.fit(name) for name in slide.step.models]
    tables = [slide.values.validation(each, step.by) for each in fits]
    same_family = len({(each.model.family.name, *each.model.shape.values()) for each in fits}) == 1
    shared = [m for m in tables[0].index if all(m in t.index for t in tables) and (same_family or m != "deviance")]

    def cell(name: str, apparent: float, validated: float) -> str:
        before = tag("span.quiet", f"{format_measure(name, apparent)} → " if math.isfinite(apparent) else "")
        return tag("span.computed", before, format_measure(name, validated))

    rows = [[MEASURES[m][0], *(cell(m, *t.loc[m, ["apparent", "estimate"]]) for t in tables)] for m in shared]
    _draw_table([["Apparent → validated", *map(slide.label, step.models)], *rows], "figures")


def _draw_group_panels(slide: Slide, height: int) -> None:
    step, fits = slide.step, {slide.label(name): slide.fit(name) for name in slide.step.models}
    inputs = next(iter(fits.values())).inputs
    along = step.along or next((name for name in inputs.predictors if not inputs.levels(name)), "")
    models = {label: (each, slide.values.scenario(each)) for label, each in fits.items()}
    draw_static_scene(group_panels_scene(models, along, step.by or ""), f"panels-{slide.key}")


TEXT_PICTURES: dict[str, Callable[[Slide, int], object]] = {
    "table": _draw_markdown_table,
    "estimates": _draw_estimates,
    "compare": _draw_comparison,
    "panels": _draw_group_panels,
    "words": _draw_sentences,
    "verdict": _draw_findings,
    "finding": _draw_answer,
    "validation": _draw_validation,
    "summary": lambda slide, _: st.html(tag("pre.summary", summary(slide.fit(slide.model).model), tabindex="0")),
    "coefficients": lambda slide, height: coefficient_panel(
        slide.fit(slide.model), None, View(level=slide.step.level), height
    ),
}
