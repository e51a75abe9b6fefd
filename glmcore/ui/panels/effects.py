"""From coefficients to findings: average effects, tests of terms, risks and doses."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import glmcore
from glmcore.charts.comparison import MOST_ROWS
from glmcore.effects.moderation import interacting_pairs
from glmcore.effects.scenario import leading_predictors
from glmcore.explain.anova import anova_table
from glmcore.explain.averages import effect_label, held_values, scale_to_steps, step_for_column
from glmcore.explain.effects import measure_name
from glmcore.explain.labels import transformation_note
from glmcore.explain.numbers import number, percent, ratio
from glmcore.formula.syntax import Node
from glmcore.models.model import Model
from glmcore.study import Study
from glmcore.ui.components.exhibit_log import record_call, show_table, show_worded
from glmcore.ui.components.widgets import control, select_titled
from glmcore.ui.panels.estimates import (
    change_paper,
    estimate_rows,
    held_values_text,
    response_unit,
    style_control,
    table_and_plot,
    table_style,
    theta_note,
)
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

DOSE = re.compile(r"(?i)dos[eai]|conc|intensit|stimul")


def average_effects(result: Result, level: float, steps: Mapping[Node, float], study: Study) -> pd.DataFrame:
    """The average marginal effects, each for its predictor's step, with those in question first."""
    model = result.model
    # A penalised model may have thousands of predictors, most of which it leaves out.
    names = leading_predictors(model, only_kept=True)[:MOST_ROWS] if model.penalty else None
    per_one = partial(glmcore.marginal_effects, model, names, level=level, back_transform=True)
    table = scale_to_steps(result.kept(("average", level), per_one), result.columns, steps)
    return table.iloc[np.argsort(~table["column"].isin(study.effects).to_numpy(), kind="stable")]


def average_effects_view(work: Workspace, result: Result) -> None:
    table = average_effects(result, work.view.level, dict(work.view.steps), work.study)
    how = ", each at its own exposure" if result.inputs.exposures else "; a level is set against its reference"
    titles = "Average marginal effects", f"Averaged over the rows{how}", f"Change in {response_unit(result)}"
    notes = [transformation_note(result.model), theta_note(result.model)]
    table, titles, null = _as_ratios_if_stratified(result.model, table, titles)
    table_and_plot(work, result, table["label"].tolist(), table, titles, null, notes)
    record_call("marginal_effects", level=work.view.level, back_transform=True)


def _as_ratios_if_stratified(
    model: Model, table: pd.DataFrame, titles: tuple[str, str, str]
) -> tuple[pd.DataFrame, tuple[str, str, str], float]:
    """The effects, their titles and their null value. Those of a Cox or matched model are logs of ratios."""
    if not model.stratified:
        return table, titles, 0
    ratios = np.exp(table[["estimate", "conf_low", "conf_high"]].to_numpy()).T
    table = table.assign(**dict(zip(("ratio", "ratio_low", "ratio_high"), ratios, strict=True)))
    return table, (*titles[:2], measure_name(model, model.parts[0])), 1


def term_tests_view(work: Workspace, result: Result) -> None:
    model, paper = result.model, work.view.paper
    with st.container(horizontal=True):
        if interacting_pairs(model):  # without an interaction, the two types are the same
            box = {"options": [2, 3], "format_func": {2: "II", 3: "III"}.get, "required": True}
            control(
                st.segmented_control,
                "Type",
                "test-type",
                paper.test_type,
                lambda kind: change_paper(work, test_type=kind),
                **box,
            )
        style_control(work)
    tests = result.kept(("terms", paper.test_type), lambda: glmcore.term_tests(model, paper.test_type))
    table = anova_table(model, tests, paper.test_type, table_style(work))
    with st.container(width=760):
        show_worded(table._replace(note=f"{table.note} {theta_note(model)}".strip()))
    record_call("term_tests", type=paper.test_type)


def is_bioassay(result: Result) -> bool:
    """Whether a dose for a response has a meaning: batches were each given one, or a predictor is named as one."""
    model, inputs = result.model, result.inputs
    numbers = [name for name in inputs.predictors if result.columns[name].is_scale and not inputs.levels(name)]
    is_batched = model.response.trials is not None and model.response.trials.max() > 1
    is_named = any(DOSE.search(model.labels.with_name(name)) for name in numbers)
    return bool(model.is_share and numbers and (is_batched or is_named))


def risks_view(work: Workspace, result: Result) -> None:
    """Draw each predictor's risk difference and risk ratio."""
    level, rows, tables, steps = work.view.level, [], [], {}
    for name in (names := work.study.effects_first(result.inputs.predictors))[:MOST_ROWS]:
        step = steps[name] = step_for_column(name, result.columns, dict(work.view.steps))
        table = result.kept(("risks", name, step, level), partial(glmcore.risks, result.model, [name], step, level))
        tables.append(table.assign(per=np.where(table["level"] == "", step, np.nan)))
        differences, ratios = (table[table["measure"] == measure] for measure in ("difference", "ratio"))
        labels = [effect_label(name, each, step, result.columns) for each in differences["level"]]
        pairs = zip(estimate_rows(work, labels, differences), estimate_rows(work, labels, ratios, ratio), strict=True)
        rows += [of_difference[:3] + of_ratio[1:3] for of_difference, of_ratio in pairs]
    span = table_style(work).limits_title(level)
    note = "Every row's risk is predicted both ways, and averaged. Not valid for a case-control sample."
    note += f" These are the first {MOST_ROWS} of {len(names):,} predictors." * (len(names) > MOST_ROWS)
    show_table("Risks", ["", "Risk difference", span, "Risk ratio", span], rows, pd.concat(tables), notes=[note])
    for name, step in steps.items():
        record_call("risks", columns=[name], step=step, level=level)


def effective_doses_view(work: Workspace, result: Result) -> None:
    """Draw the doses at which the event has given probabilities, such as the LD50."""
    scales = work.study.effects_first(name for name in result.inputs.predictors if not result.inputs.levels(name))
    labels = result.model.labels
    with st.container(horizontal=True, gap="large"):
        name = select_titled("Dose", "dose-of", scales, scales[0], labels.title)
        chosen = st.slider("Probability of the event", 0.01, 0.99, 0.5, 0.01, key="dose-probability", width=300)
    others = {other: value for other, value in result.inputs.scenario(work.view.what_if).items() if other != name}
    probabilities = sorted({0.1, 0.5, 0.9, chosen})
    table = glmcore.effective_dose(result.model, name, probabilities, others, work.view.level)
    calendar = result.columns[name].calendar
    write = calendar.text if calendar else partial(number, digits=4)
    rows = estimate_rows(work, [percent(p) for p in table.index], table, write)
    for row, is_outside in zip(rows, table["extrapolated"], strict=True):
        row.append("outside the data" if is_outside else "")
    note = "The 50% dose is the LD50. Intervals are Fieller's."
    note += f" The doses are at {held_values_text(held_values(table), result)}, which What if can change." * bool(
        others
    )
    header = ["Probability", labels.with_unit(name), table_style(work).limits_title(work.view.level), ""]
    with st.columns([1.5, 1])[0]:
        show_table(f"Effective doses of {labels.title(name)}", header, rows, table, notes=[note])
    record_call("effective_dose", column=name, probabilities=probabilities, at=others, level=work.view.level)
