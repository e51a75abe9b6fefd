"""The content of a report, which is then set as HTML or as Word."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import pandas as pd

from glmcore.charts.mosaic import mosaic_plot
from glmcore.diagnosis import clean_verdict, not_checked
from glmcore.diagnosis.model_layout import study_of
from glmcore.diagnosis.questions import questions
from glmcore.effects.moderation import interacting_pairs
from glmcore.effects.scenario import ModelInputs
from glmcore.errors import InputError, counted, listing, upper_first
from glmcore.explain.answer import answers_if_true, effect_answers
from glmcore.explain.effect_table import IN_INTERACTION
from glmcore.explain.effects import Effect, in_question_first, measure_name, measure_note, ratio_name
from glmcore.explain.groups import how_groups_differ, sentences_on_groups, variance_rows
from glmcore.explain.headline import headline_figures
from glmcore.explain.labels import range_phrases, rows_left_out, spread_note, transformation_note
from glmcore.explain.log_linear import as_log_linear, log_linear_finding, table_factors
from glmcore.explain.numbers import MISSING, fixed, number, percent, ratio
from glmcore.explain.penalty import SHRUNK, TILT, dropped_note
from glmcore.explain.sentences import effect_sentences, overall_sentences
from glmcore.explain.tables import TableStyle
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.contents import caterpillar_makers, curve_makers, diagnostic_plots, forest_plots
from glmcore.export.design_report import hazard_test_blocks, observed_blocks, surface_blocks
from glmcore.export.document import Block, Bullets, Document, Figure, Grid, Heading, Paragraph
from glmcore.export.html_document import html_file
from glmcore.export.methods import methods_paragraph, model_name
from glmcore.export.missing_values import missing_section
from glmcore.export.paper_tables import description_blocks, effect_blocks
from glmcore.export.penalty_report import penalty_blocks
from glmcore.export.word_document import word_file
from glmcore.families import Kind
from glmcore.models.model import Model
from glmcore.preparation.reliability import reliability
from glmcore.preparation.steps import Lengthen, ScaleScore, Step, Tabulate, step_tables
from glmcore.tables.groups import variance_components

REPORT_FORMATS = {"html": "HTML", "docx": "Word"}
MOST_COEFFICIENTS, MOST_CURVES, MOST_FORESTS = 300, 6, 6
_REMARKS = {"aliased": "repeats earlier terms", "infinite": "no finite estimate", "offset": "also in the offset"}


def report_file(analysis: FittedAnalysis, kind: str, further: Sequence[Block] = ()) -> bytes:
    """The report as a file of a `kind` in REPORT_FORMATS. `further` results go before the verdict."""
    if kind not in REPORT_FORMATS:
        raise InputError(f"A report is saved as {listing(REPORT_FORMATS, last='or')}, not as {kind}.")
    return (html_file if kind == "html" else word_file)(build_report(analysis, further))


def build_report(analysis: FittedAnalysis, further: Sequence[Block] = ()) -> Document:
    model = analysis.model
    if not model.converged:
        raise InputError(f"The fit did not converge, so there is nothing to report. {analysis.findings[0].advice}")
    blocks = [
        *_answer_section(analysis),
        *_data_section(analysis),
        Heading("Methods"),
        Paragraph(methods_paragraph(analysis)),
        Paragraph(model.formula, style="code"),
        *_results_section(analysis),
        *missing_section(analysis),
        *further,
        *_model_history_section(analysis),
        *_verdict_section(analysis),
    ]
    numbers = {Grid: (f"Table {i}" for i in count(1)), Figure: (f"Figure {i}" for i in count(1))}
    blocks = [
        replace(b, caption=f"{next(numbers[type(b)])}. {b.caption}") if isinstance(b, Grid | Figure) else b
        for b in blocks
    ]
    return Document(analysis.data.title, f"{upper_first(model_name(model))} of {model.response_title}", blocks)


def _answer_section(analysis: FittedAnalysis) -> Iterator[Block]:
    model, study, level = analysis.model, study_of(analysis.model, analysis.study), analysis.level
    lines = [
        Paragraph(each.text, f"{each.conclusion}.") for each in effect_answers(model, analysis.effects, study, level)
    ]
    doubts = answers_if_true(model, study, level, analysis.columns, analysis.effect_steps)
    if lines := lines + [Paragraph(text, "Not known.") for text in doubts]:
        yield Heading("Answer")
        yield from lines
        if fault := next((each for each in analysis.findings if each.status in ("warning", "serious")), None):
            yield Paragraph(f"The model fails a check ({fault.title}), so read the verdict before you use this.")


def _data_section(analysis: FittedAnalysis) -> Iterator[Block]:
    data, spec, model = analysis.data, analysis.spec, analysis.model
    yield Heading("Data")
    if data.example:
        yield Paragraph(data.example.about)
    sheet = f" (sheet {data.origin.options.sheet})" if data.origin and data.origin.options.sheet else ""
    rows, columns = data.original.shape
    name = data.origin.name if data.origin else "The table"
    size = f"{counted(rows, 'row')} and {counted(columns, 'column')}"
    steps, rows_used = _steps_and_rows_used(analysis)
    yield Paragraph(f"{name}{sheet} has {size}. {rows_used}")
    if data.example:
        meanings = data.example.columns
        yield Bullets([f"{name}: {meanings[name]}" for name in model.design.formula.names if name in meanings])
        yield Paragraph(f"Source: {data.example.source.replace('`', '')}", style="note")
    elif key := model.labels.key(model.design.formula.names):
        yield Bullets(key)
    steps += [f"Keep the rows {choice}" for choice in range_phrases(model)]
    steps += [f"Leave out {rows_left_out(model)}"] * bool(spec.without)
    if steps:
        yield from (Heading("Steps", 2), Bullets(steps))
    yield from description_blocks(analysis)


def _steps_and_rows_used(analysis: FittedAnalysis) -> tuple[list[str], str]:
    """Each step in words, and sentences on the rows used and dropped, whose count starts again after a reshaping."""
    model, steps, lines, filtered = analysis.model, [], [], 0
    for step, before, after in step_tables(analysis.data.original, analysis.steps):
        steps.append(step.sentence() + _reliability_note(step, before))
        if isinstance(step, Tabulate | Lengthen):
            those = (
                f"After {filtered:,} were filtered out, the other {len(before):,} rows" if filtered else "Those rows"
            )
            how = "counted into" if isinstance(step, Tabulate) else "reshaped into"
            lines.append(f"{those} were {how} {counted(len(after), 'cell' if isinstance(step, Tabulate) else 'row')}.")
        filtered = 0 if isinstance(step, Tabulate | Lengthen) else filtered + len(before) - len(after)
    reasons = {"filtered out": filtered} | analysis.left_out | model.frame.dropped
    dropped = listing((f"{number:,} {why}" for why, number in reasons.items() if number), 9)
    used = f"The model used {model.n:,} of them, after dropping {dropped}." if dropped else "The model used them all."
    return steps, " ".join([*lines, used])


def _reliability_note(step: Step, table: pd.DataFrame) -> str:
    if isinstance(step, ScaleScore):
        with suppress(InputError):
            found = reliability(table, step.items, step.reverse).attrs
            return f" (Cronbach's α {fixed(found['alpha'], 2)}, from {found['n']:,} complete rows)"
    return ""


def _results_section(analysis: FittedAnalysis) -> Iterator[Block]:
    model, level = analysis.model, analysis.level
    yield Heading("Results")
    figures = [[f.label, f.value, f.note] for f in headline_figures(model, analysis.left_out) if f.value != MISSING]
    yield Grid("The fit as a whole", ["Figure", "Value", "Note"], figures, [False] * 3)
    if log_linear := as_log_linear(model):
        yield Paragraph(log_linear_finding(model, log_linear, level))
        caption = "A mosaic of the table. Blue cells hold more than the model expects, and orange ones fewer."
        yield Figure([mosaic_plot(model, table_factors(model))], caption)
    yield from observed_blocks(analysis)
    yield from _coefficient_tables(analysis)
    yield from (*penalty_blocks(analysis), *effect_blocks(analysis))
    if model.is_mixed:
        yield from _group_variation_blocks(analysis)
    if by_part := effect_sentences(model, in_question_first(analysis.effects, analysis.study), level):
        yield Heading("In words", 2)
        if model.family.two_part:
            yield from (Paragraph("", "Overall."), Bullets(overall_sentences(model, analysis.average_effects, level)))
        for part, lines in by_part:
            yield from [Paragraph("", f"{part.title}.")] * (len(model.parts) > 1)
            yield Bullets(lines)
        if model.is_mixed and (lines := sentences_on_groups(model, analysis.effects, level)):
            yield from (Paragraph("", "Across the groups."), Bullets(lines))
        caution = "These are associations; whether they are causes depends on how the data arose."
        notes = [
            "Each holds any other predictors fixed.",
            transformation_note(model),
            SHRUNK if model.penalty else caution,
        ]
        yield Paragraph(" ".join(filter(None, notes)), style="note")
    yield from map(Paragraph, model.notes)
    parts = list(forest_plots(analysis).values())
    yield from (Figure([chart], chart.description) for chart in parts[:MOST_FORESTS])
    yield from _omission_note(MOST_FORESTS, len(parts), "parts")
    drawn = []
    for draw in list(curve_makers(analysis).values())[:MOST_CURVES]:
        with suppress(InputError):  # a derived factor can have levels between the observed values
            drawn.append(draw())
    if drawn:
        bands = "" if model.family.kind is Kind.ORDERED or model.penalty else f", with {percent(level)} intervals"
        held = " Predictors that are not shown are held at their median or commonest level." * (len(drawn) > 1)
        yield Figure(
            drawn, f"The fitted {_what_is_fitted(model)}{' in a typical group' * model.is_mixed}{bands}.{held}"
        )
        yield from _omission_note(len(drawn), len(ModelInputs(model, analysis.columns).predictors), "predictors")
    yield from surface_blocks(analysis)


def _what_is_fitted(model: Model) -> str:
    if model.stratified:
        return f"{'odds' if model.is_matched else 'hazard'} as a ratio to a reference row"
    if model.back_transform or model.categories:
        return "probabilities" if model.categories else "value"
    return "median" if model.family.kind is Kind.TIME else "uncensored mean" if model.is_censored else "mean"


def _omission_note(shown: int, count: int, things: str) -> Iterator[Block]:
    if shown < count:
        yield Paragraph(f"Only {shown} of the {count:,} {things} are drawn. The Paper tab has others.", style="note")


def _group_variation_blocks(analysis: FittedAnalysis) -> Iterator[Block]:
    model, level = analysis.model, analysis.level
    table = variance_components(model, level)
    rows = [[f"{each.label}: {each.detail}", each.value, each.interval or ""] for each in variance_rows(model, table)]
    header = ["Component", "Estimate", f"{percent(level)} profile interval"]
    width = 3 if any(row[2] for row in rows) else 2
    yield Grid("How much the groups differ", header[:width], [row[:width] for row in rows], [False, True, True][:width])
    if summed_up := how_groups_differ(model, ModelInputs(model, analysis.columns), level):
        yield Paragraph(summed_up)
    if effects := list(caterpillar_makers(analysis).values())[:MOST_FORESTS]:
        caption = f"Each group's departure from the typical one, with {percent(level)} intervals."
        yield Figure([draw() for draw in effects], caption)
        yield from _omission_note(len(effects), len(caterpillar_makers(analysis)), "kinds of group effect")


def _coefficient_tables(analysis: FittedAnalysis) -> Iterator[Block]:
    model = analysis.model
    style = TableStyle.named(analysis.paper.style)
    errors = dict(zip(map(id, model.coefficients), analysis.coefficients["std_error"], strict=True))
    for part in model.parts:
        if not (shown := [e for e in in_question_first(analysis.effects, analysis.study) if e.part is part]):
            continue
        shown = [effect for effect in shown if effect.role != "dropped"]
        is_ratio = ratio_name(model, part) is not None
        interval_title = style.limits_title(analysis.level)
        header = ["Term", "Estimate per\u00a01", "Std. error", measure_name(model, part), interval_title, "p"]
        rows = [
            _coefficient_row(effect, errors[id(effect.coefficient)], is_ratio, style)
            for effect in shown[:MOST_COEFFICIENTS]
        ]
        kept = [j for j in range(len(header)) if any(row[j] for row in rows)]
        caption = f"Coefficients: {part.title}" if len(model.parts) > 1 else "Coefficients"
        caption += f" (the first {len(rows)} of {len(shown):,})" * (len(shown) > len(rows))
        yield Grid(caption, [header[j] for j in kept], [[row[j] for j in kept] for row in rows], [j > 0 for j in kept])
    if model.smooths:
        rows = [[smooth.heading, number(smooth.edf), style.p(smooth.test()[1])] for smooth in model.smooths]
        yield Grid("Smooths", ["Term", "Effective df", "Approximate p"], rows, [False, True, True])
    scale = "Estimates and their errors are for one unit, on the scale of the link."
    steps = "Ratios, differences and their intervals are for the step beside each term."
    if model.penalty:
        scale, steps = (
            f"{dropped_note(model)} {scale.replace(' and their errors', '')}",
            steps.replace(", differences and their intervals", " and differences"),
        )
    notes = [scale, steps, IN_INTERACTION * bool(interacting_pairs(model)), measure_note(model), spread_note(model)]
    yield Paragraph(" ".join(filter(None, notes)), style="note")


def _coefficient_row(effect: Effect, error: float, is_ratio: bool, style: TableStyle) -> list[str]:
    write, detail = ratio if is_ratio else number, _REMARKS.get(effect.role, effect.detail)
    estimate = number(effect.estimate, 4) if math.isfinite(effect.estimate) else ""
    limits = style.limits(effect.low, effect.high, write)
    cells = [estimate, number(error), write(effect.value), limits, style.p(effect.p_value)]
    return [f"{effect.label} ({detail})" if detail else effect.label, *("" if c == MISSING else c for c in cells)]


def _model_history_section(analysis: FittedAnalysis) -> Iterator[Block]:
    if not analysis.stops:
        return
    trail = analysis.trail
    yield Heading("How the model was reached")
    steps = [[str(i), stop.label, stop.spec.formula] for i, stop in enumerate(trail.stops, 1)]
    yield Grid("The models, in the order in which they were fitted", ["Model", "Change", "Formula"], steps, [False] * 3)
    yield Paragraph(trail.caution())
    if rows := trail.rows():
        caption = f"Average effects under each model, with {percent(analysis.level)} intervals"
        yield Grid(caption, header := trail.header(), rows, [j > 1 for j in range(len(header))])
        yield from [Paragraph(" ".join(trail.notes()), style="note")] * bool(trail.notes())


def _verdict_section(analysis: FittedAnalysis) -> Iterator[Block]:
    model, found = analysis.model, analysis.findings
    yield Heading("Verdict")
    faults = [finding for finding in found if finding.status != "ok"]
    yield from (Paragraph(question.text, "An open question.") for question in questions(model, analysis.study))
    for fault in faults:
        advice = "This is likely to be a symptom of the first fault." if fault.symptom else fault.advice
        yield Paragraph(f"{fault.message} {advice}", f"{fault.title}.")
    if not faults:
        yield Paragraph(clean_verdict(model, found, analysis.study))
    else:
        yield Paragraph(f"Not checked: {'; '.join(not_checked(found))}.", style="note")
    if passed := [[f.check.replace("_", " ").capitalize(), f.message] for f in found if f.has_passed]:
        yield Grid("Checks that found no fault", ["Check", "Result"], passed, [False, False])
    yield from hazard_test_blocks(analysis)
    caption = f"Diagnostic plots{' of one filled set' * bool(model.imputation)}."
    yield Figure(diagnostic_plots(model), caption + f" {TILT}" * bool(model.penalty))
