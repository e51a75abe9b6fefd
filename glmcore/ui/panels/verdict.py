"""What is still to be asked, what is wrong with the model, the buttons that mend it, and what they changed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from glmcore.diagnosis import Finding, Remedy, clean_verdict
from glmcore.diagnosis.questions import StudyQuestion
from glmcore.diagnosis.refitting import aic_saving
from glmcore.diagnosis.trail import TrailStep
from glmcore.errors import InputError, listing
from glmcore.explain.numbers import fixed
from glmcore.lessons.glossary import meaning, term_pattern
from glmcore.models.spec import rows_with_labels
from glmcore.study import CODE, GROUPS, TIME
from glmcore.ui.components.escaping import Html, escape_markdown, tag
from glmcore.ui.components.glossary_tips import with_meanings
from glmcore.ui.panels.trail import build_trail
from glmcore.ui.session.change_study import apply_remedy, set_study
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

BUTTON_CHARACTERS = 52  # characters, for the labels of the buttons beside the verdict
DENIALS = {GROUPS: "These are no groups", TIME: "It is no series", CODE: "The values are real"}


def remedy_buttons(
    work: Workspace, result: Result, remedies: tuple[Remedy, ...], key: str, first: str = "secondary"
) -> None:
    """Draw a button for each remedy. `first` is the type of the first button."""
    for i, remedy in enumerate(remedies):
        kind: Any = "secondary" if i else first
        apply = partial(apply_remedy, work, result, remedy)
        st.button(escape_markdown(remedy.label), key=f"{key}-{i}", on_click=apply, type=kind)


def failed_checks(work: Workspace, result: Result) -> list[Finding]:
    return [finding for finding in result.findings(work.study) if finding.status != "ok"]


def verdict_title(work: Workspace, result: Result) -> str:
    return faults[0].title if (faults := failed_checks(work, result)) else "No fault found"


def open_question(work: Workspace, result: Result) -> StudyQuestion | None:
    """The most harmful question that is still open. A slider does not change the study, so it need not wait for one."""
    key = result.columns.identity, replace(result.spec, ranges=(), power=None, smoothness=()), work.study
    last_key, spec, question = work.fits.get("question", (None, None, None))
    if key != last_key or (question is None and spec.ranges and spec != result.spec):  # other rows may raise one
        question = result.question(work.study)
        work.fits["question"] = key, result.spec, question
        return question
    return question if question is None or spec == result.spec else replace(question, stakes="")


def with_tips(result: Result, text: str) -> Html:
    """The text with its glossary terms explained. A column that is called `dispersion` is no such term."""
    names = result.model.design.formula.names
    words = " ".join([*names, *result.model.labels.titles(names)])
    return tag("span", *with_meanings(text, set(filter(None, map(meaning, term_pattern().findall(words))))))


def verdict_panel(work: Workspace, result: Result) -> None:
    """Draw any open question, the chief fault with its remedies, what the last remedy changed, and rows left out."""
    faults, question = failed_checks(work, result), open_question(work, result)
    premise = faults[0].premise if faults else None
    # A fault that rests on the very fact in question is put to the visitor once.
    is_same = question and premise and any(premise.subject == fact.subject for fact in question.facts)
    if question:
        _draw_question(work, result, question, faults[0] if is_same else None)
    if faults and not is_same:
        _draw_fault(work, result, faults)
    elif not question:
        with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
            words = clean_verdict(result.model, result.findings(work.study), work.study)
            st.html(tag("div.verdict.ok", with_tips(result, words), role="status"))
    _draw_last_changes(work, result)


def _draw_question(work: Workspace, result: Result, question: StudyQuestion, fault: Finding | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="question"):
        words = tag("b", question.asked), " ", with_tips(result, question.stakes)
        st.html(tag(f"div.verdict.{fault.status if fault else 'remark'}", *words, role="status"))
        for i, answer in enumerate(question.answers):
            # The key is the question's own, so that a double click cannot answer the next one.
            key, reply = f"reply-{i}-{abs(hash(question.asked)):x}", partial(set_study, work, answer.study)
            st.button(escape_markdown(answer.label), key=key, on_click=reply)


def _draw_fault(work: Workspace, result: Result, faults: list[Finding]) -> None:
    first, *rest = faults
    kinds = {"Likely symptoms": [f for f in rest if f.symptom], "Also": [f for f in rest if not f.symptom]}
    others = [f"{kind}: {listing(f.title.lower() for f in some)}." for kind, some in kinds.items() if some]
    is_urged = first.remedies and first.status != "remark"
    is_settled = is_urged or (first.status == "remark" and not first.message.endswith("?"))
    message = with_tips(result, first.message + ("" if is_settled else f" {first.advice}"))
    words = tag("b", with_tips(result, f"{first.title}. ")), message, " ", tag("span.quiet", " ".join(others))
    with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
        st.html(tag(f"div.verdict.{first.status}", *words, role="status"))
        is_deniable = first.premise is not None and not work.study.declares(first.premise)
        has_room = sum(len(remedy.label) for remedy in first.remedies[:2]) <= BUTTON_CHARACTERS and not is_deniable
        if is_urged:  # a remark is where the advice ends, so its remedies wait in the Checks tab
            remedy_buttons(work, result, first.remedies[: 1 + has_room], "remedy", "primary")
        if first.premise and is_deniable:
            deny = partial(set_study, work, work.study.denying([first.premise]))
            st.button(DENIALS[first.premise.role], key="deny", on_click=deny)


def draw_last_remedy(work: Workspace, result: Result, place: str = "") -> None:
    """Draw what the last remedy changed. Each `place` that applies remedies shows it."""
    if (edit := work.remedy) and (seen := edit.before.seen) and seen.model and work.source is not None:
        with suppress(InputError):
            spec, previous = seen.model.spec, work.previous_fit
            earlier = previous if previous and previous.spec == spec else work.source.fit(spec)
            described = _before_and_after(work, earlier, result, edit.remedy or "")
            changes = [tag("span", tag("span.quiet", f"{name} "), text) for name, text in described]
            with st.container(horizontal=True, vertical_alignment="center", key=f"before-after{place}"):
                st.html(tag("div.before-after", tag("b", f"{edit.remedy}:"), *changes))
                undo = partial(work.undo_through, edit)
                st.button("Undo this", icon=":material/undo:", on_click=undo, type="tertiary", key=f"undo-this{place}")


def _draw_last_changes(work: Workspace, result: Result) -> None:
    draw_last_remedy(work, result)
    index = result.columns.table.index
    if result.spec.without and (rows := index[rows_with_labels(index, result.spec.without)].tolist()):
        with st.container(horizontal=True, vertical_alignment="center", key="left-out"):
            st.html(tag("div.before-after", f"Fitted without row{'s' * (len(rows) > 1)} {listing(rows, 12)}."))
            st.button("Put back", on_click=lambda: work.change(without=()), type="tertiary")


def _before_and_after(work: Workspace, before: Result, after: Result, label: str) -> Iterator[tuple[str, str]]:
    """What a remedy changed in the verdict, AIC, intervals and findings, as pairs of a name and a phrase."""
    if work.analysis and not any(each.is_declared for each in work.analysis.remedies[-1:]):
        yield "verdict", f"{verdict_title(work, before)} → {verdict_title(work, after)}"
    trail = build_trail(work, after, [TrailStep("", before.spec), TrailStep(label, after.spec)])
    saving = after.kept(("saving", before.spec), lambda: aic_saving(before.model, after.model))
    if abs(saving) >= 0.05:
        yield "AIC", f"{fixed(abs(saving))} {'lower' if saving > 0 else 'higher'}"
    if widening := trail.widening():
        yield "intervals", widening
    if described := trail.conclusions():
        yield "findings", described
