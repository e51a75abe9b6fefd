"""Widgets that show a value held elsewhere, and charts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import streamlit as st

from glmcore.charts.base import Chart
from glmcore.explain.numbers import cell_value
from glmcore.export.exhibits import Exhibit
from glmcore.formula.dates import Calendar
from glmcore.labels import NO_LABELS, Labels
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.components.exhibit_log import record_exhibit
from glmcore.ui.server.internals import is_back_or_forward, widget_edition
from glmcore.ui.session.workspace import workspace

NOTHING = "\u2060none"  # an option that no column can be called, as the reader strips such characters
EDITIONS = 16  # of one control, used in turn, as Streamlit keeps a record of each for the whole session
LETTER_WIDTH = 7  # pixels
_stop_label = lru_cache(20_000)(partial(cell_value, digits=12))


@dataclass(frozen=True)
class _DrawnControl:
    """A control as it was last drawn."""

    edition: int
    value: Any
    apply: Callable[[Any], object]
    labels: dict[Any, str] | None  # of its options, if no other value can be chosen

    def labels_of(self, value: Any) -> list[str | None]:
        """The label of each chosen option, which is what the browser holds. None for one that is not on offer."""
        parts = value if isinstance(value, list | tuple) else [value]
        return [self.labels.get(part) for part in parts if part is not None] if self.labels is not None else []


def control(
    widget: Callable[..., Any], label: str, key: str, value: Any, apply: Callable[[Any], object], **options: Any
) -> None:
    """Draw `widget` at `value`, and call `apply` with whatever the visitor changes it to.

    With every click the browser sends the values of all widgets, and they may be out of date. So a control whose value
    or its label has changed behind the visitor's back is drawn as a new edition, and the old one's reports are ignored.
    """
    options = getattr(widget, "keywords", {}) | options
    is_closed = "options" in options and not options.get("accept_new_options")
    labels = {option: options.get("format_func", str)(option) for option in options["options"]} if is_closed else None
    controls: dict[str, _DrawnControl] = st.session_state.setdefault("controls", {})
    last = controls.get(key)
    drawn = _DrawnControl(last.edition if last else 0, value, apply, labels)
    if last is None or st.session_state.get(key, ...) != value or last.labels_of(value) != drawn.labels_of(value):
        st.session_state[key] = value
        drawn = replace(drawn, edition=(drawn.edition + 1) % EDITIONS)
    controls[key] = drawn
    # The browser falls back on the default when it draws a widget afresh, as it does on every new page.
    if widget == st.selectbox:
        options["index"] = None if value is None else options["options"].index(value)
    else:
        options["default" if widget in (st.multiselect, st.segmented_control) else "value"] = value
    with widget_edition(drawn.edition):
        widget(escape_markdown(label), key=key, on_change=_apply_change, args=(key, drawn.edition), **options)


def _apply_change(key: str, edition: int) -> None:
    """Pass on a control's new value, unless the browser has only brought back an old one."""
    drawn, chosen = st.session_state["controls"][key], st.session_state.get(key)
    is_history_move = is_back_or_forward() or st.session_state.get("undo") or st.session_state.get("redo")
    is_outdated = is_history_move or edition != drawn.edition or None in drawn.labels_of(chosen)
    if chosen != drawn.value and not is_outdated:
        st.session_state["controls"][key] = replace(drawn, value=chosen)
        drawn.apply(chosen)


def choice(
    label: str,
    key: str,
    value: Any,
    options: Sequence[Any],
    apply: Callable[[Any], object],
    titles: Callable[[Any], str] | Mapping[Any, str] = str,
    none: str | None = None,
    **extra: Any,
) -> None:
    """Draw a select box that always offers its present value, and calls `apply`. With `none`, that word means None."""
    offered = list(dict.fromkeys([*([NOTHING] if none else []), *options, *([] if value is None else [value])]))
    title = titles if callable(titles) else lambda option: titles.get(option, str(option))
    if none and none in options:  # the browser tells options apart by their labels
        none = f"\u2060{none}"
    extra |= {"options": offered, "format_func": lambda option: none if option == NOTHING else title(option)}
    shown = NOTHING if value is None and none else value
    control(st.selectbox, label, key, shown, lambda chosen: apply(None if chosen == NOTHING else chosen), **extra)


def multi_choice(
    label: str, key: str, chosen: list[str], options: list[str], apply: Callable[[list[str]], object], **extra: Any
) -> None:
    """Draw a multiselect that shows `chosen`, and calls `apply` with each new list."""
    control(st.multiselect, label, key, chosen, apply, options=options, wrap=True, **extra)


def column_choice(
    label: str, key: str, value: str | None, names: Sequence[str], apply: Callable[[Any], object], **extra: Any
) -> None:
    """Draw a `choice` of columns. Each shows its label, after the name that it has in the formula."""
    choice(label, key, value, names, apply, open_labels().with_name, **extra)


def columns_choice(
    label: str, key: str, chosen: list[str], names: list[str], apply: Callable[[list[str]], object], **extra: Any
) -> None:
    """The same for several columns."""
    multi_choice(label, key, chosen, names, apply, format_func=open_labels().with_name, **extra)


def level_choice(
    label: str,
    key: str,
    value: str | None,
    name: str,
    levels: Sequence[str],
    apply: Callable[[Any], object],
    **extra: Any,
) -> None:
    """Draw a `choice` of the levels of the column `name`, each by its label."""
    choice(label, key, value, levels, apply, partial(open_labels().level, name), **extra)


def open_labels() -> Labels:
    """The labels of the table that the visitor has open."""
    rows = workspace().rows
    return NO_LABELS if rows is None else rows.labels


