"""From coefficients to findings: average effects, tests of terms, means, slopes, risks and doses."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import glmcore
from glmcore.charts.comparison import MOST_ROWS, interval_plot, interval_plot_height
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.errors import listing
from glmcore.explain.averages import effect_label, held_values, scale_to_steps, step_for_column
from glmcore.explain.effects import measure_name, term_title
from glmcore.explain.labels import mean_title, reference_note, transformation_note
from glmcore.explain.numbers import format_value, interval, number, p_value, percent, ratio, short
from glmcore.formula.syntax import Node
from glmcore.models.model import Model
from glmcore.study import Study
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.exhibit_log import show_table
from glmcore.ui.components.widgets import NOTHING, draw_chart, pick_one, select_one, select_titled
from glmcore.ui.panels.new_rows import new_rows_panel
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

ADJUSTMENTS = {"tukey": "Tukey", "holm": "Holm", "none": "None"}
MOST_TO_PAIR, MOST_LEVELS = 200, 40


def effects_panel(work: Workspace, result: Result) -> None:
    model, inputs = result.model, result.inputs
    factors = [name for name in inputs.predictors if inputs.levels(name)]
    views: dict[str, tuple[Callable[[Workspace, Result], None], object]] = {
        "Average effects": (_average_effects_view, inputs.predictors),
        "Tests of terms": (_term_tests_view, inputs.predictors),
        "Means and contrasts": (_marginal_means_view, factors),
        "Slopes by level": (_slopes_view, len(inputs.predictors) > 1),
        "Risks": (_risks_view, (model.is_share or model.gives_risk_ratios) and inputs.predictors),
        "Dose for a response": (_effective_doses_view, model.is_share and len(factors) < len(inputs.predictors)),
        "Predict": (new_rows_panel, True),
    }
    offered = [name for name, (_, applies) in views.items() if applies]
    guarded(views[pick_one("Show", "effects-view", offered, offered[0], st.pills)][0])(work, result)


def average_effects(result: Result, level: float, steps: Mapping[Node, float], study: Study) -> pd.DataFrame:
    """The average marginal effects, each for its predictor's step, with those in question first."""
    per_one = partial(glmcore.marginal_effects, result.model, level=level, back_transform=True)
    table = scale_to_steps(result.kept(("average", level), per_one), result.columns, steps)
    return table.iloc[np.argsort(~table["column"].isin(study.effects).to_numpy(), kind="stable")]


def with_category(labels: list[str], table: pd.DataFrame, model: Model) -> list[str]:
    """The labels, each with its row's category of the response if the table has categories."""
    if "category" not in table:
        return labels
    pairs = zip(labels, map(model.category_title, table["category"]), strict=True)
    return [f"{label}, for {model.response_title} = {category}" for label, category in pairs]


def _estimate_rows(labels: list[str], table: pd.DataFrame, write: Callable[[float], str] = number) -> list[list[str]]:
    """A row of text for each estimate: its label, value, interval and any p-value."""
    tests = [[p_value(p)] for p in table["p_value"]] if "p_value" in table else [[]] * len(table)
    figures = table[["estimate", "conf_low", "conf_high"]].to_numpy()
    return [
        [label, write(value), interval(low, high, write), *test]
        for label, (value, low, high), test in zip(labels, figures, tests, strict=True)
    ]


def _table_and_plot(
    work: Workspace,
    result: Result,
    labels: list[str],
    table: pd.DataFrame,
    titles: tuple[str, str, str],
    null: float | None = 0,
    notes: Sequence[str] = (),
) -> None:
    """Draw a table of estimates beside a plot of their intervals. With a `null` of 1, its ratios are shown."""
    labels, shown = with_category(labels, table, result.model), table
    if null == 1:
        shown = table.assign(estimate=table["ratio"], conf_low=table["ratio_low"], conf_high=table["ratio_high"])
    left, right = st.columns(2, gap="large")
    measure = "Probability" if titles[2] == "probability" else titles[2]
    header = ["", measure, f"{percent(work.view.level)} interval", *(["p"] if "p_value" in table else [])]
    with left:
        rows = _estimate_rows(labels, shown, ratio if null == 1 else number)
        show_table(titles[0], header, rows, table.drop(columns="label", errors="ignore"), notes=notes)
    with right:
        draw_chart(interval_plot(labels, shown, titles, null), interval_plot_height(len(labels)))


def _response_unit(result: Result, exposures: Mapping[str, float | str] | None = None) -> str:
    return "probability" if result.model.categories else mean_title(result.model, exposures=exposures)


def _held_values_text(held: Mapping[str, float | str], result: Result) -> str:
    values = (format_value(value, result.columns[name].calendar, 4) for name, value in held.items())
    return listing(map(result.columns.labels.setting, held, values), 12)


