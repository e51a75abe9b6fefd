"""Every column at a glance, and the changes that can be made to one."""

from dataclasses import astuple
from functools import partial
from itertools import islice

import numpy as np
import streamlit as st

from glmcore.charts.scatterplot_matrix import histogram
from glmcore.errors import counted, listing
from glmcore.explain.numbers import MISSING, cell_value, format_value
from glmcore.formula.values import from_column
from glmcore.labels import ColumnLabel, Labels
from glmcore.preparation.columns import FEW_VALUES, Column
from glmcore.preparation.kinds import DATE, variable_kind
from glmcore.preparation.level_names import natural_order
from glmcore.preparation.steps import (
    DATE_PARTS,
    KINDS,
    Convert,
    DatePart,
    Drop,
    FillDown,
    Label,
    Order,
    Recode,
    SetMissing,
    ToDate,
)
from glmcore.preparation.suggested_fixes import level_counts, numeric_conversion
from glmcore.reading.dates import DateCells, cite_cells
from glmcore.reading.numbers import MOSTLY
from glmcore.support.arrays import TOO_LARGE
from glmcore.ui.components.escaping import Html, escape_markdown, tag
from glmcore.ui.components.widgets import choice, column_choice, column_key
from glmcore.ui.data.steps import add_step, decimal_mark
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

COLUMNS_AT_ONCE, BARS, MOST_LEVELS_TO_EDIT = 50, 20, 500


def columns_tab(work: Workspace, source: Source) -> None:
    names = source.columns.names
    name = st.session_state.get("column-in-hand")
    name = name if name in names else names[0]
    left, right = st.columns([2.3, 1], gap="medium")
    with right, st.container(border=True, key="column-editor"):
        take = partial(st.session_state.__setitem__, "column-in-hand")
        column_choice("Change a column", "column", name, names, take)
        _column_editor(work, source, source.columns[name])
    start = names.index(name) // COLUMNS_AT_ONCE * COLUMNS_AT_ONCE
    shown = names[start : start + COLUMNS_AT_ONCE]
    titles = (tag("th", title) for title in ("Column", "Kind", "Distribution"))
    head = tag("tr", *titles, tag("th.values", "Values"), tag("th.missing", "Missing"))
    cells = {each: source.kept(("overview", each), partial(_overview_cells, source, each)) for each in shown}
    rows = (tag("tr.chosen" if each == name else "tr", *cells[each]) for each in shown)
    left.html(tag("table.overview", tag("thead", head), tag("tbody", *rows)))
    if notes := _current_reading_notes(source):
        left.html(tag("p.quiet.small", "On reading the file: ", " ".join(notes)))
    if len(shown) < len(names):
        span = f"{start + 1:,} to {start + len(shown):,}"
        left.caption(f"Columns {span} of {len(names):,}. Choose another to see those around it.")


def _current_reading_notes(source: Source) -> list[str]:
    """The notes from reading the file, except those on a column that a step has since changed."""
    if not (source.file and (reading := source.file.reading)):
        return []
    changed = {step.column for step in source.steps if isinstance(step, Recode | Convert | SetMissing | ToDate)}
    settled = changed | ({*reading.faults.values()} - {*source.columns.names})
    return [note for note in reading.notes if reading.faults.get(note) not in settled]


def _overview_cells(source: Source, name: str) -> list[Html]:
    """A column's row in the overview: its name, kind, histogram, values and missing count."""
    column, cells = source.columns[name], source.table[name]
    if column.is_text or len(column.levels) in (1, 2):
        counts = list(islice(level_counts(cells).items(), BARS))
    elif column.known:
        values = np.asarray(from_column(cells))
        heights, width = histogram(values[np.abs(values) < TOO_LARGE], BARS)
        starts = (format_value(column.low + width * i, column.calendar, 3) for i in range(len(heights)))
        counts = [(f"from {start}", count) for start, count in zip(starts, heights.tolist(), strict=True)]
    else:
        counts = []
    counts = [(source.labels.level(name, label), count) for label, count in counts]
    most = max((count for _, count in counts), default=1)
    bars = (
        tag("i", style=f"height:{count and max(100 * count / most, 6):.0f}%", title=f"{label}: {counted(count, 'row')}")
        for label, count in counts
    )
    return [
        _name_cell(source, name),
        tag("td", variable_kind(column, source.steps).capitalize() if column.known else "Empty"),
        tag("td", tag("div.bars.apart" if column.is_text else "div.bars", *bars)),
        tag("td.values.quiet", _values_summary(column, source.labels)),
        _missing_cell(int(cells.isna().sum()), len(cells)),
    ]


