"""Pinned models side by side."""

import math
from functools import partial

import pandas as pd
import streamlit as st

from glmcore.charts.comparison import overlaid_curves
from glmcore.charts.counts import overlaid_rootograms
from glmcore.charts.curve import CurveView
from glmcore.comparison.compare import compare
from glmcore.comparison.rows import on_common_rows
from glmcore.diagnosis import rootogram
from glmcore.effects.scenario import Inputs
from glmcore.errors import InputError, listing
from glmcore.explain.labels import model_title, outcome_title
from glmcore.explain.numbers import MISSING, fixed, number, p_value, percent, short
from glmcore.models.base import Model
from glmcore.preparation.steps import Steps
from glmcore.saving.choices import Pin
from glmcore.tables.coefficients import coefficients
from glmcore.ui.compare.common import download
from glmcore.ui.panels.verdict import verdict_title
from glmcore.ui.revision import open_pin
from glmcore.ui.source import Result
from glmcore.ui.state import Workspace
from glmcore.ui.text import markdown, plain_table, tag
from glmcore.ui.widgets import draw, pick_one

FOLDS = 10
MOST_ROWS_TO_VALIDATE_UNASKED = 20_000
MOST_COEFFICIENTS = 200


def pinned_panel(work: Workspace) -> None:
    results = _listed(work)
    if len(results) < 2:
        st.html(tag("p.empty", "Pin two or more models to set them side by side. Each model page has a Pin button."))
        return
    models = dict(zip(results, on_common_rows([result.model for result in results.values()]), strict=True))
    _scores(results, models)
    left, right = st.columns([1, 1.1], gap="large")
    with left:
        _coefficients(models)
    with right:
        _pictures(work, results, models)


def _listed(work: Workspace) -> dict[str, Result]:
    analysis = work.analysis
    assert analysis is not None
    earlier, results, fits = work.fits.get("pins", {}), {}, {}
    with st.container(key="pins"):
        for pin in analysis.pins:
            spec, steps = pin.model.spec, pin.model.after(pin.steps)
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                restricted = " on restricted rows" if spec.ranges or spec.without else ""
                st.html(
                    tag(
                        "p",
                        tag("b", f"{pin.name} "),
                        model_title(spec),
                        restricted,
                        " ",
                        tag("code.formula", spec.formula),
                        tag("span.quiet.small", _other_steps(pin, analysis.steps)),
                    )
                )
                refusal, key = None, (analysis.base, steps, spec)
                try:
                    fits[key] = results[pin.name] = earlier.get(key) or work.prepared(analysis.base, steps).fit(spec)
                except InputError as error:
                    refusal = error
                st.button("Open", key=f"open-{pin.name}", on_click=_open, args=(work, pin), type="tertiary")
                st.button("Unpin", key=f"unpin-{pin.name}", on_click=work.unpin, args=(pin.name,), type="tertiary")
            if refusal:
                st.warning(markdown(f"{pin.name} no longer fits. {refusal}"))
    work.fits["pins"] = fits
    if work.spec is not None and analysis.can_pin:
        st.button(
            markdown(f"Pin the current model, {work.spec.formula[:80]}"), icon=":material/keep:", on_click=work.pin
        )
    return results


def _other_steps(pin: Pin, present: Steps) -> str:
    more = [f"“{step.sentence()}”" for step in pin.steps if step not in present]
    fewer = [f"“{step.sentence()}”" for step in present if step not in pin.steps]
    ways = [f"{word} {listing(steps, 2)}" for word, steps in (("with", more), ("without", fewer)) if steps]
    return f" · pinned {' and '.join(ways)}" if ways else ""


def _open(work: Workspace, pin: Pin) -> None:
    try:
        open_pin(work, pin)
    except InputError as error:
        work.say(f"{pin.name} cannot be opened. {error}")


