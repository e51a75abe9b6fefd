"""The controls that fit a chart to a journal's rules before it is saved, and its preview."""

from typing import Any

import streamlit as st

from glmcore.charts.base import Chart
from glmcore.errors import InputError
from glmcore.export.figure_options import SIZES, AxisOptions, FigureOptions, present_axis
from glmcore.export.pictures import paper_spec
from glmcore.ui.components.escaping import escape_markdown

RESOLUTIONS = [150, 300, 600, 1200]


def figure_editor(chart: Chart) -> FigureOptions | None:
    """Draw the controls beside a preview, and return what they ask for. None where that cannot be drawn."""
    left, right = st.columns([1, 1.5], gap="large")
    with left:
        x, y = (_axis_controls(chart, channel) for channel in "xy")
        usual, (least, most) = FigureOptions(), SIZES
        with st.container(horizontal=True):
            width = st.number_input("Width, mm", least, most, int(usual.width), key="figure-width", width=100)
            height = st.number_input("Height, mm", least, most, int(usual.height), key="figure-height", width=100)
            dpi = st.selectbox("PNG's dpi", RESOLUTIONS, RESOLUTIONS.index(usual.dpi), key="figure-dpi", width=100)
        with st.container(horizontal=True):
            is_grey = st.checkbox("Greyscale", key="figure-grey")
            has_heading = st.checkbox("Heading", True, key="figure-heading")
    options = FigureOptions(x, y, width, height, dpi, is_grey, has_heading)
    with right:
        try:
            spec = paper_spec(options.applied_to(chart), *options.pixels, is_exact=True)
        except InputError as error:
            st.warning(escape_markdown(error))
            return None
        with st.container(key="figure-preview"):
            st.vega_lite_chart(spec, theme=None, width="content")
    return options


def _axis_controls(chart: Chart, channel: str) -> AxisOptions:
    if (present := present_axis(chart, channel)) is None:
        return AxisOptions()
    key, name = f"figure-{channel}-{abs(hash((chart.title, present))):x}", channel.upper()
    title = st.text_input(f"{name} axis", present.title, key=f"{key}-title", autocomplete="off")
    own = None if title == present.title else title
    if present.is_log is None:
        return AxisOptions(own)
    with st.container(horizontal=True, vertical_alignment="center"):
        box: dict[str, Any] = {"value": None, "format": "%.10g", "label_visibility": "collapsed"}
        low = st.number_input(f"{name} from", key=f"{key}-low", placeholder="From", **box)
        high = st.number_input(f"{name} to", key=f"{key}-high", placeholder="To", **box)
        is_log = st.checkbox("Log", present.is_log, key=f"{key}-log")
    return AxisOptions(own, low, high, is_log)