def _average_effects_view(work: Workspace, result: Result) -> None:
    table = average_effects(result, work.view.level, dict(work.view.steps), work.study)
    how = ", each at its own exposure" if result.inputs.exposures else "; a level is set against its reference"
    titles = "Average marginal effects", f"Averaged over the rows{how}", f"Change in {_response_unit(result)}"
    notes = [transformation_note(result.model), _theta_note(result.model)]
    table, titles, null = _as_ratios_if_stratified(result.model, table, titles)
    _table_and_plot(work, result, table["label"].tolist(), table, titles, null, notes)


def _as_ratios_if_stratified(
    model: Model, table: pd.DataFrame, titles: tuple[str, str, str]
) -> tuple[pd.DataFrame, tuple[str, str, str], float]:
    """The effects, their titles and their null value. Those of a Cox or matched model are logs of ratios."""
    if not model.stratified:
        return table, titles, 0
    ratios = np.exp(table[["estimate", "conf_low", "conf_high"]].to_numpy()).T
    table = table.assign(**dict(zip(("ratio", "ratio_low", "ratio_high"), ratios, strict=True)))
    return table, (*titles[:2], measure_name(model, model.parts[0])), 1


def _theta_note(model: Model) -> str:
    """A note for a negative binomial whose contrasts allow for estimating θ, as its coefficients do not; or ""."""
    if "theta" not in model.shape or model.errors.for_contrasts is model.errors.inference:
        return ""
    return "These allow for estimating θ from few rows. For R's figures, choose large-sample errors in the sidebar."


def _term_tests_view(work: Workspace, result: Result) -> None:
    tests = result.kept("terms", lambda: glmcore.term_tests(result.model))
    within = tests.get("df_denominator", pd.Series(np.nan, tests.index))
    rows = []
    for row, df in zip(tests.itertuples(), within, strict=True):
        degrees = short(row.df, 3) + f" and {short(df, 3)}" * (df < np.inf)
        rows.append(
            [term_title(result.model, row.Index), degrees, number(row.statistic, 4), p_value(row.p_value), row.test]
        )
    note = "Type II: each term is tested given all the others, except those that contain it."
    header = ["Term", "df", "Statistic", "p", "Test"]
    with st.columns([1.5, 1])[0]:
        show_table("Tests of terms", header, rows, tests, {4}, [note, _theta_note(result.model)])


def _marginal_means_view(work: Workspace, result: Result) -> None:
    model, level, inputs = result.model, work.view.level, result.inputs
    factors = work.study.effects_first(name for name in inputs.predictors if inputs.levels(name))
    title = model.labels.title
    with st.container(horizontal=True):
        by, within = select_titled("For each level of", "means-by", factors, factors[0], title), NOTHING
        if others := [name for name in factors if name != by]:
            select = partial(select_titled, title=lambda name: "Nothing else" if name == NOTHING else title(name))
            within = select("And each level of", "means-within", [NOTHING, *others], NOTHING)
        adjust = select_one("Adjust for many pairs", "adjust", list(ADJUSTMENTS), "tukey", format_func=ADJUSTMENTS.get)
    names = [by] if within == NOTHING else [within, by]
    means = glmcore.marginal_means(model, names, level=level, back_transform=True)
    exposures, notes = (
        held_values(means),
        [*means.attrs["notes"], transformation_note(model), reference_note(model), _theta_note(model)],
    )
    if exposures:
        held = _held_values_text(exposures, result)
        notes.append(f"The means, and any differences, are at the mean exposure: {held}.")
    labels = [", ".join(map(model.labels.setting, names, map(str, np.atleast_1d(cell)))) for cell in means.index]
    hint = "Other factors' levels weigh equally; numbers are at their means"
    titles = f"Marginal means by {listing(map(title, names))}", hint, _response_unit(result, exposures)
    _table_and_plot(work, result, labels, means, titles, None, notes)
    if len(inputs.levels(by)) > MOST_LEVELS or len(means) > MOST_TO_PAIR:
        st.caption(f"Pairs are listed for up to {MOST_TO_PAIR} means, of a factor with up to {MOST_LEVELS} levels.")
    else:
        _pairwise_contrasts(work, result, by, None if within == NOTHING else within, adjust)


def _pairwise_contrasts(work: Workspace, result: Result, by: str, within: str | None, adjust: str) -> None:
    """Draw the contrasts between a factor's levels. As in emmeans, each level of `within` is adjusted on its own."""
    model, level, name = result.model, work.view.level, result.model.labels.title
    contrasts = partial(glmcore.contrasts, model, by, adjust, level=level, back_transform=True)
    if within is None:
        pairs = contrasts()
        places = [""] * len(pairs)
    else:
        each = {at: contrasts({within: at}) for at in result.inputs.levels(within)}
        pairs = pd.concat(each, names=[within])
        places = [f", at {model.labels.setting(within, at)}" for at in pairs.index.get_level_values(0)]
    is_ratio = "ratio" in pairs
    sign = "/" if is_ratio else "−"
    firsts, seconds = (model.labels.levels(by, pairs[side]) for side in ("first", "second"))
    labels = [f"{name(by)}: {a} {sign} {b}{at}" for a, b, at in zip(firsts, seconds, places, strict=True)]
    measure = ("Odds ratio" if model.link.name == "logit" else "Ratio") if is_ratio else "Difference"
    on_link = not is_ratio and model.predictions.averaging_scale == "link" and model.link.name != "identity"
    measure += " on the link scale" if on_link else " in probability" if model.categories else ""
    measure += f" in {model.response_title}" * bool(model.back_transform and not is_ratio and not on_link)
    hint = "Not adjusted for the number of pairs"
    if adjust != "none":
        hint = f"{ADJUSTMENTS[adjust]}'s intervals and p-values allow for the number of pairs"
    title = f"Contrasts of {name(by)}" + (f" within {name(within)}" if within else "")
    scope = f" within each level of {name(within)}" if within and adjust != "none" else ""
    notes = [f"{hint}{scope}.", _theta_note(model)]
    _table_and_plot(work, result, labels, pairs, (title, hint, measure), int(is_ratio), notes)


