"""A model to hand over without its data: the rating table, and a workbook that is made when its button is pressed."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from glmcore.errors import counted
from glmcore.explain.numbers import number, ratio
from glmcore.export.analysis import file_stem
from glmcore.export.workbook.calculator import Calculator
from glmcore.export.workbook.equation import ModelEquation
from glmcore.export.workbook.file import prediction_workbook, row_count
from glmcore.export.workbook.notes import disclosure, prediction_note
from glmcore.export.workbook.rating import AMOUNT, Rating, combining_note, rating_figures, ratings
from glmcore.models.model import Model
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.save_button import download_button
from glmcore.ui.components.widgets import select_one
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

ROWS, MOST_TWO_WAY_TABLES = 1_000, 6


@dataclass(frozen=True)
class _Offer:
    """What the view shows. It outlasts the rerun, so it does not hold the model."""

    about: list[str]
    tables: list[Rating]
    note: str

    @classmethod
    def of(cls, model: Model) -> "_Offer":
        calculator = Calculator(equation := ModelEquation(model))
        rows = counted(row_count(calculator, ROWS), "row")
        about = f"It predicts by live formulas, for up to {rows} that you type or paste, and has the rating table."
        tables = ratings(equation, calculator.columns, model.labels)
        return cls([f"{about} {prediction_note(equation)}", disclosure(equation)], tables, combining_note(model))


def hand_over_panel(work: Workspace, result: Result) -> None:
    offer = result.kept("hand over", lambda: _Offer.of(result.model))
    left, right = st.columns([1, 2.4], gap="large")
    with left:
        name = f"{file_stem(result.model.original_name).lower()}-model.xlsx"
        download_button("Excel workbook", lambda: prediction_workbook(result.model, ROWS), name, "hand-over")
        st.html(tag("div", *(tag("p.quiet.small", words) for words in offer.about)))
    with right:
        titles = [table.title for table in offer.tables]
        chosen = select_one("Part", "rating-part", titles, titles[0], 340) if titles[1:] else titles[0]
        _show_rating(offer.tables[titles.index(chosen)], offer.note)


def _show_rating(table: Rating, note: str) -> None:
    def written(value: float, is_base: bool = False) -> str:
        is_near_one = not is_base and table.measure != AMOUNT and 0 < abs(value - 1) < 0.01
        return ratio(value) if is_near_one else number(value, 4)

    lines, bases = table.one_way, len(table.blocks[0].rows)
    rows = [
        (term * (i == 0 or term != lines[i - 1][0] or i == bases), level, written(value, i < bases))
        for i, (term, level, value) in enumerate(lines)
    ]
    notes = [" ".join([*table.rule, note]).strip()]
    if len(table.two_way) > MOST_TWO_WAY_TABLES:
        notes.append(f"Of {len(table.two_way):,} two-way tables, {MOST_TWO_WAY_TABLES} follow. The workbook has all.")
    title = f"Rating table: {table.title}" if table.title else "Rating table"
    show_table(title, ["Term", "Level", table.measure], rows, rating_figures([table]), [1], notes, headed=True)
    record_call("rating_table")
    for block in table.two_way[:MOST_TWO_WAY_TABLES]:
        pairs = list(zip(block.rows, block.values.tolist(), strict=True))
        header = [block.down, *(f"{block.across}: {level}" for level in block.columns)]
        figures = pd.DataFrame([[label, *values] for label, values in pairs], columns=pd.Index(header))
        show_table(
            block.title, header, [[label, *map(written, values)] for label, values in pairs], figures, headed=True
        )
        record_call("rating_table")
