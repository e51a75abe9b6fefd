"""What is wrong with the model, the buttons that mend it, and what the last of them changed."""

import math
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import streamlit as st

from glmcore.diagnosis import Finding, Remedy, clean_verdict
from glmcore.errors import InputError, listing
from glmcore.explain.numbers import fixed, number
from glmcore.models.spec import ModelSpec, labelled_rows
from glmcore.tables.coefficients import coefficients
from glmcore.tables.statistics import statistics
from glmcore.ui.source import Result
from glmcore.ui.state import Workspace
from glmcore.ui.text import markdown, tag

BUTTON_ROOM = 52  # characters, for the labels of the buttons beside the verdict


def apply_remedy(work: Workspace, result: Result, remedy: Remedy) -> None:
    """Take only what the remedy changes, so that the visitor's ranges and other choices stay."""
    fitted = result.model.spec
    changes = {
        f.name: new for f in fields(ModelSpec) if (new := getattr(remedy.spec, f.name)) != getattr(fitted, f.name)
    }
    if "without" in changes:
        changes["without"] = tuple(dict.fromkeys(result.spec.without + changes["without"]))
    if "family" in changes:
        changes["link"] = remedy.spec.link
    work.change(remedy.label, **changes)


def remedy_buttons(work: Workspace, result: Result, remedies: tuple[Remedy, ...], key: str, lead: bool = False) -> None:
    for i, remedy in enumerate(remedies):
        kind: Any = "primary" if lead and i == 0 else "secondary"
        st.button(
            markdown(remedy.label), key=f"{key}-{i}", on_click=apply_remedy, args=(work, result, remedy), type=kind
        )


def faults_of(result: Result) -> list[Finding]:
    return [finding for finding in result.findings if finding.status != "ok"]


def verdict_title(result: Result) -> str:
    return faults[0].title if (faults := faults_of(result)) else "No fault found"


def verdict_panel(work: Workspace, result: Result) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
        if not (faults := faults_of(result)):
            st.html(tag("div.verdict.ok", clean_verdict(result.model, result.findings), role="status"))
        else:
            first, *rest = faults
            kinds = {"Likely symptoms": [f for f in rest if f.symptom], "Also": [f for f in rest if not f.symptom]}
            others = " ".join(
                f"{kind}: {listing(f.title.lower() for f in some)}." for kind, some in kinds.items() if some
            )
            advice = "" if first.remedies else f" {first.advice}"
            st.html(
                tag(
                    f"div.verdict.{first.status}",
                    tag("b", f"{first.title}. "),
                    first.message,
                    advice,
                    " ",
                    tag("span.quiet", others),
                    role="status",
                )
            )
            room = 2 if sum(len(remedy.label) for remedy in first.remedies[:2]) <= BUTTON_ROOM else 1
            remedy_buttons(work, result, first.remedies[:room], "remedy", lead=first.status != "remark")
    if (edit := work.remedy) and (seen := edit.before.seen) and seen.model and work.source is not None:
        with suppress(InputError):
            spec = seen.model.spec
            earlier = work.ghost if work.ghost and work.ghost.spec == spec else work.source.fit(spec)
            changes = (tag("span", tag("span.quiet", f"{name} "), text) for name, text in _changes(earlier, result))
            with st.container(horizontal=True, vertical_alignment="center", key="before-after"):
                st.html(tag("div.before-after", tag("b", f"{edit.remedy}:"), *changes))
                st.button("Undo this", icon=":material/undo:", on_click=work.take_back, args=(edit,), type="tertiary")
    index = result.columns.table.index
    if result.spec.without and (rows := index[labelled_rows(index, result.spec.without)].tolist()):
        with st.container(horizontal=True, vertical_alignment="center", key="left-out"):
            st.html(tag("div.before-after", f"Fitted without row{'s' * (len(rows) > 1)} {listing(rows, 12)}."))
            st.button("Put back", on_click=lambda: work.change(without=()), type="tertiary")


def _changes(before: Result, after: Result) -> list[tuple[str, str]]:
    old, new = before.model, after.model
    found = [("verdict", f"{verdict_title(before)} → {verdict_title(after)}")]
    aics = [statistics(model)["aic"] for model in (old, new)]
    same_data = old.n == new.n and old.design.formula.response == new.design.formula.response
    if (
        same_data
        and old.family.discrete == new.family.discrete
        and all(map(math.isfinite, aics))
        and aics[0] != aics[1]
    ):
        found.append(("AIC", " → ".join(map(fixed, aics))))
    if old.link.name == new.link.name and old.design.formula.terms == new.design.formula.terms:
        first, second = (coefficients(model, interval="wald") for model in (old, new))
        if first.index.equals(second.index) and (known := (first["std_error"] * second["std_error"]).notna()).any():
            widening = float((second["std_error"] / first["std_error"])[known].median())
            shifts = ((second["estimate"] - first["estimate"]) / first["std_error"]).abs()[known]
            found.append(("intervals", f"{number(widening, 2)} times as wide"))
            if shifts.max() > 0.1:
                moved = int(np.flatnonzero(known)[shifts.argmax()])
                found.append(
                    (
                        f"most moved, {first.index[moved]}",
                        " → ".join(number(t["estimate"].iloc[moved]) for t in (first, second)),
                    )
                )
    return found
