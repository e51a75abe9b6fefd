"""Pinned models side by side."""

import math
from typing import Any

import pandas as pd
import streamlit as st

from glmcore.comparison.compare import compare
from glmcore.effects.moderation import interacting_pairs
from glmcore.errors import InputError, listing
from glmcore.explain.comparison import coefficients_side_by_side, conclusion, distinct_titles
from glmcore.explain.effect_table import IN_INTERACTION, effect_cells, side_by_side
from glmcore.explain.effects import in_question_first, measure_name
from glmcore.explain.labels import model_title
from glmcore.explain.numbers import MISSING, fixed, number, p_value, percent, short
from glmcore.explain.tables import TableStyle
from glmcore.preparation.steps import Steps, data_steps
from glmcore.saving.choices import Pin
from glmcore.ui.compare.common import pin_current_model, with_known_order
from glmcore.ui.compare.overlays import overlaid_charts
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.panels.coefficients import cached_effects
from glmcore.ui.panels.validation import MOST_ROWS_UNASKED
from glmcore.ui.panels.verdict import failed_checks, verdict_title
from glmcore.ui.session.change_data import open_pin
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

FOLDS = 10
HEADER = ["Model", "Rows", "Parameters", "AIC", "ΔAIC", "AIC weight", "BIC", "Log score"]
HEADER += ["Against the one above", "p", "Verdict"]


def pinned_panel(work: Workspace) -> None:
    results, legend = _fit_and_list_pins(work)
    if len(results) < 2:
        st.html(tag("p.empty", "Pin two or more models to set them side by side. Each model page has a Pin button."))
        return
    _comparison_table(work, results, legend)
    left, right = st.columns([1, 1.1], gap="large")
    with left:
        _effect_table(work, results, legend)
    with right:
        overlaid_charts(work, results)


def _fit_and_list_pins(work: Workspace) -> tuple[dict[str, Result], str]:
    """Draw the list of pins. Return the fits of those that still fit, and a sentence that names them all."""
    analysis = work.analysis
    assert analysis is not None
    earlier, results, fits, refusals, legend = work.fits.get("pins", {}), {}, {}, {}, []
    for pin in analysis.pins:
        key = _, steps, spec = analysis.base, pin.model.after(pin.steps), pin.model.spec
        try:
            fits[key] = earlier.get(key) or work.table_after(analysis.base, steps).fit(spec)
            results[pin.name] = with_known_order(fits[key])
        except InputError as error:
            refusals[pin.name] = error
    work.fits["pins"] = fits
    titles = dict(zip(results, distinct_titles([result.model for result in results.values()]), strict=True))
    with st.container(key="pins"):
        for pin in analysis.pins:
            title, formula = titles.get(pin.name) or model_title(pin.model.spec), pin.model.spec.formula
            others = _step_differences(pin, analysis.steps)
            legend += [f"{pin.name}: {title}; {formula}{others}."] * (pin.name in results)
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                named = tag("b", f"{pin.name} "), title, " ", tag("code.formula", formula)
                st.html(tag("p", *named, tag("span.quiet.small", others)))
                st.button("Open", key=f"open-{pin.name}", on_click=_try_open_pin, args=(work, pin), type="tertiary")
                st.button("Unpin", key=f"unpin-{pin.name}", on_click=work.unpin, args=(pin.name,), type="tertiary")
            if pin.name in refusals:
                st.warning(escape_markdown(f"{pin.name} no longer fits. {refusals[pin.name]}"))
    if work.spec is not None and analysis.can_pin:
        label = f"Pin the current model, {work.spec.formula[:80]}"
        st.button(escape_markdown(label), icon=":material/keep:", on_click=pin_current_model, args=(work,))
    return results, " ".join(legend)


def _step_differences(pin: Pin, present: Steps) -> str:
    """A phrase on how the pin's steps differ from the present ones, and on its table of counts, or ""."""
    more = [f"“{step.sentence()}”" for step in data_steps(pin.steps) if step not in present]
    fewer = [f"“{step.sentence()}”" for step in data_steps(present) if step not in pin.steps]
    ways = [f"{word} {listing(steps, 2)}" for word, steps in (("with", more), ("without", fewer)) if steps]
    cells = f" · {pin.model.tabulation.sentence()}" if pin.model.tabulation else ""
    return cells + (f" · pinned {' and '.join(ways)}" if ways else "")


