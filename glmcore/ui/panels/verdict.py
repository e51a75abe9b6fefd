"""What is wrong with the model, the buttons that mend it, and what the last of them changed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

import streamlit as st

from glmcore.diagnosis import Finding, Remedy, clean_verdict
from glmcore.diagnosis.refitting import aic_saving
from glmcore.diagnosis.trail import TrailStep
from glmcore.errors import InputError, listing
from glmcore.explain.numbers import fixed
from glmcore.models.model import ModelSpec
from glmcore.models.spec import rows_with_labels
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.panels.trail import build_trail
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

BUTTON_CHARACTERS = 52  # characters, for the labels of the buttons beside the verdict


def apply_remedy(work: Workspace, result: Result, remedy: Remedy) -> None:
    """Apply only the fields that the remedy changes, so that the visitor's ranges and other choices stay."""
    old, new = result.model.spec, remedy.spec
    changes = {f.name: getattr(new, f.name) for f in fields(ModelSpec) if getattr(new, f.name) != getattr(old, f.name)}
    if "without" in changes:
        changes["without"] = tuple(dict.fromkeys(result.spec.without + changes["without"]))
    if "family" in changes:
        changes["link"] = remedy.spec.link
    work.change(remedy.label, **changes)


def remedy_buttons(
    work: Workspace, result: Result, remedies: tuple[Remedy, ...], key: str, first: str = "secondary"
) -> None:
    """Draw a button for each remedy. `first` is the type of the first button."""
    for i, remedy in enumerate(remedies):
        kind: Any = "secondary" if i else first
        apply = partial(apply_remedy, work, result, remedy)
        st.button(escape_markdown(remedy.label), key=f"{key}-{i}", on_click=apply, type=kind)


def failed_checks(result: Result) -> list[Finding]:
    return [finding for finding in result.findings if finding.status != "ok"]


def verdict_title(result: Result) -> str:
    return faults[0].title if (faults := failed_checks(result)) else "No fault found"


def verdict_panel(work: Workspace, result: Result) -> None:
    """Draw the chief fault with its remedies, what the last remedy changed, and any rows left out."""
    with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
        if not (faults := failed_checks(result)):
            st.html(tag("div.verdict.ok", clean_verdict(result.model, result.findings), role="status"))
        else:
            first, *rest = faults
            kinds = {"Likely symptoms": [f for f in rest if f.symptom], "Also": [f for f in rest if not f.symptom]}
            others = [f"{kind}: {listing(f.title.lower() for f in some)}." for kind, some in kinds.items() if some]
            is_urged = first.remedies and first.status != "remark"
            is_settled = is_urged or (first.status == "remark" and not first.message.endswith("?"))
            advice = "" if is_settled else f" {first.advice}"
            words = tag("b", f"{first.title}. "), first.message, advice, " ", tag("span.quiet", " ".join(others))
            st.html(tag(f"div.verdict.{first.status}", *words, role="status"))
            button_count = 2 if sum(len(remedy.label) for remedy in first.remedies[:2]) <= BUTTON_CHARACTERS else 1
            if is_urged:  # a remark is where the advice ends, so its remedies wait in the Checks tab
                remedy_buttons(work, result, first.remedies[:button_count], "remedy", "primary")
    if (edit := work.remedy) and (seen := edit.before.seen) and seen.model and work.source is not None:
        with suppress(InputError):
            spec, previous = seen.model.spec, work.previous_fit
            earlier = previous if previous and previous.spec == spec else work.source.fit(spec)
            described = _before_and_after(work, earlier, result, edit.remedy or "")
            changes = [tag("span", tag("span.quiet", f"{name} "), text) for name, text in described]
            with st.container(horizontal=True, vertical_alignment="center", key="before-after"):
                st.html(tag("div.before-after", tag("b", f"{edit.remedy}:"), *changes))
                undo = partial(work.undo_through, edit)
                st.button("Undo this", icon=":material/undo:", on_click=undo, type="tertiary")
    index = result.columns.table.index
    if result.spec.without and (rows := index[rows_with_labels(index, result.spec.without)].tolist()):
        with st.container(horizontal=True, vertical_alignment="center", key="left-out"):
            st.html(tag("div.before-after", f"Fitted without row{'s' * (len(rows) > 1)} {listing(rows, 12)}."))
            st.button("Put back", on_click=lambda: work.change(without=()), type="tertiary")


def _before_and_after(work: Workspace, before: Result, after: Result, label: str) -> Iterator[tuple[str, str]]:
    """What a remedy changed in the verdict, AIC, intervals and findings, as pairs of a name and a phrase."""
    yield "verdict", f"{verdict_title(before)} → {verdict_title(after)}"
    trail = build_trail(work, after, [TrailStep("", before.spec), TrailStep(label, after.spec)])
    saving = after.kept(("saving", before.spec), lambda: aic_saving(before.model, after.model))
    if abs(saving) >= 0.05:
        yield "AIC", f"{fixed(abs(saving))} {'lower' if saving > 0 else 'higher'}"
    if widening := trail.widening():
        yield "intervals", widening
    if described := trail.conclusions():
        yield "findings", described
