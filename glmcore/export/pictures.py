"""A chart drawn for paper."""

from glmcore.charts.base import Chart

CHART_FORMATS = {"svg": "SVG", "pdf": "PDF", "png": "PNG"}
PNG_SCALE = 3
_AXES = {"gridColor": "#ECEEF1", "domainColor": "#B8BEC7", "tickColor": "#B8BEC7", "titleFontWeight": "normal"}


def picture(chart: Chart, kind: str, width: int, height: int) -> bytes:
    """The size is in CSS pixels, titles included. A chart with a height of its own keeps it."""
    import vl_convert

    spec = chart.to_dict()
    config = spec["config"] | {"background": "white", "font": "Liberation Sans, Arial, Helvetica, sans-serif"}
    config["axis"] = config.get("axis", {}) | _AXES
    fitted = {"type": "fit-x" if "height" in spec else "fit", "contains": "padding"}
    spec = {"height": height} | spec | {"width": width, "autosize": fitted, "config": config, "padding": 6}
    if kind == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    if kind == "pdf":
        return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE, allowed_base_urls=[])