def _try_open_pin(work: Workspace, pin: Pin) -> None:
    try:
        open_pin(work, pin)
    except InputError as error:
        work.notify(f"{pin.name} cannot be opened. {error}")


def _comparison_table(work: Workspace, results: dict[str, Result], legend: str) -> None:
    first = next(iter(results.values()))
    validate = first.model.n <= MOST_ROWS_UNASKED or st.toggle("Cross-validate", key="validate")
    key = "comparison", tuple((name, result.identity) for name, result in results.items()), validate
    models = [result.model for result in results.values()]
    table = first.kept(key, lambda: compare(*models, folds=FOLDS if validate else None, names=list(results)))
    verdicts = [verdict_title(work, result) for result in results.values()]
    rows = [[*_comparison_cells(row), verdict] for row, verdict in zip(table.itertuples(), verdicts, strict=True)]
    text = " ".join([conclusion(table), *_caveats_on_best(work, table, results)])
    notes = [f"Lower AIC and BIC are better. A higher log score, from {FOLDS}-fold cross-validation, is better."]
    for name, note, kind in table[["note", "test"]].itertuples():
        note += f" The test is a {kind}." * ("boundary" in kind)
        notes += [f"{name}: {note.strip()}"] * bool(note)
    header = list(HEADER)
    if table["r_squared"].notna().all():
        header[8:8] = "R²", "ΔR²"
        for row, share, gain in zip(rows, table["r_squared"], table["delta_r_squared"], strict=True):
            row[8:8] = fixed(share, 3), MISSING if math.isnan(gain) else fixed(gain, 3)
    show_table("Comparison", header, rows, table.assign(verdict=verdicts), {len(header) - 1}, notes, f"{legend} {text}")
    identities = [result.stored_identity() for result in results.values()]
    record_call("compare", models=identities, folds=FOLDS if validate else None, names=list(results))
    st.html(tag("p.conclusion", text))


def _comparison_cells(row: Any) -> list[str]:
    test = f"{'F' if row.test == 'F' else 'χ²'} = {number(row.statistic)}, {short(row.df, 3)} df"
    return [
        row.Index + " (best)" * row.best,
        short(row.n, 9),
        short(row.parameters, 3),
        fixed(row.aic),
        fixed(row.delta_aic),
        MISSING if math.isnan(row.aic_weight) else percent(round(row.aic_weight, 2)),
        fixed(row.bic),
        number(row.log_score, 4),
        MISSING if math.isnan(row.p_value) else test,
        p_value(row.p_value),
    ]


def _caveats_on_best(work: Workspace, table: pd.DataFrame, results: dict[str, Result]) -> list[str]:
    """Sentences on what can make the best of these models a poor one."""
    text = []
    for name in table.index[table["best"]][:1]:
        if faults := [f for f in failed_checks(work, results[name]) if f.status in ("warning", "serious")]:
            text.append(f"Even so, {name} fails a check ({faults[0].title}).")
        if results[name].model.errors.is_robust:
            text.append(
                "AIC and BIC take no account of robust or clustered errors, so they may overstate the evidence."
            )
    return text


def _effect_table(work: Workspace, results: dict[str, Result], legend: str) -> None:
    results = {name: result for name, result in results.items() if result.model.converged}
    if not (models := {name: result.model for name, result in results.items()}):
        return
    view, (table, notes) = work.view, coefficients_side_by_side(models)
    style = TableStyle.named(view.paper.style)
    effects = (in_question_first(cached_effects(result, view), work.study) for result in results.values())
    rows = side_by_side([(effect_cells(*pair, style), 1) for pair in zip(models.values(), effects, strict=True)])
    header = [f"{name}: {measure_name(model, model.parts[0]).lower()}" for name, model in models.items()]
    flat = table.set_axis([f"{name}_{figure}" for name, figure in table.columns], axis=1)
    notes += [IN_INTERACTION] * any(map(interacting_pairs, models.values()))
    intervals = f", with {percent(view.level)} intervals" * any(model.errors for model in models.values())
    notes += ["A penalised model has none."] * bool(intervals and any(model.penalty for model in models.values()))
    text = " ".join([f"Each model as it was pinned{intervals}.", *notes])
    if rows:
        show_table("Effects", ["", *header], rows, flat, notes=[text], lead=legend, headed=True)
        for result in results.values():
            record_call("coefficients", models=[result.stored_identity()], level=view.level)