def _name_cell(source: Source, name: str) -> Html:
    """A column's name over its label, with the whole label, or an example's description, as a tooltip."""
    shown, about = source.labels.with_unit(name), source.example and source.example.columns.get(name)
    label = [tag("div.quiet.small", shown)] if shown != name else []
    return tag("td.name", name, *label, title=about or source.labels.tooltip(name))


def _missing_cell(missing: int, rows: int) -> Html:
    if not missing:
        return tag("td.missing.quiet", MISSING)
    share = f"{missing / rows:.0%}" if 200 * missing > rows else "<1%"
    return tag("td.missing", f"{missing:,}", tag("span.quiet", f" ({share})"))


def _values_summary(column: Column, labels: Labels) -> str:
    if calendar := column.calendar:
        zone = f" ({calendar.zone})" if calendar.zone else ""
        return " to ".join(dict.fromkeys(calendar.texts([column.low, column.high]))) + zone
    if not column.is_text and not column.is_binary and column.varies:
        low, high, median = (cell_value(float(value), 4) for value in (column.low, column.high, column.typical))
        return f"{low} to {high}, median {median}"
    levels = [level if len(level) <= 24 else f"{level[:23]}…" for level in column.levels[:8]]
    shown = zip(levels, column.levels, labels.levels(column.name, column.levels[:8]), strict=False)
    levels = [text if label == level else f"{text} ({label})" for text, level, label in shown]
    if len(levels) < len(column.levels):
        return f"{len(column.levels):,} levels, such as {levels[0]}"
    if column.is_ordered and len(levels) <= 7:
        return " < ".join(levels)
    return listing(levels, 5 if len(levels) == 5 else 4)


def _column_editor(work: Workspace, source: Source, column: Column) -> None:
    is_editable = len(column.levels) <= MOST_LEVELS_TO_EDIT

    def convert(kind: str) -> None:
        if kind == DATE:
            _convert_to_dates(work, source, column)
        elif kind in ("continuous", "count"):
            add_step(work, numeric_conversion(column, kind, decimal_mark(source)))
        elif kind == "ordinal" and column.is_text and is_editable and (order := natural_order(column.levels)):
            add_step(work, Order(column.name, order))
        else:
            add_step(work, Convert(column.name, kind))

    kind = variable_kind(column, source.steps)
    choice("Kind", column_key("kind", column.name), kind, (*KINDS, DATE), convert, str.capitalize)
    if column.calendar:
        _date_part_buttons(work, source, column)
    with st.expander("Label and unit"):
        _label_form(work, source.labels.given(column.name), column)
    if column.is_text and 1 < len(column.levels) <= MOST_LEVELS_TO_EDIT:
        with st.expander("Order the levels"):
            _level_order_form(work, column)
    if (column.is_text or column.is_binary) and 0 < len(column.levels) <= MOST_LEVELS_TO_EDIT:
        with st.expander("Merge or rename levels"):
            _merge_levels_form(work, column)
    with st.expander("Missing values"):
        _missing_values_form(work, source, column)
    drop = Drop((column.name,))
    st.button("Drop this column", icon=":material/delete:", type="tertiary", on_click=add_step, args=(work, drop))


def _convert_to_dates(work: Workspace, source: Source, column: Column) -> None:
    cells = DateCells(source.table[column.name]) if column.is_text else None
    if cells and (doubt := cells.ambiguity()):
        work.notify(f"In {column.name}, {doubt}. Choose the order with the buttons above the table.")
        sentence = ToDate(column.name).sentence()
        work.change_view(ignored=tuple(step for step in work.view.ignored if not step.startswith(sentence)))
    elif cells and column.known > len(lost := cells.non_dates(cells.orders[0])) > MOSTLY * column.known:
        work.notify(f"{column.name} stays text, as dates cannot be made of {cite_cells(lost, 3, 30)}.")
    else:
        add_step(work, ToDate(column.name, cells.orders[0] if cells else "dmy"))