def typed_text(label: str, key: str, placeholder: str, **extra: Any) -> str:
    """Draw a text box, and return what it holds without the spaces around it."""
    return st.text_input(label, key=key, placeholder=placeholder, autocomplete="off", **extra).strip()


def fold(kind: Callable[..., Any], label: str, key: str, *contents: Callable[[], object]) -> None:
    """Draw an expander or popover that is filled only while it is open, as hidden controls slow every rerun too."""
    options = {"type": "tertiary"} if kind == st.popover else {}
    with (box := kind(label, key=f"fold-{key}", on_change="rerun", **options)):
        for fill in contents if box.open else ():
            fill()


def live_slider(
    label: str,
    key: str,
    value: float,
    stops: list[float],
    apply: Callable[[float], object],
    calendar: Calendar | None = None,
) -> None:
    """Draw a slider that calls `apply` during the drag. Streamlit's own reports only on release."""

    def moved() -> None:
        report = st.session_state[key].get("moved")
        if isinstance(report, dict):
            st.session_state[f"{key}-answered"] = report.get("count")
            if (chosen := report.get("value")) in stops:
                apply(float(chosen))

    stops = sorted({*stops, value})
    labels = calendar.texts(stops) if calendar else list(map(_stop_label, stops))
    data: dict[str, Any] = {"label": label, "value": value, "stops": stops, "labels": labels}
    data["answered"] = st.session_state.get(f"{key}-answered")
    component("live_slider")(key=key, data=data, on_moved_change=moved, height=46)


@cache
def _script_source(name: str) -> str:
    return (Path(__file__).parents[1] / "assets" / f"{name}.js").read_text("utf-8")


def component(name: str) -> Callable[..., Any]:
    """The component of `assets/NAME.js`. It is registered on use, as a registration belongs to one server."""
    return st.components.v2.component(f"glm_{name}", js=_script_source(name), isolate_styles=False)


def column_key(role: str, name: str) -> str:
    """A widget's key, which changes with the table so that no value is left over from another."""
    rows = workspace().rows
    assert rows is not None
    return f"{role}-{abs(hash(name)):x}-{rows.key}"


def draw_chart(chart: Chart, height: int, key: str | None = None, pick: bool = False, lead: str = "") -> None:
    """Draw a chart, and record it for saving. With `pick`, rows that are clicked or swept are marked in every plot."""
    record_exhibit(Exhibit(chart.title, chart, lead=lead, height=height))
    spec = chart.layout | {"datasets": chart.layout.get("datasets", {}) | chart.arrow_tables()}
    options: dict[str, Any] = {}
    if pick and key:
        # The marks are in the view. Under new names a chart's own selections start empty, so none lingers unseen.
        ending = f"_{workspace().drawn.get(f'picks-{key}', 0)}"
        spec["params"] = [p | {"name": p["name"] + ending} if "select" in p else p for p in spec["params"]]
        options = {"key": key, "on_select": partial(_mark_selected_rows, chart, key)}
    # Streamlit gives a chart its key's CSS class only if the chart takes selections.
    place: Any = st.container(key=key) if key and not pick else st
    place.vega_lite_chart(spec, height=height, width="stretch", alt=chart.description, **options)


def _mark_selected_rows(chart: Chart, key: str) -> None:
    """Mark the rows selected in a chart: a click marks one, a shift-click adds or removes one, a sweep adds several."""
    selection = {name.rpartition("_")[0]: value for name, value in st.session_state[key]["selection"].items()}
    picked, toggled = ([p["row"] for p in selection.get(name) or [] if "row" in p] for name in ("pick", "toggle"))
    work = workspace()
    rows = picked or [row for row in (*work.view.marked, *toggled) if (row in work.view.marked) != (row in toggled)]
    if (box := selection.get("sweep")) and "x" in box and "y" in box:
        shown = chart.tables["points"]
        inside = (min(box["x"]) <= shown["x"]) & (shown["x"] <= max(box["x"]))
        inside &= (min(box["y"]) <= shown["y"]) & (shown["y"] <= max(box["y"]))
        rows += shown["row"].filter(inside).to_pylist()
    work.drawn[f"picks-{key}"] = work.drawn.get(f"picks-{key}", 0) + 1
    work.change_view(marked=tuple(dict.fromkeys(rows)))


def pick_one(label: str, key: str, options: Sequence[str], usual: str, widget: Callable[..., Any]) -> str:
    """Draw a choice that only its own panel needs, and return it. It falls back to `usual` if no longer on offer."""
    if (chosen := st.session_state.get(key, usual)) not in options:
        st.session_state[key] = chosen = usual
    # On a new page the widget is a new one, and starts from its default.
    start = {"index": options.index(chosen)} if getattr(widget, "func", None) == st.selectbox else {"default": chosen}
    pills = {"required": True, "label_visibility": "collapsed"} if widget == st.pills else {}
    return str(widget(label, options, key=key, **start, **pills))


def select_one(label: str, key: str, options: Sequence[str], usual: str, width: int = 220, **extra: Any) -> str:
    """Draw a select box that only its own panel needs, and return the choice, as `pick_one` does."""
    return pick_one(label, key, options, usual, partial(st.selectbox, width=width, **extra))


def select_titled(label: str, key: str, options: Sequence[str], usual: str, title: Callable[[str], str]) -> str:
    """The same for columns, levels or terms, shown by their titles in a box that is wide enough for the longest."""
    titles = {option: title(option) for option in options}
    width = min(max(LETTER_WIDTH * max(map(len, titles.values())) + 60, 220), 340)
    return select_one(label, key, options, usual, width, format_func=titles.__getitem__)