def _slopes_view(work: Workspace, result: Result) -> None:
    """Draw one predictor's effect at each level of another."""
    model, inputs, level = result.model, result.inputs, work.view.level
    title = model.labels.title
    with st.container(horizontal=True):
        names = work.study.effects_first(inputs.predictors)
        of = select_titled("The effect of", "slope-of", names, names[0], title)
        others = [name for name in inputs.predictors if name != of]
        by = select_titled("At each level of", "slope-by", others, others[-1], title)
    per_one = glmcore.slopes(model, of, by, level=level, back_transform=True)
    table = scale_to_steps(per_one, result.columns, dict(work.view.steps))
    places = (at if isinstance(at, str) else short(at, 4) for at in table["at"])
    labels = [f"{label}, at {model.labels.setting(by, at)}" for label, at in zip(table["label"], places, strict=True)]
    left, right = st.columns(2, gap="large")
    with left:
        header = ["", f"Change in {_response_unit(result)}", f"{percent(level)} interval", "p"]
        rows = _estimate_rows(with_category(labels, table, model), table)
        show_table(f"The effect of {title(of)} by {title(by)}", header, rows, table.drop(columns="label"))
    with right:
        view = CurveView(of, None if model.categories else by, level=level)
        draw_chart(fitted_curve_plot(model, inputs, inputs.scenario(work.view.what_if), view, None), 280)


def _risks_view(work: Workspace, result: Result) -> None:
    """Draw each predictor's risk difference and risk ratio."""
    level, rows, tables = work.view.level, [], []
    for name in (names := work.study.effects_first(result.inputs.predictors))[:MOST_ROWS]:
        step = step_for_column(name, result.columns, dict(work.view.steps))
        table = result.kept(("risks", name, step, level), partial(glmcore.risks, result.model, [name], step, level))
        tables.append(table.assign(per=np.where(table["level"] == "", step, np.nan)))
        differences, ratios = (table[table["measure"] == measure] for measure in ("difference", "ratio"))
        labels = [effect_label(name, each, step, result.columns) for each in differences["level"]]
        pairs = zip(_estimate_rows(labels, differences), _estimate_rows(labels, ratios, ratio), strict=True)
        rows += [of_difference[:3] + of_ratio[1:3] for of_difference, of_ratio in pairs]
    span = f"{percent(level)} interval"
    note = "Every row's risk is predicted both ways, and averaged. Not valid for a case-control sample."
    note += f" These are the first {MOST_ROWS} of {len(names):,} predictors." * (len(names) > MOST_ROWS)
    show_table("Risks", ["", "Risk difference", span, "Risk ratio", span], rows, pd.concat(tables), notes=[note])


def _effective_doses_view(work: Workspace, result: Result) -> None:
    """Draw the doses at which the event has given probabilities, such as the LD50."""
    scales = work.study.effects_first(name for name in result.inputs.predictors if not result.inputs.levels(name))
    labels = result.model.labels
    with st.container(horizontal=True, gap="large"):
        name = select_titled("Dose", "dose-of", scales, scales[0], labels.title)
        chosen = st.slider("Probability of the event", 0.01, 0.99, 0.5, 0.01, key="dose-probability", width=300)
    others = {other: value for other, value in result.inputs.scenario(work.view.what_if).items() if other != name}
    table = glmcore.effective_dose(result.model, name, sorted({0.1, 0.5, 0.9, chosen}), others, work.view.level)
    calendar = result.columns[name].calendar
    write = calendar.text if calendar else partial(number, digits=4)
    rows = _estimate_rows([percent(p) for p in table.index], table, write)
    for row, is_outside in zip(rows, table["extrapolated"], strict=True):
        row.append("outside the data" if is_outside else "")
    note = "The 50% dose is the LD50. Intervals are Fieller's."
    note += f" The doses are at {_held_values_text(held_values(table), result)}, which What if can change." * bool(
        others
    )
    header = ["Probability", labels.with_unit(name), f"{percent(work.view.level)} interval", ""]
    with st.columns([1.5, 1])[0]:
        show_table(f"Effective doses of {labels.title(name)}", header, rows, table, notes=[note])