def _date_part_buttons(work: Workspace, source: Source, column: Column) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.html(tag("p.small", "Derive"), width="content")
        for part in DATE_PARTS:
            name = f"{column.name}_{part}" if part in source.columns.names else part
            done = any(isinstance(s, DatePart) and (s.column, s.part) == (column.name, part) for s in source.steps)
            taken = done or name in source.columns.names
            step = DatePart(name, column.name, part)
            st.button(part.capitalize(), on_click=add_step, args=(work, step), disabled=taken)


def _label_form(work: Workspace, given: ColumnLabel, column: Column) -> None:
    levels, known = column.levels if len(column.levels) <= FEW_VALUES else (), dict(given.levels)

    def key(field: str) -> str:
        return column_key(f"label-{field}", column.name)

    def typed(field: str) -> str:
        return " ".join(st.session_state.get(key(field), "").split())

    def set_labels() -> None:
        named = known | {level: typed(str(place)) for place, level in enumerate(levels)}
        step = Label(column.name, typed("title"), typed("unit"), tuple(pair for pair in named.items() if pair[1]))
        if ColumnLabel(*astuple(step)) != given:
            add_step(work, step)

    box = partial(st.text_input, autocomplete="off")
    with st.form(key("form"), border=False):
        box("Label", given.title, key=key("title"), placeholder="As it would read in a sentence")
        if not (column.is_text or column.calendar):
            box("Unit", given.unit, key=key("unit"), placeholder="Such as kg or years")
        for place, level in enumerate(levels):
            box(escape_markdown(f"Label of {level}"), known.get(level, ""), key=key(str(place)))
        st.form_submit_button("Set the labels", on_click=set_labels)


def _level_order_form(work: Workspace, column: Column) -> None:
    def set_order() -> None:
        add_step(work, Order(column.name, tuple(st.session_state[key])))

    label, key = "Pick them from lowest to highest", column_key("order", column.name)
    proposed = None if column.is_ordered else natural_order(column.levels)
    levels = st.multiselect(label, column.levels, proposed, key=key, placeholder="The lowest first")
    st.html(tag("p.quiet.small", "The first is the baseline in a model. Any that you leave out come last."))
    st.button("Set the order", disabled=not levels, on_click=set_order)


def _merge_levels_form(work: Workspace, column: Column) -> None:
    def merge() -> None:
        name = st.session_state[name_key].strip() or " or ".join(levels)
        add_step(work, Recode(column.name, tuple((level, name) for level in levels)))

    name_key = column_key("merged-name", column.name)
    levels = st.multiselect("Levels", column.levels, key=column_key("merge", column.name), placeholder="One or more")
    st.text_input("New name", key=name_key, placeholder=" or ".join(levels), autocomplete="off")
    st.button("Rename" if len(levels) == 1 else "Merge", disabled=not levels, on_click=merge)


def _missing_values_form(work: Workspace, source: Source, column: Column) -> None:
    def empty() -> None:
        if code := st.session_state[key]:
            add_step(work, SetMissing(column.name, (code if column.is_text else code.replace("−", "-").strip(),)))

    key, label = column_key("code", column.name), "Read this value as missing"
    if column.is_text:
        levels = column.levels[:MOST_LEVELS_TO_EDIT]
        st.selectbox(label, levels, None, key=key, on_change=empty, placeholder="Choose a level")
    else:
        hint = "1900-01-01" if column.calendar else "-999"
        st.text_input(label, key=key, on_change=empty, placeholder=hint, autocomplete="off")
    if not (missing := int(source.table[column.name].isna().sum())):
        return
    left_out = (
        f"A model that uses {column.name} leaves out {counted(missing, 'row')}, unless it fills a predictor's gaps."
    )
    st.html(tag("p.quiet.small", left_out))
    hint = "For a group that is given only on its first row. Each empty cell takes the value above it."
    st.button("Fill down", help=hint, on_click=add_step, args=(work, FillDown(column.name)), disabled=not column.known)