def _scores(results: dict[str, Result], models: dict[str, Model]) -> None:
    first = next(iter(results.values()))
    validate = first.model.n <= MOST_ROWS_TO_VALIDATE_UNASKED or st.toggle("Cross-validate", key="validate")
    key = "comparison", tuple(result.identity for result in results.values()), validate
    table = first.kept(key, lambda: compare(*(r.model for r in results.values()), folds=FOLDS if validate else None))
    rows = []
    for (name, result), row in zip(results.items(), table.itertuples(), strict=True):
        test = (
            MISSING
            if math.isnan(row.p_value)
            else f"{'F' if row.test == 'F' else 'χ²'} = {number(row.statistic)}, {short(row.df, 3)} df"
        )
        weight = MISSING if math.isnan(row.aic_weight) else percent(round(row.aic_weight, 2))
        figures = [
            number(row.n),
            short(row.parameters, 3),
            fixed(row.aic),
            fixed(row.delta_aic),
            weight,
            fixed(row.bic),
        ]
        rows.append([name, *figures, number(row.log_score, 4), test, p_value(row.p_value), verdict_title(result)])
    header = [
        "Model",
        "Rows",
        "Parameters",
        "AIC",
        "ΔAIC",
        "AIC weight",
        "BIC",
        "Log score",
        "Against the one above",
        "p",
        "Verdict",
    ]
    notes = [f"{name}: {note}" for name, note in zip(results, table["note"], strict=True) if note]
    notes += [
        f"{name}: the test is a {kind}."
        for name, kind in zip(results, table["test"], strict=True)
        if "boundary" in kind
    ]
    reading = f"Lower AIC and BIC are better. A higher log score, from {FOLDS}-fold cross-validation, is better."
    st.html(
        tag(
            "div",
            plain_table(header, rows, words={10}),
            *(tag("p.quiet.small.after", note) for note in [reading, *notes]),
        )
    )
    download(table.assign(model=list(results)).set_index("model"), "Comparison")


def _coefficients(models: dict[str, Model]) -> None:
    columns = {}
    for name, model in models.items():
        table = coefficients(model, interval="wald")
        # A count part's coefficients stand beside those of a plain count model.
        terms = [c.name.removeprefix("count_") if c.part == "count" else c.name for c in model.coefficients]
        cells = [
            number(b) + (f" ({number(se, 2)})" if se > 0 else "")
            for b, se in table[["estimate", "std_error"]].to_numpy()
        ]
        columns[name] = pd.Series(cells, terms).loc[
            lambda cells: ~cells.index.duplicated() & ~cells.index.str.startswith("s(")
        ]
    joined = pd.concat(columns, axis=1).fillna("").iloc[:MOST_COEFFICIENTS]
    links = {model.parts[0].link for model in models.values()}
    note = "Standard errors in brackets." + (
        " The links differ, so these are on different scales." if len(links) > 1 else ""
    )
    st.html(
        tag(
            "div",
            tag("h2", "Coefficients"),
            plain_table(["Term", *joined.columns], joined.itertuples()),
            tag("p.quiet.small.after", note),
        )
    )


def _pictures(work: Workspace, results: dict[str, Result], models: dict[str, Model]) -> None:
    first = next(iter(models.values()))
    alike = {
        name: (model, Inputs(model, results[name].columns))
        for name, model in models.items()
        if model.converged
        and (model.design.formula.response, model.categories) == (first.design.formula.response, first.categories)
    }
    names = list(dict.fromkeys(column for _, inputs in alike.values() for column in inputs.predictors))
    if names:
        with st.container(horizontal=True):
            column = pick_one("Curves along", "compare-along", names, names[0], partial(st.selectbox, width=220))
            category = first.categories and pick_one(
                "Category", "compare-category", first.categories, first.categories[-1], partial(st.selectbox, width=220)
            )
        lead = next(name for name, (_, inputs) in alike.items() if column in inputs.predictors)
        scenario = {k: v for _, inputs in alike.values() for k, v in inputs.scenario({}).items()}
        draw(
            overlaid_curves(alike, lead, scenario, CurveView(column, level=work.view.level), category or None),
            290,
            "overlaid-curves",
        )
    bars = {name: table for name, (model, _) in alike.items() if (table := rootogram(model)) is not None}
    if bars:
        draw(overlaid_rootograms(bars, outcome_title(first)), 240, "overlaid-rootograms")
